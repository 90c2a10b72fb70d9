"""The action that the RSSM is told of is the same in training, in evaluation and at a robot."""

from dataclasses import replace

import numpy as np
import pytest

from mvmwm_core import Action, Policy
from mvmwm_core.policy.bundle import AGENT, Bundle
from mvmwm_core.policy.rotations import rotation_between
from sim_training.envs.randomisation import Arm, Randomisation
from sim_training.envs.registry import TASKS
from sim_training.envs.seeds import Split
from sim_training.envs.spec import EnvSpec
from sim_training.rollout.episodes import roll_out_in
from sim_training.rollout.policies import ExportedPolicy, demonstrate
from sim_training.settings.resolve import preset_config
from sim_training.storage.warm_start import pack

SHORT = Randomisation(arm=Arm(shortfall=0.5, drift=0.005))


def played(spec, policy):
    *_, ((_, episode),) = roll_out_in(spec, 1, policy, Split.TRAIN, 0, [0])
    return episode


@pytest.mark.parametrize("task", ["pick_cup", "stack_wine"])
def test_training_records_and_shows_the_motion_that_a_robot_would_report(task):
    spec, shown = preset_config("debug", task=task).env_spec(SHORT), []

    def policy(rows):
        shown.append(rows["action"][0].copy())
        return demonstrate(rows)

    episode = played(replace(spec, proprioception=True, image_size=16, max_steps=30), policy)
    poses, bounds = episode["proprioception"].astype(float), TASKS[task].action_spec
    for before, after, action in zip(poses, poses[1:], episode["action"][1:], strict=False):
        rotation = rotation_between(before[3:6], after[3:6])
        motion = Action((after[:3] - before[:3]) / 10, after[6] > 0, rotation)
        assert action == pytest.approx(bounds.encode(motion), abs=1e-3)
    assert np.array_equal(shown, episode["action"][:-1])
    assert np.abs(episode["action"][1:] - episode["expert"][:-1]).max() > 0.2


def test_a_bundle_is_told_what_it_was_trained_on():
    old = Bundle.load("pick_cup")
    new = Bundle(old.manifest, old.files | {AGENT: pack(preset_config("debug"), {})})
    told = [EnvSpec.of(bundle).previous_action for bundle in (old, new)]
    assert told == [
        "commanded",
        "measured",
    ]

    spec = replace(EnvSpec.of(new), randomisation=SHORT, max_steps=5)
    episode, robot = played(spec, ExportedPolicy(new)), Policy(new, provider="cpu")
    for images, action, surprise in zip(
        episode["pictures"], episode["action"], episode["surprise"], strict=False
    ):
        robot.step(images[0], executed=new.manifest.action.decode(action))
        assert robot.surprise() == pytest.approx(surprise, rel=1e-3)
