"""The success of runs' exported policies in test episodes, which each run then keeps."""

import msgspec

from mvmwm_core.errors import ConfigError
from mvmwm_core.files import write_whole
from mvmwm_core.policy.bundle import Bundle
from sim_training.envs.views import ViewLevel
from sim_training.playing.evaluation import evaluate_policy
from sim_training.progress import counting
from sim_training.storage.run import Run


def tested_success(run: Run, views: ViewLevel, episodes: int) -> float:
    """In the scene that it trained in, on the episodes that `mvmwm eval` plays by default."""
    if run.record.config.is_game:
        raise ConfigError(f"--views is for the arm's tasks, not {run.record.config.task}")
    bundle = Bundle.load(run.policy)
    path = run.subfolder("tests") / f"{bundle.fingerprint}-{views}-{episodes}.json"
    if not path.exists():
        run.require_same_task()
        with counting(f"{run.folder}, {views}", episodes) as count:
            tally = evaluate_policy(bundle, episodes, count, views, run.record.world)
        write_whole(path, msgspec.json.encode(tally.means()))
    return float(msgspec.json.decode(path.read_bytes())["success_rate"])
