"""What training needs of a source of demos."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from sim_training.distributed import DistributedContext
from sim_training.envs.seeds import Split
from sim_training.rollout.episodes import Steps
from sim_training.settings.config import TrainConfig
from sim_training.storage.run import Run


class DemoSource(ABC):
    def __init__(self, config: TrainConfig) -> None:
        self.config = config

    @abstractmethod
    def check(self, is_new: bool) -> int:
        """Before any work, refuse a run that can't have its demos, or say how many it will have."""

    def prepare(
        self, run: Run, ranks: DistributedContext, on_step: Callable[[], None]
    ) -> Sequence[int]:
        """Do what must come before the first episode, on all ranks, and return the demos' numbers.

        `on_step` is called wherever the work may be stopped.
        """
        return range(self.config.demos.episodes)

    @abstractmethod
    def episodes(self, run: Run, split: Split, numbers: Iterable[int], simulators: int) -> Steps:
        """Yield the numbered demos in the schema of `mvmwm_core.episodes`, as they become ready.

        `split` asks for demos or for stills, and up to this many `simulators` may be started.
        """
