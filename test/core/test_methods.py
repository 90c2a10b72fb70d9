"""What sets each baseline apart, and each new loss against a plain calculation."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import logsumexp

from mvmwm_core.config import Spaces
from mvmwm_core.learning.augment import copies_of_first_view
from mvmwm_core.learning.contrastive import info_nce, semi_hard_triplet
from mvmwm_core.learning.dynamics import dynamics_loss
from mvmwm_core.learning.imitation import imitation_loss
from mvmwm_core.learning.learner import Learner
from mvmwm_core.learning.representation import representation_loss
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.time_contrastive import time_contrastive
from mvmwm_core.settings import overlay
from sim_training.settings.resolve import preset_config

PICTURES = torch.randint(256, (3, 6, 2, 96, 96, 3), generator=torch.Generator().manual_seed(0))


def agent_of(method, control_views=1, learner="rl"):
    config = preset_config("debug", method=method, learner=learner)
    return Agent(config, Spaces(96, 2, control_views, 4))


def test_info_nce_picks_among_the_other_sequences_of_its_step():
    predicted, embeddings = np.random.default_rng(0).normal(size=(2, 4, 3, 5))
    losses = [
        logsumexp([predicted[b, t] @ other[t] for other in embeddings])
        - predicted[b, t] @ embeddings[b, t]
        for b, t in np.ndindex(4, 3)
    ]
    ours = info_nce(torch.tensor(predicted), torch.tensor(embeddings))
    assert ours.item() == pytest.approx(np.mean(losses), rel=1e-5)


def test_the_triplet_loss_takes_the_nearest_negative_beyond_the_positive():
    predicted, embeddings = np.random.default_rng(0).normal(size=(2, 4, 9, 5))
    losses, had_none = [], set()
    for b, t in np.ndindex(4, 9):
        negatives = [math.dist(predicted[b, t], other[t]) for other in embeddings]
        positive = negatives.pop(b)
        beyond = [distance for distance in negatives if distance > positive]
        losses.append(max(0.3 + positive - min(beyond, default=max(negatives)), 0))
        had_none.add(not beyond)
    assert had_none == {True, False}
    ours = semi_hard_triplet(torch.tensor(predicted), torch.tensor(embeddings), 0.3)
    assert ours.item() == pytest.approx(np.mean(losses), rel=1e-5)


def test_tcn_pulls_views_together_and_pushes_moments_apart():
    raw = np.random.default_rng(0).normal(size=(5, 2, 3, 4))
    unit = raw / np.linalg.norm(raw, axis=-1, keepdims=True)
    losses = [
        max(
            math.dist(unit[b, t, v], unit[b, t, (v + 1) % 3]) ** 2
            - math.dist(unit[b, t, v], unit[b, 1 - t, v]) ** 2
            + 0.2,
            0,
        )
        for b, t, v in np.ndindex(5, 2, 3)
    ]
    assert time_contrastive(torch.tensor(raw), 0.2).item() == pytest.approx(np.mean(losses))


def test_dreamers_loss_is_the_pictures_likelihood_under_a_unit_normal(sequences):
    agent = agent_of("dreamer", control_views=2)
    model, config = agent.world_model, agent.config.world_model
    sequences["tokens"] = agent.encoder(PICTURES.flatten(0, 1)).unflatten(0, (3, 6))
    _, parts, states = dynamics_loss(model, config, sequences)
    means = model.decoder(states.features.flatten(0, 1), torch.arange(2).expand(18, -1)).detach()
    seen = PICTURES.reshape(means.shape) / 255 - 0.5
    expected = (stats.norm.logpdf(0) - stats.norm.logpdf(seen, means)).sum(-1).mean()
    assert config.feature_weight * parts["feature"].item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("method", "terms"),
    [("vcd", {"infonce"}), ("vcd_triplet", {"triplet"}), ("reward_only", set())],
)
def test_vcds_loss_is_contrast_plus_reward_plus_kl(sequences, method, terms):
    agent = agent_of(method)
    sequences["tokens"] = agent.encoder(PICTURES[:, :, :1].flatten(0, 1)).unflatten(0, (3, 6))
    loss, parts, _ = dynamics_loss(agent.world_model, agent.config.world_model, sequences)
    assert parts.keys() == terms | {"kl", "reward", "discount", "bc"}
    assert loss.item() == pytest.approx(sum(parts.values()).item(), abs=0.05)  # The KL's floor.


def test_imitation_is_the_likelihood_of_what_the_acting_policy_makes_of_one_frame(sequences):
    agent, pictures = agent_of("mvmwm", learner="bc"), PICTURES[:, :, :1].flatten(0, 1)
    sequences["tokens"] = agent.encoder(pictures).unflatten(0, (3, 6))
    sequences["expert"] *= 0.9
    sequences["has_expert"] = torch.ones(3, 6, dtype=bool)
    memory = agent.world_model.rssm.initial(18)._replace(deter=torch.rand(18, 32))
    state, _ = agent.act(memory, torch.rand(18, 4), pictures, torch.zeros(18, dtype=bool), False)
    policy = agent.actor(state.features)
    loc, std = policy.loc.detach().numpy(), policy.std.detach().numpy()
    normal = stats.truncnorm((-1 - loc) / std, (1 - loc) / std, loc, std)
    expected = -normal.logpdf(sequences["expert"].flatten(0, 1)).sum(-1).mean()
    assert imitation_loss(agent, sequences).item() == pytest.approx(expected, rel=1e-4)


def test_mwm_learns_from_each_camera_as_a_sample_of_its_own():
    agent = agent_of("mwm")
    both = {"pictures": PICTURES[:, :1], "reward": torch.rand(3, 1)}
    apart = {
        "pictures": torch.stack([clip[:, v : v + 1] for clip in both["pictures"] for v in (0, 1)]),
        "reward": torch.stack([reward for reward in both["reward"] for _ in (0, 1)]),
    }
    losses = []
    for clips in (both, apart):
        torch.manual_seed(0)
        clips["has_reward"] = clips["reward"] >= 0
        losses.append(representation_loss(agent.encoder, agent.config.encoder, clips)[0])
    assert losses[0] == losses[1]


@pytest.mark.parametrize(
    ("method", "tokens", "mixed"), [("mvmwm", 73, 73), ("mwm", 74, 37), ("tcn", 2, 1)]
)
def test_only_mvmwm_mixes_the_views_for_control(method, tokens, mixed):
    features, pictures = agent_of(method, control_views=2).encoder, PICTURES[0, :2].clone()
    pictures[1, 0] = pictures[0, 0]
    first, second = features(pictures)
    assert (len(first), ((first - second).abs().amax(-1) > 1e-5).sum()) == (tokens, mixed)


@pytest.mark.parametrize("method", ["mvmwm", "mwm", "tcn", "mae", "clip"])
def test_keypoints_state_and_summary_learn_on_any_backbone(method, frozen_models, clips, sequences):
    heads = {"state_weight": 1, "keypoint_weight": 1, "summary": True}
    frozen = {"frozen": {"name": str(frozen_models[method])}} if method in frozen_models else {}
    config = overlay(preset_config("debug", method=method), {"autoencoder": heads} | frozen, "test")
    learner = Learner(Agent(config, Spaces(96, 2, 1, 4, state_size=3)), 20, 1, "float32")
    clips = {name: column[:, : config.clip.length] for name, column in clips.items()}
    first, *_, last = (learner.update_encoder(clips) for _ in range(20))
    assert all(last[name] < first[name] for name in ("keypoint", "location", "state"))
    tokens = learner.encode(PICTURES[:, :, :1])
    assert tokens.shape == (3, 6, 1, 2 * 5 + 16)
    assert learner.update_control(sequences | {"tokens": tokens})["feature"] > 0


def test_fine_tuning_lets_the_world_model_train_only_the_last_blocks(make_agent, sequences):
    agent = make_agent(
        autoencoder={"depth": 3, "fine_tune": 1}, augment={"contrast": 0, "brightness": 0}
    )
    learner, features = Learner(agent, 1, 1, "float32"), agent.encoder.backbone
    sequences["tokens"] = learner.encode(PICTURES[:, :, :1])
    vit = features.encoder
    whole = vit.encode_frame(vit.tokenise(vit.pixels(PICTURES[0, :, :1])))
    torch.testing.assert_close(features.tuned_part(sequences["tokens"][0]), whole)
    before = {name: value.clone() for name, value in features.state_dict().items()}
    learner.update_control(sequences)
    changed = (
        name for name, value in features.state_dict().items() if not value.equal(before[name])
    )
    assert {name[:16] for name in changed} == {"encoder.blocks.2", "encoder.blocks.3"}


def test_a_copy_of_the_first_view_takes_its_keypoints_along():
    pictures = torch.zeros(4, 2, 3, 96, 96, 3, dtype=torch.uint8)
    pictures[:, :, 0, 28:32, 58:62] = 255
    keypoints = (torch.tensor([60, 30]) / 48 - 1).expand(4, 2, 3, 1, 2)
    made = copies_of_first_view({"pictures": pictures, "keypoints": keypoints})
    centres = (torch.arange(96) + 0.5) / 48 - 1
    light = made["pictures"][..., 0] / made["pictures"][..., 0].sum((-2, -1), keepdim=True)
    found = torch.stack([light.sum(-2) @ centres, light.sum(-1) @ centres], dim=-1)
    torch.testing.assert_close(found, made["keypoints"][..., 0, :], atol=0.005, rtol=0)
    assert all((a - b).norm() > 0.01 for a, b in itertools.combinations(found[0, 0], 2))
    assert found[:, 0].equal(found[:, 1])
