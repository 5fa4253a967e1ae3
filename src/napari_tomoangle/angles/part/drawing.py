"""Users' images of a part, brought to one place, size and orientation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ...measures.statistics import refined_minimum
from ...model.circle import HALF_TURN, wrapped
from ...model.geometry import Geometry
from ...projectors import projector

GRID, FRAME = 96, 1.15  # pixels across a template, and radii of the part from its middle to its edge
PITCH = 2 * FRAME / GRID  # radii
FAINT, SPECK = 0.1, 0.005  # of the peak; and the share of the mass below which a piece is noise
SAME_WAY = 10  # degrees; an image that is turned by less is only another shape


@dataclass(frozen=True, eq=False)
class Drawing:
    """templates: ``(image, GRID, GRID)`` of unit mass about their centroids. radius: the part's, in pixels."""

    templates: np.ndarray
    radius: float

    @classmethod
    def of(cls, images: Sequence[np.ndarray]) -> Drawing:
        """From images with their surroundings at 0. All are turned to lie as the first does."""
        images = [without_haze(image) for image in images]
        centroids = [np.array(ndimage.center_of_mass(image)) for image in images]
        radius = 1 + max(
            float(np.hypot(*(np.argwhere(image) - centroid).T).max())
            for image, centroid in zip(images, centroids, strict=True)
        )
        first, *others = (_framed(*pair, radius * PITCH) for pair in zip(images, centroids, strict=True))
        templates = np.stack([first, *(_turned_like(first, other) for other in others)])
        return cls(templates / templates.sum((1, 2), keepdims=True), radius)


def views_of(images: np.ndarray) -> np.ndarray:
    """``(..., direction, GRID)`` of templates, at each degree of a half turn."""
    return projector(Geometry.steady(np.arange(HALF_TURN), GRID, GRID))(images.astype(np.float32))


def without_haze(image: np.ndarray) -> np.ndarray:
    """An earlier slice has noise and streaks around the part."""
    smooth = ndimage.gaussian_filter(image, 1)
    pieces, count = ndimage.label(smooth > FAINT * np.quantile(smooth[smooth > FAINT * smooth.max()], 0.9))
    masses = ndimage.sum_labels(image, pieces, np.arange(1, count + 1))
    return image * np.append(False, masses >= min(SPECK * masses.sum(), masses.max()))[pieces]


def _framed(image: np.ndarray, centroid: np.ndarray, pitch: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter(image, 0.4 * np.sqrt(max(pitch**2 - 1, 0)), mode="constant")
    corner = centroid - pitch * (GRID - 1) / 2
    return ndimage.affine_transform(smooth, np.eye(2) * pitch, corner, (GRID, GRID), order=1, mode="grid-constant")


def _turned_like(first: np.ndarray, other: np.ndarray) -> np.ndarray:
    halves = views_of(np.stack([first, other]))
    spectra = fft.rfft(np.concatenate([halves, halves[..., ::-1]], 1), axis=1)
    likeness = fft.irfft((spectra[0] * spectra[1].conj()).sum(1))
    turn = wrapped(np.array(refined_minimum(-np.roll(likeness, HALF_TURN)) - HALF_TURN))
    return other if abs(turn) < SAME_WAY else ndimage.rotate(other, float(turn), reshape=False, order=1)
