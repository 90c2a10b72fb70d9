"""Only the real PyRep has this folder, and PyPI's `pyrep` does not."""
