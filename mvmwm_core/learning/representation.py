"""The encoder's loss: that of its backbone, and those of any heads."""

from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import EncoderConfig
from mvmwm_core.models.batch import Batch, Metrics, masked_mean
from mvmwm_core.models.encoder import Encoder
from mvmwm_core.models.encoder_heads import EncoderHeads, locate, patch_centres


def representation_loss(
    encoder: Encoder, config: EncoderConfig, clips: Batch
) -> tuple[Tensor, Metrics]:
    """Return the loss and its terms. The paper has only the backbone's."""
    if config.has_heads:
        losses, tokens = encoder.backbone.losses_and_tokens(clips)
        from_heads = head_losses(encoder.heads, config, tokens, clips)
    else:
        losses, from_heads = encoder.backbone.losses(clips), {}
    terms = [*losses.values()]
    for name, loss in from_heads.items():
        terms.append((config.state_weight if name == "state" else config.keypoint_weight) * loss)
    return sum(terms[1:], terms[0]), losses | from_heads


def head_losses(
    heads: EncoderHeads, config: EncoderConfig, tokens: Tensor, clips: Batch
) -> Metrics:
    """`tokens` (B, T, V, 1 + P, D) are of each image alone and unmasked, as the policy sees it."""
    losses, whole = {}, tokens[..., 0, :]
    if config.keypoint_weight:
        votes, keypoints = heads.votes(tokens), clips["keypoints"]
        terms = {"keypoint": keypoint_loss(votes, keypoints)}
        if heads.summary:
            whole = heads.summary(whole, votes)
            terms["location"], terms["in_view"] = location_losses(votes, keypoints)
        losses = {name: masked_mean(term, clips["has_keypoints"]) for name, term in terms.items()}
    if config.state_weight:
        errors = (heads.state_head(whole) - clips["state"][:, :, None]).abs()
        losses["state"] = masked_mean(errors, clips["has_state"])
    return losses


def keypoint_loss(votes: Tensor, keypoints: Tensor) -> Tensor:
    """Each token says how near each keypoint is, and the near ones say where exactly.

    `keypoints` (..., K, 2) are image positions from -1 to 1. The loss (..., K) is 0 out of view.
    """
    centres, grid = patch_centres(votes)
    offsets = (keypoints[..., None, :, :] + 1) * grid / 2 - centres
    nearness = (-2 * offsets.square().sum(-1)).log_softmax(dim=-2)
    log_ratio = nearness - votes[..., 0].log_softmax(dim=-2)
    error = (votes[..., 1:] - offsets).abs().sum(-1)
    return (nearness.exp() * (log_ratio + error)).sum(-2) * _in_view(keypoints)


def location_losses(votes: Tensor, keypoints: Tensor) -> tuple[Tensor, Tensor]:
    """Score all votes together, by their error in patches and by knowing what is in view."""
    (points, logits), in_view = locate(votes), _in_view(keypoints)
    error = (points - keypoints).abs().sum(-1) * patch_centres(votes)[1] / 2
    knows = F.binary_cross_entropy_with_logits(logits, in_view.float(), reduction="none")
    return error * in_view, knows


def _in_view(keypoints: Tensor) -> Tensor:
    return keypoints.abs().amax(-1) < 1
