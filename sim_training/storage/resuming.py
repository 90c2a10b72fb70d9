"""Whether a run is finished, and else what it goes on from without overwriting its results."""

import itertools
import logging

from torch import Tensor

from mvmwm_core.errors import RunError
from mvmwm_core.policy.bundle import Bundle
from sim_training.storage.checkpoints import Checkpoints, Progress
from sim_training.storage.run import METRICS, Run

_log = logging.getLogger(__name__)


def is_finished(run: Run, checkpoints: Checkpoints) -> bool:
    """A run is finished if its metrics or checkpoints tell of an export that is still there."""
    if not (_has_policy(run) and (_measured_export(run) or checkpoints.exported)):
        return False
    Bundle.load(run.policy)  # To tell of any damage.
    return True


def resume_from(run: Run, checkpoints: Checkpoints) -> tuple[dict[str, Tensor], Progress] | None:
    """Load the checkpoint of an unfinished run, or return None if it has never had one."""
    checkpoint = checkpoints.load()
    anew = (
        f"choose another --out, or move checkpoints/, policy/ and {METRICS} away to learn again "
        "from this run's episodes"
    )
    if _measured_export(run) and not (checkpoint and checkpoint[1].exported):
        older = f"`mvmwm export {run.folder} --out {run.policy}` exports the one before. Or "
        raise RunError(
            f"{run.folder} was finished, but its policy and its last checkpoint are gone, and "
            f"training would overwrite its metrics. {older if checkpoint else 'Put them back, '}"
            f"{anew}"
        )
    if (run.metrics() or _has_policy(run)) and not checkpoints.begun:
        raise RunError(
            f"{run.folder} has trained, but its checkpoints/ or their manifest.json are gone, so "
            f"it would start from zero. Put them back, {anew}"
        )
    return checkpoint


def make_room_for_policy(run: Run) -> None:
    """What is in `policy/` before the run's own export is not the run's to replace."""
    if _has_policy(run):
        names = (run.policy.with_name(f"policy-earlier-{n}") for n in itertools.count(1))
        kept = run.policy.rename(next(name for name in names if not name.exists()))
        _log.warning("what was in %s is now in %s", run.policy, kept)


def _has_policy(run: Run) -> bool:
    return any(run.policy.glob("*"))


def _measured_export(run: Run) -> bool:
    return b'"export"' in run.metrics()
