"""Reads the folders that `rlbench-generate-dataset` writes, without RLBench."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mvmwm_core.errors import ConfigError, InputError
from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.frames import Frame, preprocess
from sim_training.envs.rlbench.catalogue import Entry, Situation
from sim_training.envs.rlbench.demos import Demo
from sim_training.envs.rlbench.unpickling import read_observations
from sim_training.envs.views import FIELD_OF_VIEW

_OBSERVATIONS = "low_dim_obs.pkl"


def find_episodes(folder: str, entry: Entry) -> list[Path]:
    """Look in a dataset's root, or any folder down to one episode. A task means variation 0."""
    root = Path(os.path.abspath(os.path.expanduser(folder)))
    if not root.is_dir():
        raise ConfigError(f"the demos {folder} are not a folder")
    below = "episode*", "episodes", "variation0", entry.name
    patterns = ("/".join([*reversed(below[:depth]), _OBSERVATIONS]) for depth in range(5))
    found = [path.parent for pattern in patterns for path in root.glob(pattern)]
    if not found:
        others = sorted(path.parent.name for path in root.glob("*/variation0"))
        hint = f"; it has {', '.join(others)}, which --task can name" if others else ""
        raise ConfigError(
            f"{folder} has no {entry.name}/variation0/episodes/episode*/{_OBSERVATIONS}{hint}"
        )
    named = re.search(r"([^/]+)/variation\d+/episodes/[^/]+$", str(found[0]))
    if named and named[1] != entry.name:
        raise ConfigError(f"{folder} holds demos of {named[1]}, not {entry.name}; see --task")
    return sorted(found, key=lambda path: (len(path.name), path))


def read_demo(folder: Path, entry: Entry, cameras: Sequence[str], size: int) -> Demo:
    poses, gripper_open = read_observations(folder / _OBSERVATIONS)
    images = [
        [_picture(folder / f"{camera}_rgb" / f"{row}.png", size) for camera in cameras]
        for row in range(len(poses))
    ]
    return {
        "pictures": np.array(images),
        "pose": poses,
        "gripper_open": gripper_open,
        "reward": _estimated_rewards(poses[:, :3], ~gripper_open, entry),
    }


def _picture(path: Path, size: int) -> Frame:
    if not path.is_file() or (frame := cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)) is None:
        raise InputError(f"the demo's picture {path} is missing or damaged")
    return preprocess(np.asarray(frame, np.uint8), size, FIELD_OF_VIEW)


def _estimated_rewards(tips: Vector, held: np.typing.NDArray[np.bool_], entry: Entry) -> Vector:
    """Stored demos know neither rewards nor objects. So the object is taken to be where the tip
    grips it, and the sensor where the tip last holds it."""
    rows = np.flatnonzero(held)
    first, last = rows[[0, -1]] if rows.size else (len(tips) - 1,) * 2
    now, rewards = Situation(tips[first], tips[last], tips[0], tips[first]), []
    for row, tip in enumerate(tips):
        now.tip, now.thing = tip, tips[np.clip(row, first, last)]
        now.held, now.detected = bool(held[row]), bool(row > last)
        rewards.append(entry.reward(now))
    return np.array(rewards)
