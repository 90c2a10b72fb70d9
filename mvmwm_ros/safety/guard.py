"""The guard: it clamps a step's size and workspace, and raises `Halt` on anything amiss."""

import numpy as np

from mvmwm_core.policy.action import ActionSpec, Vector
from mvmwm_core.policy.rotations import angle_between
from mvmwm_ros.safety.contact import Contact
from mvmwm_ros.safety.limits import Limits
from mvmwm_ros.safety.protocol import Halt, PolicyStatus, Reason, Step
from mvmwm_ros.safety.robot import Reading

_MOVABLE = ("idle", "move")
_NOTICEABLE = 0.005
"""Metres; a shorter step may vanish in friction, so it says nothing about progress."""
_UNMISTAKABLE = 0.02
"""Metres; a step this long that moves nothing needs no second try."""
_PROGRESS = 0.1
"""The part of a step that counts as having moved."""


class Guard:
    """Times are seconds on the monotonic clock."""

    def __init__(self, spec: ActionSpec, limits: Limits) -> None:
        self.spec, self._limits = spec, limits
        self._policies: dict[str, tuple[PolicyStatus, float]] = {}
        self.contact = Contact()
        self.begin(0.0)

    def begin(self, wall_offset: float) -> None:
        """Forget the last job. `wall_offset` is the wall clock less the monotonic one."""
        self._wall_offset = wall_offset
        self._stalled = 0
        self.contact.begin()

    def hear(self, status: PolicyStatus, now: float) -> None:
        self._policies[status.commander] = status, now

    def policy_on(self, job: str) -> PolicyStatus | None:
        """The status of a policy node that has heard of this job."""
        return next((status for status, _ in self._policies.values() if status.job == job), None)

    def hears_a_policy(self, now: float) -> bool:
        return any(now - at <= self._limits.policy_timeout for _, at in self._policies.values())

    def check_policy(self, now: float, commander: str | None = None) -> str:
        """The one policy node that is alive and can see; in an episode, the one that began it."""
        timeout = self._limits.policy_timeout
        self._policies = {k: v for k, v in self._policies.items() if now - v[1] <= timeout}
        if len(self._policies) > 1:
            raise Halt(Reason.SECOND_COMMANDER, "more than one policy node is running")
        if not self._policies or commander not in (None, *self._policies):
            raise Halt(Reason.POLICY_SILENT, f"nothing from the policy node for {timeout} s")
        ((status, _),) = self._policies.values()
        if status.reason:
            raise Halt(status.reason, status.detail)
        return status.commander

    def check_robot(self, reading: Reading, now: float) -> None:
        timeout = self._limits.robot_timeout
        heard = {"arm": reading.arm_at, "gripper": reading.gap_at, "robot mode": reading.mode_at}
        heard["force estimate"] = reading.force_at
        if reading.mode not in _MOVABLE:
            raise Halt(Reason.ROBOT_MODE, f"the robot's mode is {reading.mode}; see `recover`")
        for part, at in heard.items():
            if now - at > timeout:
                # A reflex stops franka_ros2's state topics too.
                cause = f"nothing of the {part} for {now - at:.1f} s; after a reflex, see `recover`"
                raise Halt(Reason.ROBOT_SILENT, cause)
        if not np.isfinite([*reading.position, reading.speed, reading.gap, *reading.force]).all():
            raise Halt(Reason.ROBOT_SILENT, "the robot's state is not finite")

    def check_clock(self, wall_offset: float) -> None:
        """Our deadlines don't use the wall clock, but MoveIt and the cameras' stamps do."""
        if abs(jump := wall_offset - self._wall_offset) > self._limits.clock_jump:
            raise Halt(Reason.CLOCK_JUMP, f"the wall clock jumped by {jump:+.1f} s")

    def check_step(self, step: Step, episode: str, index: int, commander: str) -> None:
        """`step` must be the one that is due, and sane."""
        if step.commander != commander:
            raise Halt(Reason.SECOND_COMMANDER, f"a step came from {step.commander!r}")
        if step.episode != episode:
            raise Halt(Reason.STEP_LATE, f"a step of episode {step.episode!r} arrived")
        if step.index < index:
            raise Halt(Reason.STEP_REPEATED, f"step {step.index} arrived again")
        if step.index > index:
            raise Halt(Reason.STEP_LOST, f"step {step.index} arrived before step {index}")
        if not step.action.finite:
            raise Halt(Reason.STEP_INVALID, f"step {index} is not finite")
        if (size := np.abs(step.action.translation).max()) > self._limits.oversized_step:
            raise Halt(Reason.STEP_INVALID, f"step {index} is oversized: {size:.3g} m")
        if (size := np.abs(step.action.rotation).max()) > self._limits.oversized_turn:
            raise Halt(Reason.STEP_INVALID, f"step {index} is oversized: {size:.3g} rad")

    def check_course(self, now: Reading, start: Reading, target: Vector, aim: Vector) -> None:
        """The tool must stay near the box that its step spans, and near its turn to `aim`, and
        must not press on anything."""
        self.contact.check(now)
        box = np.minimum(start.position, target), np.maximum(start.position, target)
        off = np.linalg.norm(now.position - now.position.clip(*box))
        if off > self._limits.off_course:
            raise Halt(Reason.OFF_COURSE, f"the tool is {off * 100:.1f} cm from where it was sent")
        via = sum(angle_between(now.orientation, end) for end in (start.orientation, aim))
        if (detour := (via - angle_between(start.orientation, aim)) / 2) > self._limits.off_turn:
            raise Halt(Reason.OFF_COURSE, f"the tool has turned {detour:.2f} rad out of its way")

    def check_progress(self, sent: Vector, measured: Vector, refusal: str = "") -> None:
        """`refusal` says why the step had no path, if it had none."""
        length = np.linalg.norm(sent)
        if length < _NOTICEABLE and not refusal:
            return
        moved = not refusal and np.linalg.norm(measured) >= _PROGRESS * length
        self._stalled = 0 if moved else self._stalled + 1
        blocked = not moved and not refusal and length >= _UNMISTAKABLE
        if blocked or self._stalled >= self._limits.stalled_steps:
            cause = refusal or "it takes commands but does not move, or something is in its way"
            raise Halt(Reason.NO_PROGRESS, f"the arm gets nowhere: {cause}")
