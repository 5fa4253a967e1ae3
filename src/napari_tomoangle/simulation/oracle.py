"""The best that any estimate of the angles can do."""

import numpy as np
from scipy.special import softmax

from ..model.circle import posterior_angles
from ..model.geometry import Geometry
from ..projectors import projector


def oracle_angles(sinogram: np.ndarray, image: np.ndarray, noise: float, bins: int = 3600) -> np.ndarray:
    """Each view's posterior mean angle given the true image and the noise's standard deviation."""
    geometry = Geometry.steady(np.linspace(0, 360, bins, endpoint=False), len(image), sinogram.shape[1])
    clean = projector(geometry)(image).astype(float)
    return posterior_angles(softmax((sinogram @ clean.T - 0.5 * np.square(clean).sum(1)) / noise**2, axis=1))
