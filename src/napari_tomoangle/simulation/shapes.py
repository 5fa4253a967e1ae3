"""Random objects: ``(size, size)`` float32 images in [0, 1] that lie inside the inscribed circle."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import ndimage

Shape = Callable[[np.random.Generator, int], np.ndarray]


@lru_cache(maxsize=8)
def _coordinates(size: int) -> tuple[np.ndarray, np.ndarray]:
    """x (a row) and y (a column) in units of the inscribed circle's radius."""
    axis = ((np.arange(size) - (size - 1) / 2) / (size / 2)).astype(np.float32)
    return axis[None, :], -axis[:, None]


def _smooth_noise(rng: np.random.Generator, size: int, sigma: float) -> np.ndarray:
    """Unit-variance noise, smoothed by a Gaussian of ``sigma`` px at a size of 128."""
    white = rng.standard_normal((size, size), np.float32)
    smooth = ndimage.gaussian_filter(white, sigma * size / 128)
    return (smooth - smooth.mean()) / smooth.std()


def _star(rng: np.random.Generator, size: int, outline: np.ndarray) -> np.ndarray:
    """The region within the radii ``outline``, given evenly over a turn, around a point near the middle."""
    x, y = _coordinates(size)
    middle_x, middle_y = (float(value) for value in rng.uniform(-0.15, 0.15, 2))
    reach = rng.uniform(0.8, 1.0) * (1 - np.hypot(middle_x, middle_y))
    x, y = x - middle_x, y - middle_y
    direction = np.rint(np.arctan2(y, x) * (len(outline) / (2 * np.pi))).astype(int) % len(outline)
    return (x**2 + y**2 < (outline * reach / outline.max())[direction] ** 2).astype(np.float32)


def _directions(size: int) -> np.ndarray:
    return np.linspace(0, 2 * np.pi, 8 * size, endpoint=False)


def blob(rng: np.random.Generator, size: int = 128) -> np.ndarray:
    """A smooth outline with two to six lobes."""
    lobes = np.arange(2, 7)[:, None]
    amplitudes = np.abs(rng.standard_normal((5, 1))) * 0.45 / lobes
    waves = amplitudes * np.cos(lobes * _directions(size) + rng.uniform(0, 2 * np.pi, (5, 1)))
    return _star(rng, size, np.exp(waves.sum(0)))


def field(rng: np.random.Generator, size: int = 128, grain: tuple[float, float] = (7, 14)) -> np.ndarray:
    """Thresholded smooth noise: several pieces, with bays and holes."""
    x, y = _coordinates(size)
    radius_squared = x**2 + y**2
    level = _smooth_noise(rng, size, rng.uniform(*grain)) + 0.5 - 4 * radius_squared**3
    return ((level > 0) & (radius_squared < 1)).astype(np.float32)


def polygon(rng: np.random.Generator, size: int = 128) -> np.ndarray:
    """Three to nine corners, not always convex."""
    count = rng.integers(3, 10)
    corners = (np.arange(count) + rng.uniform(-0.2, 0.2, count)) * 2 * np.pi / count
    radii = rng.uniform(0.45, 1, count)
    directions = _directions(size)
    before = (np.searchsorted(corners, directions, side="right") - 1) % count
    before[directions >= corners[0] + 2 * np.pi] = 0
    after = (before + 1) % count
    sweep = radii[before] * np.sin(directions - corners[before]) + radii[after] * np.sin(corners[after] - directions)
    outline = radii[before] * radii[after] * np.sin(corners[after] - corners[before]) / sweep
    return _star(rng, size, np.roll(outline, rng.integers(len(outline))))


def porous(rng: np.random.Generator, size: int = 128) -> np.ndarray:
    """A blob or polygon with holes."""
    body = (blob if rng.random() < 0.5 else polygon)(rng, size)
    drilled = body * (_smooth_noise(rng, size, rng.uniform(3, 8)) < rng.uniform(0.5, 1.3))
    return drilled if drilled.sum() > 0.3 * body.sum() else body


