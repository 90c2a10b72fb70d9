"""The success of runs' exported policies in test episodes, which each run then keeps."""

from dataclasses import replace

import msgspec

from mvmwm_core.errors import ConfigError
from mvmwm_core.files import write_whole
from mvmwm_core.policy.bundle import Bundle
from sim_training.envs.seeds import Split
from sim_training.envs.spec import EnvSpec
from sim_training.envs.views import ViewLevel
from sim_training.progress import counting
from sim_training.rollout.evaluation import evaluate
from sim_training.storage.run import Run


def tested_success(run: Run, views: ViewLevel, episodes: int) -> float:
    """Play the default episodes of `mvmwm eval`, in the scene that the run trained in."""
    if run.config.is_game:
        raise ConfigError(f"--views is for the arm's tasks, not {run.config.task}")
    bundle = Bundle.load(run.policy)
    spec = replace(EnvSpec.of(bundle), views=views, randomisation=run.record.randomisation)
    path = run.subfolder("tests") / f"{bundle.fingerprint}-{views}-{episodes}.json"
    if not path.exists():
        run.require_same_task()
        with counting(f"{run.folder}, {views}", episodes) as count:
            statistics = evaluate(bundle, spec, Split.TEST, 0, episodes, count)
        write_whole(path, msgspec.json.encode(statistics.means()))
    return float(msgspec.json.decode(path.read_bytes())["success_rate"])
