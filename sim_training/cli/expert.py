"""`mvmwm expert`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.files import check_output
from mvmwm_core.video import VIDEO_ENDING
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
    video: str = "expert.mp4"
    """For the first few episodes side by side, with a row for each camera; '' writes none."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Expert, "expert", arguments)
    if options.video:
        check_output(Path(options.video), VIDEO_ENDING)
    world = load_world(options.scene)

    from sim_training.envs.parallel import env_maker
    from sim_training.playing.evaluation import simulators_for
    from sim_training.playing.players import demonstrate
    from sim_training.playing.solo import play_apart
    from sim_training.playing.tally import Tally, write_video

    views, episodes = options.views or usual_level(world, "fixed"), options.episodes
    seen: dict[str, Any] = {"world": world, "views": views, "cameras": options.cameras}
    make = env_maker("mujoco", options.task, steps_after_success=0, **seen)
    played = play_apart(
        make, lambda: demonstrate, Split.TEST, options.seed, episodes, simulators_for(episodes)
    )
    with closing(played), counting("playing", episodes) as count:
        tally = Tally.of(played, count)
    steps = tally.means()["mean_steps"]
    print(f"{options.task}: {tally}; {steps:.0f} steps on average")
    if options.video:
        write_video(Path(options.video), tally.films)
        print(f"video: {options.video}")
    return 0
