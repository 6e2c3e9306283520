"""The fine network."""
