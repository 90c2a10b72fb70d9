"""The nodes as a benchmark runs them."""

from collections.abc import Iterable, Iterator

from mvmwm_ros.graph import NodeSpec


def quiet(specs: Iterable[NodeSpec], never_blind: bool = False) -> Iterator[NodeSpec]:
    """`never_blind` is for frames that would halt an arm."""
    for spec in specs:
        blind = ("-p", "surprise_limit:=1000000") if never_blind and spec.name == "policy" else ()
        yield spec.with_arguments("--log-level", "error", *blind)
