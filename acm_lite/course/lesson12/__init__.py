"""Losses: MSE, Poisson, Bayesian and optimal transport."""
