"""Topics and services. All are relative, so that a namespace moves the whole graph."""

STEP = "mvmwm/step"
REPORT = "mvmwm/report"
PAUSE = "mvmwm/pause"
STATUS = "mvmwm/status"
POLICY_STATUS = "mvmwm/policy_status"
POLICY_INPUT = "mvmwm/policy_input"
OPERATOR = "mvmwm/operator"
"""The name of the job that a command of ours is waiting for, as a heartbeat."""
VETO = "mvmwm/veto"
"""Why no episode may start, repeated for as long as that is so."""
PREVIEW = "mvmwm/preview"
OWN_CAMERA = "mvmwm/capture/image_raw"
"""The camera node's."""
DIAGNOSTICS = "diagnostics"

# As franka_ros2 names them.
ARM_STATES = "franka/joint_states"
MERGED_STATES = "joint_states"
ROBOT_STATE = "franka_robot_state_broadcaster/robot_state"
FORCE = "franka_robot_state_broadcaster/external_wrench_in_base_frame"
"""The state's `o_f_ext_hat_k` alone, which is cheap enough to read at 1 kHz."""
CONTROLLER = "fr3_arm_controller"
BROADCASTERS = ("joint_state_broadcaster", "franka_robot_state_broadcaster")
TRAJECTORY = f"{CONTROLLER}/joint_trajectory"
FOLLOW_TRAJECTORY = f"{CONTROLLER}/follow_joint_trajectory"
GRIPPER = "franka_gripper"
ERROR_RECOVERY = "action_server/error_recovery"
SET_HARDWARE_STATE = "controller_manager/set_hardware_component_state"
SWITCH_CONTROLLER = "controller_manager/switch_controller"
LIST_CONTROLLERS = "controller_manager/list_controllers"
ARM_JOINTS = tuple(f"fr3_joint{n}" for n in range(1, 8))
FINGER_JOINTS = ("fr3_finger_joint1", "fr3_finger_joint2")

# The simulated robot's own, in types that need no Franka packages.
SIM_GRIPPER = "sim_robot/open_gripper"
SIM_MODE = "sim_robot/mode"
SIM_FINISHED = "sim_robot/finished"
"""The `frame_id` of the last trajectory that has come to its end."""
SIM_RECOVER = "sim_robot/recover"
SIM_RESET = "sim_robot/reset"
SIM_OUTCOME = "sim_robot/succeeded"


def service(name: str, attended: bool = False) -> str:
    """An `attended` job runs only while heartbeats on `OPERATOR` name it."""
    return f"mvmwm/attended/{name}" if attended else f"mvmwm/{name}"


def camera(name: str) -> str:
    """Where the simulated cameras publish; `name` is one of a bundle's cameras."""
    return f"mvmwm/{name}/image_raw"


def camera_info(image_topic: str) -> str:
    """By ROS's convention, beside the image."""
    parent, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{parent}{slash}camera_info"
