"""What `--scene` describes: the ranges that each episode's world is drawn from."""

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
    """Red, green and blue; none means any."""
    spread: Fraction = 0.1
    """How far each channel strays from `colour`."""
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
    """From the robot's base to the far edge."""
    width: tuple[_Width, _Width] = (0.7, 1.6)


@dataclass(frozen=True)
class Cups(Spans):
    target: Colour = (230, 96, 51)
    distractor: Colour = (226, 216, 103)
    spread: Fraction = 0.08
    size: tuple[_CupSize, _CupSize] = (0.85, 1.15)
    """Times 8 cm across and 10.6 cm tall."""


@dataclass(frozen=True)
class Clutter(Spans):
    """Things on the table and behind it. They are only seen; nothing collides with them."""

    count: tuple[_Items, _Items] = (0, 8)
    shapes: Shapes = ("box", "cylinder", "sphere")


@dataclass(frozen=True)
class Light(Spans):
    direct: tuple[Fraction, Fraction] = (0.15, 0.75)
    ambient: tuple[Fraction, Fraction] = (0.2, 0.55)
    tilt: Annotated[float, Meta(ge=0, le=80)] = 60.0
    """Most degrees from straight above."""
    tint: Fraction = 0.15
    shadows: Fraction = 0.4
    """The part of the episodes that have them."""


@dataclass(frozen=True)
class Arm(Spans):
    shapes: Shapes = ("capsule", "cylinder", "box")
    thickness: tuple[_Factor, _Factor] = (0.7, 1.2)
    shade: tuple[Fraction, Fraction] = (0.55, 1.0)
    """Of its light parts."""
    redrawn: Fraction = 0.6
    """The part of the episodes whose arm is drawn straight from joint to joint instead."""
    painted: Fraction = 0.15
    """Each part's chance of any colour instead."""
    mount: _Small = USUAL_MOUNT
    """Most metres that the base is above or below the table's top."""
    start: _Small = 0.03
    """Most metres from the start pose, along each axis."""
    shortfall: Annotated[float, Meta(ge=0, le=0.5)] = 0.2
    """The most of each step that is not made."""
    drift: Annotated[float, Meta(ge=0, le=0.01)] = 0.002
    """Most metres of deviation of a step's error."""


@dataclass(frozen=True)
class Sensor(Spans):
    exposure: tuple[_Factor, _Factor] = (0.75, 1.3)
    white_balance: Fraction = 0.1
    blur: Annotated[float, Meta(ge=0, le=3)] = 0.7
    """Most pixels of deviation, in a picture 96 high."""
    noise: Annotated[float, Meta(ge=0, le=50)] = 5.0
    """Most deviation, of 255."""
    jpeg: Fraction = 0.3
    """The part of the episodes that are compressed, at a quality from 60 to 95."""


@dataclass(frozen=True)
class World:
    table: Table = Table()
    floor: Surface = Surface()
    backdrop: Surface = Surface()
    cups: Cups = Cups()
    clutter: Clutter = Clutter()
    light: Light = Light()
    arm: Arm = Arm()
    sensor: Sensor = Sensor()
    camera: Orbit = field(default_factory=Orbit)
    """Where `wide` views are."""


_UNSEEN: Tree = {"patterns": ["wood", "dots", "cells"]}
_HELD_OUT: Tree = {
    **dict.fromkeys(("table", "floor", "backdrop"), _UNSEEN),
    "clutter": {"shapes": ["capsule", "ellipsoid"]},
    "arm": {"shapes": ["ellipsoid"]},
}
_NAMED = {"plain": None, "random": World(), "held_out": overlay(World(), _HELD_OUT, "held_out")}


def load_world(scene: str) -> World | None:
    """A scene's name, or a file of changes to `random`. None is the paper's one plain look."""
    if scene in _NAMED:
        return _NAMED[scene]
    path = Path(scene).expanduser()
    if not path.is_file():
        raise ConfigError(f"the scene {scene} is neither a file nor one of {', '.join(_NAMED)}")
    return overlay(World(), read_yaml(path), path)


def usual_level(world: World | None, otherwise: ViewLevel = "medium") -> ViewLevel:
    """Where no level is asked for, a scene's own camera ranges count."""
    return "wide" if world and world.camera != Orbit() else otherwise
