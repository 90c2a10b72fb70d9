# What moveit_py needs for an FR3, and franka_ros2 doesn't ship. The URDF and SRDF are added from
# franka_description when the arm node starts.

robot_description_kinematics:
  fr3_arm:
    kinematics_solver: kdl_kinematics_plugin/KDLKinematicsPlugin
    kinematics_solver_search_resolution: 0.005
    kinematics_solver_timeout: 0.05

# Franka's own planning accelerations, in rad/s². The site's `speed` scales them.
robot_description_planning:
  joint_limits:
    fr3_joint1: {has_acceleration_limits: true, max_acceleration: 3.75}
    fr3_joint2: {has_acceleration_limits: true, max_acceleration: 1.875}
    fr3_joint3: {has_acceleration_limits: true, max_acceleration: 2.5}
    fr3_joint4: {has_acceleration_limits: true, max_acceleration: 3.125}
    fr3_joint5: {has_acceleration_limits: true, max_acceleration: 3.75}
    fr3_joint6: {has_acceleration_limits: true, max_acceleration: 5.0}
    fr3_joint7: {has_acceleration_limits: true, max_acceleration: 5.0}

# MoveItPy refuses to start without a pipeline. Steps never use it: a sampling planner may swing
# the arm into another configuration for the sake of a centimetre.
planning_pipelines:
  pipeline_names: [ompl]
ompl:
  planning_plugins: [ompl_interface/OMPLPlanner]

moveit_controller_manager: moveit_simple_controller_manager/MoveItSimpleControllerManager
moveit_simple_controller_manager:
  controller_names: [fr3_arm_controller]
  fr3_arm_controller:
    type: FollowJointTrajectory
    action_ns: follow_joint_trajectory
    default: true
    joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]

trajectory_execution:
  allowed_execution_duration_scaling: 1.2
  # The controller answers only once every joint is under 0.01 rad/s, and up to 50 ms later. A
  # swaying arm can outlast Franka's margin of 0.5 s. The arm node has its own `move_timeout`.
  allowed_goal_duration_margin: 5.0
  allowed_start_tolerance: 0.01
