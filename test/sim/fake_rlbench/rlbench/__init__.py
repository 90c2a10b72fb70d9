"""Stands in for RLBench at 02720bba, in the order of its calls, over the fake PyRep.

Its random layouts are its own. The tests that use it pass unchanged where
RLBench's own Python takes its place.
"""

import itertools
import sys
from types import SimpleNamespace

import numpy as np
from pyrep import OBJECTS, START, ConfigurationPathError, Object, Panda, PandaGripper, PyRep

_CAMERAS = {
    "left_shoulder": "over_shoulder_left",
    "right_shoulder": "over_shoulder_right",
    **{name: name for name in ("overhead", "wrist", "front")},
}


class InvalidActionError(Exception):
    pass


class ObservationConfig:
    def set_all(self, value):
        self.gripper_pose = self.gripper_open = value
        for name in _CAMERAS:
            camera = SimpleNamespace(point_cloud=value, image_size=(128, 128))
            setattr(self, f"{name}_camera", camera)


def name_to_task_class(name):
    thing, succeeds = {
        "pick_up_cup": ("cup1", lambda detected, held: held and not detected),
        "phone_on_base": ("phone", lambda detected, held: detected and not held),
        "put_rubbish_in_bin": ("rubbish", lambda detected, held: detected),
        "take_umbrella_out_of_umbrella_stand": ("umbrella", lambda detected, held: not detected),
        "stack_wine": ("wine_bottle", lambda detected, held: detected),
    }[name]

    class Task:
        def __init__(self, pyrep, robot, name=None):
            self.pyrep, self.robot, self.name, self.thing = pyrep, robot, name or "variant", thing

        def init_episode(self, index):
            if thing == "cup1":
                Object("cup1_visual").set_color((1.0, 0.0, 0.0))
            return [name]

        def base_rotation_bounds(self):
            most = np.pi / 4 if thing == "wine_bottle" else 3.14
            return (0, 0, -most), (0, 0, most)

        def validate(self):
            pass

        def success(self):
            held = bool(self.robot.gripper.get_grasped_objects())
            return (succeeds(Object("success").is_detected(Object(thing)), held),) * 2

    return Task


class Environment:
    """Also the scene, and the `TaskEnvironment` that `get_task` returns."""

    def __init__(self, action_mode, obs_config, headless=False):
        self._config = obs_config

    def launch(self):
        self._pyrep = PyRep()
        self._pyrep.launch()
        self._arm, self._gripper = Panda(), PandaGripper()
        for name, sensor in _CAMERAS.items():
            camera, sensor = getattr(self._config, f"{name}_camera"), Object(f"cam_{sensor}")
            sensor.set_explicit_handling(1)
            sensor.set_resolution(camera.image_size)
            if not camera.point_cloud:
                sensor.remove()

    def get_task(self, task_class):
        self._task = task_class(self._pyrep, SimpleNamespace(arm=self._arm, gripper=self._gripper))
        self._root = self._pyrep.import_model(f"{self._task.name}.ttm")
        self._root.set_position(Object("workspace").get_position())
        self._unplaced = self._root.get_configuration_tree()
        return self

    def shutdown(self):
        self._pyrep.shutdown()

    def reset(self):
        self._gripper.release()
        self._gripper.actuate(1.0, 0)
        self._arm.set_joint_positions(START)
        self._pyrep.set_configuration_tree(self._unplaced)
        descriptions = self._task.init_episode(0)
        self._root.set_position([*np.random.uniform(-0.1, 0.1, 2), 0], Object("workspace"))
        self._root.rotate(np.random.uniform(*self._task.base_rotation_bounds()))
        self._task.validate()
        self._pyrep.step()
        return descriptions, self._observe()

    def step(self, action):
        position, quaternion = action[:3], action[3:7]
        inside = (np.abs(position - [0.25, 0, 1.252]) < [0.525, 0.655, 0.5]).all()
        if len(action) != 8 or not np.isclose(np.linalg.norm(quaternion), 1) or not inside:
            raise InvalidActionError
        try:
            path = self._arm.get_path(position, quaternion=quaternion)
        except ConfigurationPathError as error:
            raise InvalidActionError from error
        for _ in self._follow(path):
            if self._task.success()[0]:
                break
        if (action[7] > 0.5) != (self._gripper.get_open_amount()[0] > 0.9):
            self._grip(action[7] > 0.5)
        success, terminate = self._task.success()
        return self._observe(), float(success), terminate

    def get_demos(self, amount, live_demos=False):
        assert (amount, live_demos) == (1, True)
        self.reset()
        demo = [self._observe()]
        names = (f"waypoint{number}" for number in itertools.count())
        for waypoint in map(Object, itertools.takewhile(OBJECTS.__contains__, names)):
            path = self._arm.get_path(waypoint.get_position(), euler=waypoint.euler)
            demo += [self._observe() for _ in self._follow(path)]
            if waypoint.ext:
                succeeded = self._task.success()[0]
                self._grip("open" in waypoint.ext)
                demo.append(self._observe())
        if "open" in waypoint.ext and not succeeded:  # It then waits for success, step by step.
            demo.append(self._observe())
        return [demo]

    def _follow(self, path):
        done = False
        while not done:
            done = path.step()
            self._pyrep.step()
            yield

    def _grip(self, gripper_open):
        self._gripper.release() if gripper_open else self._gripper.grasp(Object(self._task.thing))
        self._gripper.actuate(float(gripper_open), 0.2)

    def _observe(self):
        pose, amount = self._arm.get_tip().get_pose(), self._gripper.get_open_amount()[0]
        observation = SimpleNamespace(gripper_pose=pose, gripper_open=float(amount > 0.9), misc={})
        return self._task.decorate_observation(observation)


for _name, _contents in {
    "action_modes.action_mode": {"MoveArmThenGripper": lambda arm, gripper: None},
    "action_modes.arm_action_modes": {"EndEffectorPoseViaPlanning": object},
    "action_modes.gripper_action_modes": {"Discrete": object},
    "backend.exceptions": {"InvalidActionError": InvalidActionError},
    "environment": {"Environment": Environment},
    "observation_config": {"ObservationConfig": ObservationConfig},
    "utils": {"name_to_task_class": name_to_task_class},
}.items():
    sys.modules[f"rlbench.{_name}"] = SimpleNamespace(__spec__=None, **_contents)
