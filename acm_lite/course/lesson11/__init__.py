"""Your own photos."""
