"""The whole graph. With no arguments, a simulated Franka picks up the cup."""

import os
import sys
from dataclasses import fields, replace

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage, FindPackageShare

from mvmwm_ros import names
from mvmwm_ros.graph import PARENT_VARIABLE, Options, nodes
from mvmwm_ros.processes import check_parameters, claim


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(
            option.name,
            default_value=str(option.default),
            description=option.metadata["description"],
        )
        for option in fields(Options)
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_actions)])


def _actions(context):
    given = context.launch_configurations
    wanted = {*_typed(context), *(option.name for option in fields(Options))}
    options = Options.parse({name: given[name] for name in wanted if name in given})
    specs = nodes(options, typed=_typed(context))
    if options.params:
        program = ExecutableInPackage("mvmwm_node", "mvmwm_ros").perform(context)
        arm = check_parameters(specs[0], [program])
        options = replace(options, dry_run="dry_run:=true" in arm)
    claim(options.root)
    ours = [
        Node(
            package="mvmwm_ros",
            executable="mvmwm_node",
            exec_name=spec.name,
            arguments=spec.arguments,
            # On SIGTERM, launch ends without ending what it started.
            additional_env=spec.environment | {PARENT_VARIABLE: str(os.getpid())},
            output="screen",
            on_exit=None if spec.optional else _end_run,
        )
        for spec in specs
    ]
    return ours if options.simulated else [*ours, *_franka_drivers(options)]


def _end_run(event, context):
    """`Shutdown` alone would make `ros2 launch` succeed after a node has failed."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} failed; see its message above")
    return Shutdown()


def _typed(context):
    """These are checked too, so that `dryrun:=true` is an error and not a moving arm. Under a
    launch file that includes this one, what was typed is that file's business."""
    if os.path.basename(__file__) not in map(os.path.basename, sys.argv):
        return []
    return [word.partition(":=")[0] for word in context.argv if ":=" in word]


def _franka_drivers(options):
    """franka_ros2's drivers, with Franka's own gains. A dry run loads no arm controller."""
    namespace = options.root.lstrip("/")
    drivers = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(_shared("franka_bringup", "launch", "franka.launch.py")),
        launch_arguments={
            "robot_type": "fr3",
            "robot_ip": options.robot_ip,
            "load_gripper": "true",
            "namespace": namespace,
            "controllers_yaml": _shared(
                "franka_fr3_moveit_config", "config", "fr3_ros_controllers.yaml"
            ),
        }.items(),
    )
    controller = Node(
        package="controller_manager",
        executable="spawner",
        namespace=namespace,
        arguments=[names.CONTROLLER, "--controller-manager-timeout", "60"],
        output="screen",
    )
    return [drivers] if options.dry_run else [drivers, controller]


def _shared(package, *path):
    return PathJoinSubstitution([FindPackageShare(package), *path])
