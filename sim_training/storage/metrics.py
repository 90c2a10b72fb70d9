"""A run's measurements: `metrics.jsonl` is the record, and TensorBoard's files mirror it."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from mvmwm_core.files import write_whole
from mvmwm_core.video import Picture, encode_png
from sim_training.storage.run import METRICS, Run


class MetricsLog:
    """Writes at once and in this thread, so that a full disk is an error where it happens."""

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
        self._events = RecordWriter(
            (run.subfolder("tensorboard") / "events.out.tfevents").open("wb")
        )
        self._events.write(Event(file_version="brain.Event:2").SerializeToString())
        for line in kept.splitlines():
            self._mirror(json.loads(line))

    def write(self, group: str, step: int, values: dict[str, Any]) -> None:
        if self._writes:
            row = {"group": group, "step": step, "seconds": round(self._seconds(), 1), **values}
            self._rows.write(json.dumps(row).encode() + b"\n")
            self._rows.flush()
            self._mirror(row)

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
        group, summary = row["group"], Summary()
        for key in row.keys() - {"group", "step", "seconds"}:
            if key != "picture":
                summary.value.add(tag=f"{group}/{key}", simple_value=row[key])
            elif (path := Path(self._run.folder, row[key])).is_file():
                image = Summary.Image(encoded_image_string=path.read_bytes())
                summary.value.add(tag=group, image=image)
        event = Event(wall_time=row["seconds"], step=row["step"], summary=summary)
        self._events.write(event.SerializeToString())
        self._events.flush()
