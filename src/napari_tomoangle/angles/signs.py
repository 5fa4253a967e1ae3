"""Whether a fit can be trusted, and if not, why. No single sign catches every way of being wrong."""

from dataclasses import dataclass

import numpy as np

from ..measures.statistics import SIGNIFICANT, some_views
from ..model.circle import Arc, posterior_angles, wrapped
from ..model.verdict import Trouble, Verdict
from .estimate import SEARCH_VIEWS, Estimate
from .joint.curve import MANY_VIEWS, bin_radians, design
from .joint.expectation import expect
from .starts.candidates import lead

FEW_VIEWS = 20  # with fewer, a poor fit is the search's failure rather than the data's
FAR = 20  # degrees; beyond any blur, so probability out there is a second peak
WIDE_GAP = 15  # degrees; among many views, wider than chance leaves
LEAST_CONTRAST = 25  # noise variances; less cannot place a view within a quarter turn
MOST_MISFIT = 0.12  # measured scans that are solved stay below this
MOST_MISFIT_WITH_GAPS = 0.035  # gaps give the curve room to fit wrongly joined arcs
MOST_STRAYS = 0.2  # more are no longer accidents of single frames
SOME_TRUNCATION, MOST_TRUNCATION = 0.03, 0.3  # enough to explain a misfit; enough to bend angles that fit well
MOST_UNCERTAINTY, MOST_SHARED = 2.1, 1.6  # degrees; near where the median error makes a fit wrong
MOST_AMBIGUITY = 0.04  # well short of the tenth of the views that makes a fit wrong
FOLDED_ARC = 130  # degrees; the longest arc that a folded solution comes out with
ARC_END, INNER_ASYMMETRY = 6, 10  # a fold lies within so many degrees of an end; elsewhere symmetry counts less
LEAST_ASYMMETRY = 0.04  # less is a mirror-symmetric view, to within the pixel grid
LEAST_LOW_CONTRAST, LOW_CONTRAST_NOISE = 3e-4, 10  # what the pixel grid, and fitted noise, put into orders 1 and 2
LEAST_LEAD = 15  # log evidence; converging one solution twice can differ by nearly this
LEAD_PER_MISFIT, MISFIT_VIEWS = 20, 75  # per view, up to the number at which neighbours share their misfit
LEAD_PER_CLEAN_VIEW = 0.15
BIAS_PER_MISFIT, BIAS_PER_GAP = 6, 0.02  # degrees of error that go with a misfit of 1, and with each degree of a gap


@dataclass(frozen=True)
class Signs:
    """What the verdict rests on. Angles are degrees."""

    views: int  # inliers
    ordered: bool
    from_steps: bool
    source: float | None
    uncertainty: float
    shared: float
    scale: float
    folds: int
    strays: float  # the share of views that look usable, and still fit nowhere
    noisy: bool
    symmetric: bool  # a mirror-symmetric object explains the views best
    truncation: float  # see `support.truncation`
    contrast: float  # how much the views change with the angle, in noise variances
    low_contrast: float  # the part of it that the centroid and the width carry
    blur: float  # the median of the views' expected errors
    ambiguity: float  # the mean probability that a view lies more than `FAR` from its angle
    warp: float  # the median uncertainty that the angles share
    misfit: float  # the residual beyond noise over the change with angle, as amplitudes
    lead: float  # in log evidence, over the best solution that disagrees
    asymmetry: float  # of the most symmetric view over that of a usual one; `INNER_ASYMMETRY` times that inside the arc
    arc: Arc

    @classmethod
    def of(cls, estimate: Estimate) -> "Signs":
        problem, solution, views, ordered = (
            estimate.problem,
            estimate.solved,
            estimate.problem.views,
            estimate.problem.ordered,
        )
        placed = estimate.placed
        moments = estimate.moments.of_views(problem.fitted)
        curve, posterior = solution.curve, solution.posterior
        chosen, bins = some_views(np.flatnonzero(solution.inliers)), posterior.responsibilities.shape[1]
        angles = solution.angles[chosen]
        # The learned density can hide a symmetry by emptying one of two equally good places.
        weights = (
            posterior.responsibilities[chosen]
            if ordered
            else expect(moments.of_views(chosen), curve, bins).responsibilities
        )
        found = posterior_angles(weights) if ordered else angles
        distances = np.abs(wrapped(np.rad2deg(bin_radians(bins)) - found[:, None]))

        path = curve.at(design(np.deg2rad(angles), curve.coefficients.shape[1]))
        odd = (moments.orders % 2 == 1) & (moments.orders > 1)
        change = path.var(0) + odd * (path.mean(0) + moments.means) ** 2
        shape = slice(int(moments.has_centroid), None)
        excess = np.maximum(curve.residual - 1 - SIGNIFICANT / np.sqrt(solution.inliers.sum()), 0)
        lopsided, offsets = np.square(path + moments.means)[:, odd].sum(1), np.abs(Arc.of(angles).offsets(angles))
        return cls(
            views=int(placed.inliers.sum()),
            ordered=ordered,
            from_steps=placed.from_steps,
            source=estimate.source,
            uncertainty=float(np.median(placed.uncertainty[placed.inliers])),
            shared=float(np.median(placed.shared[placed.inliers])),
            scale=estimate.scale_doubt,
            folds=moments.folds,
            strays=float(1 - solution.inliers.mean()),
            noisy=views.noisy,
            symmetric=moments.symmetric,
            truncation=views.truncation,
            contrast=float(change.sum()),
            low_contrast=float(change[moments.orders <= 2].sum()),
            blur=float(np.median((weights * distances).sum(1))),
            ambiguity=float((weights * (distances > FAR)).sum(1).mean()),
            warp=float(np.median(np.rad2deg(solution.warp.uncertainty(np.deg2rad(angles))))),
            misfit=float(np.sqrt(excess[shape].sum() / (path.var(0)[shape].sum() + 1e-9))),
            lead=lead(estimate.candidates),
            asymmetry=float(
                (lopsided * np.where(offsets >= offsets.max() - ARC_END, 1, INNER_ASYMMETRY)).min()
                / (lopsided.mean() + 1e-9)
            ),
            arc=estimate.arc,
        )

    @property
    def bias(self) -> float:
        """The error that flaws of the model add to every angle: no posterior knows of it."""
        return float(
            np.hypot(BIAS_PER_MISFIT * self.misfit, BIAS_PER_GAP * self.arc.inner_gap * (self.views > MANY_VIEWS))
        )


