"""The simulators' speed, as training runs them: the expert, with two rendered views."""

import itertools

from mvmwm_core.bench import Figures, timings
from sim_training.envs.parallel import parallel_envs
from sim_training.envs.seeds import Split
from sim_training.playing.players import demonstrate
from sim_training.playing.rollout import play
from sim_training.settings.config import EnvConfig


def measure() -> Figures:
    for name, count in (("sim_steps_per_s", EnvConfig.count), ("one_sim_steps_per_s", 1)):
        with parallel_envs(count, "pick_cup", steps_after_success=0) as envs:
            steps = play(envs, demonstrate, Split.DEMO, 0, itertools.count())
            taken = timings(steps.__next__, seconds=5)
        yield name, count * len(taken) / sum(taken)
