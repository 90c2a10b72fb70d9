"""`mvmwm trial`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_ros.cli.options import GraphOptions
from mvmwm_ros.series import Attempt, Series

if TYPE_CHECKING:
    from mvmwm_ros.remote import Remote

_PATIENCE = 3.0


@dataclass(frozen=True, kw_only=True)
class Trial(GraphOptions):
    """Run and score episodes at the robot. Stop at any time; the same command goes on."""

    out: Path = Path("trial.json")
    viewpoints: Annotated[int, Meta(ge=1, le=100)] = 3
    positions: Annotated[int, Meta(ge=1, le=1000)] = 20
    """Of the object, the same ones for each viewpoint."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Trial, "trial", arguments)

    from mvmwm_ros.cli.connect import connect

    with connect(options) as remote:
        assert remote.policy is not None
        policy = Bundle.load(remote.policy.policy).fingerprint
        series = Series(viewpoints=options.viewpoints, positions=options.positions, policy=policy)
        series = series.resume(options.out)
        series.save(options.out)
        try:
            _run(remote, series, options.out)
        except EOFError:
            print()
        finally:
            left = len(series.remaining())
            print(*series.summary(), f"{left} to go; the results are in {options.out}", sep="\n")
    return 0


def _run(remote: "Remote", series: Series, out: Path) -> None:
    placed = None
    while remaining := series.remaining():
        viewpoint, position = remaining[0]
        if viewpoint != placed:
            input(f"Put the camera at viewpoint {viewpoint}, then press Enter. ")
            placed = viewpoint
        input(f"Put the object at position {position} and stand clear. Enter moves the arm. ")
        try:
            status = remote.run("start", _PATIENCE)
        except MvmwmError as error:
            print(f"Not scored: {error}")
        else:
            print(f"{status.reason}: {status.detail}")
            if (success := _verdict(status.state == "done")) is not None:
                attempt = Attempt(
                    viewpoint, position, success, status.job, status.reason, status.steps
                )
                series.attempts.append(attempt)
                _save(series, out)
        input("Take hold of anything in the gripper. Enter opens it. ")
        try:
            remote.run("release", _PATIENCE)
        except MvmwmError as error:
            print(error)


def _save(series: Series, out: Path) -> None:
    """An attempt at the robot is too dear to lose to a full disk."""
    while True:
        try:
            return series.save(out)
        except OSError as error:
            input(f"Not saved: {error}. Mend that, then press Enter. ")


def _verdict(done: bool) -> bool | None:
    """None means that the attempt doesn't count."""
    answers = {"": done, "y": True, "yes": True, "n": False, "no": False, "r": None}
    question = f"Did it succeed? {'[Y]/n' if done else 'y/[N]'}, or r to repeat it: "
    while (answer := input(question).strip().lower()) not in answers:
        pass
    return answers[answer]
