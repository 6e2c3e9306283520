"""Grading submitted notebooks with the installed checks, for `acm-lite grade`."""
