"""From a run's last checkpoint to a policy bundle that has been checked and measured."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from mvmwm_core.errors import RunError
from mvmwm_core.learning.export import check_parity, export_networks
from mvmwm_core.learning.learner import owned_by
from mvmwm_core.models.agent import Agent
from mvmwm_core.policy.bundle import Bundle, Manifest, Success, check_replaceable
from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import encode_png
from sim_training.checkpoints import Checkpoints
from sim_training.envs.registry import task_type
from sim_training.envs.seeds import Split
from sim_training.envs.views import FIELD_OF_VIEW, VIEW_RANGES
from sim_training.evaluation import Tally, evaluate_policy
from sim_training.run import Run

_REFERENCE_FRAMES = 4


def export_run(run: Run, folder: Path, on_step: Callable[[int], object]) -> Tally:
    """The policy plays its evaluation episodes; PyTorch must agree with it over the first few."""
    check_replaceable(folder)
    checkpoint = Checkpoints(run.folder / "checkpoints").load()
    if checkpoint is None:
        raise RunError(f"{run.folder} has no checkpoint yet")
    record, config = run.record, run.record.config
    agent = Agent(config, record.spaces)
    agent.load_state_dict(owned_by("agent", checkpoint[0]))

    task = task_type(config.task)
    manifest = Manifest(
        task=config.task,
        simulator=config.sim,
        cameras=("camera",),
        image_size=config.env.image_size,
        field_of_view=FIELD_OF_VIEW,
        action=record.action,
        start=task.start,
        max_steps=task.max_steps,
        views=config.views,
        view_ranges=VIEW_RANGES[config.views],
        command=record.command,
        commit=record.commit,
    )
    files = export_networks(agent)
    policy, episodes = (
        Policy(Bundle(manifest, files), provider="cpu"),
        config.evaluation.final_episodes,
    )
    tally = evaluate_policy(policy, config.views, Split.VALIDATION, config.seed, episodes, on_step)
    check_parity(agent, policy, (film[:, None] for film in tally.films.values()))

    for index in sorted(tally.films)[:_REFERENCE_FRAMES]:
        files[f"reference_{index}.png"] = encode_png(tally.films[index][0])
    success = Success(tally.successes / episodes, episodes, config.views)
    Bundle(msgspec.structs.replace(manifest, success=success), files).save(folder)
    return tally
