"""Short runs of the real training command, and the episodes that benchmarks store."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvmwm_core.episodes import Episode
from mvmwm_core.errors import RunError
from mvmwm_core.learning.learner import Learner
from mvmwm_core.settings import Tree, flatten
from sim_training.distributed import DistributedContext
from sim_training.envs.parallel import spaces_of
from sim_training.envs.seeds import Split
from sim_training.envs.spec import EnvSpec
from sim_training.loop.batches import Batches
from sim_training.rollout.episodes import roll_out_in
from sim_training.rollout.policies import RandomPolicy, demonstrate
from sim_training.settings.config import TrainConfig
from sim_training.storage.replay import Replay

EIGHTH: Tree = {"autoencoder": {"batch": 32}, "batch": {"sequences": 4, "expert_sequences": 2}}
"""These make an eighth of the paper's batch."""
DEMO_STEPS = 49


@functools.cache
def sample_episodes(spec: EnvSpec) -> list[Episode]:
    """Play a few demos of the arm, or a few random episodes of a game."""
    at_random = RandomPolicy(np.random.default_rng(0), spaces_of(spec))
    policy = demonstrate if spec.simulator == "mujoco" else at_random
    steps = roll_out_in(replace(spec, max_steps=DEMO_STEPS), 2, policy, Split.DEMO, 0, range(4))
    return [episode for finished in steps for _, episode in finished]


@contextmanager
def stored_batches(config: TrainConfig, learner: Learner) -> Iterator[Batches]:
    """Draw batches from a few episodes on disk, in the same order every time."""
    episodes = sample_episodes(config.env_spec() if config.is_game else EnvSpec())
    with tempfile.TemporaryDirectory() as folder:
        replay = Replay(Path(folder), DistributedContext())
        for number, episode in enumerate(episodes):
            replay.add("demo", number, episode)
        with closing(Batches(config, replay, learner, np.random.default_rng(0))) as batches:
            yield batches


@dataclass(frozen=True)
class Finished:
    seconds: float
    memory: int
    """It used this many bytes at its peak."""
    rows: list[dict[str, Any]]

    def when(self, group: str) -> list[float]:
        """Return the run's clock at each row of a group of its metrics."""
        return [row["seconds"] for row in self.rows if row["group"] == group]


def arguments(folder: Path, *changes: Tree) -> list[str]:
    settings = {key: value for change in changes for key, value in flatten(change).items()}
    return [f"--out={folder}", *(f"--{k.replace('_', '-')}={v}" for k, v in settings.items())]


def train(folder: Path, *changes: Tree) -> Finished:
    command = [sys.executable, "-m", "sim_training.train", *arguments(folder, *changes)]
    began = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        log = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        raise RunError(f"a benchmark's run failed:\n{log[-2000:]}")
    rows = (folder / "metrics.jsonl").read_text().splitlines()
    return Finished(seconds, 1024 * usage.ru_maxrss, [json.loads(row) for row in rows])
