"""Datasets and metrics."""
