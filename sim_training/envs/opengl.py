"""Importing this chooses how MuJoCo renders, for our own scenes and DeepMind Control's alike."""

import ctypes
import os
import sys

from mvmwm_core.errors import MvmwmError

_USUAL = {"MUJOCO_GL": "egl", "PYOPENGL_PLATFORM": "egl", "MUJOCO_EGL_DEVICE_ID": None}
_CHOSEN = [name for name, usual in _USUAL.items() if os.environ.get(name, usual) != usual]


def _advice() -> str:
    if not _CHOSEN:
        return "On Debian or Ubuntu: apt install libegl1 libgl1 libgl1-mesa-dri"
    settings = " and ".join(f"{name}={os.environ[name]}" for name in _CHOSEN)
    return (
        f"The environment has {settings}. After `unset {' '.join(_CHOSEN)}` it renders its usual "
        "way, which on Linux is through EGL and needs no display"
    )


NO_OPENGL = "MuJoCo can't render ({}). " + _advice().replace("{", "{{").replace("}", "}}")

try:
    if sys.platform == "linux":
        # Both are read once, when MuJoCo and Mesa load. At our image sizes Mesa's software
        # renderer loses more to waking its threads than it gains from them.
        os.environ.setdefault("LP_NUM_THREADS", "0")
        if os.environ.setdefault("MUJOCO_GL", "egl") == "egl":
            ctypes.CDLL("libEGL.so.1")
    import mujoco  # noqa: F401  # It loads the back end, and refuses one that it doesn't know.
except (OSError, RuntimeError, AttributeError) as error:
    raise MvmwmError(NO_OPENGL.format(error)) from error
