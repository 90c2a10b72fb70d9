"""The four tasks beside the cup, the cameras by name, and users' own tasks."""

import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from mvmwm_core.errors import ConfigError, RunError
from mvmwm_core.policy.bundle import Bundle
from sim_training.cli.train_flags import parse_train
from sim_training.commands import evaluate, export, train
from sim_training.envs.randomisation import Randomisation
from sim_training.envs.registry import TASKS, make_env, task_type
from sim_training.envs.setups import MOUNTED
from sim_training.storage.record import Record
from sim_training.storage.run import claim

OTHERS = [name for name in TASKS if name != "pick_cup"]
MANUAL = (Path(__file__).parents[2] / "docs" / "tasks.md").read_text()
EXAMPLE = re.search(r"```python\n(# stack_block.py.*?)```", MANUAL, re.DOTALL)[1]


def rewards_of_expert(env, seed):
    """None unless it succeeds."""
    _, info = env.reset(seed=seed)
    rewards, over = [info["reward"]], False
    while not over:
        _, reward, terminated, truncated, info = env.step(info["expert"])
        rewards, over = [*rewards, reward], terminated or truncated
    return rewards if info["success"] else None


@pytest.mark.parametrize("name", OTHERS)
def test_the_expert_climbs_the_reward_to_a_success_that_lasts(name):
    with make_env(name, cameras=1, image_size=8, steps_after_success=4, max_steps=50) as env:
        for seed in range(8):
            rewards = rewards_of_expert(env, seed)
            assert rewards[0] < 1 < 1.9 < rewards[-1]
            assert np.diff(rewards).min() > -0.15
            assert env.task.success


@pytest.mark.parametrize("name", OTHERS)
def test_without_friction_nothing_can_be_carried(name):
    with make_env(name, cameras=1, image_size=8, max_steps=35) as env:
        env.task.scene.model.geom_friction[:] = 1e-3
        assert rewards_of_expert(env, 0) is None


@pytest.mark.parametrize("name", OTHERS)
def test_objects_are_placed_at_random_and_at_rest_in_any_world(name):
    with make_env(name, randomisation=Randomisation(), cameras=1, image_size=8) as env:
        grips = []
        for seed in range(10):
            _, info = env.reset(seed=seed)
            grips.append(env.task.grip_point)
            env.task.scene.advance(0.3)
            assert env.task.grip_point == pytest.approx(grips[-1], abs=1e-3)
            assert (info["keypoints"].shape, env.task.success) == ((1, 12, 2), False)
    assert np.ptp(grips, axis=0)[:2].min() > 0.1


