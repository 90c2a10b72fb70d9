"""What belongs to a lab rather than to a policy. Where both set a limit, the stricter wins."""

from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from mvmwm_core.errors import ConfigError, InputError
from mvmwm_core.policy.action import ActionSpec, Box
from mvmwm_core.policy.manifest import Manifest
from mvmwm_core.settings import convert, read_yaml

REACH = 1.5
"""Metres; a box beyond this was not typed in metres."""
_TABLE_CLEARANCE = 0.02
"""The fingertips end 9 mm below the tool point."""


class Site(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Metres, in the robot base frame."""

    table_height: Annotated[float, Meta(ge=-0.5, le=0.5)]
    safe_box: Box
    max_step: Annotated[float, Meta(ge=0.005, le=0.1)]
    speed: Annotated[float, Meta(ge=0.05, le=1)]
    """The part of the joints' speed and acceleration limits to use."""
    grip_force: Annotated[float, Meta(gt=0, le=70)]
    """Newtons."""

    def __post_init__(self) -> None:
        if np.abs([self.safe_box.low, self.safe_box.high]).max() > REACH:
            raise ValueError(f"safe_box: it reaches past {REACH} m; lengths are in metres")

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
