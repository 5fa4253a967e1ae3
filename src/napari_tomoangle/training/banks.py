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
from ..simulation import mixed

VIEWS_PER_OBJECT = 100

# (view, WIDTH) and their angles in degrees
ViewsAndAngles = tuple[np.ndarray, np.ndarray]


def random_views(image: np.ndarray, rng: np.random.Generator) -> ViewsAndAngles:
    """Views at random angles over a half turn of a ``WIDTH²`` image."""
    angles = rng.uniform(0, 180, VIEWS_PER_OBJECT)
    return projector(Geometry.steady(angles, WIDTH, WIDTH))(image), angles


def mixed_views(seed: int, index: int) -> ViewsAndAngles:
    """`random_views` of a generated shape."""
    rng = np.random.default_rng([seed, index, 1])
    return random_views(mixed(rng, WIDTH), rng)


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
    def build(cls, make: Callable[[int], ViewsAndAngles], objects: range, progress: Progress) -> ViewBank:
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

    def sets(self, rng: np.random.Generator, count: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``(count, 1)`` random objects, ``(count, size, WIDTH)`` views of each over a full turn, and their angles."""
        chosen = rng.integers(len(self.views), size=(count, 1)), rng.integers(VIEWS_PER_OBJECT, size=(count, size))
        views = self.views[chosen].astype(np.float32)
        behind = rng.random((count, size)) < 0.5
        views[behind] = views[behind, ::-1]
        return chosen[0], views, self.angles[chosen] + 180 * behind

    def pairs(self, rng: np.random.Generator, count: int, noisy_references: float, snr: tuple[float, float]) -> Pairs:
        _, views, angles = self.sets(rng, count, 2)
        difference = np.abs(wrapped(angles[:, 1] - angles[:, 0]))
        return Pairs(with_noise(views, rng, snr, noisy_references), views[:, 1], difference.astype(np.float32))


def with_noise(
    views: np.ndarray, rng: np.random.Generator, snr: tuple[float, float], noisy_references: float
) -> np.ndarray:
    """Sets of views of unit power, each within a range of ``snr`` in dB. Only a share of their first views is noisy."""
    count, size = views.shape[:2]
    decibels = rng.uniform(*snr, (count, 1)) if snr[0] < snr[1] else snr[0]
    levels = 10 ** (-decibels / 20) * (rng.random((count, size)) < [noisy_references, *[1] * (size - 1)])
    return views + rng.standard_normal(views.shape, np.float32) * levels[..., None].astype(np.float32)
