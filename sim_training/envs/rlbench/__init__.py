"""RLBench, the paper's simulator. Only `task` and `variants` import it."""
