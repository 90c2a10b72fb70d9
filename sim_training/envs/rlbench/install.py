"""Whether RLBench can run here, and what to do if not."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from mvmwm_core.errors import MvmwmError

PYREP = "git+https://github.com/stepjam/PyRep@8f420be8064b1970aae18a9cfbc978dfb15747ef"
RLBENCH = "git+https://github.com/stepjam/RLBench@02720bba4c73fe02eb75df946b8791b806028a9d"
HEADLESS = (
    "CoppeliaSim needs an X server with GLX, even headless: set DISPLAY, and unset "
    "QT_QPA_PLATFORM=offscreen"
)


def require_rlbench() -> None:
    """Check the installation, without loading CoppeliaSim into this process."""
    pyrep = find_spec("pyrep")
    folders = (pyrep and pyrep.submodule_search_locations) or ()
    if pyrep and not any(Path(folder, "backend").is_dir() for folder in folders):
        _refuse(
            f"the installed `pyrep` is PyPI's unrelated package: pip uninstall pyrep, then "
            f"pip install {PYREP}"
        )
    root = os.environ.get("COPPELIASIM_ROOT")
    if not root or not Path(root).is_dir():
        _refuse(
            f"COPPELIASIM_ROOT is {f'{root}, which is no folder' if root else 'not set'}. Unpack "
            "CoppeliaSim 4.1.0, set that variable to its folder, and add it to LD_LIBRARY_PATH"
        )
    if not pyrep:
        _refuse(f"PyRep is missing: pip install {PYREP}")
    if not find_spec("rlbench"):
        _refuse(f"RLBench is missing: pip install --no-deps {RLBENCH}")


def load_rlbench() -> None:
    require_rlbench()
    try:
        import_module("rlbench")
    except ImportError as error:
        library = "libcoppeliaSim" in str(error)
        _refuse(f"{error}{'; add $COPPELIASIM_ROOT to LD_LIBRARY_PATH' if library else ''}")


def _refuse(cause: str) -> None:
    raise MvmwmError(f"RLBench can't run: {cause}. See docs/rlbench.md, or use --sim mujoco")