def verdict(signs: Signs) -> Verdict:
    if (trouble := _trouble(signs)) is None:
        return Verdict.sound(signs.views, signs.arc.length)
    return Verdict.against(trouble, source=signs.source or 0, arc=signs.arc.length, share=signs.scale)


def _trouble(signs: Signs) -> Trouble | None:
    if signs.contrast < LEAST_CONTRAST:
        return Trouble.NOISY if signs.noisy else Trouble.SYMMETRIC
    if signs.source is not None:
        return Trouble.FAN
    vague = Trouble.NOISY if signs.noisy and not signs.symmetric else Trouble.SYMMETRIC
    inconsistent = signs.misfit > MOST_MISFIT or signs.strays > MOST_STRAYS
    if signs.truncation > (SOME_TRUNCATION if inconsistent else MOST_TRUNCATION):
        return Trouble.TRUNCATED
    if inconsistent:
        return Trouble.FEW_VIEWS if signs.views < FEW_VIEWS else Trouble.INCONSISTENT
    if signs.ambiguity > MOST_AMBIGUITY or _could_be_folded(signs):
        return vague
    if signs.from_steps and not signs.ordered:
        return Trouble.DISAGREEING
    if signs.shared > MOST_SHARED:
        return Trouble.SCALE if signs.scale * signs.arc.length / 4 > signs.shared / 2 else Trouble.DISAGREEING
    if signs.uncertainty > MOST_UNCERTAINTY:
        return vague
    if signs.lead < _needed_lead(signs):
        return Trouble.FEW_VIEWS if signs.views < MANY_VIEWS else vague
    return None


def _could_be_folded(signs: Signs) -> bool:
    """A nearly symmetric object passes for a short arc that ends on its symmetric view."""
    return signs.arc.length < FOLDED_ARC and signs.asymmetry < LEAST_ASYMMETRY


def _has_equal_sides(signs: Signs) -> bool:
    """An object with three or more passes for another one, whose centroid and width never change."""
    return signs.low_contrast < LEAST_LOW_CONTRAST * signs.contrast + LOW_CONTRAST_NOISE / signs.views


def _needed_lead(signs: Signs) -> float:
    """The worse the model fits, the less its evidence is worth; on clean data the pixel grid is such a misfit."""
    for_misfit = signs.misfit * LEAD_PER_MISFIT * min(signs.views, MISFIT_VIEWS)
    return LEAST_LEAD + for_misfit + (0 if signs.noisy else LEAD_PER_CLEAN_VIEW * min(signs.views, SEARCH_VIEWS))
