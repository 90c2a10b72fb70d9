"""Training and evaluation in simulation."""
