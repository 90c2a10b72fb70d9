"""A run's measurements: `metrics.jsonl` is the record, and TensorBoard's files mirror it."""

import json
import os
import threading
from collections.abc import Callable
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from mvmwm_core.files import write_whole
from mvmwm_core.video import Picture, decode_png, encode_png
from sim_training.storage.run import METRICS, Run

_MIRROR_SUFFIX = ".mvmwm"


class MetricsLog:
    """Flushes each row at once, so that a full disk is an error where it happens."""

    def __init__(
        self, run: Run, keep_bytes: int | None, seconds: Callable[[], float], writes: bool = True
    ) -> None:
        """Rows past `keep_bytes` came after the checkpoint, and are about to be made again; None
        keeps all.

        Of several ranks, only one `writes`.
        """
        self._run, self._seconds, self._writes = run, seconds, writes
        if not writes:
            return
        kept = run.metrics(keep_bytes)
        self._rows = (run.folder / METRICS).open("ab")
        self._rows.truncate(len(kept))
        folder = run.subfolder("tensorboard")
        for mirror in (folder / "events.out.tfevents", *folder.glob(f"*{_MIRROR_SUFFIX}")):
            mirror.unlink(missing_ok=True)
        threading.excepthook = _ignore_failed_writes
        self._events = SummaryWriter(str(folder), filename_suffix=_MIRROR_SUFFIX)
        for line in kept.splitlines():
            self._mirror(json.loads(line))
        self._events.flush()

    def write(self, group: str, step: int, values: dict[str, Any]) -> None:
        if self._writes:
            row = {"group": group, "step": step, "seconds": round(self._seconds(), 1), **values}
            self._rows.write(json.dumps(row).encode() + b"\n")
            self._rows.flush()
            self._mirror(row)
            self._events.flush()

    def write_picture(self, group: str, step: int, picture: Picture) -> None:
        if self._writes:
            path = self._run.subfolder("pictures") / f"{group}-{step:07d}.png"
            write_whole(path, encode_png(picture))
            self.write(group, step, {"picture": str(path.relative_to(self._run.folder))})

    def sync(self) -> int:
        """Make the rows so far durable, and return their size in bytes."""
        os.fsync(self._rows.fileno())
        return os.fstat(self._rows.fileno()).st_size

    def close(self) -> None:
        if self._writes:
            with self._rows:
                self._events.close()

    def _mirror(self, row: dict[str, Any]) -> None:
        group, step, seconds = row["group"], row["step"], row["seconds"]
        for key in row.keys() - {"group", "step", "seconds"}:
            if key != "picture":
                self._events.add_scalar(f"{group}/{key}", row[key], step, seconds)
            elif (path := self._run.folder / row[key]).is_file():
                self._events.add_image(group, decode_png(path.read_bytes()), step, seconds, "HWC")


def _ignore_failed_writes(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread would print the traceback of an error that `flush` raises again."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)
