"""Train a policy: `python sim_training/train.py --task pick_cup --preset cpu --out RUN`."""

import sys

from mvmwm_core.cli import run
from sim_training.commands import train

if __name__ == "__main__":
    sys.exit(run(train, sys.argv[1:]))
