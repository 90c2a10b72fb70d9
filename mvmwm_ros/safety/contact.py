"""Halts on contact, from the robot's own estimate of the force that it exerts."""

import numpy as np

from mvmwm_core.policy.action import Vector
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Reading

FORCE_LIMIT = 50.0
"""Newtons, where the site gives none. `phone_on_base` meets the phone's base with over 40."""
_NOISE = 3.0
"""Newtons by which a force that is already over the limit may waver."""
_TOWARDS = 0.25
"""The cosine above which a step leads into what the tool presses on."""


class Contact:
    """The estimate has a bias, which is measured at the start pose. The limit holds both with and
    without it, so neither a bias nor a touch during that measurement can hide a contact. The
    weight of what is held counts, since it looks the same as pulling at something that is stuck.

    A job that begins over the limit may go on while the force only falls. That lets the arm back
    away from what halted it, and let go.
    """

    def __init__(self) -> None:
        self.limit, self._bias = FORCE_LIMIT, np.zeros(3)
        self.begin()

    def begin(self) -> None:
        self._allowed = np.inf

    def check(self, reading: Reading) -> None:
        force = max(self._size(reading.peak_force), self._size(reading.force))
        if force > self._allowed:
            raise self._halt(force, "clear the arm's way, then call `home` or `release`")
        self._allowed = min(self._allowed, force + _NOISE) if force > self.limit else self.limit

    def check_step(self, reading: Reading, step: Vector) -> None:
        self.check(reading)
        force = self._size(reading.force)
        if force > self.limit and step @ reading.force > _TOWARDS * force * np.linalg.norm(step):
            cure = "this step would press harder, so call `release` or guide the arm clear by hand"
            raise self._halt(force, cure)

    def tare(self, reading: Reading) -> None:
        """For an empty hand at rest in free space."""
        if (force := float(np.linalg.norm(reading.force))) > self.limit:
            raise self._halt(force, "the hand should be free here, so run `mvmwm doctor`")
        self._bias = reading.force

    def load(self, reading: Reading) -> float:
        """The newtons that may be weight, which the robot does not compensate, and not contact."""
        return max(float(reading.force[2]), float(np.linalg.norm(self._bias)))

    def _size(self, force: Vector) -> float:
        return float(np.linalg.norm([force, force - self._bias], axis=1).max())

    def _halt(self, force: float, cure: str) -> Halt:
        limit = f"the site's force_limit of {self.limit:g} N"
        return Halt(Reason.CONTACT, f"the robot feels {force:.1f} N, over {limit}; {cure}")
