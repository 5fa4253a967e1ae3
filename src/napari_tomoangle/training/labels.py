"""Objects for the selector, labelled by forward selection. Labels are cached, so a stopped run goes on."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import platformdirs

from ..io.atomic import replacing
from ..model.geometry import Geometry
from ..projectors import projector
from ..runtime.progress import Progress, Update
from ..runtime.threads import thread_map
from ..selection.cnn import COLUMNS, DIRECTIONS
from ..selection.search import Trial, forward_selection

SIZE = 64
LABELS = 8
CHUNK = 16
GEOMETRY = Geometry.steady(np.arange(DIRECTIONS), SIZE, COLUMNS)


@dataclass(frozen=True, eq=False)
class Labelled:
    """images: ``(object, SIZE, SIZE)`` bool. sinograms: float16. labels: ``(object, LABELS)`` degrees, best first."""

    images: np.ndarray
    sinograms: np.ndarray
    labels: np.ndarray


def labelled(make: Callable[[int], np.ndarray], count: int, progress: Progress) -> Labelled:
    """The objects ``make(0)`` to ``make(count − 1)`` with their sinograms and labels."""
    cache = platformdirs.user_cache_path("napari-tomoangle", appauthor=False) / "labels-1"
    operator = projector(GEOMETRY)

    def chunk(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        def report(*_: object) -> None:
            progress(Update("Labelling objects", start / count))

        report()
        images = np.stack([make(index) for index in range(start, min(start + CHUNK, count))])
        sinograms = operator(images)
        path = cache / f"{hashlib.sha256(np.packbits(images).tobytes()).hexdigest()[:32]}.npy"
        if path.exists():
            return images, sinograms.astype(np.float16), np.load(path)
        trials = (Trial(operator, *pair) for pair in zip(sinograms, images, strict=True))
        labels = np.array([forward_selection(trial, LABELS, report)[0] for trial in trials])
        with suppress(OSError):  # a home that cannot be written to only costs time
            cache.mkdir(parents=True, exist_ok=True)
            with replacing(path) as scratch:
                np.save(scratch, labels)
        return images, sinograms.astype(np.float16), labels

    return Labelled(*(np.concatenate(parts) for parts in zip(*thread_map(chunk, range(0, count, CHUNK)), strict=True)))
