"""What a bundle's `agent.safetensors` tells of its training, read without the safetensors package,
which a robot's computer lacks."""

import msgspec

from mvmwm_core.errors import BundleError
from mvmwm_core.policy.bundle import AGENT, Bundle
from mvmwm_core.policy.manifest import PreviousAction

_LENGTH_BYTES = 8


class Tensor(msgspec.Struct):
    shape: tuple[int, ...] = ()
    data_offsets: tuple[int, int] = (0, 0)


class _Env(msgspec.Struct, frozen=True):
    previous_action: PreviousAction = "commanded"


class _Config(msgspec.Struct):
    """The defaults stand for the settings that a bundle doesn't state."""

    scene: str = "plain"
    env: _Env = _Env()


def tensors(bundle: Bundle) -> dict[str, Tensor]:
    """Read the list that the file starts with. It is empty if the bundle has no such file."""
    if not (agent := bundle.files.get(AGENT)):
        return {}
    try:
        return msgspec.json.decode(agent[_LENGTH_BYTES : _body(agent)], type=dict[str, Tensor])
    except msgspec.DecodeError as error:
        raise BundleError(f"the bundle's {AGENT} is damaged: {error}") from error


def trained_scene(bundle: Bundle) -> str:
    return _config(bundle).scene


def trained_previous_action(bundle: Bundle) -> PreviousAction:
    return _config(bundle).env.previous_action


def _config(bundle: Bundle) -> _Config:
    if (config := tensors(bundle).get("config")) is None:
        return _Config()
    agent = bundle.files[AGENT]
    begin, end = (_body(agent) + offset for offset in config.data_offsets)
    return msgspec.json.decode(agent[begin:end], type=_Config)


def _body(agent: bytes) -> int:
    return _LENGTH_BYTES + int.from_bytes(agent[:_LENGTH_BYTES], "little")
