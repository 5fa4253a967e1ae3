"""From a point source's views to those of another beam, by way of a coarse image.

Only the difference between the image's two projections is added to the views. So each keeps its own noise and
its own misfit, the views need be neither many nor even, and what is made for parallel beams can take them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..measures.noise import quiet_noise
from ..measures.statistics import some_views
from ..measures.support import dips_below_zero
from ..model.circle import HALF_TURN, Gaps
from ..model.geometry import Geometry
from ..model.resampling import coarsened, resample
from ..projectors import projector
from ..projectors.protocol import UNBOUNDED
from ..reconstruction.momentum import momentum_image
from ..reconstruction.support import outer_radius
from ..runtime.threads import thread_map

QUICK, FINE = 48, 96  # pixels across the image
VIEWS_PER_PIXEL, UPDATES_PER_PIXEL = 1.5, 10
RELAXATION, SMOOTHING = 30, 0.004  # per sweep
CLEARLY_BETTER = 0.9  # of the other sense's misfit
MARGIN = 1.05  # object radii


@dataclass(frozen=True, eq=False)
class Rough:
    """images: in the ``coarse`` geometry, which is the views' own shrunk by ``shrink``.

    misfit: the residuals' variance over the views. What all have in common says nothing of the geometry.
    """

    images: np.ndarray
    coarse: Geometry
    shrink: float
    width: int
    misfit: float

    @classmethod
    def of(cls, sinograms: np.ndarray, geometry: Geometry, size: int = QUICK) -> Rough:
        """From ``(row, view, column)``."""
        mean = some_views(sinograms.swapaxes(0, 1), 96).mean(1)
        noise, sign = quiet_noise(mean), np.float32(np.sign(mean.sum()) or 1)
        signed = dips_below_zero(sign * mean, noise)
        radius = outer_radius(geometry.of_views(some_views(np.arange(geometry.views), 96)), mean, noise)
        side = 2 * math.ceil(MARGIN * radius + np.abs(geometry.poses.shifts).max() + 2)
        coarse = coarsened(replace(geometry, size=side), sinograms[:, :1], size)[0]
        order = Gaps.of(geometry.angles, 2 * HALF_TURN).order
        chosen = some_views(order, round(VIEWS_PER_PIXEL * size))
        few, views, shrink = coarsened(replace(geometry.of_views(chosen), size=side), sinograms[:, chosen], size)
        operator, sweeps = projector(few), math.ceil(UPDATES_PER_PIXEL * size / len(chosen))
        settings = min(1, RELAXATION / len(chosen)), SMOOTHING * float(np.abs(views).max()) / few.size + 1e-30
        images = sign * momentum_image(operator, sign * views, sweeps, *settings, -UNBOUNDED if signed else 0.0)
        return cls(images, coarse, shrink, geometry.width, float((operator(images) - views).var(1).sum()))

    def change(self, fan: float) -> np.ndarray:
        """``(row, view, column)`` what the views lack of those that each slice would give by itself in this fan."""
        own = self.coarse.padded(1, 1)  # for the interpolation at the edges
        change = projector(replace(own, fan=fan / self.shrink, cone=None))(self.images) - projector(own)(self.images)
        lines = resample(change.reshape(-1, own.width), self.width, (own.width - 1) / 2, self.width * self.shrink)
        return lines.reshape(*change.shape[:2], self.width) / np.float32(self.shrink)


def as_parallel(sinograms: np.ndarray, geometry: Geometry, size: int = QUICK) -> np.ndarray:
    """``(row, view, column)`` as parallel beams would give them."""
    return sinograms + Rough.of(sinograms, geometry, size).change(0.0) if geometry.fan else sinograms


def in_either_sense(sinograms: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, bool]:
    """`as_parallel`; and whether a fan explains the views clearly better with the sign of its angles reversed."""
    own, other = thread_map(lambda fan: Rough.of(sinograms, replace(geometry, fan=fan)), (geometry.fan, -geometry.fan))
    backwards = other.misfit < CLEARLY_BETTER * own.misfit
    return sinograms + (other if backwards else own).change(0.0), backwards
