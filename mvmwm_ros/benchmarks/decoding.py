"""From a camera's message to the policy's picture."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from mvmwm_core.bench import Figures, median_ms
from mvmwm_core.policy.frames import preprocess
from mvmwm_ros.vision.decoding import decode_compressed, decode_image


def measure() -> Figures:
    """On one thread, as in the policy node, and including the crop to 96 x 96."""

    def to_picture(message: Any) -> None:
        decode = decode_image if hasattr(message, "encoding") else decode_compressed
        preprocess(decode(message), 96, 40, 42.5)

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    for width, height in ((640, 480), (1920, 1080)):
        noise = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
        frame = cv2.resize(noise, (width, height))
        raw = partial(SimpleNamespace, height=height, width=width, is_bigendian=False)
        kinds = {
            "rgb8": raw(encoding="rgb8", step=3 * width, data=frame.tobytes()),
            "yuyv": raw(encoding="yuyv", step=2 * width, data=frame[..., :2].tobytes()),
            "jpeg": SimpleNamespace(format="jpeg", data=cv2.imencode(".jpg", frame)[1].tobytes()),
        }
        for kind, message in kinds.items():
            yield f"decode_{kind}_{width}x{height}_ms", median_ms(partial(to_picture, message), 0.3)
    cv2.setNumThreads(threads)
