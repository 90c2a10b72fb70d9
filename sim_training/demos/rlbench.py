"""RLBench's demos. They are recorded or read once, and the run keeps them as poses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mvmwm_core.errors import ConfigError, MvmwmError, RunError
from mvmwm_core.files import write_whole
from mvmwm_core.policy.action import ActionSpec, Box
from sim_training.demos.source import DemoSource
from sim_training.distributed import DistributedContext
from sim_training.envs.rlbench.catalogue import ENTRIES, entry_of, may_rotate
from sim_training.envs.rlbench.demos import Demo, as_episode, task_spec_of
from sim_training.envs.rlbench.frames import TARGETS
from sim_training.envs.rlbench.install import require_rlbench
from sim_training.envs.rlbench.simulators import Simulators
from sim_training.envs.rlbench.stored import find_episodes, read_demo
from sim_training.envs.seeds import Split, episode_seed
from sim_training.progress import progress_bar
from sim_training.rollout.episodes import Finished, Steps
from sim_training.storage.run import Run

_UNUSED = ActionSpec(Box((-1, -1, -1), (1, 1, 1)), TARGETS)
"""A demo is not played through actions."""


class RLBenchPlanner(DemoSource):
    def check(self, is_new: bool) -> int:
        if self.config.task not in ENTRIES:
            raise ConfigError(f"RLBench runs {', '.join(ENTRIES)} here, not {self.config.task}")
        require_rlbench()
        return self.config.demos.episodes

    def prepare(
        self, run: Run, ranks: DistributedContext, on_step: Callable[[], None]
    ) -> Sequence[int]:
        """The action bounds come from all ranks' demos, so all are gathered before any is used."""
        folder, is_prepared = run.subfolder("demos"), run.has_task_spec
        kept = _kept(folder)
        ranks.barrier()  # Every rank has looked at the folder before any writes to it.
        if is_prepared:
            return list(kept)
        count, simulators = self._count(), ranks.share(self.config.env.count)
        missing = [number for number in range(count) if number not in kept and ranks.owns(number)]
        with progress_bar("1/5 RLBench's demos", count, "demos", len(kept), ranks.is_main) as bar:
            for finished in ranks.in_step(self._gather(missing, simulators) if missing else ()):
                for number, demo in finished:
                    write_whole(folder / f"{number:07d}.safetensors", save(demo))
                bar.update(int(ranks.sum([len(finished)])[0]))
                on_step()
        if ranks.is_main:
            poses = [_load(path, "pose", "gripper_open") for path in _kept(folder).values()]
            run.save_task_spec(task_spec_of(poses, may_rotate(self.config.env_spec())))
        ranks.barrier()
        return list(_kept(folder))

    def episodes(self, run: Run, split: Split, numbers: Iterable[int], simulators: int) -> Steps:
        spec, bounds, kept = (
            self.config.env_spec(),
            run.task_spec().action,
            _kept(run.subfolder("demos")),
        )
        for number in filter(kept.__contains__, numbers):
            demo = _load(kept[number])
            yield [(number, as_episode(demo, bounds, bool(spec.key_poses), spec.proprioception))]

    def _count(self) -> int:
        return self.config.demos.episodes

    def _gather(self, numbers: list[int], simulators: int) -> Iterator[Finished]:
        spec = self.config.env_spec(action=_UNUSED)
        with closing(Simulators(spec, min(simulators, len(numbers)))) as envs:
            for first in range(0, len(numbers), envs.num_envs):
                some = numbers[first : first + envs.num_envs]
                seeds = [episode_seed(Split.DEMO, self.config.seed, number) for number in some]
                yield list(zip(some, envs.record(seeds), strict=True))


class StoredRLBenchDemos(RLBenchPlanner):
    """These are read from the folders that `rlbench-generate-dataset` wrote."""

    def check(self, is_new: bool) -> int:
        if is_new:
            next(self._gather([0], 0))
        try:
            if not self.config.offline:
                super().check(is_new)
        except MvmwmError as error:
            alone = "With --schedule.steps 0, a run learns from the stored demos alone"
            raise ConfigError(f"{error}. {alone}") from error
        return self._count() if is_new else self.config.demos.episodes

    def _count(self) -> int:
        found = find_episodes(self.config.demos.folder, entry_of(self.config.task))
        return min(self.config.demos.episodes, len(found))

    def _gather(self, numbers: list[int], simulators: int) -> Iterator[Finished]:
        spec, entry = self.config.env_spec(), entry_of(self.config.task)
        folders = find_episodes(self.config.demos.folder, entry)
        for number in numbers:
            yield [(number, read_demo(folders[number], entry, spec.cameras, spec.image_size))]


def _kept(folder: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in sorted(folder.glob("[0-9]" * 7 + ".safetensors"))}


def _load(path: Path, *keys: str) -> Demo:
    try:
        with safe_open(path, "numpy") as file:
            return {key: file.get_tensor(key) for key in keys or file.keys()}
    except SafetensorError as error:
        raise RunError(f"the demo {path} is damaged ({error}); delete it to go on") from error
