import pytest
import rclpy

from mvmwm_ros.joining import start_ros

pytest.register_assert_rewrite("live")


@pytest.fixture(scope="session")
def ros(_ros_home):
    start_ros()
    yield
    rclpy.shutdown()
