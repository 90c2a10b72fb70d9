"""The policy's runner and the supervisor on the simulator, in simulated time. No ROS.

Run as a program, it plays episodes with good or wrong cameras, and prints how they end.
"""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from physical_bench import PhysicalBench
from wrong_pictures import WRONG, Video, late, playing, swaying

from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.frames import preprocess
from mvmwm_core.policy.policy import Policy
from mvmwm_ros.runner import PolicyRunner, RunnerSettings
from mvmwm_ros.safety.protocol import ArmStatus, Halt, Pause, Report, Step
from mvmwm_ros.vision.feed import Arrival
from sim_training.envs.cameras import Camera
from sim_training.envs.setups import cameras_of, level_for

SHAKE_SECONDS = 0.4
"""Between two poses of a hand-held camera, as in the simulated robot's node."""


class CameraBench(PhysicalBench):
    """Its frames have no stamps. `wrong` spoils those of one camera, from `wrong_since` on."""

    def __init__(self, policy="pick_cup", scene="plain", views=None, rate=15, **settings):
        bundle, self.cameras, self.steps = Bundle.load(policy), {}, []
        self.runner = PolicyRunner(
            bundle, Policy(bundle, provider="cpu"), self.steps.append, lambda: self.now
        )
        self.names, self.period = bundle.manifest.cameras, 1 / rate
        self.spoilt = self.names[0]
        self.configure(**settings)
        super().__init__(policy, scene=scene)
        self.views = views or level_for(self.manifest, self.task.randomisation)

    def configure(self, **settings):
        settings = RunnerSettings(**{"camera_latency": 0.0} | settings)
        self.runner.watch([f"/{name}" for name in self.names], settings)

    def lay_out(self, episode):
        """A new table, with the cameras in new places."""
        self.reset(episode)
        world, mounted = self.task.randomisation, self.task.mounted_view
        self.cameras = {
            name: Camera(kind, self.views, world, self.rng, mounted)
            for name, kind in zip(self.names, cameras_of(self.manifest), strict=True)
        }
        self.video, self.wrong, self.wrong_since = Video(), None, None
        self.next_frame = self.next_shake = self.now
        self.run(0.1)

    def spoil(self, wrong):
        self.wrong, self.wrong_since, self.travel = wrong, self.now, 0.0

    def episode(self, wrong=None, from_step=None, most_steps=150):
        """`travel` is then the tool's way since the picture went wrong; `descent` its deepest."""
        self.descent, self.check_seconds, self.travel, self.pauses = 0.0, 0.0, 0.0, []
        if wrong and from_step is None:
            self.spoil(wrong)
            self.run(0.1)
        try:
            self.supervisor.start()
        except Halt as refusal:
            return ArmStatus("halted", reason=refusal.reason, detail=refusal.detail)
        while self.status.active:
            before = self.read().position
            self.run(0.01)
            self.travel += np.linalg.norm(self.read().position - before)
            self.descent = max(self.descent, self.manifest.start[2] - self.read().position[2])
            self.check_seconds += 0.01 * (self.status.state == "busy" and bool(self.pauses))
            self.succeeded |= self.task.success
            if wrong and not self.wrong and self.status.steps >= from_step:
                if self.rng.random() < 0.03:  # At any moment of a step.
                    self.spoil(wrong)
            elif self.status.steps >= most_steps:
                self.supervisor.stop()
        return self.status

    def run(self, seconds):
        for _ in range(round(seconds / 0.01)):
            if self.cameras and self.now >= self.next_frame:
                self._photograph()
            self.policies = [self.runner.status()]
            super().run(0.01)
            while self.steps:
                if isinstance(step := self.steps.pop(0), Step):
                    self.supervisor.receive(step)

    def _photograph(self):
        self.next_frame += self.period
        shakes = self.now >= self.next_shake
        self.next_shake += shakes * SHAKE_SECONDS
        for name, camera in self.cameras.items():
            if shakes:
                camera.step()
            frame = camera.add_sensor_noise(self.task.render(camera, self.manifest.image_size))
            if name == self.spoilt:
                self.video.times.append(self.now)
                self.video.frames.append(frame)
                frame = self.wrong(self.video, self.wrong_since) if self.wrong else frame
            self.runner.on_frame(name, Arrival(frame, None, (), None, self.now))

    def _publish(self, news):
        super()._publish(news)
        if isinstance(news, Pause):
            self.pauses.append(news)
        runner = self.runner
        {ArmStatus: runner.on_status, Pause: runner.on_pause, Report: runner.on_report}[type(news)](
            news
        )


def _wrong_picture(name, bench, episode):
    """A name of `WRONG`, delay_SECONDS, another_episode, or a folder of videos or photographs."""
    if name == "good" or name in WRONG:
        return WRONG.get(name)
    if name.startswith("delay_"):
        return late(float(name.removeprefix("delay_")))
    if name == "another_episode":
        bench.lay_out(10**6 + episode)
        bench.episode(most_steps=25)
        return playing(bench.video.frames, 1 / bench.period)
    files = sorted(p for p in Path(name).rglob("*") if p.suffix in (".mp4", ".png", ".jpg"))
    file = files[episode % len(files)]
    reader, frames = cv2.VideoCapture(str(file)), []
    while (frame := reader.read()[1]) is not None:
        frames.append(preprocess(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), 120, 40))
    if len(frames) == 1:
        return swaying(frames[0])
    return playing([preprocess(f, 96, 40) for f in frames], reader.get(cv2.CAP_PROP_FPS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", help=f"good, or: {_wrong_picture.__doc__}")
    for name, default in {
        "policy": "pick_cup",
        "scene": "plain",
        "views": "",
        "camera": "",
    }.items():
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first episode's number")
    parser.add_argument("--midway", action="store_true", help="go wrong in step 2 to 9")
    parser.add_argument("--steps", type=int, default=40, help="after which an episode is stopped")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    bench = CameraBench(options.policy, options.scene, options.views)
    bench.spoilt = options.camera or bench.spoilt
    for name in options.pictures:
        endings, failures, checks = Counter(), [], []
        for episode in range(options.first, options.first + options.episodes):
            wrong = _wrong_picture(name, bench, episode)
            bench.configure()
            bench.lay_out(episode)
            status = bench.episode(
                wrong, 2 + episode % 7 if options.midway else None, options.steps
            )
            halted = status.reason.startswith("camera")
            endings["succeeded" if bench.succeeded and not halted else str(status.reason)] += 1
            checks.append(bench.check_seconds)
            if name == "good" or (name.startswith("delay_") and not options.midway):
                failed = halted
            elif options.midway:
                failed = bench.wrong and bench.travel > 0.09
            else:
                failed = bench.descent >= 0.1 and not bench.succeeded
            if failed:
                failures.append(episode)
                print(f"  episode {episode}: {status.reason}, {bench.travel:.2f} m", flush=True)
        print(f"{name}: {len(failures)} of {options.episodes} went wrong; {dict(endings)}")
        seconds = np.percentile(checks, (50, 99)).round(2)
        print(f"  the check's median and 99th percentile: {seconds} s", flush=True)


if __name__ == "__main__":
    main()
