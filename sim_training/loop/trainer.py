"""The training loop. Each phase works from what the run has stored, so starting is resuming."""

import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from typing import Any, NoReturn

import numpy as np
import torch
from tqdm import tqdm

from mvmwm_core.config import Precision
from mvmwm_core.learning.hardware import keep_freed_memory
from mvmwm_core.learning.learner import Learner
from mvmwm_core.models.agent import Agent
from sim_training.envs.parallel import Envs, simulators
from sim_training.envs.seeds import Split
from sim_training.loop.agent_player import AgentPlayer
from sim_training.loop.batches import Batches
from sim_training.loop.keeper import Keeper
from sim_training.loop.rlbench_demos import add_rlbench_demos
from sim_training.loop.stopping import StopRequest
from sim_training.loop.team import Team
from sim_training.loop.updater import Part, Updater
from sim_training.playing.players import RandomPlayer, demonstrate
from sim_training.playing.rollout import Finished, Player, play
from sim_training.playing.tally import Tally, write_video
from sim_training.progress import progress_bar
from sim_training.storage.replay import Replay, Source
from sim_training.storage.resuming import make_room_for_policy
from sim_training.storage.run import Run

_LOG_EPISODES = 32
_SPLITS = {"still": Split.STILL, "demo": Split.DEMO, "random": Split.RANDOM, "policy": Split.TRAIN}
_log = logging.getLogger(__name__)


