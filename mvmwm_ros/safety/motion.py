"""Guarded motion: one step at a time, each from the measured pose and each to rest."""

import math
from collections.abc import Callable

import numpy as np

from mvmwm_core.policy.action import Action, Vector
from mvmwm_core.policy.rotations import (
    angle_between,
    rotated,
    rotation_between,
    rotation_towards,
    tool_axes,
)
from mvmwm_ros.safety.guard import Guard
from mvmwm_ros.safety.limits import Limits
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import OPEN_GAP, Job, NoPath, Reading, Robot
from mvmwm_ros.safety.sag import Sag

Clock = Callable[[], float]

_UPRIGHT = 0.05
"""Radians of tilt that still count as the start orientation."""
_RIGHTING = 0.1
"""Radians that a step may turn the tool towards that."""
_ASIDE, _FINGER_LENGTH = 0.5, 0.06
_MAX_ROUTE_STEPS = 400
_STILL_SECONDS = 0.06
"""A swaying arm is slow for a moment at each turn, which satisfies its controller."""
_TRIES = 3
_NEAR_ENOUGH = 0.0007, 0.0019
"""A step is corrected if an axis misses by half the step's length, kept within these metres."""


class Mover:
    """In a dry run the robot's back end plans but sends nothing, so no progress is expected."""

    def __init__(
        self, robot: Robot, guard: Guard, limits: Limits, clock: Clock, dry_run: bool
    ) -> None:
        self._robot, self._guard, self._limits = robot, guard, limits
        self._clock, self._dry_run = clock, dry_run
        self._reach = float(np.abs([guard.spec.step.low, guard.spec.step.high]).max(0).min())
        self._sag = Sag(guard.spec.workspace)

    @property
    def holding(self) -> bool:
        """The fingers are neither open nor shut."""
        return self._limits.held_gap < self._robot.read().gap < OPEN_GAP

    def step(self, action: Action, homing: bool = False) -> Job[tuple[Vector, Action]]:
        """Move the arm by a clamped `action`. Returns the clamped and the measured motion.

        When homing, and where the task has no rotation, the tool turns towards its start. A
        step on the way home need not be exact.
        """
        spec, start = self._guard.spec, self._robot.read()
        clamped = spec.clamp(action, start.position, start.orientation)
        sent, turn, refusal = clamped.translation, clamped.rotation, ""
        if homing or not spec.turn:
            turn = rotation_towards(start.orientation, spec.orientation, _RIGHTING)
        course = start.position + sent, rotated(start.orientation, turn)
        self._guard.contact.check_step(start, sent)
        self._measure_sag()
        expected = self._sag.reachable(course[0]) - start.position
        exact = float(np.clip(np.linalg.norm(sent) / 2, *_NEAR_ENOUGH))
        try:
            for _ in self._arrive(*course, self._limits.home_tolerance if homing else exact):
                self._guard.check_course(self._robot.read(), start, *course)
                yield
        except NoPath as error:
            refusal = str(error)
        end = self._robot.read()
        self._guard.check_course(end, start, *course)
        moved = end.position - start.position
        if refusal or not self._dry_run:
            self._guard.check_progress(expected, moved, refusal)
        made = Action(
            moved, action.gripper_open, rotation_between(start.orientation, end.orientation)
        )
        return np.zeros(3) if refusal else sent, made

    def grip(self, gripper_open: bool) -> Job[None]:
        if self._dry_run:
            return
        yield from self.wait(self._robot.grip(gripper_open))
        yield from self._reading_after_now(lambda reading: reading.gap_at)

    def wait(self, job: Job[None]) -> Job[None]:
        """Run `job`, during which nothing may move the arm."""
        self._guard.contact.check(rest := self._robot.read())
        for _ in job:
            yield
            self._guard.check_course(self._robot.read(), rest, rest.position, rest.orientation)

    def go_home(self, start: Vector) -> Job[None]:
        """Lift first, then cross over."""
        if self._dry_run:
            return
        yield from self._back_out()
        x, y, z = self._robot.read().position
        yield from self.travel(np.array([x, y, max(z, start[2])]), axes=slice(2, 3))
        yield from self.travel(start)
        if not self.holding:
            self._guard.contact.tare(self._robot.read())

    def travel(self, goal: Vector, axes: slice = slice(0, 3)) -> Job[None]:
        """Go straight to near `goal`, with the tool as it is at the start pose."""
        for _ in range(_MAX_ROUTE_STEPS):
            reading, left = self._robot.read(), np.zeros(3)
            left[axes] = (goal - reading.position)[axes]
            distance = np.abs(left).max()
            tilt = angle_between(reading.orientation, self._guard.spec.orientation)
            if distance <= self._limits.home_tolerance and tilt <= _UPRIGHT:
                return
            yield from self.step(Action(left / max(1, distance / self._reach), True), homing=True)
        raise Halt(Reason.NO_PROGRESS, "the arm did not reach the start pose")

    def within(self, seconds: float, job: Job[None], late: Halt) -> Job[None]:
        deadline = self._clock() + seconds
        for _ in job:
            yield
            if self._clock() > deadline:
                raise late

    def _back_out(self) -> Job[None]:
        """A hand on its side would hook what it has let go of, if it went straight up."""
        spec, orientation = self._guard.spec, self._robot.read().orientation
        if spec.turn and not self.holding and angle_between(spec.orientation, orientation) > _ASIDE:
            for _ in range(math.ceil(_FINGER_LENGTH / self._reach)):
                yield from self.step(Action(-self._reach * tool_axes(orientation)[:, 2], True))

    def _arrive(self, target: Vector, orientation: Vector, tolerance: float) -> Job[None]:
        """Friction swallows a short step that turns back, and a new load spoils a long one."""
        late = Halt(Reason.MOTION_FAILED, "the arm did not come to rest in time")
        for tried in range(_TRIES):
            setpoint, self._sag.setpoint = self._sag.aim(target, orientation), None
            try:
                move = self._move_and_settle(*setpoint)
                yield from self.within(self._limits.move_timeout, move, late)
            except NoPath:
                if not tried:
                    raise
            else:
                self._sag.setpoint = None if self._dry_run else setpoint
            if not self._measure_sag():
                return
            miss = self._sag.reachable(target) - self._robot.read().position
            if np.abs(miss).max() <= tolerance:
                return

    def _measure_sag(self) -> bool:
        rest = self._robot.read()
        return self._sag.measure(rest, self._guard.contact.load(rest))

    def _move_and_settle(self, target: Vector, orientation: Vector) -> Job[None]:
        moved_at = -math.inf

        def swaying() -> bool:
            nonlocal moved_at
            if (reading := self._robot.read()).speed > self._limits.still_speed:
                moved_at = reading.arm_at
            return reading.arm_at - moved_at < _STILL_SECONDS

        for _ in self._robot.move(target, orientation):
            swaying()
            yield
        yield from self._reading_after_now(lambda reading: reading.arm_at)
        while swaying():
            yield

    def _reading_after_now(self, time_of: Callable[[Reading], float]) -> Job[None]:
        """The guard halts a silent robot, so this wait ends."""
        now = self._clock()
        while time_of(self._robot.read()) <= now:
            yield
