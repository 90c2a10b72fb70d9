import copy
import math

import pytest
import torch
from torch import nn

from mvmwm_core.config import OptimiserConfig
from mvmwm_core.learning.behaviour import behaviour_losses, imagine, lambda_returns
from mvmwm_core.learning.dynamics import dynamics_loss
from mvmwm_core.learning.learner import Learner, NonFiniteError
from mvmwm_core.learning.optimiser import Optimiser
from mvmwm_core.learning.representation import representation_loss
from mvmwm_core.models.rssm import State


def changed_parts(before, agent):
    names = (name for name, value in agent.state_dict().items() if not value.equal(before[name]))
    return {name.split(".")[0] for name in names}


def set_output(head, value):
    head.layers[-1].weight.data.zero_()
    head.layers[-1].bias.data.fill_(value)


@pytest.mark.parametrize("lam", [0.0, 0.5, 0.95, 1.0])
def test_lambda_returns_are_the_weighted_mean_of_n_step_returns(lam):
    reward, discount, value = torch.rand(3, 1, 7, dtype=torch.float64)
    r, d, v = reward[0].tolist(), discount[0].tolist(), value[0].tolist()

    def n_step(t, n):
        rewards = sum(math.prod(d[t : t + k]) * r[t + k] for k in range(n))
        return rewards + math.prod(d[t : t + n]) * v[t + n]

    expected = [
        sum((1 - lam) * lam ** (n - 1) * n_step(t, n) for n in range(1, 6 - t))
        + lam ** (5 - t) * n_step(t, 6 - t)
        for t in range(6)
    ]
    assert lambda_returns(reward, discount, value, lam)[0].tolist() == pytest.approx(expected)


def test_actor_and_critic_losses_in_a_world_of_constants(make_agent, sequences):
    agent = make_agent(behaviour={"horizon": 3, "bc_weight": 0, "entropy_weight": 0})
    set_output(agent.world_model.reward_head, math.log(1 + 2))
    set_output(agent.world_model.discount_head, 0.0)
    set_output(agent.target_critic, 4.0)
    set_output(agent.critic, 1.0)
    sequences["terminal"] = torch.arange(3)[:, None].expand(3, 6) == 0
    losses = behaviour_losses(agent, State(torch.rand(3, 6, 16), torch.rand(3, 6, 32)), sequences)

    scale = 0.99 + 0.01 * 2
    actor = critic = 0
    for share, d0 in ((1 / 3, 0.0), (2 / 3, 0.99)):
        v2 = 2 / scale + 0.5 * 4
        v1 = 2 / scale + 0.5 * (0.05 * 4 + 0.95 * v2)
        v0 = 2 / scale + d0 * (0.05 * 4 + 0.95 * v1)
        actor -= share * (v1 + d0 * v2) / 2
        critic += share * ((1 - v0) ** 2 + d0 * (1 - v1) ** 2 + d0 * 0.5 * (1 - v2) ** 2) / 3
    found = [losses.actor.item(), losses.critic.item(), losses.reward_scale.item()]
    assert found == pytest.approx([actor, critic, scale], rel=1e-5)


def test_imagined_states_pass_gradients_to_the_actor(make_agent):
    agent = make_agent()
    features, _ = imagine(agent, State(torch.rand(5, 16), torch.rand(5, 32)), 4)
    assert features.shape == (5, 5, 48)
    assert torch.autograd.grad(features[:, -1, 16:].sum(), agent.actor.loc.weight)[0].any()


def test_only_marked_rows_are_cloned(make_agent, sequences):
    agent = make_agent()

    def cloning():
        torch.manual_seed(1)
        _, metrics, states = dynamics_loss(agent.world_model, agent.config.world_model, sequences)
        return metrics["bc"].item(), behaviour_losses(agent, states, sequences).metrics["actor_bc"]

    before = cloning()
    sequences["expert"][:2] *= -1
    assert cloning() == before
    sequences["expert"][2] *= -1
    assert all(new != old for new, old in zip(cloning(), before, strict=True))


@pytest.mark.parametrize("label", ["reward", "state", "keypoints", "expert"])
def test_a_label_counts_only_in_the_rows_that_have_it(make_agent, clips, sequences, label):
    heads = {"state_weight": 1, "keypoint_weight": 1, "summary": True}
    agent = make_agent(autoencoder=heads, world_model={"state_weight": 1})
    sequences["tokens"] = torch.randn(3, 6, 1, agent.encoder.layout.channels)

    def losses(changed_row):
        torch.manual_seed(1)
        first, second = copy.deepcopy((clips, sequences))
        for batch in filter(lambda batch: label in batch, (first, second)):
            batch[f"has_{label}"] = (
                torch.arange(len(batch[label]))[:, None].expand(batch["reward"].shape).bool()
            )
            batch[label][changed_row] *= -0.5
        encoder, _ = representation_loss(agent.encoder, agent.config.encoder, first)
        return (
            encoder + dynamics_loss(agent.world_model, agent.config.world_model, second)[0]
        ).item()

    assert losses(0) == losses([]) != losses(1)


def test_without_rewards_the_actor_only_clones(make_agent, sequences):
    agent, states = make_agent(), State(torch.rand(3, 6, 16), torch.rand(3, 6, 32))
    losses = behaviour_losses(agent, states, sequences | {"has_reward": ~sequences["has_reward"]})
    assert (losses.actor, losses.critic) == (losses.metrics["actor_bc"], 0)


