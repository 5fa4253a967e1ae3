"""The joint fit of all views' angles, the axis and the views' shifts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..fit import AngleFit, full_turn
from ..measures import reach, robust_std, some_views
from ..progress import Progress, Update, portion
from ..threads import thread_map
from .curve import Points, design, fit_curve
from .distributions import equally_likely, sampled_offsets, uncertainties
from .em import Solution, angle_density, converge, enough_bins, expect, place, reweighted, straighten
from .features import Features, around_axis, around_centroids
from .order import plainly_in_order, step_probabilities
from .search import Candidate, search
from .stretch import SHORT, Arc, best_stretch
from .verdict import Signs, verdict
from .views import Views

SEARCH_VIEWS = 400
FIT_VIEWS = 3000
NOISY_CENTROIDS = 0.008  # of the radius; beyond this, centring views on their centroids costs accuracy
DEBUG: dict = {}


@dataclass(frozen=True, eq=False)
class _Fit:
    """A solution on the views ``chosen`` of ``features``, and the candidates that it won against."""

    features: Features
    chosen: np.ndarray
    solution: Solution
    candidates: list[Candidate]


def fit_jointly(views: Views, centre: float | None, ordered: bool | None, starts: Sequence[np.ndarray], seed: int, progress: Progress) -> AngleFit:
    """``centre`` is a detector column. ``starts`` are ``(view,)`` degrees, NaN for views they do not place."""
    usable = np.flatnonzero(views.usable)
    axis = None if centre is None else views.from_detector(centre)
    centred = around_centroids(views, axis)
    notes = []
    if ordered is None:
        ordered = plainly_in_order(centred.of_views(usable))
        notes += ["The views are plainly in the order of acquisition, so that order was used as a prior."] * ordered
    pool = usable if ordered else np.random.default_rng(seed).permutation(usable)
    searched, fitted = some_views(pool, SEARCH_VIEWS), some_views(pool, FIT_VIEWS)

    def solve(features: Features, candidates: list[Candidate], progress: Progress) -> _Fit:
        solution = _finish(features.of_views(searched), features.of_views(fitted), candidates[0].angles, ordered, _showing(progress, fitted, views))
        return _Fit(features, fitted, solution, candidates)

    def searching(features: Features, given: Sequence[np.ndarray], seed: int, progress: Progress) -> list[Candidate]:
        return search(features.of_views(searched), given, ordered, seed, _showing(progress, searched, views))

    noisy = views.centroid_noise > NOISY_CENTROIDS * views.radius
    half = 0.45 if noisy else 0.8
    # The matrices are small: threads pay between starts, not inside a product.
    with threadpool_limits(1, "blas"):
        given = [start[searched] for start in starts if np.isfinite(start[searched]).sum() >= 5]
        fit = solve(centred, searching(centred, given, seed, portion(progress, 0, half - 0.1)), portion(progress, half - 0.1, half))
        fit, arc = _restretched(views, fit, lambda: progress(Update("Finding the scale of the angles", half)))
        first = fit
        axis, shaken = _axis_and_shake(views, fit, axis)
        radius = 1.02 * reach(some_views(views.sinograms[0, fitted]), axis, views.noise[0]) + 0.5
        if not shaken and arc.length >= SHORT and radius < 1.6 * views.radius and fit.solution.curve.residual[0] < 2:
            steady = around_axis(views, axis, radius)
            so_far = expect(centred.of_views(searched), fit.solution.curve, 720).angles() if len(fitted) > len(searched) else fit.solution.angles
            candidates = searching(steady, [so_far], seed + 1, portion(progress, half, 0.8)) if noisy else [Candidate(so_far, 0)]
            fit = solve(steady, candidates, portion(progress, 0.8, 0.9))
            fit = fit if noisy else replace(fit, candidates=first.candidates)
        angles, offsets, inliers = _place_all(fit, views.usable, ordered, portion(progress, 0.9, 1))
        signs = Signs.of(views, fit.features.of_views(fitted), fit.solution, fit.candidates, inliers, arc, ordered)
    DEBUG.update(signs=signs, shake=first.solution.curve.residual[0], ev=[round(c.evidence - fit.candidates[0].evidence) for c in fit.candidates])

    warp = np.rad2deg(fit.solution.warp.uncertainty(np.deg2rad(angles), inliers))
    uncertainty = np.linalg.norm([uncertainties(offsets), warp, arc.error * arc.offsets(angles), 0 * warp + signs.bias], axis=0)
    shifts = inliers * views.pitch * _centroid_residuals(views, angles, inliers, axis) if shaken else np.zeros(len(angles))
    if shaken:
        notes.append(f"The views are shifted against each other by {shifts[inliers].std():.2g} px (rms); reconstruction undoes that.")
    if not inliers.all():
        notes.append(f"{(~inliers).sum()} of {len(inliers)} views are blank, saturated or of something else, and are left out.")
    return AngleFit(
        full_turn(angles - angles[inliers.argmax()]),
        np.where(inliers, np.minimum(uncertainty, 90), 90.0),
        inliers,
        float(views.to_detector(axis)) if centre is None else centre,
        shifts,
        *verdict(signs),
        notes=tuple(notes),
        distributions=equally_likely(offsets),
    )


def _showing(progress: Progress, chosen: np.ndarray, views: Views) -> Progress:
    """Spreads previews of the ``chosen`` views' angles over all views, with NaN for the rest."""

    def report(update: Update) -> None:
        if update.preview is not None:
            angles = np.full(len(views.usable), np.nan)
            angles[chosen] = update.preview
            update = replace(update, preview=angles)
        progress(update)

    return report


