"""Settings that people type: YAML files, laid over typed defaults. Nothing is ignored."""

import difflib
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, TextIO, TypeVar

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent

from mvmwm_core.errors import ConfigError
from mvmwm_core.hints import hint

T = TypeVar("T")
Tree = dict[str, Any]

MAX_BYTES = 64 * 1024
MAX_ALIASES = 24
"""Aliases of aliases can make a few lines stand for gigabytes."""


def read_yaml(path: Path) -> Tree:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path}: a settings file has at most {MAX_BYTES} bytes")
        data = data.replace("\N{NBSP}".encode(), b" ")  # As in text pasted from a web page.
        yaml = YAML(typ="safe", pure=True)
        if sum(isinstance(event, AliasEvent) for event in yaml.parse(data)) > MAX_ALIASES:
            raise ConfigError(f"{path}: a settings file has at most {MAX_ALIASES} aliases")
        tree = yaml.load(data)
    except (OSError, YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from error
    if not isinstance(tree, dict | None):
        raise ConfigError(f"{path}: expected lines of `key: value`, not a {type(tree).__name__}")
    return tree or {}


def write_yaml(tree: Tree, file: TextIO) -> None:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.representer.sort_base_mapping_type_on_output = False, False
    yaml.dump(tree, file)


def convert(tree: Tree, kind: type[T], source: object) -> T:
    """Return `tree` as a checked `kind`. Errors name the `source` and the key."""
    try:
        return msgspec.convert(tree, kind, strict=False)  # "0.2" is a number, and 1e5 a count.
    except (msgspec.ValidationError, ConfigError) as error:
        problem, _, key = str(error).rstrip().partition(" - at `$.")
        key = key.rstrip("`")
        problem += hint(problem, key, tree, kind) if key else ""
        raise ConfigError(": ".join(filter(None, (str(source), key, problem)))) from error


def as_tree(settings: Any) -> Tree:
    # msgspec alone would leave out a dataclass's fields that were absent when it was read.
    return msgspec.to_builtins(asdict(settings) if is_dataclass(type(settings)) else settings)


def overlay(settings: T, changes: Tree, source: object) -> T:
    """Return `settings` with `changes` made, and checked."""
    return convert(merge(as_tree(settings), changes, source), type(settings), source)


def flatten(tree: Tree, prefix: str = "") -> Tree:
    """Join nested keys by dots."""
    flat: Tree = {}
    for key, value in tree.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def unflatten(flat: Tree) -> Tree:
    tree: Tree = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        inner = tree
        for section in sections:
            inner = inner.setdefault(section, {})
        inner[name] = value
    return tree


def updated(base: Tree, changes: Tree) -> Tree:
    """Return `base` with `changes` made, whether or not it has their keys."""
    return unflatten(flatten(base) | flatten(changes))


def merge(base: Tree, changes: Tree, source: object = "", prefix: str = "") -> Tree:
    """Return `base` with `changes` made, and refuse a key that it lacks."""
    merged = dict(base)
    for key, value in changes.items():
        if key not in base:
            close = difflib.get_close_matches(str(key), base, n=1)
            advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(base)}"
            raise ConfigError(f"{source}: unknown key {prefix}{key}; {advice}")
        # A section whose lines are all commented out is None.
        nested = isinstance(base[key], dict) and isinstance(value, dict | None)
        merged[key] = merge(base[key], value or {}, source, f"{prefix}{key}.") if nested else value
    return merged
