"""The compiled path: fused kernels for the repeated parts, and CUDA graphs of whole updates."""

from collections.abc import Callable

import torch
from torch import Tensor

from mvmwm_core.models.agent import Agent
from mvmwm_core.models.layers import Block

Tensors = dict[str, Tensor]

_WARM_UP_CALLS = 3
_MAX_SHAPES = 64


def compile_parts(agent: Agent, backend: str = "inductor") -> None:
    """Compile a transformer block and a recurrent step, not the stacks and loops made of them,
    which would take many times as long to compile."""
    # Four transformers share the block's code, each with its own shapes when training and acting.
    torch._dynamo.config.recompile_limit = _MAX_SHAPES
    rssm = agent.world_model.rssm
    rssm.loops_share_gradients = False
    compile_ = torch.compile(backend=backend, dynamic=False)
    for module in agent.modules():
        if isinstance(module, Block):
            module.forward = compile_(module.forward)  # type: ignore[method-assign]
    rssm.step, rssm.imagine = compile_(rssm.step), compile_(rssm.imagine)  # type: ignore[method-assign]


class Graphed:
    """A function of tensors on a GPU, recorded once and then replayed by a single launch.

    Its shapes must not change, it must not wait for the GPU, and all that it changes or that
    changes around it must be a tensor, changed in place.
    """

    def __init__(self, function: Callable[[Tensors], Tensors]) -> None:
        self._function, self._calls = function, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._inputs: Tensors = {}
        self._outputs: Tensors = {}

    def __call__(self, inputs: Tensors) -> Tensors:
        if not self._inputs:
            self._inputs = {name: torch.empty_like(value) for name, value in inputs.items()}
        for name, value in self._inputs.items():
            assert value.shape == inputs[name].shape, (name, value.shape, inputs[name].shape)
            value.copy_(inputs[name])
        if self._calls < _WARM_UP_CALLS:
            self._warm_up()
        else:
            if self._calls == _WARM_UP_CALLS:
                self._record()
            self._graph.replay()
        self._calls += 1
        return {name: value.clone() for name, value in self._outputs.items()}

    def _warm_up(self) -> None:
        """Compiling, tuning and connecting the ranks happen in these calls, which count too."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._outputs = self._function(self._inputs)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self) -> None:
        # Thread-local, since another thread is pinning the next batch.
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._outputs = self._function(self._inputs)
