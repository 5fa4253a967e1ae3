"""Simulated scans with the faults that real ones have."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.data import shepp_logan_phantom

from napari_tomoangle.model.geometry import Geometry, Poses
from napari_tomoangle.model.resampling import resized, to_width
from napari_tomoangle.projectors import projector
from napari_tomoangle.simulation import add_noise, mixed, shapes
from napari_tomoangle.simulation.icons import icons, render_icon

KINDS = (shapes.blob, shapes.field, shapes.porous, shapes.polygon, shapes.grey, None)


def some_object(number, rng):
    """In turn a blob, a field, a porous part, a polygon, a grey object and an icon."""
    if kind := KINDS[number % len(KINDS)]:
        return kind(rng, 128)
    icon = render_icon(icons("test")[rng.integers(len(icons("test")))], rng, 128)
    return ndimage.shift(shapes.placed(icon.astype(np.float32), 0.7), rng.uniform(-8, 8, 2), order=1)


def is_identifiable(image, angles):
    """False if a tenth of the noise-free views, centred, has a twin within 30 dB more than 20° away."""
    grid = np.arange(0, 360, 0.5)
    centred = shapes.placed(np.pad(image, 16), centred=True)
    curve = projector(Geometry.steady(grid, 160, 160))(centred).astype(float)
    chosen = np.rint(angles % 360 * 2).astype(int) % len(grid)
    distances = np.square(curve[chosen]).sum(1)[:, None] + np.square(curve).sum(1) - 2 * curve[chosen] @ curve.T
    far = np.abs((grid[chosen, None] - grid + 180) % 360 - 180) > 20
    return np.mean(np.where(far, distances, np.inf).min(1) < 10 * 1e-3 * np.mean(curve**2)) < 0.1


@dataclass
class Case:
    views: np.ndarray
    angles: np.ndarray
    genuine: np.ndarray
    image: np.ndarray


def make_case(fault, number, rng, count=300, snr=30):
    image, width, centre = some_object(number, rng), 128, 63.5
    angles = rng.uniform(0, (360, 180)[number // len(KINDS) % 2], count)
    if fault == "axis anywhere in the middle half":
        width, centre = 256, rng.uniform(64, 192)
    elif fault == "views shifted by 2 px":
        width, centre = 150, 74.5 + rng.normal(0, 2, count)
    elif fault == "centroid on the axis":
        image = shapes.placed(image, 0.85, centred=True)
    elif fault == "object a quarter of the field":
        image = ndimage.shift(shapes.placed(image, 0.25), rng.uniform(-15, 15, 2), order=1)
    elif fault == "60° range":
        angles = rng.uniform(0, 60, count) + rng.uniform(0, 360)
    elif fault == "three clusters":
        angles = (
            rng.choice(np.array([0, 60, 120]) + rng.uniform(-15, 15, 3), count)
            + rng.normal(0, 5, count)
            + rng.uniform(0, 360)
        )
    elif fault == "in order, uneven speed, ½ to 4 turns":
        angles = np.cumsum(
            np.exp(2.5 * ndimage.gaussian_filter1d(rng.normal(size=count), 8)) * rng.uniform(0.5, 1.5, count)
        )
        angles *= rng.uniform(180, 1440) / angles[-1]
    elif fault == "mirror symmetry":
        image = np.maximum(image, image[::-1])
    elif fault == "mirror symmetry, in order":
        image, angles = (
            np.maximum(image, image[::-1]),
            np.cumsum(rng.uniform(1, 3) * (1 + np.sin(np.arange(count) / 20) / 2)),
        )
    elif fault == "nearly symmetric":
        image = (
            np.maximum(image, image[::-1]) * np.linspace(0.85, 1, 128)[:, None]
            if number % 2
            else resized(shepp_logan_phantom(), 128)
        )
    elif fault == "rotational symmetry":
        folds, part = rng.integers(2, 6), image * (np.hypot(*(np.indices((128, 128)) - [[[63.5]], [[88]]])) < 28)
        image = np.max([ndimage.rotate(part, 360 * turn / folds, reshape=False, order=1) for turn in range(folds)], 0)
    elif fault == "leaves the field":
        width = int(rng.integers(55, 100))
        centre = (width - 1) / 2
    views, genuine = (
        projector(Geometry(Poses(angles, np.zeros(count) + centre), 128, width, 0.0))(image),
        np.ones(count, bool),
    )

    def foreign():
        return projector(Geometry.steady(rng.uniform(0, 360, 1), 128, width))(mixed(rng))[0]

    if fault == "5 % blank, saturated or foreign":
        genuine, mass, top = rng.random(count) > 0.05, views[0].sum(), views.max()
        for view in np.flatnonzero(~genuine):
            other = foreign()
            views[view] = (0, top, other, other * mass / other.sum())[rng.integers(4)]
    elif fault == "every view of another object":
        views = np.stack([foreign() for _ in angles])
    elif fault == "hardening, gain drift, stripes":
        views = views * (1 - rng.uniform(0.05, 0.2) * views / views.max()) * rng.normal(1, 0.03, (count, 1))
        views += rng.normal(0, 0.005 * views.max(), width)
    elif fault.startswith("width "):
        views = to_width(views, int(fault.split()[1]))
    return Case(add_noise(views, snr, rng), angles, genuine, image)


def bent(prototype, rng):
    """Another part of the prototype's family: bent by 2 px in 128 along each axis (rms), and rescaled by up to 10 %.

    The bends are sums of plane waves, so that this shares nothing with the augmentation that training uses.
    """
    size = len(prototype)
    places = np.indices(prototype.shape) - (size - 1) / 2
    frequencies, headings, phases = rng.uniform(0.4, 2.5, (2, 8)), *rng.uniform(0, 2 * np.pi, (2, 2, 8))
    along = np.tensordot(np.stack([np.cos(headings), np.sin(headings)], -1), places, 1)
    bends = np.cos(2 * np.pi * frequencies[..., None, None] * along / size + phases[..., None, None]).sum(1)
    bends = (bends - bends.mean((1, 2), keepdims=True)) / bends.std((1, 2), keepdims=True) * 2 * size / 128
    source = places / rng.uniform(0.9, 1.1) + bends + (size - 1) / 2
    return ndimage.map_coordinates(prototype, source, order=1) * (np.hypot(*places) < size / 2)


def uneven_subset(angles, rng):
    """A shuffled two thirds of the views, three times as dense at some angles as at others."""
    density = 2 + np.sin(np.deg2rad(2 * angles) + rng.uniform(0, 2 * np.pi))
    return rng.permutation(rng.choice(len(angles), 2 * len(angles) // 3, replace=False, p=density / density.sum()))


def is_right(median, percentile_90):
    """With half the views mirrored, the median alone can still be tiny."""
    return (median <= 2) & (percentile_90 <= 10)
