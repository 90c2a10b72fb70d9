"""`mvmwm expert`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro
from msgspec import Meta

from mvmwm_core.arguments import parse
from sim_training.envs.seeds import Seed, Split
from sim_training.envs.setups import CameraName
from sim_training.envs.views import ViewLevel
from sim_training.envs.worlds import load_world, usual_level
from sim_training.progress import counting


@dataclass(frozen=True)
class Expert:
    """Watch a MuJoCo task's scripted expert, and score it."""

    task: tyro.conf.Positional[str]
    """A task's name, or my_package:MyTask."""
    cameras: Annotated[tuple[CameraName, ...], Meta(min_length=1, max_length=8)] = (
        "front",
        "wrist",
    )
    views: ViewLevel | None = None
    """By default the scene file's own camera ranges, or else fixed."""
    scene: str = "plain"
    """plain, random, held_out, or a scene file."""
    episodes: Annotated[int, Meta(ge=1, le=10**6)] = 20
    seed: Seed = 0
    video: Path = Path("expert.mp4")
    """For the first few episodes side by side, with a row for each camera."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Expert, "expert", arguments)
    world = load_world(options.scene)

    from sim_training.envs.parallel import parallel_envs
    from sim_training.evaluation import Tally, simulators_for, write_video
    from sim_training.players import demonstrate
    from sim_training.rollout import play

    episodes = options.episodes
    with (
        parallel_envs(
            simulators_for(episodes),
            options.task,
            world=world,
            views=options.views or usual_level(world, "fixed"),
            cameras=options.cameras,
            steps_after_success=0,
        ) as envs,
        counting("playing", episodes) as count,
    ):
        tally = Tally.of(play(envs, demonstrate, Split.TEST, options.seed, range(episodes)), count)
    steps = tally.means()["mean_steps"]
    print(f"{options.task}: {tally}; {steps:.0f} steps on average")
    write_video(options.video, tally.films)
    print(f"video: {options.video}")
    return 0
