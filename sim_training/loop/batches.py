"""Turns what is drawn from replay into the learner's batches, one batch ahead."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch

from mvmwm_core.learning.batch import Batch
from mvmwm_core.learning.learner import Learner
from sim_training.envs.setups import RANDOM
from sim_training.playing.rollout import Array, Episode
from sim_training.settings.config import TrainConfig
from sim_training.storage.replay import (
    Replay,
    Segment,
    sample_clips,
    sample_pairs,
    sample_sequences,
)

_Load = Callable[[], Batch]


class Batches:
    """Draws happen in the caller's thread, so that a seed repeats; reading happens in another."""

    def __init__(
        self, config: TrainConfig, replay: Replay, learner: Learner, rng: np.random.Generator
    ) -> None:
        self._config, self._replay, self._learner, self._rng = config, replay, learner, rng
        self._share = replay.team.share
        self._reader = ThreadPoolExecutor(1, "replay")
        self._ahead: dict[object, Future[Batch]] = {}
        self._cache: deque[Batch] = deque(maxlen=config.batch.cached)
        self._uses_left = 0

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def clips(self) -> Batch:
        return self._next("clips", self._draw_clips)

    def sequences(self, pretraining: bool) -> Batch:
        """Sequences from all episodes, then from the demos, with their frozen features.

        Every `reuse`-th call encodes a new batch. Each sequence then comes from any of the last
        `cached` of those, so time and memory don't grow with the replay.
        """
        if not self._uses_left:
            batch = self._next(pretraining, partial(self._draw_sequences, pretraining))
            batch["tokens"] = self._learner.encode(batch.pop("pictures"))
            self._cache.append(batch)
            self._uses_left = self._config.batch.reuse
        self._uses_left -= 1
        if len(self._cache) == 1:
            return self._cache[0]
        ages = self._rng.integers(len(self._cache), size=len(self._cache[0]["reward"]))
        return {
            key: torch.stack([self._cache[age][key][row] for row, age in enumerate(ages)])
            for key in self._cache[0]
        }

    def forget(self) -> None:
        """Drop the cached features, for fear that they are what is wrong."""
        self._cache.clear()
        self._uses_left = 0

    def _next(self, kind: object, draw: Callable[[], _Load]) -> Batch:
        batch = (self._ahead.get(kind) or self._reader.submit(draw())).result()
        self._ahead[kind] = self._reader.submit(draw())
        return {k: v.to(self._learner.device, non_blocking=True) for k, v in batch.items()}

    def _draw_clips(self) -> _Load:
        config, episodes = self._config, self._replay.stills or self._replay.episodes
        count, length = self._share(config.autoencoder.batch), config.autoencoder.clip_length
        if config.method == "tcn":
            clips, length = sample_pairs(episodes, count, config.tcn.gap, self._rng), 2
        else:
            clips = sample_clips(episodes, count, length, self._rng)
        return partial(self._load, clips, length, [slice(None)] * len(clips), {})

    def _draw_sequences(self, pretraining: bool) -> _Load:
        """As in the authors' code, the two kinds swap their numbers while pretraining."""
        config, replay, spaces = self._config.batch, self._replay, self._learner.agent.spaces
        plain, expert = map(self._share, (config.sequences, config.expert_sequences))
        if pretraining and expert:
            plain, expert = expert, plain
        segments = sample_sequences(replay.episodes, plain, config.length, self._rng)
        segments += sample_sequences(replay.demos, expert, config.length, self._rng)
        alike = set(self._config.all_cameras) == {RANDOM}
        choices = spaces.views - spaces.control_views + 1 if config.any_camera and alike else 1
        firsts = self._rng.integers(choices, size=len(segments)).tolist()
        views = [slice(first, first + spaces.control_views) for first in firsts]
        row = np.arange((plain + expert) * config.length)
        demos = self._config.demos
        clone = ((row >= plain * config.length) | demos.relabel) & demos.clone
        return partial(self._load, segments, config.length, views, {"clone": clone})

    def _load(
        self, segments: list[Segment], length: int, views: list[slice], extra: Episode
    ) -> Batch:
        memory = _Memory(self._learner.device)
        rows = self._replay.rows(segments, views, memory.allocate) | extra
        return {key: memory.tensor(rows[key]).unflatten(0, (-1, length)) for key in rows}


class _Memory:
    """For one batch. For a GPU it is pinned, so that nothing waits while it is copied there."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pinned: dict[int, torch.Tensor] = {}

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        if self._device.type == "cpu":
            return np.empty(shape, dtype)
        with torch.cuda.device(self._device):
            tensor = torch.empty(shape, dtype=getattr(torch, dtype.name), pin_memory=True)
        self._pinned[id(array := tensor.numpy())] = tensor
        return array

    def tensor(self, array: Array) -> torch.Tensor:
        """The very tensor that was pinned, which PyTorch does not reuse until it is copied."""
        return self._pinned.get(id(array), torch.from_numpy(array))
