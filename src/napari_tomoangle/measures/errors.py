"""Errors of angles and of images."""

from dataclasses import dataclass

import numpy as np

from ..model.circle import in_frame_of, wrapped


@dataclass(frozen=True)
class AngleError:
    """Degrees, once the overall rotation and mirror are removed. ``std`` wraps to ±90°, the others to ±180°."""

    std: float
    median: float
    percentile_90: float

    def __str__(self) -> str:
        return f"median {self.median:.2f}°, 90th percentile {self.percentile_90:.2f}°, std {self.std:.2f}°"


def angle_error(estimated: np.ndarray, true: np.ndarray) -> AngleError:
    errors = in_frame_of(np.asarray(estimated, float), np.asarray(true, float)) - true
    median, tail = np.percentile(np.abs(errors), [50, 90])
    return AngleError(float(wrapped(errors, 180).std()), float(median), float(tail))


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB; the peak is the truth's range."""
    from skimage.metrics import peak_signal_noise_ratio

    image, truth = np.broadcast_arrays(np.asarray(image, float), np.asarray(truth, float))
    with np.errstate(divide="ignore"):
        return float(peak_signal_noise_ratio(truth, image, data_range=np.ptp(truth)))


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
