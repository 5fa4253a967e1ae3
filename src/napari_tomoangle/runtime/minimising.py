"""Limited-memory BFGS (Nocedal, Math. Comp. 35, 773, 1980). SciPy's takes neither float32 nor a preconditioner."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

MEMORY = 10
STEPS = 0.3 ** np.arange(6)  # tried in turn

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


def descent(
    objective: Objective, point: np.ndarray, precondition: Callable[[np.ndarray], np.ndarray], rounds: int
) -> Iterator[np.ndarray]:
    """The start, and the point after each round.

    ``objective`` gives the value and the gradient; ``precondition`` applies a guess at the inverse Hessian.
    """
    yield point
    value, gradient = objective(point)
    pairs: deque[tuple[np.ndarray, np.ndarray, np.float32]] = deque(maxlen=MEMORY)
    scale = np.float32(STEPS[1])
    for _ in range(rounds):
        direction, shares = gradient.copy(), []
        for move, change, curvature in reversed(pairs):
            shares.append(move @ direction / curvature)
            direction -= shares[-1] * change
        direction = scale * precondition(direction)
        for move, change, curvature in pairs:
            direction += (shares.pop() - change @ direction / curvature) * move
        if not np.isfinite(direction.sum()):  # an objective's kernels may index by the point
            break
        for step in STEPS:
            move = np.float32(-step) * direction
            lower, slope = objective(point + move)
            if lower < value:
                break
        else:
            break
        change = slope - gradient
        if (curvature := move @ change) > 0:
            pairs.append((move, change, curvature))
            scale = curvature / (change @ precondition(change))
        point, value, gradient = point + move, lower, slope
        yield point
