import copy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from mvmwm_core.errors import BundleError
from mvmwm_core.learning.export import check_parity, export_networks
from mvmwm_core.learning.quantise import halve
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy
from mvmwm_core.policy.session import open_session

EPISODES = np.random.default_rng(0).integers(256, size=(2, 30, 1, 96, 96, 3), dtype=np.uint8)
SENSED = [{"pictures": pictures} for pictures in EPISODES]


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
    assert check_parity(agent, policy, SENSED) < 1e-4


@pytest.mark.parametrize(
    "part",
    ["encoder.backbone.encoder.blocks", "world_model.rssm.gates", "actor", "world_model.decoder"],
)
def test_parity_fails_when_any_network_differs(exported, part):
    agent = copy.deepcopy(exported[0])
    for parameter in agent.get_submodule(part).parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    with pytest.raises(BundleError, match="ONNX differs from PyTorch"):
        check_parity(agent, Policy(exported[1]), SENSED)


def test_halving_changes_no_weight(exported):
    network = onnx.load_from_string(exported[1].files["actor.onnx"])
    exact = max(network.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    rounded = onnx.numpy_helper.to_array(exact).astype(np.float16).astype(np.float32)
    exact.raw_data = rounded.tobytes()
    full = network.SerializeToString()
    inputs = {"stoch": np.ones((1, 16), np.float32), "deter": np.ones((1, 32), np.float32)}
    before, after = (open_session("", n, 1, "cpu").run(None, inputs) for n in (full, halve(full)))
    assert np.array_equal(before, after)
    assert len(full) - len(halve(full)) == pytest.approx(rounded.nbytes / 2, rel=0.05)


def test_no_path_of_this_machine_is_exported(exported):
    for data in exported[1].files.values():
        assert str(Path(__file__).parents[2]).encode() not in data
        assert b"site-packages" not in data
