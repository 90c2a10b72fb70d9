"""The tip's poses from a pickle of RLBench's, with nothing that it names imported or called."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mvmwm_core.errors import InputError

MAX_BYTES = 64 * 2**20
MAX_ROWS = 10_000

_KNOWN = {
    "rlbench.demo": {"Demo"},
    "rlbench.backend.observation": {"Observation"},
    "numpy": {"ndarray", "dtype"},
    **{f"numpy.{core}.multiarray": {"_reconstruct", "scalar"} for core in ("core", "_core")},
    **{f"numpy.{core}.numeric": {"_frombuffer"} for core in ("core", "_core")},
}


class _Inert:
    """Stands for any known class or function, and only keeps what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        if name not in _KNOWN.get(module, ()):
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which no demo needs")
        return type(name, (_Inert,), {})  # A pickle can change the classes that it is handed.


def read_observations(path: Path) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Read each row's `gripper_pose` (7,) and `gripper_open`."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES} bytes")
    try:
        with path.open("rb") as file:
            rows = _Unpickler(file).load().state["_observations"]
        if not 2 <= len(rows) <= MAX_ROWS:
            raise ValueError(f"it has {len(rows)} observations, not 2 to {MAX_ROWS}")
        poses = np.array([_numbers(row.state, "gripper_pose").reshape(7) for row in rows])
        opening = np.array([_numbers(row.state, "gripper_open").item() for row in rows])
        if not (np.isfinite(poses).all() and np.allclose(np.square(poses[:, 3:]).sum(1), 1, 0.01)):
            raise ValueError("a gripper_pose is not a position and a unit quaternion")
    except Exception as error:  # A damaged pickle may raise almost any.
        raise InputError(f"{path} is not a demo that can be read: {error}") from error
    return poses, opening > 0.5


def _numbers(observation: dict[str, Any], key: str) -> NDArray[np.float64]:
    """NumPy pickles an array or a scalar as its bytes and a dtype, among other things."""
    if (value := observation[key]) is None:
        raise ValueError(f"it was recorded without {key}")
    if not isinstance(value, _Inert):
        return np.array(value, np.float64)
    parts = (*(value.state or ()), *value.arguments)
    data = next(part for part in parts if isinstance(part, bytes | bytearray))
    dtype = next(part for part in parts if type(part).__name__ == "dtype")
    return np.frombuffer(data, dtype.state[1] + dtype.arguments[0]).astype(np.float64)
