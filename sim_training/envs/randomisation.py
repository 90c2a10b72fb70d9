"""What `--scene` describes: the ranges that each episode's scene is drawn from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from mvmwm_core.config import Fraction
from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.manifest import USUAL_MOUNT
from mvmwm_core.settings import Tree, overlay, read_yaml
from sim_training.envs.patterns import Pattern
from sim_training.envs.views import Orbit, Spans, ViewLevel

MAX_CLUTTER = 12

Shape = Literal["box", "cylinder", "sphere", "capsule", "ellipsoid"]
Shapes = Annotated[tuple[Shape, ...], Meta(min_length=1)]
_Byte = Annotated[int, Meta(ge=0, le=255)]
Colour = tuple[_Byte, _Byte, _Byte]
_Reach = Annotated[float, Meta(ge=0.75, le=3)]
_Width = Annotated[float, Meta(ge=0.6, le=3)]
"""A smaller table would not hold the cups."""
_Small = Annotated[float, Meta(ge=0, le=0.05)]
_Factor = Annotated[float, Meta(ge=0.5, le=1.5)]
_CupSize = Annotated[float, Meta(ge=0.8, le=1.3)]
_Items = Annotated[int, Meta(ge=0, le=MAX_CLUTTER)]


@dataclass(frozen=True)
class Surface(Spans):
    colour: Colour | None = None
    """These are red, green and blue. Without them, the surface has any colour."""
    spread: Fraction = 0.1
    """Each channel strays this far from `colour`."""
    patterns: Annotated[tuple[Pattern, ...], Meta(min_length=1)] = (
        "plain",
        "clouds",
        "stripes",
        "checks",
        "patches",
    )
    contrast: tuple[Fraction, Fraction] = (0.05, 0.6)


@dataclass(frozen=True)
class Table(Surface):
    reach: tuple[_Reach, _Reach] = (0.8, 1.2)
    """The far edge is this many metres from the robot's base."""
    width: tuple[_Width, _Width] = (0.7, 1.6)


@dataclass(frozen=True)
class Cups(Spans):
    target: Colour = (230, 96, 51)
    distractor: Colour = (226, 216, 103)
    spread: Fraction = 0.08
    size: tuple[_CupSize, _CupSize] = (0.85, 1.15)
    """This scales a cup that is 8 cm across and 10.6 cm tall."""


@dataclass(frozen=True)
class Clutter(Spans):
    """Things lie on the table and behind it. They are only seen; nothing collides with them."""

    count: tuple[_Items, _Items] = (0, 8)
    shapes: Shapes = ("box", "cylinder", "sphere")


@dataclass(frozen=True)
class Light(Spans):
    direct: tuple[Fraction, Fraction] = (0.15, 0.75)
    ambient: tuple[Fraction, Fraction] = (0.2, 0.55)
    tilt: Annotated[float, Meta(ge=0, le=80)] = 60.0
    """The light comes from at most this many degrees off the vertical."""
    tint: Fraction = 0.15
    shadows: Fraction = 0.4
    """This fraction of the episodes has shadows."""


@dataclass(frozen=True)
class Arm(Spans):
    shapes: Shapes = ("capsule", "cylinder", "box")
    thickness: tuple[_Factor, _Factor] = (0.7, 1.2)
    shade: tuple[Fraction, Fraction] = (0.55, 1.0)
    """The arm's light parts are this bright."""
    redrawn: Fraction = 0.6
    """In this fraction of the episodes, the arm is drawn straight from joint to joint."""
    painted: Fraction = 0.15
    """Each part of the arm has any colour with this chance."""
    mount: _Small = USUAL_MOUNT
    """The base is at most this many metres above or below the table's top."""
    start: _Small = 0.03
    """The tool starts at most this many metres from the start pose, along each axis."""
    shortfall: Annotated[float, Meta(ge=0, le=0.5)] = 0.2
    """At most this fraction of each step is not made."""
    drift: Annotated[float, Meta(ge=0, le=0.01)] = 0.002
    """The error of a step has a standard deviation of at most this many metres."""


@dataclass(frozen=True)
class Sensor(Spans):
    exposure: tuple[_Factor, _Factor] = (0.75, 1.3)
    white_balance: Fraction = 0.1
    blur: Annotated[float, Meta(ge=0, le=3)] = 0.7
    """The blur has a standard deviation of at most this many pixels, in an image 96 high."""
    noise: Annotated[float, Meta(ge=0, le=50)] = 5.0
    """The noise has a standard deviation of at most this, out of 255."""
    jpeg: Fraction = 0.3
    """This fraction of the episodes is compressed, at a quality from 60 to 95."""


@dataclass(frozen=True)
class Randomisation:
    table: Table = Table()
    floor: Surface = Surface()
    backdrop: Surface = Surface()
    cups: Cups = Cups()
    clutter: Clutter = Clutter()
    light: Light = Light()
    arm: Arm = Arm()
    sensor: Sensor = Sensor()
    camera: Orbit = field(default_factory=Orbit)
    """The cameras of `wide` views are drawn from these ranges."""


_UNSEEN: Tree = {"patterns": ["wood", "dots", "cells"]}
_HELD_OUT: Tree = {
    **dict.fromkeys(("table", "floor", "backdrop"), _UNSEEN),
    "clutter": {"shapes": ["capsule", "ellipsoid"]},
    "arm": {"shapes": ["ellipsoid"]},
}
_NAMED: dict[str, Tree] = {"plain": {}, "random": {}, "held_out": _HELD_OUT}


def scene_changes(scene: str) -> Tree:
    """Return what a scene, given by its name or its file, changes in the `random` one."""
    if scene in _NAMED:
        return _NAMED[scene]
    path = Path(scene).expanduser()
    if not path.is_file():
        raise ConfigError(f"the scene {scene} is neither a file nor one of {', '.join(_NAMED)}")
    return read_yaml(path)


def load_randomisation(scene: str) -> Randomisation | None:
    """Read a scene by its name or its file. The paper's one plain look has no randomisation."""
    return None if scene == "plain" else overlay(Randomisation(), scene_changes(scene), scene)


def orbit_of(randomisation: Randomisation | None) -> Orbit:
    return randomisation.camera if randomisation else Orbit()


def usual_level(randomisation: Randomisation | None, otherwise: ViewLevel = "medium") -> ViewLevel:
    """Choose the views where none are asked for: a scene's own camera ranges come first."""
    return otherwise if orbit_of(randomisation) == Orbit() else "wide"
