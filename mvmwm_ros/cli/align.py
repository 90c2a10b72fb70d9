"""`mvmwm align`."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import MvmwmError
from mvmwm_core.files import write_whole
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import Picture, caption, encode_png, enlarge, tile
from mvmwm_ros import names
from mvmwm_ros.cli.options import GraphOptions
from mvmwm_ros.vision.decoding import decode_image

_PAGE = b"""<!doctype html><title>mvmwm align</title><body style="background:#222;margin:1em">
<img src="sheet.png" style="max-width:100%"
 onload="setTimeout(() => this.src = 'sheet.png?' + Date.now(), 100)" onerror="this.remove()">"""
_ZOOM = 3


@dataclass(frozen=True, kw_only=True)
class Align(GraphOptions):
    """Show the policy's live input over pictures from its training. Send the arm `home` first."""

    policy: str = ""
    """Whose pictures; by default the running policy's."""
    out: Path | None = None
    """Write one PNG and exit, instead of serving a page."""
    port: Annotated[int, Meta(ge=0, le=65535)] = 8642
    """Of the page, which only this machine can open."""


def sheet(live: Picture, references: Sequence[Picture], note: str) -> Picture:
    """Above: the reference frames. Below: the live picture, blended over each."""
    blends = [cv2.addWeighted(live, 0.65, reference, 0.35, 0) for reference in references]
    panels = np.array([[np.zeros_like(live), *references], [live, *blends]])
    title = "above: from training, at the start pose. Below: live, then live over each"
    return caption(enlarge(tile(panels), _ZOOM), [title, note])


def verdict(policy: Policy, live: Picture) -> str:
    """The surprise that would halt the arm, if an episode began with these cameras' pictures."""
    cameras = policy.manifest.cameras
    policy.reset()
    policy.step(dict(zip(cameras, np.hsplit(live, len(cameras)), strict=True)))
    surprise = policy.surprise()
    meaning = "the policy can see" if surprise <= 1 else "THE POLICY CAN'T SEE"
    return f"surprise {surprise:.2f} (the limit is 1): {meaning}"


def main(arguments: Sequence[str]) -> int:
    options = parse(Align, "align", arguments)

    from sensor_msgs.msg import Image

    from mvmwm_ros.cli.connect import connect

    with connect(options) as remote:
        assert remote.policy is not None
        bundle = Bundle.load(options.policy or remote.policy.policy)
        references, policy, drawing = bundle.references(), Policy(bundle), threading.Lock()
        latest: dict[str, Picture] = {}
        remote.node.create_subscription(
            Image, names.PREVIEW, lambda message: latest.update(live=decode_image(message)), 1
        )
        if not remote.wait(lambda: latest, 5):
            raise MvmwmError(f"the policy node sees nothing: {remote.policy.detail}")

        def draw() -> tuple[bytes, str]:
            problem = remote.policy.detail if remote.policy else ""
            with drawing:
                live = latest["live"]
                note = problem or verdict(policy, live)
            return encode_png(sheet(live, references, note)), note

        if options.out:
            png, note = draw()
            write_whole(options.out, png)
            print(f"wrote {options.out}; {note}")
            return 0
        with _server(options.port, lambda: draw()[0]) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            print(f"open http://127.0.0.1:{server.server_port}/ (Ctrl-C ends)", flush=True)
            remote.wait(lambda: False, float("inf"))
    return 0


def _server(port: int, draw: Callable[[], bytes]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            is_sheet = self.path.startswith("/sheet.png")
            self.send_response(200)
            self.send_header("Content-Type", "image/png" if is_sheet else "text/html")
            self.end_headers()
            self.wfile.write(draw() if is_sheet else _PAGE)

        def log_message(self, *_: object) -> None:
            pass

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)
