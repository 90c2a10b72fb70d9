"""`mvmwm replay`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.errors import MvmwmError
from mvmwm_core.files import check_output
from mvmwm_core.policy.action import Action, Vector
from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import VIDEO_ENDING, Picture, caption, save_video
from mvmwm_ros import names
from mvmwm_ros.overlay import LEGEND, look, with_keypoints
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
    policy: str = ""
    """Draw the keypoints that this policy finds in the pictures, instead of the recorded ones."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Replay, "replay", arguments)
    path = _find(options.recording)
    out = options.out or Path(path.resolve().name + VIDEO_ENDING)
    check_output(out, VIDEO_ENDING)
    topics, policy = read_recording(path), Policy.load(options.policy) if options.policy else None
    if policy and not policy.keypoint_names:
        raise MvmwmError(f"the policy {options.policy} has no keypoints to draw")

    from mvmwm_ros import messages

    statuses = topics[names.STATUS]
    end = messages.to_status(statuses[-1], ArmStatus) if statuses else ArmStatus()
    ending = f"{end.state}: {end.reason}: {end.detail}"
    print(f"{path}: {ending}")
    if not topics[names.POLICY_INPUT]:
        raise MvmwmError("the episode ended before its first frame, so there is no video")
    save_video(out, annotated_frames(topics, ending, policy), _FPS)
    print(f"wrote {out}")
    return 0


def annotated_frames(
    topics: dict[str, list[Any]], ending: str, policy: Policy | None = None
) -> Iterator[Picture]:
    """The keypoints are those that each step was made from, unless a `policy` finds them anew."""
    from mvmwm_ros import messages

    def by_index(topic: str) -> dict[int, Any]:
        identities = ((m.header.frame_id.split("/")[1:2], m) for m in reversed(topics[topic]))
        return {int(index[0]): m for index, m in identities if index and index[0].isdecimal()}

    steps, reports = by_index(names.STEP), by_index(names.REPORT)
    for index, message in sorted(by_index(names.POLICY_INPUT).items()):
        lines = [f"step {index}", "asked     nothing", "", "did not finish", "", "", ""]
        seen, keypoints = decode_image(message), []
        if index in steps:
            step = messages.to_step(steps[index])
            keypoints = messages.to_keypoints(steps[index], seen.shape[1] // len(seen))
            gripper = "open" if step.action.gripper_open else "close"
            lines[0] += f", {step.timings.get('latency', 0) * 1000:.1f} ms from frame to command"
            lines[1] = f"asked     {_motion(step.action)}, {gripper}"
        if index + 1 in reports:
            done = messages.to_report(reports[index + 1])
            lines[2] = f"clamped   {_centimetres(done.clamped)}"
            lines[3] = f"measured  {_motion(done.executed)}"
            lines[4] = f"gap {done.gap * 1000:.1f} mm, moved in {done.timings['moved']:.2f} s"
        keypoints = look(policy, seen) if policy else keypoints
        lines[5] = LEGEND if any(keypoints) else ""
        picture = with_keypoints(seen, keypoints, _ZOOM)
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
