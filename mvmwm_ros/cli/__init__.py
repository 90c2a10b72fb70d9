"""The commands that run the graph or talk to it."""
