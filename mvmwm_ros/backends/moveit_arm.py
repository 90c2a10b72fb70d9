"""Runs a planned step through MoveIt's execution manager, and stops it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from rclpy.clock import ClockType
from rclpy.time import Time

from mvmwm_core.policy.action import Vector
from mvmwm_ros import names
from mvmwm_ros.backends.moveit_planner import StepPlanner
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job, Reading

_STOP_SECONDS, _STATE_SECONDS = 2.0, 1.0


class MoveItArm:
    """MoveIt's calls block, so they run in a thread, and `hold` returns at once."""

    def __init__(self, moveit: Any, planner: StepPlanner) -> None:
        self._moveit, self._planner = moveit, planner
        self._thread = ThreadPoolExecutor(1)
        self._work = self._thread.submit(lambda: None)
        self._over = threading.Event()
        """Set when the move is to stop, or has ended by itself."""

    def check_ready(self) -> None:
        if not self._work.done():
            raise Halt(Reason.NOT_READY, "MoveIt has not finished stopping the last trajectory")
        # MoveIt has its own subscription. Without a state, `execute` holds the GIL for a second.
        recently = Time(seconds=time.time() - _STATE_SECONDS, clock_type=ClockType.ROS_TIME)
        if not self._moveit.get_planning_scene_monitor().wait_for_current_robot_state(recently, 0):
            raise Halt(Reason.NOT_READY, f"MoveIt hears nothing recent on {names.MERGED_STATES}")

    def move(self, now: Reading, target: Vector, orientation: Vector, execute: bool) -> Job[None]:
        self._over = threading.Event()
        self._work = self._thread.submit(self._run, now, target, orientation, execute, self._over)
        while not self._work.done():
            yield
        self._work.result()

    def hold(self) -> None:
        self._over.set()

    def close(self) -> None:
        """See the stop through. MoveItPy itself is left alone: its destructor crashes."""
        self.hold()
        wait([self._work], _STOP_SECONDS)

    def _run(
        self,
        now: Reading,
        target: Vector,
        orientation: Vector,
        execute: bool,
        over: threading.Event,
    ) -> None:
        """One thread starts and stops the execution. MoveIt loses a stop from another thread that
        comes just before the start, and its blocking `execute` never returns from one just after.
        """
        trajectory = self._planner.plan(now, target, orientation)
        if not execute or over.is_set():
            return
        manager = self._moveit.get_trajectory_execution_manager()
        if not manager.push(trajectory):
            raise Halt(Reason.MOTION_FAILED, "MoveIt has no controller for the arm")
        manager.execute(lambda _: over.set())
        over.wait()
        manager.stop_execution()  # Also joins MoveIt's thread, as the next start needs.
        if not (status := manager.get_last_execution_status()):
            raise Halt(Reason.MOTION_FAILED, f"MoveIt's execution ended as {status.status}")
