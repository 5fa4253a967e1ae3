"""The joint fit of all views' angles, the axis and the views' shifts.

It is first solved on views centred on their centroids, which no wrong axis and no shift can disturb. If the
views then prove steady, it is solved again about the axis, where the noise is white.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..fit import AngleFit, full_turn
from ..measures import some_views
from ..progress import Progress, Update, portion
from ..threads import thread_map
from .centroids import axis_and_shake, shifts_from_centroids
from .curve import Points
from .distributions import equally_likely, sampled_offsets, uncertainties
from .em import Solution, converge, reweighted, straighten
from .expectation import angle_density, enough_bins, expect, place
from .features import Features, around_axis, around_centroids
from .order import plainly_in_order, step_probabilities
from .search import Candidate, lead, search
from .stretch import SHORT, Arc, best_stretch
from .verdict import Signs, verdict
from .views import Views, safe_reach
from .warp import warp_step

SEARCH_VIEWS = 400
FIT_VIEWS = 3000


@dataclass(frozen=True, eq=False)
class _Problem:
    """searched, fitted: the few views that the search works on, and the many that the curve is fitted to."""

    views: Views
    ordered: bool
    searched: np.ndarray
    fitted: np.ndarray

    def search(
        self, features: Features, starts: Sequence[np.ndarray], seed: int, progress: Progress
    ) -> list[Candidate]:
        return search(
            features.of_views(self.searched), starts, self.ordered, seed, self._showing(progress, self.searched)
        )

    def or_symmetric(
        self, features: Features, candidates: list[Candidate], seed: int, progress: Progress
    ) -> tuple[Features, list[Candidate]]:
        """These features and candidates, or those of a mirror-symmetric object if that explains the views as well.

        Such an object's views also fit a cheaper curve of half the length, which would win the ordinary search.
        """
        angles = candidates[0].angles
        arc = Arc.of(angles)
        if self.ordered or (arc.length > 165 and lead(candidates) > 200):
            return features, candidates
        symmetric, offsets = features.of_symmetric_object(), arc.offsets(angles)
        quarters = [
            45 + sign * offsets * min(1, 88 / max(arc.length, 1)) + angles - offsets - arc.middle for sign in (1, -1)
        ]
        rivals = self.search(symmetric, quarters, seed, progress)
        return (symmetric, rivals) if rivals[0].evidence > candidates[0].evidence - 10 else (features, candidates)

    def finish(self, features: Features, angles: np.ndarray, progress: Progress) -> Solution:
        """Converge on the fitted views and all features, from the ``angles`` of the searched views."""
        searched, fitted = features.of_views(self.searched), features.of_views(self.fitted)
        points = Points.of_views(searched, np.deg2rad(angles))
        if len(fitted) > len(searched):
            points, curve, _ = straighten(searched, points.pooled(360), 1)
            posterior = expect(fitted, curve, 360, angle_density(points, 360), outliers=True)
            points, angles = posterior.points(fitted), posterior.angles()
        in_order = angles if self.ordered else None
        return reweighted(fitted, converge(fitted, points, 20, 720, in_order, self._showing(progress, self.fitted)))

    def searched_angles(self, solution: Solution) -> np.ndarray:
        return some_views(solution.angles, SEARCH_VIEWS)

    def restretched(self, features: Features, solution: Solution, progress: Progress) -> tuple[Solution, Arc]:
        """The solution at the scale that its image suggests, if its range of angles is short; and that range."""
        angles, chosen, views = solution.angles[solution.inliers], self.fitted[solution.inliers], self.views
        inliers, sinogram, centroids = features.of_views(chosen), views.sinograms[0, chosen], views.centroids[chosen]
        doubt = 1.0
        for _ in range(0 if features.symmetric else 3):
            if not (found := best_stretch(sinogram, centroids, views.radius, angles, progress)):
                break
            offsets = Arc.of(angles).offsets(angles)
            points = Points.of_views(inliers, np.deg2rad(angles + (found[0] - 1) * offsets))
            for _ in range(3):  # the rest of the warp follows the new scale
                points, curve = warp_step(inliers, points, solution.curve.variance, offsets - offsets.mean())[:2]
            angles, every = np.rad2deg(points.radians), solution.angles.copy()
            every[solution.inliers] = angles
            solution, doubt = replace(solution, curve=curve, points=points, angles=every), found[1]
            if abs(found[0] - 1) < 0.04:
                break
        arc = Arc.of(angles)
        return solution, replace(arc, error=doubt * arc.error)

    def place_all(self, features: Features, solution: Solution, progress: Progress) -> tuple[np.ndarray, ...]:
        """Every view's angle, the samples of its distribution, and whether it is an inlier."""
        curve, bins = solution.curve, enough_bins(solution.curve, 1440)
        density = None if features.symmetric else angle_density(solution.points, bins)

        def place_some(start: int) -> tuple[np.ndarray, ...]:
            progress(Update("Placing every view", start / len(features)))
            some = features.of_views(slice(start, start + FIT_VIEWS))
            posterior = expect(some, curve, bins, density, outliers=True)
            if self.ordered and len(some) > 1:
                known = solution.angles if len(features) <= FIT_VIEWS else posterior.angles()
                posterior = expect(some, curve, bins, steps=step_probabilities(known, bins), outliers=True)
            angles, weights = place(some, curve, posterior)[0], posterior.responsibilities
            return angles, sampled_offsets(weights, angles), weights.sum(1) > 0.5

        parts = thread_map(place_some, range(0, len(features), FIT_VIEWS))
        angles, offsets, inliers = (np.concatenate(column) for column in zip(*parts, strict=True))
        inliers &= self.views.usable
        return angles, offsets, inliers if inliers.sum() >= 3 else self.views.usable

    def _showing(self, progress: Progress, chosen: np.ndarray) -> Progress:
        """Spreads previews of the ``chosen`` views' angles over all views, with NaN for the rest."""

        def report(update: Update) -> None:
            if update.preview is not None:
                angles = np.full(len(self.views.usable), np.nan)
                angles[chosen] = update.preview
                update = replace(update, preview=angles)
            progress(update)

        return report


