"""package.xml names every ROS package that we import, and no other that we don't use."""

import ast
import sys
from importlib.metadata import packages_distributions
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]
OURS = {"mvmwm_core", "mvmwm_ros", "sim_training"}
FROM_FRANKAS_WORKSPACE = {"franka_msgs"}
PACKAGE_OF = {"moveit": "moveit_py"}
STARTED_BY_NAME = {
    "controller_manager": "launch/pick_cup.launch.py",
    "joint_trajectory_controller": "Franka's controllers file",
    "moveit_kinematics": "moveit.yaml",
    "moveit_planners_ompl": "moveit.yaml",
    "moveit_simple_controller_manager": "moveit.yaml",
    "ros2launch": "the `ros2 launch` command",
}


def imported():
    for path in [*ROOT.glob("mvmwm_ros/**/*.py"), *ROOT.glob("launch/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_the_dependencies_are_those_that_we_use():
    setup = (ROOT / "setup.py").read_text().lower()
    from_pip = {
        module
        for module, distributions in packages_distributions().items()
        if any(f'"{name.lower()}{end}' in setup for name in distributions for end in '>"')
    }
    modules = {name.partition(".")[0] for name in imported()}
    modules -= sys.stdlib_module_names | OURS | from_pip | FROM_FRANKAS_WORKSPACE
    declared = {tag.text for tag in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    assert declared == {PACKAGE_OF.get(name, name) for name in modules} | STARTED_BY_NAME.keys()
