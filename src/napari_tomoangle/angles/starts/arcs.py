"""Moves that EM cannot make: reversing a whole arc of views, carrying it half a turn on, or placing it anew.

A wrong solution is mostly the right curve, cut where it passes close to itself and joined up again wrongly.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from ...model.circle import CLOSED_ARC, Arc
from ..joint.em import WARP_ROUNDS, straightened
from ..joint.moments import Moments

MOST_GROUPS = 48  # of neighbouring views, between which arcs are cut
MOVES_TRIED, ROUNDS = 20, 4
LEAST_GAIN = 2  # log evidence; a move that changes nothing gains up to this from its further warp steps
WIDE_LINK, MOST_GAPS = 2.2, 4  # a link of so many usual lengths spans a gap in the angles
CUTS = ((0, 0.15), (0, 0.3), (0, 0.45), (0.55, 1), (0.7, 1), (0.85, 1))  # shares of the views, along the arc
FEWEST_TO_CUT = 12
DISTINCT_PLACES = 24  # around the half turn; moves whose ends are closer count as one


def rejoined(coarse: Moments, fine: Moments, radians: np.ndarray, report: Callable[[], None]) -> np.ndarray:
    """Climb by arc moves, proposed on the ``fine`` moments and judged on the ``coarse``."""
    radians, evidence = straightened(coarse, radians, WARP_ROUNDS)
    for _ in range(ROUNDS):
        trials = []
        for move in _cheapest_moves(fine, radians):
            report()
            trials.append(straightened(coarse, move, WARP_ROUNDS))
        best = max(trials, key=lambda trial: trial[1], default=(radians, evidence))
        if best[1] < evidence + LEAST_GAIN:
            break
        radians, evidence = straightened(coarse, best[0], WARP_ROUNDS)
    return radians


def cut_back(degrees: np.ndarray) -> list[np.ndarray]:
    """``(view,)`` masks, each without one end of an open arc; none for a closed one.

    Where the true curve turns back on itself, the views beyond can be folded onto those before, and bend the curve
    towards themselves. The curve of the other views goes on the right way.
    """
    arc = Arc.of(degrees)
    if arc.length > CLOSED_ARC or len(degrees) < FEWEST_TO_CUT:
        return []
    ranks = np.argsort(np.argsort(arc.offsets(degrees))) / len(degrees)
    return [(ranks < first) | (ranks >= last) for first, last in CUTS]


def _cheapest_moves(moments: Moments, radians: np.ndarray) -> list[np.ndarray]:
    """The angles after each of the moves that lengthen the path through the views least."""
    behind, direction = np.divmod(radians % (2 * np.pi), np.pi)
    views = np.arange(len(radians))
    both = moments.with_mirrors()
    front, back = both[behind.astype(int) % 2, views], both[1 - behind.astype(int) % 2, views]
    keys = (
        np.argsort(np.argsort(direction))
        if len(direction) <= MOST_GROUPS
        else (direction * MOST_GROUPS / np.pi).astype(int)
    )
    _, group = np.unique(keys, return_inverse=True)
    count = group.max() + 1
    membership = (group == np.arange(count)[:, None]) / np.bincount(group)[:, None]
    ring = np.vstack([membership @ front, membership @ back])  # once around the full turn
    distances = cdist(ring, ring)

    def link(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return distances[first % len(ring), second % len(ring)]

    head, extra = np.indices((count, count - 1)).reshape(2, -1)
    tail = head + extra
    now = link(head - 1, head) + link(tail, tail + 1)
    ends = [(tail, head), (head + count, tail + count), (tail + count, head + count)]  # reversed, carried on, both
    costs = np.stack([link(head - 1, first) + link(last, tail + 1) - now for first, last in ends])
    # Reversing an arc is the same as reversing all the rest, and reversing one group does nothing.
    costs[np.ix_([0, 2], extra > count // 2)] = costs[np.ix_([0, 2], extra == 0)] = np.inf
    costs[1, extra > count // 2] = np.inf
    if len(radians) > MOST_GROUPS:
        costs[:, extra < 2] = np.inf  # EM mends so short an arc by itself

    # Across a gap in the angles likeness says nothing, so there every way of joining is worth a try.
    gaps = link(np.arange(count) - 1, np.arange(count))
    gaps = gaps > max(WIDE_LINK * np.median(gaps), np.sort(gaps)[-min(MOST_GAPS + 1, count)])
    costs[:, gaps[head] & gaps[(tail + 1) % count]] -= 4 * distances.max()  # more than the four links of any move

    moves: list[np.ndarray] = []
    while len(moves) < MOVES_TRIED and np.isfinite(costs.min(initial=np.inf)):
        kind, arc = np.unravel_index(costs.argmin(), costs.shape)
        similar = count // DISTINCT_PLACES
        costs[kind, (np.abs(head - head[arc]) <= similar) & (np.abs(tail - tail[arc]) <= similar)] = np.inf
        inside = (group - head[arc]) % count <= extra[arc]
        along = (direction + np.pi * (group < head[arc]))[inside]
        moved = radians.copy()
        moved[inside] += (kind != 1) * (along.min() + along.max() - 2 * along) + (kind != 0) * np.pi
        moves.append(moved)
    return moves
