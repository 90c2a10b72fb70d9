"""VCD's two contrastive losses, between the world model's states and its embeddings."""

import torch
from torch import Tensor
from torch.nn import functional as F


def info_nce(predicted: Tensor, embeddings: Tensor) -> Tensor:
    """L = -log softmax_j(predicted_i . embedding_j)_i on (B, T, D), with j over the same step."""
    # Products summed over a thousand channels need more digits than bfloat16 has.
    with torch.autocast(predicted.device.type, enabled=False):
        scores = torch.einsum("atd,btd->tab", predicted.float(), embeddings.float())
    return -scores.log_softmax(-1).diagonal(dim1=1, dim2=2).mean()


def semi_hard_triplet(predicted: Tensor, embeddings: Tensor, margin: float) -> Tensor:
    """L = max(margin + d(anchor, positive) - d(anchor, negative), 0) on (B, T, D), Euclidean.

    Among the other sequences' embeddings of its step, an anchor's negative is the nearest that is
    further away than its positive, or the furthest if none is.
    """
    with torch.autocast(predicted.device.type, enabled=False):
        distances = torch.cdist(
            predicted.float().transpose(0, 1), embeddings.float().transpose(0, 1)
        )
    positive = distances.diagonal(dim1=1, dim2=2)
    further = distances > positive[..., None]
    own = torch.eye(len(predicted), dtype=torch.bool, device=predicted.device)
    nearest = distances.masked_fill(~further, torch.inf).amin(-1)
    furthest = distances.masked_fill(own, 0).amax(-1)
    return F.relu(margin + positive - nearest.where(further.any(-1), furthest)).mean()
