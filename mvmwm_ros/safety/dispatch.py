"""Which of the operators' requests the supervisor gets, and for how long their jobs may run.

Each service has a queue of its own, so requests are heard in any order. A `stop` must beat all that
were sent before it, and the job of a command such as `mvmwm trial` must end with that command.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from mvmwm_ros.safety.motion import Clock
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.supervisor import Supervisor

JOBS = ("start", "home", "release", "recover", "test_motion")

SETTLE = 0.1
"""Seconds that a job's request or a `stop` waits for its answer, while others on their way arrive.
The arm stops at once."""
LONGEST_DELAY = 20.0
"""Seconds by which a request can be late. Fast DDS forgets a sender that is silent for longer."""
OPERATOR_TIMEOUT = 0.5
"""Seconds without a heartbeat that halt an attended job."""
FIRST_BEAT_TIMEOUT = 5.0
"""Seconds that an attended job waits, without moving, for its first heartbeat."""
VETO_TIMEOUT = 1.0
"""Seconds for which a veto holds, so that one from a node that has died holds up nothing."""
_LONGEST_TICK = 0.03
"""The rest of a longer pause is this node's own stall, in which it could hear nobody."""


@dataclass(frozen=True)
class Request:
    service: str
    sent: float
    """On the sender's wall clock, which may be another machine's."""
    heard: float
    """On this machine's wall clock."""
    answer: Callable[[bool, str], bool]
    """Takes the success and the message, and says whether they could be sent."""
    attended: bool = False
    """The job moves only while its sender's heartbeats name it. Before the first, that sender asks
    `since_stop`, so no stamps need to be compared."""

    @property
    def lag(self) -> float:
        """Its time on the way, plus the difference between the two clocks."""
        return self.heard - self.sent

    def may_precede(self, stop: "Request") -> bool:
        """Whether it could have been sent before `stop`, though it was heard after its answer."""
        if min(abs(self.lag), abs(self.lag - stop.lag)) < SETTLE:
            return False  # It came straight here, by our clock or by that of the stop's sender.
        third_clock = self.lag < min(0, stop.lag)
        return third_clock or self.sent <= max(stop.sent, stop.heard)


@dataclass
class _Attended:
    job: str
    deadline: float
    confirmed: bool = False


class Dispatcher:
    """`hear` all waiting requests before each `tick`, which ticks the supervisor too."""

    def __init__(self, supervisor: Supervisor, clock: Clock = time.monotonic) -> None:
        self._supervisor, self._clock = supervisor, clock
        self._awake, self._ticked_at, self._stopped_at = 0.0, clock(), -math.inf
        self._waiting: list[tuple[Request, float]] = []
        self._stops: deque[tuple[Request, float]] = deque()
        self._attended: _Attended | None = None
        self._veto, self._veto_ends = "", 0.0

    def hear(self, request: Request) -> None:
        if request.service == "stop":
            self._supervisor.stop()
            self._stopped_at = self._clock()
            self._stops.append((request, self._awake))
        is_question = request.service not in (*JOBS, "stop")
        self._waiting.append((request, self._awake + (0 if is_question else SETTLE)))

    def beat(self, job: str) -> None:
        if self._attended and self._attended.job == job:
            self._attended = _Attended(job, self._awake + OPERATOR_TIMEOUT, confirmed=True)

    def veto(self, cause: str) -> None:
        """Refuse to start an episode. One that is running goes on."""
        self._veto, self._veto_ends = cause, self._awake + VETO_TIMEOUT

    def tick(self) -> None:
        now = self._clock()
        self._awake += min(now - self._ticked_at, _LONGEST_TICK)
        self._ticked_at = now
        while self._stops and self._awake - self._stops[0][1] > LONGEST_DELAY:
            self._stops.popleft()

        waiting, self._waiting = self._waiting, []
        stopping = any(request.service == "stop" for request, _ in waiting)
        for request, due in waiting:
            if stopping and request.service in JOBS:
                request.answer(False, f"{Reason.STOPPED}: `stop` was called, and it comes first")
            elif self._awake >= due:
                self._serve(request)
            else:
                self._waiting.append((request, due))

        attended = self._attended
        if attended and self._awake > attended.deadline:
            self._supervisor.halt(Halt(Reason.STOPPED, "the command that began this job is silent"))
        elif not attended or attended.confirmed:
            self._supervisor.tick()

    def _serve(self, request: Request) -> None:
        if request.service == "since_stop":
            request.answer(True, str(self._clock() - self._stopped_at))
            return
        try:
            if request.service in ("start", "check_start") and self._awake < self._veto_ends:
                raise Halt(Reason.NOT_READY, self._veto)
            if request.service in JOBS:
                self._begin(request)
            elif request.service == "check_start":
                self._supervisor.check_start()
        except Halt as refusal:
            request.answer(False, str(refusal))
            return
        if not request.answer(True, self._supervisor.status.job) and request.service in JOBS:
            self._supervisor.halt(Halt(Reason.STOPPED, "the caller could not be answered"))

    def _begin(self, request: Request) -> None:
        if not request.attended and any(request.may_precede(stop) for stop, _ in self._stops):
            raise Halt(
                Reason.STOPPED,
                "this request may have been sent before the last `stop`; call again. "
                "If it came from another machine, synchronise that machine's clock with this one's",
            )
        getattr(self._supervisor, request.service)()
        job, deadline = self._supervisor.status.job, self._awake + FIRST_BEAT_TIMEOUT
        self._attended = _Attended(job, deadline) if request.attended else None
