"""The camera check in closed loop, on the simulator and without ROS."""

import numpy as np
import pytest
from camera_bench import CameraBench
from wrong_pictures import WRONG, late, playing

from mvmwm_core.policy.action import Box
from mvmwm_ros.safety.check_move import corners
from mvmwm_ros.safety.protocol import Halt
from mvmwm_ros.vision.orientation import ORIENTATIONS


@pytest.fixture(scope="module")
def cup():
    return CameraBench("pick_cup", views="wide")


@pytest.fixture
def bench(cup):
    cup.configure()
    cup.lay_out(1)
    return cup


def test_a_good_camera_is_checked_once_in_a_small_move_above_the_start(bench):
    assert bench.episode().reason == "lifted"
    assert bench.succeeded
    moved = np.array([pause.position for pause in bench.pauses]) - bench.pauses[0].position
    assert np.linalg.matrix_rank(moved, tol=0.015) == 3
    assert np.abs(moved).max() < 0.04
    assert moved[:, 2].min() > -0.005
    assert "/camera: its picture follows the arm, without delay" in bench.runner.status().verdict

    bench.finish("release")
    bench.episode(most_steps=1)
    assert len(bench.pauses) == 1

    bench.lay_out(2)
    bench.episode(most_steps=1)
    assert len(bench.pauses) == 5


@pytest.mark.parametrize(
    ("wrong", "reason", "words"),
    [
        ("mirrored", "camera_mirrored", "is mirrored; set camera_mirror to true"),
        ("turned_90", "camera_turned", "turned by 90 degrees; set camera_rotation to 270"),
        ("turned_180", "camera_turned", "set camera_rotation to 180"),
        ("bars", "camera_unusable", "has bars"),
        ("grey", "camera_unusable", "is grey"),
        ("frozen", "camera_frozen", "stood still"),
        ("late_2s", "camera_late", "s late"),
        ("face", "camera_wrong", "does not show this robot"),
    ],
)
def test_a_wrong_picture_is_named_before_the_arm_descends(bench, wrong, reason, words):
    status = bench.episode(WRONG[wrong])
    assert (status.state, status.reason, status.steps) == ("halted", reason, 0)
    assert status.detail.startswith("/camera: ")
    assert words in status.detail
    assert bench.descent < 0.01


@pytest.mark.parametrize("settings", ORIENTATIONS)
@pytest.mark.parametrize("found", ORIENTATIONS[1:])
def test_the_cure_for_a_mirrored_or_turned_picture_makes_it_upright(settings, found):
    true = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    sent = next(
        raw
        for raw in (way.apply(true) for way in ORIENTATIONS)
        if (settings.apply(raw) == found.apply(true)).all()
    )
    changes = found.fault(settings).detail.partition("; set camera_")[2].split(" and camera_")
    pairs = (change.split(" to ") for change in changes)
    cured = settings._replace(**{k: v == "true" if k == "mirror" else int(v) for k, v in pairs})
    assert (cured.apply(sent) == true).all()


def test_the_mirror_setting_undoes_a_mirrored_camera(bench):
    bench.configure(camera_mirror=True)
    assert bench.episode(WRONG["mirrored"], most_steps=3).steps == 3


def test_a_picture_that_is_a_second_late_is_measured_and_waited_for(bench):
    assert bench.episode(late(1.0)).reason == "lifted"
    assert bench.succeeded
    assert 0.85 <= bench.runner.feeds["camera"].delay <= 1.15


def test_a_late_camera_with_five_frames_a_second_passes():
    bench = CameraBench("pick_cup", rate=5)
    bench.lay_out(0)
    bench.run(0.5)
    assert bench.episode(late(0.8), most_steps=5).steps == 5
    assert 0.6 <= bench.runner.feeds["camera"].delay <= 1.1


@pytest.mark.parametrize(
    "wrong", ["mirrored", "turned_270", "frozen", "late_2s", "face", "lagging"]
)
def test_a_picture_that_goes_wrong_in_an_episode_halts_it_within_9_cm(bench, wrong):
    status = bench.episode(WRONG.get(wrong, late(0.6)), from_step=2)
    assert status.state == "halted"
    assert status.reason.startswith("camera_")
    assert 0 < bench.travel < 0.09
    bench.wrong = None
    bench.run(0.3)
    assert bench.episode(most_steps=1).steps == 1
    assert len(bench.pauses) == 5


def test_a_video_of_an_earlier_episode_from_the_same_camera_halts(bench):
    bench.episode(most_steps=10)
    video = playing(bench.video.frames[45:])
    bench.lay_out(1)
    assert bench.episode(video).reason.startswith("camera_")
    assert bench.descent < 0.1


def test_one_late_picture_only_shortens_a_step(bench):
    def hiccup(video, since):
        return video.at(since) if video.times[-1] < since + 0.75 else video.frames[-1]

    assert bench.episode(hiccup, from_step=2).reason == "lifted"


def test_a_hand_held_camera_in_an_unseen_room_passes():
    bench = CameraBench("pick_cup", "held_out", "handheld")
    bench.lay_out(0)
    assert bench.episode(most_steps=10).steps == 10


@pytest.mark.parametrize("camera", ["front", "wrist"])
def test_each_camera_of_a_bundle_is_checked(camera):
    bench = CameraBench("phone_on_base")
    bench.spoilt = camera
    bench.lay_out(0)
    status = bench.episode(WRONG["mirrored"])
    assert (status.reason, status.detail.partition(":")[0]) == ("camera_mirrored", f"/{camera}")


def test_the_move_stays_in_the_workspace_and_is_refused_without_room():
    start = np.array([0.5, 0.0, 0.4])
    box = Box((0.3, -0.1, 0.1), (0.505, 0.1, 0.4))
    route = corners(start, box)
    assert all(map(box.contains, route))
    assert np.linalg.matrix_rank(route - start, tol=0.015) == 3
    with pytest.raises(Halt, match="no room to check the camera"):
        corners(start, Box((0.3, -0.01, 0.1), (0.7, 0.01, 0.5)))
