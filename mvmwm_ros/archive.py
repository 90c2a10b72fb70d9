"""The folder of recordings. An episode on its way there outlasts kill -9 and a full disk."""

import fcntl
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from mvmwm_ros.recording import Entry, write_recording

MAX_EPISODE_BYTES = 64 * 2**20
_JOURNAL, _PREFIX_BYTES = ".journal", 4
_KEEP_FREE = 2**30
_MAX_WAITING, _MAX_WAITING_BYTES = 200, 256 * 2**20


class Draft:
    """An episode that is no bag yet. Each entry also goes at once into a journal: its length,
    then itself as MessagePack. A journal is locked for as long as its recorder lives."""

    def __init__(self, name: str, journal: Path | None) -> None:
        """With the entries that the journal has already. Without one, it is in memory alone."""
        self.name, self.size = name, 0
        self.entries: list[Entry] = []
        self._path, self._file = journal, journal and _open_locked(journal)
        self._journalled = bool(self._file)
        if self._file:
            self._read(self._file)
        self.left_over = bool(self.entries)

    @property
    def locked(self) -> bool:
        return self._file is not None

    def add(self, topic: str, data: bytes) -> None:
        self._keep(entry := Entry(topic, time.time_ns(), data))
        if self._file and self._journalled:
            packed = msgspec.msgpack.encode(entry)
            record, self._journalled = len(packed).to_bytes(_PREFIX_BYTES) + packed, False
            # On a full disk the journal ends here, and memory has the rest.
            with suppress(OSError):
                self._journalled = self._file.write(record) == len(record)

    def discard(self) -> None:
        if self._path and self._file:
            self._path.unlink(missing_ok=True)
            self._file.close()

    def _keep(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.size += len(entry.data)

    def _read(self, file: BinaryIO) -> None:
        """As far as its records are whole."""
        end = file.seek(0)
        with suppress(msgspec.DecodeError):
            while size := int.from_bytes(file.read(_PREFIX_BYTES)):
                self._keep(msgspec.msgpack.decode(file.read(size), type=Entry))
                end = file.tell()
        file.truncate(end)


class Archive:
    """Nothing in it is ever deleted. An episode that can't be written waits for `retry`."""

    def __init__(self, folder: Path, max_bytes: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._room = folder, max_bytes - _size(folder)
        self.problem = ""
        self._waiting: deque[Draft] = deque()

    @property
    def crowded(self) -> bool:
        """Besides one that may be on its way, another episode could not even wait on the disk."""
        held = sum(draft.size for draft in self._waiting) + 2 * MAX_EPISODE_BYTES
        if len(self._waiting) + 2 > _MAX_WAITING or held > _MAX_WAITING_BYTES:
            return True
        with suppress(OSError):  # The folder is gone, and is made again with the next bag.
            return shutil.disk_usage(self.folder).free < 2 * MAX_EPISODE_BYTES
        return False

    def begin(self, name: str) -> Draft:
        return Draft(name, self.folder / f".{name}{_JOURNAL}" if self._room > 0 else None)

    def leftovers(self) -> Iterator[Draft]:
        """Of recorders that are gone."""
        for path in sorted(self.folder.glob(f".*{_JOURNAL}")):
            if (draft := Draft(path.stem[1:], path)).locked:
                self._room += draft.size  # Its journal has been counted, and its bag will be.
                yield draft

    def put(self, draft: Draft) -> None:
        """A leftover is in the folder already, so no limit turns it away."""
        self.retry()
        if not draft.left_over and (cause := self._refusal(draft)):
            draft.discard()
            self.problem = f"episode {draft.name} was not recorded: {cause}"
        else:
            self._waiting.append(draft)
            self.retry()

    def retry(self) -> None:
        while self._waiting:
            try:
                self._write(self._waiting[0])
            except Exception as error:  # Whatever the storage says, the episodes must go on.
                count = len(self._waiting)
                self.problem = f"{count} waiting to be written into {self.folder}: {error}"
                return
            self._waiting.popleft().discard()
            self.problem = ""

    def _write(self, draft: Draft) -> None:
        if (path := self.folder / draft.name).exists():
            return
        if draft.size > shutil.disk_usage(self.folder).free - _KEEP_FREE:
            raise OSError("its disk is nearly full; free some space")
        write_recording(path, draft.entries)
        self._room -= _size(path)

    def _refusal(self, draft: Draft) -> str:
        held = draft.size + sum(other.size for other in self._waiting)
        if held > self._room:
            return f"{self.folder} is at max_gigabytes"
        if len(self._waiting) >= _MAX_WAITING or held > _MAX_WAITING_BYTES:
            return f"too many wait to be written into {self.folder}"
        return ""


def _open_locked(path: Path) -> BinaryIO | None:
    with suppress(OSError):
        file = path.open("a+b", buffering=0)
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return file
    return None


def _size(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Another recorder may be at work here.
            size += path.stat().st_size
    return size