@pytest.mark.parametrize("name", OTHERS)
def test_the_shipped_policy_does_its_task(name, capsys):
    assert evaluate([name, "--episodes", "10", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] >= 0.7


def test_named_cameras_show_the_rubbish_where_their_projections_say():
    with make_env("put_rubbish_in_bin", cameras=("front", *MOUNTED), views="fixed") as env:
        before, info = env.reset(seed=1)
        for _ in range(3):
            pictures, *_, info = env.step(info["expert"])
    checked = 0
    for picture, (_, point, *_) in zip(pictures.astype(int), info["keypoints"], strict=True):
        rows, columns = np.nonzero(picture[..., 2] > 1.8 * picture[..., 0] + 20)
        if rows.size and np.abs(point).max() < 0.9:
            assert [columns.mean(), rows.mean()] == pytest.approx((point + 1) * 48 - 0.5, abs=3)
            checked += 1
    assert checked >= 4
    assert (pictures[1] != before[1]).mean() > 0.03


def test_the_manuals_own_task_is_watched_and_trained_with_three_cameras(tmp_path):
    def mvmwm(command):
        arguments = [Path(sys.executable).with_name("mvmwm"), *command.split()]
        return subprocess.run(arguments, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    (tmp_path / "stack_block.py").write_text(EXAMPLE)
    assert b"4 of 4 succeeded" in mvmwm("expert stack_block:StackBlock --episodes 4")
    assert cv2.VideoCapture(str(tmp_path / "expert.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 15
    mvmwm(
        "train --task stack_block:StackBlock --cameras front wrist overhead --preset debug "
        "--schedule.autoencoder-updates 2 --schedule.control-updates 2 --schedule.steps 0 "
        "--evaluation.final-episodes 1 --out run"
    )
    bundle = Bundle.load(tmp_path / "run" / "policy")
    manifest = bundle.manifest
    assert (manifest.task, manifest.ending) == ("stack_block:StackBlock", "placed")
    assert [manifest.trained_fov(camera) for camera in manifest.cameras] == [40, 60, 40]
    assert bundle.references()[0].shape == (96, 3 * 96, 3)


@pytest.fixture
def changed_example(tmp_path, monkeypatch):
    """Gives the task's name."""

    def write(old, new):
        assert old in EXAMPLE
        (tmp_path / "mistaken.py").write_text(EXAMPLE.replace(old, new))
        monkeypatch.syspath_prepend(tmp_path)
        sys.modules.pop("mistaken", None)
        return "mistaken:StackBlock"

    return write


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("class StackBlock", "class Other", "has no class StackBlock"),
        ("def reward", "def prize", "lacks reward"),
        ("import numpy", "import nampy", "No module named 'nampy'"),
        ('name="grip"', 'name="grab"', "StackBlock: .*'grip'"),
        ('type="box"', 'type="crate"', "(?s)StackBlock: .*crate"),
        (' mocap="true"', "", "needs a <freejoint/> or mocap"),
        ("Place(0.12)", "Place(1.2)", "leave no room"),
        ("def reward(self):", "def reward(self)", r"SyntaxError.*mistaken.py, line \d+"),
        ("self.scene.tool", "self.tool", r"at mistaken.py, line \d+: .*'tool'"),
        ('to(self.site("goal"', 'to(self.site("gaol"', r"at mistaken.py, line \d+: .*'gaol'"),
        ("    @property\n", "", "`success` to be a @property"),
        ("    def reward", "    @property\n    def reward", "`reward` to be a method"),
        ("Place(0.12)", "(0.3, 0.1)", "needs `places` like"),
        ("    places", "    start = (0.5, 0, 0.6)\n    places", "`start` .* outside"),
        ("    places", "    ending = 'stacked'\n    places", "'stacked'.*ending"),
        ("np.linalg.norm", "np.abs", "ambiguous"),
        ("return there and", "there and", "None as `success`"),
        ("return 4.0", "return np.nan", "nan as `reward`"),
        ("return 1 + ", "return self.grip_point + ", "array.* as `reward`"),
        ("Waypoint(self.grip_point,", "Waypoint(self.grip_point[:2],", "as `waypoint`"),
    ],
)
def test_a_mistake_in_a_task_is_named(changed_example, old, new, cause):
    with pytest.raises(ConfigError, match=cause):
        task_type(changed_example(old, new))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("< 0.03", "< 0.0", "0 of 20 .* in 20, it gripped the object, but `success` stayed false"),
        ("self.grip_point, gripper_open=False", "self.grip_point, True", "never gripped"),
        ("return there and", "return True or", "`success` was true before it moved"),
        (
            "    def reward",
            "    def marks(self): return np.ones((5, 3))\n    def reward",
            "5 points",
        ),
    ],
)
def test_a_task_that_cant_be_learned_is_not_trained(changed_example, tmp_path, old, new, cause):
    task_type(name := changed_example(old, new)).max_steps = 40
    with pytest.raises(ConfigError, match=cause):
        train(["--task", name, "--preset", "keypoint", "--out", str(tmp_path / "run")])
    assert not (tmp_path / "run").exists()


def tetrahedron(side):
    corners = "".join(f"v {x} {y} {z}\n" for x, y, z in side * np.eye(4, 3))
    return corners + "f 1 2 3\nf 4 2 1\nf 4 3 2\nf 4 1 3\n"


