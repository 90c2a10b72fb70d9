"""Runs a node with stand-ins for moveit_py and franka_ros2's messages, where they can't be had.

The stand-ins drive the simulated robot through its topics. test_moveit.py puts the same tests to
them and, wherever it is installed, to the real stack. Like MoveIt 2.12.4, this one:
- takes and gives poses in the model's frame, and needs the tool link named;
- executes in a thread that `stop_execution` joins, and reports failure by a falsy status;
- waits for the controller's goal tolerance and its late result, and gives up after its margin;
- loses a stop that comes before the execution has begun;
- takes over SIGINT, after which stopping hangs;
- crashes when it is destroyed.

Like ros2_control, its controller manager says ok to a switch that activates nothing. A String on
`driver_fault` deactivates the arm's controller, and names what `recover` will then meet.
"""

import atexit
import json
import os
import secrets
import signal
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace

import ament_index_python.packages
import numpy as np
import rclpy.action
from action_msgs.msg import GoalStatus
from rclpy.node import Node
from rclpy.task import Future
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import String, UInt8
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mvmwm_core.policy.rotations import orientation_of
from mvmwm_ros import messages, names
from mvmwm_ros.backends.state import listen, take
from mvmwm_ros.nodes.__main__ import main
from sim_training.envs.mujoco import fr3

ACCELERATIONS = np.array([3.75, 1.875, 2.5, 3.125, 3.75, 5.0, 5.0])
FINGERTIPS = 0.009
MONITOR_SECONDS = 0.05


class RobotState:
    def __init__(self, model):
        self.kinematics = fr3.Kinematics()

    def set_to_default_values(self):
        self.joints = fr3.READY

    def set_joint_group_positions(self, group, joints):
        assert group == "fr3_arm"
        self.joints = np.array(joints)

    def get_joint_group_positions(self, group):
        return self.joints

    def update(self):
        self.pose = np.eye(4)
        self.pose[:3, 3] = self.kinematics.forward(self.joints)
        self.pose[:3, :3] = self.kinematics.tool.xmat.reshape(3, 3)

    def get_global_link_transform(self, link):
        return {"fr3_link0": np.eye(4), "fr3_hand_tcp": self.pose}[link]

    def set_from_ik(self, group, pose, tip):
        assert tip == "fr3_hand_tcp"
        target = np.array([pose.position.x, pose.position.y, pose.position.z])
        axes = Rotation.from_quat([getattr(pose.orientation, part) for part in "xyzw"]).as_matrix()
        joints = self.kinematics.inverse(target, self.joints, orientation_of(axes))
        self.joints = self.joints if joints is None else joints
        return joints is not None


class RobotTrajectory:
    def __init__(self, model):
        self.joint_model_group_name = ""

    def set_robot_trajectory_msg(self, state, message):
        self.message = message

    def apply_totg_time_parameterization(
        self, velocity, acceleration, *, resample_dt, min_angle_change
    ):
        start, goal = self.message.joint_trajectory.points
        swing = np.abs(np.subtract(goal.positions, start.positions))
        seconds = 2 * np.sqrt(swing / (ACCELERATIONS * acceleration)).max()
        goal.time_from_start = messages.duration(seconds)
        return True

    def get_robot_trajectory_msg(self):
        return self.message


class Status(SimpleNamespace):
    def __bool__(self):
        return self.status == "SUCCEEDED"


class MoveItPy:
    def __init__(self, node_name, name_space, launch_params_filepaths, provide_planning_service):
        parameters = json.loads(Path(launch_params_filepaths[0]).read_text())["/**"][
            "ros__parameters"
        ]
        if not (
            parameters["robot_description"] and parameters["planning_pipelines"]["pipeline_names"]
        ):
            raise RuntimeError("Unable to configure planning scene monitor")
        self.node = Node(node_name, namespace=name_space, use_global_arguments=False)
        self.controller = self.node.create_publisher(JointTrajectory, names.TRAJECTORY, 1)
        self.finished = listen(self.node, String, names.SIM_FINISHED)
        self.joints = listen(self.node, JointState, names.ARM_STATES)
        self.limits = parameters["trajectory_execution"]
        self.stopped, self.table = threading.Event(), -np.inf
        signal.signal(signal.SIGINT, lambda *_: time.sleep(3600))
        atexit.register(self.__del__)

    def __del__(self):
        os.kill(os.getpid(), signal.SIGSEGV)

    def push(self, trajectory):
        self.trajectory = trajectory
        return True

    def execute(self, callback):
        time.sleep(0.02)  # It waits for a fresh joint state first.
        self.stopped.clear()
        self.thread = threading.Thread(target=self.follow, args=(self.trajectory, callback))
        self.thread.start()

    def follow(self, trajectory, callback):
        goal = trajectory.joint_trajectory.points[-1]
        seconds = messages.to_seconds(goal.time_from_start)
        deadline = time.monotonic() + self.limits["allowed_goal_duration_margin"]
        deadline += self.limits["allowed_execution_duration_scaling"] * seconds
        name, status = self.send(goal.positions, seconds), None
        while not status:
            if self.stopped.wait(MONITOR_SECONDS):
                status = "PREEMPTED"
            elif String(data=name) in take(self.finished):
                status = "SUCCEEDED"
            elif time.monotonic() > deadline:
                status = "TIMED_OUT"
        if status != "SUCCEEDED":
            self.send(take(self.joints)[-1].position, 0.05)
        self.outcome = Status(status=status)
        callback(self.outcome)

    def get_last_execution_status(self):
        return self.outcome

    def send(self, joints, seconds):
        point = JointTrajectoryPoint(positions=joints, time_from_start=messages.duration(seconds))
        header = messages.header(secrets.token_hex(4))
        self.controller.publish(
            JointTrajectory(header=header, joint_names=names.ARM_JOINTS, points=[point])
        )
        return header.frame_id

    def stop_execution(self):
        self.stopped.set()
        self.thread.join()

    def apply_collision_object(self, box):
        self.table = box.primitive_poses[0].position.z + box.primitives[0].dimensions[2] / 2

    def is_state_valid(self, state, group):
        return state.pose[2, 3] - FINGERTIPS > self.table

    @contextmanager
    def read_only(self):
        yield self

    def itself(self, *_):
        return self

    read_write = read_only
    get_robot_model = get_planning_scene_monitor = get_trajectory_execution_manager = itself
    set_wait_for_trajectory_completion = wait_for_current_robot_state = itself


