"""Pick Up Cup: grip the orange cup at its rim and lift it 10 cm. The yellow one distracts."""

import mujoco
import numpy as np

from mvmwm_core.policy.action import Action, ActionSpec, Box, Vector
from sim_training.envs.mujoco import fr3
from sim_training.envs.mujoco.cups import HEIGHT, RADIUS, WALL, CupSizes, add_cups
from sim_training.envs.mujoco.room import Room, furnish, near
from sim_training.envs.mujoco.scene import TABLE_HEIGHT, Scene, table_spec
from sim_training.envs.worlds import Cups, World

PLACEMENT = ((0.05, -0.25), (0.38, 0.25))
"""Lowest and highest (x, y) of a cup, in the world."""
MIN_SEPARATION = 0.17
LIFT = 0.10

_ROLES = {"cup": "target", "distractor": "distractor"}
_GRIP_DEPTH = 0.018
_AIM = np.array([0.0, 0.006, 0.0])
"""From the grip point to where the inner finger is in the middle of the cup, clear of its wall."""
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

    def __init__(self, world: World | None = None) -> None:
        spec = table_spec()
        add_cups(spec, {name: getattr(Cups, role) for name, role in _ROLES.items()})
        if world:
            furnish(spec)
        self.world, self.scene, self.kinematics = world, Scene(spec), fr3.Kinematics()
        self._room = world and Room(self.scene.model, world)
        self._cup, self._cups = self.scene.data.body("cup"), CupSizes(self.scene.model, _ROLES)

    def reset(self, rng: np.random.Generator) -> None:
        places, start = np.zeros((2, 2)), np.array(self.start)
        while np.linalg.norm(places[0] - places[1]) < MIN_SEPARATION:
            places = rng.uniform(*PLACEMENT, size=(2, 2))
        if world := self.world:
            self._cups.scale(rng.uniform(*world.cups.size))
            self.scene.mount(rng.uniform(-world.arm.mount, world.arm.mount))
            start += rng.uniform(-world.arm.start, world.arm.start, 3)
        joints = self.kinematics.inverse(start, fr3.READY)
        assert joints is not None
        self.scene.reset(joints)
        for name, place in zip(_ROLES, places, strict=True):
            self.scene.data.joint(name).qpos[:3] = *place, TABLE_HEIGHT
        self.redecorate(rng)
        mujoco.mj_forward(self.scene.model, self.scene.data)

    def redecorate(self, rng: np.random.Generator) -> None:
        """Draw all anew that is only seen."""
        if self._room and (world := self.world):
            scene = self.scene
            self._room.draw(rng, np.array([scene.data.joint(name).qpos[:2] for name in _ROLES]))
            for name, role in _ROLES.items():
                colour = near(getattr(world.cups, role), world.cups.spread, rng)
                scene.model.geom(name).rgba[:3] = colour
            scene.reload()

    @property
    def grip_point(self) -> Vector:
        """Where the expert grips: below the rim, on its +y side."""
        rim = self._cups.size * np.array([0.0, RADIUS - WALL / 2, HEIGHT])
        return np.asarray(self._cup.xpos + rim - [0, 0, _GRIP_DEPTH])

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
        start = self.scene.base + self.start
        lengths = [
            *(tool - start),
            *(grip - tool),
            *(grip - start)[:2],
            self.lifted,
            self.scene.gap,
        ]
        return np.array([*np.multiply(lengths, 10), self.held])

    def keypoints(self) -> Vector:
        """World points whose image positions a model may be asked to predict: the tool point and
        the grip point, each cup's foot and mouth, and the robot's."""
        cups = [self.scene.data.body(name) for name in _ROLES]
        ends = [
            cup.xpos + z * cup.xmat[2::3] for cup in cups for z in (0, self._cups.size * HEIGHT)
        ]
        return np.stack([self.scene.tool, self.grip_point, *ends, *self.scene.landmarks()])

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
