"""ROS images as RGB arrays, with the results that cv_bridge would give."""

import io
import warnings
from typing import Any

import cv2
import numpy as np
from PIL import Image

from mvmwm_core.errors import InputError
from mvmwm_core.policy.frames import MAX_SIDE, Frame

_COLOUR = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGRBG2RGB),
}
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * size}": (size, *rest) for name, rest in _COLOUR.items() for size in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2RGB_YUY2)),
}
"""Bytes a value, values a pixel, and OpenCV's conversion."""

_DEPTH = ("16UC1", "32FC1")
_NEEDS_COLOUR = "the policy needs the colour image"
_SIDES = f"a side has 2 to {MAX_SIDE} pixels"


def decode_image(message: Any) -> Frame:
    """A sensor_msgs/Image. The result may share the message's memory."""
    encoding, height, width, step = message.encoding, message.height, message.width, message.step
    if encoding in _DEPTH:
        raise InputError(f"its encoding {encoding} is depth; {_NEEDS_COLOUR}")
    if encoding not in ENCODINGS:
        raise InputError(f"its encoding {encoding!r} is unknown; use one of {', '.join(ENCODINGS)}")
    _check_size(width, height)
    size, channels, conversion = ENCODINGS[encoding]
    row = width * channels * size
    if step < row or len(message.data) < height * step or (channels == 2 and width % 2):
        raise InputError(
            f"{len(message.data)} bytes in rows of {step} are not {width} x {height} {encoding}"
        )
    values = np.ndarray(
        (height, width, channels),
        np.uint8,
        message.data,
        # Of 16 bits, only the high byte is read.
        offset=0 if message.is_bigendian else size - 1,
        strides=(step, channels * size, size),
    )
    return values if conversion is None else np.asarray(cv2.cvtColor(values, conversion), np.uint8)


def decode_compressed(message: Any) -> Frame:
    """A sensor_msgs/CompressedImage. Its bytes say what it is; `format` is free text."""
    described = message.format.lower()
    source = described.partition(";")[0].strip()
    if "compresseddepth" in described or source.upper() in _DEPTH:
        raise InputError(f"its format {message.format!r} is depth; {_NEEDS_COLOUR}")
    if (
        source.startswith(("yuv", "yuyv", "uyvy", "bayer"))
        and "mono" in described.partition(";")[2]
    ):
        raise InputError(
            f"its format {message.format!r} says that {source} was compressed as grey, which "
            "loses the colours; use the raw topic, or have the driver publish rgb8"
        )
    unreadable = f"its bytes are not a JPEG or PNG picture (format {message.format!r})"
    try:  # Its header first, as a small file can unpack to gigabytes.
        with warnings.catch_warnings(action="ignore"):
            size = Image.open(io.BytesIO(message.data)).size
    except Image.DecompressionBombError as error:
        raise InputError(f"it is too large; {_SIDES}") from error
    except (OSError, ValueError) as error:
        raise InputError(unreadable) from error
    _check_size(*size)
    frame = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR_RGB)
    if frame is None:
        raise InputError(unreadable)
    return np.asarray(frame, np.uint8)


def _check_size(width: int, height: int) -> None:
    if not (1 < height <= MAX_SIDE and 1 < width <= MAX_SIDE):
        raise InputError(f"it is {width} x {height}; {_SIDES}")
