"""Whether a fit can be trusted, and if not, why.

A large residual condemns a fit, but a small one proves nothing. So a fit must also have no rival that does as well,
and its independent estimates must agree: their differences are part of its uncertainty.
"""

from dataclasses import dataclass

import numpy as np

from ..measures.statistics import SIGNIFICANT, some_views
from ..model.circle import HALF_TURN, Arc, posterior_angles, wrapped
from ..model.verdict import Trouble, Verdict
from .distributions import uncertainties
from .estimate import SEARCH_VIEWS, Estimate
from .joint.curve import MANY_VIEWS, bin_radians, design
from .joint.expectation import expect
from .joint.order import leaps_unseen
from .placing import HEAVY_TAIL
from .starts.candidates import lead

FEW_VIEWS = 20  # with fewer, a poor fit is the search's failure rather than the data's
FAR = 20  # degrees; beyond any blur, so probability out there is a second peak
LEAST_CONTRAST = 25  # noise variances; less cannot place a view within a quarter turn
ROUGH_MISFIT, MOST_MISFIT = 0.12, 0.25  # from which the slice is blurred, and the angles are in doubt
MOST_STRAYS = 0.2  # more are no longer accidents of single frames
SOME_TRUNCATION, MOST_TRUNCATION = 0.03, 0.3  # enough to explain a misfit; enough to bend angles that fit well
MOST_ERROR = 2.8  # degrees of `Signs.error`; the median error is then about 2°
OWN_MARGIN = 1.2  # the curve has followed the views, so their posteriors are too narrow by about this
MOST_AMBIGUITY = 0.04  # well short of the tenth of the views that makes a fit wrong
MOST_LET_OFF = 12  # log probability; fainter places are not kept
LEAST_LEAD = 15  # log evidence; converging one solution twice can differ by nearly this
LEAD_PER_MISFIT, MISFIT_VIEWS = 20, 75  # per view, up to the number at which neighbours share their misfit
LEAD_PER_CLEAN_VIEW = 0.15
BIAS_PER_MISFIT, BIAS_PER_GAP = 6, 0.02  # degrees of error that go with a misfit of 1, and with each degree of a gap


@dataclass(frozen=True)
class Signs:
    """What the verdict rests on. Angles are degrees."""

    views: int  # inliers
    arc: Arc
    noisy: bool
    symmetric: bool  # a mirror-symmetric object explains the views best
    contrast: float  # how much the views change with the angle, in noise variances

    misfit: float  # the residual beyond noise over the change with angle, as amplitudes
    flaw: float  # the same, but by the image where that knows better
    strays: float  # the share of views that look usable, and still fit nowhere
    truncation: float  # see `support.truncation`

    lead: float  # in log evidence, over the best solution that disagrees
    ambiguity: float  # the mean probability that a view lies more than `FAR` from its angle
    folded: bool  # a symmetry may have mirrored some views onto others: half its sector is empty, or the angles leap
    contested: bool
    source: float | None

    own: float  # the median error of a view, if all others are right
    shared: float  # the median error that the views have in common
    scale: float  # the relative error of the arc's length

    @classmethod
    def of(cls, estimate: Estimate) -> Signs:
        problem, solution, placed = estimate.problem, estimate.solved, estimate.placed
        moments, curve = estimate.moments.of_views(problem.fitted), solution.curve
        chosen = some_views(np.flatnonzero(solution.inliers))
        angles, weights = solution.angles[chosen], solution.posterior.responsibilities[chosen]
        if not problem.ordered:  # the learned density can hide a symmetry by emptying one of two equally good places
            weights = expect(moments.of_views(chosen), curve, weights.shape[1]).responsibilities
        found = posterior_angles(weights) if problem.ordered else angles
        distances = np.abs(wrapped(np.rad2deg(bin_radians(weights.shape[1])) - found[:, None]))

        # Each view has drawn the curve towards itself, which its other places must be let off.
        let_off = np.exp(min(curve.used / solution.inliers.sum(), MOST_LET_OFF))
        near, far = (weights * (distances <= FAR)).sum(1), let_off * (weights * (distances > FAR)).sum(1, dtype=float)

        sides = moments.folds or 2 * moments.symmetric
        leaps = problem.ordered and leaps_unseen(moments.of_views(solution.inliers), solution.angles[solution.inliers])
        path = curve.at(design(np.deg2rad(angles), curve.coefficients.shape[1]))
        odd = (moments.orders % 2 == 1) & (moments.orders > 1)
        shape = slice(int(moments.has_centroid), None)
        excess = np.maximum(curve.residual - 1 - SIGNIFICANT / np.sqrt(solution.inliers.sum()), 0)
        misfit = float(np.sqrt(excess[shape].sum() / (path.var(0)[shape].sum() + 1e-9)))
        return cls(
            views=int(placed.inliers.sum()),
            arc=Arc.of(placed.motion.angles[placed.inliers]),
            noisy=problem.views.noisy,
            symmetric=moments.symmetric,
            contrast=float((path.var(0) + odd * (path.mean(0) + moments.means) ** 2).sum()),
            misfit=misfit,
            flaw=misfit if estimate.unexplained is None else min(misfit, estimate.unexplained**0.5),
            strays=float(1 - solution.inliers.mean()),
            truncation=problem.views.truncation,
            lead=lead(estimate.candidates),
            ambiguity=float(np.mean(far / (far + near + 1e-30))),
            folded=leaps or bool(sides and estimate.arc.length < HALF_TURN * (1 - 0.5 / sides)),
            contested=estimate.contested,
            source=estimate.source,
            own=float(np.median(uncertainties(placed.offsets[placed.inliers]))),
            shared=float(np.median(placed.shared[placed.inliers])),
            scale=HEAVY_TAIL * estimate.scale_doubt,
        )

    @property
    def bias(self) -> float:
        """The error that flaws of the model add to every angle: no posterior knows of it."""
        gap = self.arc.inner_gap * (self.views > MANY_VIEWS)
        return float(np.hypot(BIAS_PER_MISFIT * self.flaw, BIAS_PER_GAP * gap))

    @property
    def error(self) -> float:
        """What is to be feared. The shared part is a single draw, which may well be twice its usual size."""
        return float(np.linalg.norm([OWN_MARGIN * self.own, 2 * self.shared, self.bias]))

    @property
    def needed_lead(self) -> float:
        """The worse the model fits, the less its evidence is worth; on clean data the pixel grid is such a misfit."""
        for_misfit = self.flaw * LEAD_PER_MISFIT * min(self.views, MISFIT_VIEWS)
        return LEAST_LEAD + for_misfit + (0 if self.noisy else LEAD_PER_CLEAN_VIEW * min(self.views, SEARCH_VIEWS))


