"""From raw arrays to a `Scan` of line integrals. Files, arrays and layers all come this way."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..measures.statistics import some_views
from ..model.limits import FEWEST_COLUMNS
from ..model.scan import Scan, Transposition
from ..runtime.slabs import rows_per_slab
from . import cleaning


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
    notes = list(scan.history)

    if _is_transposed(projections, scan.angles) if transpose is None else transpose:
        projections = projections.swapaxes(0, 1)
        notes.append(Transposition(projections.ndim))
    _check_sizes(projections.shape, scan.angles)

    stack = _Stack(projections if projections.ndim == 3 else projections[:, None])
    _to_line_integrals(stack, flats, darks, log, projections.dtype.kind in "iu", notes)
    if broken := int(stack.sample.size - np.count_nonzero(np.isfinite(stack.sample))):
        notes.append(f"{broken} pixels{stack.scope} were NaN, infinite or without counts, and were interpolated.")
    stack.apply(cleaning.fill_gaps)
    if not stack.lazy and np.ptp(stack.sample) == 0:
        raise ValueError(
            f"The data is constant (every usable value is {stack.sample.flat[0]:g}), so it shows no object."
        )
    if background is not False and (found := cleaning.find_background(stack.sinogram(), bool(background))):
        stack.apply(found)
        notes.append(str(found))
    if stripes is not False and any(cleaning.zingers(rows).any() for rows in stack.some_rows()):
        stack.apply(cleaning.without_zingers)
        notes.append("Single pixels far off their neighbours (zingers) were interpolated.")
    if stripes or (stripes is None and any(cleaning.stripe_offsets(rows).any() for rows in stack.some_rows())):
        stack.apply(partial(cleaning.without_stripes, certain=bool(stripes)))
        notes.append("Stripes from uneven detector pixels were removed.")
    cleaned = stack.whole if projections.ndim == 3 else stack.whole[:, 0]
    return replace(scan, projections=cleaned, history=tuple(notes), prepared=True)


class _Stack:
    """``(view, row, column)`` float32, and a sample in memory to judge it by: a few rows if it is lazy, else all."""

    def __init__(self, stack: Any) -> None:
        self.lazy = not isinstance(stack, np.ndarray)
        self.scope = " of the rows that were sampled" if self.lazy else ""
        self.rows: Any = slice(None)
        if self.lazy:
            self.rows = rows = np.unique(np.linspace(0, stack.shape[1] - 1, 7).astype(int)[1:-1])
            self.whole = stack.rechunk((-1, rows_per_slab(stack.shape), -1)).astype(np.float32)
            self.sample = np.concatenate([np.asarray(stack[:, row : row + 1], np.float32) for row in rows], 1)
        else:
            with np.errstate(over="ignore"):
                self.whole = self.sample = np.ascontiguousarray(stack, np.float32)

    def apply(self, step: Callable[[np.ndarray], np.ndarray]) -> None:
        self.sample = step(self.sample)
        self.whole = self.whole.map_blocks(step, meta=self.whole) if self.lazy else self.sample

    def correct(self, dark: np.ndarray, beam: np.ndarray) -> None:
        """``(row, column)`` each."""
        self.sample = (self.sample - dark[self.rows]) / beam[self.rows]
        self.whole = (self.whole - dark) / beam if self.lazy else self.sample

    def sinogram(self) -> np.ndarray:
        """Some views of the mean row."""
        return cleaning.fill_gaps(some_views(self.sample, 128)).mean(1)

    def some_rows(self) -> np.ndarray:
        return some_views(self.sample.swapaxes(0, 1), 64)


def _is_transposed(projections: Any, angles: np.ndarray | None) -> bool:
    first, second = (angles is not None and len(angles) == length for length in projections.shape[:2])
    if projections.ndim == 3:
        return second and not first
    if first and not second:
        return False
    with np.errstate(over="ignore"):
        sample = some_views(some_views(projections, 2048).T, 2048).T.astype(np.float32)
    sample = cleaning.fill_gaps(sample)
    if second and not first:  # believe the count, unless the data plainly is the right way round
        return not cleaning.looks_transposed(sample.T)
    return cleaning.looks_transposed(sample)


def _check_sizes(shape: tuple[int, ...], angles: np.ndarray | None) -> None:
    if angles is not None and len(angles) != shape[0]:
        raise ValueError(f"There are {len(angles)} angles for {shape[0]} views (the data's shape is {shape}).")
    if shape[0] < 2:
        raise ValueError(f"Too few views: the data's shape is {shape}, and a scan needs at least 2.")
    if len(shape) == 3 and shape[2] in (3, 4):
        raise ValueError(f"The data's shape {shape} is that of a colour (RGB) image; give grey values.")
    if shape[-1] < FEWEST_COLUMNS:
        raise ValueError(f"Too few columns: the data's shape is {shape}, and a view needs at least {FEWEST_COLUMNS}.")


def _mean_frame(name: str, frames: Any, shape: tuple[int, ...]) -> np.ndarray:
    frames = np.asarray(frames, np.float32)
    if frames.shape[-2:] != shape and (shape[0] > 1 or frames.shape[-1:] != shape[1:]):
        raise ValueError(f"The {name} have shape {frames.shape}, which does not fit views of {shape} (row, column).")
    return frames.reshape(-1, *shape).mean(0)


def _to_line_integrals(
    stack: _Stack, flats: Any, darks: Any, log: bool | None, whole_numbers: bool, notes: list[object]
) -> None:
    if log is False:
        return
    shape = stack.whole.shape[1:]
    dark = np.zeros(shape, np.float32) if darks is None else _mean_frame("darks", darks, shape)
    beam = None if flats is None else _mean_frame("flats", flats, shape) - dark
    if beam is not None and not (beam > 0).any():
        beam = None
        notes.append("The flats are no brighter than the darks, and were ignored.")
    if beam is not None:
        stack.correct(dark, np.where(beam > 0, beam, np.nan))
        notes.append(f"Counts were corrected by the flats{'' if darks is None else ' and darks'}, and −log was taken.")
    else:
        if dark.any():
            stack.correct(dark, np.ones(shape, np.float32))
            notes.append("The darks were subtracted.")
        air = cleaning.air_in_counts(stack.sinogram(), whole_numbers, certain=bool(log) or bool(dark.any()))
        if air is None:
            return
        stack.apply(partial(cleaning.over_open_beam, air=air))
        notes.append(f"Counts or transmission were divided by the open beam in {len(air)} columns, and −log was taken.")
    stack.apply(cleaning.minus_log)
