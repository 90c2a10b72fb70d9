"""`mvmwm robot`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from mvmwm_core.arguments import parse
from mvmwm_core.errors import ConfigError, MvmwmError
from mvmwm_ros import names
from mvmwm_ros.cli.options import GraphOptions

_PATIENCE = 3.0


@dataclass(frozen=True, kw_only=True)
class Robot(GraphOptions):
    """Call a service of the running graph, and say how its job ended. Ctrl-C stops the arm."""

    action: Positional[Literal["start", "stop", "home", "release", "recover", "reset", "set"]]
    """`reset` lays out a new table in simulation. `set` changes a parameter."""
    setting: Annotated[Positional[tuple[str, ...]], arg(metavar="[NAME VALUE]")] = ()
    """For `set`: camera_topic, camera_fov, camera_rotation or camera_mirror; in simulation also
    fault, with none, reflex, silent, stuck or hung_gripper, and payload, in kilograms."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Robot, "robot", arguments)
    if len(options.setting) != (2 if options.action == "set" else 0):
        raise ConfigError("only `set` takes more words: a parameter's name and its value")

    from mvmwm_ros.cli.connect import join

    with join(options) as remote:
        if options.action == "set":
            name, value = options.setting  # The node reads the text as its parameter's type.
            result = remote.set(
                "sim_robot" if name in ("fault", "payload") else "policy", name, value
            )
            if not result.successful:
                raise MvmwmError(f"{name} was not set ({result.reason}); --help names what can be")
            print(f"{name} is {value}")
        elif options.action == "reset":
            print(f"laid out {remote.call(names.SIM_RESET).message}")
        elif options.action == "stop":
            remote.call(names.service("stop"))
            print("stopped")
        else:
            status = remote.run(options.action, _PATIENCE)
            print(": ".join(filter(None, (status.state, status.reason, status.detail))))
            return int(status.state != "done")
    return 0
