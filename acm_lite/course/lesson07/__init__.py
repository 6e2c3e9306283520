"""Dilated convolutions: CAFN and CSRNet."""
