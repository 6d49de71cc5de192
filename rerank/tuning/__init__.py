"""Online tuning of the ranking parameters."""
