"""The rotation axis of a scan with known angles: measured where the views allow it, and else found by trial."""

from functools import partial

import numpy as np

from ..measures.axis import measured_axis
from ..measures.rows import by_interest
from ..measures.statistics import SIGNIFICANT, refined_minimum, some_views
from ..model.circle import HALF_TURN, Gaps
from ..model.geometry import Geometry
from ..model.resampling import to_width
from ..projectors import projector
from ..reconstruction.total_variation import TotalVariation
from ..runtime.progress import Progress, Update, silent
from ..runtime.threads import thread_map

PRECISE = 0.5  # columns of error, up to which a measurement needs no trial
FEWEST_VIEWS_FOR_TRIALS = 8  # fewer fit an image about any axis
TRIAL_VIEWS, TRIAL_SWEEPS = 48, 12
TRIAL_WIDTHS = (32, 64, 128, 256)  # columns: the first pass tries every axis, and each later one those nearby
NEARBY = np.arange(-2, 2.1, 0.5)
ROOM = 1.5  # of the field: an image that holds much of a truncated object
SMOOTHING = 0.002
CLEARLY_BETTER = 0.8  # of the middle's misfit


def estimate_centre(sinograms: np.ndarray, angles: np.ndarray, progress: Progress = silent) -> float | None:
    """From ``(band, view, column)``. The middle if the axis is found about there; None if the views cannot tell."""
    middle = (sinograms.shape[2] - 1) / 2
    found = measured_axis(sinograms, angles)
    if found is not None and (found.error <= PRECISE or abs(found.column - middle) > SIGNIFICANT * found.error):
        return found.column if abs(found.column - middle) > SIGNIFICANT * found.error else middle
    if found is not None or len(angles) < FEWEST_VIEWS_FOR_TRIALS:
        return None
    return _by_trial(sinograms[by_interest(sinograms)[0]], angles, progress)


def _by_trial(sinogram: np.ndarray, angles: np.ndarray, progress: Progress) -> float | None:
    """The axis about which a smooth image explains the views best, coarse to fine."""
    views = Gaps.of(angles, 2 * HALF_TURN).order[some_views(np.arange(len(angles)), TRIAL_VIEWS)]
    sinogram, angles, width = sinogram[views], angles[views], sinogram.shape[1]
    centre = middle = (width - 1) / 2
    for number, columns in enumerate(sorted({min(width, columns) for columns in TRIAL_WIDTHS})):
        progress(Update("Finding the axis", number / len(TRIAL_WIDTHS)))
        pitch, coarse = width / columns, to_width(sinogram, columns)
        misfit = partial(_misfit, coarse, angles)
        here = (centre - middle) / pitch + (columns - 1) / 2
        trials = here + (NEARBY if number else np.arange(-(columns // 4), columns // 4 + 1))
        misfits = np.array(thread_map(misfit, trials))
        centre = (
            np.interp(refined_minimum(misfits), np.arange(len(trials)), trials) - (columns - 1) / 2
        ) * pitch + middle
    if misfits.min() < CLEARLY_BETTER * misfit((columns - 1) / 2):
        return float(centre)
    return middle if misfits.min() < CLEARLY_BETTER * misfits.max() else None


def _misfit(sinogram: np.ndarray, angles: np.ndarray, centre: float) -> float:
    width = sinogram.shape[1]
    operator = projector(Geometry.steady(angles, 2 * round(ROOM * width / 2), width, centre))
    image = operator.put(np.zeros(operator.image_shape))
    variation, weight = TotalVariation(image), SMOOTHING * float(np.abs(sinogram).max()) / width
    for _ in range(TRIAL_SWEEPS):
        operator.correct(image, sinogram, operator.scattered_order, 0.7)
        for _ in range(3):
            variation.smooth(image, weight)
    return float(np.square(np.diff(operator(image) - sinogram)).sum())
