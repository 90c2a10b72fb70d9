"""The supervisor on the simulated robot's physics, in simulated time. No ROS.

Run as a program, it plays a shipped policy and prints how its episodes end, and their forces:
    python test/ros/physical_bench.py POLICY EPISODES [GAINS [SCENE [FORCE_LIMIT]]]
"""

import sys
from collections import Counter

import numpy as np
from bench import Bench

from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy
from mvmwm_ros.safety.contact import FORCE_LIMIT
from mvmwm_ros.safety.robot import NoPath, Reading, strongest
from sim_training.envs.cameras import Camera
from sim_training.envs.mujoco import fr3
from sim_training.envs.mujoco.controller import Controller
from sim_training.envs.randomisation import load_randomisation
from sim_training.envs.registry import task_type
from sim_training.envs.seeds import Split, episode_seed
from sim_training.envs.setups import cameras_of, level_for


class PhysicalBench(Bench):
    def __init__(self, policy="pick_cup", gains="franka", scene="plain"):
        self.manifest = manifest = Bundle.load(policy).manifest
        self.task = task_type(manifest.task)(load_randomisation(scene))
        self.scene, self.kinematics = self.task.scene, fr3.Kinematics()
        self.controller = Controller(self.scene, gains)
        self.reset(0)
        kept = ("start", "ending", "lift", "max_steps")
        super().__init__(manifest.action, **{name: getattr(manifest, name) for name in kept})

    def reset(self, episode):
        self.rng = np.random.default_rng(episode_seed(Split.TEST, 0, episode))
        self.task.reset(self.rng)
        self.controller.force = np.zeros(3)
        self.hardest, self.succeeded = 0.0, False

    def run(self, seconds):
        for _ in range(round(seconds / 0.01)):
            self.peak = strongest(self.controller.advance(2))
            self.hardest, self.reading = max(self.hardest, np.linalg.norm(self.peak)), None
            super().run(0.01)

    def finish(self, service):
        getattr(self.supervisor, service)()
        while self.status.state == "busy":
            self.run(0.01)
        return self.status

    def step(self, translation, gripper_open=True, rotation=(0, 0, 0)):
        """Send a step, wait for its end, and return the motion that was measured."""
        steps, before = self.status.steps, self.read().position
        self.send(translation, gripper_open, 0, rotation)
        while self.status.state == "running" and self.status.steps == steps:
            self.run(0.01)
        self.succeeded |= self.task.success
        return self.read().position - before

    def play(self, policy, episode):
        self.reset(episode)
        self.run(0.05)
        manifest, world = self.manifest, self.task.randomisation
        level, mounted = level_for(manifest, world), self.task.mounted_view
        cameras = [Camera(name, level, world, self.rng, mounted) for name in cameras_of(manifest)]
        policy.reset()
        self.start()
        while self.status.state == "running":
            pictures = [
                c.add_sensor_noise(self.task.render(c, manifest.image_size)) for c in cameras
            ]
            frames = dict(zip(manifest.cameras, pictures, strict=True))
            action = policy.step(frames, self.reports[-1].executed if self.status.steps else None)
            self.step(action.translation, action.gripper_open, action.rotation)
            for camera in cameras:
                camera.step()
        return self.succeeded

    def read(self):
        if self.reading is None:
            joints, at = self.scene.joints, self.now
            state = np.abs(self.scene.data.qvel[:7]).max(), self.scene.gap, self.mode, at, at, at
            felt = self.controller.force, self.peak, at
            self.reading = Reading(joints, *self.kinematics.pose(joints), *state, *felt)
        return self.reading

    def move(self, target, orientation):
        if (joints := self.kinematics.inverse(target, self.scene.joints, orientation)) is None:
            raise NoPath("out of reach")
        self.targets.append(target)
        self.controller.follow(np.array([fr3.MOVE_SECONDS]), joints[None], np.zeros((1, 7)))
        while not self.controller.finished:
            yield

    def hold(self):
        self.controller.hold()

    def grip(self, gripper_open):
        self.scene.set_gripper(gripper_open)
        moving_by = self.now + 0.05
        while self.now < moving_by or not self.scene.fingers_still:
            yield


def main(name, episodes, gains="franka", scene="plain", limit=FORCE_LIMIT):
    bench, policy = PhysicalBench(name, gains, scene), Policy.load(name, provider="cpu")
    bench.supervisor.guard.contact.limit = float(limit)
    forces, endings, steps, began = [], Counter(), 0, bench.now
    for episode in range(int(episodes)):
        if succeeded := bench.play(policy, episode):
            forces.append(bench.hardest)
        endings[f"{'succeeded' if succeeded else 'failed'}, {bench.status.reason}"] += 1
        steps += bench.status.steps
    print(name, gains, scene, dict(endings))
    print(
        f"  {(bench.now - began) / steps:.2f} s and {len(bench.targets) / steps:.2f} moves a step"
    )
    print(
        f"  peak newtons of successes: median {np.median(forces):.1f}",
        np.sort(forces)[-15:].round(),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
