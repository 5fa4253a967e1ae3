"""Views summed per angle bin, each by the probability that it lies there.

This is how the solvers use a fit's angle distributions, and why their cost stops growing with the number of views.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..model.fit import AngleDistributions
from ..model.geometry import Geometry, Poses
from ..model.resampling import resample

SHARP = 0.6  # degrees; distributions narrower than this are mostly the width of the fit's bins


@dataclass(frozen=True, eq=False)
class Pool:
    """source: the views' geometry. geometry: the bins'. shares: ``(bin, view)`` probabilities."""

    source: Geometry
    geometry: Geometry
    shares: sparse.csr_array

    @classmethod
    def of(cls, source: Geometry, spread: AngleDistributions | None) -> Pool:
        """Views that are sharp in angle, and too few to share bins, are left as they are."""
        step = np.rad2deg(min(1.6 / source.size, 0.0175))  # the rim moves by less than a pixel
        if spread is not None and np.mean((spread.weights * spread.offsets**2).sum(1)) < SHARP**2:
            spread = None
        if spread is None and source.views < 2 * 360 / step:
            return cls(source, source, sparse.eye_array(source.views, dtype=np.float32, format="csr"))
        spread = spread or AngleDistributions(np.zeros((source.views, 1)), np.ones((source.views, 1)))
        views, samples = np.nonzero(spread.weights > 1e-3)
        angles, weights = (source.angles[views] + spread.offsets[views, samples]) % 360, spread.weights[views, samples]
        weights = weights / np.bincount(views, weights)[views]
        _, bins = np.unique((angles / step).astype(int), return_inverse=True)
        middles = np.bincount(bins, weights * angles) / np.bincount(bins, weights)
        shares = sparse.csr_array((weights.astype(np.float32), (bins, views)), shape=(len(middles), source.views))
        return cls(source, replace(source, poses=Poses.steady(middles)), shares)

    @property
    def mass(self) -> np.ndarray:
        """``(bin,)`` how many views each holds."""
        return self.shares.sum(1)

    @property
    def usual_mass(self) -> float:
        return float(np.average(self.mass, weights=self.mass))

    def means(self, sinograms: np.ndarray) -> np.ndarray:
        """``(slice, bin, column)`` from ``(slice, view, column)``."""
        if self.geometry is self.source:
            return sinograms
        width, shifts = self.source.width, self.source.poses.shifts
        level = (resample(rows, width, (width - 1) / 2 + shifts, width) if shifts.any() else rows for rows in sinograms)
        return np.stack([self.shares @ rows for rows in level]) / self.mass[:, None]
