"""Writes that survive a crash or a full disk: a file is whole, or as it was before."""

import os
import tempfile
from pathlib import Path

from mvmwm_core.errors import MvmwmError

PARTIAL = ".partial"


def check_output(path: Path, *endings: str) -> None:
    """Check, before the work, that a file with one of these endings can be written there."""
    if path.suffix.lower() not in endings:
        problem = f"its name must end in {' or '.join(endings)}"
    elif path.is_dir():
        problem = "it is a folder"
    elif not path.parent.is_dir():
        problem = f"there is no folder {path.parent}"
    else:
        return check_writable(path.parent)
    raise MvmwmError(f"cannot write {path}: {problem}")


def check_writable(folder: Path) -> None:
    """Check that files can be made in the folder, or in the nearest above it that exists."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise MvmwmError(f"cannot write in {nearest}: {error.strerror}") from error


def write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
