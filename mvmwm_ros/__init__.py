"""The ROS 2 nodes, the guard, and the commands that run them."""
