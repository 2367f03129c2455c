"""Plants that stand on the disc and hide part of the subject."""

import numpy as np
from scipy.spatial import KDTree

from tondo.arrays import Floats
from tondo.simulation.lights import bearing
from tondo.simulation.mesh import Mesh, join, loft, turn, unit
from tondo.simulation.studio import Material, Part
from tondo.simulation.textures import plain

_ROOTS = 0.086  # metres from the axis
_LEAVES, _CLEARANCE = 22, 0.004
_UP = np.array([0.0, 0.0, 1.0])


def plants(count: int, subject: list[Part], rng: np.random.Generator) -> Part:
    """Spread evenly round the subject, without any stem or leaf that would touch it."""
    meshes = []
    for degrees in (np.arange(count) + rng.uniform(0, 0.6, count)) * 360 / count:
        root, height = _ROOTS * bearing(degrees, 0), rng.uniform(0.12, 0.18)
        meshes.append(spindle(root, height * _UP, 0.001, 0.001, rng))
        for level in np.linspace(0.15, 0.97, _LEAVES):
            along = rng.uniform(0.02, 0.034) * bearing(rng.uniform(0, 360), rng.uniform(-10, 60))
            meshes.append(spindle(root + level * height * _UP, along, rng.uniform(0.004, 0.008), 0.0002, rng))
    body = KDTree(np.vstack([part.mesh.vertices for part in subject]))
    meshes = [mesh for mesh in meshes if body.query(mesh.vertices, eps=1)[0].min() > _CLEARANCE]
    shades = [rng.uniform(0.45, 1, 3) ** [2, 1, 2] * rng.uniform(0.7, 1, (len(mesh.vertices), 1)) for mesh in meshes]
    return Part(join(meshes), Material(plain((120, 170, 70)), rays=5), np.vstack(shades))


def spindle(foot: Floats, along: Floats, width: float, thickness: float, rng: np.random.Generator) -> Mesh:
    """A closed shape that tapers to both ends, rolled at random about its length."""
    shares = np.linspace(0.001, 0.999, 10)
    rings = turn(np.outer(np.sin(np.pi * shares) ** 0.7, np.ones(9)), shares)
    across = unit(np.cross(along, rng.normal(size=3)))
    axes = np.array([width * across, thickness * np.cross(unit(along), across), along])
    return loft(foot + rings @ axes, np.zeros((*rings.shape[:2], 2)))
