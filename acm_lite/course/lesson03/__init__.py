"""The coarse network."""
