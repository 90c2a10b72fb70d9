import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions

pytest.register_assert_rewrite("live")


@pytest.fixture(scope="session")
def ros(_ros_home):
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()