def fit_jointly(
    views: Views,
    centre: float | None,
    ordered: bool | None,
    starts: Sequence[np.ndarray],
    seed: int,
    progress: Progress,
) -> AngleFit:
    """``centre`` is a detector column. ``starts`` are ``(view,)`` degrees, NaN for views they do not place."""
    # The matrices are small: threads pay between starts, not inside a product.
    with threadpool_limits(1, "blas"):
        return _fit(views, None if centre is None else views.from_detector(centre), ordered, starts, seed, progress)


def _fit(
    views: Views, axis: float | None, ordered: bool | None, starts: Sequence[np.ndarray], seed: int, progress: Progress
) -> AngleFit:
    usable, features, notes = np.flatnonzero(views.usable), around_centroids(views, axis), []
    if ordered is None and (ordered := plainly_in_order(features.of_views(usable))):
        notes.append("The views are plainly in the order of acquisition, so that order was used as a prior.")
    fitted = some_views(usable if ordered else np.random.default_rng(seed).permutation(usable), FIT_VIEWS)
    problem = _Problem(views, bool(ordered), some_views(fitted, SEARCH_VIEWS), fitted)

    half = 0.45 if views.noisy else 0.8
    starts = [start[problem.searched] for start in starts if np.isfinite(start[problem.searched]).sum() >= 5]
    candidates = problem.search(features, starts, seed, portion(progress, 0, half - 0.2))
    features, candidates = problem.or_symmetric(
        features, candidates, seed, portion(progress, half - 0.2, half - 0.1, previews=False)
    )
    solution = problem.finish(features, candidates[0].angles, portion(progress, half - 0.1, half))
    solution, arc = problem.restretched(features, solution, portion(progress, half, half))
    axis, shaken = axis_and_shake(views, views.centroids[fitted], features.means[0], solution, axis)

    radius = safe_reach(views.sinograms[0, some_views(fitted)], axis, views.noise[0])
    steady = not shaken and solution.curve.residual[0] < 2
    if steady and not features.symmetric and arc.length >= SHORT and radius < 1.6 * views.radius:
        features, angles = around_axis(views, axis, radius), problem.searched_angles(solution)
        if views.noisy:
            candidates = problem.search(features, [angles], seed + 1, portion(progress, half, 0.8))
            angles = candidates[0].angles
        solution = problem.finish(features, angles, portion(progress, 0.8, 0.9))
        arc = Arc.of(solution.angles[solution.inliers])

    angles, offsets, inliers = problem.place_all(features, solution, portion(progress, 0.9, 1))
    signs = Signs.of(views, features.of_views(fitted), solution, candidates, inliers, arc, problem.ordered)
    warp = np.rad2deg(solution.warp.uncertainty(np.deg2rad(angles), inliers))
    uncertainty = np.sqrt(
        uncertainties(offsets) ** 2 + warp**2 + (arc.error * arc.offsets(angles)) ** 2 + signs.bias**2
    )
    shifts = shifts_from_centroids(views, angles, inliers, axis) if shaken else np.zeros(len(angles))
    if shaken:
        notes.append(f"The views are shifted by {shifts[inliers].std():.2g} px (rms), which reconstruction undoes.")
    if strays := np.count_nonzero(~inliers):
        notes.append(f"{strays} of {len(inliers)} views are blank, saturated or of something else, and are left out.")
    return AngleFit(
        full_turn(angles - angles[inliers.argmax()]),
        np.where(inliers, np.minimum(uncertainty, 90), 90.0),
        inliers,
        round(float(views.to_detector(axis)), 6),
        shifts,
        *verdict(signs),
        notes=tuple(notes),
        distributions=equally_likely(offsets),
    )
