"""The MoveIt back end on the simulated robot: with stand-ins, and with the real stack."""

import signal
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from live import Graph
from msgspec.structs import replace
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mvmwm_core.policy.bundle import Bundle
from mvmwm_ros import messages, names
from mvmwm_ros.remote import GraphError
from sim_training.envs.mujoco.fr3 import READY, Kinematics

EXAMPLE = (Path(__file__).parents[2] / "config" / "site.example.yaml").read_text()
START = [0.529, 0, 0.36]


@pytest.fixture(scope="module", params=["stand-ins", "real"])
def make_graph(request, ros, tmp_path_factory):
    real = request.param == "real"
    if real and not (find_spec("moveit") and find_spec("franka_msgs")):
        pytest.skip("needs moveit_py and franka_msgs")

    def make(speed=1.0, table=0.0, **options):
        site = tmp_path_factory.mktemp("site") / "site.yaml"
        text = EXAMPLE.replace("speed: 0.2", f"speed: {speed}")
        site.write_text(text.replace("table_height: 0.0", f"table_height: {table}"))
        if table:  # No shipped policy was trained for such a table, so the arm would refuse it.
            shipped, folder = Bundle.load("pick_cup"), site.with_name("policy")
            Bundle(replace(shipped.manifest, mount=table), shipped.files).save(folder)
            options["policy"] = str(folder)
        graph = Graph(arm="moveit", site=str(site), time_scale=1.0, record=False, **options)
        graph.add_arguments("arm", "-p", "gripper_timeout:=2")
        if not real:
            graph.modules["arm"] = "fake_franka_stack"
            graph.add_arguments("sim_robot", "-p", "franka_drivers:=false")
        graph.controller = graph.node.create_publisher(JointTrajectory, names.TRAJECTORY, 1)
        graph.real = real
        return graph

    return make


def guide(graph, joints):
    """Move the arm by other means."""
    assert graph.wait(graph.controller.get_subscription_count, 60)
    point = JointTrajectoryPoint(positions=list(joints), time_from_start=messages.duration(0.8))
    graph.controller.publish(JointTrajectory(joint_names=names.ARM_JOINTS, points=[point]))
    graph.pause(1.2)


class TestAtFullSpeed:
    @pytest.fixture(scope="class")
    @classmethod
    def graph(cls, make_graph):
        with make_graph() as graph:
            yield graph.spawn()

    def test_it_picks_up_the_cup_with_the_tool_where_our_own_model_has_it(self, graph):
        assert graph.does_the_task()
        assert graph.reports[-1].position == pytest.approx(graph.position(), abs=2e-3)
        for report in graph.reports[1:5]:
            assert report.executed.translation == pytest.approx(report.clamped, abs=2e-3)

    def test_home_starts_from_the_measured_pose(self, graph):
        graph.call(names.SIM_RESET)
        guide(graph, READY + np.array([0.2, 0.3, 0, 0, 0, 0.1, 0.5]))
        assert graph.run("home", patience=30).state == "done", graph.arm
        assert graph.position() == pytest.approx(START, abs=0.011)
        assert graph.joints == pytest.approx(Kinematics().inverse(np.array(START), READY), abs=0.15)

    def test_a_reflex_halts_and_recover_clears_it(self, graph):
        job = graph.start(steps=1)
        graph.set("sim_robot", "fault", "reflex")
        graph.assert_halts(job, "robot_mode")
        with pytest.raises(GraphError, match="reflex"):
            graph.begin("start")
        assert graph.run("recover").state == "done"
        graph.assert_starts_again()

    def test_an_inactive_controller_is_named_and_recover_is_honest_about_it(self, graph):
        if graph.real:
            pytest.skip("only the stand-in takes these faults")
        faults = graph.node.create_publisher(String, "driver_fault", 1)
        assert graph.wait(faults.get_subscription_count, 10)
        check, inactive = names.service("check_start"), "fr3_arm_controller is inactive"
        for fault, said in (
            ("manual recovery", "clear the error in Desk"),
            ("stays inactive", inactive),
            ("none", "recovered"),
        ):
            faults.publish(String(data=fault))
            graph.pause(0.3)
            assert graph.wait(lambda: inactive in graph.call(check).message, 10)
            status = graph.run("recover")
            assert said in status.detail
            assert (status.state == "done") == (fault == "none")
        graph.assert_starts_again()

    def test_a_controller_that_succeeds_without_moving_is_found_out(self, graph):
        job = graph.start()
        graph.set("sim_robot", "fault", "stuck")
        graph.assert_halts(job, "no_progress")
        graph.set("sim_robot", "fault", "none")

    def test_a_hung_hand_times_out_and_gets_no_second_goal(self, graph):
        graph.set("sim_robot", "fault", "hung_gripper")
        assert graph.run("release", patience=30).reason == "gripper_failed"
        with pytest.raises(GraphError, match="has not finished its last goal"):
            graph.begin("release")
        graph.set("sim_robot", "fault", "none")
        assert graph.run("release", patience=30).state == "done"


