"""What the MuJoCo tasks share. A task, ours or a user's, is a subclass of `Task`."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, NamedTuple

import mujoco
import numpy as np
from scipy.spatial.distance import pdist

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.action import Action, ActionSpec, Box, Triple, Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.manifest import Ending
from mvmwm_core.policy.poses import Pose
from sim_training.envs.cameras import Camera
from sim_training.envs.key_poses import step_to
from sim_training.envs.mujoco import fr3
from sim_training.envs.mujoco.expert import Waypoint, next_key_pose, step_towards
from sim_training.envs.mujoco.room import Room, furnish
from sim_training.envs.mujoco.scene import TABLE_HEIGHT, Scene, UnstablePhysicsError, table_spec
from sim_training.envs.randomisation import Randomisation
from sim_training.envs.simulation import TaskSpec
from sim_training.envs.views import View, aimed_from

STEP = Box((-0.03, -0.03, -0.03), (0.03, 0.03, 0.03))
MARKS = 4

_REWARD_SCALE = 0.2
_TOPPLED = np.cos(np.radians(60))
_PLACEMENT_TRIES = 10_000
_SETTLE_SECONDS = 0.05
_GRIPPER_CHECKS = 12
_LONGEST_MOVE = 30
_STANDS = {
    "left_shoulder": aimed_from(np.array([-0.175, 0.35, 1.98])),
    "right_shoulder": aimed_from(np.array([-0.175, -0.35, 1.98])),
    "overhead": aimed_from(np.array([0.35, 0.0, 2.2])),
}


class Place(NamedTuple):
    """A body may stand on the table between this lowest and highest (x, y) in the world."""

    radius: float
    """Two bodies stand at least the sum of their radii apart."""
    low: tuple[float, float] = (0.05, -0.25)
    high: tuple[float, float] = (0.38, 0.25)
    yaw: float = 0.0
    """The body is rotated by at most this many radians, either way."""


def nearness(a: Vector | float, b: Vector | float) -> float:
    """Return the paper's exp(-distance), on the scale of our table. It is 1 where they meet."""
    return float(np.exp(-np.linalg.norm(a - b) / _REWARD_SCALE))


def _assets(spec: mujoco.MjSpec) -> list[Path]:
    shapes = [Path(spec.meshdir, each.file) for each in (*spec.meshes, *spec.hfields) if each.file]
    return shapes + [Path(spec.texturedir, each.file) for each in spec.textures if each.file]


