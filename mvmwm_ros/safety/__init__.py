"""The guard and the supervisor of the arm, as plain Python that imports nothing of ROS."""
