"""The global search: many cheap starts, of which the best few are converged and compared."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...model.circle import CLOSED_ARC, Arc
from ...runtime.progress import Progress, Update
from ...runtime.threads import thread_map
from ..joint.curve import COARSE_BINS, DEGREE_BINS, MANY_VIEWS, Points
from ..joint.em import WARP_ROUNDS, converge, straighten, straightened
from ..joint.expectation import expect
from ..joint.moments import Moments
from .annealing import random_starts
from .arcs import cut_back, rejoined
from .candidates import DISTINCT, SETTLING_BINS, SETTLING_ROUNDS, Candidate, disagreement, distinct
from .ramps import ramp_starts
from .tour import tour_angles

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
FINALISTS = 4
ATTEMPTS, REGROWTHS = 3, 2
ANNEALED_STARTS = 5  # the best few that are followed up
MOMENT_COUNTS = (10, 20, 40)  # to straighten, to settle and to polish on
POLISHING_ROUNDS, POLISHING_BINS = 10, 480
SWING_PERCENTILES = (2, 98)  # of the centroids, which leave strays out
POOR_FIT, FAIR_FIT = 1.5, 2.5  # `Candidate.misfit` from which arcs are rejoined, and up to which the search stops
SEARCH_SHARE = 0.8  # of the progress bar; polishing takes the rest


def search(
    moments: Moments, given: Sequence[np.ndarray], ordered: bool, seed: int, progress: Progress
) -> list[Candidate]:
    """Converged candidates, best first. ``given`` are further starts in degrees; NaN for views they do not place."""
    coarse, middle, fine = (moments.leading(count) for count in MOMENT_COUNTS)
    fraction = 0.0

    def report(best: Candidate | None = None) -> None:
        progress(Update("Searching for the angles", fraction, best and best.angles))

    def settle(degrees: np.ndarray) -> Candidate:
        report()
        known = np.isfinite(degrees)
        radians = straightened(coarse.of_views(known), np.deg2rad(degrees[known]), WARP_ROUNDS)[0]
        return _settled(middle, known, radians)

    def tour(seeds: list[int], number: int) -> np.ndarray:
        # Guesses at the axis: none, the middle of the centroids' swing, and either end of it.
        low, high = np.percentile(moments.values[:, 0], SWING_PERCENTILES)
        axis = (None, None, (low + high) / 2, low, None, high, (low + high) / 2, None)[number]
        both = (fine if number % 2 else middle).with_mirrors(axis)
        return np.rad2deg(tour_angles(both, *TOURS[number], np.random.default_rng([*seeds, number])))

    def rejoin(start: Candidate) -> Candidate:
        return settle(np.rad2deg(rejoined(coarse, fine, np.deg2rad(start.angles), report)))

    settled: list[Candidate] = []
    for attempt in range(ATTEMPTS):
        fraction, seeds = SEARCH_SHARE * (1 - ATTEMPTS**-attempt), [seed, attempt]
        starts = [start.angles for start in distinct(random_starts(moments, seeds, report), ANNEALED_STARTS)]
        starts += given if attempt == 0 else []
        if moments.symmetric:  # tours and arc moves know nothing of where the mirror lies
            settled = distinct(thread_map(settle, starts), 2)
            break
        starts += thread_map(partial(tour, seeds), range(len(TOURS)))
        fresh = distinct(thread_map(settle, starts), FINALISTS)
        report(fresh[0])
        if fresh[0].misfit > POOR_FIT or len(moments) < MANY_VIEWS:
            fresh += thread_map(rejoin, fresh[:2])
        before, settled = settled[:1], distinct(settled + fresh, FINALISTS)
        # Stop once the views fit to within their noise, or a fresh attempt finds the same best solution again.
        again = before and disagreement(before[0].angles, distinct(fresh, 1)[0].angles) < DISTINCT
        closed = Arc.of(settled[0].angles).length > CLOSED_ARC  # the ends of an open one are free to fit wrong views
        if settled[0].misfit < (FAIR_FIT if closed else POOR_FIT) or again:
            break
    fraction = SEARCH_SHARE
    settled += ramp_starts(middle, report) if ordered else []
    return polished(moments, [candidate.angles for candidate in settled], ordered, report)


def regrown(
    moments: Moments, candidates: Sequence[Candidate], ordered: bool, report: Callable[[], None]
) -> list[Candidate]:
    """The candidates, and the other answers that grow from parts of the best; best first."""
    middle, found = moments.leading(MOMENT_COUNTS[1]), list(candidates)

    def grow(best: np.ndarray, known: np.ndarray) -> Candidate:
        report()
        return _settled(middle, known, np.deg2rad(best[known]))

    for _ in range(REGROWTHS):
        best = found[0].angles
        grown = thread_map(partial(grow, best), cut_back(best))
        others = distinct([other for other in grown if disagreement(other.angles, best) > DISTINCT], 2)
        found += polished(moments, [other.angles for other in others], ordered, report)
        found.sort(key=lambda candidate: -candidate.evidence)
        if found[0].angles is best:
            break
    return found


def _settled(moments: Moments, known: np.ndarray, radians: np.ndarray) -> Candidate:
    """All views, placed anew on the curve of the ``known`` ones, which lie at these ``radians``."""
    curve = straighten(moments, Points.of_views(moments.of_views(known), radians).pooled(COARSE_BINS), 2)[1]
    points = expect(moments, curve, COARSE_BINS).points(moments)
    return Candidate.of(converge(moments, points, SETTLING_ROUNDS, SETTLING_BINS))


def polished(
    moments: Moments, starts: Sequence[np.ndarray], ordered: bool, report: Callable[[], None] = lambda: None
) -> list[Candidate]:
    """Converged from these angles in degrees, best first."""
    fine = moments.leading(MOMENT_COUNTS[-1])
    bins = DEGREE_BINS if fine.sharp else POLISHING_BINS

    def polish(angles: np.ndarray) -> Candidate:
        report()
        points = Points.of_views(fine, np.deg2rad(angles))
        solution = converge(fine, points, POLISHING_ROUNDS, bins, angles if ordered else None)
        return Candidate.of(solution, fine if ordered else None)

    return sorted(thread_map(polish, starts), key=lambda candidate: -candidate.evidence)
