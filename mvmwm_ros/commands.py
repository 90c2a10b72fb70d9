"""The commands around the ROS graph. Each imports what it needs only when it runs."""

from mvmwm_core.cli import lazy

demo = lazy("mvmwm_ros.cli.demo", "Run the ROS 2 graph with a simulated Franka.", "demo")
doctor = lazy("mvmwm_ros.cli.doctor", "Check the installation and the running graph.")
robot = lazy("mvmwm_ros.cli.robot", "Start, stop or home the arm, or change a live setting.")
align = lazy("mvmwm_ros.cli.align", "Show what the policy sees, to place the camera.")
trial = lazy("mvmwm_ros.cli.trial", "Run a scored series of episodes at the robot.")
replay = lazy("mvmwm_ros.cli.replay", "Turn a recorded episode into an annotated video.")
