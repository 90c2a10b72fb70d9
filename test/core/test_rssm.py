import numpy as np
import torch
from scipy.special import expit

from mvmwm_core.models.rssm import State


def test_the_gru_follows_its_formula(make_agent):
    rssm = make_agent().world_model.rssm
    stoch, deter, action = torch.rand(16), torch.randn(32), torch.rand(4)
    w = {name: p.detach().numpy() for name, p in rssm.named_parameters()}
    x = w["input.weight"] @ np.concatenate([stoch, action, np.zeros(46)]) + w["input.bias"]
    gates = w["gates.weight"] @ np.concatenate([x, deter]) + w["gates.bias"]
    r, c, u = np.split((gates - gates.mean()) / np.sqrt(gates.var() + 1e-3), 3)
    expected = expit(u - 1) * np.tanh(expit(r) * c) + (1 - expit(u - 1)) * deter.numpy()
    ours = rssm.transition(State(stoch, deter), action).detach()
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_reset_inside_a_sequence_equals_starting_afresh(make_agent):
    rssm = make_agent().world_model.rssm
    actions, embeddings = torch.randn(2, 9, 4), torch.randn(2, 9, 16, requires_grad=True)
    is_first = torch.zeros(2, 9, dtype=torch.bool)
    is_first[:, 0] = is_first[0, 4] = True
    joined, logits = rssm.observe(actions, embeddings, is_first, sample=False)

    other_actions = actions[:, 4:].clone()
    other_actions[:, 0] = 7  # The action before a reset belongs to another episode.
    alone, _ = rssm.observe(other_actions, embeddings[:, 4:], is_first[[0, 0], 4:], sample=False)
    torch.testing.assert_close(joined.features[0, 4:], alone.features[0])
    assert not torch.allclose(joined.deter[1, 4:], alone.deter[1], atol=1e-3)

    _, logits = rssm.observe(actions, embeddings, is_first)
    (gradient,) = torch.autograd.grad(logits[:, 5].square().sum(), embeddings)
    assert not gradient[0, :4].any()
    assert gradient[1, :4].any()
