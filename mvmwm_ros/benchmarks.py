"""From a camera's message to the policy's picture, and on to the command, through ROS."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from mvmwm_core.bench import Figures, median_ms
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.frames import preprocess
from mvmwm_ros import names
from mvmwm_ros.graph import SIM_NAMESPACE, Options, nodes
from mvmwm_ros.processes import run_until_one_ends
from mvmwm_ros.recording import read_recording
from mvmwm_ros.vision.decoding import decode_compressed, decode_image

_EPISODES = 20


def decoding() -> Figures:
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


def latency() -> Figures:
    """From a 640 x 480 frame's arrival over DDS to the step's sending, read from recordings."""
    from mvmwm_ros import messages

    options = Options(
        episodes=_EPISODES, time_scale=3.0, namespace=f"{SIM_NAMESPACE}_{os.getpid()}"
    )
    with tempfile.TemporaryDirectory() as folder:
        extra = {
            "sim_robot": ("-p", "width:=640", "-p", "height:=480"),
            "recorder": ("-p", f"folder:={json.dumps(folder)}"),
        }
        specs = [spec.with_arguments(*extra.get(spec.name, ())) for spec in nodes(options)]
        quiet = [spec.with_arguments("--log-level", "error") for spec in specs]
        if (ending := run_until_one_ends(quiet)) != ("sim_operator", 0):
            raise MvmwmError(f"the {ending[0]} node ended with status {ending[1]}")
        steps = [m for bag in Path(folder).iterdir() for m in read_recording(bag)[names.STEP]]
    taken = [1000 * messages.to_step(step).timings["latency"] for step in steps]
    yield "ros_latency_median_ms", float(np.median(taken))
    yield "ros_latency_p99_ms", float(np.percentile(taken, 99))
