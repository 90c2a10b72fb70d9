"""`train.py` for one rank, which leaves its state beside the run. Rank 1 meets two NaNs."""

import itertools
import json
import os
import sys
from pathlib import Path

from safetensors.torch import save_file

from mvmwm_core.cli import run
from sim_training.commands import train
from sim_training.loop.batches import Batches
from sim_training.loop.trainer import Trainer


def poisoned(draw):
    calls = itertools.count()

    def wrapper(*arguments):
        batch = draw(*arguments)
        return batch | {"reward": batch["reward"] * float("nan")} if next(calls) == 3 else batch

    return wrapper


def spied(self, plain=Trainer.train):
    try:
        plain(self)
    finally:
        save_file(self._learner.state_dict(), beside / f"rank-{rank}")
        names = [episode.name for episode in self.replay.episodes]
        (beside / f"shard-{rank}").write_text(json.dumps(names))


if __name__ == "__main__":
    rank, beside = os.environ["RANK"], Path(sys.argv[-1]).parent
    (beside / f"pid-{rank}").write_text(str(os.getpid()))
    if rank == "1":
        Batches.clips, Batches.sequences = poisoned(Batches.clips), poisoned(Batches.sequences)
    Trainer.train = spied
    sys.exit(run(train, sys.argv[1:]))
