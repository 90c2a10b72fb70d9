"""What the arm does: nothing, until a service starts a job; then that job, under the guard."""

import secrets
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from mvmwm_core.policy.action import Action, ActionSpec
from mvmwm_core.policy.manifest import Manifest
from mvmwm_ros.safety.check_move import corners
from mvmwm_ros.safety.ending import Ending
from mvmwm_ros.safety.guard import Guard
from mvmwm_ros.safety.limits import Limits
from mvmwm_ros.safety.motion import Clock, Mover
from mvmwm_ros.safety.protocol import ArmStatus, Halt, Pause, Reason, Report, Step
from mvmwm_ros.safety.robot import OPEN_GAP, Job, Robot

Outcome = tuple[Reason, str]

_TEST_STEP = 0.03
_TEST_TOLERANCE = 0.01
_LIFTED = 0.02
"""Metres from which a thing would fall if the gripper opened."""


class Supervisor:
    """`tick` drives everything. The services raise `Halt` to refuse, and then nothing moves."""

    def __init__(
        self,
        robot: Robot,
        manifest: Manifest,
        spec: ActionSpec,
        limits: Limits,
        publish: Callable[[ArmStatus | Report | Pause], None],
        dry_run: bool = False,
        clock: Clock = time.monotonic,
        wall_offset: Clock = lambda: time.time() - time.monotonic(),
    ) -> None:
        self.guard = Guard(spec, limits)
        self.status = ArmStatus()
        self._robot, self._limits, self._publish = robot, limits, publish
        self._clock, self._wall_offset, self._dry_run = clock, wall_offset, dry_run
        self._start, self._manifest = np.array(manifest.start), manifest
        self._mover = Mover(robot, self.guard, limits, clock, dry_run)
        self._job: Job[Outcome] | None = None
        self._commander: str | None = None
        self._watch_robot = True
        self._admitted = 0
        self._step: Step | None = None
        self._closed_at: float | None = None
        """The height at which an episode last closed the gripper."""

    def start(self) -> None:
        """Go to the start pose, open the gripper, and run one episode."""
        self.check_start()
        self._begin(self._episode(), "starting", commander=self.guard.check_policy(self._clock()))

    def home(self) -> None:
        """Lift, then go to the start pose. The gripper stays as it is."""
        self._check_robot()
        self._begin(self._then(self._mover.go_home(self._start), "at the start pose"), "going home")

    def release(self) -> None:
        """Open the gripper where it is."""
        self._check_robot()
        self._begin(self._then(self._mover.grip(True), "the gripper is open"), "opening")

    def test_motion(self) -> None:
        """From the start pose, step both ways along each axis, close and open the gripper, and
        make the camera check's move."""
        self._check_empty_handed()
        self._begin(self._test(), "testing")

    def recover(self) -> None:
        """Clear a reflex and bring the controllers back."""
        self._check_idle()
        late = Halt(Reason.RECOVERY_FAILED, "the robot's driver did not answer in time")
        job = self._mover.within(self._limits.recover_timeout, self._robot.recover(), late)
        self._begin(self._then(job, "recovered"), "recovering", watch_robot=False)

    def stop(self) -> None:
        """Hold the arm where it is. Never refuses."""
        self.halt(Halt(Reason.STOPPED, "the operator called stop"))

    def check_start(self) -> None:
        self._check_empty_handed()
        self.guard.check_policy(self._clock())

    def receive(self, step: Step) -> None:
        """Outside an episode, steps are ignored."""
        if self.status.state != "running" or self._commander is None:
            return
        try:
            self.guard.check_step(step, self.status.job, self._admitted, self._commander)
            if self._admitted > self.status.steps:
                raise Halt(Reason.STEP_INVALID, f"step {step.index} arrived before it was wanted")
        except Halt as halt:
            self.halt(halt)
        else:
            self._step, self._admitted = step, self._admitted + 1
            self.tick()

    def tick(self) -> None:
        if self._job is None:
            return
        try:
            self.guard.check_clock(self._wall_offset())
            if self._watch_robot:
                self.guard.check_robot(self._robot.read(), self._clock())
            if self._commander is not None:
                self.guard.check_policy(self._clock(), self._commander)
            next(self._job)
        except Halt as halt:
            self.halt(halt)
        except StopIteration as finished:
            self._job = None
            self._set(state="done", reason=finished.value[0], detail=finished.value[1])

    def halt(self, halt: Halt) -> None:
        """End the job, if there is one. Nothing moves until a service is called again."""
        if self._job is not None:
            self._job = None
            self._robot.hold()
            self._set(state="halted", reason=halt.reason, detail=halt.detail)

    def _episode(self) -> Job[Outcome]:
        yield from self._prepare()
        yield from self._check_cameras(insist=False)
        self._admitted, self._step = 0, None
        self._set(state="running", detail="")
        executed, clamped = Action(np.zeros(3), True), np.zeros(3)
        ending = Ending(self._manifest, self._limits)
        timings: dict[str, float] = {}
        while True:
            reading, index = self._robot.read(), self.status.steps
            done = ending.reached(reading.position, self._mover.holding, executed.gripper_open)
            last = bool(done) or index == self._manifest.max_steps
            where = reading.position, reading.gap
            self._publish(Report(self.status.job, index, *where, clamped, executed, last, timings))
            if done:
                return ending.reason, f"{done} in {index} steps"
            if last:
                raise Halt(Reason.EPISODE_LIMIT, f"nothing was {ending.reason} in {index} steps")

            asked_at = self._clock()
            yield from self._next_step(index)
            assert self._step is not None
            action, self._step, began = self._step.action, None, self._clock()
            clamped, measured = yield from self._mover.step(action)
            if action.gripper_open != executed.gripper_open:
                self._closed_at = None if action.gripper_open else self._robot.read().position[2]
                yield from self._mover.grip(action.gripper_open)
            executed = measured
            timings = {"waited": began - asked_at, "moved": self._clock() - began}
            self._set(steps=index + 1)

    def _check_cameras(self, insist: bool) -> Job[None]:
        """Make the small move by which the policy node tells whether its pictures follow the arm.

        That node ends it: at once for cameras that it knows, and with a fault for a wrong picture.
        """
        job, timeout = self.status.job, self._limits.start_timeout
        # Topics connect and arrive in any order. A policy node that has heard of this job listens
        # to our pauses and reports, and has no older status left to read.
        deaf = Halt(Reason.POLICY_SILENT, f"the policy node did not hear the arm in {timeout} s")
        yield from self._stand(lambda: self.guard.policy_on(job) is not None, timeout, deaf)
        if self._dry_run:
            return

        def checking() -> bool:
            policy = self.guard.policy_on(job)
            return bool(policy and policy.checking and not policy.reason)

        def seen(index: int) -> bool:
            policy = self.guard.policy_on(job)
            return not (policy and checking()) or policy.pauses_seen > index

        route = corners(self._robot.read().position, self.guard.spec.workspace)
        timeout += self._limits.step_timeout
        undecided = Halt(Reason.POLICY_SILENT, f"the camera check had no result in {timeout} s")
        for index, corner in enumerate([*route, None]):
            self._publish(Pause(job, index, self._robot.read().position, insist))
            yield from self._stand(partial(seen, index), timeout, undecided)
            if corner is None or not checking():
                return
            yield from self._mover.travel(corner)

    def _next_step(self, index: int) -> Job[None]:
        timeout = self._limits.step_timeout
        late = Halt(Reason.STEP_LATE, f"step {index} was lost or late: not here in {timeout} s")
        return self._stand(lambda: self._step is not None, timeout, late)

    def _stand(self, until: Callable[[], bool], seconds: float, late: Halt) -> Job[None]:
        def waiting() -> Job[None]:
            while not until():
                yield

        return self._mover.wait(self._mover.within(seconds, waiting(), late))

    def _test(self) -> Job[Outcome]:
        yield from self._prepare()
        results = []
        for axis, name in enumerate("xyz"):
            for sign in (1, -1, -1, 1):
                asked = sign * _TEST_STEP * np.eye(3)[axis]
                sent, made = yield from self._mover.step(Action(asked, True))
                measured = made.translation
                results.append(
                    f"{name} {sent[axis] * 100:+.1f} cm gave {measured[axis] * 100:+.1f}"
                )
                if np.linalg.norm(measured - sent) > _TEST_TOLERANCE and not self._dry_run:
                    raise Halt(Reason.OFF_COURSE, f"{results[-1]}, as {measured.round(3)} m")
        for gripper_open in (False, True):
            yield from self._mover.grip(gripper_open)
            gap = self._robot.read().gap
            results.append(f"{'open' if gripper_open else 'closed'} gap {gap * 1000:.1f} mm")
            right = gap >= OPEN_GAP if gripper_open else gap <= self._limits.held_gap
            if not right and not self._dry_run:
                raise Halt(Reason.GRIPPER_FAILED, f"{results[-1]}; home the hand, or see held_gap")
        if self.guard.hears_a_policy(self._clock()):
            yield from self._check_cameras(insist=True)
        return Reason.NONE, "; ".join(results)

    def _prepare(self) -> Job[None]:
        yield from self._mover.go_home(self._start)
        if self._robot.read().gap < OPEN_GAP:
            yield from self._mover.grip(True)

    @staticmethod
    def _then(job: Job[None], detail: str) -> Job[Outcome]:
        yield from job
        return Reason.NONE, detail

    def _check_idle(self) -> None:
        if self._job is not None:
            raise Halt(Reason.NOT_READY, "the arm is at work; call `stop` first")

    def _check_robot(self) -> None:
        self._check_idle()
        self.guard.check_robot(self._robot.read(), self._clock())
        self._robot.check_ready()

    def _check_empty_handed(self) -> None:
        self._check_robot()
        if self._mover.holding:
            raise Halt(Reason.NOT_READY, "the gripper holds something; take it and call `release`")
        # A wall as thin as a paper cup's leaves no gap to tell by.
        reading = self._robot.read()
        if reading.gap >= OPEN_GAP:
            self._closed_at = None
        elif self._closed_at is not None and reading.position[2] > self._closed_at + _LIFTED:
            cause = "the gripper was closed and lifted, so it may hold something thin"
            raise Halt(Reason.NOT_READY, f"{cause}; take that and call `release`")

    def _begin(
        self, job: Job[Outcome], detail: str, commander: str | None = None, watch_robot: bool = True
    ) -> None:
        self.guard.begin(self._wall_offset())
        self._job, self._commander, self._watch_robot = job, commander, watch_robot
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self._set(state="busy", job=name, reason=Reason.NONE, detail=detail, steps=0)

    def _set(self, **changes: object) -> None:
        self.status = replace(self.status, **changes)
        self._publish(self.status)
