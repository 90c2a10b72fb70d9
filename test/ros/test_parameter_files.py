"""Each line of a `params:=` file takes effect or is refused, whichever node reads it."""

import json
from pathlib import Path

import pytest
from rclpy.node import Node

from mvmwm_core.errors import ConfigError
from mvmwm_ros.graph import LAUNCHED_VARIABLE, Options, nodes
from mvmwm_ros.parameter_files import without_parameter_files

CONFIG = Path(__file__).parents[2] / "config"
THRESHOLDS = (CONFIG / "thresholds.yaml").read_text()
REAL = {"robot": "franka", "robot_ip": "robot.invalid", "site": str(CONFIG / "site.example.yaml")}
PHONE = REAL | {"camera_topic": "/phone"}


def section(name, values):
    return f"{name}: {{ros__parameters: {{{values}}}}}\n"


@pytest.fixture
def launch(tmp_path):
    def launch(text, typed, only=None, **saved):
        """Each node's command line."""
        (path := tmp_path / "lab.yaml").write_text(text, **saved)
        return {
            spec.name: without_parameter_files(
                spec.arguments, json.loads(spec.environment[LAUNCHED_VARIABLE])
            )
            for spec in nodes(Options.parse(typed | {"params": str(path)}), typed=typed)
            if only in (None, spec.name)
        }

    return launch


@pytest.mark.parametrize("typed", [{}, REAL, PHONE, {"record": "false"}])
def test_the_thresholds_file_suits_every_launch_however_it_is_saved(launch, typed):
    pasted = THRESHOLDS.replace("  ", "\N{NBSP} ")
    clean = launch(THRESHOLDS, typed)
    assert "step_timeout:=2.0" in clean["arm"]
    assert launch(pasted, typed, encoding="utf-8-sig", newline="\r\n") == clean
    assert launch(THRESHOLDS, typed, encoding="utf-16") == clean


@pytest.mark.parametrize(
    ("text", "typed", "node", "key", "value"),
    [
        (section("/**", "dry_run: true"), {}, "arm", "dry_run", True),
        (section("/*", "dry_run: yes"), REAL, "arm", "dry_run", True),
        (section("/*/*", "dry_run: On, use_sim_time: false"), {}, "arm", "dry_run", True),
        (section("arm", "step_timeout: 3"), REAL, "arm", "step_timeout", 3.0),
        (f"sim:\n  {section('arm', 'held_gap: 5e-5')}", {}, "arm", "held_gap", 5e-5),
        (f"/**:\n  {section('policy', 'camera_fov: 50')}", {}, "policy", "camera_fov", 50.0),
        (section("/**", "policy: stack_wine"), {}, "sim_robot", "policy", "stack_wine"),
        (section("/**", "policy: stack_wine"), {"episodes": "0"}, "arm", "policy", "stack_wine"),
        (section("/**/policy", "camera_latency: 0.5"), {}, "policy", "camera_latency", 0.5),
        (section("/**/arm", "dry_run: true"), {"dry_run": "true"}, "arm", "dry_run", True),
        (section("/**/recorder", "folder: 'é: #1'"), {}, "recorder", "folder", "é: #1"),
    ],
)
def test_ros_gets_what_the_file_means(ros, launch, text, typed, node, key, value):
    arguments = launch(text, typed)[node]
    real = Node(node, cli_args=arguments, automatically_declare_parameters_from_overrides=True)
    assert real.get_parameter(key).value == value
    real.destroy_node()


@pytest.mark.parametrize(
    ("text", "typed", "cause"),
    [
        (section("/**/camera", "camera_latency: 1"), REAL, "camera_latency.*to /../policy"),
        (section("/**/camera", "camera_latency: 1"), PHONE, "camera_latency.*to /../policy"),
        (section("/**/camera", "profil: a"), PHONE, "profil; did you mean profile"),
        (section("/**/camera", "profile: 1280x720x30"), PHONE, "profile.*starts no camera node"),
        (section("/**/camera", "source: '0'"), REAL, "source.*argument camera:="),
        (section("/**/policy", "camera_topic: /a"), REAL, "argument camera_topic:="),
        (section("/*", "dry_run: true"), {}, "none of these nodes.*dry_run; write /.. for all"),
        (section("/*/arm", "dry_run: true"), REAL, "none of these nodes"),
        (section("arm", "dry_run: true"), {}, "none of these nodes"),
        (section("/**/ar*", "dry_run: true"), {}, "none of these nodes"),
        (section("/**/arms", "dry_run: true"), {}, "none of these nodes"),
        (section("/**/sim_robot", "fault: stuck"), REAL, "none of these nodes"),
        (section("/**", "dryrun: true"), {}, "did you mean dry_run"),
        (section("/**", "use_sim_time: true"), {}, "unknown key use_sim_time"),
        (section("/**/arm", "limits: {step_timeout: 1}"), {}, "unknown key limits"),
        (section("/**/arm", "dry_run: "), {}, "dry_run.*no value"),
        (section("/**/policy", "policy: stack_wine"), REAL, "arm node must have the same policy"),
        (section("/**/sim_robot", "time_scale: 2"), {}, "must have the same time_scale"),
        (section("/**/arm", "dry_run: false"), {"dry_run": "true"}, "launch makes it True"),
        (section("/**/arm", "dry_run: true"), {"dry_run": "false"}, "launch makes it False"),
        (section("/**/arm", "robot: franka"), {}, "argument robot:="),
        (section("/**", "dry_run: true") + section("/**/arm", "dry_run: no"), {}, "keep one"),
        ("ros__parameters: {dry_run: true}", {}, "needs a line such as"),
        ("dry_run: true", {}, "needs the line `ros__parameters:`"),
        ("/**/arm: {dry_run: true}", {}, "arm needs the line"),
        ("/**/arm: {ros__parameters: {held_gap: 0.1}, dry_run: true}", {}, "dry_run"),
        (THRESHOLDS.replace("ros__parameters", "ros_parameters"), {}, "arm needs the line"),
        ("/**/camera: {ros__parameters: }", {}, "camera needs the line"),
        (THRESHOLDS.replace("step_timeout", "policy_timeout"), {}, "duplicate key"),
    ],
)
def test_what_would_not_take_effect_is_refused_by_every_node(launch, text, typed, cause):
    for node in ("arm", "recorder"):
        with pytest.raises(ConfigError, match=f"(?s)lab.yaml: .*{cause}"):
            launch(text, typed, only=node)
