"""A run's settings: their classes, the presets, and the checks on what users type."""
