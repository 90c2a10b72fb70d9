"""What a run is a run of. This is written once, to `run.json`, when the run starts."""

import logging
import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mvmwm_core.arguments import flag_keys
from mvmwm_core.config import Spaces
from mvmwm_core.errors import ConfigError, RunError, too_new
from mvmwm_core.policy.action import ActionSpec
from mvmwm_core.settings import Tree, as_tree, flatten
from sim_training.envs.randomisation import Randomisation, load_randomisation, scene_changes
from sim_training.settings.checks import used_settings
from sim_training.settings.config import TrainConfig, config_class

FORMAT_VERSION = 1
RECORD = "run.json"
_log = logging.getLogger(__name__)


class Record(msgspec.Struct, frozen=True):
    format_version: int
    config: TrainConfig
    spaces: Spaces
    action: ActionSpec | None
    """This is None for a game, and with RLBench, whose bounds come from the demos."""
    command: str
    commit: str | None
    randomisation: Randomisation | None = msgspec.field(default=None, name="world")
    """This is what `config.scene` described."""
    task_files: dict[str, str] = {}
    """These are the checksums of the code and files of a user's task."""
    typed: tuple[str, ...] = ()
    """The user gave these of the `settings`. The others were defaults."""

    @classmethod
    def new(cls, config: TrainConfig, command: str = "", typed: Iterable[str] = ()) -> "Record":
        # These import the simulator, which `--help` need not wait for.
        from sim_training.envs.mujoco.tasks.sources import task_files
        from sim_training.envs.parallel import spaces_of
        from sim_training.envs.registry import task_type

        action, files, scene = None, {}, load_randomisation(config.scene)
        if config.sim == "mujoco":
            kind = task_type(config.task)
            action, files = kind.action_spec, task_files(config.task, kind)
        keys = tuple(sorted({*typed, *flatten({"scene": scene_changes(config.scene)})}))
        spaces = spaces_of(config.env_spec())
        return cls(FORMAT_VERSION, config, spaces, action, command, _commit(), scene, files, keys)

    @classmethod
    def read(cls, folder: Path) -> "Record":
        if not is_run(folder):
            raise RunError(f"{folder} is not a training run: it has no {RECORD}")
        path = folder / RECORD
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=Tree)
            version = msgspec.convert(stored.get("format_version"), int)
            if version > FORMAT_VERSION:
                raise RunError(too_new(f"the run {folder}", version, FORMAT_VERSION))
            record = msgspec.convert(stored, cls)
            config = msgspec.convert(stored["config"], config_class(record.config.method))
        except (msgspec.DecodeError, ConfigError) as error:
            raise RunError(f"{path} can't be read: {error}") from error
        return msgspec.structs.replace(record, config=config)

    @property
    def settings(self) -> Tree:
        """These are the settings in use, by dotted keys. A scene counts by what it describes."""
        scene = {"scene": as_tree(self.randomisation or Randomisation())}
        kind = {"scene": "random" if self.randomisation else "plain"}
        return used_settings(self.config) | kind | flatten(scene)

    def require_same(self, wanted: "Record", folder: object) -> None:
        """Refuse to resume if the user has changed a setting. A changed default does not count."""
        old, new = self.settings, wanted.settings
        differing = (key for key in old if key in new and old[key] != new[key])
        changes = {key: f"{key} was {old[key]}, now {new[key]}" for key in differing}
        # A run of an earlier release has only its command, where `--demos` is short for a key.
        typed = {"demos.folder", *self.typed, *flag_keys(shlex.split(self.command)), *wanted.typed}
        if refused := [change for key, change in changes.items() if key in typed]:
            raise RunError(
                f"{folder} was started with another config: {'; '.join(refused)}. "
                f"Resume it with `{self.command}`, or choose another --out"
            )
        if changes:
            listed = "; ".join(changes.values())
            _log.info("%s keeps its settings, although these defaults differ: %s", folder, listed)


def is_run(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def _commit() -> str | None:
    """Name the commit of this code, where it runs from a git checkout."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        described = subprocess.run(command, cwd=root, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return described.stdout.strip() or None
