"""What `--init-from` names: a run, or a bundle, which keeps all of its agent in 8 bits."""

import msgspec
import numpy as np
from safetensors import numpy as safetensors

from mvmwm_core.config import Spaces
from mvmwm_core.errors import BundleError
from mvmwm_core.policy.bundle import AGENT, Bundle, find
from mvmwm_core.settings import Tree, as_tree
from sim_training.playing.rollout import Array
from sim_training.settings.config import TrainConfig
from sim_training.storage.run import Run, is_run

_CONFIG, _SCALE = "config", "/scale"
_ABOUT = ("task", "sim", "setup", "cameras", "method", "learner", "tcn", "frozen")
_SENSES = ("image_size", "proprioception", "action_repeat")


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


def start_weights(name: str) -> dict[str, Array]:
    if is_run(folder := find(name)):
        from sim_training.storage.checkpoints import last_weights

        return {key: value.numpy() for key, value in last_weights(folder).items()}
    tensors = _unpack(name)
    return {
        key: np.asarray(value * tensors.get(key + _SCALE, 1))
        for key, value in tensors.items()
        if key != _CONFIG and not key.endswith(_SCALE)
    }


def start_settings(name: str) -> Tree:
    """The settings that a start brings: its task, cameras, networks and losses, but not how fast
    they learn."""
    if is_run(folder := find(name)):
        config = as_tree(Run.open(folder).record.config)
    else:
        config = msgspec.json.decode(_unpack(name)[_CONFIG].tobytes())
    about = {key: config[key] for key in _ABOUT if key in config}
    if config["autoencoder"]["clip_length"] > 1:
        about["demos"] = {"stills": 0}  # They make no video.
    return (
        about
        | {"env": {key: value for key, value in config["env"].items() if key in _SENSES}}
        | {
            part: {k: v for k, v in config[part].items() if not k.endswith(("optimiser", "batch"))}
            for part in ("autoencoder", "world_model", "behaviour")
        }
    )


def check_start(config: TrainConfig, spaces: Spaces) -> None:
    from mvmwm_core.models.agent import Agent
    from sim_training.storage.checkpoints import give_weights

    start = config.init_from
    give_weights(Agent(config, spaces), start_weights(start), start)


def _unpack(name: str) -> dict[str, Array]:
    files = Bundle.load(name).files
    if AGENT not in files:
        raise BundleError(f"the bundle {name} has no {AGENT} to start from; name its run instead")
    return dict(safetensors.load(files[AGENT]))