class Trainer:
    def __init__(
        self,
        run: Run,
        team: Team,
        device: torch.device,
        precision: Precision,
        compiled: bool,
        checkpoint_seconds: float,
        stop: StopRequest,
    ) -> None:
        keep_freed_memory()
        self._run, self._team = run, team
        self._config = config = run.record.config
        torch.manual_seed(config.seed)
        self._agent = Agent(config, run.record.spaces).to(device)
        totals = config.schedule.all_autoencoder_updates, config.schedule.all_control_updates
        self._learner = learner = Learner(self._agent, *totals, precision, compiled)
        self._replay = Replay(run.subfolder("episodes"), team)
        self._keeper = Keeper(run, team, learner, checkpoint_seconds, stop)
        # From the seed, or the checkpoint's random state, each rank goes its own way.
        self._rng = np.random.default_rng([int(torch.randint(2**62, ())), team.rank])
        torch.manual_seed(int(self._rng.integers(2**62)))
        self._batches = Batches(config, self._replay, learner, self._rng)
        self._updater = Updater(run, team, learner, self._batches, self._keeper.metrics)
        if self._keeper.finished:
            _log.info("this run is finished; its policy is %s", run.policy)
        else:
            _log.info(
                "%s %s on %s in %s%s",
                "resuming" if self._replay.found else "starting",
                run.folder,
                device,
                "bfloat16" if learner.bfloat16 else "float32",
                f", with {team.size} ranks" if team.size > 1 else "",
            )
        team.wait()  # Every rank has counted the same episodes before any adds one.

    def train(self) -> None:
        with closing(self._keeper.metrics), closing(self._batches):
            if self._keeper.finished:
                return
            if not self._keeper.progress.exported:
                self._learn()
            if self._team.leads:
                self._export()

    def _learn(self) -> None:
        demos, schedule = self._config.demos, self._config.schedule
        noise = demos.noise, demos.gripper_noise, demos.aim_noise
        imitates = self._config.learner == "bc"
        options: dict[str, Any] = {"key_poses": "labels"} if imitates else {"demo_noise": noise}
        options["max_steps"] = demos.max_steps
        if self._config.sim == "rlbench":
            add_rlbench_demos(self._run, self._replay, self._keeper.pause)
        else:
            self._prefill("still", demonstrate, demos.stills, stills=True, **options)
            self._prefill("demo", demonstrate, demos.episodes, **options)
        at_random = RandomPlayer(self._rng, self._agent.spaces)
        self._prefill("random", at_random, schedule.random_episodes)
        self._pretrain("autoencoder", "2/5 autoencoder", schedule.autoencoder_updates)
        self._pretrain("world_model", "3/5 world model", schedule.control_updates)
        self._learn_online()

    def _prefill(self, source: Source, player: Player, episodes: int, **options: Any) -> None:
        stored = {episode.number for episode in self._replay.found if episode.source == source}
        if not (missing := sorted(set(range(episodes)) - stored)):
            return
        with (
            self._envs(**options) as envs,
            self._bar(f"1/5 {source} episodes", episodes, "episodes", len(stored)) as bar,
        ):
            for finished in self._collect(envs, player, source, iter(missing)):
                bar.update(int(self._team.total([len(finished)])[0]))

    def _pretrain(self, part: Part, label: str, updates: int) -> None:
        with self._bar(label, updates, "updates", self._updater.count(part)) as bar:
            while self._updater.count(part) < updates:
                self._updater.update(part, pretraining=True)
                self._keeper.pause()
                bar.update()

    def _learn_online(self) -> None:
        """The updates that a step of the simulators earns are made during their next step."""
        config, schedule, progress = self._config, self._config.schedule, self._keeper.progress
        played = [episode for episode in self._replay.found if episode.source == "policy"]
        steps = min(sum(episode.rows - 1 for episode in played), schedule.steps)
        if not schedule.steps:
            return None
        numbers = itertools.count(max((episode.number + 1 for episode in played), default=0))
        to_the_end = {"cameras": config.control_cameras, "steps_after_success": 0}
        with (
            self._envs() as envs,
            self._envs(max_steps=None, **({} if config.is_game else to_the_end)) as evaluation_envs,
            self._bar("4/5 policy", schedule.steps, "steps", steps) as bar,
        ):
            player, tally = AgentPlayer(self._learner, envs.num_envs, explore=True), Tally()
            collected = self._collect(envs, player, "policy", numbers, lambda: self._earn(steps))
            while True:
                if progress.evaluations <= steps // config.evaluation.every:
                    self._earn(steps)
                    bar.set_postfix_str(self._evaluate(evaluation_envs, steps))
                if steps == schedule.steps:
                    return self._earn(steps)
                tally.add(next(collected))
                taken = min(envs.num_envs * self._team.size, schedule.steps - steps)
                steps += taken
                bar.update(taken)
                if len(tally.outcomes) >= (1 if config.is_game else _LOG_EPISODES):
                    self._keeper.metrics.write("train", steps, tally.means())
                    tally = Tally()

    def _earn(self, steps: int) -> None:
        """Update each part once every `steps_per_update` steps. The autoencoder's turn is half way
        between the world model's, which keeps the learner busy during more of the steps."""
        schedule, count = self._config.schedule, self._updater.count
        halves = min(2 * steps // schedule.steps_per_update, 2 * schedule.online_updates)
        while True:
            control = count("world_model") - schedule.control_updates
            ahead = count("autoencoder") - schedule.autoencoder_updates > control
            its_turn = not ahead and not schedule.freeze_autoencoder
            if halves < 2 * control + (1 if its_turn else 2):
                return
            self._updater.update("autoencoder" if its_turn else "world_model", pretraining=False)
            self._keeper.pause()

    def _evaluate(self, envs: Envs, steps: int) -> str:
        config, team = self._config, self._team
        player = AgentPlayer(self._learner, envs.num_envs, explore=False)
        numbers = filter(team.owns, range(config.evaluation.episodes))
        played = team.in_step(play(envs, player, Split.VALIDATION, config.seed, numbers))
        tally = Tally.of(played, lambda _: self._keeper.pause())
        means = tally.means(team.total)
        if team.leads:
            write_video(self._run.subfolder("videos") / f"{steps:07d}.mp4", tally.films)
        self._keeper.metrics.write("evaluation", steps, means)
        self._keeper.progress.evaluations = steps // config.evaluation.every + 1
        shown = "return={mean_return:.0f}" if config.is_game else "success={success_rate:.0%}"
        return shown.format_map(means)

    def _export(self) -> None:
        folder, episodes = self._run.policy, self._config.evaluation.final_episodes
        keeper = self._keeper
        # Here, as ONNX takes a second to load.
        from sim_training.exporting.bundling import export_run

        keeper.team = Team()  # The other ranks have ended.
        keeper.save()
        make_room_for_policy(self._run)
        with self._bar("5/5 export", episodes, "episodes") as bar:

            def on_step(finished: int) -> None:
                bar.update(finished)
                keeper.pause()

            tally = export_run(self._run, folder, on_step)
        if tally.outcomes and not keeper.progress.exported:
            keeper.metrics.write("export", self._config.schedule.steps, tally.means())
        keeper.progress.exported = True
        keeper.save()
        _log.info("wrote %s after %.1f minutes; %s", folder, keeper.seconds() / 60, tally)

    def _collect(
        self,
        envs: Envs,
        player: Player,
        source: Source,
        numbers: Iterator[int],
        meanwhile: Callable[[], None] | None = None,
    ) -> Iterator[Finished]:
        ours = filter(self._team.owns, numbers)
        steps = play(envs, player, _SPLITS[source], self._config.seed, ours, meanwhile)
        for finished in self._team.in_step(steps):
            for number, episode in finished:
                self._replay.add(source, number, episode)
            self._keeper.pause()
            yield finished

    def _envs(self, **changes: Any) -> AbstractContextManager[Envs]:
        config = self._config
        env, count = config.env, self._team.share(config.env.count)
        options: dict[str, Any] = {"image_size": env.image_size, "max_steps": env.max_steps}
        if config.is_game:
            options |= {"spec": None, "action_repeat": env.action_repeat}
        else:
            options |= {
                "spec": self._run.brief().action,
                "world": self._run.record.world,
                "plain": env.plain,
                "views": config.views,
                "cameras": config.all_cameras,
                "steps_after_success": env.steps_after_success,
                "proprioception": env.proprioception,
            }
        return simulators(config.sim, count, config.task, timeout=env.timeout, **options | changes)

    def _bar(self, label: str, total: int, unit: str, done: int = 0) -> "tqdm[NoReturn]":
        return progress_bar(label, total, unit, done, shown=self._team.leads)
