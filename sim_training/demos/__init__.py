"""Where a run's demos come from: MuJoCo's scripted expert, RLBench's planner, or stored files."""

from sim_training.demos.rlbench import RLBenchPlanner, StoredRLBenchDemos
from sim_training.demos.scripted import ScriptedExpert
from sim_training.demos.source import DemoSource
from sim_training.settings.config import TrainConfig


def demo_source(config: TrainConfig) -> DemoSource:
    if config.demos.folder:
        return StoredRLBenchDemos(config)
    return RLBenchPlanner(config) if config.sim == "rlbench" else ScriptedExpert(config)
