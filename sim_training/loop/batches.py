"""Turns what is drawn from replay into the learner's batches, one batch ahead."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from mvmwm_core.episodes import Column, batch_columns
from mvmwm_core.learning.learner import Learner
from mvmwm_core.models.batch import Batch
from sim_training.envs.setups import RANDOM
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
        self._share = replay.ranks.share
        self._reader = ThreadPoolExecutor(1, "replay")
        self._ahead: dict[object, Future[Batch]] = {}
        self._cache: deque[Batch] = deque(maxlen=config.batch.cached)
        self._uses_left = 0
        spaces, encoder = learner.agent.spaces, config.encoder
        weights = {"reward": 1, "state": encoder.state_weight, "keypoints": encoder.keypoint_weight}
        labels = [label for label, weight in weights.items() if weight]
        self._clip_columns = batch_columns(spaces, spaces.views, labels, encoder.keypoints)
        labels = ["reward", "expert", *(["state"] if config.world_model.state_weight else [])]
        self._sequence_columns = batch_columns(spaces, spaces.control_views, labels)

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def clips(self) -> Batch:
        return self._next("clips", self._draw_clips)

    def sequences(self, pretraining: bool) -> Batch:
        """Draw sequences from all episodes, then from the demos, with their frozen features.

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
        ages = self._rng.integers(len(self._cache), size=len(self._cache[0]["tokens"]))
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
        episodes, (length, gap) = self._replay.stills or self._replay.episodes, self._config.clip
        count = self._share(self._config.encoder.batch)
        if gap:
            clips = sample_pairs(episodes, count, gap, self._rng)
        else:
            clips = sample_clips(episodes, count, length, self._rng)
        return partial(self._load, clips, self._clip_columns, (count, length))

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
        views = self._rng.integers(choices, size=len(segments)).tolist()
        segments = [s._replace(first_view=view) for s, view in zip(segments, views, strict=True)]
        demos, shape = self._config.demos, (plain + expert, config.length)
        clones_all = demos.relabel or self._config.learner == "bc"
        uncloned = (0 if clones_all else plain) if demos.clone else plain + expert
        return partial(self._load, segments, self._sequence_columns, shape, uncloned)

    def _load(
        self,
        segments: list[Segment],
        columns: dict[str, Column],
        shape: tuple[int, int],
        uncloned: int = 0,
    ) -> Batch:
        """Read a batch of this `shape`, whose first `uncloned` sequences hide their expert."""
        rows, device = shape[0] * shape[1], self._learner.device
        batch = {name: _allocate(rows, column, device) for name, column in columns.items()}
        self._replay.read(segments, {name: tensor.numpy() for name, tensor in batch.items()})
        batch = {name: tensor.unflatten(0, shape) for name, tensor in batch.items()}
        if uncloned:
            batch["has_expert"][:uncloned] = False
        return batch


def _allocate(rows: int, column: Column, device: torch.device) -> torch.Tensor:
    """For a GPU the memory is pinned, so that nothing waits while it is copied there."""
    shape, dtype = (rows, *column.row_shape), np.dtype(column.dtype)
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, dtype))
    with torch.cuda.device(device):
        return torch.empty(shape, dtype=getattr(torch, dtype.name), pin_memory=True)
