"""The compiled path: fused kernels for the repeated parts, and CUDA graphs of whole updates."""

import functools
import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from mvmwm_core.models.agent import Agent
from mvmwm_core.models.layers import Block

R = TypeVar("R")

WARM_UP_CALLS = 3
"""A function is called this often before its graph is recorded."""
_MAX_SHAPES = 64


@functools.cache
def why_not_compile(device: torch.device) -> str | None:
    """Find out by trying, since `torch.compile` itself would fail only in the first update."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.zeros(2, device=device))
    except Exception as error:  # Each missing tool fails in its own way.
        cause = str(error).strip().partition("\n")[0]
        return (
            f"torch.compile does not work on {device} ({cause}). It needs a compiler and Python's "
            "headers (on Debian or Ubuntu: apt install g++ python3-dev), and a GPU must have "
            "compute capability 7 or more"
        )
    return None


class CompiledParts:
    """A transformer block and a recurrent step are compiled. The stacks and loops that are made of
    them would take many times as long to compile."""

    def __init__(self, agent: Agent, backend: str = "inductor") -> None:
        # Four transformers share the block's code, each with its own shapes.
        with suppress(AttributeError):  # The limit is private, and without it only speed is lost.
            torch._dynamo.config.recompile_limit = _MAX_SHAPES
        # The compiler remarks on its own choices, amid the progress bars.
        warnings.filterwarnings("ignore", category=UserWarning, module=r"torch\._inductor")
        rssm = agent.world_model.rssm
        rssm.loops_share_gradients = False
        methods: list[tuple[nn.Module, str]] = [(rssm, "step"), (rssm, "imagine")]
        methods += [(module, "forward") for module in agent.modules() if isinstance(module, Block)]
        # With PyTorch's own random numbers, a seed draws the same latents compiled or not.
        options: Any = {"fallback_random": True} if agent.reward_scale.is_cuda else None
        compile_ = torch.compile(backend=backend, dynamic=False, options=options)
        self._compiled = {key: compile_(getattr(*key)) for key in methods}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Only updates use them. Acting and drawing have other shapes, each seconds to compile."""
        for (module, name), method in self._compiled.items():
            setattr(module, name, method)
        try:
            yield
        finally:
            for module, name in self._compiled:
                delattr(module, name)


class Graphs:
    """CUDA graphs share one pool of memory, which is then as large as the largest needs.

    They may run in any order, as none leaves anything in the pool: a graph's inputs lie outside it,
    and its outputs are copied out before another runs.
    """

    def __init__(self) -> None:
        # A pool reuses only what was freed on the same stream.
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._replays: dict[object, Callable[..., Any]] = {}

    def run(self, function: Callable[..., R], *arguments: object) -> R:
        """Call a function as its graph. It has one for each value of any bool argument."""
        key = function, *(argument for argument in arguments if isinstance(argument, bool))
        if key not in self._replays:
            self._replays[key] = self._graph_of(function)
        return self._replays[key](*arguments)

    def _graph_of(self, function: Callable[..., R]) -> Callable[..., R]:
        """Record a function of tensors on a GPU once, and then replay it by a single launch.

        Its shapes must not change, it must not wait for the GPU, and all that it changes or that
        changes around it must be a tensor that existed before, changed in place.
        """
        graph, calls = torch.cuda.CUDAGraph(), 0
        inputs: Any = None
        outputs: Any = None

        def replayed(*given: Any) -> R:
            nonlocal calls, inputs, outputs
            inputs = inputs or _map_tensors(torch.empty_like, given)
            _map_tensors(_copy, inputs, given)
            if calls < WARM_UP_CALLS:
                outputs = self._warm_up(function, inputs)
            else:
                if calls == WARM_UP_CALLS:
                    outputs = self._record(graph, function, inputs)
                graph.replay()
            calls += 1
            return _map_tensors(torch.clone, outputs)

        return replayed

    def _warm_up(self, function: Callable[..., R], inputs: Any) -> R:
        """Compiling, tuning and connecting the ranks happen in these calls, which count too."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = function(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _record(self, graph: torch.cuda.CUDAGraph, function: Callable[..., R], inputs: Any) -> R:
        gc.collect()  # Freeing an old graph while recording would spoil the new one.
        # Thread-local, since another thread is pinning the next batch.
        with torch.cuda.graph(
            graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"
        ):
            return function(*inputs)


def _map_tensors(function: Callable[..., Tensor], tree: Any, *others: Any) -> Any:
    """Apply `function` to each tensor in nested dicts and tuples, and its like in `others`."""
    if isinstance(tree, dict):
        return {k: _map_tensors(function, v, *(o[k] for o in others)) for k, v in tree.items()}
    if isinstance(tree, tuple):
        parts = [_map_tensors(function, *alike) for alike in zip(tree, *others, strict=True)]
        return tuple(parts) if type(tree) is tuple else type(tree)(*parts)
    return function(tree, *others) if isinstance(tree, Tensor) else tree


def _copy(target: Tensor, source: Tensor) -> Tensor:
    assert target.shape == source.shape, (target.shape, source.shape)
    return target.copy_(source)
