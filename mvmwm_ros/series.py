"""A scored series of episodes at the robot, saved after each."""

from pathlib import Path
from typing import Literal

import msgspec

from mvmwm_core.errors import MvmwmError
from mvmwm_core.files import write_whole
from mvmwm_core.scores import describe


class Attempt(msgspec.Struct, frozen=True):
    viewpoint: int
    position: int
    success: bool
    """As the operator judged it."""
    episode: str
    """The name of its recording."""
    reason: str
    steps: int


class Series(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format_version: Literal[1] = 1
    viewpoints: int
    positions: int
    policy: str
    """A checksum of its networks."""
    attempts: list[Attempt] = []

    def resume(self, path: Path) -> "Series":
        """The series stored at `path` if there is one, which must have this one's plan."""
        if not path.exists():
            return self
        try:
            stored = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Series)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise MvmwmError(f"{path} is not a series that this release reads: {error}") from error
        for key in ("viewpoints", "positions", "policy"):
            if (was := getattr(stored, key)) != getattr(self, key):
                raise MvmwmError(
                    f"{path} was started with {key} {was}, not {getattr(self, key)}; "
                    "go back to that, or choose another --out"
                )
        return stored

    def save(self, path: Path) -> None:
        write_whole(path, msgspec.json.format(msgspec.json.encode(self)))

    def remaining(self) -> list[tuple[int, int]]:
        """Viewpoints and positions, counted from 1."""
        done = {(attempt.viewpoint, attempt.position) for attempt in self.attempts}
        plan = ((v + 1, p + 1) for v in range(self.viewpoints) for p in range(self.positions))
        return [pair for pair in plan if pair not in done]

    def summary(self) -> list[str]:
        groups = {
            f"viewpoint {number}": [a.success for a in self.attempts if a.viewpoint == number]
            for number in range(1, self.viewpoints + 1)
        } | {"all": [attempt.success for attempt in self.attempts]}
        return [f"{name}: {describe(sum(got), len(got))}" for name, got in groups.items() if got]
