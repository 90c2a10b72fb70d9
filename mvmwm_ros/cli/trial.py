"""`mvmwm trial`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import MvmwmError
from mvmwm_core.files import check_output
from mvmwm_ros.cli.options import GraphOptions
from mvmwm_ros.cli.questions import Questions
from mvmwm_ros.safety.protocol import ArmStatus
from mvmwm_ros.series import Attempt, Series

if TYPE_CHECKING:
    from mvmwm_ros.remote import Remote

Ask = Callable[[str], str]

_PATIENCE = 3.0
_CATCH_UP = 0.2
"""Seconds in which to read the statuses that came while a question was open."""


@dataclass(frozen=True, kw_only=True)
class Trial(GraphOptions):
    """Run and score episodes at the robot. Stop at any time; the same command goes on."""

    out: Path = Path("trial.json")
    viewpoints: Annotated[int, Meta(ge=1, le=100)] = 3
    positions: Annotated[int, Meta(ge=1, le=1000)] = 20
    """Of the object, the same ones for each viewpoint."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Trial, "trial", arguments)
    if not options.out.exists():
        check_output(options.out, ".json")

    from mvmwm_ros.cli.connect import connect

    with connect(options) as remote:
        assert remote.policy is not None
        policy = remote.policy.fingerprint
        series = Series(viewpoints=options.viewpoints, positions=options.positions, policy=policy)
        series = series.resume(options.out)
        series.save(options.out)
        try:
            _run(remote, series, options.out, Questions().ask)
        except EOFError:
            print()
        finally:
            left = len(series.remaining())
            print(*series.summary(), f"{left} to go; the results are in {options.out}", sep="\n")
    return 0


def _run(remote: "Remote", series: Series, out: Path, ask: Ask) -> None:
    def ask_to_move(question: str) -> None:
        ask(question)
        remote.asked_at = time.monotonic()

    placed = None
    while remaining := series.remaining():
        viewpoint, position = remaining[0]
        if viewpoint != placed:
            ask(f"Put the camera at viewpoint {viewpoint}, then press Enter. ")
            placed = viewpoint
        ask_to_move(f"Put the object at position {position} and stand clear. Enter moves the arm. ")
        try:
            status = _episode(remote, series.policy)
        except MvmwmError as error:
            print(f"Not scored: {error}")
        else:
            print(f"{status.reason}: {status.detail}")
            if (success := _verdict(status.state == "done", ask)) is not None:
                attempt = Attempt(
                    viewpoint, position, success, status.job, status.reason, status.steps
                )
                series.attempts.append(attempt)
                _save(series, out, ask)
        ask_to_move("Take hold of anything in the gripper. Enter opens it. ")
        try:
            remote.run("release", _PATIENCE)
        except MvmwmError as error:
            print(error)


def _episode(remote: "Remote", policy: str) -> ArmStatus:
    """The graph may have been launched again since the last one, or during this one."""

    def check_policy() -> None:
        assert remote.policy is not None
        if remote.policy.fingerprint != policy:
            raise MvmwmError(
                f"this trial is of the policy {policy}, and the graph now runs "
                f"{remote.policy.fingerprint}; launch it with the first, or end with Ctrl-C and "
                "choose another --out"
            )

    remote.wait(lambda: False, _CATCH_UP)
    check_policy()
    status = remote.run("start", _PATIENCE)
    check_policy()
    return status


def _save(series: Series, out: Path, ask: Ask) -> None:
    """An attempt at the robot is too dear to lose to a full disk."""
    while True:
        try:
            return series.save(out)
        except OSError as error:
            ask(f"Not saved: {error}. Mend that, then press Enter. ")


def _verdict(done: bool, ask: Ask) -> bool | None:
    """None means that the attempt doesn't count."""
    answers = {"": done, "y": True, "yes": True, "n": False, "no": False, "r": None}
    question = f"Did it succeed? {'[Y]/n' if done else 'y/[N]'}, or r to repeat it: "
    while (answer := ask(question).lower()) not in answers:
        pass
    return answers[answer]
