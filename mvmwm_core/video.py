"""Pictures and videos for people to look at."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from mvmwm_core.errors import MvmwmError
from mvmwm_core.files import PARTIAL, check_output, write_whole

Picture = NDArray[np.uint8]

PICTURE_ENDINGS = (".png", ".jpg", ".jpeg")
VIDEO_ENDING = ".mp4"
_LINE = 22


def encode_png(picture: Picture) -> bytes:
    return _encode(picture, ".png")


def save_picture(path: Path, picture: Picture) -> None:
    """Save in the format that the name says, which is one of `PICTURE_ENDINGS`."""
    write_whole(path, _encode(picture, path.suffix))


def _encode(picture: Picture, ending: str) -> bytes:
    return cv2.imencode(ending, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def decode_png(data: bytes) -> Picture:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8)


def tile(pictures: Picture) -> Picture:
    """Join (rows, columns, H, W, 3) into one picture."""
    rows, columns, height, width, _ = pictures.shape
    return pictures.swapaxes(1, 2).reshape(rows * height, columns * width, 3)


def enlarge(picture: Picture, factor: int) -> Picture:
    return picture.repeat(factor, axis=0).repeat(factor, axis=1)


def caption(picture: Picture, lines: Sequence[str]) -> Picture:
    """Add lines of text below the picture, each shrunk to fit."""
    width, font = picture.shape[1], cv2.FONT_HERSHEY_SIMPLEX
    strip = np.zeros((_LINE * len(lines) + 8, width, 3), np.uint8)
    for row, line in enumerate(lines, 1):
        scale = min(0.55, (width - 16) / max(1, cv2.getTextSize(line, font, 1, 1)[0][0]))
        cv2.putText(strip, line, (8, _LINE * row), font, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([picture, strip])


class VideoWriter:
    """Writes an MP4 file frame by frame. Frames take the size of the first.

    It takes its name on closing, and only if it is whole.
    """

    def __init__(self, path: Path, fps: float) -> None:
        check_output(path, VIDEO_ENDING)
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

    def discard(self) -> None:
        """Whatever has the video's name stays as it is."""
        if self._writer is not None:
            self._writer.release()
            self._writer = None
            self._partial.unlink(missing_ok=True)


def save_video(path: Path, frames: Iterable[Picture], fps: float) -> None:
    """Write all of the frames, or nothing."""
    video = VideoWriter(path, fps)
    try:
        for frame in frames:
            video.add(frame)
        video.close()
    finally:
        video.discard()
