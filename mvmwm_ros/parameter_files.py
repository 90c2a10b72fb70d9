"""ROS's reader of parameter files takes the last of two equal keys, and ignores a section that
names no node. So they are first read as our other settings are."""

import itertools
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import read_yaml
from mvmwm_ros.graph import NODES

_FLAG, _NAMESPACE, _KEY = "--params-file", "__ns:=", "ros__parameters"


def parameter_files(arguments: Sequence[str]) -> list[str]:
    return [value for flag, value in itertools.pairwise(arguments) if flag == _FLAG]


def check_parameter_files(arguments: Sequence[str]) -> None:
    """Those of a node's command line."""
    given = (word.removeprefix(_NAMESPACE) for word in arguments if word.startswith(_NAMESPACE))
    namespace = next(given, "").rstrip("/")
    for file in parameter_files(arguments):
        for section, body in read_yaml(Path(file)).items():
            pattern = f"/{str(section).lstrip('/')}".replace("/**", "*")
            if not any(fnmatchcase(f"{namespace}/{node}", pattern) for node in NODES):
                known = ", ".join(f"/**/{node}" for node in NODES)
                raise ConfigError(f"{file}: {section} is none of these nodes; choose from {known}")
            if not (
                isinstance(body, dict) and list(body) == [_KEY] and isinstance(body[_KEY], dict)
            ):
                raise ConfigError(
                    f"{file}: {section} needs the line `{_KEY}:`, with one parameter or more "
                    "indented below it; or leave the section out"
                )
