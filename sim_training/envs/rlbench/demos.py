"""RLBench's demos are poses. From them come the action bounds, and then the actions."""

import itertools
from collections.abc import Sequence

import numpy as np

from mvmwm_core.episodes import Array, Episode
from mvmwm_core.policy.action import Action, ActionSpec, Box, Vector
from mvmwm_core.policy.poses import Pose, encode_key_pose
from mvmwm_core.policy.rotations import angle_between, rotation_between
from sim_training.envs.rlbench.catalogue import MAX_STEPS
from sim_training.envs.rlbench.frames import BASE, TARGETS, to_base
from sim_training.envs.simulation import TaskSpec

Demo = dict[str, Array]
"""A demo has a row for each 50 ms: `pictures`, the tip's `pose`, `gripper_open` and `reward`."""

_WIDER = 1.2
_LEAST = 1e-3
"""Each bound is at least this far from 0, so that a tool can always stand still and go back."""
_LIFT = 0.7
"""On a robot, this fraction of the demos' lift counts as done."""
_PADDED_TO = 50
_RESTING = 1e-3
"""Under this many metres a row, the tip has stopped."""
_APART = 0.01


def task_spec_of(demos: Sequence[Demo], rotates: bool) -> TaskSpec:
    """As in the paper, bounds are the demos' largest steps, 20% wider, and the start is the top."""
    shifts, rotations = (np.concatenate(part) for part in zip(*map(_steps, demos), strict=True))
    start, upright = to_base(demos[0]["pose"][0])
    low, high = TARGETS.low - BASE, np.append((TARGETS.high - BASE)[:2], start[2] + _LEAST)
    tilts = (angle_between(upright, o) for demo in demos for o in to_base(demo["pose"])[1])
    spec = ActionSpec(
        step=_bounds(shifts),
        workspace=Box(tuple(low.tolist()), tuple(high.tolist())),
        turn=_bounds(rotations) if rotates else None,
        orientation=tuple(upright.tolist()),
        max_tilt=float(np.clip(_WIDER * max(tilts), _LEAST, np.pi)) if rotates else 0.0,
    )
    lifts = [
        demo["pose"][-1, 2] - demo["pose"][np.argmin(demo["gripper_open"]), 2]
        for demo in demos
        if not demo["gripper_open"][-1]
    ]
    if 2 * len(lifts) <= len(demos):
        return TaskSpec(spec, tuple(start.tolist()), MAX_STEPS, "placed", 0.1)
    lift = float(np.clip(_LIFT * np.median(lifts), 0.02, 1))
    return TaskSpec(spec, tuple(start.tolist()), MAX_STEPS, "lifted", lift)


def as_episode(
    demo: Demo, spec: ActionSpec, key_poses: bool = False, proprioception: bool = False
) -> Episode:
    """Make replay's rows. As in the paper, the last is repeated up to a multiple of 50, unless each
    is labelled with its next key pose."""
    poses = list(map(Pose, *to_base(demo["pose"]), demo["gripper_open"]))
    moves = zip(*_steps(demo), demo["gripper_open"][1:], strict=True)
    actions = np.array(
        [spec.encode(Action(move, grip, rotation)) for move, rotation, grip in moves]
    )
    rows = len(demo["pictures"])
    columns = {
        "pictures": demo["pictures"],
        "action": np.vstack([np.zeros_like(actions[0]), actions]),
        "expert": np.vstack([actions, actions[-1]]),
        "reward": demo["reward"].astype(np.float32),
        "terminal": np.zeros(rows, bool),
    }
    if proprioception:
        columns["proprioception"] = np.array([pose.proprioception for pose in poses])
    if key_poses:
        keys = key_rows(demo)
        ahead = np.take(keys, np.searchsorted(keys, range(rows), side="right"), mode="clip")
        return columns | {"expert": np.array([encode_key_pose(spec, poses[i]) for i in ahead])}
    padded = np.arange(rows + -rows % _PADDED_TO).clip(max=rows - 1)
    return {name: column[padded] for name, column in columns.items()}


def key_rows(demo: Demo) -> list[int]:
    """Find where the gripper has just worked, where the tip rests at a new place, and the end."""
    positions, gripper = demo["pose"][:, :3], demo["gripper_open"]
    speeds = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    worked = np.flatnonzero(gripper[1:] != gripper[:-1]) + 1
    keys = [0, *worked.tolist(), len(positions) - 1]
    for row in np.flatnonzero(speeds < _RESTING).tolist():
        if np.linalg.norm(positions[keys] - positions[row], axis=1).min() > _APART:
            keys.append(row)
    return sorted(set(keys) - {0})


def _steps(demo: Demo) -> tuple[Vector, Vector]:
    positions, orientations = to_base(demo["pose"])
    rotations = itertools.starmap(rotation_between, itertools.pairwise(orientations))
    return np.diff(positions, axis=0), np.array(list(rotations))


def _bounds(steps: Vector) -> Box:
    low, high = _WIDER * steps.min(0), _WIDER * steps.max(0)
    return Box(tuple(low.clip(max=-_LEAST).tolist()), tuple(high.clip(min=_LEAST).tolist()))
