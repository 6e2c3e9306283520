"""A modern counter."""