class Task(ABC):
    """Say what stands where, and write `success`, `reward` and `waypoint`."""

    objects: ClassVar[str] = ""
    """These MJCF bodies have a free joint if they move, or `mocap="true"`. The site `grip` is where
    the tool point grips, and a site `goal` is where that is to be brought."""
    places: ClassVar[dict[str, Place]]
    """Each key is the name of a body at the top of `objects`."""
    start: ClassVar[Triple] = (0.529, 0.0, 0.360)
    """The tool point is here at reset, in the base frame."""
    action_spec: ActionSpec = ActionSpec(STEP, Box((0.30, -0.34, 0.03), (0.74, 0.34, 0.42)))
    max_steps: int = 150
    ending: ClassVar[Ending] = "placed"
    lift: ClassVar[float] = 0.1
    """The ending `lifted` wants the object this many metres high."""
    length: ClassVar[float] = 2.0
    """It takes this many times as long as `pick_cup`. Presets stretch their episodes by this."""

    def __init__(self, randomisation: Randomisation | None = None) -> None:
        try:
            spec = table_spec(self.objects)
            self.build(spec)
            self.assets = _assets(spec)
            """MuJoCo reads these files for the task."""
            if randomisation:
                furnish(spec)
            self.scene = scene = Scene(spec)
            self._bodies = [scene.model.body(name) for name in self.places]
            grip = scene.model.site("grip").id
        except (ValueError, KeyError) as error:
            raise ConfigError(f"the task {type(self).__name__}: {error.args[0]}") from error
        owner = scene.model.site_bodyid[grip]
        self.target = scene.data.body(scene.model.body_weldid[owner] or owner)
        """This body is to be gripped. It is the one whose joint moves the site `grip`."""
        self.randomisation, self._kinematics = randomisation, fr3.Kinematics()
        self._room = randomisation and Room(scene.model, randomisation)
        sites = np.flatnonzero(scene.model.site_bodyid >= min(b.id for b in self._bodies))
        self._marks = sites[sites != grip]
        self._has_goal = spec.site("goal") is not None

    @classmethod
    def task_spec(cls) -> TaskSpec:
        return TaskSpec(cls.action_spec, cls.start, cls.max_steps, cls.ending, cls.lift)

    @property
    @abstractmethod
    def success(self) -> bool: ...

    @abstractmethod
    def reward(self) -> float: ...

    @abstractmethod
    def waypoint(self) -> Waypoint:
        """Say where the expert goes next, from the present state alone, as it must label any."""

    @property
    def lost(self) -> bool:
        return False

    def build(self, spec: mujoco.MjSpec) -> None:  # noqa: B027
        """Add what `objects` can't say."""

    def place(self, rng: np.random.Generator) -> None:
        """Stand each of `places` on the table."""
        radii, lows, highs, yaws = map(np.array, zip(*self.places.values(), strict=True))
        apart = np.add.outer(radii, radii)[np.triu_indices(len(radii), 1)]
        for _ in range(_PLACEMENT_TRIES):
            if (pdist(spots := rng.uniform(lows, highs)) >= apart).all():
                break
        else:
            raise ConfigError(f"the task {type(self).__name__}: its places leave no room")
        for name, spot, yaw in zip(self.places, spots, yaws, strict=True):
            self.put(name, np.append(spot, TABLE_HEIGHT), yaw and rng.uniform(-yaw, yaw))

    def put(self, name: str, position: Vector, yaw: float = 0.0) -> None:
        body, data = self.scene.model.body(name), self.scene.data
        quaternion = np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        if (mocap := body.mocapid.item()) >= 0:
            data.mocap_pos[mocap], data.mocap_quat[mocap] = position, quaternion
        elif body.dofnum == 6:
            data.joint(body.jntadr.item()).qpos = *position, *quaternion
        else:
            raise ConfigError(f'the body {name} needs a <freejoint/> or mocap="true" to be placed')

    def site(self, name: str) -> Vector:
        """Return where the site is in the world."""
        return np.array(self.scene.data.site(name).xpos)

    @property
    def grip_point(self) -> Vector:
        return self.site("grip")

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.grip_point - self.scene.tool))

    @property
    def held(self) -> bool:
        return self.scene.holds(self.target.id)

    @property
    def lifted(self) -> float:
        """The target's origin is this many metres above the table."""
        return float(self.target.xpos[2] - TABLE_HEIGHT)

    @property
    def toppled(self) -> bool:
        return bool(self.target.xmat[8] < _TOPPLED) and not self.held

    def carrying_to(self, point: Vector) -> Vector:
        """Return where the tool point must go to bring the held grip point to `point`."""
        return point + self.scene.tool - self.grip_point

    def marks(self) -> Vector:
        """Return four points of the objects for `keypoints`. The default is their other sites."""
        points = self.scene.data.site_xpos[self._marks] if self._marks.size else self.target.xpos
        return np.resize(points, (MARKS, 3))

    # The rest is what an environment needs: see `Simulation` and `Privileged`.

    def reset(self, rng: np.random.Generator) -> None:
        scene, start = self.scene, np.array(self.start)
        if self.randomisation:
            arm = self.randomisation.arm
            scene.mount(rng.uniform(-arm.mount, arm.mount))
            start += rng.uniform(-arm.start, arm.start, 3)
        joints = self._kinematics.inverse(start, fr3.READY, self.action_spec.orientation)
        if joints is None:
            raise ConfigError(f"the task {type(self).__name__}: its start is out of reach")
        scene.reset(joints)
        self.place(rng)
        mujoco.mj_forward(scene.model, scene.data)
        self.randomise_visuals(rng)

    def randomise_visuals(self, rng: np.random.Generator) -> None:
        if self._room:
            self._room.draw(rng, self.scene.data.xpos[[body.id for body in self._bodies], :2])
            self.scene.reload()

    def execute(self, action: Action) -> bool:
        scene, spec = self.scene, self.action_spec
        position, orientation, _ = self.pose
        action = spec.clamp(action, position, orientation)
        joints = self._kinematics.inverse(
            position + action.translation, scene.joints, spec.aim(action, orientation)
        )
        if joints is None:
            return False
        scene.follow(np.array([fr3.MOVE_SECONDS]), joints[None], np.zeros((1, len(joints))))
        try:
            scene.advance(fr3.MOVE_SECONDS + _SETTLE_SECONDS)
            if action.gripper_open != scene.gripper_open:
                scene.set_gripper(action.gripper_open)
                for _ in range(_GRIPPER_CHECKS):
                    scene.advance(_SETTLE_SECONDS)
                    if scene.fingers_still:
                        break
        except UnstablePhysicsError:
            return False
        return True

    def move_to(self, goal: Pose) -> bool:
        """Move in a straight line. A blocked tool works its gripper where it has come to."""
        for _ in range(_LONGEST_MOVE):
            action, arrives = step_to(goal, self.pose, self.action_spec)
            if not (made := self.execute(action)) or arrives:
                return made
        return self.execute(Action(np.zeros(3), goal.gripper_open))

    @property
    def pose(self) -> Pose:
        scene = self.scene
        return Pose(scene.tool - scene.base, scene.orientation, scene.gripper_open)

    def mounted_view(self, name: str) -> View:
        return self.scene.wrist_view if name == "wrist" else _STANDS[name]

    def render(self, camera: Camera, size: int) -> Frame:
        return self.scene.render(camera.view, size, size)

    def expert(self, miss: Vector | float = 0.0) -> Action:
        return step_towards(self.waypoint(), self.scene, self.action_spec, self.held, miss)

    def key_pose(self) -> Pose:
        return next_key_pose(self.waypoint(), self.scene, self.action_spec, self.held)

    def state(self) -> Vector:
        """Lengths are in decimetres."""
        scene, tool, grip = self.scene, self.scene.tool, self.grip_point
        start = scene.base + self.start
        lengths = [*(tool - start), *(grip - tool), *(grip - start)[:2], self.lifted, scene.gap]
        to_goal = 10 * (self.site("goal") - tool) if self._has_goal else ()
        orientation = 2 * scene.orientation if self.action_spec.turn else ()
        return np.array([*np.multiply(lengths, 10), self.held, *to_goal, *orientation])

    def keypoints(self) -> Vector:
        return np.stack([self.scene.tool, self.grip_point, *self.marks(), *self.scene.landmarks()])

    def close(self) -> None:
        self.scene.close()
