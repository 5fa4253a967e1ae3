"""The model of the support: how far an object reaches, also where it is wider than the detector."""

import math
from collections.abc import Sequence

import numpy as np

from ..measures.noise import quiet_noise
from ..measures.statistics import SIGNIFICANT, quantile, some_views
from ..measures.support import TRUNCATED, reach, rim_columns, rims
from ..model.circle import HALF_TURN, Gaps
from ..model.geometry import WIDEST_SPREAD, Geometry

FARTHEST = 3.0  # detector half-widths; what lies beyond adds little more than a constant
RARE = 0.03  # of the views: fewer are left to chance
SPILL = 0.002  # the share of the object that may lie outside the image without showing in its rim
OFF_CENTRE = 1 / 8  # of the detector: an axis this far from the middle was put there to widen the field
FULL_TURN_GAP = 4  # usual gaps; a wider one, of at least a `WEDGE`, leaves the turn open
WEDGE = 20  # degrees; a wider gap is a missing range, and no longer uneven sampling


def widest_step(turn: Gaps) -> float:
    """Degrees between two views from which a range is missing."""
    return min(max(WEDGE, FULL_TURN_GAP * turn.widths.mean()), HALF_TURN / 2)


def covers_full_turn(geometry: Geometry) -> bool:
    turn = Gaps.of(geometry.angles, 2 * HALF_TURN)
    return bool(turn.widths.max() <= widest_step(turn))


def cut_sides(sinogram: np.ndarray, noise: float) -> np.ndarray:
    """Whether the object leaves the detector on the left, and on the right."""
    views = some_views(sinogram)
    edges = np.quantile(np.abs(rims(views)), 1 - RARE, axis=1)
    return edges > SIGNIFICANT * noise / np.sqrt(rim_columns(views)) + TRUNCATED * np.abs(views.mean(0)).max()


def edge_distances(geometry: Geometry) -> np.ndarray:
    """From the axis to the detector's left and right edge."""
    return np.array([geometry.centre + 0.5, geometry.width - 0.5 - geometry.centre])


def outer_radius(geometry: Geometry, sinogram: np.ndarray, noise: float) -> float:
    """How far from the axis the object reaches. Beyond the detector that is an estimate."""
    distances, cut = edge_distances(geometry), cut_sides(sinogram, noise)
    far = distances.max()
    if not cut.any() or (not cut[distances.argmax()] and covers_full_turn(geometry)):
        return min(far, reach(np.abs(some_views(sinogram, 96)), geometry.centre, noise))
    views = some_views(sinogram) * np.sign(sinogram.sum() or 1)
    # As a disc: the square of its views falls as a parabola, to zero at its radius.
    squares = np.square(np.arange(geometry.width) - geometry.centre)
    level, fall = np.polynomial.polynomial.polyfit(squares, np.square(views.mean(0)), 1, w=squares**0.5)
    as_disc = np.sqrt(level / -fall) if fall < 0 < level else np.inf
    # By mass: what a view lacks of the fullest one lies beyond its edges, in a tail that thins out.
    mass, edges = views.sum(1), np.abs(rims(views)).sum(0)
    thick = edges >= quantile(edges, 0.9)
    by_mass = distances[cut].max() + 2 * np.median((quantile(mass, 1 - RARE) - mass[thick]) / edges[thick].clip(1e-30))
    farthest = min(FARTHEST * far, WIDEST_SPREAD / (abs(geometry.fan) + 1e-30))
    return float(max(min(max(as_disc, by_mass), farthest), far))


def margin_for(geometry: Geometry, sinogram: np.ndarray, noise: float) -> int:
    """The pixels to add on each side if the object does not fit the image, into whose rim it would be squeezed."""
    radius = outer_radius(geometry, sinogram, noise)
    if radius <= geometry.size / 2:
        return 0
    if radius <= edge_distances(geometry).max():  # all in view, and it may still fit into the corners
        radians = np.deg2rad(geometry.angles)
        corners = geometry.size / 2 * (np.abs(np.cos(radians)) + np.abs(np.sin(radians))) + 1
        outside = sinogram[np.abs(np.arange(geometry.width) - geometry.centres[:, None]) > corners[:, None]]
        chance = noise * (outside.size + SIGNIFICANT * np.sqrt(outside.size))
        if np.abs(outside).sum() <= SPILL * np.abs(sinogram).sum() + chance and not cut_sides(sinogram, noise).any():
            return 0
    return math.ceil(radius - geometry.size / 2)


def default_size(geometry: Geometry, sinogram: np.ndarray) -> int:
    """The detector's width; or the whole field, where an axis far off the middle has widened it for this object."""
    noise, distances = quiet_noise(sinogram), edge_distances(geometry)
    beyond = distances.max() - geometry.width / 2
    if beyond < OFF_CENTRE * geometry.width or (cut_sides(sinogram, noise).all() and not covers_full_turn(geometry)):
        return geometry.width
    wider = reach(np.abs(some_views(sinogram, 96)), geometry.centre, noise) > geometry.width / 2
    return geometry.width + 2 * math.ceil(beyond) * wider


def extended(geometry: Geometry, sinograms: np.ndarray, radii: Sequence[float]) -> tuple[Geometry, np.ndarray]:
    """``(row, view, column)`` continued from both edges like the views of a disc of each row's radius."""
    distances, squares, tails = edge_distances(geometry), np.square(radii)[:, None, None], []
    for distance, edge in zip(distances, rims(sinograms), strict=True):
        places = distance + 0.5 + np.arange(max(0, math.ceil(max(radii) - distance)))
        shape = np.sqrt(np.maximum(squares - places**2, 0) / np.maximum(squares - (distance - 0.5) ** 2, 1))
        tails.append(edge[..., None] * shape.astype(np.float32))
    wide = geometry.padded(*(tail.shape[-1] for tail in tails))
    return wide, np.concatenate([tails[0][..., ::-1], sinograms, tails[1]], -1)
