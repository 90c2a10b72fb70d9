"""The simulated table with its FR3: controllers, physics and pictures. Tasks add the objects."""

import functools
from pathlib import Path

import mujoco
import numpy as np
from scipy.interpolate import CubicHermiteSpline

from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.rotations import orientation_of
from sim_training.envs.mujoco import fr3
from sim_training.envs.mujoco.renderer import Renderer
from sim_training.envs.views import WRIST_FOV, View

TABLE_HEIGHT = 0.752
_SHUT = 0.002
_ARM = slice(0, 7)
_FINGERS = slice(7, 9)
_UNSTABLE = (
    mujoco.mjtWarning.mjWARN_BADQPOS,
    mujoco.mjtWarning.mjWARN_BADQVEL,
    mujoco.mjtWarning.mjWARN_BADQACC,
)


class UnstablePhysicsError(MvmwmError):
    """The simulation diverged; its state means nothing until the next reset."""


def table_spec(objects: str) -> mujoco.MjSpec:
    """Return the table and the robot, with `objects` (MJCF) added to the world body."""
    files = {path.name: path.read_bytes() for path in Path(__file__).parent.glob("*.xml")}
    xml = f'<mujoco><include file="table.xml"/><worldbody>{objects}</worldbody></mujoco>'
    return mujoco.MjSpec.from_string(xml, include=files)


@functools.lru_cache(maxsize=8)
def _spline_weights(times: tuple[float, ...], timestep: float) -> Vector:
    """These weights (2, ticks, 2 knots) give a spline's place and speed from its knots'."""
    places, speeds = np.split(np.eye(2 * (1 + len(times))), 2)
    spline = CubicHermiteSpline([0.0, *times], places, speeds)
    ticks = np.arange(timestep, times[-1], timestep)
    return np.stack([spline(ticks), spline(ticks, 1)])


class Scene:
    """Takes joint trajectories and gripper commands, as the real robot's controllers do."""

    def __init__(self, spec: mujoco.MjSpec) -> None:
        # MuJoCo would print a warning and write a log file into the working directory.
        mujoco.set_mju_user_warning(lambda _: None)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.gripper_open = True
        self._renderers: dict[tuple[int, int], Renderer] = {}
        self._setpoints = np.empty((0, 7))
        # A position servo that is told q + q' kv / kp tracks the velocity too.
        self._lead = -self.model.actuator_biasprm[_ARM, 2] / self.model.actuator_gainprm[_ARM, 0]
        self._fingers = [self.model.body(f"fr3_{side}finger").id for side in ("left", "right")]

    @property
    def joints(self) -> Vector:
        return np.array(self.data.qpos[_ARM])

    @property
    def tool(self) -> Vector:
        """This is the tool point in the world."""
        return np.array(self.data.site(fr3.TOOL).xpos)

    @property
    def orientation(self) -> Vector:
        """This is the tool's rotation from pointing down."""
        return orientation_of(self.data.site(fr3.TOOL).xmat)

    @property
    def wrist_view(self) -> View:
        site = self.data.site("wrist_camera")
        return View(site.xpos.copy(), site.xmat.reshape(3, 3).copy(), WRIST_FOV, near=0.01)

    @property
    def base(self) -> Vector:
        """This is the base frame's origin in the world."""
        return np.array(self.model.body("fr3_link0").pos)

    @property
    def gap(self) -> float:
        return float(self.data.qpos[_FINGERS].sum())

    @property
    def fingers_still(self) -> bool:
        return bool(np.abs(self.data.qvel[_FINGERS]).max() < fr3.STILL_FINGERS)

    def landmarks(self) -> list[Vector]:
        """Return the robot's base, shoulder, elbow and wrist, and the two ends of its hand."""
        hand = self.data.body("fr3_hand")
        ends = [hand.xpos + hand.xmat.reshape(3, 3) @ (0, side, 0.033) for side in (-0.1, 0.1)]
        return [*(self.data.body(f"fr3_link{link}").xpos for link in (0, 2, 4, 7)), *ends]

    def mount(self, height: float) -> None:
        """Put the base this far above the table's top, from the next reset."""
        self.model.body("fr3_link0").pos[2] = fr3.BASE[2] + height

    def tune(self, stiffness: Vector, damping: Vector, friction: Vector) -> None:
        """Give the arm's joints other PD gains, and dry friction."""
        model = self.model
        model.actuator_gainprm[_ARM, 0] = stiffness
        model.actuator_biasprm[_ARM, 1:3] = -np.column_stack([stiffness, damping])
        self._lead = damping / stiffness
        model.dof_frictionloss[_ARM] = friction
        model.dof_solimp[_ARM, :2] = 0.999  # With MuJoCo's default, a stuck joint creeps.

    def reset(self, joints: Vector) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[_ARM] = self.data.ctrl[_ARM] = joints
        self.data.qpos[_FINGERS] = fr3.FINGER_TRAVEL
        self._setpoints = np.empty((0, 7))
        self.set_gripper(True)

    def follow(self, times: Vector, positions: Vector, velocities: Vector) -> None:
        """Replace the arm's trajectory by one from here through waypoints, `times` s from now."""
        knots = np.vstack([self.joints, positions, self.data.qvel[_ARM], velocities])
        place, speed = _spline_weights(tuple(times), self.model.opt.timestep) @ knots
        self._setpoints = np.vstack([place + self._lead * speed, positions[-1]])

    def set_gripper(self, gripper_open: bool) -> None:
        self.gripper_open = gripper_open
        self.data.actuator("gripper").ctrl = 1.0 if gripper_open else -1.0

    def advance(self, seconds: float) -> None:
        ticks = round(seconds / self.model.opt.timestep)
        moving, self._setpoints = self._setpoints[:ticks], self._setpoints[ticks:]
        model, data, control = self.model, self.data, self.data.ctrl[_ARM]
        for setpoint in moving:
            control[:] = setpoint
            mujoco.mj_step(model, data)
        if ticks > len(moving):
            mujoco.mj_step(model, data, ticks - len(moving))
        # MuJoCo answers divergence by silently resetting the state.
        if any(data.warning[kind].number for kind in _UNSTABLE):
            raise UnstablePhysicsError("the physics diverged")

    def holds(self, body: int) -> bool:
        """Tell whether the closed gripper has `body` between its fingers.

        Touching it with both is not enough: shut fingers can do that by pressing on it.
        """
        if self.gripper_open or self.gap < _SHUT:
            return False
        pairs = self.model.body_weldid[self.model.geom_bodyid[self.data.contact.geom]]
        touching = pairs[(pairs == body).any(axis=1)]
        return all(finger in touching for finger in self._fingers)

    def render(self, view: View, height: int, width: int) -> Frame:
        if (height, width) not in self._renderers:
            self._renderers[height, width] = Renderer(self.model, height, width)
        return self._renderers[height, width].render(self.data, view)

    def reload(self) -> None:
        """Call this after the model's looks have changed."""
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        for renderer in self._renderers.values():
            renderer.reload()

    def close(self) -> None:
        while self._renderers:
            self._renderers.popitem()[1].close()
