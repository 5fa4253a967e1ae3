"""Small robust statistics."""

import numpy as np

SIGNIFICANT = 3  # standard errors
MAD_TO_STD = 1.4826


def some_views(sinogram: np.ndarray, most: int = 512) -> np.ndarray:
    """At most ``most`` views, spread over the scan."""
    return sinogram if len(sinogram) <= most else sinogram[np.linspace(0, len(sinogram) - 1, most).astype(int)]


def quantile(values: np.ndarray, share: float) -> float:
    """The nearest value to a quantile. On a small scan ``np.quantile``'s overhead would outlast its FBP."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, None)[rank])


def robust_std(values: np.ndarray) -> float:
    return MAD_TO_STD * quantile(np.abs(values - quantile(values, 0.5)), 0.5)


def refined_minimum(values: np.ndarray) -> float:
    """The fractional index of the least of evenly spaced ``values``, by a parabola through it and its neighbours."""
    best = int(np.clip(values.argmin(), 1, len(values) - 2))
    before, here, after = values[best - 1 : best + 2]
    if not np.isfinite(before + after):
        return float(values.argmin())
    return best + float(np.clip(0.5 * (before - after) / max(before - 2 * here + after, 1e-30), -1, 1))


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())
