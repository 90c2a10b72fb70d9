"""`mvmwm replay`."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.action import Action, Vector
from mvmwm_core.video import Picture, VideoWriter, caption, enlarge
from mvmwm_ros import names
from mvmwm_ros.recording import default_folder, read_recording
from mvmwm_ros.safety.protocol import ArmStatus
from mvmwm_ros.vision.decoding import decode_image

_ZOOM = 5
_FPS = 2


@dataclass(frozen=True)
class Replay:
    """Turn a recorded episode into a video: what the policy saw, asked for, and got."""

    recording: tyro.conf.Positional[Path | None] = None
    """A bag's folder, or an episode's name; by default the latest."""
    out: Path | None = None
    """By default the episode's name with .mp4, here."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Replay, "replay", arguments)
    path = _find(options.recording)
    topics, out = read_recording(path), options.out or Path(f"{path.resolve().name}.mp4")

    from mvmwm_ros import messages

    statuses = topics[names.STATUS]
    end = messages.to_status(statuses[-1], ArmStatus) if statuses else ArmStatus()
    ending = f"{end.state}: {end.reason}: {end.detail}"
    print(f"{path}: {ending}")
    if not topics[names.POLICY_INPUT]:
        raise MvmwmError("the episode ended before its first frame, so there is no video")
    with closing(VideoWriter(out, _FPS)) as video:
        for frame in annotated_frames(topics, ending):
            video.add(frame)
    print(f"wrote {out}")
    return 0


def annotated_frames(topics: dict[str, list[Any]], ending: str) -> Iterator[Picture]:
    from mvmwm_ros import messages

    def by_index(topic: str) -> dict[int, Any]:
        identities = ((m.header.frame_id.split("/")[1:2], m) for m in reversed(topics[topic]))
        return {int(index[0]): m for index, m in identities if index and index[0].isdecimal()}

    steps, reports = by_index(names.STEP), by_index(names.REPORT)
    for index, message in sorted(by_index(names.POLICY_INPUT).items()):
        lines = [f"step {index}", "asked     nothing", "", "did not finish", "", ""]
        if index in steps:
            step = messages.to_step(steps[index])
            gripper = "open" if step.action.gripper_open else "close"
            lines[0] += f", {step.timings.get('latency', 0) * 1000:.1f} ms from frame to command"
            lines[1] = f"asked     {_motion(step.action)}, {gripper}"
        if index + 1 in reports:
            done = messages.to_report(reports[index + 1])
            lines[2] = f"clamped   {_centimetres(done.clamped)}"
            lines[3] = f"measured  {_motion(done.executed)}"
            lines[4] = f"gap {done.gap * 1000:.1f} mm, moved in {done.timings['moved']:.2f} s"
        picture = enlarge(decode_image(message), _ZOOM)
        yield caption(picture, lines)
    yield from [caption(picture, [*lines[:-1], ending])] * (2 * _FPS)


def _motion(action: Action) -> str:
    degrees = np.degrees(np.linalg.norm(action.rotation))
    return _centimetres(action.translation) + (f", {degrees:.0f} deg" if degrees >= 1 else "")


def _centimetres(vector: Vector) -> str:
    return " ".join(f"{value * 100:+.1f}" for value in vector) + " cm"


def _find(given: Path | None) -> Path:
    folder = default_folder()
    if given is not None:
        return folder / given if not given.exists() and (folder / given).exists() else given
    if not (recordings := list(folder.glob("[0-9]*"))):
        raise MvmwmError(f"there is no recording in {folder}")
    return max(recordings, key=lambda path: path.stat().st_mtime)
