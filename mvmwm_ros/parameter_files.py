"""ROS parameter files, read so that each line either takes effect or is refused.

ROS ignores a section that matches no running node, takes the last of two values, and lets a launch
argument override the file. So ROS never reads the file: each node checks all of it against the
whole graph, and hands ROS its own values as arguments.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import Tree, as_tree, merge, overlay, read_yaml
from mvmwm_ros.graph import NODES, SIM_NAMESPACE, Launched, parameter_arguments

_FLAG, _NAMESPACE, _KEY = "--params-file", "__ns:=", "ros__parameters"
_WILDCARDS = {"*": r"/\w+", "**": r"(/\w+)*"}
_FLAGS = {"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False}
"""ROS reads YAML 1.1, in which these are true and false."""
_FILE_WINS = ("camera_latency",)
"""The launch sets these as better defaults, and has no argument for them."""
_ARGUMENTS = {"source": "camera", "franka_drivers": "arm"}
"""The launch arguments that have another name than their parameter."""


class _Line(NamedTuple):
    where: str
    node: str
    key: str
    value: Any


def without_parameter_files(arguments: Sequence[str], launched: Launched | None) -> list[str]:
    """A node's command line, with each file replaced by this node's values from it.

    `launched` is None for a node that was started by hand, and knows nothing of the others.
    """
    given = (word.removeprefix(_NAMESPACE) for word in arguments if word.startswith(_NAMESPACE))
    namespace = next(given, "").rstrip("/")
    lines: list[_Line] = []
    result: list[str] = []
    for before, word in itertools.pairwise(["", *arguments]):
        if before == _FLAG:
            lines += (read := list(_read(Path(word), namespace)))
            own = {line.key: line.value for line in read if line.node == arguments[0]}
            result[-1:] = parameter_arguments(own)
        else:
            result.append(word)
    for first, second in itertools.combinations(lines, 2):
        if (first.node, first.key) == (second.node, second.key) and first.value != second.value:
            raise ConfigError(
                f"{second.where}: {second.key} is {second.value!r} here, and {first.value!r} in "
                f"{first.where}; keep one of the two"
            )
    if launched is not None:
        for line in lines:
            _check_effect(line, lines, launched)
    return result


def _read(file: Path, namespace: str) -> Iterator[_Line]:
    """A key under a wildcard is for those of its nodes that have such a parameter."""
    simulated = namespace.startswith(SIM_NAMESPACE)
    known = [node for node in NODES if simulated or not node.startswith("sim_")]
    for section, values in _sections(read_yaml(file), file):
        where, parts = f"{file}: {section}", section.strip("/").split("/")
        pattern = "".join(_WILDCARDS.get(part, re.escape(f"/{part}")) for part in parts)
        matched = [node for node in known if re.fullmatch(pattern, f"{namespace}/{node}")]
        if not matched:
            raise ConfigError(
                f"{where} is none of these nodes, which run in {namespace or '/'}, so nothing "
                f"would get {', '.join(map(str, values))}; write /** for all, or choose from "
                + ", ".join(f"/**/{node}" for node in known)
            )
        for key, value in values.items():
            if (key, value) == ("use_sim_time", False):
                continue  # Many labs' files say so, and it is true of our nodes.
            owners = [node for node in matched if key in _defaults(node)]
            if not owners and (others := [node for node in known if key in _defaults(node)]):
                raise ConfigError(f"{where}: {key} is not for it; move it to /**/{others[0]}")
            merge({k: None for node in matched for k in _defaults(node)}, {key: value}, where)
            for node in owners:
                if isinstance(_defaults(node)[key], bool):
                    value = _FLAGS.get(str(value).lower(), value)
                checked = overlay(_settings(node), {key: value}, where)
                yield _Line(where, node, key, getattr(checked, key))


def _sections(tree: Tree, file: Path, above: str = "") -> Iterator[tuple[str, Tree]]:
    """As in ROS, the parts of a node's name may be nested keys."""
    for key, body in tree.items():
        name = f"{above.rstrip('/')}/{str(key).lstrip('/')}" if above else str(key)
        if key == _KEY and not above:
            raise ConfigError(f"{file}: `{_KEY}:` needs a line such as `/**/arm:` above it")
        misspelt = key != _KEY and str(key).endswith("parameters")
        if misspelt or not (isinstance(body, dict) and body):
            raise ConfigError(
                f"{file}: {above or name} needs the line `{_KEY}:`, with all its parameters "
                f"indented below it, and not `{key}:` like this; or leave the section out"
            )
        if key == _KEY:
            yield above, body
        else:
            yield from _sections(body, file, name)


def _check_effect(line: _Line, lines: list[_Line], launched: Launched) -> None:
    where, node, key, value = line
    cure = f"remove it, and use the launch argument {_ARGUMENTS.get(key, key)}:= alone"
    if node not in launched:
        used = any(other.key == key and other.node in launched for other in lines)
        # A default changes nothing, and `record:=false` asks for no recording whatever its folder.
        if not (used or value == _defaults(node)[key] or node == "recorder"):
            raise ConfigError(
                f"{where}: {key} would do nothing, as this launch starts no {node} node; remove it"
            )
        return
    if key not in _FILE_WINS and (typed := launched[node].get(key, value)) != value:
        raise ConfigError(f"{where}: {key} is {value!r}, but the launch makes it {typed!r}; {cure}")
    for other in (other for other in launched if key in _defaults(other)):
        from_file = {each.key: each.value for each in lines if each.node == other}
        if (_defaults(other) | launched[other] | from_file)[key] != value:
            raise ConfigError(f"{where}: the {other} node must have the same {key}; {cure}")


def _settings(node: str) -> Any:
    return getattr(import_module(f"mvmwm_ros.nodes.{node}"), NODES[node].settings)()


@functools.cache
def _defaults(node: str) -> Tree:
    return as_tree(_settings(node))
