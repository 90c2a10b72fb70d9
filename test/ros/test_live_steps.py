"""The arm node and the simulated robot, commanded by a test that stands in for the policy."""

from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from live import Graph, step
from physical_bench import PhysicalBench
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mvmwm_ros import messages, names


@pytest.fixture(scope="module")
def graph(ros, tmp_path_factory):
    site = tmp_path_factory.mktemp("site") / "site.yaml"
    example = (Path(__file__).parents[2] / "config" / "site.example.yaml").read_text()
    site.write_text(example.replace("force_limit: 50", "force_limit: 12"))
    with Graph(site=str(site)) as graph:
        yield graph.stand_in_for_the_policy()


@pytest.fixture
def job(graph):
    job = graph.start()
    graph.command(job, 0)
    yield job
    graph.call(names.service("stop"))


def test_steps_are_clamped_to_their_size_and_to_the_workspace(graph, job):
    reports = [graph.command(job, index, (-0.09, 0, 0.09)) for index in range(1, 10)]
    assert reports[0].clamped == pytest.approx([-0.03, 0, 0.03])
    assert reports[0].executed.translation == pytest.approx([-0.03, 0, 0.03], abs=2e-3)
    assert graph.position() == pytest.approx([0.3, 0, 0.42], abs=2e-3)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda job: step(job, 0), "step_repeated"),
        (lambda job: step(job, 2), "step_lost"),
        (lambda job: step("earlier", 1), "step_late"),
        (lambda job: step(job, 1, (0, np.nan, 0)), "step_invalid"),
        (lambda job: step(job, 1, (0, 0, -30)), "step_invalid"),
        (lambda job: JointState(), "step_invalid"),
        (lambda job: step(job, 1, commander="other"), "second_commander"),
        (None, "step_late"),
    ],
    ids=["repeated", "skipped", "old", "nan", "oversized", "malformed", "stranger", "lost"],
)
def test_a_bad_step_halts_and_moves_nothing(graph, job, make, reason):
    if make:
        graph.steps.publish(make(job))
    graph.assert_halts(job, reason, within=0)
    graph.steps.publish(step(job, 1))
    graph.pause(0.3)
    assert graph.position() == pytest.approx([0.529, 0, 0.33], abs=2e-3)
    assert graph.command(graph.start(reset=False), 0).position[2] == pytest.approx(0.33, abs=0.011)


def test_one_sample_of_force_among_many_halts(graph, job):
    forces = graph.node.create_publisher(WrenchStamped, names.FORCE, 100)
    assert graph.wait(forces.get_subscription_count, 10)
    graph.pause(0.3)
    for newtons in [0.0] * 20 + [13.0] + [0.0] * 20:
        forces.publish(WrenchStamped(wrench=Wrench(force=Vector3(x=newtons))))
    assert "feels 13.0 N" in graph.assert_halts(job, "contact", within=0).detail
    graph.node.destroy_publisher(forces)


def test_pressing_on_the_cup_halts_at_the_sites_limit_and_home_backs_away(graph):
    bench = PhysicalBench()
    bench.reset(int(graph.call(names.SIM_RESET).message.split()[1]))
    x, y, _ = bench.task.target.xpos - bench.scene.base
    job, index = graph.start(reset=False), 1
    graph.command(job, 0)
    while np.abs(way := [x, y, 0.2] - graph.reports[-1].position).max() > 0.005:
        graph.command(job, index, way.clip(-0.03, 0.03))
        index += 1
    while graph.arm.active:
        graph.steps.publish(step(job, index))
        index += 1
        assert graph.wait(lambda n=index: graph.reports[-1].index == n or not graph.arm.active, 10)
    assert graph.arm.reason == "contact"
    assert "force_limit of 12 N" in graph.arm.detail
    assert graph.run("home").state == "done"


def test_something_else_moving_the_arm_halts_and_the_next_start_goes_from_there(graph, job):
    controller = graph.node.create_publisher(JointTrajectory, names.TRAJECTORY, 1)
    assert graph.wait(controller.get_subscription_count, 10)
    aside = (graph.joints + 0.3 * np.eye(7)[0]).tolist()
    point = JointTrajectoryPoint(positions=aside, time_from_start=messages.duration(0.6))
    controller.publish(JointTrajectory(joint_names=names.ARM_JOINTS, points=[point]))
    graph.assert_halts(job, "off_course", within=0)
    graph.pause(0.5)
    assert graph.position()[1] > 0.1
    graph.start(reset=False)
    assert graph.arm.state == "running"
    assert graph.position() == pytest.approx([0.529, 0, 0.36], abs=0.011)
