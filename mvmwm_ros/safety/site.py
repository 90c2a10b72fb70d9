"""What belongs to a lab rather than to a policy. Where both set a limit, the stricter wins."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from mvmwm_core.errors import ConfigError, InputError
from mvmwm_core.policy.action import ActionSpec, Box
from mvmwm_core.policy.agent_file import trained_scene
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import USUAL_MOUNT, Manifest, drivable
from mvmwm_core.settings import convert, read_yaml
from mvmwm_ros.safety.contact import FORCE_LIMIT

REACH = 1.5
"""Metres; a box beyond this was not typed in metres."""
_TABLE_CLEARANCE = 0.02
"""The fingertips end 9 mm below the tool point."""
_TABLE_TOLERANCE = 0.01
"""Metres off its one table that a policy from the plain scene still works with."""


class Site(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Metres, in the robot base frame."""

    table_height: Annotated[float, Meta(ge=-0.5, le=0.5)]
    safe_box: Box
    max_step: Annotated[float, Meta(ge=0.005, le=0.1)]
    speed: Annotated[float, Meta(ge=0.05, le=1)]
    """The part of the joints' speed and acceleration limits to use."""
    grip_force: Annotated[float, Meta(gt=0, le=70)]
    """Newtons."""
    force_limit: Annotated[float, Meta(ge=5, le=150)] = FORCE_LIMIT
    """Newtons at the tool above which the arm halts."""

    def __post_init__(self) -> None:
        if np.abs([self.safe_box.low, self.safe_box.high]).max() > REACH:
            raise ValueError(f"safe_box: it reaches past {REACH} m; lengths are in metres")

    def admit(self, bundle: Bundle) -> Manifest:
        """The policy's manifest for this site, unless it was not trained for such a table.

        With shorter steps, an episode gets as many more of them as it needs to go as far.
        """
        manifest = drivable(bundle.manifest)
        if (mount := manifest.mount) is msgspec.UNSET:
            mount = 0.0 if trained_scene(bundle) == "plain" else USUAL_MOUNT
        if abs(self.table_height) > (limit := max(mount, _TABLE_TOLERANCE)):
            trained = f"from {-mount:g} to {mount:g} m" if mount else "of 0 m"
            margin = f", and works from {-limit:g} to {limit:g} m" if limit > mount else ""
            raise ConfigError(
                f"the site's table_height is {self.table_height:g} m, but the policy was trained "
                f"with a table_height {trained}{margin}; raise or lower the robot's base or the "
                "table, or train in a scene with a larger arm.mount"
            )
        longest = np.abs([manifest.action.step.low, manifest.action.step.high]).max()
        steps = math.ceil(manifest.max_steps * max(1, longest / self.max_step))
        return replace(manifest, max_steps=steps)

    def cuts(self, manifest: Manifest) -> list[str]:
        """Where the safe box keeps the tool out of the workspace that the policy was trained in."""
        ours, trained = self.safe_box, manifest.action.workspace
        return [
            f"{axis} {side} {edge:g} m (trained to {wanted:g})"
            for side, sign, edges in (
                ("below", -1, zip(ours.low, trained.low, strict=True)),
                ("above", 1, zip(ours.high, trained.high, strict=True)),
            )
            for axis, (edge, wanted) in zip("xyz", edges, strict=True)
            if sign * edge < sign * wanted
        ]

    def restrict(self, manifest: Manifest) -> ActionSpec:
        """The policy's bounds, tightened by this site's."""
        floor = self.table_height + _TABLE_CLEARANCE
        if not self.safe_box.contains(manifest.start) or manifest.start[2] <= floor:
            raise ConfigError(
                f"the policy starts at {manifest.start}, which is outside the site's safe_box "
                "or not above its table_height"
            )
        above_table = Box((-REACH, -REACH, floor), (REACH, REACH, REACH))
        step = Box((-self.max_step,) * 3, (self.max_step,) * 3)
        try:
            workspace = manifest.action.workspace.intersect(self.safe_box).intersect(above_table)
        except InputError as error:
            raise ConfigError("the site's safe_box leaves the policy no room") from error
        return replace(
            manifest.action, step=manifest.action.step.intersect(step), workspace=workspace
        )


SIMULATED = Site(
    table_height=0.0,
    safe_box=Box((-1.0, -1.0, 0.0), (1.0, 1.0, 1.0)),
    max_step=0.1,
    speed=1.0,
    grip_force=15.0,
)


def read_site(path: Path) -> Site:
    return convert(read_yaml(path), Site, path)
