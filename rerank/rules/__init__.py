"""Business rules, compiled from the settings into arrays."""
