"""Turns what is drawn from replay into the learner's batches."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mvmwm_core.learning.batch import Batch
from mvmwm_core.learning.learner import Learner
from sim_training.config import TrainConfig
from sim_training.replay import Replay, Segment, Stored, sample_clips, sample_sequences
from sim_training.rollout import Episode


class Batches:
    def __init__(
        self, config: TrainConfig, replay: Replay, learner: Learner, rng: np.random.Generator
    ) -> None:
        self._config, self._replay, self._learner, self._rng = config, replay, learner, rng
        self._features: dict[Stored, Tensor] = {}

    def clips(self) -> Batch:
        config = self._config.autoencoder
        clips = sample_clips(self._replay.episodes, config.batch, config.clip_length, self._rng)
        rows = self._replay.rows(clips)
        rows["pictures"] = np.concatenate([self._replay.pictures(clip) for clip in clips])
        return self._shaped(rows, config.clip_length)

    def sequences(self, pretraining: bool) -> Batch:
        """Sequences from all episodes, then from the demos, which are the ones cloned.

        As in the authors' code, the two kinds swap their numbers while pretraining.
        """
        config, replay, length = self._config, self._replay, self._config.batch.length
        plain, expert = config.batch.sequences, config.batch.expert_sequences
        if pretraining and expert:
            plain, expert = expert, plain
        segments = sample_sequences(replay.episodes, plain, length, self._rng)
        segments += sample_sequences(replay.demos, expert, length, self._rng)
        rows = replay.rows(segments)
        rows["clone"] = (np.arange(len(rows["reward"])) >= plain * length) | config.demos.relabel
        if config.schedule.freeze_autoencoder:
            tokens = self._cached_tokens(segments).unflatten(0, (-1, length))
            return self._shaped(rows, length) | {"tokens": tokens.to(self._learner.device)}
        views = self._learner.agent.spaces.control_views
        rows["pictures"] = np.concatenate([replay.pictures(s)[:, :views] for s in segments])
        batch = self._shaped(rows, length)
        return batch | {"tokens": self._learner.encode(batch.pop("pictures"))}

    def _cached_tokens(self, segments: Sequence[Segment]) -> Tensor:
        """Random cameras are alike, so each segment is seen through any one of them. An episode
        keeps the one augmentation of each camera that it was encoded with."""
        parts = []
        for episode, start, stop in segments:
            if episode not in self._features:
                pictures = torch.from_numpy(
                    self._replay.pictures(Segment(episode, 0, episode.rows))
                )
                by_view = pictures.to(self._learner.device).transpose(0, 1).unsqueeze(2)
                self._features[episode] = self._learner.encode(by_view).half().cpu()
            features = self._features[episode]
            parts.append(features[self._rng.integers(len(features)), start:stop])
        return torch.cat(parts)

    def _shaped(self, rows: Episode, length: int) -> Batch:
        return {
            key: torch.from_numpy(column).unflatten(0, (-1, length)).to(self._learner.device)
            for key, column in rows.items()
        }
