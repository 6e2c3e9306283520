"""Density maps."""
