"""The compiled path: fused kernels for the repeated parts, and CUDA graphs of whole updates."""

import functools
import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mvmwm_core.models.agent import Agent
from mvmwm_core.models.layers import Block

Tensors = dict[str, Tensor]
Work = Callable[[Tensors], Tensors]

WARM_UP_CALLS = 3
"""Before a graph is recorded."""
_MAX_SHAPES = 64


@functools.cache
def why_not_compile(device: torch.device) -> str | None:
    """Found by trying, since `torch.compile` itself would fail only in the first update."""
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
    """A transformer block and a recurrent step, not the stacks and loops made of them, which
    would take many times as long to compile."""

    def __init__(self, agent: Agent, backend: str = "inductor") -> None:
        # Four transformers share the block's code, each with its own shapes.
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
        """For the updates alone. Acting and drawing have other shapes, each seconds to compile."""
        for (module, name), method in self._compiled.items():
            setattr(module, name, method)
        try:
            yield
        finally:
            for module, name in self._compiled:
                delattr(module, name)


class Graphs:
    """CUDA graphs in one pool of memory, which is then as large as the largest needs.

    They may run in any order, as none leaves anything in the pool: a graph's inputs lie outside it,
    and its outputs are copied out before another runs.
    """

    def __init__(self) -> None:
        # A pool reuses only what was freed on the same stream.
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def of(self, function: Work) -> Work:
        """A function of tensors on a GPU, recorded once and then replayed by a single launch.

        Its shapes must not change, it must not wait for the GPU, and all that it changes or that
        changes around it must be a tensor that existed before, changed in place.
        """
        graph, calls = torch.cuda.CUDAGraph(), 0
        inputs: Tensors = {}
        outputs: Tensors = {}

        def graphed(given: Tensors) -> Tensors:
            nonlocal calls, inputs, outputs
            inputs = inputs or {name: torch.empty_like(value) for name, value in given.items()}
            for name, value in inputs.items():
                assert value.shape == given[name].shape, (name, value.shape, given[name].shape)
                value.copy_(given[name])
            if calls < WARM_UP_CALLS:
                outputs = self._warm_up(function, inputs)
            else:
                if calls == WARM_UP_CALLS:
                    outputs = self._record(graph, function, inputs)
                graph.replay()
            calls += 1
            return {name: value.clone() for name, value in outputs.items()}

        return graphed

    def _warm_up(self, function: Work, inputs: Tensors) -> Tensors:
        """Compiling, tuning and connecting the ranks happen in these calls, which count too."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = function(inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _record(self, graph: torch.cuda.CUDAGraph, function: Work, inputs: Tensors) -> Tensors:
        gc.collect()  # Freeing an old graph while recording would spoil the new one.
        # Thread-local, since another thread is pinning the next batch.
        with torch.cuda.graph(
            graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"
        ):
            return function(inputs)
