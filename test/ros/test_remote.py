"""The operator's calls, to an arm node that has not yet discovered their clients."""

import math
import time

import pytest
from live import new_namespace
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mvmwm_ros import names, remote
from mvmwm_ros.nodes.base import BEST_EFFORT
from mvmwm_ros.remote import Overtaken, Remote, Silence


class Arm:
    """Its first `unheard` requests never arrive, and the next `unanswered` get no answer."""

    def __init__(self, node):
        self.unheard, self.unanswered, self.mute, self.done = 0, 0, None, []
        self.refuses, self.stop_after, self.stopped_at, self.beats = False, None, -math.inf, []
        for name in ("start", "stop", "since_stop"):
            self._offer(node, name)
        self._offer(node, "start", attended=True)
        node.create_subscription(String, names.OPERATOR, self.beats.append, BEST_EFFORT)

    def _offer(self, node, name, attended=False):
        full_name = names.service(name, attended)
        service = node.create_service(Trigger, full_name, lambda _, answer: answer)
        send = service.send_response

        def serve(response, header):
            if self.unheard:
                self.unheard -= 1
                return
            self.done.append(name)
            if name == self.stop_after:
                self.stopped_at = time.monotonic()
            message = str(time.monotonic() - self.stopped_at) if name == "since_stop" else name
            if self.unanswered:
                self.unanswered -= 1
            elif name != self.mute:
                send(Trigger.Response(success=not self.refuses, message=message), header)

        service.send_response = serve


@pytest.fixture
def pair(ros):
    node = Node("test", namespace=new_namespace())
    yield Arm(node), Remote(node)
    node.destroy_node()


def test_a_start_is_made_once_and_answered_though_first_messages_are_lost(pair):
    arm, operator = pair
    arm.unheard = arm.unanswered = 1
    assert operator.begin("start") == "start"
    assert arm.done.count("start") == 1


def test_a_lost_stop_is_sent_again_and_waits_for_no_other_call(pair):
    arm, operator = pair
    arm.unheard = 2
    assert operator.call(names.service("stop")).success
    assert set(arm.done) == {"stop"}


@pytest.mark.parametrize(("mute", "said"), [("start", "did not answer"), (None, "went silent")])
def test_a_job_that_may_be_running_unseen_is_stopped(pair, monkeypatch, mute, said):
    monkeypatch.setattr(remote, "_SILENCE", 1.0)
    arm, operator = pair
    arm.mute = mute
    with pytest.raises(Silence, match=said):
        operator.run("start")
    assert [name for name in arm.done if name != "since_stop"] == ["start", "stop"]


def test_a_refused_request_is_not_repeated_after_somebody_has_called_stop(pair):
    arm, operator = pair
    arm.refuses, arm.stop_after = True, "start"
    with pytest.raises(Overtaken):
        operator.begin("start", patience=30)
    assert arm.done.count("start") == 1


def test_a_stop_cancels_a_job_that_was_asked_for_but_not_yet_sent_and_no_later_one(pair):
    arm, operator = pair
    operator.asked_at, arm.stopped_at = time.monotonic() - 20, time.monotonic() - 10
    with pytest.raises(Overtaken):
        operator.run("start")
    assert "start" not in arm.done
    assert operator.begin("start") == "start"


def test_a_job_whose_request_was_slower_than_a_stop_gets_no_heartbeat(pair):
    arm, operator = pair
    arm.stop_after = "start"
    with pytest.raises(Overtaken):
        operator.run("start")
    assert (arm.done[-1], arm.beats) == ("stop", [])
