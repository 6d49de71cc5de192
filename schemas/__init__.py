"""The messages and the settings."""
