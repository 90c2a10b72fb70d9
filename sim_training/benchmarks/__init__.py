"""The parts of `mvmwm bench` that time training."""
