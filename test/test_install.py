"""The package as strangers get it, outside the checkout: as a wheel, and built by colcon."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("mvmwm_core", "mvmwm_ros", "sim_training")
ACT = """
import numpy, mvmwm_core
action = mvmwm_core.Policy.load("pick_cup").step(numpy.zeros((480, 640, 3), numpy.uint8))
print(mvmwm_core.__file__, action.translation.shape)"""


def run(*command, cwd, check=True, **variables):
    options = {"capture_output": True, "text": True, "env": os.environ | variables}
    result = subprocess.run(command, cwd=cwd, **options)
    assert not (check and result.returncode), result.stdout + result.stderr
    return result.stdout + result.stderr


def files(root):
    found = (path for package in PACKAGES for path in (root / package).rglob("*"))
    return {p.relative_to(root) for p in found if p.is_file() and "__pycache__" not in p.parts}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With a copy of the checkout in src/, and its wheel installed bare in venv/."""
    home = tmp_path_factory.mktemp("home")
    made = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "runs", "log")
    source = shutil.copytree(ROOT, home / "src" / "mvmwm", ignore=made)
    pip = sys.executable, "-m", "pip", "--disable-pip-version-check"
    run(*pip, "wheel", "--no-deps", source, cwd=home)
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=home)
    install = "install", "--no-compile", "--constraint", ROOT / "constraints.txt"
    run(*pip, "--python", "venv", *install, *home.glob("*.whl"), cwd=home)
    return home


def test_the_wheel_has_every_file_and_runs_a_policy_with_no_extra(home):
    (installed,) = home.glob("venv/lib/*/site-packages")
    assert files(installed) == files(ROOT)
    assert run("venv/bin/python", "-c", ACT, cwd=home).endswith("__init__.py (3,)\n")
    assert "reproduce" in run("venv/bin/mvmwm", "--help", cwd=home)


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("demo", "demo"),
        ("doctor", "demo"),
        ("trial", "demo"),
        ("eval pick_cup", "sim"),
        ("expert pick_cup", "sim"),
        ("scene random", "sim"),
        ("train --out run", "train"),
        ("train --task stack_wine --out run", "train"),
        ("export run --out policy", "train"),
        ("compare run", "train"),
        ("reproduce cup --preset debug --out runs", "train"),
    ],
)
def test_a_command_names_the_extra_that_it_needs(home, command, extra):
    said = run("venv/bin/mvmwm", *command.split(), cwd=home, check=False)
    assert f"the `{extra}` extra" in said
    assert "Traceback" not in said


def test_colcon_builds_what_ros2_launch_looks_for(home):
    run(sys.executable, "-m", "colcon", "build", "--base-paths", "src", cwd=home)
    prefix = home / "install" / "mvmwm_ros"
    (installed,) = prefix.glob("lib/*/site-packages")
    assert files(installed) == files(ROOT)
    for path in (
        "share/ament_index/resource_index/packages/mvmwm_ros",
        "share/mvmwm_ros/launch/pick_cup.launch.py",
        "share/mvmwm_ros/config/site.example.yaml",
    ):
        assert (prefix / path).is_file()
    node = "source install/setup.bash && install/mvmwm_ros/lib/mvmwm_ros/mvmwm_node"
    assert "name a node" in run("bash", "-c", node, cwd=home, check=False)
