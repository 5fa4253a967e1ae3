"""The scale of a short range of angles.

Over a short range, stretching all angles by a tenth leaves the views nearly as consistent as before,
and only the curve's prior decides. An object of one material tells more: at the right scale its image has the
fewest grey levels.
"""

from dataclasses import dataclass

import numpy as np

from ..metrics import wrapped
from ..progress import Progress, Update
from ..radon import Geometry, Projector
from ..reconstruction.sart import scattered_order
from ..reconstruction.total_variation import TotalVariation
from ..resampling import resample
from ..threads import thread_map

SHORT = 145.0  # degrees
SIZE, GROUPS, SWEEPS = 64, 24, 200
LOG_FACTORS = np.arange(-8, 4) * 0.058
ONE_MATERIAL = 0.1  # the most `_greyness` of such an object


@dataclass(frozen=True)
class Arc:
    """The range of directions that views cover, in degrees. ``error`` is the relative error of its scale."""

    middle: float
    length: float
    inner_gap: float
    error: float

    @classmethod
    def of(cls, angles: np.ndarray) -> "Arc":
        folded = np.sort(angles % 180)
        gaps = np.diff(folded, append=folded[0] + 180)
        length = 180 - gaps.max()
        error = float(np.interp(length, [60, 90, 120, 170], [0.09, 0.03, 0.02, 0]))
        return cls(folded[gaps.argmax()] - length / 2, length, np.sort(gaps)[-2], error)

    def offsets(self, angles: np.ndarray) -> np.ndarray:
        return wrapped(angles - self.middle, 180)


def best_stretch(
    sinogram: np.ndarray, centroids: np.ndarray, radius: float, angles: np.ndarray, progress: Progress
) -> tuple[float, float] | None:
    """The factor by which to stretch ``angles`` about their arc's middle, and the share of the doubt that is left.

    None unless many views leave a wide range of directions empty.
    """
    arc = Arc.of(angles)
    if not 20 < arc.length < SHORT or len(angles) < 50:
        return None
    views, offsets = resample(sinogram, SIZE, centroids, 2.2 * radius), arc.offsets(angles)
    behind = np.abs(wrapped(angles - arc.middle)) > 90
    views[behind] = views[behind, ::-1]
    order = np.argsort(offsets)
    along = np.cumsum(np.diff(offsets[order], prepend=offsets.min()).clip(0, 5))
    groups = np.split(order, np.flatnonzero(np.diff(along // min(along[-1] / GROUPS + 1e-6, 3.5))) + 1)
    reach = min(1.0, (90 / arc.length) ** 2)  # the longer the arc, the less doubt there is of its scale
    views, offsets = (np.stack([values[group].mean(0) for group in groups]) for values in (views, offsets))

    def trial(log_factor: float) -> float:
        progress(Update("Finding the scale of the angles", 0))
        return _greyness(Projector(Geometry(offsets * np.exp(reach * log_factor), SIZE, SIZE)), views)

    greyness = np.array(thread_map(trial, LOG_FACTORS))
    cost = np.log(greyness) + 1.3 * LOG_FACTORS**2  # the second term is the curve's prior
    best = int(np.clip(cost.argmin(), 1, len(cost) - 2))
    before, here, after = cost[best - 1 : best + 2]
    between = np.clip(0.5 * (before - after) / max(before - 2 * here + after, 1e-9), -1, 1)
    factor = float(np.exp(reach * np.interp(best + between, np.arange(len(cost)), LOG_FACTORS)))
    return factor, 0.35 if greyness.min() < ONE_MATERIAL else 0.8


def _greyness(projector: Projector, views: np.ndarray) -> float:
    """The relative variance of the non-negative image's values, weighted by themselves; 0 for one material."""
    image = np.zeros(projector.image_shape, np.float32)
    variation, previous, order = TotalVariation(image), image.copy(), scattered_order(projector.geometry)
    for sweep in range(SWEEPS):
        image, previous = image + np.float32(min(0.95, sweep / (sweep + 3))) * (image - previous), image
        projector.correct(image, views, order, 3 / len(views), 0)
        variation.smooth(image, 4e-4 * float(views.max()) / SIZE)
    first, second, third = (np.sum(image.clip(0) ** power, dtype=float) for power in (1, 2, 3))
    return float(first * third / max(second**2, 1e-30) - 1) + 1e-6
