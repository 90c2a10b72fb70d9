"""Imitation's actions are key poses: where the tool next stops, or works its gripper."""

import numpy as np

from mvmwm_core.policy.action import Action, ActionSpec
from mvmwm_core.policy.poses import Pose
from mvmwm_core.policy.rotations import rotation_between

MAX_KEY_POSES = 12
"""An episode has at most this many. The experts need at most 7."""


def step_to(goal: Pose, now: Pose, spec: ActionSpec) -> tuple[Action, bool]:
    """Return the next step of the straight way, and whether it arrives. Only that step grips."""
    shift = goal.position - now.position
    rotation = rotation_between(now.orientation, goal.orientation)
    steps = np.max(shift / np.where(shift > 0, spec.step.high, spec.step.low))
    if spec.turn:
        steps = max(steps, np.max(rotation / np.where(rotation > 0, spec.turn.high, spec.turn.low)))
    arrives, part = bool(steps <= 1), 1 / max(steps, 1)
    gripper_open = (goal if arrives else now).gripper_open
    return Action(part * shift, gripper_open, part * rotation), arrives
