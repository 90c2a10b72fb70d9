"""Rolling out policies in simulators, and scoring the episodes. Nothing here imports PyTorch."""
