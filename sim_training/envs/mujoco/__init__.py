"""The embedded simulator."""

import ctypes
import os
import sys

from mvmwm_core.errors import MvmwmError

NO_OPENGL = (
    "MuJoCo can't render ({}). On Debian or Ubuntu: apt install libegl1 libgl1 libgl1-mesa-dri"
)

if sys.platform == "linux":
    # Both are read once, when MuJoCo and Mesa load. At our image sizes Mesa's software renderer
    # loses more to waking its threads than it gains from them.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    if os.environ.setdefault("MUJOCO_GL", "egl") == "egl":
        try:
            ctypes.CDLL("libEGL.so.1")
        except OSError as error:
            raise MvmwmError(NO_OPENGL.format(error)) from error
