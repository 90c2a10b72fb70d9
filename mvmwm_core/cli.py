"""The `mvmwm` command. It only dispatches: each package registers its own subcommands."""

import atexit
import errno
import gc
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import entry_points, version

from mvmwm_core.errors import MvmwmError

Command = Callable[[Sequence[str]], int]

_INTERRUPTED = 128 + signal.SIGINT
_SIMULATOR = ("mujoco", "gymnasium")
_LEARNING = ("torch", "safetensors", "tensorboard", "filelock", "onnx", "onnx_ir", "onnxscript")
_EXTRAS = {
    "sim": _SIMULATOR,
    "train": (*_SIMULATOR, *_LEARNING, "matplotlib"),
    "demo": (*_SIMULATOR, "rclpy", "sensor_msgs", "builtin_interfaces"),
    "frozen": ("transformers",),
    "dmc": ("dm_control",),
    "atari": ("ale_py",),
}


def lazy(module: str, summary: str, extra: str = "") -> Command:
    """Make a command that imports `module`, and calls its `main`, only when it runs.

    `extra` has all that it usually needs, so it is the one to name if any of that is missing.
    """

    def command(arguments: Sequence[str]) -> int:
        try:
            return int(import_module(module).main(arguments))
        except ModuleNotFoundError as error:
            if _package(error) not in _EXTRAS.get(extra, ()):
                raise
            raise MvmwmError(_advice(_package(error), extra)) from error

    command.__doc__ = summary
    return command


def main() -> int:
    commands = {point.name: point for point in entry_points(group="mvmwm.commands")}
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in commands:
        return run(lambda rest: commands[name].load()(rest), arguments)
    if name == "--version":
        print(version("mvmwm_ros"))
        return 0
    if name not in ("-h", "--help"):
        print(f"error: no command {name!r}; choose from {', '.join(commands)}", file=sys.stderr)
        return 2
    print("usage: mvmwm COMMAND [--help] ...\n")
    for name, point in commands.items():
        print(f"  {name:11}{point.load().__doc__}")
    return 0


def run(command: Command, arguments: Sequence[str]) -> int:
    """Return the command's exit status. What the user can mend is told without a traceback."""
    atexit.register(gc.freeze)  # Python would spend over a second on collecting PyTorch at exit.
    try:
        return command(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ModuleNotFoundError as error:
        missing = _package(error)
        extra = next((extra for extra, names in _EXTRAS.items() if missing in names), None)
        if extra is None:
            raise
        message = _advice(missing, extra)
    except ImportError as error:
        if not _interrupted(error):  # While compiled modules loaded, one within another.
            raise
        return _INTERRUPTED
    except OSError as error:
        message = str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message += "; free some space, then run the same command again"
    except MvmwmError as error:
        message = str(error)
    print(f"error: {message}", file=sys.stderr)
    return 1


def _interrupted(error: BaseException | None) -> bool:
    return isinstance(error, KeyboardInterrupt) or bool(error and _interrupted(error.__cause__))


def _package(error: ModuleNotFoundError) -> str:
    return (error.name or "").partition(".")[0]


def _advice(missing: str, extra: str) -> str:
    advice = f"{missing} is missing; it comes with the `{extra}` extra: install mvmwm_ros[{extra}] "
    advice += f'as you did mvmwm_ros, or pip install ".[{extra}]" in a checkout'
    beside_ros = (
        ". Where ROS 2 is installed, source its setup.bash and take the `sim` extra instead"
    )
    return advice + (beside_ros if extra == "demo" else "")
