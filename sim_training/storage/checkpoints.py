"""Checkpoints: tensors in one file, then the manifest that makes it count. Two are kept.

A file that the manifest doesn't list may be the user's, so it is neither replaced nor deleted.
"""

import hashlib
import itertools
import logging
from pathlib import Path

import msgspec
from safetensors.torch import load, save
from torch import Tensor

from mvmwm_core.errors import RunError
from mvmwm_core.files import write_whole
from mvmwm_core.learning.learner import owned_by

_MANIFEST = "manifest.json"
_log = logging.getLogger(__name__)


class Progress(msgspec.Struct):
    """A run has done this much, beyond what its episodes and optimisers count."""

    seconds: float = 0.0
    evaluations: int = 0
    metrics_bytes: int = 0
    exported: bool = False


class _Entry(msgspec.Struct, frozen=True):
    number: int
    sha256: str
    progress: Progress

    @property
    def name(self) -> str:
        return _name(self.number)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._good: _Entry | None = None

    @property
    def begun(self) -> bool:
        return (self._folder / _MANIFEST).exists()

    @property
    def exported(self) -> bool:
        """A checkpoint was saved after the run's export, even if it is damaged now."""
        return any(entry.progress.exported for entry in self._entries())

    def begin(self) -> None:
        """An empty manifest tells a run that has no checkpoint yet from one that lost them."""
        self._folder.mkdir(exist_ok=True)
        if not self.begun:
            write_whole(self._folder / _MANIFEST, b"[]")

    def load(self) -> tuple[dict[str, Tensor], Progress] | None:
        """Load the newest checkpoint that is whole, or return None if none was ever written."""
        entries = self._entries()
        for entry in entries:
            path = self._folder / entry.name
            data = path.read_bytes() if path.is_file() else b""
            if hashlib.sha256(data).hexdigest() == entry.sha256:
                self._good = entry
                return load(data), msgspec.structs.replace(entry.progress)
            _log.warning("the checkpoint %s is damaged or missing", path)
        if entries:
            raise RunError(
                f"every checkpoint in {self._folder} is damaged or missing. Put them back, or "
                "train into another --out"
            )
        return None

    def save(self, tensors: dict[str, Tensor], progress: Progress) -> None:
        for name, tensor in tensors.items():
            if not tensor.isfinite().all():
                raise RunError(f"{name} is not finite; the last checkpoint stays as it is")
        data = save({name: tensor.contiguous() for name, tensor in tensors.items()})
        previous = [self._good] if self._good else []
        numbers = itertools.count(self._good.number + 1 if self._good else 0)
        number = next(n for n in numbers if not (self._folder / _name(n)).exists())
        entry = _Entry(number, hashlib.sha256(data).hexdigest(), msgspec.structs.replace(progress))
        write_whole(self._folder / entry.name, data)
        # While the manifest still lists them, so that a crash leaves none behind for good.
        for name in {old.name for old in self._entries()} - {e.name for e in (entry, *previous)}:
            (self._folder / name).unlink(missing_ok=True)
        write_whole(self._folder / _MANIFEST, msgspec.json.encode([entry, *previous]))
        self._good = entry

    def _entries(self) -> list[_Entry]:
        if not self.begun:
            return []
        path = self._folder / _MANIFEST
        try:
            return msgspec.json.decode(path.read_bytes(), type=list[_Entry])
        except msgspec.DecodeError as error:
            raise RunError(f"{path} is damaged: {error}") from error


def _name(number: int) -> str:
    return f"{number:06d}.safetensors"


def last_weights(run: Path) -> dict[str, Tensor]:
    """Read the agent's weights from a run's last checkpoint."""
    checkpoint = Checkpoints(run / "checkpoints").load()
    if checkpoint is None:
        raise RunError(f"{run} has no checkpoint: none was saved yet, or they were removed")
    return owned_by("agent", checkpoint[0])
