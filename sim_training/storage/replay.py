"""Finished episodes on disk, one file each, and the sequences and clips drawn from them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from safetensors.numpy import save

from mvmwm_core.episodes import Episode
from mvmwm_core.errors import RunError
from mvmwm_core.files import write_whole
from sim_training.distributed import DistributedContext
from sim_training.storage.episode_file import EpisodeFile

Source = Literal["still", "demo", "random", "policy"]
"""This says who played an episode. Stills are demos whose frames don't belong together."""

_NAME = re.compile(rf"({'|'.join(get_args(Source))})-(\d+)-(\d+)\.safetensors")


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
    first_view: int = 0


class Replay:
    """Nothing is evicted, and no row is kept in memory: the page cache holds what fits."""

    def __init__(self, folder: Path, ranks: DistributedContext) -> None:
        self._folder, self.ranks = folder, ranks
        self._file = cache(lambda episode: EpisodeFile(folder / episode.name))
        names = map(_NAME.fullmatch, sorted(os.listdir(folder)))
        self.found = [Stored(m[1], int(m[2]), int(m[3])) for m in names if m]
        """These are all ranks' episodes, as they were on opening."""
        self.episodes: list[Stored] = []
        """These are this rank's episodes, other than its stills."""
        self.demos: list[Stored] = []
        """This is the expert buffer. Its episodes are in the main one too."""
        self.stills: list[Stored] = []
        for episode in self.found:
            if ranks.owns(episode.number):
                self._list(episode)

    def add(self, source: Source, number: int, episode: Episode) -> None:
        stored = Stored(source, number, len(episode["pictures"]))
        write_whole(self._folder / stored.name, save(episode))
        self._list(stored)

    def read(self, segments: Sequence[Segment], rows: Episode) -> None:
        """Fill the columns of `rows` with the segments end to end, each marked by `is_first`."""
        stored, filled = {name: rows[name] for name in rows if name != "is_first"}, 0
        rows["is_first"][:] = False
        for episode, start, stop, first_view in segments:
            part = slice(filled, filled + stop - start)
            self._file(episode).read(start, first_view, {k: v[part] for k, v in stored.items()})
            rows["is_first"][filled], filled = True, part.stop

    def _list(self, episode: Stored) -> None:
        (self.stills if episode.source == "still" else self.episodes).append(episode)
        if episode.source == "demo":
            self.demos.append(episode)


def sample_sequences(
    episodes: Sequence[Stored], count: int, length: int, rng: np.random.Generator
) -> list[Segment]:
    """Draw segments that, end to end, fill `count` sequences, and never run into the next one.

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
    """Draw runs of consecutive frames, each within one episode."""
    clips = []
    for episode in _long_enough(episodes, count, length, rng):
        start = int(rng.integers(episode.rows - length + 1))
        clips.append(Segment(episode, start, start + length))
    return clips


def sample_pairs(
    episodes: Sequence[Stored], count: int, gap: int, rng: np.random.Generator
) -> list[Segment]:
    """Draw single frames, each two of one episode and at least `gap` steps apart."""
    frames = []
    for episode in _long_enough(episodes, count, gap + 1, rng):
        first, second = sorted(rng.choice(episode.rows - gap + 1, 2, replace=False).tolist())
        frames += [Segment(episode, row, row + 1) for row in (first, second + gap - 1)]
    return frames


def _long_enough(
    episodes: Sequence[Stored], count: int, rows: int, rng: np.random.Generator
) -> Iterator[Stored]:
    if not any(episode.rows >= rows for episode in episodes):
        raise RunError(f"no episode is as long as a clip of {rows} frames")
    while count:
        episode = episodes[int(rng.integers(len(episodes)))]
        if episode.rows >= rows:
            count -= 1
            yield episode
