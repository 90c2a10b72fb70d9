"""The scripted expert: from the tool's pose and a waypoint, one step or one key pose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mvmwm_core.policy.action import Action, ActionSpec, Vector
from mvmwm_core.policy.poses import Pose
from mvmwm_core.policy.rotations import angle_between, rotation_towards
from sim_training.envs.mujoco.scene import Scene

_ASIDE, _ABOVE, _ASKEW = 0.02, 0.025, 0.1
"""Within these metres, metres and radians, the next step arrives."""
_BACK_OFF = 0.05
_OVER = 0.01
"""Within this many metres, a key pose counts as reached."""


@dataclass(frozen=True)
class Waypoint:
    """The tool point is to go here next, in the world frame."""

    position: Vector
    gripper_open: bool
    """The gripper is to be so once the tool is there."""
    clearance: float = 0.06
    """It stays up to this high above `position` until it is almost over it."""
    orientation: ArrayLike = (0.0, 0.0, 0.0)
    """The tool is to have this rotation from pointing down."""


def step_towards(
    waypoint: Waypoint, scene: Scene, spec: ActionSpec, held: bool, miss: Vector | float
) -> Action:
    """With a `miss` it aims that far from where it is to grip or to let go."""
    true_offset = waypoint.position - scene.tool
    offset = true_offset + (miss if waypoint.gripper_open == held else 0.0)
    # Come down a funnel. Fingers that closed on nothing open again on the way back up.
    missed = not scene.gripper_open and not held
    funnel = np.clip(2 * (np.linalg.norm(offset[:2]) - _ASIDE), 0, waypoint.clearance)
    step = offset + np.array([0, 0, _BACK_OFF if missed else funnel])
    if step[2] > _ABOVE:
        step[:2] = 0  # Too low to move sideways without sweeping something away.
    step[:2] /= max(1.0, np.abs(step[:2] / spec.step.high[:2]).max())

    rotation = np.zeros(3)
    if spec.turn:
        rotation = rotation_towards(scene.orientation, waypoint.orientation, min(spec.turn.high))
    # It lets go only in the right place, as few tasks forgive that mistake.
    x, y, z = true_offset if held else offset
    upright = not spec.turn or angle_between(scene.orientation, waypoint.orientation) < _ASKEW
    arrives = np.hypot(x, y) < _ASIDE and abs(z) < _ABOVE and upright and not missed
    return Action(spec.step.clip(step), waypoint.gripper_open if arrives else not held, rotation)


def next_key_pose(waypoint: Waypoint, scene: Scene, spec: ActionSpec, held: bool) -> Pose:
    """Go straight up to the waypoint's clearance, then across, and then down to it."""
    tool, goal, gripper_open = scene.tool, waypoint.position, not held
    above = goal + np.array([0, 0, waypoint.clearance])
    missed = not scene.gripper_open and not held
    if np.linalg.norm((goal - tool)[:2]) < _OVER and not missed:
        gripper_open = waypoint.gripper_open
    else:
        goal = np.append(tool[:2], above[2]) if tool[2] < above[2] - _OVER else above
    orientation = np.asarray(waypoint.orientation if spec.turn else spec.orientation, float)
    return Pose(spec.workspace.clip(goal - scene.base), orientation, gripper_open)