def perforated(rng: np.random.Generator, size: int = 128) -> np.ndarray:
    """A round rod with drilled holes, pores or cells."""
    (x, y), kind, squash = _coordinates(size), rng.integers(3), rng.choice([1, rng.uniform(0.75, 1)])
    turn = rng.uniform(0, np.pi)
    radii = np.hypot(x * np.cos(turn) + y * np.sin(turn), (y * np.cos(turn) - x * np.sin(turn)) / squash)
    radii /= rng.uniform(0.8, 0.98)
    places = x + 1j * y - rng.uniform(-0.7, 0.7, (rng.integers(3, 16), 1, 1, 2)) @ [1, 1j]
    if kind == 0:
        places *= np.exp(1j * (turn + rng.choice([0.3, 3]) * rng.standard_normal((len(places), 1, 1))))
        lengths = np.hypot(places.real, places.imag * rng.choice([1, rng.uniform(1, 2.5)]))
        holes = (lengths < rng.uniform(0.06, 0.22, (len(places), 1, 1))).any(0)
    elif kind == 1:
        holes = _smooth_noise(rng, size, rng.uniform(3, 9)) > rng.uniform(0.2, 1.3)
    else:
        nearest, second = np.sort(np.abs(places), 0)[:2]
        holes = ndimage.gaussian_filter(1.0 * (second - nearest > rng.uniform(0.06, 0.2)), size / 64) > 0.5
    return ((radii < 1) & ~(holes & (radii < rng.uniform(0.75, 0.95)))).astype(np.float32)


def grey(rng: np.random.Generator, size: int = 128) -> np.ndarray:
    """A blob or field whose density varies."""
    body = (blob if rng.random() < 0.5 else field)(rng, size)
    return body * np.clip(0.6 + 0.3 * _smooth_noise(rng, size, rng.uniform(4, 12)), 0.1, 1)


def placed(image: np.ndarray, scale: float = 1.0, centred: bool = False) -> np.ndarray:
    """The image rescaled about the axis, and if asked with its centroid moved onto the axis."""
    middle = (np.array(image.shape) - 1) / 2
    pivot = np.array(ndimage.center_of_mass(image)) if centred else middle
    return ndimage.affine_transform(image, np.eye(2) / scale, pivot - middle / scale, order=1)


def mixed(rng: np.random.Generator, size: int = 128) -> np.ndarray:
    """The broad mix that shipped models train on: every kind, fine detail, small and centred objects."""
    kinds: list[Shape] = [blob, field, polygon, porous, grey, lambda rng, size: field(rng, size, (3, 7))]
    image = kinds[rng.choice(len(kinds), p=[0.3, 0.34, 0.09, 0.09, 0.09, 0.09])](rng, size)
    if rng.random() < 0.15:
        return placed(image, rng.uniform(0.4, 0.85), centred=rng.random() < 0.5)
    return image


def family_member(
    prototype: np.ndarray, rng: np.random.Generator, bend: float = 2**0.5, grain: float = 16
) -> np.ndarray:
    """Another part of the prototype's kind: warped, and up to 10 % smaller or larger.

    bend, grain: the warp along each axis (rms) and its smoothness, in pixels at a size of 128.
    """
    size = len(prototype)
    middle = (size - 1) / 2
    warp = np.stack([_smooth_noise(rng, size, grain) for _ in range(2)]) * (bend * size / 128)
    source = (np.indices(prototype.shape) - middle) / rng.uniform(0.9, 1.1) + middle + warp
    x, y = _coordinates(size)
    return ndimage.map_coordinates(prototype, source, order=1) * (x**2 + y**2 < 1)


SHAPES: dict[str, Shape] = {
    "blob": blob,
    "field": field,
    "polygon": polygon,
    "porous": porous,
    "grey": grey,
    "mixed": mixed,
}


def make_shape(kind: str, seed: int = 0, size: int = 128) -> np.ndarray:
    """The generated object of one of the `SHAPES`."""
    if kind not in SHAPES:
        raise ValueError(f"shape={kind!r} is not one of {', '.join(SHAPES)}.")
    if size < 16:
        raise ValueError(f"size={size} is too small for a generated shape; use 16 or more.")
    return SHAPES[kind](np.random.default_rng(seed), size)
