"""ROS images as RGB arrays, with the results that cv_bridge would give."""

import io
import math
import warnings
from typing import Any

import cv2
import numpy as np
from PIL import Image

from mvmwm_core.errors import InputError
from mvmwm_core.policy.frames import MAX_SIDE, Frame

_UYVY, _YUYV = cv2.COLOR_YUV2RGB_UYVY, cv2.COLOR_YUV2RGB_YUY2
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
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, _UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, _YUYV)),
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
    if channels == 2 and _swapped(values, conversion):
        conversion = _UYVY if conversion == _YUYV else _YUYV
    return values if conversion is None else np.asarray(cv2.cvtColor(values, conversion), np.uint8)


def decode_compressed(message: Any) -> Frame:
    """A sensor_msgs/CompressedImage. Its bytes say what it is; `format` is free text."""
    described = message.format.lower()
    source = described.partition(";")[0].strip()
    if "compresseddepth" in described or source.upper() in _DEPTH:
        raise InputError(f"its format {message.format!r} is depth; {_NEEDS_COLOUR}")
    mosaic = source.startswith(("yuv", "yuyv", "uyvy", "bayer"))
    colourless = (
        f"its {source} pictures were compressed as grey (format {message.format!r}), which loses "
        "the colours; use the raw topic, or have the driver publish rgb8"
    )
    if mosaic and "mono" in described.partition(";")[2]:
        raise InputError(colourless)
    unreadable = f"its bytes are not a JPEG or PNG picture (format {message.format!r})"
    try:  # Its header first, as a small file can unpack to gigabytes.
        with warnings.catch_warnings(action="ignore"):
            header = Image.open(io.BytesIO(message.data))
    except Image.DecompressionBombError as error:
        raise InputError(f"it is too large; {_SIDES}") from error
    except (OSError, ValueError) as error:
        raise InputError(unreadable) from error
    _check_size(*header.size)
    if mosaic and len(header.getbands()) == 1:
        raise InputError(colourless)
    frame = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR_RGB)
    if frame is None:
        raise InputError(unreadable)
    return np.asarray(frame, np.uint8)


def field_of_view(info: Any) -> float | None:
    """Degrees across the shorter side, from a sensor_msgs/CameraInfo; None if it does not say."""
    axes = (info.height, info.k[4], info.k[5]), (info.width, info.k[0], info.k[2])
    side, focal, centre = min(axes)
    if not (side and focal > 0):  # An uncalibrated camera publishes zeros.
        return None
    # The principal point is near the middle of the picture that K was made for. Drivers that
    # change a camera's size often leave K as it was.
    stale = centre > 0 and not 0.8 < 2 * centre / side < 1.25
    return math.degrees(2 * math.atan((centre if stale else side / 2) / focal))


def _swapped(pairs: Frame, conversion: int | None) -> bool:
    """Whether YUV 4:2:2 has its bytes in the other order than its encoding says, as usb_cam's has
    had. Along a row, brightness is most like its neighbour, while colour alternates U and V."""
    rows = pairs[:: max(1, len(pairs) // 48)].astype(np.int16)
    next_one, next_but_one = (
        np.abs(rows[:, lag:] - rows[:, :-lag]).sum((0, 1)) + 1 for lag in (1, 2)
    )
    luma, chroma = (next_one / next_but_one)[:: 1 if conversion == _YUYV else -1]
    return bool(luma > 1.2 * max(chroma, 1))


def _check_size(width: int, height: int) -> None:
    if not (1 < height <= MAX_SIDE and 1 < width <= MAX_SIDE):
        raise InputError(f"it is {width} x {height}; {_SIDES}")
