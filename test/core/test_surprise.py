import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from mvmwm_core import Policy
from mvmwm_core.policy import surprise as module
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.surprise import Surprise


def test_it_is_the_squared_mahalanobis_distance_from_what_the_state_predicts(monkeypatch):
    monkeypatch.setattr(module, "_FLOOR", 0)
    rng = np.random.default_rng(0)
    slopes, mixing = rng.normal(size=(5, 3)), np.array([[2, 1, 0], [0, 1, 1], [0, 0, 0.5]])
    features = rng.normal(3, 5, (50_000, 5))
    errors = rng.normal(size=(50_000, 3)) @ mixing
    embeddings = features @ slopes + 7 + errors
    fitted = Surprise.decode(Surprise.fit(features, embeddings).limited(4).encode())
    precision = np.linalg.inv(mixing.T @ mixing)
    expected = [mahalanobis(error, np.zeros(3), precision) ** 2 / 4 for error in errors[:20]]
    assert fitted(features[:20], embeddings[:20]) == pytest.approx(expected, rel=0.05, abs=0.02)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (190, 120, 100), (230, 96, 51)])
def test_the_shipped_policy_is_surprised_by_a_cover_and_not_by_its_table(colour):
    policy = Policy.load("pick_cup")
    for reference in Bundle.load("pick_cup").references():
        policy.reset()
        policy.step(reference)
        assert 0 < policy.surprise < 1
        policy.step(np.full((480, 640, 3), colour, np.uint8))
        assert policy.surprise > 1
