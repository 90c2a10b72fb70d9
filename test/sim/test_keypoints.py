"""`Policy.keypoints`, against where the simulator has the points."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

from mvmwm_core import Policy
from mvmwm_core.config import Spaces
from mvmwm_core.errors import InputError
from mvmwm_core.learning.export import export_networks
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.encoder_heads import locate
from mvmwm_core.policy.bundle import AGENT, Bundle
from mvmwm_core.policy.keypoints import keypoint_names
from mvmwm_core.settings import overlay
from sim_training.envs.registry import TASKS, make_env
from sim_training.envs.setups import cameras_of
from sim_training.settings.resolve import preset_config
from sim_training.storage.warm_start import pack

SITES = {"goal": "goal", "bottle": "middle", "rack_bed": "bed", "stand_rim": "rim"}


@pytest.mark.parametrize("task", TASKS)
def test_each_shipped_policy_finds_its_points_in_each_camera(task):
    policy, errors = Policy.load(task), {}
    cameras, names = policy.manifest.cameras, keypoint_names(Bundle.load(task))
    views = "medium" if cameras == ("camera",) else "fixed"
    with make_env(task, cameras=cameras_of(policy.manifest), views=views) as env:
        _, info = env.reset(seed=0)
        for name in SITES.keys() & names:
            assert env.task.keypoints()[names.index(name)] == pytest.approx(
                env.task.site(SITES[name])
            )
        for _ in range(10):
            pictures, *_, info = env.step(info["expert"])
            policy.step(dict(zip(cameras, pictures, strict=True)))
            for camera, points in zip(cameras, info["keypoints"], strict=True):
                found = policy.keypoints(camera)
                for name, point in zip(names, points, strict=True):
                    if np.abs(point).max() < 0.9:
                        error = np.subtract(found[name] or np.inf, (point + 1) * 48 - 0.5)
                        errors.setdefault((camera, name), []).append(np.linalg.norm(error))
                    elif np.abs(point).max() > 1.5:
                        assert found[name] is None
    assert policy.keypoints() == policy.keypoints(cameras[0])
    assert {(camera, "tool") for camera in cameras} <= errors.keys()
    assert max(map(np.median, errors.values())) < 3


@pytest.mark.parametrize(
    ("height", "width", "fov"), [(96, 96, 40), (480, 640, 40), (401, 240, 40), (360, 640, 65)]
)
def test_points_are_in_the_frames_own_pixels(height, width, fov):
    policy, side, errors = Policy.load("pick_cup"), min(height, width), []
    focal = side / 2 / np.tan(np.radians(fov / 2))
    with make_env(cameras=1, views="medium") as env:
        for seed in range(6):
            env.reset(seed=seed)
            task, square = env.task, max(height, width)
            view = replace(env.cameras[0].view, fov=2 * np.degrees(np.arctan(square / 2 / focal)))
            top, left = (square - height) // 2, (square - width) // 2
            frame = task.scene.render(view, square, square)[top : top + height, left : left + width]
            policy.step(frame, fov=fov)
            true = (view.project(task.keypoints()) + 1) * square / 2 - 0.5 - (left, top)
            found = policy.keypoints().values()
            errors += [np.subtract(a, b) for a, b in zip(found, true, strict=True) if a]
    in_96 = np.array(errors) * 48 / (focal * np.tan(np.radians(20)))
    assert len(errors) > 50
    assert np.median(np.linalg.norm(in_96, axis=1)) < 0.8
    assert np.abs(np.median(in_96, axis=0)).max() < 0.25


def test_nothing_is_seen_before_a_step_and_a_refused_frame_changes_nothing():
    policy, frame = Policy.load("pick_cup"), Bundle.load("pick_cup").references()[0]
    unseen = dict.fromkeys(policy.keypoint_names)
    assert policy.keypoints() == unseen
    policy.step(np.pad(frame, ((0, 0), (10, 10), (0, 0))))
    x, y = policy.keypoints()["tool"]
    with pytest.raises(InputError):
        policy.step(frame[..., 0])
    assert policy.keypoints()["tool"] == (x, y)
    policy.act(frame[None])
    assert policy.keypoints()["tool"] == pytest.approx((x - 10, y))
    with pytest.raises(InputError, match="not 'wrist'"):
        policy.keypoints("wrist")
    policy.reset()
    assert policy.keypoints() == unseen


def untrained(preset, **changes):
    config = overlay(preset_config(preset), changes, "test")
    agent = Agent(config, Spaces(96, 2, 1, 4, state_size=3))
    start = pack(config, {name: value.numpy() for name, value in agent.weights().items()})
    manifest = msgspec.structs.replace(Bundle.load("pick_cup").manifest, task="mine:Mine")
    return agent, Bundle(manifest, {AGENT: start})


def test_a_policy_that_does_not_act_on_keypoints_has_none():
    agent, bundle = untrained("cpu")
    assert hasattr(agent.encoder.heads, "keypoint_head")
    assert keypoint_names(bundle) == ()
    stored = Policy.load(Path(__file__).parents[1] / "stored/1/run/policy")
    stored.step(np.zeros((16, 16, 3), np.uint8))
    assert (stored.keypoints(), stored.keypoint_names) == ({}, ())


def test_the_points_of_a_users_task_are_those_that_its_networks_measure():
    summary = {"summary": True, "keypoints": 3, "state_weight": 1.0, "keypoint_weight": 1.0}
    torch.manual_seed(0)
    agent, bundle = untrained("debug", autoencoder=summary)
    policy = Policy(Bundle(bundle.manifest, bundle.files | export_networks(agent)))
    policy.step(frame := Bundle.load("pick_cup").references()[0])
    tokens = agent.encoder.backbone.encode_each(torch.tensor(frame[None, None]))
    points, _ = locate(agent.encoder.heads.votes(tokens))
    found = policy.keypoints()
    assert list(found) == ["tool", "grip", "mark_1"]
    expected = (points[0, 0].detach().numpy() + 1) * 48 - 0.5
    assert np.array(list(found.values())) == pytest.approx(expected, abs=1e-2)
