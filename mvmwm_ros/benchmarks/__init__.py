"""The parts of `mvmwm bench` that time the way from a camera to a command."""
