import copy
from pathlib import Path

import numpy as np
import pytest
import torch

from mvmwm_core.errors import BundleError
from mvmwm_core.learning.export import check_parity, export_networks
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy

EPISODES = np.random.default_rng(0).integers(256, size=(2, 30, 1, 96, 96, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def exported(make_agent):
    torch.manual_seed(0)
    agent = make_agent()
    return agent, Bundle(Bundle.load("pick_cup").manifest, export_networks(agent))


def test_onnx_acts_as_the_agent_does_through_whole_episodes(exported):
    agent, policy = exported[0], Policy(exported[1])
    state, action = agent.world_model.rssm.initial(1), torch.zeros(1, 4)
    for episode in EPISODES:
        policy.reset()
        for t, pictures in enumerate(episode):
            inputs = torch.from_numpy(pictures[None]), torch.tensor([t == 0])
            state, action = agent.act(state, action, *inputs, explore=False)
            ours = policy.step(pictures[0])
            assert ours.translation == pytest.approx(0.03 * action[0, :3].numpy(), abs=1e-6)
    assert check_parity(agent, policy, EPISODES) < 1e-4


@pytest.mark.parametrize("part", ["autoencoder.encoder.blocks", "world_model.rssm.gates", "actor"])
def test_parity_fails_when_any_network_differs(exported, part):
    agent = copy.deepcopy(exported[0])
    for parameter in agent.get_submodule(part).parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    with pytest.raises(BundleError, match="ONNX differs from PyTorch"):
        check_parity(agent, Policy(exported[1]), EPISODES)


def test_no_path_of_this_machine_is_exported(exported):
    for data in exported[1].files.values():
        assert str(Path(__file__).parents[2]).encode() not in data
        assert b"site-packages" not in data
