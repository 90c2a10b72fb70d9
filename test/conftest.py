import os

import pytest
from hypothesis import settings

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_STATIC_PEERS"] = ""
# Away from a lab's own robots, which are usually on a low domain.
os.environ["ROS_DOMAIN_ID"] = "83"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _ros_home(tmp_path_factory):
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))
