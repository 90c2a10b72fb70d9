import msgspec
import torch

from mvmwm_core.config import Spaces
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.masking import sample_kept
from mvmwm_core.settings import flatten
from sim_training.settings.resolve import preset_config

PAPER = preset_config("paper")


def dense(inputs, outputs):
    return (inputs + 1) * outputs


def transformer(width, depth):
    return depth * (12 * width**2 + 13 * width) + 2 * width


def mlp(outputs):
    return dense(2048, 512) + 3 * dense(512, 512) + dense(512, outputs)


def test_parameter_counts():
    agent = Agent(PAPER, Spaces(96, 2, 1, 4))
    stem = sum(dense(16 * a, b) for a, b in ((3, 16), (16, 32), (32, 64), (64, 128))) + dense(
        128, 256
    )
    encoder = stem + 6 * 256 + transformer(256, 8)
    decoder = dense(256, 256) + 8 * 256 + transformer(256, 6) + dense(256, 768 + 1)
    rssm = dense(1024 + 50, 1024) + dense(2048, 3072) + 2 * 3072
    rssm += 3 * dense(1024, 1024) + dense(1024 + 128, 1024)
    model = agent.world_model
    expected = {
        agent.encoder.backbone.encoder: encoder,
        agent.encoder.backbone.decoder: decoder,
        agent.encoder: encoder + decoder,
        model.rssm: rssm,
        model.encoder: dense(256, 128) + 2 * 128 + transformer(128, 2),
        model.decoder: dense(2048, 128) + 4 * 128 + transformer(128, 2) + dense(128, 256),
        **dict.fromkeys((model.reward_head, model.discount_head, agent.critic), mlp(1)),
        **dict.fromkeys((model.bc_head, agent.actor), mlp(8)),
    }
    assert [sum(p.numel() for p in m.parameters()) for m in expected] == list(expected.values())
    assert [round(n / 1e6, 1) for n in (encoder, decoder, rssm, mlp(1))] == [6.5, 5.0, 11.7, 1.8]
    assert agent.encoder(torch.zeros(1, 1, 96, 96, 3)).shape == (1, 37, 256)


def test_14_of_288_tokens_are_kept():
    kept = sample_kept(PAPER.autoencoder, PAPER.autoencoder.batch, 2, 36, torch.device("cpu"))
    assert kept.shape == (256, 14)
    assert (kept.min(), kept.max()) == (0, 287)


def test_the_papers_numbers_and_none_of_our_additions():
    expected = {
        "views": "medium",
        "env": {"count": 8, "image_size": 96, "max_steps": 150, "steps_after_success": None},
        "demos": {
            "episodes": 100,
            "noise": 0,
            "gripper_noise": 0,
            "aim_noise": 0,
            "relabel": False,
        },
        "batch": {
            "sequences": 36,
            "expert_sequences": 12,
            "length": 50,
            "reuse": 1,
            "cached": 1,
            "any_camera": False,
        },
        "schedule": {
            "random_episodes": 0,
            "autoencoder_updates": 10_000,
            "control_updates": 1000,
            "steps": 502_000,
            "steps_per_update": 16,
            "freeze_autoencoder": False,
        },
        "evaluation": {"every": 10_000, "episodes": 24},
        "augment": {"contrast": 0.5, "brightness": 0.3},
        "autoencoder": {
            "heads": 4,
            "state_weight": 0,
            "keypoint_weight": 0,
            "decoded": 1,
            "optimiser": {"lr": 3e-4, "warmup": 2500},
        },
        "world_model": {
            "heads": 4,
            "discount": 0.99,
            "kl_balance": 0.8,
            "kl_min": 0.1,
            "kl_max": 100,
            "decoded": 1,
            **dict.fromkeys(("kl_weight", "feature_weight", "reward_weight", "bc_weight"), 1),
            "state_weight": 0,
            "optimiser": {"lr": 3e-4, "warmup": 0},
        },
        "behaviour": {
            "horizon": 15,
            "starts": 1,
            "return_lambda": 0.95,
            "entropy_weight": 1e-4,
            "bc_weight": 1,
            "target_every": 100,
            **dict.fromkeys(("actor_optimiser", "critic_optimiser"), {"lr": 1e-4, "warmup": 0}),  # noqa: RUF024
        },
    }
    found = flatten(msgspec.to_builtins(PAPER))
    assert {key: found[key] for key in flatten(expected)} == flatten(expected)
    for name, value in {
        "eps": 1e-5,
        "clip": 100,
        "decay": 1e-6,
        "anneal": 0,
        "muon": False,
    }.items():
        assert [v for k, v in found.items() if k.endswith(f"optimiser.{name}")] == [value] * 4
