"""Stands in for PyRep and CoppeliaSim: named points with no physics, and a tip that flies.

A file named `crash` or `hang` in COPPELIASIM_ROOT makes one simulator's next step do that.
"""

import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

START = np.array([0.2785, -0.0082, 1.4719, 0, 0.9927, 0, 0.1209])
"""As in RLBench's stored demos."""
OBJECTS = {}

_CLOSE, _OPEN = "close_gripper()", "open_gripper()"
_GRIP, _HIGH, _GOAL = (0, -0.1, 0.03), (0, -0.1, 0.3), (0, 0.1, 0.05)
_LIFT = [(_HIGH, ""), (_GRIP, _CLOSE), (_HIGH, "")]
_PLACE = [*_LIFT, (_GOAL, _OPEN)]
_MODELS = {
    "pick_up_cup": ("cup1", _GRIP, _LIFT, ["cup2", "cup1_visual", "cup2_visual", "boundary"]),
    "phone_on_base": ("phone", _GOAL, _PLACE, []),
    "put_rubbish_in_bin": ("rubbish", _GOAL, _PLACE, ["tomato1", "tomato2"]),
    "take_umbrella_out_of_umbrella_stand": ("umbrella", _GRIP, _LIFT, []),
    "stack_wine": ("wine_bottle", _GOAL, _PLACE, []),
}
_SCENE = ["Floor", "Roof", "Wall1", "Wall2", "Wall3", "Wall4", "diningTable_visible", "arm_visual"]
_CAMERAS = ["over_shoulder_left", "over_shoulder_right", "overhead", "wrist", "front"]


class ConfigurationPathError(Exception):
    pass


class Object:
    """Each class looks an object up by its name, which is also its handle here."""

    def __new__(cls, name):
        if name not in OBJECTS:
            raise RuntimeError(f"Handle {name} does not exist.")
        return OBJECTS[name]

    @classmethod
    def add(cls, name, position=(0, 0, 0), parent=None, **more):
        OBJECTS[name] = new = object.__new__(cls)
        vars(new).update(name=name, position=np.array(position, float), parent=parent, **more)
        new.colour, new.textured, new.yaw, new.compound = None, True, 0.0, name == "arm_visual"
        return new

    def get_handle(self):
        return self.name

    def get_objects_in_tree(self, *_, exclude_base=True, **__):
        children = [child for child in OBJECTS.values() if child.parent is self]
        below = [o for child in children for o in child.get_objects_in_tree(exclude_base=False)]
        return below if exclude_base else [self, *below]

    def get_position(self, relative_to=None):
        return self.position - (relative_to.position if relative_to else 0)

    def set_position(self, position, relative_to=None):
        shift = position - self.get_position(relative_to)
        for part in self.get_objects_in_tree(exclude_base=False):
            part.position = part.position + shift

    def rotate(self, angles):
        self.yaw += angles[2]
        turn = Rotation.from_euler("z", angles[2])
        for part in self.get_objects_in_tree():
            part.position = self.position + turn.apply(part.position - self.position)

    def get_configuration_tree(self):
        return [(part, part.position) for part in self.get_objects_in_tree(exclude_base=False)]

    def set_color(self, color):
        self.colour = color

    def remove_texture(self):
        if self.compound:
            raise RuntimeError("The call failed on the V-REP side.")
        self.textured = False

    def ungroup(self):
        self.compound = False
        return [self]

    def set_renderable(self, value):
        self.renderable = value

    def remove(self):
        del OBJECTS[self.name]


class ProximitySensor(Object):
    def is_detected(self, obj):
        return bool(np.linalg.norm(obj.position - self.position) < 0.05)


class VisionSensor(Object):
    """Sees grey, with a white dot for the tip."""

    @staticmethod
    def create(resolution, explicit_handling=False):
        return VisionSensor.add("sensor", resolution=resolution, explicit=explicit_handling)

    matrix, angle, explicit = np.eye(4), 60.0, False

    def set_explicit_handling(self, value):
        self.explicit = value

    def set_resolution(self, resolution):
        self.resolution = resolution

    def get_matrix(self):
        return self.matrix

    def set_matrix(self, matrix):
        assert matrix.shape == (4, 4)
        self.matrix = matrix

    def get_perspective_angle(self):
        return self.angle

    def set_perspective_angle(self, angle):
        self.angle = angle

    def handle_explicitly(self):
        if not self.explicit:
            raise RuntimeError("The explicit_handling is disabled.")
        size = self.resolution[0]
        self.picture = np.full((size, size, 3), 0.5, np.float32)
        x, y, z, _ = np.linalg.solve(self.matrix, [*OBJECTS["tip"].position, 1])
        focal = -size / 2 / np.tan(np.radians(self.angle / 2))  # Negative, as in RLBench.
        row, column = (np.array([y, x]) * focal / z + size / 2).clip(0, size - 1).astype(int)
        self.picture[row, column] = 1

    def capture_rgb(self):
        return self.picture * (os.environ.get("QT_QPA_PLATFORM") != "offscreen")


