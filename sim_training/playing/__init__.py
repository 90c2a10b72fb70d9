"""Playing and scoring episodes. Nothing here imports PyTorch."""
