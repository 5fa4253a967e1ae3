"""The global search: many cheap starts, of which the best few are converged and compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..metrics import angle_error
from ..progress import Progress, Update
from ..threads import thread_map
from .arcs import rejoined
from .curve import Points, bin_design, fit_curve
from .em import Solution, anneal, converge, straighten, straightened
from .expectation import expect
from .features import Features
from .order import backward_share, step_probabilities
from .tour import tour_angles

RANDOM_STARTS = 24
TOURS = (
    (24, 1.0),
    (64, 1.0),
    (36, 2.0),
    (48, 1.0),
    (90, 1.0),
    (64, 2.0),
    (120, 1.5),
    (48, 2.0),
)  # classes, power of distance
RAMP_TOTALS = range(90, 811, 45)  # degrees
FINALISTS = 4
ATTEMPTS = 3


@dataclass(frozen=True, eq=False)
class Candidate:
    """angles: ``(view,)`` degrees. misfit: the worst feature's residual variance over the noise's."""

    angles: np.ndarray
    evidence: float
    misfit: float = np.inf

    @classmethod
    def of(cls, solution: Solution, ordered: bool = False) -> "Candidate":
        # A path that turns back needs only half the curve, so a symmetric object would always seem to rock to
        # and fro. Such a path is charged for the curve as though it went on.
        charge = 2.2 * backward_share(solution.angles[solution.inliers]) * solution.curve.penalty if ordered else 0.0
        return cls(solution.angles, solution.evidence - charge, solution.curve.residual.max())


def disagreement(first: np.ndarray, second: np.ndarray) -> float:
    """Degrees; about 5 where one set of angles, taken for the other, would be called wrong."""
    error = angle_error(first, second)
    return max(error.median, error.percentile_90 / 4)


def lead(candidates: list[Candidate]) -> float:
    """The first candidate's lead in log evidence over the best one that disagrees with it."""
    rivals = [other.evidence for other in candidates[1:] if disagreement(other.angles, candidates[0].angles) > 5]
    return candidates[0].evidence - max(rivals, default=-np.inf)


def search(
    features: Features, given: Sequence[np.ndarray], ordered: bool, seed: int, progress: Progress
) -> list[Candidate]:
    """Converged candidates, best first. ``given`` are further starts in degrees; NaN for views they do not place."""
    coarse, middle, fine = (features.leading(count) for count in (10, 20, 40))
    fraction = 0.0

    def report(best: Candidate | None = None) -> None:
        progress(Update("Searching for the angles", fraction, best and best.angles))

    def settle(degrees: np.ndarray) -> Candidate:
        report()
        known = np.isfinite(degrees)
        radians = straightened(coarse.of_views(known), np.deg2rad(degrees[known]), 4)[0]
        curve = straighten(middle, Points.of_views(middle.of_views(known), radians).pooled(120), 2)[1]
        return Candidate.of(converge(middle, expect(middle, curve, 120).points(middle), 4, 240))

    def tour(seeds: list[int], number: int) -> np.ndarray:
        # Guesses at the axis: none, the middle of the centroids' swing, and either end of it.
        low, high = np.percentile(features.values[:, 0], [2, 98])
        axis = (None, None, (low + high) / 2, low, None, high, (low + high) / 2, None)[number]
        both = (fine if number % 2 else middle).with_mirrors(axis)
        return np.rad2deg(tour_angles(both, *TOURS[number], np.random.default_rng([*seeds, number])))

    def rejoin(start: Candidate) -> Candidate:
        return settle(np.rad2deg(rejoined(coarse, fine, np.deg2rad(start.angles), report)))

    def polish(start: Candidate) -> Candidate:
        report()
        points = Points.of_views(fine, np.deg2rad(start.angles))
        return Candidate.of(
            converge(fine, points, 10, 360 if fine.sharp else 480, start.angles if ordered else None), ordered
        )

    settled: list[Candidate] = []
    for attempt in range(ATTEMPTS):
        fraction, seeds = 0.8 * (1 - 0.4**attempt), [seed, attempt]
        starts = [start.angles for start in _distinct(_random_starts(features, seeds, report), 5)]
        starts += given if attempt == 0 else []
        if features.symmetric:  # tours and arc moves know nothing of where the mirror lies
            settled = _distinct(thread_map(settle, starts), 2)
            break
        starts += thread_map(partial(tour, seeds), range(len(TOURS)))
        fresh = _distinct(thread_map(settle, starts), FINALISTS)
        report(fresh[0])
        if fresh[0].misfit > 1.5 or len(features) < 60:
            fresh += thread_map(rejoin, fresh[:2])
        before, settled = settled[:1], _distinct(settled + fresh, FINALISTS)
        # Stop once the views fit to within their noise, or a fresh attempt finds the same best solution again.
        again = before and disagreement(before[0].angles, _distinct(fresh, 1)[0].angles) < 2.5
        if settled[0].misfit < 2.5 or again:
            break
    fraction = 0.8
    polished = thread_map(polish, settled + (_ramps(middle, report) if ordered else []))
    return sorted(polished, key=lambda candidate: -candidate.evidence)


