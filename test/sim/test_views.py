import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sim_training.envs.seeds import Split, episode_seed
from sim_training.envs.views import AIM, Orbit, camera_path, paper_view, view_ranges


def first_view(level, rng):
    return next(camera_path(level, Orbit(), rng))


def test_the_papers_camera_formula():
    view = paper_view(theta=5, psi=5, phi=27, distance=1.35, height=1.6)
    expected = [(-0.0777, -0.4540, -0.8876), (-0.9890, -0.0777, 0.1262), (-0.1262, 0.8876, -0.4429)]
    np.testing.assert_allclose(view.rotation, expected, atol=1e-4)
    np.testing.assert_allclose(view.position, [1.3449, -0.1177, 1.6], atol=1e-4)


def test_strong_views_lie_outside_medium_ones_on_both_sides():
    rng = np.random.default_rng(0)

    def draw(level):
        x, y, height = np.array([first_view(level, rng).position for _ in range(300)]).T
        return np.array(
            [
                np.degrees(np.arctan2(y, x)) / 7.5,
                (np.hypot(x, y) - 1.35) / 0.15,
                (height - 1.6) / 0.15,
            ]
        )

    assert 0.95 < np.abs(draw("medium")).max() <= 1
    strong = draw("strong")
    assert 1 <= np.abs(strong).min() < np.abs(strong).max() <= 4 / 3
    assert (strong > 0).mean(axis=1) == pytest.approx([0.5] * 3, abs=0.1)


def test_wide_views_fill_the_designs_ranges_and_look_at_the_workspace():
    rng, found = np.random.default_rng(0), []
    for _ in range(500):
        view = next(camera_path("wide", Orbit(aim_error=0), rng))
        left, up, _ = view.rotation.T
        roll = np.degrees(np.arctan2(left[2], up[2]))
        found.append([*view.angles, np.linalg.norm(view.position - AIM), roll, view.fov])
        assert view.project(AIM[None])[0] == pytest.approx([0, 0], abs=1e-9)
        assert np.linalg.det(view.rotation) == pytest.approx(1)
    assert np.min(found, 0) == pytest.approx([-60, 20, 1.0, -15, 35], rel=0.03)
    assert np.max(found, 0) == pytest.approx([60, 50, 1.6, 15, 50], rel=0.03)


def test_a_handheld_camera_starts_as_medium_then_drifts_and_shakes_within_its_limits():
    moves = []
    for seed in range(10):
        path = camera_path("handheld", Orbit(), np.random.default_rng(seed))
        start, *rest = itertools.islice(path, 150)
        assert np.array_equal(
            start.position, first_view("medium", np.random.default_rng(seed)).position
        )
        for view in rest:
            turn = Rotation.from_matrix(start.rotation.T @ view.rotation).magnitude()
            moves.append([np.linalg.norm(view.position - start.position), np.degrees(turn)])
            assert np.abs(view.project(AIM[None])).max() < 0.85
    assert (np.max(moves, 0) > [0.14, 14]).all()
    assert (np.max(moves, 0) <= [0.16, 16.5]).all()


def test_mixed_views_hold_every_kind():
    rng = np.random.default_rng(0)
    pairs = [list(itertools.islice(camera_path("mixed", Orbit(), rng), 2)) for _ in range(300)]
    assert np.mean([first.fov != 40 for first, _ in pairs]) == pytest.approx(1 / 2, abs=0.08)
    assert np.mean([first is not second for first, second in pairs]) == pytest.approx(
        1 / 6, abs=0.06
    )
    assert view_ranges("mixed", Orbit())["wide.azimuth"] == ((-60, 60),)


episodes = st.tuples(st.sampled_from(Split), st.integers(0, 2**63 - 1), st.integers(0, 2**32 - 1))


@given(episodes, episodes)
def test_no_two_episodes_share_a_seed(one, other):
    assert (episode_seed(*one) == episode_seed(*other)) == (one == other)
