"""`mvmwm align`."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import MvmwmError
from mvmwm_core.files import check_output
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import (
    PICTURE_ENDINGS,
    Picture,
    caption,
    encode_png,
    enlarge,
    save_picture,
    tile,
)
from mvmwm_ros import names
from mvmwm_ros.cli.options import GraphOptions
from mvmwm_ros.live_page import page_server
from mvmwm_ros.overlay import LEGEND, look, with_keypoints
from mvmwm_ros.safety.protocol import PolicyStatus, Reason
from mvmwm_ros.vision.decoding import decode_image

_ZOOM = 3
_SILENCE = 1.0
"""Seconds. The policy node sends its last picture ten times a second."""
_NO_NEW_PICTURE = (Reason.CAMERA_STALE, Reason.CAMERA_UNUSABLE)


@dataclass(frozen=True, kw_only=True)
class Align(GraphOptions):
    """Show the policy's live input over pictures from its training. Send the arm `home` first."""

    policy: str = ""
    """Whose pictures and keypoints; by default the running policy's."""
    out: Path | None = None
    """Write one .png or .jpg file and exit, instead of serving a page."""
    port: Annotated[int, Meta(ge=0, le=65535)] = 8642
    """Of the page, which only this machine can open."""


class Sheet:
    """Above: the reference frames. Below: the live picture with its keypoints, then over each."""

    def __init__(self, bundle: Bundle, running: str) -> None:
        """`running` is the fingerprint of the policy node's networks."""
        self._references, self._policy = bundle.references(), Policy(bundle)
        self._running, self._drawing = running, threading.Lock()
        self._heard = -np.inf, np.zeros_like(self._references[0])

    def hear(self, live: Picture, now: float) -> None:
        self._heard = now, live

    def problem(self, status: PolicyStatus, now: float) -> str:
        """Why there is no live picture to show, if there is none."""
        heard_at, live = self._heard
        if status.reason in _NO_NEW_PICTURE:
            return status.detail
        if now - heard_at > _SILENCE:
            return "the policy node sends no pictures; has the graph ended?"
        if status.fingerprint != self._running:
            return "the policy node now runs another policy; start `mvmwm align` again"
        if live.shape != self._references[0].shape:
            return "--policy has other cameras, or another picture size, than the running policy"
        return ""

    def draw(self, status: PolicyStatus, now: float) -> tuple[Picture, str]:
        """With the note that is written below it."""
        above = [np.zeros_like(self._references[0]), *self._references]
        panels = np.array([[enlarge(picture, _ZOOM) for picture in above]] * 2)
        live, problem = self._heard[1], self.problem(status, now)
        if problem:
            panels[1], note = 0, f"NO LIVE PICTURE: {problem}"
        else:
            large = enlarge(live, _ZOOM)
            panels[1, 1:] = [cv2.addWeighted(large, 0.65, each, 0.35, 0) for each in panels[0, 1:]]
            with self._drawing:
                panels[1, 0] = with_keypoints(live, look(self._policy, live), _ZOOM)
                note = status.detail or _about_surprise(self._policy.surprise())
            note = "\n".join(dict.fromkeys([note, *status.verdict.splitlines()]))
        title = "above: from training, at the start pose. Below: live, then live over each"
        legend = LEGEND if self._policy.keypoint_names else "this policy has no keypoints"
        return caption(tile(panels), [title, legend, *note.splitlines()]), note


def _about_surprise(surprise: float) -> str:
    """As it would be if an episode began with this picture."""
    if surprise > 1:
        return f"surprise {surprise:.2f} is over the limit of 1: THE ARM WOULD HALT"
    return f"surprise {surprise:.2f} is within the limit of 1"


def main(arguments: Sequence[str]) -> int:
    options = parse(Align, "align", arguments)
    if options.out:
        check_output(options.out, *PICTURE_ENDINGS)

    from sensor_msgs.msg import Image

    from mvmwm_ros.cli.connect import connect

    with connect(options) as remote:

        def now() -> tuple[PolicyStatus, float]:
            assert remote.policy is not None
            return remote.policy, time.monotonic()

        running, _ = now()
        sheet = Sheet(_bundle(options.policy, running), running.fingerprint)
        remote.node.create_subscription(
            Image, names.PREVIEW, lambda live: sheet.hear(decode_image(live), time.monotonic()), 1
        )
        if not remote.wait(lambda: not sheet.problem(*now()), 5):
            raise MvmwmError(f"there is no live picture: {sheet.problem(*now())}")
        if options.out:
            picture, note = sheet.draw(*now())
            save_picture(options.out, picture)
            print(f"wrote {options.out}; {note}")
            return 0
        with page_server(options.port, lambda: encode_png(sheet.draw(*now())[0])) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            print(f"open http://127.0.0.1:{server.server_port}/ (Ctrl-C ends)", flush=True)
            remote.wait(lambda: False, float("inf"))
    return 0


def _bundle(chosen: str, running: PolicyStatus) -> Bundle:
    bundle = Bundle.load(chosen or running.policy)
    if not chosen and bundle.fingerprint != running.fingerprint:
        raise MvmwmError(
            f"{running.policy} has changed since the policy node loaded it, so its keypoints are "
            "not the running policy's; launch the graph again"
        )
    return bundle
