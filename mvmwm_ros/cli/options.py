"""What the operator's commands have in common."""

import time
from dataclasses import dataclass

TYPED_AT = time.monotonic()
"""About when the command was entered, as each imports this before ROS."""


@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    namespace: str = ""
    """Of the graph: none at a real robot, and /sim for a simulated one."""
