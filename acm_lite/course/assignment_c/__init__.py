"""Assignment C: your own network, loss and training loop."""