SCATTERED = {
    "scattered.py": EXAMPLE.replace("return 4.0", "return PRIZE")
    + """
    def build(self, spec):
        spec.add_mesh(name="knob", file="knob.obj")
        spec.body("block").add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="knob", contype=0)
        lamp = mujoco.MjSpec.from_file("lamp/lamp.xml")
        spec.attach(lamp, prefix="lamp", frame=spec.worldbody.add_frame())

import mujoco
from scattered_prizes import PRIZE
""",
    "scattered_prizes.py": "PRIZE = 2 * float(open('half.txt').read())",
    "half.txt": "2.0\n",
    "knob.obj": tetrahedron(0.02),
    "lamp/lamp.xml": """<mujoco><compiler meshdir="meshes"/><asset><mesh file="shade.obj"/></asset>
    <worldbody><body><geom type="mesh" mesh="shade" pos="2 0 0"/></body></worldbody></mujoco>""",
    "lamp/meshes/shade.obj": tetrahedron(0.2),
}


@pytest.fixture
def scattered(tmp_path, monkeypatch):
    """Writes a task of several files into a new working directory, and opens its one run."""
    import mujoco  # After our own modules, which choose its OpenGL.

    def start(changes):
        home = tmp_path / f"home {len(list(tmp_path.iterdir()))}"
        for name, text in (SCATTERED | changes).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(text.encode())
        monkeypatch.chdir(home)
        monkeypatch.syspath_prepend(home)
        for module in ("scattered", "scattered_prizes"):
            sys.modules.pop(module, None)
        mujoco.mj_clearCache(mujoco.mj_getCache())
        flags = ["--task", "scattered:StackBlock", "--preset", "debug", "--out", "unused"]
        with claim(tmp_path / "run", Record.new(parse_train(flags).config)) as run:
            return run

    return start


def test_a_mesh_in_millimetres_is_named(scattered):
    with pytest.raises(
        ConfigError, match=r"mesh, 'knob', that is \d\d\.?\d? m across.*millimetres"
    ):
        scattered({"knob.obj": tetrahedron(20)})


def test_a_run_refuses_its_task_once_any_of_its_files_is_edited(scattered, tmp_path):
    run = scattered({})
    assert run.record.task_files.keys() == SCATTERED.keys()
    for name, text in SCATTERED.items():
        with pytest.raises(RunError, match=f"another version .*: {name} changed since"):
            scattered({name: text.replace("2", "3", 1)})
    with pytest.raises(RunError, match="another version"):
        run.task_spec()
    with pytest.raises(RunError, match="another version"):
        export([str(run.folder), "--out", str(tmp_path / "policy")])


def test_a_task_that_was_only_moved_commented_and_saved_on_windows_is_the_same(scattered):
    run, code = scattered({}), SCATTERED["scattered.py"].replace("Put the red", "Place the red")
    files = SCATTERED | {"scattered.py": f"\N{BOM}# Mine.\n\n{code}"}
    assert scattered({name: text.replace("\n", "\r\n") for name, text in files.items()}) == run


def test_a_missing_module_is_told_from_a_missing_import():
    with pytest.raises(ConfigError, match="or run in its folder"):
        task_type("no_such_package.tasks:StackBlock")


def test_the_body_that_moves_the_grip_is_the_target(changed_example):
    swapped = changed_example(
        '"block": Place(0.06), "plinth": Place(0.12)', '"plinth": Place(0.12), "block": Place(0.06)'
    )
    assert task_type(swapped)().target.name == "block"


def test_the_last_of_many_geoms_is_drawn(changed_example):
    specks = '<geom class="seen" size="0.001"/>' * 300
    green = '<geom class="seen" size="0.2" rgba="0 1 0 1"/>'
    crowded = changed_example('<site name="goal"', f'{specks}{green}<site name="goal"')
    with make_env(crowded, cameras=1, image_size=16) as env:
        red, green, _ = env.reset(seed=0)[0][0].T.astype(int)
    assert (green > red + 50).any()
