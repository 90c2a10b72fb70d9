"""Tables and charts of runs and policies."""
