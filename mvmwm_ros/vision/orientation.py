"""The eight ways in which a square picture can be mirrored and turned."""

from typing import NamedTuple

import numpy as np

from mvmwm_core.policy.frames import Frame
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.vision.comparison import Floats


class Orientation(NamedTuple):
    """A flip from left to right, if `mirror`, and then a clockwise turn in degrees."""

    mirror: bool = False
    rotation: int = 0

    def apply(self, picture: Frame) -> Frame:
        flipped = picture[:, ::-1] if self.mirror else picture
        return np.ascontiguousarray(np.rot90(flipped, -self.rotation // 90))

    @property
    def matrix(self) -> Floats:
        """What it does to a shift (x, y) in the picture."""
        turn = np.linalg.matrix_power([[0.0, -1.0], [1.0, 0.0]], self.rotation // 90)
        return np.asarray(turn * [-1 if self.mirror else 1, 1])

    def fault(self, settings: "Orientation") -> Halt:
        """For pictures that are oriented like this, although `settings` were applied to them."""
        needed = self.matrix.T @ settings.matrix
        cure = next(other for other in ORIENTATIONS if (other.matrix == needed).all())
        changes = [
            f"camera_{name} to {str(new).lower()}"
            for name, old, new in zip(self._fields, settings, cure, strict=True)
            if old != new
        ]
        faults = ["mirrored"] * self.mirror + [f"turned by {self.rotation} degrees"] * (
            self.rotation > 0
        )
        reason = Reason.CAMERA_MIRRORED if self.mirror else Reason.CAMERA_TURNED
        return Halt(reason, f"its picture is {' and '.join(faults)}; set {' and '.join(changes)}")


UPRIGHT = Orientation()
ORIENTATIONS = [Orientation(mirror, turn) for mirror in (False, True) for turn in (0, 90, 180, 270)]