def test_the_world_models_loss_adds_up_with_the_kl_clamped(make_agent, sequences):
    agent = make_agent(world_model={"kl_min": 50.0})
    loss, parts, states = dynamics_loss(agent.world_model, agent.config.world_model, sequences)
    others = sum(parts[name] for name in ("feature", "reward", "discount", "bc"))
    assert loss.item() == pytest.approx(50 + others.item(), rel=1e-5)
    features, every_token = states.features.flatten(0, 1), torch.arange(37).expand(18, -1)
    error = agent.world_model.decoder(features, every_token) - sequences["tokens"].flatten(0, 1)
    assert parts["feature"].item() == pytest.approx(error.square().sum(-1).mean().item(), rel=1e-5)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_each_update_changes_its_own_networks_and_lowers_its_loss(
    make_agent, clips, sequences, precision
):
    agent = make_agent(
        autoencoder={"state_weight": 1, "keypoint_weight": 1},
        world_model={"state_weight": 1, "optimiser": {"lr": 3e-3}},
    )
    learner = Learner(agent, 10, 10, precision)
    before = copy.deepcopy(agent.state_dict())
    losses = [learner.update_encoder(clips) for _ in range(10)]
    assert changed_parts(before, agent) == {"encoder"}
    assert all(losses[-1][name] < losses[0][name] for name in ("state", "keypoint"))

    before = copy.deepcopy(agent.state_dict())
    losses = [learner.update_control(sequences) for _ in range(10)]
    expected = {"world_model", "actor", "critic", "target_critic", "reward_scale"}
    assert changed_parts(before, agent) == expected
    assert all(losses[-1][name] < losses[0][name] for name in ("feature", "reward", "bc"))


def test_the_target_critic_is_copied_after_the_first_update_then_periodically(
    make_agent, sequences
):
    agent = make_agent(behaviour={"target_every": 3})
    learner, copied = Learner(agent, 0, 7, "float32"), []
    for _ in range(7):
        learner.update_control(sequences)
        copied.append(agent.critic.layers[0].weight.equal(agent.target_critic.layers[0].weight))
    assert copied == [True, False, False, True, False, False, True]


def test_a_non_finite_loss_changes_nothing(make_agent, clips, sequences):
    agent = make_agent(autoencoder={"optimiser": {"muon": True}})
    learner = Learner(agent, 9, 9, "float32")
    learner.update_encoder(clips)
    _, states = learner.update_world_model(sequences)
    before = copy.deepcopy(learner.state_dict())
    for update, batch in (
        (learner.update_encoder, clips),
        (learner.update_control, sequences),
    ):
        batch["reward"][0, 0] = math.nan
        with pytest.raises(NonFiniteError):
            update(batch)
    with pytest.raises(NonFiniteError):
        learner.update_actor_critic(states, sequences | {"expert": sequences["expert"] * math.nan})
    after = learner.state_dict()
    assert [name for name in before if not before[name].equal(after[name])] == ["random:cpu"]


def test_a_restored_learner_goes_on_exactly(make_agent, clips, sequences):
    def advance(learner):
        learner.update_encoder(clips)
        learner.update_control(sequences)
        return copy.deepcopy(learner.state_dict())

    changes = {"world_model": {"optimiser": {"muon": True}}}
    first, second = (Learner(make_agent(**changes), 5, 5, "float32") for _ in range(2))
    saved, expected = advance(first), advance(first)
    second.load_state_dict(saved)
    torch.testing.assert_close(advance(second), expected, atol=0, rtol=0)


@pytest.mark.parametrize(("decay_all", "bias"), [(False, 1.0), (True, 0.9)])
def test_decay_is_not_scaled_by_the_learning_rate(decay_all, bias):
    layer = nn.Linear(1, 1)
    nn.init.ones_(layer.weight), nn.init.ones_(layer.bias)
    config = OptimiserConfig(lr=1e-4, warmup=50, decay=0.1)
    assert Optimiser(layer.named_parameters(), config, 1, decay_all).step(
        0 * layer(torch.ones(1)).sum()
    )
    assert [layer.weight.item(), layer.bias.item()] == pytest.approx([0.9, bias])


def test_decay_anneals():
    layer = nn.Linear(1, 1)
    nn.init.ones_(layer.weight)
    optimiser = Optimiser(layer.named_parameters(), OptimiserConfig(anneal=1.0, decay=0.1), 2)
    for _ in range(2):
        optimiser.step(0 * layer(torch.ones(1)).sum())
    assert layer.weight.item() == pytest.approx(0.9 * 0.95)


def test_the_learning_rate_warms_up_and_anneals():
    config, rates = OptimiserConfig(1.0, warmup=2, anneal=0.5), []
    optimiser = Optimiser(nn.Linear(1, 1).named_parameters(), config, 8)
    for _ in range(8):
        rates.append(optimiser.lr.item())
        optimiser.updates += 1
    assert rates == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]


def test_adam_steps_as_pytorchs_does():
    ours, inputs = nn.Linear(3, 2), torch.randn(8, 3)
    theirs = copy.deepcopy(ours)
    optimiser = Optimiser(ours.named_parameters(), OptimiserConfig(0.01, decay=0), 5)
    reference = torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-5)
    for _ in range(5):
        optimiser.step(ours(inputs).square().mean())
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_steps_as_pytorchs_does(shape):
    ours = nn.Linear(*shape, bias=False)
    theirs, start, inputs = (
        copy.deepcopy(ours),
        ours.weight.detach().clone(),
        torch.randn(64, shape[0]),
    )
    optimiser = Optimiser(ours.named_parameters(), OptimiserConfig(0.01, decay=0, muon=True), 3)
    reference = torch.optim.Muon(
        theirs.parameters(), 0.01, weight_decay=0, adjust_lr_fn="match_rms_adamw"
    )
    for _ in range(3):
        optimiser.step(ours(inputs).square().mean())
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        reference.step()
    assert (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - start).norm()
