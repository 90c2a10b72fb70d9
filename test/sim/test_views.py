import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_training.envs.seeds import Split, episode_seed
from sim_training.envs.views import paper_view, sample_view


def test_the_papers_camera_formula():
    view = paper_view(theta=5, psi=5, phi=27, distance=1.35, height=1.6)
    expected = [(-0.0777, -0.4540, -0.8876), (-0.9890, -0.0777, 0.1262), (-0.1262, 0.8876, -0.4429)]
    np.testing.assert_allclose(view.rotation, expected, atol=1e-4)
    np.testing.assert_allclose(view.position, [1.3449, -0.1177, 1.6], atol=1e-4)


def test_strong_views_lie_outside_medium_ones_on_both_sides():
    rng = np.random.default_rng(0)

    def draw(level):
        x, y, height = np.array([sample_view(level, rng).position for _ in range(300)]).T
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


episodes = st.tuples(st.sampled_from(Split), st.integers(0, 2**63 - 1), st.integers(0, 2**32 - 1))


@given(episodes, episodes)
def test_no_two_episodes_share_a_seed(one, other):
    assert (episode_seed(*one) == episode_seed(*other)) == (one == other)
