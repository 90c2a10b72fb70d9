"""Camera frames: where they come from, how they decode, and which may be used. No ROS here."""