def finished(result):
    future = Future()
    future.set_result(result)
    return future


class ActionClient:
    """The hand's and the recovery's actions, over the simulated robot's services."""

    def __init__(self, node, kind, name):
        self.name, self.node = name.rpartition("/")[2], node
        service = (
            (Trigger, names.SIM_RECOVER)
            if self.name == "error_recovery"
            else (SetBool, names.SIM_GRIPPER)
        )
        self.client = node.create_client(*service)
        self.server_is_ready = self.client.service_is_ready

    def send_goal_async(self, goal):
        result, accepted = Future(), Future(executor=self.node.executor)
        opens = self.name == "move" and goal.width > 0.07
        # A grasp succeeds only if the gap ends within its epsilon; the cup's wall is 4 mm.
        succeeds = self.name != "grasp" or goal.width + goal.epsilon.outer > 0.004
        succeeds &= not (self.name == "error_recovery" and MANAGER.fault == "manual recovery")
        status = GoalStatus.STATUS_SUCCEEDED if succeeds else GoalStatus.STATUS_ABORTED
        outcome = SimpleNamespace(status=status, result=SimpleNamespace(error=""))
        if self.name != "move" or opens:  # Closing on an object by `move` never returns.
            request = (
                Trigger.Request() if self.name == "error_recovery" else SetBool.Request(data=opens)
            )
            self.client.call_async(request).add_done_callback(lambda _: result.set_result(outcome))
        handle = SimpleNamespace(
            accepted=True, get_result_async=lambda: result, cancel_goal_async=Future
        )
        accepted.set_result(handle)
        return accepted


class Message(SimpleNamespace):
    ADD = 0
    BEST_EFFORT = 1


class ControllerManager:
    fault, state = "", "active"

    def on_fault(self, message):
        self.fault, self.state = message.data, "inactive"

    def answer(self, service):
        if service == names.SWITCH_CONTROLLER and self.fault != "stays inactive":
            self.state = "active"
        states = dict.fromkeys(names.BROADCASTERS, "active") | {names.CONTROLLER: self.state}
        listed = [Message(name=name, state=state) for name, state in states.items()]
        return finished(Message(ok=True, controller=listed))


def create_client(node, kind, name, real=Node.create_client):
    if kind is not INTERFACE:
        return real(node, kind, name)
    if name == names.LIST_CONTROLLERS:
        node.create_subscription(String, "driver_fault", MANAGER.on_fault, 1)
    return SimpleNamespace(srv_name=name, call_async=lambda _: MANAGER.answer(name))


MANAGER = ControllerManager()
INTERFACE = SimpleNamespace(Goal=Message, Request=Message)
MODULES = {
    "moveit.planning": {"MoveItPy": MoveItPy},
    "moveit.core.robot_state": {"RobotState": RobotState},
    "moveit.core.robot_trajectory": {"RobotTrajectory": RobotTrajectory},
    "moveit_msgs.msg": dict.fromkeys(("CollisionObject", "RobotTrajectory"), Message),
    "control_msgs.action": {},
    "controller_manager_msgs.srv": dict.fromkeys(
        ("ListControllers", "SetHardwareComponentState", "SwitchController"), INTERFACE
    ),
    "franka_msgs.action": dict.fromkeys(("ErrorRecovery", "Grasp", "Move"), INTERFACE),
    "franka_msgs.msg": {"FrankaRobotState": UInt8, "GraspEpsilon": Message},
    "xacro": {"process_file": lambda path, mappings: Message(toxml=lambda: "<robot/>")},
}

if __name__ == "__main__":
    for name, members in MODULES.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(members)
    UInt8.robot_mode = property(lambda message: message.data)
    ament_index_python.packages.get_package_share_directory = str
    rclpy.action.ActionClient = ActionClient
    Node.create_client = create_client
    sys.argv += ["-r", f"{names.ROBOT_STATE}:={names.SIM_MODE}"]
    main()
