"""Reads rows of a stored episode straight into a batch.

The safetensors library spends 0.1 ms on each file that it opens, and keeps Python's lock while it
copies, so a GPU would wait for its batches. Here it only checks and describes each file, once.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from mvmwm_core.episodes import LABELS, MASKS, Array, Episode
from mvmwm_core.errors import RunError

_LENGTH_BYTES = 8
"""A file starts with the length of its JSON header, and its tensors follow that."""


class _StoredColumn(NamedTuple):
    offset: int
    row_bytes: int
    row_shape: tuple[int, ...]
    dtype: np.dtype[Any]


class EpisodeFile:
    def __init__(self, path: Path) -> None:
        self._path, self._columns = str(path), dict[str, _StoredColumn]()
        try:
            with safe_open(path, "numpy") as tensors, path.open("rb") as file:
                length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
                header = json.loads(file.read(length))
                for name in header.keys() - {"__metadata__"}:
                    row = tensors.get_slice(name)[:1]
                    offset = _LENGTH_BYTES + length + header[name]["data_offsets"][0]
                    stored = _StoredColumn(offset, row.nbytes, row.shape[1:], row.dtype)
                    self._columns[name] = stored
        except SafetensorError as error:
            raise self._damaged(error) from error

    def read(self, start: int, first_view: int, rows: Episode) -> None:
        """Fill every column of `rows`, from this episode's row `start` on.

        `rows` may have room for only some of the views, or for only the first few keypoints. A
        label that the episode lacks becomes zeros, and its mask says so.
        """
        file = os.open(self._path, os.O_RDONLY)
        try:
            for name, target in rows.items():
                if name in self._columns:
                    self._read_column(file, name, start, first_view, target)
                elif name in MASKS:
                    target[:] = MASKS[name] in self._columns
                elif name in LABELS:
                    target[:] = 0
                else:
                    raise self._damaged(f"it has no {name} column")
        finally:
            os.close(file)

    def _read_column(self, file: int, name: str, start: int, view: int, target: Array) -> None:
        offset, row_bytes, shape, dtype = self._columns[name]
        offset, wanted = offset + start * row_bytes, target.shape[1:]
        if dtype == target.dtype and shape == wanted:
            self._fill(file, offset, target)
        elif dtype == target.dtype and name == "pictures" and shape[1:] == wanted[1:]:
            for row, images in enumerate(target):
                self._fill(file, offset + row * row_bytes + view * row_bytes // shape[0], images)
        elif name == "keypoints" and shape[0] == wanted[0] and shape[1] > wanted[1]:
            self._fill(file, offset, every := np.empty((len(target), *shape), dtype))
            target[:] = every[:, :, : wanted[1]]
        else:
            raise self._damaged(f"its {name} column is unlike the other episodes'")

    def _fill(self, file: int, offset: int, target: Array) -> None:
        if os.preadv(file, [target.data], offset) < target.nbytes:
            raise self._damaged("it was cut short")

    def _damaged(self, cause: object) -> RunError:
        return RunError(f"the episode {self._path} is damaged ({cause}); delete it to go on")
