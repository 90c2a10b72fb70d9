"""The operator's calls, to an arm node that has not yet discovered their clients."""

import pytest
from live import new_namespace
from rclpy.node import Node
from std_srvs.srv import Trigger

from mvmwm_ros import names, remote
from mvmwm_ros.remote import Remote, Silence


class Arm:
    """Its first `unheard` requests never arrive, and the next `unanswered` get no answer."""

    def __init__(self, node):
        self.unheard, self.unanswered, self.mute, self.done = 0, 0, None, []
        for name in ("start", "stop", "check_start"):
            self._offer(node, name)

    def _offer(self, node, name):
        service = node.create_service(Trigger, names.service(name), lambda _, answer: answer)
        send = service.send_response

        def serve(response, header):
            if self.unheard:
                self.unheard -= 1
                return
            self.done.append(name)
            if self.unanswered:
                self.unanswered -= 1
            elif name != self.mute:
                send(Trigger.Response(success=True, message=name), header)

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
    assert arm.done[-2:] == ["start", "stop"]
