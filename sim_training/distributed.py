"""The processes, or ranks, that `torchrun` starts for one run. Without it there is one rank."""

import gc
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed

from mvmwm_core.config import DeviceName
from mvmwm_core.errors import ConfigError

T = TypeVar("T")


@dataclass(frozen=True)
class DistributedContext:
    """Every rank must call `sum`, `any`, `barrier` and `in_step` in the same order."""

    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        """The main rank writes all of the run but the other ranks' episodes."""
        return self.rank == 0

    def share(self, count: int) -> int:
        """Return each rank's part of a batch or of the simulators, rounded up."""
        return math.ceil(count / self.world_size)

    def owns(self, number: int) -> bool:
        """An episode's number decides, so another number of ranks just deals them out anew."""
        return number % self.world_size == self.rank

    def sum(self, values: list[float]) -> list[float]:
        if self.world_size == 1:
            return values
        tensor = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(tensor)
        return tensor.tolist()

    def any(self, flag: bool) -> bool:
        return self.sum([flag]) != [0]

    def barrier(self) -> None:
        self.sum([0])

    def in_step(self, work: Iterable[list[T]]) -> Iterator[list[T]]:
        """Yield what `work` yields, and then empty lists for as long as another rank's goes on."""
        remaining = iter(work)
        while True:
            item = next(remaining, None)
            if not self.any(item is not None):
                return
            yield item or []


def choose_device(name: DeviceName) -> torch.device:
    """Under `torchrun`, each rank of a machine takes its own GPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index, count = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if index >= count:
        raise ConfigError(f"this process needs GPU {index}, but PyTorch finds {count} GPUs")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


@contextmanager
def join_ranks(device: torch.device) -> Iterator[DistributedContext]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield DistributedContext()
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    yield DistributedContext(distributed.get_rank(), distributed.get_world_size())
    # NCCL waits for ever for the CUDA graphs that use it, which an error's traceback would keep.
    gc.collect()
    distributed.destroy_process_group()
