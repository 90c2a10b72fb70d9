"""Decides which of a camera's frames a step may use, and says what is wrong when none may."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from mvmwm_core.policy.frames import Frame
from mvmwm_ros.safety.limits import seconds
from mvmwm_ros.safety.protocol import Halt, Reason

_PLAUSIBLE_AGE = 5.0
"""A stamp more seconds than this from our clock is of another clock."""
_VISIBLE_MOTION = 0.01
"""Metres; after a longer step, a live camera can't show the same picture."""


class FeedLimits(msgspec.Struct, frozen=True, kw_only=True):
    camera_timeout: Annotated[float, seconds("Time without a usable frame that halts")] = 1.0
    camera_latency: Annotated[
        float,
        Meta(ge=0, le=10, description="A frame is taken to be at least this many seconds old"),
    ] = 0.15
    trust_stamps: Annotated[
        bool, Meta(description="Believe a stamp that makes a frame older than camera_latency")
    ] = True
    dark_level: Annotated[
        float,
        Meta(ge=0, le=255, description="Mean brightness, of 255, under which a frame is dark"),
    ] = 12.0


class Arrival(NamedTuple):
    frame: Frame
    fov: float | None
    """Degrees across the shorter side, where CameraInfo tells it."""
    source: tuple[object, ...]
    """Changes when the camera does."""
    age: float | None
    """Our wall clock less the stamp; None without a stamp."""
    arrived: float
    """On the monotonic clock."""


@dataclass(frozen=True)
class Shot:
    picture: Frame
    captured: float
    """On the monotonic clock; never later than the truth, as far as can be told."""
    stamped: float
    """The time of its stamp on that clock, or of its arrival if it has no believable stamp."""


class Feed:
    """One camera. Times are seconds on the monotonic clock."""

    def __init__(self, topic: str, limits: FeedLimits) -> None:
        self.topic, self.limits = topic, limits
        self.latest: Shot | None = None
        """Dark or not."""
        self.delay = 0.0
        """Seconds by which the camera check found its frames to be older than they are stamped."""
        self._usable: Shot | None = None
        self._usable_at = self._heard_at = -np.inf
        self._cause = Reason.CAMERA_STALE, "nothing publishes on it"
        self._source: Hashable = None
        self._offset: float | None = None
        self.end_episode()

    def begin_episode(self) -> None:
        self.end_episode()
        self._in_episode = True

    def end_episode(self) -> None:
        self._in_episode = False
        self._fault: Halt | None = None
        self._wanted: tuple[float, bool] | None = None
        self._used: Shot | None = None

    def offer(
        self, picture: Frame, source: Hashable, age: float | None, arrived: float, flaw: str = ""
    ) -> Shot | None:
        """`source` changes when the camera does. `age` is our wall clock less the frame's stamp
        on arrival, or None if it has no stamp. Returns the frame if it is usable."""
        limits = self.limits
        if self._in_episode and source != self._source:
            self._latch(Reason.CAMERA_CHANGED, "another camera or picture size took over")
        jump = 0.0 if age is None or self._offset is None else age - self._offset
        if self._in_episode and limits.trust_stamps and abs(jump) > _PLAUSIBLE_AGE:
            self._latch(Reason.CLOCK_JUMP, f"its stamps jumped by {-jump:+.0f} s")
        self._source, self._offset, self._heard_at = source, age, arrived
        believed = age if age and limits.trust_stamps and age < _PLAUSIBLE_AGE else 0.0
        stamped = arrived - max(believed, 0)
        captured = min(stamped - self.delay, arrived - limits.camera_latency)
        self.latest, self._usable = Shot(picture, captured, stamped), None
        if (brightness := picture.mean()) < limits.dark_level:
            self._cause = Reason.CAMERA_DARK, f"its frames are dark ({brightness:.0f} of 255)"
        elif flaw:
            self._cause = Reason.CAMERA_UNUSABLE, flaw
        else:
            self._usable, self._usable_at = self.latest, arrived
        return self._usable

    def reject(self, cause: str, now: float) -> None:
        """Something came that is not a colour picture."""
        self._heard_at, self._cause = now, (Reason.CAMERA_UNUSABLE, cause)

    def want(self, after: float, moved: float) -> None:
        """The arm came to rest at `after`, having moved so many metres."""
        self._wanted = after, moved >= _VISIBLE_MOTION

    @property
    def ready(self) -> bool:
        """Whether there is a frame for the step that is wanted."""
        return not self._fault and self._is_new() and not self._is_frozen()

    def peek(self) -> Shot:
        """The frame that is `ready`."""
        assert self._usable is not None
        return self._usable

    def take(self) -> None:
        """Each frame serves one step."""
        assert self.ready
        self._used, self._usable, self._wanted = self._usable, None, None

    def problem(self, now: float) -> Halt | None:
        timeout = self.limits.camera_timeout
        if self._fault:
            return self._fault
        if self._heard_at == -np.inf:
            return self._halt(Reason.CAMERA_STALE, "no frame has arrived")
        if now - self._heard_at > timeout:
            return self._halt(Reason.CAMERA_STALE, f"no frame for more than {timeout} s")
        if now - self._usable_at > timeout:
            return self._halt(*self._cause)
        patience = timeout + max(self.limits.camera_latency, self.delay)
        overdue = self._wanted and now - self._wanted[0] > patience
        if overdue and self._is_frozen():
            return self._halt(Reason.CAMERA_FROZEN, "the arm moved but the picture is the same")
        if overdue and self._usable and not self.ready:
            lag = now - self._usable.captured
            advice = "if its clock is just wrong, set trust_stamps to false"
            return self._halt(Reason.CAMERA_STALE, f"its frames are {lag:.1f} s old; {advice}")
        return None

    def _is_new(self) -> bool:
        return bool(self._wanted and self._usable and self._usable.captured >= self._wanted[0])

    def _is_frozen(self) -> bool:
        if not (self._wanted and self._wanted[1] and self._used and self._usable):
            return False
        return np.array_equal(self._usable.picture, self._used.picture)

    def _latch(self, reason: Reason, cause: str) -> None:
        self._fault = self._fault or self._halt(reason, cause)

    def _halt(self, reason: Reason, cause: str) -> Halt:
        return Halt(reason, f"{self.topic}: {cause}")
