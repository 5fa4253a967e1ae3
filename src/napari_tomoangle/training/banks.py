"""Banks of clean views, and the noisy pairs drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..angles.pair.transformer import WIDTH
from ..model.circle import wrapped
from ..model.geometry import Geometry
from ..projectors import projector
from ..runtime.progress import Progress, Update
from ..runtime.threads import thread_map

VIEWS_PER_OBJECT = 100

# (view, WIDTH) and their angles in degrees
ViewsAndAngles = tuple[np.ndarray, np.ndarray]


def random_views(image: np.ndarray, rng: np.random.Generator) -> ViewsAndAngles:
    """Views at random angles over a half turn of a ``WIDTH²`` image."""
    angles = rng.uniform(0, 180, VIEWS_PER_OBJECT)
    return projector(Geometry.steady(angles, WIDTH, WIDTH))(image), angles


@dataclass(frozen=True, eq=False)
class Pairs:
    """noisy: ``(pair, 2, WIDTH)`` reference and target. clean: ``(pair, WIDTH)`` target. difference: degrees."""

    noisy: np.ndarray
    clean: np.ndarray
    difference: np.ndarray


@dataclass(frozen=True, eq=False)
class ViewBank:
    """views: ``(object, view, WIDTH)`` float16 of unit power. angles: ``(object, view)`` degrees."""

    views: np.ndarray
    angles: np.ndarray

    @classmethod
    def build(cls, make: Callable[[int], ViewsAndAngles], objects: range, progress: Progress) -> "ViewBank":
        """The bank of ``make(index)`` for each index in ``objects``."""
        bank = cls(
            np.empty((len(objects), VIEWS_PER_OBJECT, WIDTH), np.float16),
            np.empty((len(objects), VIEWS_PER_OBJECT), np.float32),
        )

        def fill(place: int) -> None:
            views, bank.angles[place] = make(objects[place])
            bank.views[place] = views / (np.sqrt(np.mean(np.square(views))) + 1e-30)

        for start in range(0, len(objects), 64):
            progress(Update("Projecting objects", start / len(objects)))
            thread_map(fill, range(start, min(start + 64, len(objects))))
        return bank

    def pairs(self, rng: np.random.Generator, count: int, noisy_references: float, snr: tuple[float, float]) -> Pairs:
        """Random pairs within a range of ``snr`` in dB; a share of the references is noisy too."""
        chosen = rng.integers(len(self.views), size=(count, 1)), rng.integers(VIEWS_PER_OBJECT, size=(count, 2))
        views = self.views[chosen].astype(np.float32)
        behind = rng.random((count, 2)) < 0.5
        views[behind] = views[behind, ::-1]
        angles = self.angles[chosen] + 180 * behind
        difference = np.abs(wrapped(angles[:, 1] - angles[:, 0]))
        decibels = rng.uniform(*snr, (count, 1)) if snr[0] < snr[1] else snr[0]
        levels = 10 ** (-decibels / 20) * (rng.random((count, 2)) < [noisy_references, 1])
        noise = rng.standard_normal(views.shape, np.float32) * levels[..., None].astype(np.float32)
        return Pairs(views + noise, views[:, 1], difference.astype(np.float32))
