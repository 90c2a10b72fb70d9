"""The training loop. Each phase works from what the run has stored, so starting is resuming."""

import itertools
import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from typing import Any, Literal

import numpy as np
import torch
from gymnasium.vector import AsyncVectorEnv
from safetensors.torch import save

from mvmwm_core.errors import RunError
from mvmwm_core.files import write_whole
from mvmwm_core.learning.batch import Batch, Metrics
from mvmwm_core.learning.learner import Learner, NonFiniteError, Precision
from mvmwm_core.learning.representation import reconstruct
from mvmwm_core.models.agent import Agent
from mvmwm_core.scores import describe
from mvmwm_core.video import tile
from sim_training.agent_player import AgentPlayer
from sim_training.batches import Batches
from sim_training.checkpoints import Checkpoints, Progress
from sim_training.envs.registry import parallel_envs
from sim_training.envs.seeds import Split
from sim_training.evaluation import Tally, evaluate
from sim_training.exporting import export_run
from sim_training.metrics import MetricsLog
from sim_training.players import RandomPlayer, demonstrate
from sim_training.progress import progress_bar
from sim_training.replay import Replay, Source
from sim_training.rollout import Episode, Player, play
from sim_training.run import Run
from sim_training.stopping import StopRequest

Part = Literal["autoencoder", "world_model"]

_LOG_UPDATES = 50
_LOG_EPISODES = 32
_PICTURE_UPDATES = 1000
_MAX_SKIPPED = 10
_SPLITS = {"demo": Split.DEMO, "random": Split.RANDOM, "policy": Split.TRAIN}
_log = logging.getLogger(__name__)


