"""The geometry of a scan whose angles are known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..measures.rows import band_means
from ..measures.support import blank_views
from ..model.geometry import Cone, Geometry, Poses
from ..model.scan import Scan
from ..preparation.hardening import Hardening, hardening_in
from ..reconstruction.support import default_size
from ..runtime.progress import Progress, silent
from .axis import PRECISE, estimate_centre
from .rebinning import Rough, as_parallel, in_either_sense
from .straightening import straightened

AXIS_ROUNDS = 3
REVERSED = "The sample turned the other way than the angles say, so their sign was reversed."


@dataclass(frozen=True, eq=False)
class Located:
    """scan: with its lifts and lean undone. geometry: of all views, for a slice of the default size.

    usable: the views that show the object. bands: ``(band, view, column)`` of all views. notes: what was assumed.
    reversed: the sense of turning was, in the scan's angles too. parallel: the `parallel_bands`, if they are at hand.
    """

    scan: Scan
    geometry: Geometry
    usable: np.ndarray
    bands: np.ndarray
    notes: tuple[str, ...]
    reversed: bool = False
    parallel: np.ndarray | None = None

    @cached_property
    def parallel_bands(self) -> np.ndarray:
        """The usable views' bands as parallel beams would give them."""
        geometry = _of_bands(self.scan, self.geometry, self.bands).of_views(self.usable)
        return as_parallel(self.bands[:, self.usable], geometry) if self.parallel is None else self.parallel

    @property
    def misfit(self) -> float:
        """Of a coarse image, to compare geometries by."""
        geometry = _of_bands(self.scan, self.geometry, self.bands).of_views(self.usable)
        return Rough.of(self.bands[:, self.usable], geometry).misfit

    @cached_property
    def hardening(self) -> Hardening | None:
        if self.scan.beam is None:
            return hardening_in(self.scan.projections, self.bands)
        if self.scan.cone is None:
            return hardening_in(self.parallel_bands[0])
        row = level_row(self.scan.projections, self.scan.cone)[self.usable]
        return hardening_in(as_parallel(row[None], self.geometry.of_views(self.usable))[0])


def level_row(projections: Any, cone: Cone | None) -> np.ndarray:
    """``(view, column)`` the row that is most nearly a fan."""
    return projections if cone is None else np.asarray(projections[:, cone.level_row])


def located(scan: Scan, centre: float | None, progress: Progress = silent, either_sense: bool = False) -> Located:
    """About ``centre`` if it is given. Every row has a say, so a lazy stack is read once.

    either_sense: reverse a fan's angles if that explains the views clearly better.
    """
    if scan.views < 2:
        raise ValueError(f"Too few views: the data's shape is {scan.projections.shape}, and a scan needs at least 2.")
    if (fit := scan.fit) is not None and (fit.tilt or fit.lifts.any()):
        if scan.projections.ndim == 2:
            raise ValueError(
                "These angles come with the lifts and the lean of a stack, which one sinogram cannot undo."
            )
        upright = replace(fit, lifts=0 * fit.lifts, tilt=0.0)
        scan = replace(scan, projections=straightened(scan.projections, fit.lifts, fit.tilt), fit=upright)
    assert scan.angles is not None
    sinograms = scan.projections[None] if scan.projections.ndim == 2 else band_means(scan.projections)
    usable, notes = scan.usable, []
    if scan.fit is None and (blank := blank_views(sinograms)).any():
        usable = np.flatnonzero(~blank)
        notes.append(f"{blank.sum()} of {scan.views} views are blank or saturated, and were left out.")
    shown = sinograms if len(usable) == scan.views else sinograms[:, usable]
    if not len(usable) or not np.ptp(shown, axis=2).any():
        raise ValueError("No view shows an object: each is constant, or marked as an outlier.")
    sought, backwards, parallel = centre is None and scan.fit is None, False, None
    if centre is None:
        centre = estimate_centre(shown, scan.angles[usable], progress) if scan.fit is None else scan.fit.centre
    if scan.beam is not None and (sought or either_sense):
        guess = scan.geometry((scan.width - 1) / 2 if centre is None else centre, 1)
        guess = _of_bands(scan, guess, shown).of_views(usable)
        parallel, backwards = in_either_sense(shown, guess) if either_sense else (as_parallel(shown, guess), False)
        if backwards:
            scan = replace(scan, angles=-scan.angles, fit=None)
            guess = replace(guess, poses=Poses.steady(-guess.angles))
            notes.append(REVERSED)
        for _ in range(AXIS_ROUNDS * sought):  # the axis of a fan is that of its views made parallel
            centre = estimate_centre(parallel, guess.angles, progress)
            if centre is None or abs(centre - guess.centre) < PRECISE:
                break
            parallel = as_parallel(shown, guess := replace(guess, centre=centre))
    if centre is None:
        centre = (scan.width - 1) / 2
        notes.append(
            f"These views fit the detector's middle, column {centre:g}, as well as any other axis, so it was used. "
            "Give centre= (--centre) if the axis is known."
        )
    geometry = scan.geometry(centre, scan.width)
    size = max(default_size(geometry.of_views(usable), sinogram) for sinogram in shown)
    return Located(scan, replace(geometry, size=size), usable, sinograms, tuple(notes), backwards, parallel)


def _of_bands(scan: Scan, geometry: Geometry, bands: np.ndarray) -> Geometry:
    return replace(geometry, cone=scan.cone and scan.cone.binned(len(bands)))
