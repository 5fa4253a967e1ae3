"""Beam hardening and scatter, which take most from the longest paths, and so make the views' sums differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..measures.noise import quiet_noise, spectral_noise
from ..measures.rows import band_means, bands, by_interest
from ..measures.statistics import SIGNIFICANT, some_views
from ..measures.support import blank_views, truncation

UNEVEN_SUMS = 2  # in the sums' noise
LEAST_UNEVENNESS = 0.002  # of the usual sum; the pixel grid alone gives a tenth of this
CORRELATION = 0.4  # between a view's sum and its long paths, from which they are taken for the cause
FEWEST_VIEWS = 12
MOST_GAIN = 2.0  # on the longest path; more is no hardening, but an opaque part or another fault
THICKEST_EDGE = 0.03  # of the peak; beyond it the sums differ because the object leaves the field
ROWS = 4  # of a stack, from its liveliest bands


@dataclass(frozen=True)
class Hardening:
    """A line integral p stands for ``p (1 + strength (p / longest) ^ power)``."""

    strength: float
    longest: float
    power: int

    @classmethod
    def of(cls, sinograms: np.ndarray) -> Hardening | None:
        """The curve that makes the sums of ``(row, view, column)`` most alike; None if they are alike already."""
        whole = [rows for rows in sinograms if truncation(rows, quiet_noise(rows)) < THICKEST_EDGE]
        if not whole or sinograms.shape[1] < FEWEST_VIEWS:
            return None
        views = np.hstack([some_views(rows) for rows in whole])
        mass, noise = views.sum(1, dtype=float), spectral_noise(views) * np.sqrt(views.shape[1])
        if (
            mass.std() < max(UNEVEN_SUMS * noise, LEAST_UNEVENNESS * abs(mass.mean()))
            or mass.min() <= SIGNIFICANT * noise
        ):
            return None
        longest = float(views.max())
        terms = [(views * (views.clip(0) / longest) ** power).sum(1, dtype=float) for power in (1, 2)]
        covariances = [np.cov(mass, term) for term in terms]
        correlations = [matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1] + 1e-30) for matrix in covariances]
        best = int(np.argmin(correlations))
        if correlations[best] > -max(CORRELATION, SIGNIFICANT / np.sqrt(len(mass))):
            return None
        return cls(min(-covariances[best][0, 1] / covariances[best][1, 1], MOST_GAIN), longest, best + 1)

    def __call__(self, values: Any) -> Any:
        return values * (1 + np.float32(self.strength) * (values.clip(0, self.longest) / self.longest) ** self.power)

    def __str__(self) -> str:
        return f"The views' sums show beam hardening, which was undone: the longest paths gain {self.strength:.0%}."


def hardening_in(projections: Any, means: np.ndarray | None = None) -> Hardening | None:
    """Of a sinogram or a stack, whose `band_means` may be known. Inference and reconstruction both ask this."""
    if projections.ndim == 2:
        sinograms = some_views(projections)[None]
    else:  # single rows, since a mean of rows has lost the lengths of their paths
        parts, ranked = bands(projections.shape[1]), by_interest(band_means(projections) if means is None else means)
        rows = np.sort([(parts[band].start + parts[band].stop) // 2 for band in ranked[:ROWS]])
        sinograms = some_views(np.asarray(projections[:, rows])).swapaxes(0, 1)
    return Hardening.of(sinograms[:, ~blank_views(sinograms)])
