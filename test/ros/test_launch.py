"""The real colcon and `ros2 launch`, wherever they are installed."""

import shutil
import subprocess
import sys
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

    def launch(*arguments):
        script = 'source install/setup.bash && exec ros2 launch mvmwm_ros pick_cup.launch.py "$@"'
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
