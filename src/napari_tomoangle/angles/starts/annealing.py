"""Starts from random curves."""

from collections.abc import Callable

import numpy as np

from ...runtime.threads import thread_map
from ..joint.curve import bin_design
from ..joint.em import anneal
from ..joint.moments import Moments
from .candidates import Candidate

STARTS = 24
MOMENT_COUNTS, LAST_COUNT = (4, 6, 9), 14  # few moments have few local optima
BINS, ROUNDS = 60, 10


def random_starts(moments: Moments, seeds: list[int], report: Callable[[], None]) -> list[Candidate]:
    """Curves drawn from the prior, annealed through ever more orders.

    Half of them leave the centroid out at first, since it may be all jitter and no rotation.
    """
    stages = {centroid: [moments.leading(count, centroid) for count in MOMENT_COUNTS] for centroid in (True, False)}
    last = moments.leading(LAST_COUNT)

    def run(number: int) -> Candidate:
        report()
        rng = np.random.default_rng([*seeds, number, 1])
        mine = stages[number % 2 == 0][number // 2 % 3 // 2 :]  # every third pair skips the first count
        first = mine[0]
        spread = np.sqrt(first.prior[:, 1:])
        path = (
            bin_design(BINS, first.prior.shape[1])[first.orders % 2, :, 1:]
            @ (spread * rng.standard_normal(spread.shape))[..., None]
        )
        nearest = (first.values @ path[..., 0] - 0.5 * np.square(path[..., 0]).sum(0)).argmax(1)
        weights = np.eye(BINS, dtype=np.float32)[nearest]
        for stage in (*mine, last):
            posterior = anneal(stage, weights, ROUNDS)
            weights = posterior.responsibilities
        return Candidate(posterior.angles(), posterior.evidence)

    return thread_map(run, range(STARTS))
