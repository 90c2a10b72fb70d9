"""What `--init-from` names: a run, or a bundle, which keeps all of its agent in 8 bits."""

from functools import cached_property

import msgspec
import numpy as np
from safetensors import numpy as safetensors

from mvmwm_core.episodes import Array
from mvmwm_core.errors import BundleError
from mvmwm_core.policy.bundle import AGENT, Bundle, find
from mvmwm_core.settings import Tree, as_tree, flatten, unflatten
from sim_training.settings.config import TrainConfig
from sim_training.storage.record import Record, is_run

_CONFIG, _SCALE = "config", "/scale"
_ANEW = {"preset", "views", "scene", "init_from", "seed", "env", "demos", "schedule", "evaluation"}
_HOW_IT_LEARNS = {"augment", "batch", "optimiser", "actor_optimiser", "critic_optimiser"}
_INPUTS = {"env.image_size", "env.proprioception", "env.action_repeat"}


def pack(config: TrainConfig, weights: dict[str, Array]) -> bytes:
    """Each row of a weight matrix has its own scale; the few other numbers stay as they are."""
    tensors = {_CONFIG: np.frombuffer(msgspec.json.encode(as_tree(config)), np.uint8)}
    for name, value in weights.items():
        if name.endswith("weight") and value.ndim > 1:
            peak = np.abs(value).max(tuple(range(1, value.ndim)), keepdims=True)
            tensors[name + _SCALE] = scale = peak.clip(min=1e-12) / 127
            value = (value / scale).round().astype(np.int8)
        tensors[name] = value
    return bytes(safetensors.save(tensors))


class WarmStart:
    """Nothing is read until it is needed, and then only once."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def settings(self) -> Tree:
        """A start brings its task, cameras, networks and losses, but not how fast they learn."""
        if is_run(folder := find(self.name)):
            config = as_tree(Record.read(folder).config)
        else:
            config = msgspec.json.decode(self._packed[_CONFIG].tobytes())
        return unflatten({key: v for key, v in flatten(config).items() if _is_inherited(key)})

    @cached_property
    def weights(self) -> dict[str, Array]:
        if is_run(folder := find(self.name)):
            from sim_training.storage.checkpoints import last_weights  # This imports PyTorch.

            return {key: value.numpy() for key, value in last_weights(folder).items()}
        return {
            key: np.asarray(value * self._packed.get(key + _SCALE, 1))
            for key, value in self._packed.items()
            if key != _CONFIG and not key.endswith(_SCALE)
        }

    @cached_property
    def _packed(self) -> dict[str, Array]:
        files = Bundle.load(self.name).files
        if AGENT not in files:
            raise BundleError(
                f"the bundle {self.name} has no {AGENT} to start from; name its run instead"
            )
        return dict(safetensors.load(files[AGENT]))


def _is_inherited(key: str) -> bool:
    path = key.split(".")
    return key in _INPUTS or not (path[0] in _ANEW or _HOW_IT_LEARNS.intersection(path))
