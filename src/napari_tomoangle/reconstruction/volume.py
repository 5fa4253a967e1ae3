"""One slice, a volume in memory, or a lazy volume by slabs: the same solver for each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..measures.errors import image_scores
from ..measures.support import fullest_row
from ..model.geometry import Geometry
from ..model.images import square
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, Update, portion, silent
from ..runtime.slabs import rows_per_slab
from ..runtime.threads import core_count, shares, thread_map
from .binary import BinarySart, fitted_level, has_few_views, material_level
from .fbp import Fbp
from .inr import Inr
from .method import Method
from .plain_sart import PlainSart
from .sart import Sart
from .signal import Signal

METHODS: dict[str, type[Method]] = {"sart": Sart, "fbp": Fbp, "inr": Inr, "plain-sart": PlainSart}


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """image: ``(size, size)`` or ``(row, size, size)`` float32, in the line integrals' units per pixel.

    level: the material's value, for a binary object. centre: the axis column that was used.
    """

    image: Any
    level: float | None
    centre: float

    def result(self) -> Any:
        """The image, or for a binary object its mask."""
        return self.image if self.level is None else self.image > self.level / 2

    def scores(self, truth: Any, threshold: float = 0.5) -> dict[str, float]:
        """See `metrics.image_scores`."""
        image, truth = np.asarray(self.image), np.asarray(truth)
        return image_scores(image, self.level or material_level(image), square(truth)[0].astype(truth.dtype), threshold)


def method_for(name: str, geometry: Geometry, binary: bool) -> type[Method]:
    return BinarySart if name == "sart" and binary and has_few_views(geometry) else METHODS[name]


def solve(method: Method, projections: Any, binary: bool, progress: Progress) -> Reconstruction:
    """From ``(view, column)`` or ``(view, row, column)``; a dask stack gives a dask volume."""
    stack = projections if projections.ndim == 3 else projections[:, None]
    sample = fullest_row(stack)[None]
    size, signal = method.geometry.size, Signal.of(sample)
    margin = _margin(method.geometry, sample[0], signal.noise) if method.needs_whole_object else 0
    method = replace(method, geometry=replace(method.geometry, size=size + 2 * margin))
    if method.level is None and method.needs_level:
        grey = Sart(method.geometry, method.spread, device=method.device)
        guess = material_level(grey(sample, signal, portion(progress, 0, 0.1)))
        if has_few_views(method.geometry):
            guess = fitted_level(method.geometry, sample[0], signal, guess, portion(progress, 0.1, 0.4))
        method, progress = replace(method, level=guess), portion(progress, 0.4, 1)
    image = _slab(stack, method, signal, progress) if isinstance(stack, np.ndarray) else _lazy(stack, method, signal)
    level = method.level
    if binary and level is None:
        level = material_level(image if len(image) == 1 else method(sample, signal, silent))
    image = image[:, margin : margin + size, margin : margin + size]
    return Reconstruction(
        image if projections.ndim == 3 else image[0], level if binary else None, method.geometry.centre
    )


def _margin(geometry: Geometry, sinogram: np.ndarray, noise: float) -> int:
    """The pixels to add on each side if the object does not fit the image, into whose rim it would be squeezed."""
    if geometry.size >= geometry.width:
        return 0
    radians = np.deg2rad(geometry.angles)
    shadow = geometry.size / 2 * (np.abs(np.cos(radians)) + np.abs(np.sin(radians))) + 1
    outside = sinogram[np.abs(np.arange(geometry.width) - geometry.centres[:, None]) > shadow[:, None]]
    fits = abs(outside.sum()) <= 0.002 * abs(sinogram.sum()) + 4 * noise * np.sqrt(outside.size)
    return 0 if fits else (geometry.width - geometry.size + 1) // 2


@gpu_memory_errors()
def _slab(
    stack: np.ndarray, method: Method, signal: Signal, progress: Progress = silent, threads: bool = True
) -> np.ndarray:
    rows, size = stack.shape[1], method.geometry.size
    if rows == 1:
        return method(stack.swapaxes(0, 1), signal, progress)
    volume, done = np.empty((rows, size, size), np.float32), np.zeros(rows)
    # A CPU core does best on one slice, which stays in its cache; a GPU on many.
    together = 1 if method.torch_device is None else rows_per_slab(stack.shape, size)

    def run(part: slice) -> None:
        def report(update: Update) -> None:
            done[part] = update.fraction
            progress(Update(update.stage, float(done.mean())))

        volume[part] = method(stack[:, part].swapaxes(0, 1), signal, report)
        report(Update("Reconstructing slices", 1.0))

    parts = shares(rows, -(-rows // together))
    thread_map(run, parts, core_count() if threads and method.torch_device is None else 1)
    return volume


def _lazy(stack: Any, method: Method, signal: Signal) -> Any:
    import dask.array

    size = method.geometry.size
    stack = stack.rechunk((-1, rows_per_slab(stack.shape, size), -1))
    meta = np.empty((0, 0, 0), np.float32)
    return dask.array.blockwise(
        _slab,
        "ryx",
        stack,
        "vrc",
        new_axes={"y": size, "x": size},
        concatenate=True,
        meta=meta,
        method=method,
        signal=signal,
        threads=False,
    )
