"""The FR3's kinematics and step timing, for the environment and the ROS back end alike."""

from pathlib import Path

import mink
import mujoco
import numpy as np

from mvmwm_core.policy.action import Vector

TOOL = "fr3_hand_tcp"
BASE = np.array([-0.309, 0.0, 0.752])
"""The base frame's origin in the world; their axes are parallel."""
READY = np.array([0, -1, 0, -3, 0, 2, 1]) * np.pi / 4
FINGER_TRAVEL = 0.04

MOVE_SECONDS = 0.25
"""One step of the arm, from rest to rest."""
STILL_FINGERS = 0.002
"""Metres per second under which a finger has stopped."""

_POINTING_DOWN = mink.SO3(np.array([0.0, 1.0, 0.0, 0.0]))
_TOLERANCE = 1e-4
_MAX_ITERATIONS = 20


class Kinematics:
    """Between the 7 joint angles and the tool point in the base frame, with the tool down."""

    def __init__(self) -> None:
        model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("fr3.xml")))
        self._configuration = mink.Configuration(model)
        self._limits = [mink.ConfigurationLimit(model)]
        self._tool = mink.FrameTask(TOOL, "site", position_cost=1.0, orientation_cost=1.0)
        # The arm has a joint to spare; this keeps its elbow from wandering.
        self._posture = mink.PostureTask(model, cost=1e-3)
        self._posture.set_target(self._with_fingers(READY))

    def forward(self, joints: Vector) -> Vector:
        self._configuration.update(self._with_fingers(joints))
        return np.asarray(self._configuration.data.site(TOOL).xpos - BASE)

    def inverse(self, position: Vector, start: Vector) -> Vector | None:
        """The joint angles near `start` that reach `position`, or None where there are none."""
        configuration = self._configuration
        configuration.update(self._with_fingers(start))
        self._tool.set_target(
            mink.SE3.from_rotation_and_translation(_POINTING_DOWN, position + BASE)
        )
        tasks = [self._tool, self._posture]
        for _ in range(_MAX_ITERATIONS):
            change = mink.solve_ik(configuration, tasks, 1.0, "daqp", limits=self._limits)
            configuration.integrate_inplace(change, 1.0)
            if np.abs(self._tool.compute_error(configuration)).max() < _TOLERANCE:
                return np.array(configuration.q[: len(READY)])
        return None

    @staticmethod
    def _with_fingers(joints: Vector) -> Vector:
        return np.append(joints, [FINGER_TRAVEL / 2] * 2)
