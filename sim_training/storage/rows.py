"""Reads rows of stored episodes straight into a batch.

The safetensors library spends 0.1 ms on each file that it opens, and keeps Python's lock while it
copies, so a GPU would wait for its batches. Here it only checks and describes each file, once.
"""

import json
import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from mvmwm_core.errors import RunError
from sim_training.playing.rollout import Array

Allocate = Callable[[tuple[int, ...], np.dtype[Any]], Array]
"""As `np.empty`."""

_COLUMNS = {"action", "reward", "terminal", "expert", "state", "keypoints", "proprioception"}
_LENGTH_BYTES = 8
"""A file starts with the length of its JSON header, and its tensors follow that."""


class _Column(NamedTuple):
    offset: int
    row_bytes: int
    row_shape: tuple[int, ...]
    dtype: np.dtype[Any]


class EpisodeFile:
    def __init__(self, path: Path) -> None:
        self._path, self._columns = str(path), dict[str, _Column]()
        try:
            with safe_open(path, "numpy") as tensors, path.open("rb") as file:
                length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
                header = json.loads(file.read(length))
                for key in [*sorted(_COLUMNS & header.keys()), "pictures"]:
                    row = tensors.get_slice(key)[:1]
                    offset = _LENGTH_BYTES + length + header[key]["data_offsets"][0]
                    self._columns[key] = _Column(offset, row.nbytes, row.shape[1:], row.dtype)
        except SafetensorError as error:
            raise self._damaged(error) from error

    def empty(self, rows: int, views: slice, allocate: Allocate) -> dict[str, Array]:
        """Room for that many rows like this episode's."""
        return {
            key: allocate((rows, *self._shape(key, views)), column.dtype)
            for key, column in self._columns.items()
        }

    def read(self, rows: range, views: slice, batch: dict[str, Array], first: int) -> None:
        """Into the `batch`, from its row `first` on."""
        file = os.open(self._path, os.O_RDONLY)
        try:
            for key, whole in batch.items():
                if key not in self._columns or whole.shape[1:] != self._shape(key, views):
                    raise self._damaged(f"its {key} column is unlike the other episodes'")
                column, target = self._columns[key], whole[first : first + len(rows)]
                offset, parts = column.offset + rows.start * column.row_bytes, [target]
                if whole.shape[1:] != column.row_shape:  # Some views, so row by row.
                    offset += (views.start or 0) * column.row_bytes // column.row_shape[0]
                    parts = list(target)
                for part, place in zip(parts, count(offset, column.row_bytes)):
                    if os.preadv(file, [part.data], place) < part.nbytes:
                        raise self._damaged("it was cut short")
        finally:
            os.close(file)

    def _shape(self, key: str, views: slice) -> tuple[int, ...]:
        shape = self._columns[key].row_shape
        return (len(range(shape[0])[views]), *shape[1:]) if key == "pictures" else shape

    def _damaged(self, cause: object) -> RunError:
        return RunError(f"the episode {self._path} is damaged ({cause}); delete it to go on")
