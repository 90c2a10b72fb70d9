"""The RLBench adapter, over a fake CoppeliaSim."""

import json
import os
import signal
import time
from contextlib import closing
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

from mvmwm_core.errors import MvmwmError, RunError
from mvmwm_core.policy.action import Action, ActionSpec, Box
from mvmwm_core.policy.bundle import Bundle
from mvmwm_ros.safety.site import SIMULATED
from sim_training.commands import evaluate, train
from sim_training.envs.env import TaskEnv
from sim_training.envs.rlbench.catalogue import ENTRIES, Situation
from sim_training.envs.rlbench.demos import as_episode, task_spec_of
from sim_training.envs.rlbench.frames import to_base, to_world
from sim_training.envs.rlbench.install import load_rlbench, require_rlbench
from sim_training.envs.rlbench.simulators import Simulators
from sim_training.envs.seeds import Split
from sim_training.envs.spec import EnvSpec
from sim_training.rollout.episodes import roll_out

SPEC = ActionSpec(Box((-0.03,) * 3, (0.03,) * 3), Box((0, -0.6, 0.01), (1.03, 0.6, 0.721)))
ENV = EnvSpec(16, action=SPEC, cameras=("front", "wrist"), views="fixed", max_steps=3)
STILL = np.array([[0, 0, 0, 1]] * 2, np.float32)


@pytest.fixture
def make(fake_coppeliasim):
    """An environment in this process."""

    load_rlbench()

    def make(name, cameras=("front", "wrist")):
        spec = EnvSpec(task=name, action=SPEC, cameras=cameras)
        return TaskEnv(import_module("sim_training.envs.rlbench.task").RLBenchTask(spec), spec)

    return make


def thing(name):
    return import_module("pyrep").OBJECTS[name]


@pytest.mark.parametrize("name", ENTRIES)
def test_a_demo_as_delta_actions_does_the_task_again(make, monkeypatch, name):
    env = make(name)
    env.reset(seed=0)
    seed = np.random.seed
    seed(5)
    demo = env.task.demonstrate(env.render_cameras)
    task_spec = task_spec_of([demo], ENTRIES[name].rotates)
    episode = as_episode(demo, task_spec.action)
    assert task_spec.start == pytest.approx([0.5465, -0.001, 0.72], abs=1e-3)
    assert task_spec.action.orientation == pytest.approx([0, -0.242, 0], abs=1e-3)
    assert task_spec.action.size == (7 if name == "stack_wine" else 4)
    assert task_spec.ending == ("lifted" if name in ("pick_cup", "take_umbrella_out") else "placed")
    assert len(episode["reward"]) % 50 == 0
    assert np.abs(episode["action"][:, :3]).max() < 1

    env.task.action_spec = task_spec.action
    monkeypatch.setattr(np.random, "seed", lambda _: seed(5))
    env.reset(seed=0)
    steps = [env.step(action) for action in episode["action"][1 : len(demo["pose"])]]
    assert steps[-1][-1]["success"]
    assert not any(terminated for _, _, terminated, _, _ in steps)
    assert [reward for _, reward, *_ in steps] == pytest.approx(demo["reward"][1:], abs=0.03)
    turned = to_base(thing("tip").get_pose())[1]
    expected = to_base(demo["pose"][-1 if task_spec.action.turn else 0])[1]
    assert turned == pytest.approx(expected, abs=0.01)


def test_the_rubbishs_waypoints_belong_to_the_placed_task(make):
    env = make("put_rubbish_in_bin", ("random", "random"))
    env.reset(seed=3)
    demo = env.task.demonstrate(env.render_cameras)
    tips, held = demo["pose"][:, :3], np.flatnonzero(~demo["gripper_open"])
    above_grip, above_bin = [*tips[held[0], :2], 1.0], [*thing("success").position[:2], 1.0]
    first, last = held[[0, -1]]
    assert demo["reward"][first] == pytest.approx(
        1 + np.exp(-np.linalg.norm(tips[first] - above_grip))
    )
    assert demo["reward"][last] == pytest.approx(
        2 + np.exp(-np.linalg.norm(tips[last] - above_bin))
    )
    assert demo["reward"][-1] == 4


