"""The embedded simulator."""

import os
import sys

if sys.platform == "linux":
    # Both are read once, when MuJoCo and Mesa load. At our image sizes Mesa's software renderer
    # loses more to waking its threads than it gains from them.
    os.environ.setdefault("MUJOCO_GL", "egl")
    os.environ.setdefault("LP_NUM_THREADS", "0")
