"""`mvmwm eval`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import tyro
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import ConfigError
from mvmwm_core.files import check_output, check_writable
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import Manifest
from mvmwm_core.policy.policy import Policy
from mvmwm_core.scores import score
from sim_training.envs.cameras import Blinding
from sim_training.envs.randomisation import load_randomisation
from sim_training.envs.seeds import Seed, Split
from sim_training.envs.setups import level_for
from sim_training.envs.spec import EnvSpec
from sim_training.envs.views import ViewLevel
from sim_training.progress import counting


@dataclass(frozen=True)
class Evaluate:
    """Measure a policy's success rate in simulation, on episodes that training never sees."""

    policy: tyro.conf.Positional[str]
    """This is a shipped policy's name, or a bundle's folder."""
    views: ViewLevel | None = None
    """The default is the scene file's own ranges, or medium. A front camera stays as trained."""
    scene: str = "plain"
    """Choose plain, random, held_out, or a scene file."""
    episodes: Annotated[int, Meta(ge=1, le=10**6)] = 100
    seed: Seed = 0
    blind: Blinding | None = None
    """Instead, blind the camera at a random step, and count the halts within 3 steps."""
    json: bool = False
    """Print one JSON object and nothing else."""
    map: Path | None = None
    """Chart success against the camera's place, in this .png, .jpg, .pdf or .svg file."""
    failures: Path | None = None
    """Save a video of each failed episode in this folder."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Evaluate, "eval", arguments)
    bundle, scene = Bundle.load(options.policy), load_randomisation(options.scene)
    manifest = Policy(bundle, provider="cpu").manifest  # What doesn't load is told once, here.
    if not isinstance(manifest, Manifest):
        return _evaluate_game(options, bundle)
    if options.blind and manifest.action_kind != "delta_position":
        raise ConfigError("--blind counts halts, and a policy of key poses has no surprise")
    if options.map:
        from sim_training.reports.charts import CHART_ENDINGS, save_chart
        from sim_training.reports.view_map import draw_view_map

        options.map.parent.mkdir(parents=True, exist_ok=True)
        check_output(options.map, *CHART_ENDINGS)
    if options.failures:
        options.failures.mkdir(parents=True, exist_ok=True)
        check_writable(options.failures)

    from sim_training.envs.env import BLIND_STEPS
    from sim_training.rollout.episodes import Finished
    from sim_training.rollout.evaluation import evaluate
    from sim_training.rollout.statistics import write_video

    views, episodes = options.views or level_for(manifest, scene), options.episodes
    angles, blind = list[list[float]](), options.blind

    def note(finished: Finished) -> None:
        count(finished)
        for number, episode in finished:
            angles.append(episode["angles"][0, 0].tolist())
            if options.failures and not episode["success"][-1]:
                path = options.failures / f"seed{options.seed}-episode{number}.mp4"
                write_video(path, [episode["pictures"]])

    spec = replace(EnvSpec.of(bundle), views=views, randomisation=scene, blind=blind)
    with counting("evaluating", episodes) as count:
        statistics = evaluate(bundle, spec, Split.TEST, options.seed, episodes, note)
    halts = sum(surprise > 1 for surprise in statistics.surprises)
    title = f"{options.policy}, {views} views, {options.scene} scene"
    if options.json:
        extra = {"views": views, "scene": options.scene, "halt_rate": halts / episodes}
        print(json.dumps(score(statistics.successes, episodes) | statistics.means() | extra))
    elif blind:
        print(f"{title}, {blind}: {halts} of {episodes} halted within {BLIND_STEPS} steps")
    else:
        print(f"{title}: {statistics}")
        if halts:
            print(f"surprise would have halted an arm in {halts} of them")
    if options.map:
        successes = [outcome["success_rate"] for outcome in statistics.outcomes]
        save_chart(options.map, draw_view_map(angles, successes, title))
    return 0


def _evaluate_game(options: Evaluate, bundle: Bundle) -> int:
    for name in ("views", "scene", "blind", "map", "failures"):
        if getattr(options, name) != getattr(Evaluate, name):
            raise ConfigError(f"--{name} is for the arm's tasks, not {bundle.manifest.task}")

    from sim_training.rollout.evaluation import evaluate

    spec, episodes = EnvSpec.of(bundle), options.episodes
    with counting("evaluating", episodes) as count:
        statistics = evaluate(bundle, spec, Split.TEST, options.seed, episodes, count)
    result = statistics.means() | {"episodes": episodes}
    print(json.dumps(result) if options.json else f"{options.policy}: {statistics}")
    return 0
