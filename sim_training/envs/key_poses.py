"""Imitation's actions are key poses: where the tool next stops, or works its gripper."""

import numpy as np

from mvmwm_core.policy.action import Action, ActionSpec
from mvmwm_core.policy.poses import Pose
from mvmwm_core.policy.rotations import turn_between

MAX_KEY_POSES = 12
"""In an episode. The experts need at most 7."""


def step_to(goal: Pose, now: Pose, spec: ActionSpec) -> tuple[Action, bool]:
    """The next step along the straight way, and whether it arrives. Only that one grips."""
    shift, turn = goal.position - now.position, turn_between(now.orientation, goal.orientation)
    steps = np.max(shift / np.where(shift > 0, spec.step.high, spec.step.low))
    if spec.turn:
        steps = max(steps, np.max(turn / np.where(turn > 0, spec.turn.high, spec.turn.low)))
    arrives, part = bool(steps <= 1), 1 / max(steps, 1)
    return Action(part * shift, (goal if arrives else now).gripper_open, part * turn), arrives
