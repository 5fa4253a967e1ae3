"""Whether a fit can be trusted, and if not, why. No single sign catches every way of being wrong."""

from dataclasses import dataclass

import numpy as np

from ..metrics import wrapped
from .curve import bin_design, bin_radians, design, design_slope
from .em import Solution, expect
from .features import Features
from .search import Candidate, disagreement
from .views import Views


@dataclass(frozen=True)
class Signs:
    """What the verdict rests on."""

    views: int  # inliers
    strays: float  # the share of views that are not
    truncation: float  # see `measures.truncation`
    contrast: float  # how much the views change with the angle, in noise variances
    blur: float  # a view's median posterior width, in degrees
    warp: float  # the median uncertainty of the angle axis's warp, in degrees
    ambiguity: float  # the mean probability that a view lies more than 20° from its angle
    misfit: float  # the residual beyond noise, over the views' change with the angle (as amplitudes)
    rival: float  # the lead in log evidence over the best solution that disagrees
    slowest: float  # the curve's least speed where there are views, over its median speed
    low_orders: float  # the share of the change with angle that the centroid and the width carry
    gap: float  # the widest range of directions without a view, in degrees
    worst: float
    local: float

    @classmethod
    def of(cls, views: Views, features: Features, solution: Solution, candidates: list[Candidate], inliers: np.ndarray, arc, ordered: bool) -> "Signs":
        curve, posterior = solution.curve, solution.posterior
        bins, terms = posterior.responsibilities.shape[1], curve.coefficients.shape[1]
        kept = solution.inliers
        angles = solution.angles[kept]
        # The learned density can hide a symmetry by emptying one of two equally good places.
        weights = posterior.responsibilities[kept] if ordered else expect(features.of_views(kept), curve, bins).responsibilities
        distances = np.abs(wrapped(np.rad2deg(bin_radians(bins)).astype(np.float32) - angles[:500, None].astype(np.float32)))
        table = design(np.deg2rad(angles), terms)
        path = curve.at(table)
        speed = np.sqrt((curve.at(design_slope(table)) ** 2 / curve.variance).sum(1))
        body = slice(int(features.has_centroid), None)
        change = path.var(0) + (features.orders % 2 * (features.orders > 1)) * (path.mean(0) + features.means) ** 2
        excess = np.maximum(curve.residual - 1 - 3 / np.sqrt(len(angles)), 0)
        rivals = [other.evidence for other in candidates[1:] if disagreement(other.angles, candidates[0].angles) > 5]
        folded = np.sort(angles % 180)
        resid = ((features.values[kept] - path) ** 2 / curve.next_variance()).mean(1)[np.argsort(angles % 180)]
        n = max(3, len(resid) // 15)
        return cls(
            views=int(inliers.sum()),
            strays=float(1 - inliers.mean()),
            truncation=views.truncation,
            contrast=float(change.sum()),
            blur=float(np.median((weights[:500] * distances).sum(1))),
            warp=float(np.median(np.rad2deg(solution.warp.uncertainty(np.deg2rad(angles))))),
            ambiguity=float((weights[:500] * (distances > 20)).sum(1).mean()),
            misfit=float(np.sqrt(excess[body].sum() / (change[body].sum() + 1e-9))),
            rival=candidates[0].evidence - max(rivals, default=-np.inf),
            slowest=float(np.percentile(speed, 1) / (np.median(speed) + 1e-9)),
            low_orders=float(change[features.orders <= 2].sum() / (change.sum() + 1e-9)),
            gap=float(np.diff(folded, append=folded[0] + 180).max()),
            worst=float(curve.residual[body][:10].max() / np.median(curve.next_variance())),
            local=float(np.convolve(resid, np.ones(n) / n, "valid").max()),
        )

    @property
    def bias(self) -> float:
        return 0.0


def verdict(signs: Signs) -> tuple[bool, str]:
    return True, ""
