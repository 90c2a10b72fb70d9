"""`mvmwm expert`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.files import check_output
from mvmwm_core.video import VIDEO_ENDING
from sim_training.envs.randomisation import load_randomisation, usual_level
from sim_training.envs.seeds import Seed, Split
from sim_training.envs.setups import CameraName
from sim_training.envs.spec import EnvSpec
from sim_training.envs.views import ViewLevel
from sim_training.progress import counting


@dataclass(frozen=True)
class Expert:
    """Watch a MuJoCo task's scripted expert, and score it."""

    task: tyro.conf.Positional[str]
    """This is a task's name, or my_package:MyTask."""
    cameras: Annotated[tuple[CameraName, ...], Meta(min_length=1, max_length=8)] = (
        "front",
        "wrist",
    )
    views: ViewLevel | None = None
    """The default is the scene file's own camera ranges, or else fixed."""
    scene: str = "plain"
    """Choose plain, random, held_out, or a scene file."""
    episodes: Annotated[int, Meta(ge=1, le=10**6)] = 20
    seed: Seed = 0
    video: str = "expert.mp4"
    """This shows the first few episodes, with a row for each camera. '' writes no video."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Expert, "expert", arguments)
    if options.video:
        check_output(Path(options.video), VIDEO_ENDING)
    scene = load_randomisation(options.scene)

    from sim_training.rollout.evaluation import evaluate
    from sim_training.rollout.statistics import write_video

    spec = EnvSpec(
        task=options.task,
        randomisation=scene,
        views=options.views or usual_level(scene, "fixed"),
        cameras=options.cameras,
        steps_after_success=0,
    )
    with counting("playing", episodes := options.episodes) as count:
        statistics = evaluate(None, spec, Split.TEST, options.seed, episodes, count)
    steps = statistics.means()["mean_steps"]
    print(f"{options.task}: {statistics}; {steps:.0f} steps on average")
    if options.video:
        write_video(Path(options.video), statistics.videos)
        print(f"video: {options.video}")
    return 0
