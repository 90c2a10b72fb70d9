"""The guard's thresholds. Each is a parameter of the arm node."""

from typing import Annotated

import msgspec
from msgspec import Meta


def seconds(description: str) -> Meta:
    return Meta(gt=0, le=60, description=description)


def _metres(description: str) -> Meta:
    return Meta(gt=0, le=0.5, description=description)


def _radians(description: str) -> Meta:
    return Meta(gt=0, le=1, description=description)


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    policy_timeout: Annotated[float, seconds("Silence of the policy node that halts")] = 1.0
    start_timeout: Annotated[float, seconds("Longest wait for the policy to hear of a start")] = 5.0
    step_timeout: Annotated[float, seconds("Longest wait for a step; a later one is old")] = 2.0
    robot_timeout: Annotated[float, seconds("Silence of the robot's state that halts")] = 0.5
    move_timeout: Annotated[float, seconds("Longest time to plan, move and settle")] = 5.0
    gripper_timeout: Annotated[float, seconds("Longest time to open or close")] = 4.0
    recover_timeout: Annotated[float, seconds("Longest time to recover from a reflex")] = 20.0
    clock_jump: Annotated[float, seconds("A jump of the wall clock that halts")] = 1.0
    oversized_step: Annotated[float, _metres("A step past this halts; less is clamped")] = 0.1
    off_course: Annotated[float, _metres("Distance from the commanded path that halts")] = 0.02
    home_tolerance: Annotated[float, _metres("How near the start pose is near enough")] = 0.01
    held_gap: Annotated[float, _metres("A closed gripper wider than this holds something")] = 0.001
    lift_margin: Annotated[float, _metres("Added to the lift that ends a task's episode")] = 0.03
    carried: Annotated[float, _metres("Letting go this far from the grip is placing")] = 0.05
    oversized_turn: Annotated[float, _radians("A turn past this halts; less is clamped")] = 0.5
    off_turn: Annotated[float, _radians("Angle from the commanded turn that halts")] = 0.1
    still_speed: Annotated[
        float, Meta(gt=0, le=1, description="Joint speed, rad/s, under which the arm has settled")
    ] = 0.03
    stalled_steps: Annotated[
        int, Meta(ge=1, le=100, description="Short or pathless steps in a row that halt")
    ] = 3
