"""The smooth network."""
