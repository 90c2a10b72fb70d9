"""The training loop. Each phase works from what the run has stored, so starting is resuming."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NoReturn

import numpy as np
import torch
from tqdm import tqdm

from mvmwm_core.learning.learner import Learner
from sim_training.demos import demo_source
from sim_training.distributed import DistributedContext
from sim_training.envs.parallel import Envs, vector_env
from sim_training.envs.seeds import Split
from sim_training.loop.agent_policy import AgentPolicy
from sim_training.loop.batches import Batches
from sim_training.loop.checkpointing import CheckpointManager
from sim_training.loop.updater import Updater
from sim_training.progress import progress_bar
from sim_training.rollout.episodes import Finished, Steps, roll_out, roll_out_in
from sim_training.rollout.policies import RandomPolicy
from sim_training.rollout.statistics import EpisodeStatistics, write_video
from sim_training.storage.replay import Replay, Source
from sim_training.storage.resuming import make_room_for_policy
from sim_training.storage.run import Run

_EPISODES_PER_ROW = {"success_rate": 32, "mean_return": 1}
"""A row of metrics sums up this many episodes. One return says more than one success."""
_log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, run: Run, learner: Learner, checkpoints: CheckpointManager) -> None:
        self._run, self._config, self._learner = run, run.config, learner
        self._checkpoints, self._ranks = checkpoints, checkpoints.ranks
        self._simulators = self._ranks.share(run.config.env.count)
        # From the seed, or the checkpoint's random state, each rank goes its own way.
        self._rng = np.random.default_rng([int(torch.randint(2**62, ())), self._ranks.rank])
        torch.manual_seed(int(self._rng.integers(2**62)))
        self.replay = Replay(run.subfolder("episodes"), self._ranks)
        self._batches = Batches(run.config, self.replay, learner, self._rng)
        self._updater = Updater(run, learner, self._batches, checkpoints)
        self._ranks.barrier()  # Every rank has counted the same episodes before any adds one.

    def train(self) -> None:
        with closing(self._checkpoints.metrics), closing(self._batches):
            if not self._checkpoints.progress.exported:
                self._collect_demos()
                self._pretrain_encoder()
                self._pretrain_control()
                self._learn_online()
            if self._ranks.is_main:
                self._export()

    def _collect_demos(self) -> None:
        config, source = self._config, demo_source(self._config)
        numbers = source.prepare(self._run, self._ranks, self._checkpoints.maybe_checkpoint)
        demonstrate = partial(source.episodes, self._run, simulators=self._simulators)
        self._fill("still", range(config.demos.stills), partial(demonstrate, Split.STILL))
        self._fill("demo", numbers, partial(demonstrate, Split.DEMO))
        policy, spec = RandomPolicy(self._rng, self._run.record.spaces), self._run.env_spec()
        explore = partial(roll_out_in, spec, self._simulators, policy, Split.RANDOM, config.seed)
        self._fill("random", range(config.schedule.random_episodes), explore)

    def _pretrain_encoder(self) -> None:
        updater, due = self._updater, self._config.encoder_updates(0)
        with self._bar("2/5 autoencoder", due, "updates", updater.encoder_updates) as bar:
            while updater.encoder_updates < due:
                updater.update_encoder()
                bar.update()

    def _pretrain_control(self) -> None:
        updater, due = self._updater, self._config.control_updates(0)
        with self._bar("3/5 world model", due, "updates", updater.control_updates) as bar:
            while updater.control_updates < due:
                updater.update_control()
                bar.update()

    def _learn_online(self) -> None:
        """Act and learn by turns. The updates that are due run while the simulators step."""
        config, total = self._config, self._config.schedule.steps
        if not total:
            return
        played = [episode for episode in self.replay.found if episode.source == "policy"]
        steps = min(sum(episode.rows - 1 for episode in played), total)
        numbers = itertools.count(max((episode.number + 1 for episode in played), default=0))
        spec, statistics = self._run.env_spec(), EpisodeStatistics()
        with (
            vector_env(spec, self._simulators) as envs,
            vector_env(spec.for_evaluation(), self._simulators) as evaluation_envs,
            self._bar("4/5 policy", total, "steps", steps) as bar,
        ):
            policy = AgentPolicy(self._learner, self._simulators, explore=True)
            ours, update = filter(self._ranks.owns, numbers), lambda: self._make_due_updates(steps)
            rollout = roll_out(envs, policy, Split.TRAIN, config.seed, ours, meanwhile=update)
            collected = self._store("policy", rollout)
            while True:
                if self._checkpoints.progress.evaluations <= steps // config.evaluation.every:
                    self._make_due_updates(steps)
                    bar.set_postfix_str(self._evaluate(evaluation_envs, steps))
                if steps == total:
                    break
                statistics.add(next(collected))
                taken = min(self._simulators * self._ranks.world_size, total - steps)
                steps += taken
                bar.update(taken)
                if len(statistics.outcomes) >= _EPISODES_PER_ROW[spec.metric]:
                    self._checkpoints.metrics.write("train", steps, statistics.means())
                    statistics = EpisodeStatistics()
            self._make_due_updates(total)

    def _make_due_updates(self, steps: int) -> None:
        """Make the updates that are due after this many steps, in the order that they fell due."""
        config, updater = self._config, self._updater
        made_online = updater.control_updates - config.control_updates(0)
        for step in range(made_online * config.schedule.steps_per_update, steps + 1):
            while updater.encoder_updates < config.encoder_updates(step):
                updater.update_encoder()
            while updater.control_updates < config.control_updates(step):
                updater.update_control()

    def _evaluate(self, envs: Envs, steps: int) -> str:
        """Measure the policy without exploring, and return its score for the progress bar."""
        config, ranks, checkpoints = self._config, self._ranks, self._checkpoints
        policy = AgentPolicy(self._learner, envs.num_envs, explore=False)
        numbers = filter(ranks.owns, range(config.evaluation.episodes))
        rollout = ranks.in_step(roll_out(envs, policy, Split.VALIDATION, config.seed, numbers))
        statistics = EpisodeStatistics.of(rollout, lambda _: checkpoints.maybe_checkpoint())
        means = statistics.means(ranks.sum)
        if ranks.is_main:
            write_video(self._run.subfolder("videos") / f"{steps:07d}.mp4", statistics.videos)
        checkpoints.metrics.write("evaluation", steps, means)
        checkpoints.progress.evaluations = steps // config.evaluation.every + 1
        return f"{(metric := config.env_spec().metric)}={means[metric]:.3g}"

    def _export(self) -> None:
        from sim_training.exporting.bundling import export_run  # ONNX takes a second to load.

        run, checkpoints = self._run, self._checkpoints
        checkpoints.ranks = DistributedContext()  # The other ranks have ended.
        checkpoints.save()
        make_room_for_policy(run)
        with self._bar("5/5 export", run.config.evaluation.final_episodes, "episodes") as bar:

            def on_step(finished: Finished) -> None:
                bar.update(len(finished))
                checkpoints.maybe_checkpoint()

            result = export_run(run, run.policy, on_step)
        if result.outcomes and not checkpoints.progress.exported:
            checkpoints.metrics.write("export", run.config.schedule.steps, result.means())
        checkpoints.progress.exported = True
        checkpoints.save()
        _log.info("wrote %s after %.1f minutes; %s", run.policy, checkpoints.seconds() / 60, result)

    def _fill(
        self, source: Source, numbers: Sequence[int], play: Callable[[Iterable[int]], Steps]
    ) -> None:
        """Have `play` make those of the numbered episodes that replay still lacks."""
        stored = {episode.number for episode in self.replay.found if episode.source == source}
        if not (missing := sorted(set(numbers) - stored)):
            return
        with (
            closing(play(filter(self._ranks.owns, missing))) as rollout,
            self._bar(f"1/5 {source} episodes", len(numbers), "episodes", len(stored)) as bar,
        ):
            for finished in self._store(source, rollout):
                bar.update(int(self._ranks.sum([len(finished)])[0]))

    def _store(self, source: Source, rollout: Iterable[Finished]) -> Iterator[Finished]:
        """Pass a rollout's steps on, once the episodes that they finished are in replay."""
        for finished in self._ranks.in_step(rollout):
            for number, episode in finished:
                self.replay.add(source, number, episode)
            self._checkpoints.maybe_checkpoint()
            yield finished

    def _bar(self, label: str, total: int, unit: str, done: int = 0) -> "tqdm[NoReturn]":
        return progress_bar(label, total, unit, done, shown=self._ranks.is_main)
