"""The global search: many cheap starts, of which the best few are converged and compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..metrics import aligned
from ..progress import Progress, Update
from ..threads import thread_map
from .curve import Points, bin_design, fit_curve
from .em import Posterior, anneal, converge, expect, straighten
from .features import Features
from .tour import tour_angles

RANDOM_STARTS = 24
TOURS = ((24, 1.0), (36, 2.0), (48, 1.0), (64, 1.0), (64, 2.0), (90, 1.0), (120, 1.5))  # classes, power of distance
FINALISTS = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    angles: np.ndarray
    evidence: float
    origin: str = ""


def disagreement(first: np.ndarray, second: np.ndarray) -> float:
    """Degrees; about 5 where one set of angles, taken for the other, would be called wrong."""
    median, tail = np.percentile(np.abs(aligned(first, second) - second), [50, 90])
    return float(max(median, tail / 4))


def search(features: Features, given: Sequence[np.ndarray], ordered: bool, seed: int, progress: Progress) -> list[Candidate]:
    """Converged candidates, best first. ``given`` are further starts in degrees; NaN for views they do not place."""
    middle, fine = features.leading(20), features.leading(40)

    def report(fraction: float) -> None:
        progress(Update("Searching for the angles", fraction))

    def settle(points: Points, origin: str) -> Candidate:
        report(0.4)
        curve = straighten(middle, points.pooled(120), 5)[1]
        posterior = expect(middle, curve, 120)
        solution = converge(middle, posterior.points(middle), 5, 240)
        return Candidate(solution.posterior.angles(), solution.posterior.evidence, origin)

    def from_angles(degrees: np.ndarray, origin: str) -> Candidate:
        known = np.isfinite(degrees)
        return settle(Points.of_views(middle.of_views(known), np.deg2rad(degrees[known])), origin)

    def from_tour(number: int) -> Candidate:
        both = (fine if number % 2 else middle).with_mirrors()
        return from_angles(np.rad2deg(tour_angles(both, *TOURS[number], np.random.default_rng([seed, number]))), f"tour{number}")

    def polish(start: Candidate) -> Candidate:
        report(0.7)
        points = Points.of_views(fine, np.deg2rad(start.angles))
        solution = converge(fine, points, 12, 720, start.angles if ordered else None)
        return Candidate(solution.posterior.angles(), solution.posterior.evidence, start.origin)

    rough = _random_starts(features, seed, lambda: report(0.1))
    jobs: list[Callable[[], Candidate]] = [lambda s=start: from_angles(s.angles, "random") for start in _distinct(rough, 5)]
    jobs += [lambda n=number: from_tour(n) for number in range(len(TOURS))]
    jobs += [lambda a=angles: from_angles(a, "given") for angles in given]
    finalists = _distinct(thread_map(lambda job: job(), jobs), FINALISTS)
    if ordered:
        finalists += _ramps(middle)
    return sorted(thread_map(polish, finalists), key=lambda candidate: -candidate.evidence)


def _distinct(candidates: list[Candidate], count: int) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.evidence):
        if len(kept) < count and all(disagreement(candidate.angles, other.angles) > 2.5 for other in kept):
            kept.append(candidate)
    return kept


def _random_starts(features: Features, seed: int, report: Callable[[], None]) -> list[Candidate]:
    """Curves drawn from the prior, annealed through ever more orders.

    Half of them leave the centroid out at first, since it may be all shake and no rotation.
    """
    stages = {centroid: [features.leading(count, centroid) for count in (4, 6, 9)] for centroid in (True, False)}
    last = features.leading(14)

    def run(number: int) -> Candidate:
        report()
        rng = np.random.default_rng([seed, number, 1])
        mine = stages[number % 2 == 0][number // 2 % 3 // 2 :]
        first = mine[0]
        spread = np.sqrt(first.prior[:, 1:])
        path = bin_design(60, first.prior.shape[1])[first.orders % 2, :, 1:] @ (spread * rng.standard_normal(spread.shape))[..., None]
        nearest = (first.values @ path[..., 0] - 0.5 * np.square(path[..., 0]).sum(0)).argmax(1)
        posterior = Posterior(np.eye(60, dtype=np.float32)[nearest], 0.0, first.power)
        for stage in (*mine, last):
            posterior = anneal(stage, posterior.responsibilities, 10)
        return Candidate(posterior.angles(), posterior.evidence)

    return thread_map(run, range(RANDOM_STARTS))


def _ramps(features: Features) -> list[Candidate]:
    """For views in order: steady turning, in time or in appearance, through the totals that fit best."""
    both = features.with_mirrors()[0]
    change = np.sqrt(np.maximum(np.square(np.diff(both, axis=0)).sum(1) - 2 * both.shape[1], 0.2 * both.shape[1]))
    variance = np.full(len(features.orders), 1 + 0.05 * features.power.mean())
    ramps = []
    for ramp in (np.linspace(0, 1, len(features)), np.append(0, np.cumsum(change)) / change.sum()):
        trials = []
        for total in (*range(90, 720, 45), *range(720, 3601, 90)):
            curve = fit_curve(features, Points.of_views(features, np.deg2rad(ramp * total)), variance)
            trials.append(Candidate(ramp * total, -curve.misfit - curve.penalty, "ramp"))
        for best in _distinct(trials, 2):
            points = straighten(features, Points.of_views(features, np.deg2rad(best.angles)), 10)[0]
            ramps.append(Candidate(np.rad2deg(points.radians), best.evidence, "ramp"))
    return ramps
