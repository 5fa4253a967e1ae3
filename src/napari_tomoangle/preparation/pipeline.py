"""The steps from a raw array to line integrals, in order. Files, arrays and layers all come this way."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..measures.rows import band_means, by_interest, liveliest_row
from ..model.limits import FEWEST_COLUMNS
from ..model.scan import Scan, Transposition
from ..runtime.slabs import rows_per_slab
from .air import find_air, has_air_at_zero, whole_lines
from .background import Background, OpenBeam
from .counts import Logarithm, mean_frame
from .gaps import Interpolation, Padding, fill_gaps
from .kind import counts_in_air, counts_without_air, is_like_counts
from .margins import NARROWEST
from .orientation import is_transposed
from .slab import Slab
from .stack import Stack
from .stripes import Stripes, axis_range
from .zingers import Zingers


def prepared(
    scan: Scan,
    flats: Any,
    darks: Any,
    transpose: bool | None,
    log: bool | None,
    background: bool | None,
    stripes: bool | None,
) -> Scan:
    """See `prepare_scan`."""
    projections = scan.projections
    if scan.prepared:
        transpose, log, background, stripes = (bool(step) for step in (transpose, log, background, stripes))
    if is_transposed(projections, scan.angles) if transpose is None else transpose:
        scan, projections = scan.noting(Transposition(projections.ndim)), projections.swapaxes(0, 1)
    _check_sizes(projections.shape, scan.angles)
    if scan.prepared and not (log or background or stripes or isinstance(projections, np.ndarray)):
        return replace(scan, projections=_filled_lazily(projections))  # nothing to decide, so nothing to read

    stack = Stack(projections if projections.ndim == 3 else projections[:, None])
    angles = None if scan.angles is None else scan.angles[stack.sampled]
    padded = 0
    if not scan.prepared and (log, background) != (False, False) and (padding := Padding.of(stack.sample)):
        before = _count_missing(stack)
        stack.apply(padding)
        padded = _count_missing(stack) - before
    if log is not False:
        _calibrate(stack, flats, darks)
    calibrated = any(isinstance(step, Logarithm) for step in stack.history)
    _level(stack, angles, darks, False if calibrated else log, background)
    missing = _count_missing(stack)
    stack.apply(Interpolation(missing - padded, not stack.lazy), noted=missing > 0)
    if 0 < missing <= padded:  # the padding's note has said it
        stack.history.pop()
    if np.ptp(stack.seen) == 0:
        raise ValueError(f"The data is constant (every usable value is {stack.seen.flat[0]:g}), so it shows no object.")
    if stripes is not False:
        _clean(stack, angles, bool(stripes))
    result = stack.result() if projections.ndim == 3 else stack.result()[:, 0]
    return replace(scan.noting(*stack.history), projections=result, prepared=True)


def _filled_lazily(projections: Any) -> Any:
    slabs = projections.rechunk((-1, rows_per_slab(projections.shape), -1)).astype(np.float32)
    return slabs.map_blocks(fill_gaps, meta=slabs)


def _check_sizes(shape: tuple[int, ...], angles: np.ndarray | None) -> None:
    if angles is not None and len(angles) != shape[0]:
        raise ValueError(f"There are {len(angles)} angles for {shape[0]} views (the data's shape is {shape}).")
    if len(shape) == 3 and shape[2] in (3, 4):
        raise ValueError(f"The data's shape {shape} is that of a colour (RGB) image; give grey values.")
    if shape[-1] < FEWEST_COLUMNS:
        raise ValueError(f"Too few columns: the data's shape is {shape}, and a view needs at least {FEWEST_COLUMNS}.")


def _count_missing(stack: Stack) -> int:
    return int(stack.seen.size - np.count_nonzero(np.isfinite(stack.seen)))


def _calibrate(stack: Stack, flats: Any, darks: Any) -> None:
    if flats is None:
        return
    dark = _dark(stack, darks)
    beam = mean_frame("flats", flats, dark.shape) - dark
    if (beam > 0).any():
        stack.apply(Logarithm.of(stack.sample, dark, beam, "the flats" if darks is None else "the flats and darks"))
    else:
        stack.history.append("The flats are no brighter than the darks, and were ignored.")


def _dark(stack: Stack, darks: Any) -> np.ndarray:
    shape = stack.sample.shape[1:]
    return np.zeros(shape, np.float32) if darks is None else mean_frame("darks", darks, shape)


def _level(stack: Stack, angles: np.ndarray | None, darks: Any, log: bool | None, background: bool | None) -> None:
    """Bring the air to zero: by −log if the data is counts, and else by taking a background off."""
    if log is False and background is False:
        return
    dark = _dark(stack, darks)
    if log is not False and dark.any():
        log = True
    sample = whole_lines(stack.sample - dark if log and dark.any() else stack.sample)
    sinograms = band_means(sample)
    sinogram = sinograms[by_interest(sinograms)[0]]
    if np.ptp(sinogram) == 0 or (not (log or background) and has_air_at_zero(sinogram)):
        return
    slab = Slab.of(sinogram, angles)
    air = find_air(sample, lambda body: is_like_counts(body) if log is None else log) if slab is None else None
    counts = None
    if log is not False and air is not None:
        counts = counts_in_air(liveliest_row(sample[:, air.band][:, air.rows[air.band]]), air, bool(log))
    elif log is not False:
        counts = counts_without_air(sinogram, slab, bool(log))

    def constant(level: float) -> np.ndarray:
        return np.full(len(dark), level, np.float32)

    if counts is not None:
        source = "the darks" if dark.any() else f"an offset of {counts.zero:.6g}" if counts.zero else ""
        stack.apply(Logarithm.of(stack.sample, dark + np.float32(counts.zero), None, source))
        stack.apply(OpenBeam.of(stack, air) if air is not None else OpenBeam(constant(-np.log(counts.beam or 1))))
    elif background is False:
        return
    elif air is not None:
        found = Background.of(stack, air)
        if background or found.matters(sample, air):
            stack.apply(found)
    elif slab is not None and (baseline := slab.baseline()) is not None:
        stack.apply(Background(constant(baseline)))
    elif background:
        stack.apply(Background(constant(min(np.median(sinogram[:, :NARROWEST]), np.median(sinogram[:, -NARROWEST:])))))


def _clean(stack: Stack, angles: np.ndarray | None, certain: bool) -> None:
    zingers = Zingers.of(stack.sample)
    stack.apply(zingers, noted=bool(zingers.within(stack.seen).any()))

    def finds(stripes: Stripes) -> bool:
        return any(stripes.offsets(sinogram).any() for sinogram in stack.sample.swapaxes(0, 1))

    # Finding the axis takes time, and matters only if there is something that could be spared on it.
    if certain or finds(Stripes((-np.inf, -np.inf))):
        stripes = Stripes(axis_range(liveliest_row(stack.sample), angles), certain)
        if certain or finds(stripes):
            stack.apply(stripes)
