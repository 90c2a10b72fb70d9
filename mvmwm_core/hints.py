"""What to add to msgspec's complaint about a setting, so that it names the likely cause."""

import re
import reprlib
from collections.abc import Iterator
from typing import Any

from msgspec import inspect

_OTHER_UNIT = 4
"""A number this many times its limit was likely typed in millimetres, milliseconds or per cent."""


def hint(problem: str, key: str, tree: dict[str, Any], kind: type) -> str:
    """`key` is the path in `tree` that could not become a `kind`, such as `box.low[0]`."""
    path = [name or int(index) for name, index in re.findall(r"(\w+)|\[(\d+)\]", key)]
    if problem.startswith("Invalid enum"):
        names = [part for part in path if isinstance(part, str)]
        return f"; choose from {', '.join(map(str, _choices(inspect.type_info(kind), names)))}"
    if not problem.startswith("Expected"):
        return ""
    value: Any = tree
    for part in path:
        value = value[part]
    if value is None:
        return "; it has no value"
    typed = f"; it is {reprlib.repr(value)}"
    if _has_decimal_comma(value):
        return f"{typed}, and decimals take a point, not a comma"
    bound = re.search(r"`float` [<>]=? (\S+)", problem)
    limit = _OTHER_UNIT * abs(float(bound[1])) if bound else 0
    if isinstance(value, int | float) and 0 < limit < abs(value):
        return f"{typed}; lengths are in metres, times in seconds, and parts from 0 to 1"
    return typed


def _has_decimal_comma(value: object) -> bool:
    if isinstance(value, list):  # There, 0,5 reads as two whole numbers.
        return len(value) > 2 and any(isinstance(item, int) for item in value)
    return isinstance(value, str) and bool(re.fullmatch(r"-?\d+,\d+", value))


def _choices(info: inspect.Type, names: list[str]) -> Iterator[object]:
    inner: list[inspect.Type] = []
    match info:
        case inspect.LiteralType():
            yield from info.values
        case inspect.DataclassType() | inspect.StructType():
            inner, names = [f.type for f in info.fields if f.name == names[0]], names[1:]
        case inspect.UnionType():
            inner = list(info.types)
        case inspect.VarTupleType():
            inner = [info.item_type]
        case inspect.Metadata():
            inner = [info.type]
    for part in inner:
        yield from _choices(part, names)
