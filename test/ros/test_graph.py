from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import overlay, read_yaml
from mvmwm_ros.graph import Options, nodes
from mvmwm_ros.nodes.arm import ArmSettings
from mvmwm_ros.nodes.camera import CameraSettings
from mvmwm_ros.nodes.policy import PolicySettings
from mvmwm_ros.nodes.recorder import RecorderSettings
from mvmwm_ros.safety.limits import Limits
from mvmwm_ros.vision.feed import FeedLimits

CONFIG = Path(__file__).parents[2] / "config"
REAL = {"robot": "franka", "robot_ip": "robot.invalid", "site": str(CONFIG / "site.example.yaml")}


def listed(**typed):
    return {spec.name: spec for spec in nodes(Options.parse(typed))}


def test_a_simulated_run_is_kept_apart():
    specs = listed()
    assert list(specs) == ["arm", "policy", "recorder", "sim_robot", "sim_operator"]
    for spec in specs.values():
        assert "__ns:=/sim" in spec.arguments
        assert spec.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"


def test_the_camera_gets_room_for_whole_frames_unless_the_user_has_a_profile(monkeypatch):
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE"
    monkeypatch.delenv(variable, raising=False)
    assert "<type>SHM</type>" in Path(listed(**REAL)["camera"].environment[variable]).read_text()
    monkeypatch.setenv(variable, "lab.xml")
    assert listed(**REAL)["camera"].environment[variable] == "lab.xml"


def test_the_other_nodes_announce_themselves_often_unless_the_user_has_a_profile(monkeypatch):
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE"
    monkeypatch.delenv(variable, raising=False)
    profile = ElementTree.parse(listed(**REAL)["arm"].environment[variable])
    assert profile.findtext(".//{*}leaseAnnouncement/{*}sec") == "0"
    monkeypatch.setenv(variable, "lab.xml")
    assert {spec.environment[variable] for spec in listed(**REAL).values()} == {"lab.xml"}


def test_a_real_run_has_moveit_a_realsense_and_nothing_that_starts_it():
    specs = listed(**REAL)
    assert list(specs) == ["arm", "policy", "camera", "recorder"]
    assert 'arm:="moveit"' in specs["arm"].arguments
    assert 'source:="realsense"' in specs["camera"].arguments
    assert "camera" not in listed(**REAL, camera_topic="/phone/image")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (
            {"robot": "franka", "robot_ip": "robot.invalid"},
            "needs robot_ip:=ADDRESS and site:=FILE",
        ),
        ({"robot_ip": "robot.invalid"}, "add robot:=franka"),
        (REAL | {"arm": "direct"}, "through MoveIt"),
        (REAL | {"site": "nowhere.yaml"}, "not a file"),
        (REAL | {"dry_run": "yes"}, "true or false"),
        (REAL | {"dryrun": "true"}, "no argument dryrun"),
        (REAL | {"namespace": "sim"}, "simulated runs, and only those"),
        ({"namespace": "/"}, "simulated runs, and only those"),
        ({"namespace": "sim -r x"}, "not a ROS name"),
    ],
)
def test_bad_arguments_are_refused(typed, cause):
    with pytest.raises(ConfigError, match=cause):
        Options.parse(typed)


def test_the_thresholds_file_holds_every_threshold_at_its_default():
    tree = read_yaml(CONFIG / "thresholds.yaml")
    kinds = {
        "arm": ArmSettings,
        "policy": PolicySettings,
        "camera": CameraSettings,
        "recorder": RecorderSettings,
    }
    values = {name: tree.pop(f"/**/{name}")["ros__parameters"] for name in kinds}
    assert not tree
    for name, kind in kinds.items():
        assert overlay(kind(), values[name], name) == kind()
    for name, kind in (("arm", Limits), ("policy", FeedLimits)):
        assert {field.name for field in msgspec.structs.fields(kind)} <= values[name].keys()
