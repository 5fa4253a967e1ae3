"""The rotation axis of a scan with known angles: measured where the views allow it, and else found by trial."""

import numpy as np

from ..measures.axis import measured_axis
from ..measures.noise import quiet_noise
from ..measures.rows import by_interest
from ..measures.statistics import SIGNIFICANT, refined_minimum, some_views
from ..measures.support import dips_below_zero
from ..model.circle import HALF_TURN, Gaps
from ..model.geometry import Geometry
from ..model.resampling import to_width
from ..projectors import projector
from ..projectors.protocol import UNBOUNDED
from ..reconstruction.momentum import momentum_image
from ..runtime.progress import Progress, Update, silent
from ..runtime.threads import thread_map

PRECISE = 0.25  # columns of error that do not show in a slice
ROUGH = 0.7  # columns of error from which trials do better
FEWEST_VIEWS = 8  # for trials; fewer fit an image about any axis
MOST_VIEWS, SWEEPS = 48, 20  # of each trial image
RELAXATION, SMOOTHING = 6, 0.008  # per sweep; more smoothing favours whichever axis blurs the image
WIDTHS = (48, 96, 192)  # columns: the first pass tries every axis, and each later one those nearby
NEARBY = np.arange(-2, 2.1, 0.5)
ROOM = 1.5  # times the field: an image that holds much of a truncated object
CLEARLY_BETTER = 0.85  # of another axis's misfit


def estimate_centre(sinograms: np.ndarray, angles: np.ndarray, progress: Progress = silent) -> float | None:
    """From ``(band, view, column)``. The middle if the axis is found about there; None if the views cannot tell."""
    middle = (sinograms.shape[2] - 1) / 2
    found = measured_axis(sinograms, angles)
    if len(angles) >= FEWEST_VIEWS and (found is None or (found.error > ROUGH and not found.whole_object)):
        tried = _by_trial(sinograms[by_interest(sinograms)[0]], angles, progress)
        if tried is not None:
            return tried
    if found is None:
        return None
    # Over a short arc, a wrong axis only displaces a whole object; the middle is then the best place for it.
    if abs(found.column - middle) > (SIGNIFICANT if found.whole_object else 1) * found.error:
        return found.column
    return middle if found.error <= ROUGH else None


def _by_trial(sinogram: np.ndarray, angles: np.ndarray, progress: Progress) -> float | None:
    """The axis about which a smooth image explains the views best, coarse to fine."""
    views = Gaps.of(angles, 2 * HALF_TURN).order[some_views(np.arange(len(angles)), MOST_VIEWS)]
    sinogram, angles, width = sinogram[views] * np.sign(sinogram.sum() or 1), angles[views], sinogram.shape[1]
    signed = dips_below_zero(sinogram, quiet_noise(sinogram))
    middle = (width - 1) / 2
    offset: float | None = None
    for done, columns in enumerate(sorted({min(width, columns) for columns in WIDTHS})):
        pitch, coarse = width / columns, to_width(sinogram, columns).astype(np.float32)
        trials = np.arange(2 - columns // 2, columns // 2 - 1.0) if offset is None else offset / pitch + NEARBY

        def misfit(trial: float, coarse: np.ndarray = coarse, done: int = done) -> float:
            progress(Update("Finding the axis", done / len(WIDTHS)))
            return _misfit(coarse, angles, trial, -UNBOUNDED if signed else 0.0)

        misfits = np.array(thread_map(misfit, trials))
        offset = pitch * float(np.interp(refined_minimum(misfits), np.arange(len(trials)), trials))
    assert offset is not None
    if misfits.min() < CLEARLY_BETTER * misfit(0):
        return float(np.clip(middle + offset, 0, width - 1))
    if abs(offset) < NEARBY[-1] * pitch and misfits.min() < CLEARLY_BETTER * misfits.max():
        return middle + offset * (abs(offset) > PRECISE * pitch)
    return None


def _misfit(sinogram: np.ndarray, angles: np.ndarray, offset: float, lower: float) -> float:
    """For the axis ``offset`` columns from the middle."""
    width = sinogram.shape[1]
    size = 2 * round(ROOM * (width / 2 + abs(offset)))
    operator = projector(Geometry.steady(angles, size, width, (width - 1) / 2 + offset))
    smoothing = SMOOTHING * float(np.abs(sinogram).max()) / width
    image = momentum_image(operator, sinogram, SWEEPS, min(1, RELAXATION / len(angles)), smoothing, lower)
    return float(np.square(operator(image) - sinogram).sum())
