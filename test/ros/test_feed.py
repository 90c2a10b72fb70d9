import numpy as np
import pytest

from mvmwm_ros.safety.protocol import Reason
from mvmwm_ros.vision.feed import Feed, FeedLimits


def offer(feed, at, level=100, age=None, source="a"):
    feed.offer(np.full((4, 4, 3), level, np.uint8), source, age, at)


@pytest.fixture
def feed():
    feed = Feed("/cam", FeedLimits(camera_latency=0.1))
    offer(feed, 9.9, 99)
    feed.begin_episode()
    feed.want(after=10.0, moved=0.0)
    return feed


@pytest.mark.parametrize(
    ("age", "first_usable"),
    [(None, 10.1), (0.01, 10.1), (0.4, 10.4), (-0.3, 10.1), (1.7e9, 10.1), (-7200, 10.1)],
    ids=["no stamp", "stamp too good", "slow", "clock ahead", "uptime stamps", "time zone"],
)
def test_a_step_uses_the_first_frame_captured_after_the_arm_came_to_rest(feed, age, first_usable):
    offer(feed, first_usable - 0.01, age=age)
    assert not feed.ready
    offer(feed, first_usable + 0.01, age=age)
    assert feed.ready


def test_a_frame_is_used_once_and_gaps_of_half_a_second_are_waited_out(feed):
    offer(feed, 10.2)
    feed.take()
    feed.want(after=10.0, moved=0.0)
    assert not feed.ready
    assert feed.problem(10.7) is None
    assert feed.problem(11.3).reason == Reason.CAMERA_STALE


def test_dark_frames_are_never_used_and_halt_only_if_they_last(feed):
    for at in np.linspace(10.2, 10.35, 5):
        offer(feed, at, level=3)
        assert not feed.ready
        assert feed.problem(at) is None
    offer(feed, 11.0, level=3)
    assert feed.problem(11.0).reason == Reason.CAMERA_DARK
    offer(feed, 11.1)
    assert feed.ready


@pytest.mark.parametrize(("moved", "frozen"), [(0.03, True), (0.0, False)])
def test_the_same_picture_after_a_move_is_a_frozen_camera(feed, moved, frozen):
    offer(feed, 10.2)
    feed.take()
    feed.want(after=10.5, moved=moved)
    offer(feed, 11.7)
    assert feed.ready != frozen
    assert getattr(feed.problem(11.7), "reason", None) == (Reason.CAMERA_FROZEN if frozen else None)


def test_a_backlog_of_old_frames_is_not_acted_on(feed):
    offer(feed, 11.5, age=3.0)
    assert not feed.ready
    assert "/cam: its frames are 3.0 s old" in feed.problem(11.5).detail


def test_another_camera_is_a_fault_until_the_episode_ends(feed):
    offer(feed, 10.2, source="b")
    offer(feed, 10.3, source="b")
    assert not feed.ready
    assert feed.problem(10.3).reason == Reason.CAMERA_CHANGED
    feed.end_episode()
    assert feed.problem(10.3) is None
