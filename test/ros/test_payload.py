"""What `mvmwm doctor` makes of the force at rest."""

from types import SimpleNamespace

import pytest
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped

from mvmwm_ros.cli.doctor import _payload
from mvmwm_ros.safety.protocol import ArmStatus


def finding(forces, state="idle"):
    def subscribe(kind, topic, hear, qos):
        for x, y, z in forces:
            hear(WrenchStamped(wrench=Wrench(force=Vector3(x=x, y=y, z=z))))

    node = SimpleNamespace(
        create_subscription=subscribe, destroy_subscription=id, resolve_topic_name=str
    )
    return _payload(SimpleNamespace(node=node, arm=ArmStatus(state), wait=lambda *_: None))


@pytest.mark.parametrize(
    ("forces", "verdict", "said"),
    [
        ([(1.4, -0.4, 1.7)], "ok", "2.2 N at rest"),
        ([(0.0, 0.0, 7.2)], "FAIL", "0.7 kg more than is set"),
        ([(1.0, 0.0, -9.8)], "FAIL", "1.0 kg less than is set"),
        ([(8.0, 0.0, 1.0)], "FAIL", "sideways; free the arm"),
        ([], "FAIL", "nothing arrives on franka_robot_state_broadcaster/"),
    ],
)
def test_the_cause_is_named(forces, verdict, said):
    assert finding(forces).verdict == verdict
    assert said in finding(forces).text


def test_a_moving_arm_is_not_judged():
    assert finding([(0.0, 0.0, 20.0)], "running").verdict == "note"
