"""A frozen MAE or CLIP image encoder, loaded through transformers."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import Spaces
from mvmwm_core.errors import ConfigError
from mvmwm_core.methods import Mae
from mvmwm_core.models.backbone import Backbone, Layout
from mvmwm_core.models.vit import IMAGENET, Pixels

_CLIP_PIXELS = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_TYPES = {"mae": ("vit_mae",), "clip": ("clip", "clip_vision_model")}
_CPU_CHUNK, _GPU_CHUNK = 16, 256
"""This many images at a time stay in a processor's cache, or keep a GPU busy."""


class Pretrained(Backbone):
    def __init__(self, method: Mae, spaces: Spaces) -> None:
        super().__init__()
        config, self._is_mae, self._dtype = method.frozen, method.method == "mae", torch.float32
        self.model = _load(method.method, config.name)
        _make_constant(self.model)
        self.pixels = Pixels(spaces.image_size, *(IMAGENET if self._is_mae else _CLIP_PIXELS))
        theirs = self.model.config
        self._size, self._grid = config.image_size, config.image_size // theirs.patch_size
        if self._grid < config.grid or self._grid % config.grid:
            raise ConfigError(
                f"frozen.grid {config.grid} must divide the {self._grid} patches along a side "
                f"of {config.name}"
            )
        self.layout = Layout(theirs.hidden_size, config.grid)

    def cast_frozen_weights(self, dtype: torch.dtype) -> None:
        self._dtype = dtype
        self.model.to(dtype)

    def encode_each(self, images: Tensor) -> Tensor:
        pixels = self.pixels(images.flatten(0, -4)).permute(0, 3, 1, 2)
        chunks = pixels.split(_CPU_CHUNK if pixels.is_cpu else _GPU_CHUNK)
        return torch.cat([self._encode(chunk) for chunk in chunks]).unflatten(0, images.shape[:-3])

    def _encode(self, pixels: Tensor) -> Tensor:
        """Encode (B, 3, S, S) as the class token and the pooled grid, (B, 1 + P, D)."""
        pixels = F.interpolate(pixels, self._size, mode="bilinear").to(self._dtype)
        # MAE sorts its patches by this noise, even when it masks none.
        order = torch.arange(self._grid**2, device=pixels.device).expand(len(pixels), -1)
        in_order = {"noise": order.float()} if self._is_mae else {}
        resized = self._size != self.model.config.image_size
        tokens = self.model(pixels, interpolate_pos_encoding=resized, **in_order)[0]
        maps = tokens[:, 1:].mT.unflatten(-1, (self._grid, self._grid))
        pooled = F.avg_pool2d(maps, self._grid // self.layout.grid)
        return torch.cat([tokens[:, :1], pooled.flatten(2).mT], dim=1)


def _load(method: str, name: str) -> Any:
    # It would list the weights of the decoder, or of the text model, as unexpected.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = str(Path(name).expanduser())
    kind: Any = transformers.ViTMAEModel if method == "mae" else transformers.CLIPVisionModel
    unmasked = {"mask_ratio": 0.0} if method == "mae" else {}
    try:
        if Path(source).is_file():
            raise ConfigError("it is a file; name its folder")
        if not (settings := transformers.PretrainedConfig.get_config_dict(source)[0]):
            raise ConfigError("it has no config.json")
        if (found := settings.get("model_type")) not in _TYPES[method]:
            raise ConfigError(f"--method {method} needs a {_TYPES[method][0]} model, not {found}")
        # Weights of another shape are then reported, as the missing ones are.
        model, report = kind.from_pretrained(
            source,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **unmasked,
        )
    except Exception as error:  # The hub and each format of weights fail in their own ways.
        raise ConfigError(
            f"frozen.name: {name} can't be loaded, from a folder or the Hugging Face hub: {error}"
        ) from error
    if report["missing_keys"]:
        raise ConfigError(f"frozen.name: {name} lacks the weights {min(report['missing_keys'])}")
    if report["mismatched_keys"]:
        raise ConfigError(f"frozen.name: the weights of {name} don't fit its config.json")
    return model


def _make_constant(model: nn.Module) -> None:
    """As buffers that are not saved, its weights are in no optimiser and no checkpoint."""
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, weight.detach(), persistent=False)
