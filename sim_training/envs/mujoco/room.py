"""Draws the looks of the table, room, clutter, light and arm, by changing the compiled model."""

from typing import Any

import mujoco
import numpy as np
from numpy.random import Generator

from mvmwm_core.policy.action import Vector
from sim_training.envs import patterns
from sim_training.envs.mujoco import fr3
from sim_training.envs.randomisation import MAX_CLUTTER, Colour, Randomisation, Shape, Surface

_SURFACES = ("table", "floor", "backdrop")
_WALLS = {"back": (-1, 0), "front": (1, 0), "left": (0, 1), "right": (0, -1)}
_ROOM = 3.5
"""A wall is this many metres from the middle, which puts it behind every camera."""
_HIDDEN = 5
_CLEAR = 0.15
"""Clutter keeps this many metres from the task's objects."""
_UNLIKE = 0.25
"""A random colour is at least this far from the target's."""
_SHADOW_SIZE = 256
_RADII = (0.065, 0.06, 0.055, 0.055, 0.05, 0.045, 0.043, 0.04)
"""These are the radii of the arm's links."""


def furnish(spec: mujoco.MjSpec) -> None:
    """Add what a `Room` changes."""
    kind, seen_only = mujoco.mjtGeom, {"contype": 0, "conaffinity": 0}
    for name in _SURFACES:
        size = {"width": patterns.SIZE, "height": patterns.SIZE}
        flat = mujoco.mjtBuiltin.mjBUILTIN_FLAT
        spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, builtin=flat, **size)
        spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    spec.geom("table").material, spec.geom("table").rgba = "table", [1, 1, 1, 1]
    plane = {"type": kind.mjGEOM_PLANE, "size": [_ROOM, _ROOM, 2 * _ROOM], **seen_only}
    spec.worldbody.add_geom(material="floor", **plane)
    for name, (x, y) in _WALLS.items():
        quat = np.empty(4)
        mujoco.mju_quatZ2Vec(quat, np.array([-x, -y, 0.0]))
        place = [_ROOM * x, _ROOM * y, 0]
        spec.worldbody.add_geom(name=name, material="backdrop", pos=place, quat=quat, **plane)
    for index in range(MAX_CLUTTER):
        spec.worldbody.add_geom(name=f"clutter{index}", size=[1, 1, 1], **seen_only)
    # The hand's own box collides, so it must keep its size; a copy is seen in its place.
    hand = spec.body("fr3_hand")
    solid = hand.first_geom()
    hand.add_geom(name="hand", type=solid.type, pos=solid.pos, size=solid.size, mass=0, **seen_only)
    spec.geom("hand").rgba, solid.group = solid.rgba, _HIDDEN
    _add_skeleton(spec, seen_only | {"mass": 0, "rgba": [1, 1, 1, 1]})
    spec.visual.quality.shadowsize = _SHADOW_SIZE


def _add_skeleton(spec: mujoco.MjSpec, common: dict[str, Any]) -> None:
    """Add another way to draw the arm: a straight bone from joint to joint, and knuckles."""
    kind = mujoco.mjtGeom
    for number, radius in enumerate(_RADII):
        link = spec.body(f"fr3_link{number}")
        if (end := link.first_body().pos).any():
            # The last stops short, or its round end would show between the fingers.
            shape = {
                "type": kind.mjGEOM_CAPSULE,
                "fromto": [0, 0, 0, *end * (0.7 if number == 7 else 1)],
            }
            link.add_geom(name=f"bone{number}", size=[radius, 0, 0], **shape, **common)
        if number % 2 == 0:
            link.add_geom(
                name=f"knuckle{number}", type=kind.mjGEOM_SPHERE, size=[1.2 * radius] * 3, **common
            )


def near(colour: Colour, spread: float, rng: Generator) -> Vector:
    return (np.divide(colour, 255) + rng.uniform(-spread, spread, 3)).clip(0, 1)


