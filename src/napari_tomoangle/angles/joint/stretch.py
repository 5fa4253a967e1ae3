"""The scale of a short range of angles.

Over a short range, stretching all angles by a tenth leaves the views nearly as consistent as before,
and only the curve's prior decides. An object of one material tells more: at the right scale its image has the
fewest grey levels.
"""

import numpy as np
from scipy.special import softmax

from ...measures.statistics import SIGNIFICANT
from ...model.circle import HALF_TURN, SHORT, Arc, wrapped
from ...model.geometry import Geometry
from ...model.resampling import resample
from ...projectors import projector
from ...reconstruction.momentum import momentum_image
from ...runtime.progress import Progress, Update
from ...runtime.threads import thread_map

SHORTEST = 20  # degrees; a shorter arc makes no image
SIZE, GROUPS, SWEEPS = 64, 24, 200  # of each trial image; views are averaged in groups
LOG_FACTORS = np.arange(-10, 5) * 0.058  # the prior mostly errs towards too long an arc
FEWEST_VIEWS = 50  # with fewer, the empty range may be chance
FRAME = 2.2  # object radii across the trial image
WIDEST_GROUP, WIDEST_STEP = 3.5, 5  # degrees: more would blur a group; a gap counts as no more than this
RELAXATION, SMOOTHING = 3, 4e-4  # per sweep; light, so that the data decides the grey levels
TRUST = 20  # log evidence for each e-fold less greyness


def best_stretch(
    sinogram: np.ndarray, centroids: np.ndarray, radius: float, angles: np.ndarray, doubt: float, progress: Progress
) -> tuple[float, float] | None:
    """The factor by which to stretch ``angles`` about their arc's middle, and its relative error.

    doubt: that error so far. The result is None unless many views leave a wide range empty.
    """
    arc = Arc.of(angles)
    if not SHORTEST < arc.length < SHORT or len(angles) < FEWEST_VIEWS:
        return None
    views, offsets = resample(sinogram, SIZE, centroids, FRAME * radius), arc.offsets(angles)
    behind = np.abs(wrapped(angles - arc.middle)) > HALF_TURN / 2
    views[behind] = views[behind, ::-1]
    order = np.argsort(offsets)
    along = np.cumsum(np.diff(offsets[order], prepend=offsets.min()).clip(0, WIDEST_STEP))
    groups = np.split(order, np.flatnonzero(np.diff(along // min(along[-1] / GROUPS + 1e-6, WIDEST_GROUP))) + 1)
    views, offsets = (np.stack([values[group].mean(0) for group in groups]) for values in (views, offsets))

    def trial(log_factor: float) -> float:
        progress(Update("Finding the scale of the angles", 0))
        return _greyness(Geometry.steady(offsets * np.exp(log_factor), SIZE, SIZE), views)

    places = np.linspace(LOG_FACTORS[0], LOG_FACTORS[-1], 600)
    likelihood = -TRUST * np.interp(places, LOG_FACTORS, np.log(thread_map(trial, LOG_FACTORS)))

    def estimated(spread: float) -> tuple[float, float]:
        chances = softmax(likelihood - 0.5 * (places / spread) ** 2)
        mean = float(chances @ places)
        return mean, float(np.sqrt(chances @ (places - mean) ** 2))

    (best, error), (alone, its_error) = estimated(max(doubt, places[1] - places[0])), estimated(LOG_FACTORS[-1])
    if abs(alone) > SIGNIFICANT * np.hypot(its_error, doubt):  # the two disagree, so either may be wrong
        error = max(error, abs(alone - best) / 2)
    return float(np.exp(best)), error


def _greyness(geometry: Geometry, views: np.ndarray) -> float:
    """The relative variance of the non-negative image's values, weighted by themselves; 0 for one material."""
    relaxation, smoothing = RELAXATION / len(views), SMOOTHING * float(views.max()) / SIZE
    image = momentum_image(projector(geometry), views, SWEEPS, relaxation, smoothing)
    first, second, third = (np.sum(image.clip(0) ** power, dtype=float) for power in (1, 2, 3))
    return float(first * third / max(second**2, 1e-30) - 1) + 1e-6
