"""Whether training stays as quick and as small when its replay grows tenfold."""

import itertools
import shutil
import tempfile
from pathlib import Path

from mvmwm_core.bench import Figures
from mvmwm_core.errors import RunError
from sim_training.benchmarks.runs import DEMO_STEPS, arguments, demo_episodes, train
from sim_training.cli.train import parse_train
from sim_training.loop.team import Team
from sim_training.storage.replay import Replay
from sim_training.storage.run import claim

_SIZES = (50_000, 500_000)
_DISK_BYTES = 30 * 10**9
_UPDATES = 100


def measure() -> Figures:
    """The `cpu` preset. Times are of the second 50 updates; memory is the largest process's."""
    if shutil.disk_usage(tempfile.gettempdir()).free < _DISK_BYTES:
        raise RunError(f"this benchmark needs 30 GB in {tempfile.gettempdir()}; set TMPDIR")
    for steps in _SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield from _run(f"replay_{steps // 1000}k", Path(folder), steps // DEMO_STEPS)


def _run(name: str, folder: Path, episodes: int) -> Figures:
    changes = {
        "preset": "cpu",
        "demos": {"episodes": episodes},
        "schedule": {"autoencoder_updates": _UPDATES, "control_updates": _UPDATES, "steps": 0},
        "evaluation": {"final_episodes": 1},
    }
    with claim(folder, parse_train(arguments(folder, changes)).run_config(), "bench") as run:
        replay = Replay(run.subfolder("episodes"), Team())
        for number, episode in zip(range(episodes), itertools.cycle(demo_episodes())):
            replay.add("demo", number, episode)
    finished = train(folder, changes)
    for part in ("autoencoder", "world_model"):
        halfway, end = finished.when(part)
        yield f"{name}_{part}_ms", 1000 * (end - halfway) / (_UPDATES / 2)
    yield f"{name}_memory_gb", finished.memory / 1e9
    yield f"{name}_resume_s", train(folder, changes).seconds
