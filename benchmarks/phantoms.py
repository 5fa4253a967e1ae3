"""Objects made of ellipses, with their exact projections, which owe nothing to the package's projector."""

import numpy as np

KINDS = ("part", "signed", "negative", "tube", "touching tube", "beads", "wire", "plate", "interior", "long", "offset")
WIDER_THAN_THE_DETECTOR = ("touching tube", "interior")


def projections(ellipses, angles, width, centre=None):
    """``(view, column)`` from rows of (value, x, y, a, b, turn); each pixel is the mean of three rays."""
    places = (np.arange(3 * width) - 1) / 3 - ((width - 1) / 2 if centre is None else centre)
    radians, total = np.deg2rad(angles)[:, None], np.zeros((len(angles), 3 * width))
    for value, x, y, a, b, turn in ellipses:
        squared = (a * np.cos(radians - turn)) ** 2 + (b * np.sin(radians - turn)) ** 2
        offsets = places - x * np.cos(radians) - y * np.sin(radians)
        total += 2 * value * a * b / squared * np.sqrt(np.maximum(squared - offsets**2, 0))
    return total.reshape(len(angles), width, 3).mean(2)


def picture(ellipses, size):
    places = (np.arange(3 * size) - 1) / 3 - (size - 1) / 2
    total = np.zeros((3 * size, 3 * size))
    for value, x, y, a, b, turn in ellipses:
        turned = (places - x + 1j * (-places[:, None] - y)) * np.exp(-1j * turn)
        total += value * ((turned.real / a) ** 2 + (turned.imag / b) ** 2 < 1)
    return total.reshape(size, 3, size, 3).mean((1, 3))


def error(image, truth, radius=np.inf):
    """Relative, within ``radius`` of the axis."""
    inside = np.hypot(*(np.indices(truth.shape) - (len(truth) - 1) / 2)) < radius
    return np.linalg.norm((image - truth)[inside]) / np.linalg.norm(truth[inside])


def inclusions(rng, radius, count, values=(-0.7, 1.5), sizes=(0.06, 0.2)):
    """Side by side around a ring, so that they never overlap."""
    headings = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.3, count)) / count + rng.uniform(0, 7)
    places = radius * rng.uniform(0.45, 0.75, count) * np.exp(1j * headings)
    sizes = np.minimum(sizes, 1 / count)
    return [
        (rng.uniform(*values), at.real, at.imag, *radius * rng.uniform(*sizes, 2), rng.uniform(0, 3)) for at in places
    ]


def ellipses_of(kind, rng, radius):
    """An object of one of the `KINDS`, for a field of this radius."""
    body = radius * rng.uniform(0.55, 0.8)
    x, y = rng.uniform(-0.07, 0.07, 2) * radius
    part = [(1, x, y, body, body * rng.uniform(0.85, 1), rng.uniform(0, 3)), *inclusions(rng, 0.75 * body, 4)]
    if kind == "signed":
        return (
            [*part[:1], *inclusions(rng, 0.8 * body, 3, (-3, -1.5), (0.15, 0.25))]
            if rng.random() < 0.5
            else [(sign, sign * body / 2, y, body / 2.5, body / 2.5, 0) for sign in (1, -1)]
        )
    if kind == "negative":
        return [(-value, *rest) for value, *rest in part]
    if kind in ("tube", "touching tube"):
        outer, wall = radius * (0.88 if kind == "tube" else rng.uniform(0.99, 1.04)), rng.uniform(1, 0.15 * radius)
        return [
            (1, 0, 0, outer, outer, 0),
            (-1, 0, 0, outer - wall, outer - wall, 0),
            *inclusions(rng, body, 3, (0.2, 1)),
        ]
    if kind == "beads":
        return inclusions(rng, radius, rng.integers(1, 9), (1, 2), np.array([0.6, 3]) / radius)
    if kind == "wire":
        return [*part, (rng.uniform(5, 40), 0, 0, *[rng.uniform(0.4, 1.5)] * 2, 0)]
    if kind == "plate":
        return [(1, x, y, body, rng.uniform(0.5, 3), rng.uniform(0, 3))]
    if kind == "long":
        return [
            (1, x, y, radius * rng.uniform(1.1, 1.8), 0.4 * radius, rng.uniform(0, 3)),
            *inclusions(rng, 0.35 * radius, 3),
        ]
    if kind == "interior":
        wide = radius * rng.uniform(1.15, 2.6)
        return [
            (1, x, y, wide, wide * rng.uniform(0.95, 1), rng.uniform(0, 3)),
            *inclusions(rng, 0.9 * wide, 7),
            *inclusions(rng, 0.5 * radius, 3, (0.3, 1)),
        ]
    return part


def random_scan(kind, rng):
    """Ellipses, angles, the detector's width and the axis."""
    width, views = int(rng.choice([64, 97, 128, 200])), int(rng.choice([30, 60, 120, 240]))
    span = 360 if kind == "offset" else rng.choice([180, 360])
    angles = np.arange(views) * span / views if rng.random() < 0.7 else np.sort(rng.uniform(0, span, views))
    centre = (width - 1) / 2 + rng.uniform(-0.08, 0.08) * width * (rng.random() < 0.7)
    radius = min(centre, width - 1 - centre)
    if kind == "offset":
        radius = width * rng.uniform(0.75, 0.92)
        centre = rng.choice([radius, width - 1 - radius])
    return ellipses_of(kind, rng, radius), angles, width, centre


def in_a_stack(sinogram, rng, angles, centre):
    """Between empty rows and a stage that is wider than the field; and the rows that hold the object."""
    width, (empty, rows, stage) = sinogram.shape[1], rng.integers([0, 1, 0], [12, 10, 8])
    radius = width * rng.uniform(0.7, 4)
    plinth = projections([(1, 0, 0, radius, radius, 0)], angles, width, centre)
    plinth *= rng.uniform(0.3, 2) * np.abs(sinogram).max() / plinth.max()
    parts = [0 * sinogram] * empty + [sinogram * rng.uniform(0.6, 1) for _ in range(rows)] + [plinth] * stage
    return np.stack(parts, 1), slice(empty, empty + rows)
