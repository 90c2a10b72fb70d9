"""The encoder is a method's backbone, together with any heads on its tokens."""

from pkgutil import resolve_name

from torch import Tensor, nn

from mvmwm_core.config import AgentConfig, Spaces
from mvmwm_core.models.backbone import Backbone, Layout
from mvmwm_core.models.encoder_heads import EncoderHeads


class Encoder(nn.Module):
    def __init__(self, config: AgentConfig, spaces: Spaces) -> None:
        super().__init__()
        self.backbone: Backbone = resolve_name(config.backbone)(config, spaces)
        self.heads = EncoderHeads(config.encoder, self.backbone.layout.channels, spaces.state_size)
        summary = self.heads.summary
        self.layout = Layout(summary.size) if summary else self.backbone.layout

    def forward(self, images: Tensor) -> Tensor:
        """Encode the control views (B, V, S, S, 3) as the world model's tokens (B, N, D)."""
        return self.backbone.tuned_part(self.frozen_part(images))

    def frozen_part(self, images: Tensor) -> Tensor:
        """Run as much of `forward` as the world model's loss does not train."""
        if not self.heads.summary:
            return self.backbone.frozen_part(images)
        tokens = self.backbone.encode_each(images)
        return self.heads.summary(tokens[..., 0, :], self.heads.votes(tokens))
