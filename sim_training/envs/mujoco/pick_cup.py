"""Pick Up Cup: grip the orange cup at its rim and lift it 10 cm. The yellow one distracts."""

import mujoco
import numpy as np

from mvmwm_core.policy.action import Action, ActionSpec, Box, Vector
from sim_training.envs.mujoco import fr3
from sim_training.envs.mujoco.scene import TABLE_HEIGHT, Scene, table_spec

RADIUS, HEIGHT, WALL = 0.04, 0.106, 0.004
PLACEMENT = ((0.05, -0.25), (0.38, 0.25))
"""Lowest and highest (x, y) of a cup, in the world."""
MIN_SEPARATION = 0.17
LIFT = 0.10

_COLOURS = {"cup": (230, 96, 51), "distractor": (226, 216, 103)}
_SIDES = 12
_GRIP = np.array([0.0, RADIUS - WALL / 2, HEIGHT - 0.018])
"""Where the expert grips, from the centre of the cup's base: the rim's +y side."""
_AIM = np.array([0.0, 0.006, 0.0])
"""From there to where the inner finger is in the middle of the cup, with room on every side."""
_REWARD_SCALE = 0.2
_TOPPLED = np.cos(np.radians(60))


class PickCup:
    """The task's objects, reward, success and scripted expert."""

    start = (0.529, 0.0, 0.360)
    """The tool point at reset, in the base frame."""
    action_spec = ActionSpec(
        step=Box((-0.03, -0.03, -0.03), (0.03, 0.03, 0.03)),
        workspace=Box((0.30, -0.34, 0.03), (0.74, 0.34, 0.42)),
    )
    max_steps = 150

    def __init__(self) -> None:
        spec = table_spec()
        _add_cup_mesh(spec)
        for name, colour in _COLOURS.items():
            _add_cup(spec, name, colour)
        self.scene = Scene(spec)
        self.kinematics = fr3.Kinematics()
        self._cup = self.scene.data.body("cup")
        start_joints = self.kinematics.inverse(np.array(self.start), fr3.READY)
        assert start_joints is not None
        self._start_joints = start_joints

    def reset(self, rng: np.random.Generator) -> None:
        self.scene.reset(self._start_joints)
        places = np.zeros((2, 2))
        while np.linalg.norm(places[0] - places[1]) < MIN_SEPARATION:
            places = rng.uniform(*PLACEMENT, size=(2, 2))
        for name, place in zip(_COLOURS, places, strict=True):
            self.scene.data.joint(name).qpos[:3] = *place, TABLE_HEIGHT
        mujoco.mj_forward(self.scene.model, self.scene.data)

    @property
    def grip_point(self) -> Vector:
        return np.asarray(self._cup.xpos + _GRIP)

    @property
    def distance(self) -> float:
        """Metres from the tool point to the grip point on the cup's rim."""
        return float(np.linalg.norm(self.grip_point - self.scene.tool))

    @property
    def held(self) -> bool:
        return self.scene.holds(self._cup.id)

    @property
    def lifted(self) -> float:
        return float(self._cup.xpos[2] - TABLE_HEIGHT)

    @property
    def success(self) -> bool:
        return self.lifted >= LIFT and self.held

    @property
    def lost(self) -> bool:
        """The cup has fallen over, and no grip from above can pick it up."""
        return bool(self._cup.xmat[8] < _TOPPLED) and not self.held

    def reward(self) -> float:
        """The paper's two stages: exp(-distance) to the cup, then 1 + the same to the lift."""
        if self.held:
            return 1 + float(np.exp(-abs(1.5 * LIFT - self.lifted) / _REWARD_SCALE))
        return float(np.exp(-self.distance / _REWARD_SCALE))

    def state(self) -> Vector:
        """What a model may be asked to predict while it trains; lengths in decimetres."""
        tool, grip = self.scene.tool, self.grip_point
        start = fr3.BASE + self.start
        lengths = [
            *(tool - start),
            *(grip - tool),
            *(grip - start)[:2],
            self.lifted,
            self.scene.gap,
        ]
        return np.array([*np.multiply(lengths, 10), self.held])

    def keypoints(self) -> Vector:
        """World points whose image positions a model may be asked to predict."""
        return np.stack([self.scene.tool, self.grip_point])

    def expert(self, miss: Vector | float = 0.0) -> Action:
        """The scripted action for the present state. It has no memory, so it can label any.

        `miss` makes it take the cup to be that far from where it is.
        """
        if self.held:
            return Action(np.array([0, 0, np.clip(1.5 * LIFT - self.lifted, -0.03, 0.03)]), False)
        offset = self.grip_point + _AIM + miss - self.scene.tool
        aside = float(np.linalg.norm(offset[:2]))
        # Come down a funnel: stay above the rim until the fingers are about to straddle it.
        closed = not self.scene.gripper_open
        clearance = 0.05 if closed else np.clip(2 * (aside - 0.02), 0, 0.06)
        step = offset + np.array([0, 0, clearance])
        if step[2] > 0.025:
            step[:2] = 0  # Too low to move sideways without sweeping a cup away.
        step[:2] /= max(1.0, np.abs(step[:2]).max() / 0.03)
        arrives = aside < 0.02 and abs(offset[2]) < 0.025
        return Action(np.clip(step, -0.03, 0.03), closed or not arrives)


def _add_cup_mesh(spec: mujoco.MjSpec) -> None:
    """A cup to look at: its profile, turned about z."""
    inner = RADIUS - WALL
    profile = [(RADIUS, 0), (RADIUS, HEIGHT), (inner, HEIGHT), (inner, WALL), (1e-4, WALL)]
    angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
    vertices = [(r * np.cos(a), r * np.sin(a), z) for r, z in profile for a in angles]
    faces = []
    for ring in range(0, len(vertices) - _SIDES, _SIDES):
        for side in range(_SIDES):
            a, b = ring + side, ring + (side + 1) % _SIDES
            faces += [a, b, b + _SIDES, a, b + _SIDES, a + _SIDES]
    spec.add_mesh(name="cup", uservert=np.ravel(vertices), userface=faces)


def _add_cup(spec: mujoco.MjSpec, name: str, colour: tuple[int, int, int]) -> None:
    """A hollow cup of 60 g. MuJoCo collides convex shapes only, so its wall is a ring of boxes."""
    body = spec.worldbody.add_body(name=name)
    body.add_freejoint(name=name)
    kind, rgba = mujoco.mjtGeom, [*np.divide(colour, 255), 1]
    body.add_geom(
        type=kind.mjGEOM_MESH, meshname="cup", rgba=rgba, contype=0, conaffinity=0, mass=0
    )
    solid = {"group": 3, "contype": 2, "conaffinity": 3, "friction": [0.5, 0.005, 0.0001]}
    body.add_geom(
        type=kind.mjGEOM_CYLINDER, size=[RADIUS, WALL, 0], pos=[0, 0, WALL], mass=0.024, **solid
    )
    middle = RADIUS - WALL / 2
    for angle in np.linspace(0, 2 * np.pi, _SIDES, endpoint=False):
        body.add_geom(
            type=kind.mjGEOM_BOX,
            size=[WALL / 2, middle * np.tan(np.pi / _SIDES), HEIGHT / 2 - WALL],
            pos=[middle * np.cos(angle), middle * np.sin(angle), HEIGHT / 2 + WALL],
            quat=[np.cos(angle / 2), 0, 0, np.sin(angle / 2)],
            mass=0.003,
            **solid,
        )
