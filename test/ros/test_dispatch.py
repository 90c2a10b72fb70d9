"""Requests in any order and on any clock, and the jobs of commands that end."""

import math
from dataclasses import dataclass

import pytest
from bench import Bench
from hypothesis import assume, given
from hypothesis import strategies as st

from mvmwm_ros.safety.dispatch import (
    FIRST_BEAT_TIMEOUT,
    JOBS,
    LONGEST_DELAY,
    OPERATOR_TIMEOUT,
    SETTLE,
    VETO_TIMEOUT,
    Dispatcher,
    Request,
)

jobs = st.sampled_from(JOBS)
offsets = st.sampled_from([0, 0.05, -0.05, 3600, -3600]) | st.floats(-5, 5)


@dataclass
class Call:
    success: bool | None = None
    message: str = ""


class Desk(Bench):
    """Away from the start pose and with a closed hand, so that every job shows."""

    def __init__(self):
        self.dispatcher = None
        super().__init__(position=(0.4, 0.2, 0.1))
        self.gap, self.follows = 0.0, 0.2
        self.dispatcher = Dispatcher(self.supervisor, lambda: self.now)

    @property
    def commands(self):
        return len(self.targets) + len(self.grips)

    def run(self, seconds, beat=False):
        for _ in range(round(seconds / 0.01)):
            self.now += 0.01
            self.supervisor.guard.hear(self.policies[0], self.now)
            if beat:
                self.dispatcher.beat(self.status.job)
            if self.dispatcher:
                self.dispatcher.tick()

    def hear(self, service, sent=None, offset=0, attended=False, reachable=True):
        call = Call()

        def answer(success, message):
            assert call.success is None
            call.success, call.message = success, message
            return reachable

        sent = self.now if sent is None else sent
        self.dispatcher.hear(Request(service, sent + offset, self.now, answer, attended))
        return call

    def answered(self, call):
        while call.success is None:
            self.run(0.01)
        return call


@given(
    st.lists(st.tuples(jobs, offsets, st.booleans()), min_size=1, max_size=6).flatmap(
        lambda requests: st.permutations([*requests, ("stop", 0, False)])
    ),
    st.floats(0, 30),
    st.sampled_from([0, 0.01]),
)
def test_a_stop_beats_all_that_waited_with_it_through_a_stall(requests, stall, between):
    desk = Desk()
    sent, calls = desk.now, []
    desk.now += stall
    for service, offset, attended in requests:
        calls.append(desk.hear(service, sent, offset, attended))
        desk.run(between)
    desk.run(0.5, beat=True)
    assert [call.success for call in calls] == [name == "stop" for name, *_ in requests]
    assert (desk.status.state, desk.commands) == ("idle", 0)


@given(jobs, st.floats(0, 2), st.floats(0, 2), st.floats(0, 3), offsets, st.booleans())
def test_a_request_that_arrives_after_the_stop_loses_to_it(
    job, earlier, stop_delay, later, offset, same_machine
):
    """The stop is from any machine, and the request from that one or from the arm's."""
    delay = earlier + stop_delay + later
    # A delay that is just the difference between two clocks looks like no delay at all.
    assume(abs(delay - offset if same_machine else delay - stop_delay + offset) > 2 * SETTLE)
    desk = Desk()
    sent = desk.now - stop_delay - earlier
    desk.hear("stop", sent + earlier, offset)
    desk.run(later)
    call = desk.answered(desk.hear(job, sent, offset if same_machine else 0))
    assert not call.success
    assert "stop" in call.message


@given(jobs, st.floats(0, 1), st.floats(0, 0.05), offsets, st.booleans())
def test_a_request_after_the_stops_answer_works(job, later, delay, offset, same_machine):
    desk = Desk()
    desk.answered(desk.hear("stop", offset=offset))
    desk.run(later + delay)
    assert desk.answered(desk.hear(job, desk.now - delay, offset if same_machine else 0)).success


@pytest.mark.parametrize("offset", [-3600, 3600])
def test_a_third_clock_is_distrusted_only_while_its_request_could_be_a_late_one(offset):
    desk = Desk()
    desk.answered(desk.hear("stop"))
    assert "synchronise" in desk.answered(desk.hear("release", offset=offset)).message
    assert desk.answered(desk.hear("recover", offset=offset, attended=True)).success
    desk.run(LONGEST_DELAY)
    assert desk.answered(desk.hear("release", offset=offset)).success


def test_a_slow_request_that_was_sent_after_the_stop_works():
    desk = Desk()
    desk.answered(desk.hear("stop"))
    sent = desk.now
    desk.run(3)
    assert desk.answered(desk.hear("home", sent)).success


def test_a_stop_holds_the_arm_before_it_is_answered_and_tells_its_age():
    desk = Desk()
    assert float(desk.answered(desk.hear("since_stop")).message) == math.inf
    desk.answered(desk.hear("home"))
    desk.hear("stop")
    assert (desk.status.reason, desk.holds) == ("stopped", 1)
    desk.run(2)
    assert float(desk.answered(desk.hear("since_stop")).message) == pytest.approx(2.01)


@given(jobs)
def test_an_attended_job_never_moves_without_its_own_heartbeat(job):
    desk = Desk()
    assert desk.answered(desk.hear(job, attended=True)).success
    desk.dispatcher.beat("an earlier job")
    desk.run(FIRST_BEAT_TIMEOUT + 0.02)
    assert (desk.status.state, desk.commands) == ("halted", 0)


@given(st.sampled_from(["start", "home", "test_motion"]), st.floats(0.01, 0.7), st.floats(0, 4))
def test_an_attended_job_ends_with_its_heartbeat_but_outlasts_the_arms_own_stall(job, life, stall):
    desk = Desk()
    desk.answered(desk.hear(job, attended=True))
    desk.run(life, beat=True)
    desk.now += stall
    desk.run(0.1)
    assert desk.status.active
    assert desk.commands
    desk.run(OPERATOR_TIMEOUT)
    assert (desk.status.reason, desk.holds) == ("stopped", 1)


def test_a_plain_job_runs_to_its_end_also_after_an_attended_one():
    desk = Desk()
    desk.answered(desk.hear("release", attended=True))
    desk.run(0.1, beat=True)
    assert desk.answered(desk.hear("home")).success
    desk.run(10)
    assert (desk.status.state, desk.status.detail) == ("done", "at the start pose")


def test_a_veto_holds_up_only_a_start_and_only_while_it_is_repeated():
    desk = Desk()
    desk.dispatcher.veto("the disk is full")
    for service in ("start", "check_start"):
        assert desk.answered(desk.hear(service)).message == "not_ready: the disk is full"
    assert desk.answered(desk.hear("release")).success
    desk.run(VETO_TIMEOUT)
    assert desk.answered(desk.hear("start")).success


@given(jobs)
def test_a_job_whose_caller_gets_no_answer_never_moves(job):
    desk = Desk()
    desk.answered(desk.hear(job, reachable=False))
    desk.run(1)
    assert (desk.status.state, desk.commands) == ("halted", 0)
