"""The geometry of a scan whose angles are known."""

import numpy as np

from ..measures.support import fullest_row, showing_object
from ..model.geometry import Geometry
from ..model.scan import Scan
from .axis import estimate_centre


def located(scan: Scan, centre: float | None, size: int) -> tuple[Geometry, np.ndarray]:
    """The geometry of all views, about ``centre`` if it is given, and the indices of those that show the object."""
    assert scan.angles is not None
    sinogram = fullest_row(scan.projections)
    usable = np.flatnonzero(showing_object(sinogram)) if scan.fit is None else scan.usable
    if not len(usable):
        raise ValueError("No view shows an object: each is constant, or marked as an outlier.")
    if centre is None:
        centre = estimate_centre(sinogram[usable], scan.angles[usable]) if scan.fit is None else scan.fit.centre
    return scan.geometry(centre, size), usable
