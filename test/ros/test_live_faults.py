"""Faults of the robot and of the nodes, on the whole graph."""

import signal

import numpy as np
import pytest
from live import Graph, mvmwm
from rcl_interfaces.srv import DescribeParameters

from mvmwm_ros import names
from mvmwm_ros.processes import end, spawn
from mvmwm_ros.remote import GraphError

HELD_UP = "robot_silent"
"""A node that freezes while it receives can block a Fast DDS sender for one or two whole seconds.
The simulated robot sends it frames, from the thread that also sends its joint states."""


@pytest.fixture(scope="module")
def graph(ros):
    with Graph(record=False) as graph:
        graph.modules["arm"] = "jumping_clock"
        graph.add_arguments("arm", "-p", "gripper_timeout:=2")
        yield graph.spawn()


def test_the_arm_waits_for_start_then_picks_up_the_cup(graph):
    assert graph.wait(lambda: graph.arm and graph.policy and graph.joints is not None, 60)
    graph.assert_stands_still()
    assert graph.arm.state == "idle"
    assert graph.does_the_task()
    assert [report.index for report in graph.reports] == list(range(graph.arm.steps + 1))
    with pytest.raises(GraphError, match="holds something"):
        graph.begin("start")


def test_thresholds_are_described_and_cannot_be_loosened_while_running(graph):
    client = graph.node.create_client(DescribeParameters, "arm/describe_parameters")
    assert graph.wait(client.service_is_ready, 30)
    future = client.call_async(DescribeParameters.Request(names=["step_timeout"]))
    assert graph.wait(future.done, 10)
    assert "Longest wait" in future.result().descriptors[0].description
    assert not graph.set("arm", "step_timeout", 50.0).successful


def test_stop_then_home(graph):
    job = graph.start(steps=4)
    graph.call(names.service("stop"))
    graph.assert_halts(job, "stopped", within=0)
    graph.assert_stands_still()
    assert graph.run("home").state == "done"
    assert graph.position() == pytest.approx([0.529, 0, 0.36], abs=0.011)


def test_the_policy_is_killed_and_restarted(graph):
    job = graph.start(steps=1)
    graph.kill("policy")
    graph.spawn("policy")
    graph.assert_halts(job, "policy_silent", "second_commander", HELD_UP)
    graph.assert_stands_still()
    graph.assert_starts_again()


def test_the_policy_hangs(graph):
    job = graph.start(steps=1)
    graph.processes["policy"].send_signal(signal.SIGSTOP)
    try:
        graph.assert_halts(job, "policy_silent", HELD_UP)
    finally:
        graph.processes["policy"].send_signal(signal.SIGCONT)
    graph.assert_stands_still()
    graph.assert_starts_again()


def test_a_second_policy_node_prevents_a_start(graph):
    graph.call(names.SIM_RESET)
    second = spawn(graph.specs["policy"])
    try:
        check = names.service("check_start")
        assert graph.wait(lambda: "second_commander" in graph.call(check).message, 30)
    finally:
        end([second])
    graph.assert_starts_again()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("silent", "robot_silent"), ("reflex", "robot_mode"), ("stuck", "no_progress")],
)
def test_a_fault_of_the_robot(graph, fault, reason):
    job = graph.start(steps=1)
    graph.set("sim_robot", "fault", fault)
    graph.assert_halts(job, reason)
    if fault == "reflex":
        with pytest.raises(GraphError, match="reflex; see `recover`"):
            graph.begin("start")
        assert graph.run("recover").state == "done"
    else:
        graph.set("sim_robot", "fault", "none")
    graph.assert_stands_still()
    graph.assert_starts_again()


@pytest.mark.long
def test_doctor_names_a_wrong_payload_and_the_arm_copes_with_it(graph):
    graph.call(names.SIM_RESET)
    graph.set("sim_robot", "payload", 0.8)
    try:
        result = mvmwm("doctor", "--namespace", graph.namespace)
        assert "FAIL payload: the robot feels 7.8 N at rest" in result.stdout
        assert "0.8 kg more than is set" in result.stdout
        assert graph.does_the_task(), graph.arm
    finally:
        graph.set("sim_robot", "payload", 0.0)


def test_a_hung_gripper(graph):
    graph.set("sim_robot", "fault", "hung_gripper")
    status = graph.outcome(graph.start())
    assert (status.reason, status.detail) == ("gripper_failed", "it did not close in 2.0 s")
    with pytest.raises(GraphError, match="has not finished its last goal"):
        graph.begin("release")
    graph.set("sim_robot", "fault", "none")
    graph.assert_starts_again()


def test_the_wall_clock_jumps(graph):
    job = graph.start(steps=1)
    graph.processes["arm"].send_signal(signal.SIGUSR1)
    graph.assert_halts(job, "clock_jump")
    graph.assert_starts_again()


def test_killing_the_arm_node_leaves_at_most_one_step_running(graph):
    graph.start(steps=2)
    graph.kill("arm")
    graph.assert_stands_still()
    assert np.abs(graph.position() - graph.reports[-1].position).max() < 0.032
    graph.spawn("arm")
    assert graph.wait(lambda: graph.arm.state == "idle", 60)
    graph.assert_starts_again()