def _finish(searched: Features, fitted: Features, angles: np.ndarray, ordered: bool, progress: Progress) -> Solution:
    """Converge on many views and all features, from the ``angles`` of the few views that were searched."""
    points = Points.of_views(searched, np.deg2rad(angles))
    if len(fitted) > len(searched):
        points, curve, _ = straighten(searched, points.pooled(360), 1)
        posterior = expect(fitted, curve, 360, angle_density(points, 360), outliers=True)
        points, angles = posterior.points(fitted), posterior.angles()
    return reweighted(fitted, converge(fitted, points, 20, 720, angles if ordered else None, progress))


def _restretched(views: Views, fit: _Fit, report: Callable[[], None]) -> tuple[_Fit, Arc]:
    """The fit with the scale that its image suggests, if its range of angles is short; and that range."""
    solution = fit.solution
    angles, chosen = solution.angles[solution.inliers], fit.chosen[solution.inliers]
    arc = Arc.of(angles)
    found = best_stretch(views.sinograms[0, chosen], views.centroids[chosen], views.radius, angles, report)
    if found is None:
        return fit, arc
    factor, doubt = found
    stretched = solution.angles + (factor - 1) * arc.offsets(solution.angles)
    features = fit.features.of_views(chosen)
    points = Points.of_views(features, np.deg2rad(stretched[solution.inliers]))
    solution = replace(solution, curve=fit_curve(features, points, solution.curve.variance), points=points, angles=stretched)
    return replace(fit, solution=solution), replace(arc, length=factor * arc.length, error=doubt * arc.error)


def _swing(angles: np.ndarray) -> np.ndarray:
    """``(view, 2)`` the sinusoids by which a centroid circles the axis."""
    return design(np.deg2rad(angles), 3)[1, :, 1:]


def _centroid_residuals(views: Views, angles: np.ndarray, inliers: np.ndarray, axis: float) -> np.ndarray:
    """``(view,)`` how far each centroid lies from its sinusoid about ``axis``, less what noise explains."""
    swing, offsets = _swing(angles), views.centroids - axis
    residuals = offsets - swing @ np.linalg.lstsq(swing[inliers], offsets[inliers], rcond=1e-3)[0]
    return residuals * max(0, 1 - views.centroid_noise**2 / np.mean(residuals[inliers] ** 2))


def _axis_and_shake(views: Views, fit: _Fit, axis: float | None) -> tuple[float, bool]:
    """The axis (unless it is given), and whether the views are shifted against it by more than noise."""
    curve, inliers = fit.solution.curve, fit.solution.inliers
    angles, centroids = fit.solution.angles[inliers], views.centroids[fit.chosen[inliers]]
    fitted = (curve.at(design(np.deg2rad(angles), curve.coefficients.shape[1]))[:, 0] + fit.features.means[0]) * views.centroid_noise
    residuals = (centroids - (axis or 0.0) - fitted)[np.argsort(angles)]
    if axis is None:
        axis = float(curve.coefficients[0, 0] + fit.features.means[0]) * views.centroid_noise
        error = np.linalg.norm(np.linalg.pinv(np.column_stack([np.ones(len(angles)), _swing(angles)]))[0]) * np.sqrt(curve.variance[0])
        # An axis that cannot be told from the detector's middle most likely is there.
        if abs(axis - views.middle) < 2.5 * error * views.centroid_noise:
            axis = views.middle
        axis = float(np.clip(axis, 0, views.sinograms.shape[2] - 1))
    # Shake differs from one view to the next; flaws such as beam hardening bend the sinusoid smoothly, and little.
    jitter = max(robust_std(np.diff(residuals)), 0.7 * np.diff(residuals).std()) / np.sqrt(2)
    noise = views.centroid_noise * np.sqrt(np.median(curve.next_variance()))
    shaken = jitter > max(1.5 * noise, 0.15 / views.pitch) or np.sqrt(np.mean(residuals**2)) > max(2 * noise, 0.01 * views.radius)
    return axis, bool(shaken)


def _place_all(fit: _Fit, usable: np.ndarray, ordered: bool, progress: Progress) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every view's angle, the samples of its distribution, and whether it is an inlier."""
    solution = fit.solution
    bins = enough_bins(solution.curve, 1440)
    density = angle_density(solution.points, bins)

    def place_some(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        progress(Update("Placing every view", start / len(usable)))
        features = fit.features.of_views(slice(start, start + FIT_VIEWS))
        posterior = expect(features, solution.curve, bins, density, outliers=True)
        if ordered and len(features) > 1:
            known = solution.angles if len(usable) <= FIT_VIEWS else posterior.angles()
            posterior = expect(features, solution.curve, bins, steps=step_probabilities(known, bins), outliers=True)
        angles = place(features, solution.curve, posterior)[0]
        return angles, sampled_offsets(posterior.responsibilities, angles), posterior.responsibilities.sum(1) > 0.5

    angles, offsets, inliers = (np.concatenate(parts) for parts in zip(*thread_map(place_some, range(0, len(usable), FIT_VIEWS)), strict=True))
    inliers &= usable
    return angles, offsets, inliers if inliers.sum() >= 3 else usable
