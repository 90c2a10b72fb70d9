"""Gymnasium environments. Nothing here imports PyTorch."""
