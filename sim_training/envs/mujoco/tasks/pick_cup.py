"""Pick Up Cup: grip the orange cup at its rim and lift it 10 cm. The yellow one distracts."""

from typing import ClassVar

import mujoco
import numpy as np

from mvmwm_core.policy.action import Vector
from sim_training.envs.mujoco.room import near
from sim_training.envs.mujoco.task import Place
from sim_training.envs.mujoco.tasks.cups import HEIGHT, RADIUS, WALL, CupSizes, add_cups
from sim_training.envs.mujoco.tasks.lifting import Lifting
from sim_training.envs.randomisation import Cups, Randomisation

_ROLES = {"cup": "target", "distractor": "distractor"}
_GRIP_DEPTH = 0.018
_AIM = np.array([0.0, 0.006, 0.0])
"""This far from the grip point, the inner finger is in the cup's middle, clear of its wall."""


class PickCup(Lifting):
    places: ClassVar = dict.fromkeys(_ROLES, Place(radius=0.085))

    def __init__(self, randomisation: Randomisation | None = None) -> None:
        super().__init__(randomisation)
        self._cups = CupSizes(self.scene.model, _ROLES)

    def build(self, spec: mujoco.MjSpec) -> None:
        add_cups(spec, {name: getattr(Cups, role) for name, role in _ROLES.items()})
        spec.body("cup").add_site(name="grip", pos=[0, RADIUS - WALL / 2, HEIGHT])

    def place(self, rng: np.random.Generator) -> None:
        if self.randomisation:
            self._cups.scale(rng.uniform(*self.randomisation.cups.size))
        super().place(rng)

    def randomise_visuals(self, rng: np.random.Generator) -> None:
        super().randomise_visuals(rng)
        if self.randomisation:
            cups = self.randomisation.cups
            for name, role in _ROLES.items():
                self.scene.model.geom(name).rgba[:3] = near(getattr(cups, role), cups.spread, rng)

    @property
    def grip_point(self) -> Vector:
        """The cup is gripped below the rim, on its +y side however it has turned."""
        rim = self._cups.size * self.scene.model.site("grip").pos
        return np.asarray(self.target.xpos + rim - [0, 0, _GRIP_DEPTH])

    @property
    def grip_aim(self) -> Vector:
        return self.grip_point + _AIM

    @property
    def best_lift(self) -> float:
        return 1.5 * self.lift

    def marks(self) -> Vector:
        """Return each cup's foot and mouth."""
        cups = [self.scene.data.body(name) for name in _ROLES]
        heights = 0, self._cups.size * HEIGHT
        return np.array([cup.xpos + z * cup.xmat[2::3] for cup in cups for z in heights])
