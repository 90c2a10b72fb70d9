"""Starts moveit_py for an FR3, with the site's table in its planning scene."""

import json
import tempfile
from pathlib import Path
from typing import Any

import xacro
from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from geometry_msgs.msg import Point, Pose
from moveit.planning import MoveItPy
from moveit_msgs.msg import CollisionObject
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import read_yaml
from mvmwm_ros.backends.requirements import BUILD_FRANKA

GROUP, BASE_LINK, TOOL_LINK = "fr3_arm", "fr3_link0", "fr3_hand_tcp"
"""The tool is always named: which link ends the group depends on franka_description's version."""

_TABLE_X, _TABLE_WIDTH, _TABLE_DEPTH = (0.15, 1.5), 3.0, 0.5
"""The slab starts clear of the robot's base, which stands on it."""


def start_moveit(namespace: str, table_height: float) -> Any:
    parameters = read_yaml(Path(__file__).with_name("moveit.yaml")) | _descriptions()
    # A file keyed by a wildcard, since `config_dict` is keyed by a name without its namespace.
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", encoding="utf-8") as file:
        json.dump({"/**": {"ros__parameters": parameters}}, file, ensure_ascii=False)
        file.flush()
        try:
            moveit = MoveItPy(
                node_name="mvmwm_moveit",
                name_space=namespace,
                launch_params_filepaths=[file.name],
                provide_planning_service=False,
            )
        except RuntimeError as error:
            raise ConfigError(f"MoveIt did not start: {error}") from error
    # The arm node waits for the measured pose to settle; MoveIt needn't as well.
    moveit.get_trajectory_execution_manager().set_wait_for_trajectory_completion(False)
    with moveit.get_planning_scene_monitor().read_write() as scene:
        scene.apply_collision_object(_table(table_height))
    return moveit


def _descriptions() -> dict[str, str]:
    try:
        folder = Path(get_package_share_directory("franka_description"), "robots", "fr3")
    except PackageNotFoundError as error:
        raise ConfigError(f"franka_description is missing; {BUILD_FRANKA}") from error
    files = {"robot_description": "fr3.urdf.xacro", "robot_description_semantic": "fr3.srdf.xacro"}
    hand = {"hand": "true", "ee_id": "franka_hand"}
    return {
        key: xacro.process_file(str(folder / name), mappings=dict(hand)).toxml()
        for key, name in files.items()
    }


def _table(height: float) -> CollisionObject:
    near, far = _TABLE_X
    slab = SolidPrimitive(
        type=SolidPrimitive.BOX, dimensions=[far - near, _TABLE_WIDTH, _TABLE_DEPTH]
    )
    centre = Point(x=(near + far) / 2, z=height - _TABLE_DEPTH / 2)
    return CollisionObject(
        header=Header(frame_id=BASE_LINK),
        id="table",
        operation=CollisionObject.ADD,
        primitives=[slab],
        primitive_poses=[Pose(position=centre)],
    )