class TestSlowly:
    """Steps take over a second, so that there is time to stop one part of the way."""

    @pytest.fixture(scope="class")
    @classmethod
    def graph(cls, make_graph):
        with make_graph(speed=0.05, table=0.2) as graph:
            yield graph.spawn()

    def test_the_table_is_in_the_planning_scene(self, graph):
        graph.call(names.SIM_RESET, 60)
        # The simulator's table is lower than the site's, so the hand can be put inside that.
        guide(graph, Kinematics().inverse(np.array([0.3, 0, 0.15]), READY))
        before = graph.position()
        status = graph.run("home", patience=60)
        assert "would hit the table" in status.detail
        assert graph.position() == pytest.approx(before, abs=1e-3)

    @pytest.mark.parametrize("delay", [0, 0.02, 0.04, 0.06])
    def test_stop_while_planning(self, graph, delay):
        graph.call(names.SIM_RESET)
        job = graph.begin("test_motion", patience=30)
        graph.pause(delay)
        graph.call(names.service("stop"))
        assert graph.outcome(job).reason == "stopped"
        graph.pause(0.7)
        assert graph.position() == pytest.approx(START, abs=1.5e-3)

    @pytest.mark.parametrize("how", ["stop", "Ctrl-C"])
    def test_stop_while_executing(self, graph, how):
        graph.call(names.SIM_RESET)
        job = graph.begin("test_motion", patience=30)
        assert graph.wait(lambda: graph.position()[0] > START[0] + 0.003, 10)
        if how == "stop":
            graph.call(names.service("stop"))
        else:
            assert graph.kill("arm", signal.SIGINT) == 0
        assert graph.outcome(job).reason == "stopped"
        graph.assert_stands_still()
        assert graph.position()[0] < START[0] + 0.02


def test_nothing_starts_until_moveit_itself_hears_the_joints(make_graph):
    with make_graph() as graph:
        if not graph.real:
            pytest.skip("the stand-in has no subscription")
        graph.add_arguments("sim_robot", "-r", f"{names.MERGED_STATES}:=elsewhere")
        graph.spawn("arm", "sim_robot")
        home = names.service("home")
        assert graph.wait(lambda: "MoveIt hears nothing" in graph.call(home, 60).message, 30)
        assert graph.arm is None or graph.arm.state == "idle"


def test_a_dry_run_plans_steps_and_moves_nothing(make_graph):
    with make_graph(dry_run=True) as graph:
        graph.spawn().start(steps=20)
        assert graph.position() == pytest.approx(START, abs=1e-3)
        assert graph.reports[5].clamped[2] < -0.02
        assert graph.reports[-1].gap > 0.079


def test_steps_at_the_table_and_the_edge_of_reach_are_survived_with_the_tool_down(make_graph):
    with make_graph(table=0.31) as graph:
        job, index = graph.stand_in_for_the_policy().start(), 0
        while graph.command(job, index, (0.03, 0.03, -0.03)).clamped.any():
            index += 1
        edge = graph.position()
        assert edge[1] < 0.33  # The workspace goes on, but the arm has no path there.
        for number, step in enumerate(np.random.default_rng(0).uniform(-0.01, 0.01, (6, 3)), 1):
            report = graph.command(job, index + number, step - [0.004, 0.004, 0])
            assert report.position[2] > 0.33 - 2e-3
        assert np.linalg.norm(report.position - edge) > 0.01
        model = Kinematics()
        model.forward(graph.joints)
        orientation = model.tool.xmat
        assert orientation == pytest.approx(np.diag([1, -1, -1]).ravel(), abs=0.01)


@pytest.mark.long
def test_it_lays_the_bottle_down_and_goes_home(make_graph):
    with make_graph(policy="stack_wine") as graph:
        assert graph.spawn().does_the_task("placed"), graph.arm
        assert graph.run("home", patience=30).state == "done", graph.arm
        assert graph.position() == pytest.approx(START, abs=0.011)
