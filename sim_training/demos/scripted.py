"""Demos by the scripted expert of a MuJoCo task."""

from collections.abc import Iterable
from dataclasses import replace

from sim_training.demos.source import DemoSource
from sim_training.envs.mujoco.tasks.fitness import require_able_expert
from sim_training.envs.registry import task_type
from sim_training.envs.seeds import Split
from sim_training.envs.spec import DemoNoise
from sim_training.rollout.episodes import Steps, roll_out_in
from sim_training.rollout.policies import demonstrate
from sim_training.storage.run import Run


class ScriptedExpert(DemoSource):
    def check(self, is_new: bool) -> int:
        task, demos = self.config.task, self.config.demos
        is_users_task = ":" in task
        if is_new and is_users_task and (demos.episodes or demos.relabel):
            require_able_expert(task, task_type(task))
        return demos.episodes

    def episodes(self, run: Run, split: Split, numbers: Iterable[int], simulators: int) -> Steps:
        spec, demos = run.env_spec(), self.config.demos
        noise = DemoNoise(demos.noise, demos.gripper_noise, demos.aim_noise)
        spec = replace(
            spec,
            max_steps=demos.max_steps,
            demo_noise=None if spec.key_poses else noise,
            stills=split == Split.STILL,
        )
        return roll_out_in(spec, simulators, demonstrate, split, self.config.seed, numbers)
