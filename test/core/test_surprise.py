import numpy as np
import pytest
import torch

from mvmwm_core import Policy
from mvmwm_core.models.rssm import State
from mvmwm_core.policy.bundle import Bundle
from sim_training.exporting.calibration import surprise_limit


def test_it_is_the_part_of_the_tokens_that_the_decoder_misses(make_agent):
    model, features = make_agent().world_model, torch.randn(2, 48)
    decoded = model.decoder(features, torch.arange(37).expand(2, -1))
    tokens = decoded * torch.tensor([1.0, 2.0])[:, None, None]
    assert model.surprise(State(*features.split([16, 32], 1)), tokens).tolist() == pytest.approx(
        [0, 0.25]
    )


def test_the_limit_lies_between_seeing_and_blind_and_never_among_the_seeing():
    assert surprise_limit([0.1] * 99 + [0.2] * 9, [5.0] * 9 + [9.0] * 50) == pytest.approx(1)
    assert surprise_limit([0.2] * 9, [0.1] * 9) == pytest.approx(0.25)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (190, 120, 100), (230, 96, 51)])
def test_the_shipped_policy_is_surprised_by_a_cover_and_not_by_its_table(colour):
    policy = Policy.load("pick_cup")
    for reference in Bundle.load("pick_cup").references():
        policy.reset()
        policy.step(reference)
        assert 0 < policy.surprise() < 1
        policy.step(np.full((480, 640, 3), colour, np.uint8))
        assert policy.surprise() > 1
