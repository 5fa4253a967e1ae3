"""Whether a fit can be trusted, and if not, why. No single sign catches every way of being wrong."""

from dataclasses import dataclass

import numpy as np

from ..measures import some_views
from ..metrics import posterior_angles, wrapped
from .curve import bin_radians, design
from .em import Solution
from .expectation import expect
from .features import Features
from .search import Candidate, lead
from .stretch import Arc
from .views import Views

SYMMETRIC = (
    "The object is too symmetric: views from different angles look alike. The slice may still be right. "
    "Mount it off the axis, add a marker, or keep the views in their order of acquisition."
)
NOISY = (
    "The views are too noisy to tell their angles apart. "
    "Expose for longer, add rows, or keep the views in their order of acquisition."
)
FEW = "There are too few views to rule out other angles. Take more views."
TRUNCATED = (
    "The object leaves the field of view, which bends the angles. "
    "Widen the field, or check that the background was removed."
)
INCONSISTENT = (
    "These are not parallel-beam projections of one rigid object, or the search failed. "
    "Check that the data is line integrals in (view, column) order, and that the sample neither deforms nor tilts."
)


@dataclass(frozen=True)
class Signs:
    """What the verdict rests on. Angles are degrees."""

    views: int  # inliers
    strays: float  # the share of views that look usable, and still fit nowhere
    noisy: bool
    symmetric: bool  # a mirror-symmetric object explains the views best
    truncation: float  # see `measures.truncation`
    contrast: float  # how much the views change with the angle, in noise variances
    low_contrast: float  # the part of it that the centroid and the width carry
    blur: float  # the median of the views' expected errors
    ambiguity: float  # the mean probability that a view lies more than 20° from its angle
    warp: float  # the median uncertainty that the angles share
    misfit: float  # the residual beyond noise over the change with angle, as amplitudes
    lead: float  # in log evidence, over the best solution that disagrees
    asymmetry: float  # of the most symmetric view over that of a usual one; tenfold inside the arc's ends
    arc: Arc

    @classmethod
    def of(
        cls,
        views: Views,
        features: Features,
        solution: Solution,
        candidates: list[Candidate],
        inliers: np.ndarray,
        arc: Arc,
        ordered: bool,
    ) -> "Signs":
        curve, posterior = solution.curve, solution.posterior
        chosen, bins = some_views(np.flatnonzero(solution.inliers)), posterior.responsibilities.shape[1]
        angles = solution.angles[chosen]
        # The learned density can hide a symmetry by emptying one of two equally good places.
        weights = (
            posterior.responsibilities[chosen]
            if ordered
            else expect(features.of_views(chosen), curve, bins).responsibilities
        )
        found = posterior_angles(weights) if ordered else angles
        distances = np.abs(wrapped(np.rad2deg(bin_radians(bins)) - found[:, None]))

        path = curve.at(design(np.deg2rad(angles), curve.coefficients.shape[1]))
        odd = (features.orders % 2 == 1) & (features.orders > 1)
        change = path.var(0) + odd * (path.mean(0) + features.means) ** 2
        shape = slice(int(features.has_centroid), None)
        excess = np.maximum(curve.residual - 1 - 3 / np.sqrt(solution.inliers.sum()), 0)
        lopsided, offsets = np.square(path + features.means)[:, odd].sum(1), np.abs(Arc.of(angles).offsets(angles))
        return cls(
            views=int(inliers.sum()),
            strays=float(1 - solution.inliers.mean()),
            noisy=views.noisy,
            symmetric=features.symmetric,
            truncation=views.truncation,
            contrast=float(change.sum()),
            low_contrast=float(change[features.orders <= 2].sum()),
            blur=float(np.median((weights * distances).sum(1))),
            ambiguity=float((weights * (distances > 20)).sum(1).mean()),
            warp=float(np.median(np.rad2deg(solution.warp.uncertainty(np.deg2rad(angles))))),
            misfit=float(np.sqrt(excess[shape].sum() / (path.var(0)[shape].sum() + 1e-9))),
            lead=lead(candidates),
            asymmetry=float(
                (lopsided * np.where(offsets >= offsets.max() - 6, 1, 10)).min() / (lopsided.mean() + 1e-9)
            ),
            arc=arc,
        )

    @property
    def bias(self) -> float:
        """The error that flaws of the model add to every angle: no posterior knows of it."""
        return float(np.hypot(6 * self.misfit, 0.02 * self.arc.inner_gap * (self.views > 60)))


def verdict(signs: Signs) -> tuple[bool, str]:
    if trouble := _trouble(signs):
        return False, trouble
    wedge = (
        f" They cover only {signs.arc.length:.0f}°, so the slice will be smeared along the views."
        if signs.arc.length < 140 and signs.views > 30
        else ""
    )
    return True, f"The {signs.views} views are consistent with one object at these angles.{wedge}"


def _trouble(signs: Signs) -> str | None:
    if signs.contrast < 25:
        return NOISY if signs.noisy else SYMMETRIC
    vague = NOISY if signs.noisy and not signs.symmetric else SYMMETRIC
    # Gaps give the curve room to fit wrongly joined arcs, so there less misfit is allowed.
    inconsistent = (
        signs.misfit > (0.035 if signs.arc.inner_gap > 15 and signs.views > 60 else 0.12) or signs.strays > 0.2
    )
    if signs.truncation > (0.03 if inconsistent else 0.3):
        return TRUNCATED
    if inconsistent:
        return FEW if signs.views < 20 else INCONSISTENT
    if signs.blur > 2.6 or signs.ambiguity > 0.04:
        return vague
    # A nearly symmetric object passes for a quarter turn that ends on its symmetric view, and one with three or
    # more equal sides for another object whose centroid and width never change.
    quarter = (78 < signs.arc.length < 116 or signs.arc.length < 35) and signs.arc.inner_gap < 15
    folded = signs.arc.length < 130 and signs.asymmetry < (0.22 if quarter else 0.04)
    if folded or signs.low_contrast < 3e-4 * signs.contrast + 10 / signs.views:
        return SYMMETRIC
    # The worse the model fits, the less its evidence is worth.
    needed = 15 + signs.misfit * min(20 * signs.views, 1500) + (0 if signs.noisy else min(0.15 * signs.views, 60))
    if signs.lead < needed or signs.warp > 2:
        return FEW if signs.views < 60 else vague
    return None
