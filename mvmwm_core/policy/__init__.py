"""Runs a trained policy without PyTorch."""
