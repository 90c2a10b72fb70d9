"""Runs a node with stand-ins for moveit_py and franka_ros2's messages, where they can't be had.

The stand-ins drive the simulated robot through its topics. test_moveit.py puts the same tests to
them and, wherever it is installed, to the real stack. Like MoveIt 2.12.4, this one:
- takes and gives poses in the model's frame, and needs the tool link named;
- executes in a thread that `stop_execution` joins, and reports failure by a falsy status;
- loses a stop that comes before the execution has begun;
- takes over SIGINT, after which stopping hangs;
- crashes when it is destroyed.
"""

import atexit
import json
import os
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
from std_msgs.msg import UInt8
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mvmwm_core.policy.rotations import orientation_of
from mvmwm_ros import messages, names
from mvmwm_ros.nodes.__main__ import main
from sim_training.envs.mujoco import fr3

ACCELERATIONS = np.array([3.75, 1.875, 2.5, 3.125, 3.75, 5.0, 5.0])
FINGERTIPS = 0.009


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
        self.path = np.array([point.positions for point in message.joint_trajectory.points])

    def apply_totg_time_parameterization(
        self, velocity, acceleration, *, resample_dt, min_angle_change
    ):
        swing = np.abs(self.path[-1] - self.path[0])
        self.seconds = 2 * np.sqrt(swing / (ACCELERATIONS * acceleration)).max()
        return True

    def get_robot_trajectory_msg(self):
        return self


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
        self.status = self.node.create_publisher(
            UInt8, f"{names.FOLLOW_TRAJECTORY}/_action/status", 1
        )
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
        (start, goal), began = trajectory.path, time.monotonic()
        self.send(goal, trajectory.seconds)
        if stopped := self.stopped.wait(trajectory.seconds):
            part = min(1, (time.monotonic() - began) / trajectory.seconds)
            self.send(start + (3 - 2 * part) * part**2 * (goal - start), 0.05)
        self.outcome = Status(status="PREEMPTED" if stopped else "SUCCEEDED")
        callback(self.outcome)

    def get_last_execution_status(self):
        return self.outcome

    def send(self, joints, seconds):
        point = JointTrajectoryPoint(
            positions=joints.tolist(), time_from_start=messages.duration(seconds)
        )
        self.controller.publish(JointTrajectory(joint_names=names.ARM_JOINTS, points=[point]))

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


def create_client(node, kind, name, real=Node.create_client):
    if kind is not INTERFACE:
        return real(node, kind, name)
    return SimpleNamespace(srv_name=name, call_async=lambda _: finished(Message(ok=True)))


INTERFACE = SimpleNamespace(Goal=Message, Request=Message)
MODULES = {
    "moveit.planning": {"MoveItPy": MoveItPy},
    "moveit.core.robot_state": {"RobotState": RobotState},
    "moveit.core.robot_trajectory": {"RobotTrajectory": RobotTrajectory},
    "moveit_msgs.msg": dict.fromkeys(("CollisionObject", "RobotTrajectory"), Message),
    "control_msgs.action": {},
    "controller_manager_msgs.srv": dict.fromkeys(
        ("SetHardwareComponentState", "SwitchController"), INTERFACE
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
