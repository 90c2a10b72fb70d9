"""RLBench, the paper's simulator. Only `task` and `variants` import it."""

TIMEOUT = 120.0
"""Seconds after which a silent simulator is restarted, unless a run says otherwise."""
