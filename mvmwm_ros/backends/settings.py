"""The arm node's parameters that its back ends read."""

from typing import Annotated

from msgspec import Meta

from mvmwm_ros import names
from mvmwm_ros.safety.limits import Limits


class BackendSettings(Limits, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Plan every step, but move nothing")] = False
    gripper: Annotated[str, Meta(description="The gripper driver's node")] = names.GRIPPER
    joint_step: Annotated[
        float, Meta(gt=0, le=1, description="Radians that one step may turn a joint, with MoveIt")
    ] = 0.35
