"""Errors of angles and of images."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .radon import Geometry, Projector


def wrapped(degrees: np.ndarray, period: float = 360) -> np.ndarray:
    """Wrap to ± half the period."""
    return (degrees + period / 2) % period - period / 2


def alignment(estimated: np.ndarray, true: np.ndarray) -> tuple[int, float]:
    """The ``sign`` and ``offset`` for which ``sign * estimated + offset`` is nearest to ``true`` (degrees)."""
    best = (np.inf, 1, 0.0)
    for sign in (1, -1):
        differences = true - sign * estimated
        # The doubled angle finds the offset even if half the views are half a turn out.
        halved = np.rad2deg(np.angle(np.exp(2j * np.deg2rad(differences)).sum())) / 2
        halved += np.median(wrapped(differences - halved, 180))
        for offset in (halved, halved + 180):
            best = min(best, (np.abs(wrapped(differences - offset)).mean(), sign, float(offset)))
    return best[1:]


def aligned(estimated: np.ndarray, true: np.ndarray) -> np.ndarray:
    """``estimated``, turned and mirrored as a whole, each within half a turn of its ``true`` angle."""
    sign, offset = alignment(estimated, true)
    return true + wrapped(sign * estimated + offset - true)


@dataclass(frozen=True)
class AngleError:
    """Degrees, once the overall rotation and mirror are removed. ``std`` wraps to ±90°, the others to ±180°."""

    std: float
    median: float
    percentile_90: float

    def __str__(self) -> str:
        return f"median {self.median:.2f}°, 90th percentile {self.percentile_90:.2f}°, std {self.std:.2f}°"


def angle_error(estimated: np.ndarray, true: np.ndarray) -> AngleError:
    errors = aligned(np.asarray(estimated, float), np.asarray(true, float)) - true
    median, tail = np.percentile(np.abs(errors), [50, 90])
    return AngleError(float(wrapped(errors, 180).std()), float(median), float(tail))


def posterior_angles(probabilities: np.ndarray) -> np.ndarray:
    """Degrees from ``(view, bin)`` over a full turn: the mean doubled angle, halved, on the heavier side."""
    radians = np.linspace(0, 2 * np.pi, probabilities.shape[1], endpoint=False)
    waves = np.stack([np.cos(radians), np.sin(radians), np.cos(2 * radians), np.sin(2 * radians)], axis=1)
    cos, sin, cos2, sin2 = (probabilities @ waves.astype(probabilities.dtype)).T.astype(float)
    halved = np.arctan2(sin2, cos2) / 2
    return np.rad2deg(halved + np.pi * (cos * np.cos(halved) + sin * np.sin(halved) < 0)) % 360


def oracle_angles(sinogram: np.ndarray, image: np.ndarray, noise: float, bins: int = 3600) -> np.ndarray:
    """Each view's posterior mean angle given the true image and the noise's standard deviation."""
    geometry = Geometry(np.linspace(0, 360, bins, endpoint=False), len(image), sinogram.shape[1])
    clean = Projector(geometry)(image).astype(float)
    return posterior_angles(softmax((sinogram @ clean.T - 0.5 * np.square(clean).sum(1)) / noise**2, axis=1))


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB; the peak is the truth's range."""
    truth = np.asarray(truth, float)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.ptp(truth) ** 2 / np.mean(np.square(image - truth))))


def iou(mask: np.ndarray, truth: np.ndarray) -> float:
    """Intersection over union of two boolean images."""
    return int((mask & truth).sum()) / max(int((mask | truth).sum()), 1)


def rme(mask: np.ndarray, truth: np.ndarray) -> float:
    """Relative mean error: wrong pixels per pixel of the true object."""
    return int((mask != truth).sum()) / max(int(truth.sum()), 1)


def image_scores(image: np.ndarray, level: float, truth: np.ndarray, threshold: float = 0.5) -> dict[str, float]:
    """PSNR, and IoU and RME at a share ``threshold`` of the material's ``level``, against a truth of equal shape.

    A truth that is a mask has no scale of its own, so the image is then taken in units of ``level``.
    """
    if image.shape != truth.shape:
        raise ValueError(f"The truth has shape {truth.shape}, but the reconstruction {image.shape}.")
    mask, true_mask = image > threshold * level, truth > truth.max() / 2
    scaled = (image / level, true_mask) if truth.dtype.kind in "biu" else (image, truth)
    return {"PSNR": psnr(*scaled), "IoU": iou(mask, true_mask), "RME": rme(mask, true_mask)}
