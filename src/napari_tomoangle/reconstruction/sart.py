"""SART: bounded, and regularised by total variation as far as the noise calls for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..measures import quantile, quiet_noise, some_views
from ..progress import Progress, Update, silent
from ..radon import Geometry, Projector
from ..radon.geometry import STEEP
from ..radon.projector import UNBOUNDED
from .total_variation import TotalVariation

GOLDEN = (math.sqrt(5) - 1) / 2
RUN = 8  # views in a row that share an orientation, and so spare the kernels a transpose


@dataclass(frozen=True)
class Signal:
    """What the solvers need to know of the data; one for all slices of a volume, so that they match.

    rms, noise: of the line integrals. lower: the least value a pixel may take.
    """

    rms: float = 1.0
    noise: float = 0.0
    lower: float = 0.0

    @classmethod
    def of(cls, sinograms: np.ndarray) -> "Signal":
        """From ``(slice, view, column)``."""
        views = some_views(sinograms.reshape(-1, sinograms.shape[-1]), 64)
        rms, noise = float(np.sqrt(np.mean(np.square(views, dtype=float)))), quiet_noise(views)
        # Noise alone puts about 0.1 % of the values this low; many more mean that the object is negative in parts.
        negative = np.mean(views < -3 * noise - 0.05 * quantile(np.abs(views), 0.99)) > 0.03
        return cls(rms or 1.0, noise, -UNBOUNDED if negative else 0.0)

    def smoothing(self, geometry: Geometry) -> float:
        """The total-variation weight that goes with one view's update at relaxation 1."""
        return 1.2 * (self.noise + 5e-4 * self.rms) / (math.sqrt(geometry.views) * geometry.size)


def scattered_order(geometry: Geometry) -> np.ndarray:
    """View indices such that each view is far in angle from those just before it."""
    ascending = np.argsort((np.asarray(geometry.angles) + 45) % 180, kind="stable")
    steep = geometry.table[ascending, STEEP] > 0
    order, times = [], []
    for side, group in enumerate((ascending[~steep], ascending[steep])):
        turn = np.arange(len(group))
        order.append(group[np.argsort(np.argsort(turn * GOLDEN % 1))])
        run = min(RUN, 1 + geometry.views // 32)
        times.append((turn // run + 0.25 + 0.5 * side) * run / max(len(group), 1))
    return np.concatenate(order)[np.argsort(np.concatenate(times), kind="stable")]


def default_sweeps(geometry: Geometry, signal: Signal) -> int:
    """Resolving single pixels takes a few view updates per column; averaging out noise takes more."""
    updates = geometry.size * (12 + 150 * min(signal.noise / signal.rms, 0.3))
    return max(2, math.ceil(updates / geometry.views))


def sart(
    projector: Any, sinograms: np.ndarray, signal: Signal, weights: np.ndarray, sweeps: int | None, progress: Progress
) -> np.ndarray:
    """``(slice, size, size)`` from ``(slice, view, column)``, with a `Projector` or a `TorchProjector`.

    ``weights`` are ``(view,)``, at most 1: how much each view counts.
    """
    geometry = projector.geometry
    sweeps = sweeps or default_sweeps(geometry, signal)
    data = projector.put(sinograms)
    images = projector.put(np.zeros((len(sinograms), *projector.image_shape), np.float32))
    variation, smoothing = TotalVariation(images), signal.smoothing(geometry)
    order = np.tile(scattered_order(geometry), sweeps)
    # Like a running mean's, the step shrinks once the updates carry more noise than news.
    patience = 0.1 * geometry.size * signal.rms / (signal.noise + 1e-3 * signal.rms)
    # Clean data converges faster with over-relaxation, which fades out because no model is exact.
    extra = float(np.interp(signal.noise / signal.rms, [0, 0.004], [0.5, 0]))
    # A smoothing step costs as much as a dozen views, and the less noise, the rarer it can be.
    chunk = min(int(np.interp(signal.noise / signal.rms, [0.002, 0.03], [64, 16])), max(geometry.views, 4))
    for done in range(0, len(order), chunk):
        views = order[done : done + chunk]
        relaxation = (1 + extra * max(0, 1 - done / (8 * geometry.size))) / (1 + done / patience)
        projector.correct(images, data, views, relaxation * weights[views], signal.lower)
        variation.smooth(images, smoothing * relaxation * len(views))
        show = done // chunk % 8 == 3
        progress(Update("SART", done / len(order), projector.fetch(images[0] * 1) if show else None))
    return projector.fetch(images.clip(signal.lower, None))


def plain_sart(
    projector: Projector, sinogram: np.ndarray, views: np.ndarray, sweeps: int = 5, progress: Progress = silent
) -> np.ndarray:
    """The yardstick for choices of views: sweeps over ``views`` by ascending angle, clipped to [0, 1]."""
    image = np.zeros(projector.image_shape, np.float32)
    order = np.tile(views[np.argsort(projector.geometry.angles[views] % 180, kind="stable")], sweeps)
    for done in range(0, len(order), 256):
        progress(Update("SART", done / len(order)))
        projector.correct(image, sinogram, order[done : done + 256], 1.0, 0.0, 1.0)
    return image
