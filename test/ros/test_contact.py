"""The guard's force limit: on an ideal arm, and on the simulated robot's real contacts."""

from pathlib import Path

import numpy as np
import pytest
from bench import MANIFEST, Bench
from hypothesis import given
from hypothesis import strategies as st
from physical_bench import PhysicalBench

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.policy import Policy
from mvmwm_ros.safety.contact import FORCE_LIMIT
from mvmwm_ros.safety.site import read_site

EXAMPLE = (Path(__file__).parents[2] / "config" / "site.example.yaml").read_text()
DOWN, Z = (0, 0, -0.03), np.array([0.0, 0, 1])
OVER = FORCE_LIMIT + 1

vectors = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)
directions = vectors.filter(lambda v: v @ v > 0.01).map(lambda v: v / np.linalg.norm(v))


def test_a_site_file_may_give_a_limit_or_not(tmp_path):
    path, line = tmp_path / "site.yaml", f"force_limit: {FORCE_LIMIT:g}"
    for typed, limit in (("", FORCE_LIMIT), ("force_limit: 15", 15)):
        path.write_text(EXAMPLE.replace(line, typed))
        assert read_site(path).force_limit == limit
    for typed in ("0", ".nan", ".inf", "40 N"):
        path.write_text(EXAMPLE.replace(line, f"force_limit: {typed}"))
        with pytest.raises(ConfigError, match="force_limit"):
            read_site(path)


@given(directions, vectors, st.booleans(), st.booleans())
def test_no_bias_hides_a_contact_however_brief(direction, bias, brief, moving):
    bench = Bench()
    bench.force = 10 * bias
    bench.start()
    setattr(bench, "spike" if brief else "force", OVER * direction + (not brief) * bench.force)
    bench.send(DOWN, wait=0.01) if moving else bench.run(0.01)
    assert (bench.status.reason, bench.holds, bench.targets) == ("contact", 1, [])


@given(directions, directions)
def test_a_force_under_the_limit_does_not_halt(direction, bias):
    bench = Bench()
    bench.force = 5 * bias
    bench.start().force = 5 * bias + (FORCE_LIMIT - 5.1) * direction
    bench.send(DOWN)
    assert (bench.status.state, bench.status.steps) == ("running", 1)


def test_a_touch_while_the_bias_is_measured_does_not_raise_the_limit():
    bench = Bench()
    bench.force = 30 * Z
    bench.start().force = OVER * Z
    bench.run(0.01)
    assert bench.status.reason == "contact"


def test_no_episode_begins_over_the_limit():
    bench = Bench()
    bench.force = OVER * Z
    assert (bench.start().status.reason, bench.reports) == ("contact", [])
    assert "mvmwm doctor" in bench.status.detail


def test_an_estimate_that_is_not_finite_halts():
    bench = Bench().start()
    bench.force = np.full(3, np.nan)
    bench.run(0.01)
    assert bench.status.reason == "robot_silent"


class Pressed(Bench):
    """Its tool is 1 cm deep in a springy wall, and stays there when it is held."""

    def __init__(self, into):
        self.into, self.surface = into, np.array([0.5, 0.1, 0.2]) - 0.01 * into
        super().__init__(position=(0.5, 0.1, 0.2))

    def read(self):
        self.force = 6000 * max(0, (self.position - self.surface) @ self.into) * self.into
        return super().read()


def test_a_pressed_arm_lets_go_and_backs_away():
    bench = Pressed(-Z)
    bench.gap = 0.01
    for service in (bench.supervisor.release, bench.supervisor.home):
        service()
        bench.run(2)
        assert bench.status.state == "done"
    assert bench.position == pytest.approx(MANIFEST.start, abs=0.01)


@given(directions.filter(lambda into: into[2] > 0.26), st.sampled_from(["home", "start"]))
def test_a_pressed_arm_is_never_sent_further_in(into, service):
    bench = Pressed(into)
    for _ in range(3):
        getattr(bench.supervisor, service)()
        bench.run(0.1)
    assert (bench.status.reason, bench.targets) == ("contact", [])


def test_a_force_that_has_eased_may_not_come_back():
    bench = Bench(position=(0.5, 0.1, 0.05))
    bench.supervisor.home()
    for force, state in ((80, "busy"), (82, "busy"), (60, "busy"), (65, "halted")):
        bench.force = -force * Z
        bench.run(0.02)
        assert bench.status.state == state


@pytest.mark.parametrize("gains", ["franka", "training"])
def test_coming_down_on_the_cup_halts_eases_the_force_and_home_still_works(gains):
    bench = PhysicalBench(gains=gains).start()
    bench.supervisor.guard.contact.limit = 15
    above = bench.task.target.xpos - bench.scene.base + [0, 0, 0.2]
    while np.abs(way := above - bench.read().position).max() > 0.005:
        bench.step(way.clip(-0.03, 0.03))
    assert bench.hardest == 0
    for _ in range(6):
        bench.step(DOWN)
    assert bench.status.reason == "contact"
    assert bench.controller.force[2] < -10
    bench.run(0.5)
    assert np.linalg.norm(bench.controller.force) < 10
    assert bench.finish("home").state == "done"


@pytest.mark.long
@pytest.mark.parametrize(
    "name",
    ["pick_cup", "phone_on_base", "put_rubbish_in_bin", "stack_wine", "take_umbrella_out"],
)
def test_the_shipped_policies_succeed_with_frankas_gains_and_the_default_limit(name):
    bench, policy = PhysicalBench(name), Policy.load(name, provider="cpu")
    assert sum(bench.play(policy, episode) for episode in range(40)) >= 38
