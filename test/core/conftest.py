import pytest
import torch

from mvmwm_core.config import Spaces
from mvmwm_core.models.agent import Agent
from mvmwm_core.settings import overlay
from sim_training.settings.resolve import preset_config


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def make_agent():
    def make(**changes):
        config = overlay(preset_config("debug"), changes, "test")
        return Agent(config, Spaces(96, 2, 1, 4, state_size=3))

    return make


@pytest.fixture
def sequences():
    shape = 3, 6
    return {
        "tokens": torch.randn(*shape, 37, 16),
        "action": torch.rand(*shape, 4) * 2 - 1,
        "reward": torch.rand(shape) * 2,
        "is_first": torch.arange(6).expand(shape) == 0,
        "terminal": torch.rand(shape) < 0.2,
        "expert": torch.randn(*shape, 4).sign(),
        "has_expert": torch.arange(3)[:, None].expand(shape) == 2,
        "state": torch.randn(*shape, 3),
        **dict.fromkeys(("has_reward", "has_state"), torch.ones(shape, dtype=bool)),
    }


@pytest.fixture
def clips():
    return {
        "pictures": torch.randint(256, (2, 4, 2, 96, 96, 3), dtype=torch.uint8),
        "reward": torch.rand(2, 4),
        "state": torch.randn(2, 4, 3),
        "keypoints": torch.rand(2, 4, 2, 2, 2) - 0.5,
        **dict.fromkeys(("has_reward", "has_state", "has_keypoints"), torch.ones(2, 4, dtype=bool)),
    }