@pytest.mark.parametrize(
    ("name", "held", "detected", "expected"),
    [
        *((name, False, False, np.exp(-0.3)) for name in ENTRIES),
        ("pick_cup", True, True, 1 + np.exp(-0.4)),
        ("stack_wine", True, False, 1 + np.exp(-0.4)),
        ("take_umbrella_out", True, True, 1 + np.exp(-0.5)),
        ("phone_on_base", True, False, 1 + np.exp(-0.4)),
        ("phone_on_base", True, True, 3),
        ("phone_on_base", False, True, 4),
        ("put_rubbish_in_bin", True, False, 1 + np.exp(-0.18)),
    ],
)
def test_the_papers_rewards(name, held, detected, expected):
    place, sensor, tip = np.array([[0, 0, 0.82], [0.4, 0, 0.82], [0, 0.3, 0.82]])
    now = Situation(place, sensor, tip, place, held, detected)
    assert ENTRIES[name].reward(now) == pytest.approx(expected)


def test_random_cameras_bring_the_easier_variant_and_the_dark_room(make):
    make("pick_cup").reset(seed=0)
    assert thing("Wall1").textured
    assert thing("cup1_visual").colour == (1, 0, 0)
    assert thing("Floor").position[2] == 0.01
    make("pick_cup", ("random",)).reset(seed=0)
    assert thing("cup1_visual").colour == pytest.approx(np.divide((230, 96, 51), 255))
    assert thing("pick_up_cup").yaw
    assert thing("Wall1").colour == [0, 0, 0]
    assert (thing("arm_visual").textured, thing("arm_visual").compound) == (False, True)
    make("put_rubbish_in_bin", ("random",)).reset(seed=0)
    assert not thing("put_rubbish_in_bin").yaw
    assert (
        thing("rubbish").position[0] > thing("tomato1").position[0] > thing("tomato2").position[0]
    )


def test_each_random_camera_sees_the_tip_where_its_view_says(make):
    env = make("pick_cup", ("random", "random"))
    env.reset(seed=1)
    for _ in range(15):
        pictures, *_, info = env.step(np.array([0, 0.3, -1, 1]))
    assert not np.array_equal(*pictures)
    assert not info.keys() & {"expert", "state", "keypoints"}
    for picture, camera in zip(pictures, env.cameras, strict=True):
        (point,) = camera.locate(np.array([thing("tip").position]))
        row, column = np.argwhere(picture[..., 0] == 255)[0]
        assert [column, row] == pytest.approx((point + 1) * 48 - 0.5, abs=0.51)


def test_the_tip_never_rises_above_its_start_and_a_failed_plan_ends_the_episode(make):
    env = make("pick_cup")
    env.reset(seed=0)
    env.step(np.array([0, 0, 1, 1]))
    assert thing("tip").position[2] < 1.474
    steps = [env.step(np.array([1, 1, 0, 1])) for _ in range(15)]
    failed = next(number for number, step in enumerate(steps) if step[2])
    assert steps[failed][1] == -0.05
    assert np.array_equal(steps[failed][0], steps[failed - 1][0])


def test_poses_go_to_the_base_frame_and_back():
    action = Action([0.5, 0.1, 0.3], True, [0.3, -0.2, 0.5])
    there = to_base(to_world(action.translation, action.rotation))
    np.testing.assert_allclose(there, [action.translation, action.rotation])


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_lost_simulator_is_replaced_and_only_cuts_its_episode(fake_coppeliasim, fault):
    with closing(Simulators(replace(ENV, timeout=3), 2)) as envs:
        envs.reset(seed=[0, 1])
        before = {env._process.pid for env in envs.envs}
        (fake_coppeliasim / fault).touch()
        envs.step_async(STILL)
        _, _, terminated, truncated, _ = envs.step_wait()
        assert (terminated.sum(), truncated.sum()) == (0, 1)
        (lost,) = before - {env._process.pid for env in envs.envs}
        assert not os.path.exists(f"/proc/{lost}")
        steps = roll_out(envs, lambda _: {"action": STILL}, Split.TEST, 0, range(2))
        played = [episode for finished in steps for _, episode in finished]
        assert [len(episode["reward"]) for episode in played] == [4, 4]