def verdict(signs: Signs) -> Verdict:
    if signs.contrast < LEAST_CONTRAST:
        return Verdict.against(Trouble.NOISY if signs.noisy else Trouble.SYMMETRIC)
    if trouble := _by_residual(signs) or _by_rivals(signs) or _by_agreement(signs):
        return Verdict.against(trouble, source=signs.source, arc=signs.arc.length, share=signs.scale)
    return Verdict.sound(signs.views, signs.arc.length, rough=signs.misfit > ROUGH_MISFIT and signs.views > MANY_VIEWS)


def _by_residual(signs: Signs) -> Trouble | None:
    if signs.truncation > (SOME_TRUNCATION if signs.misfit > ROUGH_MISFIT else MOST_TRUNCATION):
        return Trouble.TRUNCATED
    if signs.source is None and (signs.misfit > MOST_MISFIT or signs.strays > MOST_STRAYS):
        return Trouble.FEW_VIEWS if signs.views < FEW_VIEWS else Trouble.INCONSISTENT
    return None


def _by_rivals(signs: Signs) -> Trouble | None:
    if signs.source is not None:
        return Trouble.FAN
    if signs.folded or signs.ambiguity > MOST_AMBIGUITY:
        return _vague(signs)
    if signs.lead < signs.needed_lead:
        if signs.views < MANY_VIEWS:
            return Trouble.FEW_VIEWS
        return Trouble.INCONSISTENT if signs.misfit > ROUGH_MISFIT else _vague(signs)
    return Trouble.DISAGREEING if signs.contested else None


def _by_agreement(signs: Signs) -> Trouble | None:
    if signs.error <= MOST_ERROR:
        return None
    if signs.views < FEW_VIEWS:
        return Trouble.FEW_VIEWS
    if signs.own > signs.shared:
        return _vague(signs)
    return Trouble.SCALE if signs.scale * signs.arc.length / 4 > signs.shared / 2 else Trouble.DISAGREEING


def _vague(signs: Signs) -> Trouble:
    if signs.views < FEW_VIEWS:
        return Trouble.FEW_VIEWS
    return Trouble.NOISY if signs.noisy and not signs.symmetric else Trouble.SYMMETRIC
