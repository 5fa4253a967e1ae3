"""Solids made of ellipsoids, with their exact views in any pose, which owe nothing to the package's projector."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

SOLIDS = ("grain", "cluster", "pin", "round", "slab", "interior")


def solid(kind, rng, radius):
    """Rows of (value, centre, matrix): the ellipsoid is where ``|matrix @ (point - centre)| < 1``; z is down."""

    def part(value, centre, sides, turned=True):
        turn = Rotation.random(rng=rng).as_matrix() if turned else np.eye(3)
        return value, radius * np.asarray(centre, float), turn / (radius * np.asarray(sides, float))[:, None]

    def scattered(count, extent, sides, values=(-0.8, 1.5)):
        places = rng.normal(size=(count, 3))
        places *= rng.random((count, 1)) ** (1 / 3) / np.linalg.norm(places, axis=1, keepdims=True)
        return [part(rng.uniform(*values), extent * place, rng.uniform(*sides, 3)) for place in places]

    if kind == "cluster":
        return scattered(14, 0.55, (0.06, 0.25), (0.4, 1.5))
    if kind == "pin":
        pin = part(0.5, (*rng.uniform(-0.1, 0.1, 2), 2.2), (0.55, 0.55, 2.2), False)
        return [
            pin,
            part(1, (*rng.uniform(-0.2, 0.2, 2), -0.25), (0.45, 0.3, 0.35)),
            *scattered(6, 0.35, (0.05, 0.15), (0.3, 1.5)),
        ]
    if kind == "round":
        return [part(1, (0, 0, 0), (0.72,) * 3), *scattered(5, 0.5, (0.06, 0.14), (0.2, 0.5))]
    if kind == "slab":
        places = rng.uniform(-1, 1, (160, 3)) * (2.4, 0.2, 1.2)
        inside = [part(rng.uniform(0.5, 2), place, rng.uniform(0.04, 0.14, 3)) for place in places]
        return [part(0.3, (0, 0, 0), (12, 0.35, 12), False), *inside]
    if kind == "interior":
        return [part(1, (0, 0, 0), (1.6, 1.5, 5), False), *scattered(70, 1.3, (0.06, 0.2))]
    return [part(1, rng.uniform(-0.06, 0.06, 3), rng.uniform(0.55, 0.75, 3)), *scattered(10, 0.4, (0.05, 0.16))]


def views_of(parts, angles, shape, shifts=0.0, lifts=0.0, tilt=0.0, nods=0.0, source=None, cone=False):
    """``(view, row, column)``; each pixel is the mean of four rays.

    nods: degrees by which the axis leans towards the beam. source: the distance of a fan's apex from the axis.
    cone: the rays diverge along the axis too.
    """
    down, right = ((np.arange(2 * side) - 0.5) / 2 - (side - 1) / 2 for side in shape)
    down, right = np.meshgrid(down if shape[0] > 1 else [0, 0], right, indexing="ij")
    cos, sin, total = (
        np.cos(np.deg2rad(tilt)),
        np.sin(np.deg2rad(tilt)),
        np.zeros((len(angles), *down.shape), np.float32),
    )
    values, centres, matrices = map(np.array, zip(*parts, strict=True))
    reaches = 1 / np.linalg.svd(matrices, compute_uv=False)[:, -1]
    for view, (angle, shift, lift, nod) in enumerate(np.broadcast(angles, shifts, lifts, nods)):
        across, along = right * cos + down * sin - shift, down * cos - right * sin - lift
        axes = Rotation.from_euler("xz", [nod, angle], degrees=True).as_matrix()  # columns: across, the beam, along
        rays = np.stack([across / (source or np.inf), np.ones_like(across), cone * along / (source or 1)], -1)
        points = np.stack([across, 0 * across, along], -1)
        for value, centre, matrix, reach in zip(values, centres @ axes, matrices @ axes, reaches, strict=True):
            scales = 1 + np.array([centre[1] - reach, centre[1] + reach])[:, None, None] / (source or np.inf)
            near = _within(across * scales, centre[0], reach) & _within(
                along * (scales if cone else scales**0), centre[2], reach
            )
            start, step = (points[near] - centre) @ matrix.T, rays[near] @ matrix.T
            speed = np.vecdot(step, step)
            inside = 1 - np.vecdot(start, start) + np.vecdot(start, step) ** 2 / speed
            total[view][near] += 2 * value * np.sqrt(inside.clip(0) / speed * np.vecdot(rays[near], rays[near]))
    return total.reshape(len(angles), shape[0], 2, shape[1], 2).mean((2, 4))


def _within(places, middle, reach):
    """Whether a ray comes so near on its way between two ``places``."""
    return (places.min(0) < middle + reach) & (places.max(0) > middle - reach)


def volume_of(parts, shape):
    """``(row, y, x)`` as `reconstruct` lays it out."""
    z, y, x = ((np.arange(2 * side) - 0.5) / 2 - (side - 1) / 2 for side in (shape[0], shape[1], shape[1]))
    slices = []
    for heights in z.reshape(-1, 2):
        points = np.stack(np.meshgrid(heights, -y, x, indexing="ij")[::-1], -1).astype(np.float32)
        total = np.zeros(points.shape[:3])
        for value, centre, matrix in parts:
            if abs(heights[0] - centre[2]) < 1 + np.linalg.norm(np.linalg.inv(matrix)[2]):
                total += value * (np.square((points - centre) @ matrix.T).sum(-1) < 1)
        slices.append(total.reshape(2, shape[1], 2, shape[1], 2).mean((0, 2, 4)))
    return np.stack(slices)


def wander(rng, count, size, roughness):
    """A random walk with this rms, of which a share ``roughness`` is jitter."""
    walk = ndimage.gaussian_filter1d(np.cumsum(rng.normal(size=count)), count / 50)
    moves = np.sqrt(1 - roughness**2) * (walk - walk.mean()) / walk.std() + roughness * rng.normal(size=count)
    return size * (moves - moves.mean()) / moves.std()


def without_swing(shifts, angles):
    """Less what is only the axis and the object's place."""
    design = np.column_stack([np.ones(len(angles)), np.cos(np.deg2rad(angles)), np.sin(np.deg2rad(angles))])
    return shifts - design @ np.linalg.lstsq(design, shifts)[0]


