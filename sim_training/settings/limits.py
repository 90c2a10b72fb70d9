"""Sizes that no machine of today trains at, refused before anything is allocated."""

from mvmwm_core.config import Spaces
from mvmwm_core.errors import ConfigError
from sim_training.settings.config import TrainConfig

MAX_BATCH_BYTES = 2**31
"""Of one rank's pictures in one batch. The paper's largest batch has 127 MiB."""
MAX_WEIGHTS = 2 * 10**9
"""The paper's agent has 35 million."""


def check_batches(config: TrainConfig, ranks: int) -> None:
    clips, batch = config.autoencoder, config.batch
    sequences = batch.sequences + batch.expert_sequences
    for keys, pictures in {
        "autoencoder.batch or autoencoder.clip_length": (
            clips.batch * clips.clip_length * len(config.all_cameras)
        ),
        "batch.sequences or batch.length": sequences * batch.length * len(config.control_cameras),
    }.items():
        if (size := pictures * 3 * config.env.image_size**2 / ranks) > MAX_BATCH_BYTES:
            raise ConfigError(
                f"a batch would hold {size / 2**30:.1f} GiB of pictures, and the limit is "
                f"{MAX_BATCH_BYTES >> 30}; lower env.image_size, {keys}"
            )


def check_networks(config: TrainConfig, spaces: Spaces) -> None:
    import torch

    from mvmwm_core.models.agent import Agent

    with torch.device("cpu" if config.frozen.name else "meta"):  # transformers loads real weights.
        weights = sum(parameter.numel() for parameter in Agent(config, spaces).parameters())
    if weights > MAX_WEIGHTS:
        raise ConfigError(
            f"the networks would have {weights / 1e9:.1f} billion weights, and the limit is "
            f"{MAX_WEIGHTS / 1e9:.0f}; lower their widths or depths"
        )