class Trainer:
    def __init__(
        self,
        run: Run,
        device: torch.device,
        precision: Precision,
        checkpoint_seconds: float,
        stop: StopRequest,
    ) -> None:
        self._run, self._stop, self._checkpoint_seconds = run, stop, checkpoint_seconds
        self._config = config = run.record.config
        torch.manual_seed(config.seed)
        self._rng = np.random.default_rng(config.seed)
        self._agent = Agent(config, run.record.spaces).to(device)
        totals = config.schedule.all_autoencoder_updates, config.schedule.all_control_updates
        self._learner = Learner(self._agent, *totals, precision)
        self._replay = Replay(run.subfolder("episodes"))
        self._batches = Batches(config, self._replay, self._learner, self._rng)
        self._checkpoints = Checkpoints(run.subfolder("checkpoints"))
        self._progress = Progress()
        if checkpoint := self._checkpoints.load():
            tensors, self._progress = checkpoint
            self._learner.load_state_dict(tensors)
            self._rng.bit_generator.state = json.loads(self._progress.random_state)
        self._metrics = MetricsLog(run, self._progress.metrics_bytes)
        self._saved_at = time.monotonic()
        self._losses: dict[Part, list[Metrics]] = defaultdict(list)
        _log.info(
            "%s %s on %s in %s",
            "resuming" if self._replay.episodes else "starting",
            run.folder,
            device,
            "bfloat16" if self._learner.bfloat16 else "float32",
        )

    def train(self) -> None:
        demos, schedule = self._config.demos, self._config.schedule
        noise = demos.noise, demos.gripper_noise, demos.aim_noise
        with closing(self._metrics):
            self._prefill(
                "demo", demonstrate, demos.episodes, max_steps=demos.max_steps, demo_noise=noise
            )
            self._prefill("random", RandomPlayer(self._rng), schedule.random_episodes)
            self._pretrain("autoencoder", "2/5 autoencoder", schedule.autoencoder_updates)
            self._pretrain("world_model", "3/5 world model", schedule.control_updates)
            self._learn_online()
            self._export()

    def _prefill(self, source: Source, player: Player, episodes: int, **options: Any) -> None:
        stored = {episode.number for episode in self._replay.of(source)}
        if not (missing := sorted(set(range(episodes)) - stored)):
            return
        with (
            self._envs(**options) as envs,
            progress_bar(f"1/5 {source} episodes", episodes, "episodes", len(stored)) as bar,
        ):
            for finished in self._collect(envs, player, source, iter(missing)):
                bar.update(len(finished))

    def _pretrain(self, part: Part, label: str, updates: int) -> None:
        with progress_bar(label, updates, "updates", self._updates(part)) as bar:
            while self._updates(part) < updates:
                self._update(part, pretraining=True)
                bar.update()

    def _learn_online(self) -> None:
        """Every `steps_per_update` steps of the policy, update each part once."""
        config, schedule = self._config, self._config.schedule
        played = self._replay.of("policy")
        steps = sum(episode.rows - 1 for episode in played)
        if not schedule.steps or self._progress.exported:
            return
        numbers = itertools.count(max((episode.number + 1 for episode in played), default=0))
        player, tally = AgentPlayer(self._agent, config.env.count, explore=True), Tally()
        with (
            self._envs() as envs,
            self._envs(
                cameras=self._agent.spaces.control_views, max_steps=None, steps_after_success=0
            ) as evaluation_envs,
            progress_bar("4/5 policy", schedule.steps, "steps", min(steps, schedule.steps)) as bar,
        ):
            collected = self._collect(envs, player, "policy", numbers)
            while True:
                reached = min(steps, schedule.steps)
                self._catch_up(reached // schedule.steps_per_update)
                if self._progress.evaluations <= reached // config.evaluation.every:
                    success = self._evaluate(evaluation_envs, reached)
                    bar.set_postfix(success=f"{success:.0%}")
                if steps >= schedule.steps:
                    return
                for episode in next(collected).values():
                    tally.add(episode)
                steps += envs.num_envs
                bar.update(min(steps, schedule.steps) - reached)
                if len(tally.outcomes) >= _LOG_EPISODES:
                    self._metrics.write("train", steps, self._seconds, tally.means())
                    tally = Tally()

    def _catch_up(self, due: int) -> None:
        schedule = self._config.schedule
        while (done := self._updates("world_model") - schedule.control_updates) < due:
            behind = self._updates("autoencoder") - schedule.autoencoder_updates <= done
            if behind and not schedule.freeze_autoencoder:
                self._update("autoencoder", pretraining=False)
            self._update("world_model", pretraining=False)

    def _export(self) -> None:
        folder, episodes = self._run.folder / "policy", self._config.evaluation.final_episodes
        if self._progress.exported and folder.exists():
            _log.info("this run is finished; its policy is %s", folder)
            return
        self._save()
        with progress_bar("5/5 export", episodes, "episodes") as bar:

            def on_step(finished: int) -> None:
                bar.update(finished)
                self._pause()

            tally = export_run(self._run, folder, on_step)
        self._metrics.write("export", self._config.schedule.steps, self._seconds, tally.means())
        self._progress.exported = True
        self._save()
        result = describe(tally.successes, episodes)
        _log.info("wrote %s after %.1f minutes; %s", folder, self._seconds / 60, result)

    def _collect(
        self, envs: AsyncVectorEnv, player: Player, source: Source, numbers: Iterator[int]
    ) -> Iterator[dict[int, Episode]]:
        for finished in play(envs, player, _SPLITS[source], self._config.seed, numbers):
            for number, episode in finished.items():
                self._replay.add(source, number, episode)
            self._pause()
            yield finished

    def _update(self, part: Part, pretraining: bool) -> None:
        learner = self._learner
        for _ in range(_MAX_SKIPPED):
            try:
                if part == "autoencoder":
                    batch = self._batches.clips()
                    self._losses[part].append(learner.update_representation(batch))
                else:
                    batch = self._batches.sequences(pretraining)
                    self._losses[part].append(learner.update_control(batch))
                break
            except NonFiniteError as error:
                _log.warning("skipped an update: %s", error)
        else:
            path = self._run.folder / "non_finite_batch.safetensors"
            write_whole(path, save({key: value.contiguous() for key, value in batch.items()}))
            raise RunError(
                f"{_MAX_SKIPPED} updates in a row were not finite; the last batch is in {path}, "
                "and the last checkpoint stays as it is"
            )
        self._report(part, batch)
        self._pause()

    def _report(self, part: Part, batch: Batch) -> None:
        schedule, updates, losses = self._config.schedule, self._updates(part), self._losses[part]
        phase_ends = {
            "autoencoder": (schedule.autoencoder_updates, schedule.all_autoencoder_updates),
            "world_model": (schedule.control_updates, schedule.all_control_updates),
        }
        last = updates in phase_ends[part]
        if last or updates % _LOG_UPDATES == 0:
            means = {
                key: torch.stack([row[key] for row in losses]).mean().item() for key in losses[0]
            }
            self._metrics.write(part, updates, self._seconds, means)
            losses.clear()
        if part == "autoencoder" and (last or updates % _PICTURE_UPDATES == 0):
            # A row each of the frames, what is shown of them, and their reconstruction.
            panels = reconstruct(
                self._agent.autoencoder, self._config.autoencoder, batch["pictures"][:2]
            )
            picture = tile(panels.flatten(1, 3).cpu().numpy())
            self._metrics.write_picture("reconstruction", updates, self._seconds, picture)

    def _evaluate(self, envs: AsyncVectorEnv, steps: int) -> float:
        config = self._config
        player = AgentPlayer(self._agent, envs.num_envs, explore=False)
        episodes = config.evaluation.episodes
        tally = evaluate(
            envs, player, Split.VALIDATION, config.seed, episodes, lambda _: self._pause()
        )
        tally.write_video(self._run.subfolder("videos") / f"{steps:07d}.mp4")
        self._metrics.write("evaluation", steps, self._seconds, tally.means())
        self._progress.evaluations = steps // config.evaluation.every + 1
        return tally.successes / episodes

    def _envs(self, **changes: Any) -> AbstractContextManager[AsyncVectorEnv]:
        config = self._config
        options = {
            "views": config.views,
            "cameras": self._agent.spaces.views,
            "image_size": config.env.image_size,
            "max_steps": config.env.max_steps,
            "steps_after_success": config.env.steps_after_success,
        }
        return parallel_envs(config.env.count, config.task, **options | changes)

    def _updates(self, part: Part) -> int:
        return self._learner.optimisers[part].updates

    @property
    def _seconds(self) -> float:
        return self._progress.seconds + time.monotonic() - self._saved_at

    def _pause(self) -> None:
        """Between pieces of work, where the state is whole: save if it is time, stop if asked."""
        if self._stop.requested or time.monotonic() - self._saved_at >= self._checkpoint_seconds:
            self._save()
        self._stop.raise_if_requested()

    def _save(self) -> None:
        progress = self._progress
        progress.seconds, self._saved_at = self._seconds, time.monotonic()
        progress.metrics_bytes = self._metrics.sync()
        progress.random_state = json.dumps(self._rng.bit_generator.state)
        self._checkpoints.save(self._learner.state_dict(), progress)
