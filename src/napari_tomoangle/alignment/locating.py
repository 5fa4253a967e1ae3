"""The geometry of a scan whose angles are known."""

from dataclasses import dataclass, replace

import numpy as np

from ..measures.rows import band_means
from ..measures.support import blank_views
from ..model.geometry import Geometry
from ..model.scan import Scan
from ..reconstruction.support import default_size
from ..runtime.progress import Progress, silent
from .axis import estimate_centre
from .straightening import straightened


@dataclass(frozen=True, eq=False)
class Located:
    """scan: with its lifts and lean undone. geometry: of all views, for a slice of the default size.

    usable: the views that show the object. bands: ``(band, view, column)`` of all views. notes: what was assumed.
    """

    scan: Scan
    geometry: Geometry
    usable: np.ndarray
    bands: np.ndarray
    notes: tuple[str, ...]


def located(scan: Scan, centre: float | None, progress: Progress = silent) -> Located:
    """About ``centre`` if it is given. Every row has a say, so a lazy stack is read once."""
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
    if centre is None:
        centre = estimate_centre(shown, scan.angles[usable], progress) if scan.fit is None else scan.fit.centre
    if centre is None:
        centre = (scan.width - 1) / 2
        notes.append(
            f"These views fit the detector's middle, column {centre:g}, as well as any other axis, so it was used. "
            "Give centre= (--centre) if the axis is known."
        )
    geometry = scan.geometry(centre, scan.width)
    size = max(default_size(geometry.of_views(usable), sinogram) for sinogram in shown)
    return Located(scan, replace(geometry, size=size), usable, sinograms, tuple(notes))
