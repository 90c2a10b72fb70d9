"""Pictures and videos for people to look at."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from mvmwm_core.errors import MvmwmError
from mvmwm_core.files import PARTIAL

Picture = NDArray[np.uint8]

_LINE = 22


def encode_png(picture: Picture) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def decode_png(data: bytes) -> Picture:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8)


def tile(pictures: Picture) -> Picture:
    """(rows, columns, H, W, 3) as one picture."""
    rows, columns, height, width, _ = pictures.shape
    return pictures.swapaxes(1, 2).reshape(rows * height, columns * width, 3)


def enlarge(picture: Picture, factor: int) -> Picture:
    return picture.repeat(factor, axis=0).repeat(factor, axis=1)


def caption(picture: Picture, lines: Sequence[str]) -> Picture:
    """With lines of text below it, each shrunk to fit."""
    width, font = picture.shape[1], cv2.FONT_HERSHEY_SIMPLEX
    strip = np.zeros((_LINE * len(lines) + 8, width, 3), np.uint8)
    for row, line in enumerate(lines, 1):
        scale = min(0.55, (width - 16) / max(1, cv2.getTextSize(line, font, 1, 1)[0][0]))
        cv2.putText(strip, line, (8, _LINE * row), font, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([picture, strip])


class VideoWriter:
    """An MP4 file, written frame by frame. Frames take the size of the first.

    It takes its name on closing, and only if it is whole.
    """

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix != ".mp4":
            raise MvmwmError(f"cannot write the video {path}: its name must end in .mp4")
        if not path.parent.is_dir():
            raise MvmwmError(f"cannot write the video {path}: there is no folder {path.parent}")
        self._path, self._fps, self._frames = path, fps, 0
        self._partial = path.with_suffix(f"{PARTIAL}.mp4")  # OpenCV goes by the ending.
        self._writer: cv2.VideoWriter | None = None

    def add(self, frame: Picture) -> None:
        if self._writer is None:
            self._size = frame.shape[1], frame.shape[0]
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self._writer = cv2.VideoWriter(str(self._partial), codec, self._fps, self._size)
            if not self._writer.isOpened():
                cause = "is its disk full, or its folder read-only?"
                raise MvmwmError(f"cannot write the video {self._path}; {cause}")
        self._writer.write(cv2.cvtColor(cv2.resize(frame, self._size), cv2.COLOR_RGB2BGR))
        self._frames += 1

    def close(self) -> None:
        if self._writer is None:
            return
        self._writer.release()
        self._writer = None
        # OpenCV reports no failed write.
        if cv2.VideoCapture(str(self._partial)).get(cv2.CAP_PROP_FRAME_COUNT) != self._frames:
            self._partial.unlink(missing_ok=True)
            raise MvmwmError(f"cannot write all of the video {self._path}; is its disk full?")
        self._partial.replace(self._path)
