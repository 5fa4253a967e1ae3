"""SART: bounded, and regularised by total variation as far as the noise calls for."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...model.geometry import Geometry
from ...projectors import projector
from ...projectors.protocol import Projector
from ...runtime.progress import Progress, Update
from ..signal import Signal
from ..total_variation import AlongTheAxis, TotalVariation
from .method import Method

UPDATES_PER_COLUMN = (0, 0.3, 0.8, 0.9), (12, 57, 57, 8)  # by noise over rms; the last is a row of nothing but noise


def default_sweeps(geometry: Geometry, signal: Signal) -> int:
    """Resolving single pixels takes a few view updates per column; averaging out noise takes more."""
    updates = geometry.size * np.interp(signal.noise / signal.rms, *UPDATES_PER_COLUMN)
    return max(2, math.ceil(updates / geometry.views))


class Sart(Method):
    """Views are pooled by angle, and each bin counts by the number of its views."""

    @cached_property
    def projector(self) -> Projector:
        return projector(self.pool.geometry, self.torch_device)

    def __call__(self, sinograms: np.ndarray, signal: Signal, progress: Progress) -> np.ndarray:
        pool, operator, geometry = self.pool, self.projector, self.pool.geometry
        signal = replace(signal, noise=signal.noise / math.sqrt(pool.usual_mass))
        weights = np.minimum(pool.mass / pool.usual_mass, 1)
        data = operator.put(pool.means(sinograms))
        images = operator.put(np.zeros(geometry.volume_shape(sinograms.shape), np.float32))
        variations: list[TotalVariation | AlongTheAxis] = [TotalVariation(images)]
        variations += [AlongTheAxis(images)] if geometry.cone else []
        smoothing = signal.smoothing(geometry)
        order = np.tile(operator.scattered_order, self.sweeps or default_sweeps(geometry, signal))
        # Like a running mean's, the step shrinks once the updates carry more noise than news.
        patience = 0.1 * geometry.size * signal.rms / (signal.noise + 1e-3 * signal.rms)
        # Clean data converges faster with over-relaxation, which fades out because no model is exact.
        extra = float(np.interp(signal.noise / signal.rms, [0, 0.004], [0.5, 0]))
        # A smoothing step costs as much as a dozen views, and the less noise, the rarer it can be.
        chunk = min(int(np.interp(signal.noise / signal.rms, [0.002, 0.03], [64, 16])), max(geometry.views, 4))
        for done in range(0, len(order), chunk):
            views = order[done : done + chunk]
            relaxation = (1 + extra * max(0, 1 - done / (8 * geometry.size))) / (1 + done / patience)
            operator.correct(images, data, views, relaxation * weights[views], signal.lower)
            for variation in variations:
                variation.smooth(images, smoothing * relaxation * len(views) / len(variations))
            show = done // chunk % 8 == 3
            progress(Update("SART", done / len(order), operator.fetch(images[0] * 1) if show else None))
        return operator.fetch(images.clip(signal.lower, None))
