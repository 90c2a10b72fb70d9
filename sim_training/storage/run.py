"""A run's folder: what it is a run of, and the lock that keeps a second process out."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from mvmwm_core.config import Spaces
from mvmwm_core.errors import ConfigError, RunError, too_new
from mvmwm_core.files import PARTIAL, write_whole
from mvmwm_core.policy.action import ActionSpec
from mvmwm_core.policy.poses import PROPRIOCEPTION_SIZE
from mvmwm_core.settings import Tree, as_tree, flatten
from sim_training.envs.games.env import make_game
from sim_training.envs.mujoco.tasks.sources import edited_files, task_files
from sim_training.envs.registry import task_type
from sim_training.envs.rlbench.catalogue import entry_of
from sim_training.envs.simulation import Brief
from sim_training.envs.worlds import World, load_world
from sim_training.settings.config import TrainConfig
from sim_training.settings.relevance import why_unused

FORMAT_VERSION = 1
METRICS = "metrics.jsonl"
_RECORD, _LOCK, _BRIEF = "run.json", "lock", "demos/brief.json"
_HALF_WRITTEN = re.compile(
    rf"(checkpoints/\d{{6,}}|demos/\d{{7,}}|episodes/[a-z]+-\d{{7,}}-\d+)\.safetensors\{PARTIAL}"
    rf"|pictures/[a-z]+-\d{{7,}}\.png\{PARTIAL}|videos/\d{{7,}}\{PARTIAL}\.mp4"
)
"""What a killed run leaves of files whose names it may not use again."""


class Record(msgspec.Struct, frozen=True):
    """Written once, when a run starts."""

    format_version: int
    config: TrainConfig
    spaces: Spaces
    action: ActionSpec | None
    """None with RLBench, whose bounds come from the demos, and for a game."""
    command: str
    commit: str | None
    world: World | None = None
    """What `config.scene` described."""
    task_files: dict[str, str] = {}
    """The checksums of a user's task's code and files."""


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """For reading, which is safe while another process trains."""
        path = folder / _RECORD
        if not is_run(folder):
            raise RunError(f"{folder} is not a training run: it has no {_RECORD}")
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=dict[str, object])
            version = msgspec.convert(stored.get("format_version"), int)
            if version > FORMAT_VERSION:
                raise RunError(too_new(f"the run {folder}", version, FORMAT_VERSION))
            return cls(folder, msgspec.convert(stored, Record))
        except msgspec.DecodeError as error:
            raise RunError(f"{path} is damaged: {error}") from error

    @property
    def briefed(self) -> bool:
        """Whether an RLBench run has its action bounds yet."""
        return (self.folder / _BRIEF).is_file()

    @property
    def policy(self) -> Path:
        """The folder of its bundle."""
        return self.folder / "policy"

    def metrics(self, most_bytes: int | None = None) -> bytes:
        """Whole lines only, as the last may be half written."""
        path = self.folder / METRICS
        data = path.read_bytes()[:most_bytes] if path.exists() else b""
        return data[: data.rfind(b"\n") + 1]

    def require_same_task(self) -> None:
        task, recorded = self.record.config.task, self.record.task_files
        if recorded and (edited := edited_files(task, task_type(task), recorded)):
            raise RunError(
                f"{self.folder} was started with another version of the task {task}: "
                f"{', '.join(edited)} changed since. Undo that, or train into another --out, "
                f"where `--init-from {self.folder}` keeps what this run has learned"
            )

    def brief(self) -> Brief:
        if self.record.action:
            self.require_same_task()  # Simulators that start now would load the edited one.
            brief = task_type(self.record.config.task).brief()
            return msgspec.structs.replace(brief, action=self.record.action)
        try:
            return msgspec.json.decode((self.folder / _BRIEF).read_bytes(), type=Brief)
        except (FileNotFoundError, msgspec.DecodeError) as error:
            raise RunError(f"{self.folder} has no action bounds in {_BRIEF}: {error}") from error

    def save_brief(self, brief: Brief) -> None:
        write_whole(self.folder / _BRIEF, msgspec.json.format(msgspec.json.encode(brief)))

    def subfolder(self, name: str) -> Path:
        path = self.folder / name
        path.mkdir(exist_ok=True)
        return path


def is_run(folder: Path) -> bool:
    return (folder / _RECORD).is_file()


@contextmanager
def claim(folder: Path, config: TrainConfig, command: str) -> Iterator[Run]:
    """Start a run in `folder`, or take up the one there if it has the same config."""
    world = load_world(config.scene)
    folder.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {_LOCK, _RECORD + PARTIAL}
    if names and _RECORD not in names:
        raise RunError(f"{folder} is neither empty nor a training run; choose another --out")
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise RunError(f"another process is training in {folder}") from None
    try:
        if not is_run(folder):
            record = msgspec.json.encode(_new_record(config, world, command))
            write_whole(folder / _RECORD, msgspec.json.format(record))
        run = Run.open(folder)
        _require_same(run, config, world)
        run.require_same_task()
        for path in folder.glob(f"*/*{PARTIAL}*"):
            if _HALF_WRITTEN.fullmatch(path.relative_to(folder).as_posix()):
                path.unlink()
        yield run
    finally:
        lock.release()


def spaces_of(config: TrainConfig) -> Spaces:
    views = config.env.image_size, len(config.all_cameras), len(config.control_cameras)
    if config.is_game:
        with make_game(config.task, config.env.image_size, config.env.action_repeat) as game:
            return Spaces(*views, game.action_size, discrete=game.discrete)
    felt = PROPRIOCEPTION_SIZE if config.env.proprioception else 0
    if config.sim == "rlbench":
        return Spaces(*views, 7 if turns(config) else 4, proprioception_size=felt)
    task = task_type(config.task)()
    task.reset(np.random.default_rng(0))
    if config.autoencoder.keypoints > (most := len(task.keypoints())):
        raise ConfigError(f"autoencoder.keypoints can be at most the task's {most}")
    return Spaces(*views, task.action_spec.size, len(task.state()), proprioception_size=felt)


def turns(config: TrainConfig) -> bool:
    """Whether the tool may turn in RLBench. Its demos always do, so their key poses have to."""
    return entry_of(config.task).turns or config.learner == "bc"


def _new_record(config: TrainConfig, world: World | None, command: str) -> Record:
    action, files = None, {}
    if config.sim == "mujoco":
        kind = task_type(config.task)
        action, files = kind.action_spec, task_files(config.task, kind)
    spaces = spaces_of(config)
    return Record(FORMAT_VERSION, config, spaces, action, command, _commit(), world, files)


def settings_of(config: TrainConfig, world: World | None) -> Tree:
    """By dotted keys. A scene counts by what it describes, not by its file's name, and a setting
    that the run does not use is None."""
    scene = {"plain": world is None, **as_tree(world or World())}
    settings = flatten(as_tree(config) | {"scene": scene})
    return {key: None if why_unused(config, key) else value for key, value in settings.items()}


def _require_same(run: Run, config: TrainConfig, world: World | None) -> None:
    old, new = settings_of(run.record.config, run.record.world), settings_of(config, world)
    changes = [f"{key} was {old[key]}, now {new[key]}" for key in old if old[key] != new[key]]
    if changes:
        raise RunError(
            f"{run.folder} was started with another config: {'; '.join(changes)}. "
            f"Resume it with `{run.record.command}`, or choose another --out"
        )


def _commit() -> str | None:
    """Of this code, where it runs from a git checkout."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        return (
            subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
        )
    except FileNotFoundError:
        return None
