"""The nodes. Each runs in a process of its own."""
