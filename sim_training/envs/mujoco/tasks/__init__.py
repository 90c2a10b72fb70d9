"""The five tasks of the paper, as our own scenes."""
