"""Whether a slice has negative parts. Positivity helps every solver, but only where it is true."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..measures.statistics import some_views
from ..model.circle import HALF_TURN, Gaps
from ..model.geometry import Geometry
from ..model.resampling import coarsened
from ..runtime.progress import silent
from .methods.fbp import Fbp
from .methods.sart import Sart
from .signal import Signal
from .support import edge_distances

WORKING_SIZE, MOST_VIEWS = 256, 96
BLURS = np.array([1.5, 4.0, 12.0])  # pixels: small inclusions, and faint wide ones
OVER_NOISE = 5.5  # among all the pixels of an image, noise alone reaches nearly this
SHALLOWEST = (0.2, 0.1, 0.05)  # of the material's value at each blur; rings, fringes and hardening dig less deep
UPDATES_PER_PIXEL = 4  # of the side: enough for the bounded image to have explained what it can


def has_negative_parts(geometry: Geometry, sinogram: np.ndarray, noise: float) -> bool:
    """FBP shows them, but also digs holes beside streaks. Those vanish once a non-negative image is taken off."""
    halves = 2 if geometry.fan else 1  # a fan's opposite views differ
    views = some_views(Gaps.of(geometry.angles, halves * HALF_TURN).order, halves * MOST_VIEWS)
    geometry, sinogram, shrink = coarsened(geometry.of_views(views), sinogram[views], WORKING_SIZE)
    signal, fbp = replace(Signal.of(sinogram, geometry), noise=noise * shrink**1.5), Fbp(geometry)
    # What is left of white noise after the ramp and a Gaussian blur.
    noises = signal.noise * np.pi**1.25 / np.sqrt(2 * geometry.views * (2 * np.pi * BLURS) ** 3)
    places = np.square(np.arange(geometry.size) - (geometry.size - 1) / 2)
    seen = places + places[:, None] < edge_distances(geometry).max() ** 2

    def blurred(image: np.ndarray, blur: float) -> np.ndarray:
        return ndimage.uniform_filter(image, round(blur * 12**0.5))[seen]

    def dips(image: np.ndarray, change: np.ndarray | None = None) -> bool:
        for blur, shallowest, spread in zip(BLURS, SHALLOWEST, noises, strict=True):
            values = blurred(image, blur)
            least = (
                shallowest * np.square(values, dtype=float).sum() / max(np.abs(values).sum(), 1e-30)
                + OVER_NOISE * spread
            )
            # Streaks that are left go up as far as they go down; a part that was clipped only goes down.
            if values.min(initial=0) < -least and (change is None or values.min() < -blurred(change, blur).max()):
                return True
        return False

    if not dips(fbp(sinogram[None], signal, silent)[0]):
        return False
    sart = Sart(geometry, sweeps=math.ceil(UPDATES_PER_PIXEL * geometry.size / geometry.views))
    image = sart(sinogram[None], signal, silent)
    change = fbp.filtered(geometry, sinogram - sart.projector(image), signal, silent)[0]
    return dips(image[0] + change, change)
