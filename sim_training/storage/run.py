"""A run's folder, and the lock that keeps a second process out of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from mvmwm_core.errors import RunError
from mvmwm_core.files import PARTIAL, write_whole
from sim_training.envs.mujoco.tasks.sources import edited_files
from sim_training.envs.registry import task_type
from sim_training.envs.simulation import TaskSpec
from sim_training.envs.spec import EnvSpec
from sim_training.settings.config import TrainConfig
from sim_training.storage.record import RECORD, Record, is_run

METRICS = "metrics.jsonl"
_LOCK, _TASK_SPEC = "lock", "demos/brief.json"
_HALF_WRITTEN = re.compile(
    rf"(checkpoints/\d{{6,}}|demos/\d{{7,}}|episodes/[a-z]+-\d{{7,}}-\d+)\.safetensors\{PARTIAL}"
    rf"|pictures/[a-z]+-\d{{7,}}\.png\{PARTIAL}|videos/\d{{7,}}\{PARTIAL}\.mp4"
)
"""A killed run leaves these of files whose names it may not use again."""


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """Open a run for reading, which is safe while another process trains."""
        return cls(folder, Record.read(folder))

    @property
    def config(self) -> TrainConfig:
        return self.record.config

    @property
    def has_task_spec(self) -> bool:
        """An RLBench run has none until its demos have given it action bounds."""
        return (self.folder / _TASK_SPEC).is_file()

    @property
    def policy(self) -> Path:
        """This is the folder of its bundle."""
        return self.folder / "policy"

    def metrics(self, most_bytes: int | None = None) -> bytes:
        """Read whole lines only, as the last may be half written."""
        path = self.folder / METRICS
        data = path.read_bytes()[:most_bytes] if path.exists() else b""
        return data[: data.rfind(b"\n") + 1]

    def require_same_task(self) -> None:
        task, recorded = self.config.task, self.record.task_files
        if recorded and (edited := edited_files(task, task_type(task), recorded)):
            raise RunError(
                f"{self.folder} was started with another version of the task {task}: "
                f"{', '.join(edited)} changed since. Undo that, or train into another --out, "
                f"where `--init-from {self.folder}` keeps what this run has learned"
            )

    def env_spec(self) -> EnvSpec:
        action = None if self.config.is_game else self.task_spec().action
        return self.config.env_spec(self.record.randomisation, action)

    def task_spec(self) -> TaskSpec:
        if self.record.action:
            self.require_same_task()  # Simulators that start now would load the edited one.
            spec = task_type(self.config.task).task_spec()
            return msgspec.structs.replace(spec, action=self.record.action)
        try:
            return msgspec.json.decode((self.folder / _TASK_SPEC).read_bytes(), type=TaskSpec)
        except (FileNotFoundError, msgspec.DecodeError) as error:
            raise RunError(
                f"{self.folder} has no action bounds in {_TASK_SPEC}: {error}"
            ) from error

    def save_task_spec(self, spec: TaskSpec) -> None:
        write_whole(self.folder / _TASK_SPEC, msgspec.json.format(msgspec.json.encode(spec)))

    def subfolder(self, name: str) -> Path:
        path = self.folder / name
        path.mkdir(exist_ok=True)
        return path


@contextmanager
def claim(folder: Path, record: Record) -> Iterator[Run]:
    """Start a run in `folder`, or take up the one there if it has the same settings."""
    folder.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {_LOCK, RECORD + PARTIAL}
    if names and RECORD not in names:
        raise RunError(f"{folder} is neither empty nor a training run; choose another --out")
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise RunError(f"another process is training in {folder}") from None
    try:
        if not is_run(folder):
            write_whole(folder / RECORD, msgspec.json.format(msgspec.json.encode(record)))
        run = Run.open(folder)
        run.record.require_same(record, folder)
        run.require_same_task()
        for path in folder.glob(f"*/*{PARTIAL}*"):
            if _HALF_WRITTEN.fullmatch(path.relative_to(folder).as_posix()):
                path.unlink()
        yield run
    finally:
        lock.release()
