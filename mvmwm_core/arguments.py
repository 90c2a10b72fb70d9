"""Command lines made from dataclasses, checked like the settings files."""

import re
from collections.abc import Sequence
from typing import TypeVar

import msgspec
import tyro

from mvmwm_core.errors import ConfigError

T = TypeVar("T")


def parse(kind: type[T], name: str, arguments: Sequence[str], default: T | None = None) -> T:
    parsed = tyro.cli(
        kind,
        prog=f"mvmwm {name}",
        args=arguments,
        default=tyro.MISSING_NONPROP if default is None else default,
    )
    try:
        # Tyro checks types; this checks the bounds that annotate them.
        return msgspec.convert(
            msgspec.to_builtins(parsed, enc_hook=str), kind, dec_hook=lambda t, v: t(v)
        )
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise ConfigError(f"--{key.rstrip('`').replace('_', '-')}: {problem}") from error


def flag_keys(arguments: Sequence[str]) -> set[str]:
    """Name the settings that a command line gives, as in `demos.clone` for `--demos.no-clone`."""
    flags = (word[2:].partition("=")[0] for word in arguments if word.startswith("--"))
    return {re.sub(r"\bno_", "", flag.replace("-", "_")) for flag in flags}
