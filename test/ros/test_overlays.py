"""What `align` and `replay` show of what the policy sees."""

import threading
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from mvmwm_core import Policy
from mvmwm_core.errors import InputError, MvmwmError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.video import enlarge
from mvmwm_ros import messages, names
from mvmwm_ros.cli import align, replay
from mvmwm_ros.live_page import page_server
from mvmwm_ros.overlay import look, with_keypoints
from mvmwm_ros.recording import read_recording
from mvmwm_ros.safety.protocol import PolicyStatus, Reason, Step

RUNNING = PolicyStatus("commander", policy="pick_cup", fingerprint="abc")


def magenta(picture):
    """The middle of the tool's rings, as (x, y); None if there is none."""
    rows, columns = np.nonzero((picture == (255, 40, 255)).all(-1))
    return (columns.mean(), rows.mean()) if rows.size else None


def test_a_ring_is_centred_on_its_point_in_its_own_cameras_picture():
    drawn = with_keypoints(np.zeros((8, 16, 3), np.uint8), [{"tool": None}, {"tool": (3, 4)}], 5)
    assert magenta(drawn) == pytest.approx((5 * 11 + 2, 5 * 4 + 2), abs=0.3)


@pytest.mark.parametrize("name", ["pick_cup", "stack_wine"])
def test_replay_draws_the_recorded_points_and_needs_no_bundle(name):
    policy, seen = Policy.load(name), Bundle.load(name).references()[0]
    points = look(policy, seen)
    action = policy.manifest.action.decode(policy.state.action[0])
    sent = {
        names.POLICY_INPUT: [messages.image(seen, "episode/0")],
        names.STEP: [messages.from_step(Step("episode", 0, "commander", action), points)],
        names.REPORT: [],
    }
    frame = next(replay.annotated_frames(sent, ""))[:480]
    assert magenta(frame)
    assert np.array_equal(frame, with_keypoints(seen, points, 5))


def test_a_recording_without_points_takes_them_from_a_policy():
    topics = read_recording(Path(__file__).parents[1] / "stored/1/recording")
    topics[names.POLICY_INPUT] = [messages.image(Bundle.load("pick_cup").references()[0], "a/0")]
    assert not magenta(next(replay.annotated_frames(topics, "")))
    assert magenta(next(replay.annotated_frames(topics, "", Policy.load("pick_cup"))))
    with pytest.raises(InputError, match="takes 2 cameras"):
        next(replay.annotated_frames(topics, "", Policy.load("stack_wine")))


@pytest.fixture(scope="module")
def sheet():
    sheet = align.Sheet(bundle := Bundle.load("pick_cup"), RUNNING.fingerprint)
    sheet.hear(bundle.references()[1], 100.0)
    return sheet


def test_align_draws_the_keypoints_and_claims_nothing_from_surprise(sheet):
    picture, note = sheet.draw(RUNNING, 100.1)
    live = Bundle.load("pick_cup").references()[1]
    x, y = look(Policy.load("pick_cup"), live)[0]["tool"]
    assert magenta(picture) == pytest.approx((3 * x + 1, 288 + 3 * y + 1), abs=1)
    assert np.array_equal(picture[288:576, 576:864], enlarge(live, 3))
    assert "can see" not in note


@pytest.mark.parametrize(
    ("changes", "now", "cause"),
    [
        ({}, 102.0, "has the graph ended?"),
        ({"reason": Reason.CAMERA_STALE, "detail": "/a: no frame"}, 100.1, "/a: no frame"),
        ({"reason": Reason.CAMERA_UNUSABLE, "detail": "/a: depth"}, 100.1, "/a: depth"),
        ({"fingerprint": "def"}, 100.1, "another policy"),
    ],
)
def test_align_shows_no_old_picture(sheet, changes, now, cause):
    picture, note = sheet.draw(replace(RUNNING, **changes), now)
    assert note.startswith("NO LIVE PICTURE")
    assert cause in note
    assert not picture[288:576].any()


def test_align_refuses_a_bundle_that_is_not_the_running_one():
    with pytest.raises(MvmwmError, match="has changed since the policy node loaded it"):
        align._bundle("", RUNNING)


@pytest.mark.parametrize("command", [align, replay])
def test_a_bad_name_is_refused_before_anything_else(command, tmp_path):
    recording = [str(tmp_path)] if command is replay else []
    with pytest.raises(MvmwmError, match="its name must end in"):
        command.main([*recording, "--out", str(tmp_path / "a.gif")])


def test_the_page_is_served_only_under_this_machines_names():
    def get(host):
        address = f"http://127.0.0.1:{server.server_port}/sheet.png"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(urllib.request.Request(address, headers={"Host": host})).read()

    with page_server(0, lambda: b"picture") as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for host in (f"127.0.0.1:{server.server_port}", "localhost:9000", "LOCALHOST"):
            assert get(host) == b"picture"
        for host in ("other.example", "localhost.other.example:8642", "127.0.0.1.example", ""):
            with pytest.raises(urllib.error.HTTPError, match="403"):
                get(host)
        with pytest.raises(MvmwmError, match="choose another --port"):
            page_server(server.server_port, bytes)
        server.shutdown()