@dataclass
class Unsteady:
    parts: list
    angles: np.ndarray
    log: np.ndarray
    shifts: np.ndarray
    lifts: np.ndarray
    tilt: float
    noise: np.ndarray

    @classmethod
    def of(cls, kind, span, rng, views=90, shape=(64, 64), drift=2.0, tilt=2.0, slip=1.5):
        """Drift, lean and slip are as large as given; some scans wander smoothly and some jump."""
        log = np.arange(views) * span / views if span >= 180 else np.linspace(-span / 2, span / 2, views)
        angles = log + wander(rng, views, slip, rng.choice([0, 0.5, 1]))
        shifts, lifts = (wander(rng, views, 1, roughness) for roughness in [rng.choice([0, 0.3, 1])] * 2)
        shifts = without_swing(shifts, angles)
        parts, noise = solid(kind, rng, shape[1] / 2), rng.standard_normal((views, *shape), np.float32)
        return cls(parts, angles, log, drift * shifts / shifts.std(), drift * lifts, tilt * rng.choice([-1, 1]), noise)

    def views(self, steady=False, snr=30, source=None):
        moves = () if steady else (self.shifts, self.lifts, self.tilt)
        clean = views_of(self.parts, self.angles, self.noise.shape[1:], *moves, source=source, cone=bool(source))
        return clean + self.noise * np.float32(np.sqrt(np.mean(clean**2)) * 10 ** (-snr / 20))
