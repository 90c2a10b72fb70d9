import json
import os
import signal
import subprocess
import sys

import cv2
import pytest
from live import MVMWM, mvmwm
from msgspec.structs import replace
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory

from mvmwm_core.policy.bundle import Bundle
from mvmwm_ros import names


def test_the_demo_picks_up_the_cup_and_sends_nothing_to_a_real_robot_beside_it(ros, tmp_path):
    robot, received, strays = Node("stand_in"), [], set()
    robot.create_subscription(JointTrajectory, names.TRAJECTORY, received.append, 10)
    for topic in (names.STEP, names.REPORT, names.ARM_STATES, names.MERGED_STATES):
        robot.create_subscription(JointState, topic, received.append, 10)
    for kind, name in ((SetBool, names.SIM_GRIPPER), (Trigger, names.service("start"))):
        robot.create_service(kind, name, lambda request, reply: received.append(request) or reply)
    executor = SingleThreadedExecutor()
    executor.add_node(robot)

    command = [MVMWM, "demo", "--episodes", "3", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as demo:
        seen = set()
        while demo.poll() is None:
            executor.spin_once(timeout_sec=0.5)
            for topic, _ in robot.get_topic_names_and_types():
                for info in robot.get_publishers_info_by_topic(topic):
                    if info.node_namespace == f"/sim_{demo.pid}":
                        seen.add(info.node_name)
                        strays |= set() if topic.startswith(info.node_namespace) else {topic}
        result = json.loads(demo.stdout.read())
    robot.destroy_node()

    assert demo.returncode == 0
    assert (result["success_rate"], result["episodes"]) == (1, 3)
    assert cv2.VideoCapture(str(tmp_path / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 20
    assert {"arm", "policy", "sim_robot"} <= seen
    assert received == []
    assert strays <= {"/parameter_events"}


def test_the_waiting_robot_is_practised_on_without_ros2_and_a_second_is_refused():
    def robot(*words):
        result = mvmwm("robot", *words, "--namespace", "/sim", env=environment)
        return result.returncode, result.stdout + result.stderr

    environment = os.environ | {"ROS_DOMAIN_ID": "82"}  # Apart from a developer's own /sim.
    command = [MVMWM, "demo", "--episodes", "0", "--time-scale", "3"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment, process_group=0, **pipes) as demo:
        try:
            assert any("waiting for /sim/mvmwm/start" in line for line in demo.stdout)
            second = mvmwm("demo", "--episodes", "0", env=environment)
            assert (second.returncode, second.stdout) == (1, "")
            assert "a graph already runs in /sim" in second.stderr
            assert robot("set", "fault", "reflex") == (0, "fault is reflex\n")
            assert "reflex; see `recover`" in robot("start")[1]
            assert robot("recover") == (0, "done: recovered\n")
            assert "choose from 0, 90" in robot("set", "camera_rotation", "45")[1]
            assert robot("reset") == (0, "laid out episode 0\n")
            assert "done: lifted" in robot("start")[1]
            assert robot("stop") == (0, "stopped\n")
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        assert "Traceback" not in demo.communicate(timeout=20)[0]


def test_a_bad_parameter_file_starts_nothing(tmp_path):
    (path := tmp_path / "lab.yaml").write_text("/*: {ros__parameters: {dry_run: true}}")
    result = mvmwm("demo", "--params", path)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {path}: /* is none of these nodes")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_node_outlives_the_demo(number):
    command = [MVMWM, "demo", "--episodes", "99", "--video", ""]
    demo = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
    assert any("episode 1:" in line for line in demo.stderr)
    (os.killpg if number == signal.SIGINT else os.kill)(demo.pid, number)
    # The pipe closes when the last process that holds it has ended.
    assert "Traceback" not in demo.communicate(timeout=20)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["arm"], "needs a namespace that starts with /sim"),
        (["sim_robot"], "needs a namespace that starts with /sim"),
        (["sim_operator"], "needs a namespace that starts with /sim"),
        (["arm", "-p", "robot:=franka"], "needs arm:=moveit and site:=FILE"),
        (["arm", "-p", "step_timout:=1"], "unknown key step_timout; did you mean step_timeout"),
        (["policy", "-p", "camera_topic:=/a,/b"], "one topic for each"),
        (["camera", "-p", "source:=nowhere.mp4"], "is not realsense"),
    ],
)
def test_a_node_refuses_what_is_unsafe_or_mistyped(arguments, cause):
    command = [sys.executable, "-m", "mvmwm_ros.nodes", arguments[0], "--ros-args", *arguments[1:]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_parameter_files_mistake_is_told_with_its_name(tmp_path):
    (path := tmp_path / "é b.yaml").write_text("/**/arm: {ros__parameters: {step_timeout: 500}}")
    cause = "é b.yaml: /**/arm: step_timeout: Expected `float` <= 60.0; it is 500; len"
    test_a_node_refuses_what_is_unsafe_or_mistyped(["arm", "--params-file", path], cause)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"action_kind": "key_pose"}, "can't run safely"),
        ({"proprioception": True}, "pictures only"),
    ],
)
def test_the_arm_refuses_a_bundle_that_it_cannot_run(tmp_path, change, cause):
    shipped = Bundle.load("pick_cup")
    Bundle(replace(shipped.manifest, **change), shipped.files).save(tmp_path / "policy")
    arguments = ["arm", "-r", "__ns:=/sim_refusal", "-p", f"policy:={tmp_path / 'policy'}"]
    test_a_node_refuses_what_is_unsafe_or_mistyped(arguments, cause)


def test_without_moveit_a_start_says_what_to_install(tmp_path):
    for package in ("moveit", "franka_msgs"):
        (tmp_path / f"{package}.py").write_text("raise ImportError('absent')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    result = mvmwm("demo", "--arm", "moveit", env=os.environ | {"PYTHONPATH": path})
    assert result.returncode == 1
    assert "ros-jazzy-moveit-py" in result.stderr
    assert "franka_msgs: build frankarobotics/franka_ros2" in result.stderr


def test_a_robots_computer_needs_no_simulator_torch_or_display():
    code = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("mujoco", "gymnasium", "torch"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
from mvmwm_core.cli import run
from mvmwm_ros.cli import align, doctor, replay, trial
from mvmwm_ros.nodes import arm, camera, policy, recorder
from sim_training.commands import evaluate
sys.exit(run(evaluate, ["pick_cup"]))"""
    environment = {key: value for key, value in os.environ.items() if key != "DISPLAY"}
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=environment
    )
    assert "comes with the `sim` extra" in result.stderr
