"""What the policy node and the arm node tell each other. Lengths are metres in the base frame."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import msgspec

from mvmwm_core.policy.action import Action, Vector


class Reason(StrEnum):
    """Why the arm stopped, or won't start."""

    NONE = ""
    LIFTED = "lifted"
    PLACED = "placed"
    STOPPED = "stopped"
    EPISODE_LIMIT = "episode_limit"
    NOT_READY = "not_ready"
    POLICY_SILENT = "policy_silent"
    SECOND_COMMANDER = "second_commander"
    STEP_LOST = "step_lost"
    STEP_REPEATED = "step_repeated"
    STEP_LATE = "step_late"
    STEP_INVALID = "step_invalid"
    CAMERA_STALE = "camera_stale"
    CAMERA_FROZEN = "camera_frozen"
    CAMERA_DARK = "camera_dark"
    CAMERA_BLIND = "camera_blind"
    CAMERA_CHANGED = "camera_changed"
    CAMERA_UNUSABLE = "camera_unusable"
    CAMERA_MIRRORED = "camera_mirrored"
    CAMERA_TURNED = "camera_turned"
    CAMERA_LATE = "camera_late"
    CAMERA_MISPLACED = "camera_misplaced"
    CAMERA_WRONG = "camera_wrong"
    ROBOT_SILENT = "robot_silent"
    ROBOT_MODE = "robot_mode"
    NO_PROGRESS = "no_progress"
    OFF_COURSE = "off_course"
    CONTACT = "contact"
    MOTION_FAILED = "motion_failed"
    GRIPPER_FAILED = "gripper_failed"
    RECOVERY_FAILED = "recovery_failed"
    CLOCK_JUMP = "clock_jump"


class Halt(Exception):
    """Stop the arm now."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Step:
    """From the policy: one delta, with its identity."""

    episode: str
    index: int
    commander: str
    action: Action
    timings: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """From the arm: it is at rest after `index` steps, and this is what the last one did."""

    episode: str
    index: int
    position: Vector
    gap: float
    clamped: Vector
    executed: Action
    """The measured motion, and the gripper's command."""
    last: bool = False
    """The episode is over, so no step is wanted."""
    timings: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Pause:
    """From the arm: it is at rest after `index` legs of the camera check's move."""

    job: str
    index: int
    position: Vector
    insist: bool = False
    """Check the cameras even if they have passed before and stand where they did."""


FOLLOWS = "its picture follows the arm"
"""How the verdict on a camera that has passed its check begins, after its topic."""


class PolicyStatus(msgspec.Struct, frozen=True):
    """The policy node's heartbeat."""

    commander: str
    """Random, and new each time the node starts."""
    reason: Reason = Reason.NONE
    detail: str = ""
    policy: str = ""
    provider: str = ""
    job: str = ""
    """The arm's job that the node last heard of."""
    fingerprint: str = ""
    """Of the networks that the node loaded, whatever its folder holds now."""
    checking: bool = False
    """The cameras have yet to pass their check in this job."""
    pauses_seen: int = 0
    """The arm may go on from a `Pause` whose index is below this."""
    verdict: str = ""
    """What the camera check last found, a line for each camera."""


class ArmStatus(msgspec.Struct, frozen=True):
    state: Literal["idle", "busy", "running", "done", "halted"] = "idle"
    """`running` takes steps; `busy` is any other work, such as going home."""
    job: str = ""
    """Names the present or last call of a service; an episode has the name of its `start`."""
    reason: Reason = Reason.NONE
    detail: str = ""
    steps: int = 0

    @property
    def active(self) -> bool:
        return self.state in ("busy", "running")
