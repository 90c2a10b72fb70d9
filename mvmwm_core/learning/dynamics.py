"""The world model's loss."""

from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import WorldModelConfig
from mvmwm_core.learning.contrastive import info_nce, semi_hard_triplet
from mvmwm_core.models.batch import Batch, Metrics, masked_mean
from mvmwm_core.models.distributions import symlog
from mvmwm_core.models.latents import balanced_kl
from mvmwm_core.models.masking import random_part, take
from mvmwm_core.models.rssm import State
from mvmwm_core.models.world_model import WorldModel


def dynamics_loss(
    model: WorldModel, config: WorldModelConfig, batch: Batch
) -> tuple[Tensor, Metrics, State]:
    """L = clamp(KL(q || p)) + |tokens' - tokens|^2 + (r' - symlog r)^2 - log p(discount)
    - log p(expert), each with its weight.

    Return the loss, its terms, and the posterior states (B, T), detached, to imagine from.
    """
    tokens, poses = batch["tokens"].flatten(0, 1).float(), batch.get("proprioception")
    embeddings = model.embed(tokens, None if poses is None else poses.flatten(0, 1))
    embeddings = embeddings.unflatten(0, batch["is_first"].shape)
    states, posterior = model.rssm.observe(batch["action"], embeddings, batch["is_first"])
    features = states.features

    kl = balanced_kl(
        model.rssm.latent, posterior, model.rssm.prior(states.deter), config.kl_balance
    )
    observation = _observation_loss(model, config, features, tokens.detach(), embeddings)
    discount = config.discount * ~batch["terminal"]
    reward_errors = (model.reward_head(features) - symlog(batch["reward"])).square()
    metrics = observation | {
        "kl": kl.mean(),
        "reward": masked_mean(reward_errors, batch["has_reward"]),
        "discount": F.binary_cross_entropy_with_logits(model.discount_head(features), discount),
    }
    loss = (
        (config.kl_weight * kl).clamp(config.kl_min, config.kl_max).mean()
        + config.feature_weight * sum(observation.values())
        + config.reward_weight * metrics["reward"]
        + metrics["discount"]
    )
    if config.bc_weight:
        rows = model.bc_head.cloning_loss(features, batch["expert"], config.bc_logit_weight)
        metrics["bc"] = masked_mean(rows, batch["has_expert"])
        loss = loss + config.bc_weight * metrics["bc"]
    if config.state_weight:
        errors = (model.state_head(features).float() - batch["state"]).abs()
        metrics["state"] = masked_mean(errors, batch["has_state"])
        loss = loss + config.state_weight * metrics["state"]
    return loss, metrics, State(states.stoch.detach(), states.deter.detach())


def _observation_loss(
    model: WorldModel,
    config: WorldModelConfig,
    features: Tensor,
    tokens: Tensor,
    embeddings: Tensor,
) -> Metrics:
    """Return the loss that ties each state to what it saw, under its name."""
    match config.objective:
        case "reconstruction":
            numbers = random_part(config.decoded, tokens.shape[:2], tokens.device)
            decoded = model.decoder(features.flatten(0, 1), numbers).float()
            return {"feature": F.mse_loss(decoded, take(tokens, numbers)) * tokens.shape[-1]}
        case "infonce":
            return {"infonce": info_nce(model.contrast_head(features), embeddings)}
        case "triplet":
            predicted = model.contrast_head(features)
            return {"triplet": semi_hard_triplet(predicted, embeddings, config.margin)}
        case "none":
            return {}
