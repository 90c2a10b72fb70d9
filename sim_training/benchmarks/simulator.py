"""The simulators' speed, as training runs them: the expert, with two rendered views."""

import itertools

from mvmwm_core.bench import Figures, timings
from sim_training.envs.parallel import vector_env
from sim_training.envs.seeds import Split
from sim_training.envs.spec import EnvSpec
from sim_training.rollout.episodes import roll_out
from sim_training.rollout.policies import demonstrate
from sim_training.settings.config import EnvConfig


def measure() -> Figures:
    for name, count in (("sim_steps_per_s", EnvConfig.count), ("one_sim_steps_per_s", 1)):
        with vector_env(EnvSpec(steps_after_success=0), count) as envs:
            steps = roll_out(envs, demonstrate, Split.DEMO, 0, itertools.count())
            taken = timings(steps.__next__, seconds=5)
        yield name, count * len(taken) / sum(taken)
