"""Simulated scans of what people really scan, projected exactly or from a finer grid."""

import numpy as np
from scipy import ndimage

from napari_tomoangle.simulation import add_noise

from . import phantoms, solids
from .cases import Case, some_object

REAL = (
    "machine part with a flaw",
    "faint object in a capillary",
    "arc of 70° to 150°",
    "tilt series of a particle",
    "undeclared fan",
    "strong hardening",
    "stack that leans and drifts",
    "tumbling",
)


def line_integrals(image, angles, width, source=None):
    """Through ``image``, which spans the detector whatever its size; ``source`` is a fan's distance in columns."""
    scale, places = len(image) / width, (np.arange(2 * width) - 0.5) / 2 - (width - 1) / 2
    slant = np.arctan(places / source) if source else 0 * places
    places, along = source * np.sin(slant) if source else places, np.arange(width) - (width - 1) / 2
    views = []
    for radians in np.deg2rad(angles):
        points = (places[:, None] + 1j * along) * np.exp(1j * (radians - slant))[:, None] * scale
        views.append(
            ndimage.map_coordinates(image, (len(image) - 1) / 2 + np.array([-points.imag, points.real]), order=1).sum(1)
        )
    return np.reshape(views, (len(angles), width, 2)).mean(2)


def machine_part(number, rng, size=256):
    """In turn a gear, a nut, a flange and a ratchet, each with one pore or chip."""
    points = (np.arange(size) - (size - 1) / 2) / (size / 2)
    points = points + 1j * points[:, None] - complex(*rng.uniform(-0.1, 0.1, 2)) * (rng.random() < 0.5)
    radii, headings = np.abs(points), np.angle(points) + rng.uniform(0, 7)
    folds = rng.integers(*((7, 17), (4, 9), (3, 7), (5, 10))[number % 4])
    phases = headings * folds / (2 * np.pi) % 1
    part = (
        radii < 0.66 + 0.07 * np.sign(phases - 0.5),
        radii * np.cos((phases - 0.5) * 2 * np.pi / folds) < 0.56,
        (radii < 0.75) & (np.abs(radii * np.exp(2j * np.pi * (phases - 0.5) / folds) - 0.58) > 0.09),
        radii < 0.58 + 0.17 * phases,
    )[number % 4] & (radii > rng.uniform(0.1, 0.22))
    flaw = rng.uniform(0.3, 0.5) * np.exp(1j * rng.uniform(0, 7))
    return (part & (np.abs(points - flaw) > rng.uniform(0.04, 0.09))).astype(np.float32)


def real_case(kind, number, rng):
    count, snr = int(rng.choice([90, 150, 240])), rng.choice([25, 30, 40])
    span, ordered = rng.choice([180, 360]), number % 3 == 2
    if kind in ("arc of 70° to 150°", "tilt series of a particle"):
        span, count = rng.uniform(70, 150), int(rng.choice([50, 70, 120]))
    angles = np.cumsum(rng.uniform(0.7, 1.3, count)) * span / count if ordered else rng.uniform(0, span, count)
    angles += rng.uniform(0, 360)
    if kind == "machine part with a flaw":
        views = line_integrals(machine_part(number, rng), angles, 112)
    elif kind == "faint object in a capillary":
        (x, y), outer, faint = rng.uniform(-6, 6, 2) * (number % 2), rng.uniform(42, 52), rng.uniform(0.05, 0.3)
        inside = [
            (faint * value, at + x, up + y, *rest)
            for value, at, up, *rest in phantoms.inclusions(rng, 36, 4, (0.5, 1.5), (0.1, 0.25))
        ]
        bore = outer - rng.uniform(3, 9)
        views = phantoms.projections([(1, x, y, outer, outer, 0), (-0.8, x, y, bore, bore, 0), *inside], angles, 128)
    elif kind in ("tilt series of a particle", "stack that leans and drifts", "tumbling"):
        parts, moves = solids.solid(solids.SOLIDS[number % 2], rng, 32), {}
        if kind == "stack that leans and drifts":
            moves = {name: solids.wander(rng, count, 2, 0.3) for name in ("shifts", "lifts")} | {
                "tilt": rng.uniform(-8, 8)
            }
        elif kind == "tumbling":
            moves = {"nods": solids.wander(rng, count, rng.uniform(3, 40), rng.choice([0, 1]))}
        views = solids.views_of(parts, angles, (64, 64), **moves)
    else:
        source = 56 / np.tan(np.deg2rad(rng.uniform(3, 18))) if kind == "undeclared fan" else None
        views = line_integrals(np.pad(some_object(number, rng), 6), angles, 112, source)
        if kind == "strong hardening":  # two energies
            soft = rng.uniform(2, 8) / views.max()
            views = -np.log(0.6 * np.exp(-soft * views) + 0.4 * np.exp(-soft * views / 3))
    return Case(add_noise(views.astype(np.float32), snr, rng), angles, np.ones(count, bool), None)
