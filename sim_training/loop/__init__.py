"""The training loop, on one rank or several."""
