"""The time-contrastive network (TCN), and its loss."""

from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import Spaces
from mvmwm_core.methods import Tcn
from mvmwm_core.models.backbone import Backbone, Layout
from mvmwm_core.models.batch import Batch, Metrics
from mvmwm_core.models.vit import Vit


def time_contrastive(embeddings: Tensor, margin: float) -> Tensor:
    """L = max(|a - p|^2 - |a - n|^2 + margin, 0), for two distant moments in V views (B, 2, V, D).

    Every image is an anchor. Its positive is the next view of its moment, and its negative the
    same view of the other moment.
    """
    anchor = F.normalize(embeddings.float(), dim=-1)
    to_positive = (anchor - anchor.roll(-1, dims=2)).square().sum(-1)
    to_negative = (anchor - anchor.flip(1)).square().sum(-1)
    return F.relu(to_positive - to_negative + margin).mean()


class TimeContrastive(Backbone):
    def __init__(self, method: Tcn, spaces: Spaces) -> None:
        super().__init__()
        self.encoder, self._margin = Vit(method.autoencoder, spaces.image_size), method.tcn.margin
        self.layout = Layout(method.autoencoder.width)

    def encode_each(self, images: Tensor) -> Tensor:
        return self.encoder.encode_each(self.encoder.tokenise(self.encoder.pixels(images)))

    def forward(self, images: Tensor) -> Tensor:
        """Control sees the mean of each view's patch tokens."""
        return self.encode_each(images)[..., 1:, :].mean(-2)

    def losses(self, clips: Batch) -> Metrics:
        return self.losses_and_tokens(clips)[0]

    def losses_and_tokens(self, clips: Batch) -> tuple[Metrics, Tensor]:
        tokens = self.encode_each(clips["pictures"])
        return {"triplet": time_contrastive(tokens[..., 0, :], self._margin)}, tokens
