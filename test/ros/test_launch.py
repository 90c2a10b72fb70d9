"""The real colcon and `ros2 launch`, wherever they are installed."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(
    not (shutil.which("ros2") and shutil.which("colcon")), reason="needs ros2 and colcon"
)


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    ignore = shutil.ignore_patterns(".*", "runs", "build", "install", "log", "*.egg-info")
    shutil.copytree(ROOT, workspace / "src" / "mvmwm", ignore=ignore)
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=workspace, check=True)

    def launch(*arguments, before=""):
        script = f"source install/setup.bash; {before} "
        script += 'exec ros2 launch mvmwm_ros pick_cup.launch.py "$@"'
        command = ["bash", "-c", script, "bash", *arguments]
        result = subprocess.run(command, cwd=workspace, capture_output=True, text=True, timeout=120)
        return result.returncode, result.stdout + result.stderr

    return launch


def test_with_no_arguments_it_picks_up_the_simulated_cup(launch):
    status, output = launch()
    assert status == 0
    assert "1 of 1 succeeded" in output
    assert "ERROR" not in output


def test_a_mistyped_argument_starts_nothing(launch):
    status, output = launch("dryrun:=true")
    assert status != 0
    assert "there is no argument dryrun" in output
    assert "process started" not in output


DRIVERS = """
from launch import LaunchDescription
from launch.actions import LogInfo, Shutdown, TimerAction
from launch.substitutions import LaunchConfiguration

def generate_launch_description():
    names = "robot_type", "robot_ip", "load_gripper", "controllers_yaml"
    logs = [LogInfo(msg=[name, "=", LaunchConfiguration(name)]) for name in names]
    return LaunchDescription([*logs, TimerAction(period=12.0, actions=[Shutdown()])])
"""


@pytest.mark.skipif(not find_spec("moveit"), reason="needs moveit_py")
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_real_robot_gets_its_drivers_and_waits_for_start(launch, tmp_path, dry_run):
    """Stand-ins for Franka's packages come first on the path, so no driver is ever started."""
    files = {
        "share/franka_bringup/launch/franka.launch.py": DRIVERS,
        "lib/controller_manager/spawner": '#!/bin/sh\necho spawning "$1"',
    }
    for package in ("franka_bringup", "franka_fr3_moveit_config", "controller_manager"):
        files[f"share/ament_index/resource_index/packages/{package}"] = ""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    site = ROOT / "config" / "site.example.yaml"
    real = ["robot:=franka", "robot_ip:=robot.invalid", f"site:={site}", f"dry_run:={dry_run}"]
    status, output = launch(
        *real, "camera_topic:=/none", before=f"AMENT_PREFIX_PATH={tmp_path}:$AMENT_PREFIX_PATH"
    )
    assert status == 0
    assert "robot_ip=robot.invalid" in output
    assert "waiting for /mvmwm/start" in output
    assert ("spawning fr3_arm_controller" in output) != dry_run
    assert "process has died" not in output
