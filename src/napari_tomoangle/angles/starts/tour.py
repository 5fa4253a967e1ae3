"""Starts from the shortest tour through the views: neighbours in angle look alike."""

import numpy as np
from scipy.spatial.distance import cdist

from ...runtime.compiling import helper, kernel

MEANS_ROUNDS = 3  # the classes only need to average the noise down
SHAKES = 12  # restarts of the local search
STRICTLY = 1 - 1e-9  # keeps rounding from undoing and redoing a move for ever


def classes(both: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """K-means up to mirroring, from points far apart.

    both: ``(2, view, moment)`` views and their mirrors. Returns ``(2, class, moment)`` and, per view, its
    index into those two sets of classes laid end to end.
    """
    views = both.shape[1]
    lengths = np.square(both[0]).sum(1)
    nearest, chosen = np.full(views, np.inf), [int(rng.integers(views))]
    while len(chosen) < min(count, views):
        nearest = np.minimum(nearest, lengths + lengths[chosen[-1]] - 2 * (both @ both[0, chosen[-1]]).max(0))
        nearest[chosen[-1]] = -np.inf
        chosen.append(int(nearest.argmax()))
    centres = both[:, chosen]
    for _ in range(MEANS_ROUNDS):
        flat = centres.reshape(-1, centres.shape[2])
        labels = (both[0] @ flat.T - 0.5 * np.square(flat).sum(1)).argmax(1)
        mirrored, members = np.divmod(labels, centres.shape[1])
        _, members = np.unique(members, return_inverse=True)
        membership = (members == np.arange(members.max() + 1)[:, None]) / np.bincount(members)[:, None]
        centres = np.stack([membership @ both[side ^ mirrored, np.arange(views)] for side in (0, 1)]).astype(np.float32)
    return centres, members + centres.shape[1] * mirrored


def tour_angles(both: np.ndarray, count: int, power: float, rng: np.random.Generator) -> np.ndarray:
    """``(view,)`` radians, spaced by distance along a short path from a view to its own mirror."""
    centres, labels = classes(both, count, rng)
    count = centres.shape[1]
    flat = centres.reshape(2 * count, -1)
    distances = cdist(flat, flat)
    draws = np.random.RandomState(rng.integers(2**31))
    start, shakes = draws.permutation(count), np.sort(draws.randint(0, count, (SHAKES, 3)))
    path = _shortest_path(distances**power, np.roll(np.arange(2 * count), count), start, shakes)
    lengths = distances[path, np.append(path[1:], (path[0] + count) % (2 * count))] + 1e-9
    radians = np.empty(2 * count)
    radians[path] = (np.cumsum(lengths) - lengths) * np.pi / lengths.sum()
    radians[(path + count) % (2 * count)] = radians[path] + np.pi
    return radians[labels]


@kernel
def _shortest_path(costs: np.ndarray, mirror: np.ndarray, best: np.ndarray, shakes: np.ndarray) -> np.ndarray:
    """Iterated local search. The path visits each node or its mirror, and ends at its start's mirror."""
    count, shortest = len(best), np.inf
    path, stretch = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    for shake in range(len(shakes)):
        # Beginning elsewhere and carrying a stretch to the end shakes the path out of its local optimum.
        cut, first, last, filled = shakes[shake, 0], shakes[shake, 1], shakes[shake, 2], 0
        for piece, (start, stop) in enumerate(((cut, first), (last, count), (0 * cut, cut), (first, last))):
            for k in range(start, stop):
                path[filled], filled = best[k] if piece < 2 else mirror[best[k]], filled + 1
        path[count] = mirror[path[0]]
        while _improve(costs, mirror, path, stretch):
            pass
        length = 0.0
        for k in range(count):
            length += costs[path[k], path[k + 1]]
        if length < shortest:
            shortest = length
            for k in range(count):
                best[k] = path[k]
    return best


@helper
def _improve(costs: np.ndarray, mirror: np.ndarray, path: np.ndarray, stretch: np.ndarray) -> bool:
    """One pass of reversing or mirroring a stretch, and of moving one node; whether any helped."""
    count, improved = len(path) - 1, False
    for first in range(1, count):
        for last in range(first, count):
            before, head, tail, after = path[first - 1], path[first], path[last], path[last + 1]
            now = (costs[before, head] + costs[tail, after]) * STRICTLY
            reverse = costs[before, tail] + costs[head, after]
            flip = costs[before, mirror[head]] + costs[mirror[tail], after]
            both = costs[before, mirror[tail]] + costs[mirror[head], after]
            least = min(reverse, flip, both)
            if least < now:
                for k in range(first, last + 1):
                    stretch[k] = path[k]
                for k in range(first, last + 1):
                    node = stretch[k if least == flip != reverse else first + last - k]
                    path[k] = mirror[node] if least != reverse else node
                improved = True
        node, before, after = path[first], path[first - 1], path[first + 1]
        saved = costs[before, node] + costs[node, after]
        for gap in range(count):
            left, right = path[gap], path[gap + 1]
            moved = (
                node
                if costs[left, node] + costs[node, right] <= costs[left, mirror[node]] + costs[mirror[node], right]
                else mirror[node]
            )
            added = costs[left, moved] + costs[moved, right] + costs[before, after]
            if gap != first and gap != first - 1 and added < (saved + costs[left, right]) * STRICTLY:
                direction, place = (1, gap) if gap > first else (-1, gap + 1)
                for k in range(first, place, direction):
                    path[k] = path[k + direction]
                path[place], improved = moved, True
                break
    return improved
