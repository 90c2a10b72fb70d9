"""Settings that people type: YAML files, laid over typed defaults. Nothing is ignored."""

import difflib
import re
import reprlib
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from mvmwm_core.errors import ConfigError

T = TypeVar("T")
Tree = dict[str, Any]

MAX_BYTES = 64 * 1024


def read_yaml(path: Path) -> Tree:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path}: a settings file has at most {MAX_BYTES} bytes")
        tree = YAML(typ="safe", pure=True).load(data)
    except (OSError, YAMLError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from error
    if not isinstance(tree, dict | None):
        raise ConfigError(f"{path}: expected lines of `key: value`, not a {type(tree).__name__}")
    return tree or {}


def convert(tree: Tree, kind: type[T], source: object) -> T:
    """`tree` as a checked `kind`; errors name `source` and the key."""
    try:
        return msgspec.convert(tree, kind, strict=False)  # "0.2" is a number, and 1e5 a count.
    except (msgspec.ValidationError, ConfigError) as error:
        problem, _, key = str(error).rstrip().partition(" - at `$.")
        key = key.rstrip("`")
        if key and problem.startswith("Expected"):
            problem += _what_was_typed(tree, key)
        raise ConfigError(": ".join(filter(None, (str(source), key, problem)))) from error


def _what_was_typed(value: Any, key: str) -> str:
    for name, index in re.findall(r"(\w+)|\[(\d+)\]", key):
        value = value[name or int(index)]
    typed = f"; it is {reprlib.repr(value)}"
    in_text = isinstance(value, str) and re.fullmatch(r"-?\d+,\d+", value)
    # In a list, 0,5 reads as two whole numbers.
    in_list = isinstance(value, list) and len(value) > 2 and 0 in value
    if in_text or in_list:
        return f"{typed}, and decimals take a point, not a comma"
    return typed


def as_tree(settings: Any) -> Tree:
    # msgspec alone would leave out a dataclass's fields that were absent when it was read.
    return msgspec.to_builtins(asdict(settings) if is_dataclass(type(settings)) else settings)


def overlay(settings: T, changes: Tree, source: object) -> T:
    """`settings` with `changes` made, and checked."""
    return convert(merge(as_tree(settings), changes, source), type(settings), source)


def flatten(tree: Tree, prefix: str = "") -> Tree:
    """Nested keys, joined by dots."""
    flat: Tree = {}
    for key, value in tree.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def merge(base: Tree, changes: Tree, source: object = "", prefix: str = "") -> Tree:
    """`base` with `changes` made, of keys that it has."""
    merged = dict(base)
    for key, value in changes.items():
        if key not in base:
            close = difflib.get_close_matches(str(key), base, n=1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(base)}"
            raise ConfigError(f"{source}: unknown key {prefix}{key}; {hint}")
        nested = isinstance(base[key], dict) and isinstance(value, dict)
        merged[key] = merge(base[key], value, source, f"{prefix}{key}.") if nested else value
    return merged