class Panda:
    """Its "joint positions" are the tip's pose."""

    def __init__(self, **_):
        self.tip = Object("tip")

    def get_tip(self):
        return self.tip

    def get_joint_positions(self):
        return self.tip.get_pose()

    def set_joint_positions(self, pose, disable_dynamics=False):
        self.tip.set_position(pose[:3])
        self.tip.quaternion = pose[3:]

    def get_visuals(self):
        return [Object("arm_visual")]

    def get_path(self, position, euler=None, quaternion=None, **_):
        if np.linalg.norm(position - np.array([-0.268, 0, 1.085])) > 0.95:
            raise ConfigurationPathError("Could not create path.")
        end = Rotation.from_quat(quaternion) if euler is None else Rotation.from_euler("XYZ", euler)
        return _Path(self, position, end)


class _Tip(Object):
    def get_pose(self):
        return np.append(self.position, self.quaternion)


class _Path:
    def __init__(self, arm, position, rotation):
        start = arm.get_joint_positions()
        ends = Rotation.concatenate([Rotation.from_quat(start[3:]), rotation])
        parts = np.linspace(0, 1, 2 + int(np.linalg.norm(position - start[:3]) / 0.025))[1:]
        positions = start[:3] + parts[:, None] * (position - start[:3])
        self.arm, self.poses = (
            arm,
            list(np.hstack([positions, Slerp([0, 1], ends)(parts).as_quat()])),
        )

    def step(self):
        self.arm.set_joint_positions(self.poses.pop(0))
        return not self.poses


class PandaGripper:
    def __init__(self):
        self.amount, self.grasped = 1.0, {}

    def get_open_amount(self):
        return [self.amount] * 2

    def actuate(self, amount, velocity):
        self.amount = amount
        return True

    def grasp(self, obj):
        if np.linalg.norm(obj.position - Object("tip").position) < 0.03:
            self.grasped[obj], obj.parent = obj.parent, Object("tip")

    def release(self):
        while self.grasped:
            obj, obj.parent = self.grasped.popitem()

    def get_grasped_objects(self):
        return list(self.grasped)

    def get_visuals(self):
        return []


class PyRep:
    def launch(self, scene_file="", headless=False):
        OBJECTS.clear()
        for name in _SCENE:
            Object.add(name)
        for name in _CAMERAS:
            VisionSensor.add(f"cam_{name}")
            VisionSensor.add(f"cam_{name}_mask")
        Object.add("workspace", (0.25, 0, 0.752))
        _Tip.add("tip", START[:3], quaternion=START[3:])

    def import_model(self, filename):
        name = Path(filename).stem
        thing, sensor, waypoints, others = _MODELS[name]
        root = Object.add(name)
        detector = ProximitySensor.add("success", sensor, root)
        gripped = Object.add(thing, _GRIP, detector if thing == "cup1" else root)
        for number, other in enumerate(others, 1):
            Object.add(other, (0.06 * number, -0.1, 0.03) if other != "boundary" else _GRIP, root)
        for number, (position, ext) in enumerate(waypoints):
            euler = (0.8 * (thing == "wine_bottle" and ext == _OPEN), np.pi, 0)
            Object.add(
                f"waypoint{number}",
                position,
                root if ext == _OPEN else gripped,
                ext=ext,
                euler=euler,
            )
        return root

    def group_objects(self, objects):
        objects[0].compound = True

    def set_configuration_tree(self, tree):
        for part, position in tree:
            part.position, part.yaw = position, 0.0

    def step(self):
        for fault in ("crash", "hang"):
            try:
                Path(os.environ["COPPELIASIM_ROOT"], fault).unlink()
            except FileNotFoundError:
                continue
            os._exit(11) if fault == "crash" else time.sleep(3600)

    def shutdown(self):
        OBJECTS.clear()


for _name, _contents in {
    "objects.shape": {"Shape": Object},
    "objects.proximity_sensor": {"ProximitySensor": ProximitySensor},
    "objects.vision_sensor": {"VisionSensor": VisionSensor},
}.items():
    sys.modules[f"pyrep.{_name}"] = SimpleNamespace(__spec__=None, **_contents)
