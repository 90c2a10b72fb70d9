"""What the operator's commands have in common."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    namespace: str = ""
    """Of the graph: none at a real robot, and /sim for a simulated one."""
