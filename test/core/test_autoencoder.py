import math

import pytest
import torch

from mvmwm_core.config import AugmentConfig, AutoencoderConfig
from mvmwm_core.learning.augment import augment
from mvmwm_core.learning.representation import keypoint_loss, location_losses
from mvmwm_core.models.autoencoder import patchify, unpatchify
from mvmwm_core.models.encoder_heads import Summary, locate
from mvmwm_core.models.layers import attend, position_code
from mvmwm_core.models.masking import kept_count, sample_gaps, sample_kept
from mvmwm_core.models.vit import IMAGENET, Pixels


@pytest.mark.parametrize(
    ("views", "view_masking", "kept"), [(2, True, 14), (1, True, 14), (2, False, 28), (3, True, 28)]
)
def test_kept_tokens(views, view_masking, kept):
    assert kept_count(AutoencoderConfig(view_masking=view_masking), views, 36) == kept


@pytest.mark.parametrize("views", [2, 3, 4])
def test_each_frame_hides_one_view_and_none_is_favoured(views):
    kept = sample_kept(AutoencoderConfig(mask_ratio=0), 3000, views, 36, torch.device("cpu"))
    shown = torch.zeros(3000, 4 * views * 36).scatter(1, kept, 1).view(3000, 4, views, 36)
    hidden = shown.sum(-1) == 0
    assert (hidden.sum(-1) == 1).all()
    assert (shown.sum(-1)[~hidden] == 36).all()
    assert hidden.float().mean((0, 1)) == pytest.approx([1 / views] * views, abs=0.02)
    same_as_next = (hidden[:, 0] & hidden[:, 1]).any(-1).float().mean()
    assert same_as_next == pytest.approx(1 / views, abs=0.03)


def test_kept_tokens_are_uniform_with_no_quota_for_a_frame():
    kept = sample_kept(AutoencoderConfig(), 20_000, 2, 36, torch.device("cpu"))
    shown = torch.zeros(20_000, 288).scatter(1, kept, 1)
    assert (shown.sum(1) == 14).all()
    assert shown.mean(0) == pytest.approx([14 / 288] * 288, abs=0.007)
    hypergeometric = 14 * 0.25 * 0.75 * (144 - 14) / 143
    assert shown[:, :72].sum(1).var() == pytest.approx(hypergeometric, rel=0.05)


def test_nothing_masked_reaches_the_decoder(make_agent):
    agent = make_agent()
    model = agent.encoder.backbone
    tokens, kept = torch.randn(1, 4, 2, 36, 16), torch.tensor([[3, 100, 287]])
    gaps = sample_gaps(agent.config.autoencoder, kept, 2, 36)

    def decode(tokens):
        return model.decoder(model.encoder.encode_clip(tokens, kept), kept, gaps)

    others = torch.randn_like(tokens)
    others.view(288, 16)[kept[0]] = tokens.view(288, 16)[kept[0]]
    decoded = decode(tokens)
    assert [part.shape for part in decoded] == [(1, 3, 768), (1, 144, 768), (1, 4)]
    torch.testing.assert_close(decode(others), decoded)
    others.view(288, 16)[100, 0] += 1
    assert not torch.allclose(decode(others)[1], decoded[1])


def test_patches_are_squares_in_reading_order():
    picture = torch.rand(2, 96, 96, 3)
    patches = patchify(picture, 16)
    assert torch.equal(patches[1, 8], picture[1, 16:32, 32:48].flatten())
    assert torch.equal(unpatchify(patches, 16), picture)


def test_pixels_are_standardised_as_for_imagenet():
    picture = torch.tensor([255, 0, 51], dtype=torch.uint8).expand(4, 4, 3)
    expected = [(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225]
    assert Pixels(4, *IMAGENET)(picture)[2, 3].tolist() == pytest.approx(expected, abs=1e-5)
    assert torch.equal(Pixels(4, *IMAGENET).restore(Pixels(4, *IMAGENET)(picture)), picture)


def test_position_code():
    omegas = [1, 0.01]
    expected = [f(x * w) for x in (5, 2) for f in (math.sin, math.cos) for w in omegas]
    assert position_code(6, 8)[2 * 6 + 5].tolist() == pytest.approx(expected, abs=1e-6)


def test_attention_in_bfloat16_matches_the_fused_kernel():
    inputs = torch.randn(3, 2, 4, 37, 16).bfloat16()
    for bias in (None, torch.randint(3, (2, 1, 1, 37)).log()):
        fused = attend(*inputs.float(), bias)
        torch.testing.assert_close(attend(*inputs, bias).float(), fused, atol=0.03, rtol=0)


def test_augmentation_is_constant_in_time_and_spans_the_papers_range():
    pictures = torch.tensor([80, 100], dtype=torch.uint8).view(2, 1).expand(4000, 3, 2, 1, 2, 3)
    result = augment(pictures, AugmentConfig())
    assert torch.equal(result[:, 0], result[:, 2])
    dark, light = result[:, 0, :, 0, :, 0].unbind(-1)
    gain = (light - dark) / 20
    offset = (dark - 80 * gain) / 255
    assert [gain.min(), gain.max()] == pytest.approx([1, 1.5], abs=0.01)
    assert [offset.min(), offset.max()] == pytest.approx([-0.3, 0.3], abs=0.01)
    assert abs(torch.corrcoef(gain.T)[0, 1]) < 0.05


def test_the_keypoint_loss_is_zero_only_for_right_votes():
    point = torch.tensor([[0.5, -0.25]])  # Column 4.5 and row 2.25 of the grid.
    offsets = torch.tensor([[4 - column, 1.75 - row] for row in range(6) for column in range(6)])
    votes = torch.cat([-2 * offsets.square().sum(1, keepdim=True), offsets], dim=1)[:, None]
    assert keypoint_loss(votes, point).item() == pytest.approx(0, abs=1e-5)
    assert keypoint_loss(votes, point.flip(-1)) > 1
    assert keypoint_loss(votes, point + 1) == 0


def vote(row, column, offset, logit=20.0):
    votes = torch.full((6, 6, 1, 3), -40.0)
    votes[row, column, 0] = torch.tensor([logit, *offset])
    return votes.flatten(0, 1)


def losses(votes, point):
    return [loss.item() for loss in location_losses(votes, point)]


def test_a_keypoint_is_where_the_surest_patch_says_and_in_view_if_any_is_sure():
    point = torch.tensor([[0.5, -0.25]])
    assert torch.allclose(locate(vote(2, 4, (0, -0.25)))[0], point, atol=1e-6)
    assert losses(vote(2, 4, (0.5, -0.25)), point) == pytest.approx((0.5, 0), abs=1e-5)
    assert losses(vote(2, 4, (0, 0)), point + 1) == pytest.approx((0, 20), abs=1e-5)
    assert losses(vote(2, 4, (0, 0), -20), point + 1) == pytest.approx((0, 0), abs=1e-5)


def test_the_summary_ignores_the_place_of_a_keypoint_that_is_out_of_view():
    summary, token = Summary(8, 1), torch.randn(8)

    def moved(logit):
        here, there = (summary(token, vote(row, 1, (0, 0), logit)) for row in (0, 5))
        return (here - there).abs().max()

    assert moved(-20) < 1e-5
    assert moved(20) > 1
