"""What lies far outside the image is solved for on a coarse grid and taken off the views, which bounds its cost.

Ziegler, Nielsen and Grass, "Iterative reconstruction of a region of interest for transmission tomography",
Med. Phys. 35, 1317 (2008).
"""

import math
from dataclasses import replace

import numpy as np

from ..model.geometry import Geometry
from ..model.resampling import coarsened, resample
from ..projectors import projector
from ..runtime.progress import silent
from .methods.method import Method
from .methods.sart import Sart
from .signal import Signal
from .support import edge_distances

SIDE = 128  # of the coarse grid
CUSHION = 2  # coarse pixels around the field, which take up what the coarse grid gets wrong
UPDATES_PER_COLUMN = 12  # as for clean data: the exterior's noise is projected away again


def inner_margin(geometry: Geometry, margin: int) -> int:
    """The part of ``margin`` that is solved for in full."""
    pitch = (geometry.size + 2 * margin) / min(SIDE, geometry.size + 2 * margin)
    return min(
        margin, math.ceil(max(edge_distances(geometry).max() - geometry.size / 2, 0) + CUSHION * pitch + CUSHION)
    )


def without_exterior(method: Method, sinogram: np.ndarray, signal: Signal, margin: int) -> np.ndarray:
    """The views less all that lies outside the method's image, up to ``margin`` pixels from it."""
    fine = method.geometry
    geometry, views, shrink = coarsened(replace(fine, size=fine.size + 2 * margin), sinogram, SIDE)
    sart = Sart(geometry, sweeps=math.ceil(UPDATES_PER_COLUMN * geometry.size / geometry.views), device=method.device)
    image = sart(views[None], replace(signal, rms=signal.rms * shrink, noise=signal.noise * shrink**1.5), silent)[0]
    inside = np.clip(fine.size * shrink / 2 - np.abs(np.arange(geometry.size) - (geometry.size - 1) / 2) - 0.5, 0, 1)
    operator = projector(geometry.padded(1, 1))  # for the interpolation at the edges
    exterior = operator(image * (1 - inside * inside[:, None])) / shrink
    return sinogram - resample(exterior, fine.width, (geometry.width + 1) / 2, fine.width * shrink)
