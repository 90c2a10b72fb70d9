"""The real colcon and `ros2 launch`, wherever they are installed."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(
    not (shutil.which("ros2") and shutil.which("colcon")), reason="needs ros2 and colcon"
)
needs_moveit = pytest.mark.skipif(not find_spec("moveit"), reason="needs moveit_py")
OURS = "mvmwm_ros pick_cup.launch.py"


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    ignore = shutil.ignore_patterns(".*", "runs", "build", "install", "log", "*.egg-info")
    shutil.copytree(ROOT, workspace / "src" / "mvmwm", ignore=ignore)
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=workspace, check=True)

    @contextmanager
    def start(*arguments, before="", file=OURS):
        script = f'source install/setup.bash; {before} exec ros2 launch {file} "$@"'
        with subprocess.Popen(
            ["bash", "-c", script, "bash", *arguments],
            cwd=workspace,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    return start


@pytest.fixture
def launch(start):
    def launch(*arguments, **options):
        with start(*arguments, **options) as process:
            output, _ = process.communicate(timeout=120)
        return process.returncode, output

    return launch


def test_with_no_arguments_it_picks_up_the_simulated_cup(launch):
    status, output = launch()
    assert status == 0
    assert "1 of 1 succeeded" in output
    assert "ERROR" not in output


@needs_moveit
@pytest.mark.parametrize("policy", ["pick_cup", "stack_wine"])
def test_it_does_the_task_through_moveit(launch, policy):
    status, output = launch("arm:=moveit", f"policy:={policy}")
    assert status == 0
    assert "1 of 1 succeeded" in output
    assert "process has died" not in output


@pytest.mark.parametrize("arm", ["direct", pytest.param("moveit", marks=needs_moveit)])
@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM", "SIGKILL"])
def test_no_node_outlives_the_launch(start, arm, how):
    with start(f"arm:={arm}", "episodes:=0") as process:
        nodes = []
        for line in process.stdout:
            nodes += re.findall(r"process started with pid \[(\d+)\]", line)
            if "waiting for /sim/mvmwm/start" in line:
                break
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.send_signal(getattr(signal, how))
        output, _ = process.communicate(timeout=20)
        assert "failed; see" not in output
        deadline = time.monotonic() + 10
        while any(map(is_running, nodes)) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert len(nodes) == 4
        assert not any(map(is_running, nodes))


def is_running(pid):
    with suppress(OSError):
        return bool(Path("/proc", pid, "cmdline").read_bytes())  # A zombie's is empty.
    return False


LAB = """
<launch>
  <arg name="rviz" default="false"/>
  <include file="$(find-pkg-share mvmwm_ros)/launch/pick_cup.launch.py"/>
</launch>
"""


def test_a_launch_file_that_includes_ours_keeps_its_own_arguments(launch, tmp_path):
    (tmp_path / "lab.launch.xml").write_text(LAB)
    status, output = launch("rviz:=true", file=tmp_path / "lab.launch.xml")
    assert status == 0
    assert "1 of 1 succeeded" in output


def test_a_mistyped_argument_starts_nothing(launch):
    status, output = launch("dryrun:=true")
    assert status != 0
    assert "there is no argument dryrun" in output
    assert "process started" not in output


def test_a_parameter_that_an_argument_overrides_starts_nothing(launch, tmp_path):
    (path := tmp_path / "lab.yaml").write_text("/**: {ros__parameters: {dry_run: true}}")
    status, output = launch(f"params:={path}", "dry_run:=false")
    assert status != 0
    assert "lab.yaml: /**: dry_run is True, but the launch makes it False" in output
    assert "process started" not in output


def test_a_second_launch_in_one_namespace_starts_nothing(start, launch):
    with start("episodes:=0", f"params:={ROOT / 'config' / 'thresholds.yaml'}") as first:
        assert any("waiting for /sim/mvmwm/start" in line for line in first.stdout)
        status, output = launch()
    assert status != 0
    assert "a graph already runs in /sim" in output
    assert "process started" not in output


def test_a_node_that_fails_ends_the_launch_with_an_error(launch):
    status, output = launch("camera:=nowhere.mp4")
    assert status != 0
    assert "the camera 'nowhere.mp4' is not" in output
    assert "camera-3 failed" in output


DRIVERS = """
from launch import LaunchDescription
from launch.actions import LogInfo, Shutdown, TimerAction
from launch.substitutions import LaunchConfiguration

def generate_launch_description():
    names = "robot_type", "robot_ip", "load_gripper", "controllers_yaml"
    logs = [LogInfo(msg=[name, "=", LaunchConfiguration(name)]) for name in names]
    return LaunchDescription([*logs, TimerAction(period=12.0, actions=[Shutdown()])])
"""


@needs_moveit
@pytest.mark.parametrize("dry_run", [False, True, "in a file"])
def test_a_real_robot_gets_its_drivers_and_waits_for_start(launch, tmp_path, dry_run):
    """Stand-ins for Franka's packages come first on the path, so no driver is ever started."""
    files = {
        "share/franka_bringup/launch/franka.launch.py": DRIVERS,
        "lab.yaml": "/*: {ros__parameters: {dry_run: true}}",
        "lib/controller_manager/spawner": '#!/bin/sh\necho spawning "$1"',
    }
    for package in ("franka_bringup", "franka_fr3_moveit_config", "controller_manager"):
        files[f"share/ament_index/resource_index/packages/{package}"] = ""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    site = ROOT / "config" / "site.example.yaml"
    dry = f"params:={tmp_path / 'lab.yaml'}" if dry_run == "in a file" else f"dry_run:={dry_run}"
    real = ["robot:=franka", "robot_ip:=robot.invalid", f"site:={site}", dry]
    status, output = launch(
        *real, "camera_topic:=/none", before=f"AMENT_PREFIX_PATH={tmp_path}:$AMENT_PREFIX_PATH"
    )
    assert status == 0
    assert "robot_ip=robot.invalid" in output
    assert "waiting for /mvmwm/start" in output
    assert ("spawning fr3_arm_controller" in output) != bool(dry_run)
    assert "process has died" not in output
