"""Each slice is solved by what its own data calls for, so it is the same in a volume as alone."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ..measures.statistics import SIGNIFICANT
from ..projectors.protocol import UNBOUNDED
from ..runtime.progress import Progress, Update, portion
from .exterior import SIDE, inner_margin, without_exterior
from .methods.method import Method
from .sign import has_negative_parts
from .signal import Signal
from .support import margin_for

FEWEST_VIEWS_TO_DROP = 12  # with fewer, a flat line cannot be told from a usual one
THINNEST = 0.3  # of the usual sum: the object never fades out of a row that has merely been cut off


@dataclass(frozen=True)
class Plan:
    """margin: pixels to solve for on each side of the image. unmeasured: the views that lack this row.

    sign: −1 for an object that is negative as a whole, and is solved upside down.
    exterior: how much farther than the margin the object reaches.
    """

    signal: Signal
    margin: int = 0
    unmeasured: tuple[int, ...] = ()
    sign: int = 1
    exterior: int = 0

    @classmethod
    def of(cls, method: Method, sinogram: np.ndarray, least: int = 0) -> Plan:
        """``least``: of the margin and the exterior together."""
        unmeasured = _unmeasured(sinogram)
        geometry = method.geometry
        if unmeasured:
            views = np.delete(np.arange(geometry.views), unmeasured)
            geometry, sinogram = geometry.of_views(views), sinogram[views]
        signal = Signal.of(sinogram, geometry)
        if not method.iterative:
            return cls(signal, unmeasured=unmeasured)
        whole = max(least, margin_for(geometry, sinogram, signal.noise))
        margin = whole if geometry.size + 2 * whole <= SIDE else inner_margin(geometry, whole)
        if method.needs_level:
            return cls(signal, margin, unmeasured, 1, whole - margin)
        sign = -1 if sinogram.sum(dtype=float) < -SIGNIFICANT * signal.noise * np.sqrt(sinogram.size) else 1
        if has_negative_parts(replace(geometry, size=geometry.size + 2 * whole), sign * sinogram, signal.noise):
            signal = replace(signal, lower=-UNBOUNDED)
        return cls(signal, margin, unmeasured, sign, whole - margin)

    def applied(self, method: Method, sinograms: np.ndarray) -> tuple[Method, np.ndarray]:
        """The method and the ``(slice, view, column)`` to give it."""
        if self.margin or self.unmeasured:  # otherwise all slices share the method's projector
            views, spread = np.delete(np.arange(method.geometry.views), self.unmeasured), method.spread
            geometry = replace(method.geometry.of_views(views), size=method.geometry.size + 2 * self.margin)
            method = replace(method, geometry=geometry, spread=spread and spread.of_views(views))
            sinograms = sinograms[:, views]
        sinograms = sinograms if self.sign > 0 else -sinograms
        if self.exterior:
            sinograms = np.stack([without_exterior(method, rows, self.signal, self.exterior) for rows in sinograms])
        return method, sinograms


def solve_slices(method: Method, sinograms: np.ndarray, progress: Progress) -> np.ndarray:
    """``(slice, size, size)`` from ``(slice, view, column)``. Slices of one plan are solved together."""
    size, groups = method.geometry.size, defaultdict(list)
    images, done = np.zeros((len(sinograms), size, size), np.float32), 0
    for row, sinogram in enumerate(sinograms):
        if sinogram.any():
            groups[Plan.of(method, sinogram)].append(row)
    for plan, rows in groups.items():
        inner = slice(plan.margin, plan.margin + size)
        part = portion(progress, done / len(images), (done := done + len(rows)) / len(images))

        def report(update: Update, inner: slice = inner, sign: int = plan.sign, part: Progress = part) -> None:
            part(update if update.preview is None else replace(update, preview=sign * update.preview[inner, inner]))

        solver, data = plan.applied(method, sinograms[rows])
        images[rows] = plan.sign * solver(data, plan.signal, report)[:, inner, inner]
    return images


def _unmeasured(sinogram: np.ndarray) -> tuple[int, ...]:
    """Lines of zeros in a row that otherwise always shows the object: alignment has moved it off the frame."""
    empty = ~sinogram.any(1)
    if not empty.any() or np.count_nonzero(~empty) < FEWEST_VIEWS_TO_DROP:
        return ()
    mass = np.abs(sinogram[~empty]).sum(1)
    return tuple(np.flatnonzero(empty).tolist()) if mass.min() > THINNEST * np.median(mass) else ()
