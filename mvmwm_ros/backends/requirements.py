"""The ROS packages that the MoveIt back end can't do without."""

from importlib import import_module

from mvmwm_core.errors import ConfigError

BUILD_FRANKA = "build frankarobotics/franka_ros2 (jazzy) and source its workspace"
_PACKAGES = {
    "moveit.planning": "apt install ros-jazzy-moveit ros-jazzy-moveit-py",
    "control_msgs.action": "apt install ros-jazzy-control-msgs",
    "controller_manager_msgs.srv": "apt install ros-jazzy-controller-manager-msgs",
    "xacro": "apt install ros-jazzy-xacro",
    "franka_msgs.action": BUILD_FRANKA,
}


def missing_packages() -> dict[str, str]:
    """What doesn't import, with what to do about it."""
    missing = {}
    for module, advice in _PACKAGES.items():
        try:
            import_module(module)
        except ImportError as error:
            missing[module.partition(".")[0]] = f"{advice} ({error})"
    return missing


def require_packages() -> None:
    if missing := missing_packages():
        lines = "".join(f"\n  {name}: {advice}" for name, advice in missing.items())
        raise ConfigError(f"arm:=moveit can't start without these:{lines}")
