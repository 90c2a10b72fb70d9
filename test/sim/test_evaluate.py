import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from sim_training.commands import evaluate


def test_the_shipped_policy_picks_up_the_cup(capsys):
    assert evaluate(["pick_cup", "--episodes", "30", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["episodes"], result["views"]) == (30, "medium")
    assert result["success_rate"] >= 0.9
    assert result["halt_rate"] == 0


def test_it_does_so_from_a_hand_held_camera_in_looks_that_it_never_saw(capsys):
    flags = ["--views", "handheld", "--scene", "held_out", "--episodes", "20", "--json"]
    assert evaluate(["pick_cup", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] >= 0.7


@pytest.mark.parametrize("how", ["covered", "turned_away"])
def test_a_blinded_camera_would_halt_the_arm(how, capsys):
    flags = ["--blind", how, "--scene", "random", "--episodes", "20", "--json"]
    assert evaluate(["pick_cup", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["halt_rate"] >= 0.9


def test_each_failure_gets_a_video_and_the_views_a_map(tmp_path, capsys):
    (tmp_path / "behind.yaml").write_text("camera: {azimuth: [150, 180]}")
    chart, failures = tmp_path / "new" / "map.png", tmp_path / "failures"
    flags = ["--scene", tmp_path / "behind.yaml", "--map", chart, "--failures", failures]
    assert evaluate(["pick_cup", "--episodes", "2", "--json", *map(str, flags)]) == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] == 0
    videos = sorted(failures.iterdir())
    assert [path.name for path in videos] == ["seed0-episode0.mp4", "seed0-episode1.mp4"]
    assert cv2.VideoCapture(str(videos[0])).read()[0]
    assert cv2.imread(str(chart)).shape == (400, 800, 3)


def test_without_an_opengl_driver_the_install_command_is_all_that_is_said():
    command = [Path(sys.executable).with_name("mvmwm"), "eval", "pick_cup", "--episodes", "2"]
    no_driver = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent"}
    said = subprocess.run(command, env=no_driver, capture_output=True, text=True).stderr
    assert said.endswith("apt install libegl1 libgl1 libgl1-mesa-dri\n")
    assert "Traceback" not in said