def test_all_simulators_step_before_any_is_waited_for(fake_coppeliasim):
    with closing(Simulators(ENV, 2)) as envs:
        envs.reset(seed=[0, 1])
        envs.step_async(STILL)
        assert all(env._pipe.poll(10) for env in envs.envs)


def test_a_ctrl_c_is_left_to_the_parent_even_while_a_simulator_starts(fake_coppeliasim, caplog):
    with closing(Simulators(ENV, 1)) as envs:
        process = envs.envs[0]._process
        os.kill(process.pid, signal.SIGINT)
        envs.reset(seed=[0])
        assert process.is_alive()
    assert "restarting" not in caplog.text


def test_a_simulator_that_never_works_ends_the_run_with_the_cause(fake_coppeliasim):
    (fake_coppeliasim / "crash").mkdir()
    with (
        closing(Simulators(ENV, 1)) as envs,
        pytest.raises(RunError, match="4 times in a row: IsADirectoryError"),
    ):
        envs.reset(seed=[0])


def test_black_frames_stop_the_run(fake_coppeliasim, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    with (
        closing(Simulators(ENV, 1)) as envs,
        pytest.raises(MvmwmError, match=r"front camera gives all-black frames.*X server"),
    ):
        envs.reset(seed=[0])


def test_what_is_missing_is_named_with_its_fix(monkeypatch, tmp_path):
    monkeypatch.delenv("COPPELIASIM_ROOT", raising=False)
    with pytest.raises(MvmwmError, match="COPPELIASIM_ROOT is not set"):
        train(["--preset", "paper", "--out", str(tmp_path / "run")])
    assert not (tmp_path / "run").exists()
    (tmp_path / "pyrep").mkdir()
    (tmp_path / "pyrep" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(MvmwmError, match="unrelated package: pip uninstall pyrep"):
        require_rlbench()


def test_a_run_gives_a_bundle_in_the_robots_terms(fake_coppeliasim, tmp_path, capsys, monkeypatch):
    out = tmp_path / "run"
    flags = "--sim rlbench --task stack_wine --setup single_view --preset debug --schedule.steps 16"
    flags += " --schedule.autoencoder-updates 2 --schedule.control-updates 2 --env.count 1"
    command = [*flags.split(), "--evaluation.final-episodes", "1", "--out", str(out)]
    assert train(command) == 0
    manifest = Bundle.load(out / "policy").manifest
    assert (manifest.simulator, manifest.cameras) == ("rlbench", ("front",))
    assert manifest.start == pytest.approx([0.5465, -0.001, 0.72], abs=1e-3)
    assert SIMULATED.restrict(manifest).turn == manifest.action.turn is not None
    assert evaluate([str(out / "policy"), "--episodes", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["views"] == "fixed"

    lost = min(out.glob("episodes/demo-*"))
    data, began = lost.read_bytes(), time.time()
    lost.unlink()
    for name in ("checkpoints", "policy", "metrics.jsonl"):  # It learns again from its episodes.
        (out / name).rename(tmp_path / name)
    for phase in ("_learn_online", "_export"):
        monkeypatch.setattr(f"sim_training.loop.trainer.Trainer.{phase}", lambda _: None)
    (fake_coppeliasim / "crash").mkdir()
    assert train(command) == 0
    assert lost.read_bytes() == data
    assert all(path.stat().st_mtime < began for path in out.glob("demos/*"))
