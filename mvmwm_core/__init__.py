"""Multi-View Masked World Models: the method, free of any simulator and of ROS."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mvmwm_core.errors import MvmwmError
    from mvmwm_core.policy.action import Action
    from mvmwm_core.policy.policy import Policy

__all__ = ["Action", "MvmwmError", "Policy"]

_MODULES = {"Action": "policy.action", "MvmwmError": "errors", "Policy": "policy.policy"}


def __getattr__(name: str) -> object:
    """Import on first use, so that `mvmwm --help` doesn't wait for ONNX Runtime and OpenCV."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
