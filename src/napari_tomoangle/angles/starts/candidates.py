"""Solutions of the search, and how they compare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...measures.errors import angle_error
from ..joint.em import Solution
from ..joint.moments import Moments
from ..joint.order import backward_share

WRONG, DISTINCT = 5, 2.5  # degrees of `disagreement`: a rival answer, and one worth following up
TAIL = 4  # how many times the median error the 90th percentile of a right answer may be
BACKWARD_CHARGE = 2.2  # a path that runs backwards half the time pays for its curve a little more than twice
SETTLING_ROUNDS, SETTLING_BINS = 4, 240  # of EM: enough to rank candidates


@dataclass(frozen=True, eq=False)
class Candidate:
    """angles: ``(view,)`` degrees. misfit: the worst moment's residual variance over the noise's."""

    angles: np.ndarray
    evidence: float
    misfit: float = np.inf

    @classmethod
    def of(cls, solution: Solution, in_order: Moments | None = None) -> Candidate:
        """``in_order``: the views, if they are in the order of acquisition."""
        # A path that turns back needs only half the curve, so a symmetric object would always seem to rock to
        # and fro. Such a path is charged for the curve as though it went on.
        inliers = solution.inliers
        share = 0.0 if in_order is None else backward_share(in_order.of_views(inliers), solution.angles[inliers])
        charge = BACKWARD_CHARGE * share * solution.curve.penalty
        return cls(solution.angles, solution.evidence - charge, solution.curve.residual.max())


def disagreement(first: np.ndarray, second: np.ndarray) -> float:
    """Degrees; about `WRONG` where one set of angles, taken for the other, would be called wrong."""
    error = angle_error(first, second)
    return max(error.median, error.percentile_90 / TAIL)


def lead(candidates: Sequence[Candidate]) -> float:
    """The first candidate's lead in log evidence over the best one that disagrees with it."""
    rivals = [other.evidence for other in candidates[1:] if disagreement(other.angles, candidates[0].angles) > WRONG]
    return candidates[0].evidence - max(rivals, default=-np.inf)


def distinct(candidates: list[Candidate], count: int) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.evidence):
        if len(kept) < count and all(disagreement(candidate.angles, other.angles) > DISTINCT for other in kept):
            kept.append(candidate)
    return kept
