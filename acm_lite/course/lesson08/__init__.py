"""Transposed convolutions, and the whole of CAFN."""
