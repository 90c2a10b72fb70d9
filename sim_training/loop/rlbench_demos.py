"""A run's demos from RLBench: recorded or read once, kept in the run, and put into its replay."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mvmwm_core.errors import RunError
from mvmwm_core.files import write_whole
from mvmwm_core.policy.action import ActionSpec, Box
from sim_training.envs.rlbench.catalogue import entry_of
from sim_training.envs.rlbench.demos import Demo, as_episode, brief_of
from sim_training.envs.rlbench.frames import TARGETS
from sim_training.envs.rlbench.simulators import Simulators
from sim_training.envs.rlbench.stored import find_episodes, read_demo
from sim_training.envs.seeds import Split, episode_seed
from sim_training.progress import progress_bar
from sim_training.storage.replay import Replay
from sim_training.storage.run import Run, turns

_UNUSED = ActionSpec(Box((-1, -1, -1), (1, 1, 1)), TARGETS)
"""A demo is not played through actions."""


def add_rlbench_demos(run: Run, replay: Replay, pause: Callable[[], None]) -> None:
    """The action bounds come from all ranks' demos, so none is converted until all are there."""
    team, folder = replay.team, run.subfolder("demos")
    briefed = run.briefed
    team.wait()
    if not briefed:
        _gather(run, replay, pause)
        if team.leads:
            demos = [_load(path, "pose", "gripper_open") for path in _kept(folder).values()]
            run.save_brief(brief_of(demos, turns(run.record.config)))
        team.wait()
    stored = {episode.number for episode in replay.demos}
    for number, path in _kept(folder).items():
        if team.owns(number) and number not in stored:
            replay.add("demo", number, _episode(run, path))


def stored_demos(run: Run, count: int) -> Iterator[Demo]:
    """The first few, as episodes."""
    return (_episode(run, path) for path in list(_kept(run.subfolder("demos")).values())[:count])


def _episode(run: Run, path: Path) -> Demo:
    config = run.record.config
    key_poses, felt = config.learner == "bc", config.env.proprioception
    return as_episode(_load(path), run.brief().action, key_poses, felt)


def _gather(run: Run, replay: Replay, pause: Callable[[], None]) -> None:
    config, team, folder = run.record.config, replay.team, run.subfolder("demos")
    count, cameras, size = config.demos.episodes, config.all_cameras, config.env.image_size
    entry, episodes = entry_of(config.task), []
    if config.demos.folder:
        episodes = find_episodes(config.demos.folder, entry)[:count]
        count = len(episodes)
    kept = _kept(folder)
    missing = [number for number in range(count) if number not in kept and team.owns(number)]
    team.wait()

    def read() -> Iterator[list[tuple[int, Demo]]]:
        for number in missing:
            yield [(number, read_demo(episodes[number], entry, cameras, size))]

    def record() -> Iterator[list[tuple[int, Demo]]]:
        width = min(team.share(config.env.count), len(missing))
        options = {"views": config.views, "cameras": cameras, "image_size": size}
        timeout = config.env.timeout
        with closing(Simulators(width, config.task, _UNUSED, timeout, **options)) as simulators:
            for first in range(0, len(missing), width):
                numbers = missing[first : first + width]
                seeds = [episode_seed(Split.DEMO, config.seed, number) for number in numbers]
                yield list(zip(numbers, simulators.record(seeds), strict=True))

    with progress_bar("1/5 demo episodes", count, "episodes", len(kept), team.leads) as bar:
        for finished in team.in_step(record() if missing and not episodes else read()):
            for number, demo in finished:
                write_whole(folder / f"{number:07d}.safetensors", save(demo))
            bar.update(int(team.total([len(finished)])[0]))
            pause()


def _kept(folder: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in sorted(folder.glob("[0-9]" * 7 + ".safetensors"))}


def _load(path: Path, *keys: str) -> Demo:
    try:
        with safe_open(path, "numpy") as file:
            return {key: file.get_tensor(key) for key in keys or file.keys()}
    except SafetensorError as error:
        raise RunError(f"the demo {path} is damaged ({error}); delete it to go on") from error
