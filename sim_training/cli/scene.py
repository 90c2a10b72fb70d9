"""`mvmwm scene`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.files import check_output
from mvmwm_core.video import PICTURE_ENDINGS, enlarge, save_picture, tile
from sim_training.envs.randomisation import load_randomisation, usual_level
from sim_training.envs.seeds import Seed, Split, episode_seed
from sim_training.envs.views import ViewLevel

_ROWS, _COLUMNS = 4, 8


@dataclass(frozen=True)
class Preview:
    """Draw a sheet of a scene's first frames, as a policy would see them."""

    scene: tyro.conf.Positional[str]
    """Choose plain, random, held_out, or a scene file."""
    task: str = "pick_cup"
    views: ViewLevel | None = None
    """The default is the scene file's own camera ranges, or else medium."""
    seed: Seed = 0
    out: Path = Path("scene.png")
    """The sheet goes into this .png or .jpg file."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Preview, "scene", arguments)
    check_output(options.out, *PICTURE_ENDINGS)
    scene = load_randomisation(options.scene)

    from sim_training.envs.registry import make_env

    views = options.views or usual_level(scene)
    seeds = (episode_seed(Split.TEST, options.seed, index) for index in range(_ROWS * _COLUMNS))
    with make_env(options.task, cameras=1, randomisation=scene, views=views) as env:
        pictures = np.array([env.reset(seed=seed)[0][0] for seed in seeds])
    sheet = tile(pictures.reshape(_ROWS, _COLUMNS, *pictures.shape[1:]))
    save_picture(options.out, enlarge(sheet, 2))
    print(f"wrote {options.out}")
    return 0
