"""Finished episodes on disk, one file each, and the sequences and clips drawn from them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mvmwm_core.errors import RunError
from mvmwm_core.files import write_whole
from sim_training.rollout import Array, Episode

Source = Literal["demo", "random", "policy"]
"""Who played an episode."""

_NAME = re.compile(rf"({'|'.join(get_args(Source))})-(\d+)-(\d+)\.safetensors")
_SMALL = ("action", "reward", "terminal", "expert", "state", "keypoints")


class Stored(NamedTuple):
    """An episode's file name says all this, so that opening a replay reads no file."""

    source: str
    number: int
    rows: int

    @property
    def name(self) -> str:
        return f"{self.source}-{self.number:07d}-{self.rows}.safetensors"


class Segment(NamedTuple):
    episode: Stored
    start: int
    stop: int


class Replay:
    """Nothing is evicted. Pictures stay on disk as uint8; the page cache holds what fits."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        names = (_NAME.fullmatch(path.name) for path in sorted(folder.iterdir()))
        self.episodes = [Stored(m[1], int(m[2]), int(m[3])) for m in names if m]
        self.demos = self.of("demo")
        """The expert buffer; its episodes are in the main one too."""
        self._small: dict[Stored, Episode] = {}

    def of(self, source: Source) -> list[Stored]:
        return [episode for episode in self.episodes if episode.source == source]

    def add(self, source: Source, number: int, episode: Episode) -> None:
        stored = Stored(source, number, len(episode["reward"]))
        write_whole(self._folder / stored.name, save(episode))
        self.episodes.append(stored)
        if source == "demo":
            self.demos.append(stored)

    def pictures(self, segment: Segment) -> Array:
        return self._read(segment, ["pictures"])["pictures"]

    def rows(self, segments: Sequence[Segment]) -> Episode:
        """The segments end to end, without their pictures. Each starts with `is_first`."""
        for episode in {segment.episode for segment in segments} - self._small.keys():
            self._small[episode] = self._read(Segment(episode, 0, episode.rows), _SMALL)
        rows = {
            key: np.concatenate([self._small[episode][key][a:b] for episode, a, b in segments])
            for key in _SMALL
        }
        return rows | {"is_first": np.concatenate([np.arange(b - a) == 0 for _, a, b in segments])}

    def _read(self, segment: Segment, keys: Sequence[str]) -> Episode:
        path = self._folder / segment.episode.name
        try:
            with safe_open(path, "numpy") as file:
                return {key: file.get_slice(key)[segment.start : segment.stop] for key in keys}
        except SafetensorError as error:
            raise RunError(
                f"the episode {path} is damaged ({error}); delete it to go on"
            ) from error


def sample_sequences(
    episodes: Sequence[Stored], count: int, length: int, rng: np.random.Generator
) -> list[Segment]:
    """Segments that, end to end, fill `count` sequences, and never run from one into the next.

    Episodes are drawn uniformly, whatever their length, so short ones need no padding. As in the
    paper, an episode's last possible start is twice as likely as any other.
    """
    segments: list[Segment] = []
    filled = 0
    while filled < count * length:
        episode = episodes[int(rng.integers(len(episodes)))]
        last = max(0, episode.rows - length)
        start = min(int(rng.integers(last + 2)), last)
        stop = min(start + length, episode.rows)
        while start < stop and filled < count * length:
            taken = min(stop - start, length - filled % length)
            segments.append(Segment(episode, start, start + taken))
            start, filled = start + taken, filled + taken
    return segments


def sample_clips(
    episodes: Sequence[Stored], count: int, length: int, rng: np.random.Generator
) -> list[Segment]:
    """Runs of consecutive frames, each within one episode."""
    if not any(episode.rows >= length for episode in episodes):
        raise RunError(f"no episode is as long as a clip of {length} frames")
    clips: list[Segment] = []
    while len(clips) < count:
        episode = episodes[int(rng.integers(len(episodes)))]
        if episode.rows >= length:
            start = int(rng.integers(episode.rows - length + 1))
            clips.append(Segment(episode, start, start + length))
    return clips
