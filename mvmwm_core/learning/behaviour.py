"""The actor's and the critic's losses, on futures imagined by the world model."""

from typing import NamedTuple

import torch
from torch import Tensor

from mvmwm_core.models.agent import Agent
from mvmwm_core.models.batch import Batch, Metrics, masked_mean
from mvmwm_core.models.distributions import symexp
from mvmwm_core.models.heads import Distribution
from mvmwm_core.models.masking import random_part
from mvmwm_core.models.rssm import State


class BehaviourLosses(NamedTuple):
    actor: Tensor
    critic: Tensor
    reward_scale: Tensor
    """This is the running scale after this batch, which is kept if the update is applied."""
    metrics: Metrics


def lambda_returns(reward: Tensor, discount: Tensor, value: Tensor, lam: float) -> Tensor:
    """V_t = r_t + d_t ((1 - lam) v_{t+1} + lam V_{t+1}), from V_H = v_H: (B, H + 1) to (B, H)."""
    immediate = reward[:, :-1] + discount[:, :-1] * (1 - lam) * value[:, 1:]
    returns = [value[:, -1]]
    for now, carry in zip(immediate.unbind(1)[::-1], discount.unbind(1)[-2::-1], strict=True):
        returns.append(now + lam * carry * returns[-1])
    return torch.stack(returns[:0:-1], dim=1)


def imagine(agent: Agent, state: State, horizon: int) -> tuple[Tensor, Distribution]:
    """Return the features of s_0...s_H, and the actor's distributions at s_0...s_{H-1}.

    Gradients reach the actor through its actions and the dynamics, not through its input.
    """
    actor, features, outputs = agent.actor, [state.features], []
    for _ in range(horizon):
        outputs.append(actor.outputs(features[-1].detach()))
        state = agent.world_model.rssm.imagine(state, actor.distribution(outputs[-1]).sample())
        features.append(state.features)
    return torch.stack(features, 1), actor.distribution(torch.stack(outputs, 1))


def behaviour_losses(agent: Agent, posterior: State, batch: Batch) -> BehaviourLosses:
    """The actor's loss is -w_t (V_t + eta H_t) and cloning; the critic's is w_t (v_t - V_t)^2.

    V are the `lambda_returns` of imagined rewards over their running scale, H is the actor's
    entropy, and w_t is the product of the discounts before t. A batch without any reward
    says nothing of returns, so the actor then only clones.
    """
    config, model = agent.config.behaviour, agent.world_model
    terminal = batch["terminal"].flatten()
    rows = random_part(config.starts, terminal.shape, terminal.device)
    start = State(*(part.flatten(0, 1)[rows] for part in posterior))
    features, policy = imagine(agent, start, config.horizon)

    reward = symexp(model.reward_head(features))
    scale = 0.99 * agent.reward_scale + 0.01 * reward.detach().abs().mean()
    known = agent.config.world_model.discount * ~terminal[rows, None]
    discount = torch.cat([known, model.discount_head(features[:, 1:]).sigmoid()], dim=1)
    weight = torch.cat([torch.ones_like(known), discount[:, :-2].detach()], dim=1).cumprod(dim=1)
    value = agent.target_critic(features)
    returns = lambda_returns(reward / (scale + 1e-8), discount, value, config.return_lambda)

    entropy = policy.entropy()[:, :-1]
    actor = -(weight[:, :-1] * (returns[:, 1:] + config.entropy_weight * entropy)).mean()
    critic = (weight * (agent.critic(features[:, :-1].detach()) - returns.detach()).square()).mean()
    is_rewarded = batch["has_reward"].any()
    actor, critic = is_rewarded * actor, is_rewarded * critic
    metrics = {
        "imagined_reward": reward.mean(),
        "imagined_return": returns.mean(),
        "entropy": entropy.mean(),
        "critic": critic,
    }
    if config.bc_weight:
        loss = agent.actor.cloning_loss(posterior.features, batch["expert"], config.bc_logit_weight)
        metrics["actor_bc"] = masked_mean(loss, batch["has_expert"])
        actor = actor + config.bc_weight * metrics["actor_bc"]
    return BehaviourLosses(actor, critic, scale, metrics)