def _distinct(candidates: list[Candidate], count: int) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.evidence):
        if len(kept) < count and all(disagreement(candidate.angles, other.angles) > 2.5 for other in kept):
            kept.append(candidate)
    return kept


def _random_starts(features: Features, seeds: list[int], report: Callable[[], None]) -> list[Candidate]:
    """Curves drawn from the prior, annealed through ever more orders.

    Half of them leave the centroid out at first, since it may be all shake and no rotation.
    """
    stages = {centroid: [features.leading(count, centroid) for count in (4, 6, 9)] for centroid in (True, False)}
    last = features.leading(14)

    def run(number: int) -> Candidate:
        report()
        rng = np.random.default_rng([*seeds, number, 1])
        mine = stages[number % 2 == 0][number // 2 % 3 // 2 :]
        first = mine[0]
        spread = np.sqrt(first.prior[:, 1:])
        path = (
            bin_design(60, first.prior.shape[1])[first.orders % 2, :, 1:]
            @ (spread * rng.standard_normal(spread.shape))[..., None]
        )
        nearest = (first.values @ path[..., 0] - 0.5 * np.square(path[..., 0]).sum(0)).argmax(1)
        weights = np.eye(60, dtype=np.float32)[nearest]
        for stage in (*mine, last):
            posterior = anneal(stage, weights, 10)
            weights = posterior.responsibilities
        return Candidate(posterior.angles(), posterior.evidence)

    return thread_map(run, range(RANDOM_STARTS))


def _ramps(features: Features, report: Callable[[], None]) -> list[Candidate]:
    """For views in order: steady turning, in time or in appearance, through the total that fits best.

    An uneven speed soon outruns any ramp, so the first half and the first quarter are tried by themselves too,
    and the order then carries their curve on to the other views.
    """
    values = features.with_mirrors()[0]
    change = np.sqrt(np.maximum(np.square(np.diff(values, axis=0)).sum(1) - 2 * values.shape[1], 0.2 * values.shape[1]))
    variance = np.full(len(features.orders), 1 + 0.05 * features.power.mean())

    def follow(ramp: np.ndarray) -> Candidate:
        report()
        part, ramp = features.of_views(slice(len(ramp))), ramp / ramp[-1]
        curves = {
            total: fit_curve(part, Points.of_views(part, np.deg2rad(ramp * total)), variance) for total in RAMP_TOTALS
        }
        total = min(curves, key=lambda total: curves[total].misfit + curves[total].penalty)
        radians = straightened(part, np.deg2rad(ramp * total), 6)[0]
        start = converge(part, Points.of_views(part, radians), 4, 240, np.rad2deg(radians))
        angles = expect(features, start.curve, 240, steps=step_probabilities(start.angles, 240)).angles()
        return Candidate.of(
            converge(features, Points.of_views(features, np.deg2rad(angles)), 2, 240, angles), ordered=True
        )

    lengths = [length for length in len(features) // np.array([1, 2, 4]) if length >= min(20, len(features))]
    ramps = [
        ramp[:length] for ramp in (np.arange(len(features)), np.append(0, np.cumsum(change))) for length in lengths
    ]
    return _distinct(thread_map(follow, ramps), 2)
