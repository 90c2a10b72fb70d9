"""Whether training stays as quick and as small when its replay grows tenfold."""

import itertools
import shutil
import tempfile
from pathlib import Path

from mvmwm_core.bench import Figures
from mvmwm_core.errors import RunError
from sim_training.benchmarks.runs import DEMO_STEPS, arguments, sample_episodes, train
from sim_training.cli.train_flags import parse_train
from sim_training.distributed import DistributedContext
from sim_training.envs.spec import EnvSpec
from sim_training.storage.record import Record
from sim_training.storage.replay import Replay
from sim_training.storage.run import claim

_SIZES = (50_000, 500_000)
_DISK_BYTES = 30 * 10**9
_UPDATES = 100


def measure() -> Figures:
    """Time the `cpu` preset's second 50 updates. The memory is that of the largest process."""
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
    with claim(folder, Record.new(parse_train(arguments(folder, changes)).config)) as run:
        replay = Replay(run.subfolder("episodes"), DistributedContext())
        for number, episode in zip(range(episodes), itertools.cycle(sample_episodes(EnvSpec()))):
            replay.add("demo", number, episode)
    finished = train(folder, changes)
    for part in ("autoencoder", "world_model"):
        halfway, end = finished.when(part)
        yield f"{name}_{part}_ms", 1000 * (end - halfway) / (_UPDATES / 2)
    yield f"{name}_memory_gb", finished.memory / 1e9
    yield f"{name}_resume_s", train(folder, changes).seconds
