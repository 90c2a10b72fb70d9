"""A run's folder: its record, replay, checkpoints and metrics, and what a run may start from."""
