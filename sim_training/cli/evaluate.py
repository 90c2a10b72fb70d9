"""`mvmwm eval`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import tyro
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.policy.policy import Policy
from mvmwm_core.scores import describe, score
from sim_training.envs.seeds import Seed, Split
from sim_training.envs.views import ViewLevel
from sim_training.progress import progress_bar


@dataclass(frozen=True)
class Evaluate:
    """Measure a policy's success rate in simulation, on episodes that training never sees."""

    policy: tyro.conf.Positional[str]
    """A shipped policy's name, or a bundle's folder."""
    views: ViewLevel = "medium"
    episodes: Annotated[int, Meta(ge=1, le=10**6)] = 100
    seed: Seed = 0
    json: bool = False
    """Print one JSON object and nothing else."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Evaluate, "eval", arguments)
    policy = Policy.load(options.policy)

    from sim_training.evaluation import evaluate_policy

    views, episodes = options.views, options.episodes
    with progress_bar("evaluating", episodes, "episodes") as bar:
        tally = evaluate_policy(policy, views, Split.TEST, options.seed, episodes, bar.update)
    if options.json:
        print(json.dumps(score(tally.successes, episodes) | tally.means() | {"views": views}))
    else:
        print(f"{options.policy}, {views} views: {describe(tally.successes, episodes)}")
    return 0
