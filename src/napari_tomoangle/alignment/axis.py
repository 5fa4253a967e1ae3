"""What consistency says of a scan with known or presumed angles: its axis, and whether the angles fit."""

import numpy as np
from scipy import signal

from ..measures.noise import quiet_noise
from ..measures.statistics import quantile, some_views
from ..measures.support import TRUNCATED, extent, reach, truncation
from ..model.circle import swing_design, wrapped


def estimate_centre(sinogram: np.ndarray, angles: np.ndarray) -> float:
    """The axis column: the detector's middle, unless the views show that it lies elsewhere."""
    middle = (sinogram.shape[1] - 1) / 2
    sinogram = sinogram if sinogram.sum() > 0 else -sinogram
    noise = quiet_noise(sinogram)
    if truncation(sinogram, noise) > TRUNCATED:
        centre, error = _from_opposite_views(sinogram, angles)
    else:
        centre, error = _from_centroids(sinogram, angles, noise)
    return centre if abs(centre - middle) > 3 * error and 0 <= centre <= 2 * middle else middle


def _from_centroids(sinogram: np.ndarray, angles: np.ndarray, noise: float) -> tuple[float, float]:
    """The views' centroids swing about the axis as a sinusoid. Returns the axis and its standard error."""
    design = swing_design(angles)
    gram = design.T @ design
    if np.linalg.det(gram) < 1e-12 * len(design) ** 3:
        return 0.0, np.inf
    solver, columns = np.linalg.inv(gram) @ design.T, np.arange(sinogram.shape[1])
    window, centre, ends = np.ones(len(columns)), 0.0, extent(some_views(sinogram, 96), noise)
    for _ in range(3):
        mass = sinogram @ window.astype(np.float32)
        usual = quantile(mass, 0.5)
        if usual <= 0:
            return 0.0, np.inf
        centroids = centre + sinogram @ (window * (columns - centre)).astype(np.float32) / np.maximum(mass, usual / 2)
        centre = float(solver[0] @ centroids)
        # A window even about the axis keeps out far-off noise, and the pull of any background that is left.
        window = np.clip(np.abs(ends - centre).max() + 3 - np.abs(columns - centre), 0, 1)
    scatter = np.linalg.norm(centroids - design @ (solver @ centroids)) / np.sqrt(max(len(angles) - 3, 1))
    from_noise = noise * np.linalg.norm(window * (columns - centre)) / usual
    return centre, float(max(scatter, from_noise, 0.01) * np.linalg.norm(solver[0]))


def _from_opposite_views(sinogram: np.ndarray, angles: np.ndarray) -> tuple[float, float]:
    """Views half a turn apart are mirror images, even where the object leaves the field."""
    order = np.argsort(angles % 360)
    after = np.searchsorted(angles[order] % 360, (angles + 180) % 360)
    neighbours = order[np.stack([after - 1, after % len(angles)])]
    misses = np.abs(wrapped(angles[neighbours] - angles - 180))
    opposite, miss = neighbours[misses.argmin(0), np.arange(len(angles))], misses.min(0)
    if miss.min() > 5:
        return 0.0, np.inf
    chosen = np.flatnonzero(miss <= miss.min() + 0.25)[:64]
    first, second, ones = (
        sinogram[chosen].astype(float),
        sinogram[opposite[chosen]].astype(float),
        np.ones(sinogram.shape[1]),
    )
    # Entry k compares column j with column k − j, which is mirroring about k / 2.
    squares, overlap = np.convolve((first**2 + second**2).sum(0), ones), np.convolve(ones, ones)
    spread = squares - np.convolve((first + second).sum(0), ones) ** 2 / (2 * len(chosen) * overlap)
    floor = 1e-3 * spread.max() + 1e-30  # air matches air anywhere, and must not win by that
    mismatch = (squares - 2 * signal.fftconvolve(first, second, axes=1).sum(0) + floor) / (spread + floor)
    best = int(np.where(overlap >= max(len(ones) / 8, 3), mismatch, np.inf).argmin())
    left, centre, right = mismatch[best - 1 : best + 2]
    shift = np.clip(0.5 * (left - right) / max(left - 2 * centre + right, 1e-30), -0.5, 0.5)
    return float(best + shift) / 2, 0.05 + 0.15 * miss.min()


def spans_half_turn(sinogram: np.ndarray) -> bool:
    """Whether the views, in their order, could be even steps over 180°.

    Then their moment of order n holds only the harmonics up to n, of its own parity (Helgason and Ludwig).
    """
    views, width = sinogram.shape
    noise, columns = quiet_noise(sinogram), np.arange(width, dtype=float)
    mass = np.median(sinogram.sum(1))
    if views < 8 or mass == 0:
        return False
    radians = np.arange(views) * np.pi / views
    centre = estimate_centre(sinogram, np.rad2deg(radians))
    radius = reach(sinogram * np.sign(mass), centre, noise)
    place = (columns - centre) / radius
    moments = sinogram @ (np.polynomial.legendre.legvander(place, 6)[:, 1:] * (np.abs(place) <= 1.05)[:, None])
    change = left = 0.0
    for order, moment in enumerate(moments.T, 1):
        harmonics = np.arange(order % 2, order + 1, 2) * radians[:, None]
        design = np.hstack([np.cos(harmonics), np.sin(harmonics)])
        from_noise = noise**2 * 2 * radius / (2 * order + 1)
        residual = moment - design @ np.linalg.lstsq(design, moment)[0]
        left += (residual @ residual / max(views - order - 1, 1) - 1.5 * from_noise) * (2 * order + 1)
        change += (np.mean(moment**2) if order % 2 else moment.var()) * (2 * order + 1)
    return bool(left <= 0.004 * change + (1e-3 * mass) ** 2)