class Room:
    def __init__(self, model: mujoco.MjModel, randomisation: Randomisation) -> None:
        self._model, self._ranges = model, randomisation
        arm = np.flatnonzero(model.body_rootid[model.geom_bodyid] == model.body("fr3_link0").id)
        self._dark = {int(geom): bool(model.geom_rgba[geom, 0] < 0.5) for geom in arm}
        self._parts = {geom: model.geom(geom).name.rstrip("01234567") for geom in self._dark}
        """Each is `bone`, `knuckle` or `hand`, or empty for the geoms of fr3.xml."""
        links = arm[model.geom_bodyid[arm] < model.body("fr3_hand").id]
        self._hand = model.geom("hand").size.copy()
        self._links = {int(geom): model.geom_aabb[geom, 3:].copy() for geom in links}
        # MuJoCo ignores the place of a geom that was compiled at its body's origin.
        model.geom_sameframe[:] = 0

    def draw(self, rng: Generator, objects: Vector) -> None:
        """`objects` (N, 2) are where the task's own stand."""
        ranges = self._ranges
        for name in _SURFACES:
            self._cover(name, getattr(ranges, name), rng)
        self._model.geom("back").pos[0] = -rng.uniform(0.8, _ROOM)
        behind, reach = rng.uniform(0.15, 0.4), rng.uniform(*ranges.table.reach)
        table = self._model.geom("table")
        table.size[:2] = (behind + reach) / 2, rng.uniform(*ranges.table.width) / 2
        table.pos[0] = fr3.BASE[0] + (reach - behind) / 2
        self._scatter(rng, objects)
        self._light(rng)
        self._dress_arm(rng)

    def _any_colour(self, rng: Generator) -> Vector:
        """Draw a colour that is mostly muted, as in real rooms, and never the target's."""
        while True:
            colour = (rng.random() + rng.normal(0, 0.3 * rng.random(), 3)).clip(0, 1)
            if np.linalg.norm(colour - np.divide(self._ranges.cups.target, 255)) > _UNLIKE:
                return colour

    def _cover(self, name: str, surface: Surface, rng: Generator) -> None:
        colour = near(surface.colour, surface.spread, rng) if surface.colour else None
        pixels = patterns.texture(
            surface.patterns[rng.integers(len(surface.patterns))],
            self._any_colour(rng) if colour is None else colour,
            rng.uniform(*surface.contrast),
            rng,
        )
        start = self._model.texture(name).adr.item()
        self._model.tex_data[start : start + pixels.size] = pixels.ravel()
        self._model.material(name).texrepeat = rng.uniform(1, 3 if name == "table" else 8, 2)

    def _scatter(self, rng: Generator, objects: Vector) -> None:
        """Two things in three are small and on the table; the rest stand behind the robot."""
        clutter, table = self._ranges.clutter, self._model.geom("table")
        count = rng.integers(*clutter.count, endpoint=True)
        for index in range(MAX_CLUTTER):
            geom = self._model.geom(f"clutter{index}")
            geom.group = _HIDDEN
            if index >= count:
                continue
            if index % 3 == 2:
                half, ground = rng.uniform(0.08, [0.25, 0.4, 0.7]), 0.0
                place = rng.uniform([-1.3, -1.8], [-0.9, 1.8])
            else:
                half, ground = rng.uniform(0.015, 0.055, 3), table.pos[2] + table.size[2]
                places = table.pos[:2] + rng.uniform(-0.9, 0.9, (20, 2)) * table.size[:2]
                free = np.linalg.norm(places[:, None] - objects, axis=-1).min(1) > _CLEAR
                place = places[free.argmax()]
            height = self._shape(geom.id, clutter.shapes[rng.integers(len(clutter.shapes))], half)
            turn = rng.uniform(0, np.pi)
            geom.pos, geom.quat = [*place, ground + height], [np.cos(turn), 0, 0, np.sin(turn)]
            geom.group, geom.rgba[:3] = 0, self._any_colour(rng)

    def _light(self, rng: Generator) -> None:
        light, lamp = self._ranges.light, self._model.light(0)
        tilt, turn = np.radians(rng.uniform(0, light.tilt)), rng.uniform(0, 2 * np.pi)
        lamp.dir = np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), -np.cos(tilt)
        lamp.pos = self._model.stat.center - 2 * lamp.dir
        lamp.diffuse = rng.uniform(*light.direct) * (1 - rng.uniform(0, light.tint, 3))
        lamp.castshadow = rng.random() < light.shadows
        self._model.vis.headlight.ambient = np.full(3, rng.uniform(*light.ambient))

    def _dress_arm(self, rng: Generator) -> None:
        arm = self._ranges.arm
        light, thickness = rng.uniform(*arm.shade), rng.uniform(*arm.thickness)
        redrawn = rng.random() < arm.redrawn
        for geom, part in self._parts.items():
            if geom in self._links:
                chance = {"bone": 1, "knuckle": 0.5}.get(part, 0.15) if redrawn else not part
                self._model.geom_group[geom] = 0 if rng.random() < chance else _HIDDEN
            may_be_dark = redrawn and part in ("hand", "knuckle")
            dark = self._dark[geom] or (may_be_dark and rng.random() < 0.5)
            self._model.geom_rgba[geom, :3] = self._arm_colour(dark, light, rng)
        self._model.geom("hand").size = self._hand * rng.uniform(0.7 if redrawn else 0.8, 1.1, 3)
        for geom, half in self._links.items():
            stretch = [*thickness * rng.uniform(0.85, 1.15, 2), 1]
            self._shape(geom, arm.shapes[rng.integers(len(arm.shapes))], half * stretch)

    def _arm_colour(self, dark: bool, light: float, rng: Generator) -> Vector:
        # A dark part, such as a ring or a finger, is light on some robots.
        shade = light if not dark or rng.random() < 0.3 else rng.uniform(0.05, 0.4)
        grey = (shade + rng.normal(0, 0.02, 3)).clip(0, 1)
        return self._any_colour(rng) if rng.random() < self._ranges.arm.painted else grey

    def _shape(self, geom: int, shape: Shape, half: Vector) -> float:
        """Make a geom about fill a box of these half sizes. Returns its half height."""
        x, y, z = half
        self._model.geom_type[geom] = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.upper()}")
        sizes = {"cylinder": (x, z, 0), "capsule": (min(x, z), max(z - x, 1e-3), 0)}
        self._model.geom_size[geom] = sizes.get(shape, (x, y, z))
        return float(x if shape == "sphere" else z)
