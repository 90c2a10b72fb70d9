"""The points that a policy measures in a picture and acts on, read from its encoder's output."""

import numpy as np
from numpy.typing import NDArray

from mvmwm_core.policy import agent_file
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.frames import Crop, Point

Keypoints = dict[str, Point | None]

ROBOT = ("base", "shoulder", "elbow", "wrist", "hand_end_1", "hand_end_2")
_OWN_TASK = ("mark_1", "mark_2", "mark_3", "mark_4")
_MARKS = {
    "pick_cup": ("target_foot", "target_mouth", "distractor_foot", "distractor_mouth"),
    "phone_on_base": ("handset_end", "goal", "cradle_corner_1", "cradle_corner_2"),
    "put_rubbish_in_bin": ("goal", "bin_corner_1", "bin_corner_2", "bin_foot"),
    "take_umbrella_out": ("umbrella", "stand_rim", "stand_foot", "umbrella"),  # It has only three.
    "stack_wine": ("bottle", "goal", "rack_bed", "rack_foot"),
}
_SUMMARY, _VOTES = "autoencoder.summary.", "autoencoder.keypoint_head.bias"
_MEASURES = 5
"""`mvmwm_core.models.encoder_heads.Summary` has this many numbers for each keypoint."""


def keypoint_names(bundle: Bundle) -> tuple[str, ...]:
    """Name the keypoints in the encoder's order, if the actor sees the world through them.

    The ONNX files don't say so, but the list of tensors that a safetensors file starts with does.
    """
    tensors = agent_file.tensors(bundle)
    if not any(name.startswith(_SUMMARY) for name in tensors):
        return ()
    names = ("tool", "grip", *_MARKS.get(bundle.manifest.task, _OWN_TASK), *ROBOT)
    return names[: tensors[_VOTES].shape[0] // 3]


def read_keypoints(names: tuple[str, ...], token: NDArray[np.float32], crop: Crop) -> Keypoints:
    """Read one camera's summary. For a point p that is in view with the probability s, it holds
    4 s p, two numbers that are relative to the tool, and 2 s²."""
    found: Keypoints = {}
    rows = token[: _MEASURES * len(names)].reshape(-1, _MEASURES).tolist()
    for name, (x, y, _, _, weight) in zip(names, rows, strict=True):
        seen = (weight / 2) ** 0.5
        found[name] = crop.to_frame(x / (4 * seen), y / (4 * seen)) if seen > 0.5 else None
    return found
