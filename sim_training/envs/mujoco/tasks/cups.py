"""Hollow cups in a MuJoCo model."""

from collections.abc import Iterable

import mujoco
import numpy as np

RADIUS, HEIGHT, WALL = 0.04, 0.106, 0.004
_SIDES = 12


def add_cups(spec: mujoco.MjSpec, colours: dict[str, tuple[int, int, int]]) -> None:
    """Each name is that of a body, its free joint and the geom that is seen."""
    _add_cup_mesh(spec)
    for name, colour in colours.items():
        _add_cup(spec, name, colour)


class CupSizes:
    """Scales the cups of a compiled model, all alike. Their mass stays."""

    def __init__(self, model: mujoco.MjModel, names: Iterable[str]) -> None:
        self.size = 1.0
        mesh = model.mesh("cup")
        lengths = [model.mesh_vert[mesh.vertadr.item() :][: mesh.vertnum.item()]]
        for body in map(model.body, names):
            geoms = slice(body.geomadr.item(), body.geomadr.item() + body.geomnum.item())
            boxes = model.bvh_aabb[model.body_bvhadr[body.id] :][: model.body_bvhnum[body.id]]
            fields = model.geom_pos, model.geom_size, model.geom_rbound, model.geom_aabb
            lengths += [body.ipos, boxes, *(field[geoms] for field in fields)]
        self._lengths = [(view, view.copy()) for view in lengths]

    def scale(self, size: float) -> None:
        self.size = size
        for view, compiled in self._lengths:
            view[:] = size * compiled


def _add_cup_mesh(spec: mujoco.MjSpec) -> None:
    """Add the cup that is seen, by rotating its profile about z."""
    inner = RADIUS - WALL
    profile = [(RADIUS, 0), (RADIUS, HEIGHT), (inner, HEIGHT), (inner, WALL), (1e-4, WALL)]
    angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
    vertices = [(r * np.cos(a), r * np.sin(a), z) for r, z in profile for a in angles]
    faces = []
    for ring in range(0, len(vertices) - _SIDES, _SIDES):
        for side in range(_SIDES):
            a, b = ring + side, ring + (side + 1) % _SIDES
            faces += [a, b, b + _SIDES, a, b + _SIDES, a + _SIDES]
    spec.add_mesh(name="cup", uservert=np.ravel(vertices), userface=faces)


def _add_cup(spec: mujoco.MjSpec, name: str, colour: tuple[int, int, int]) -> None:
    """Add a hollow cup of 60 g. MuJoCo collides only convex shapes, so its wall is of boxes."""
    body = spec.worldbody.add_body(name=name)
    body.add_freejoint(name=name)
    kind, rgba = mujoco.mjtGeom, [*np.divide(colour, 255), 1]
    body.add_geom(
        name=name,
        type=kind.mjGEOM_MESH,
        meshname="cup",
        rgba=rgba,
        contype=0,
        conaffinity=0,
        mass=0,
    )
    solid = {"group": 3, "contype": 2, "conaffinity": 3, "friction": [0.5, 0.005, 0.0001]}
    body.add_geom(
        type=kind.mjGEOM_CYLINDER, size=[RADIUS, WALL, 0], pos=[0, 0, WALL], mass=0.024, **solid
    )
    middle = RADIUS - WALL / 2
    for angle in np.linspace(0, 2 * np.pi, _SIDES, endpoint=False):
        body.add_geom(
            type=kind.mjGEOM_BOX,
            size=[WALL / 2, middle * np.tan(np.pi / _SIDES), HEIGHT / 2 - WALL],
            pos=[middle * np.cos(angle), middle * np.sin(angle), HEIGHT / 2 + WALL],
            quat=[np.cos(angle / 2), 0, 0, np.sin(angle / 2)],
            mass=0.003,
            **solid,
        )
