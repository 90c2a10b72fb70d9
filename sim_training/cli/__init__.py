"""The command lines: they parse, build and call."""
