"""One slice, a volume in memory, or a lazy volume by slabs: the same solver for each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..measures.errors import image_scores
from ..model.geometry import Cone, Geometry
from ..model.images import square
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, Update, portion, silent
from ..runtime.slabs import rows_per_slab
from ..runtime.threads import core_count, shares, thread_map
from .cones import ConeSolver
from .methods.binary import BinarySart, fitted_level, has_few_views, material_level
from .methods.convolution import Suited
from .methods.fbp import Fbp
from .methods.inr import Inr
from .methods.method import Method
from .methods.plain_sart import PlainSart
from .methods.sart import Sart
from .slices import Plan, solve_slices

METHODS: dict[str, type[Method]] = {"auto": Suited, "sart": Sart, "fbp": Fbp, "inr": Inr, "plain-sart": PlainSart}


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """image: ``(size, size)`` or ``(row, size, size)`` float32, in the line integrals' units per pixel.

    level: the material's value, for a binary object. centre: the axis column that was used.
    notes: what was done to the data and assumed about it on the way.
    """

    image: Any
    level: float | None
    centre: float
    notes: tuple[str, ...] = ()

    def result(self) -> Any:
        """The image, or for a binary object its mask."""
        return self.image if self.level is None else self.image > self.level / 2

    def scores(self, truth: Any, threshold: float = 0.5) -> dict[str, float]:
        """See `image_scores`."""
        image, truth = np.asarray(self.image), np.asarray(truth)
        return image_scores(image, self.level or material_level(image), square(truth)[0].astype(truth.dtype), threshold)


def method_for(name: str, geometry: Geometry, binary: bool) -> type[Method]:
    return BinarySart if name in ("auto", "sart") and binary and has_few_views(geometry) else METHODS[name]


def solve(
    method: Method,
    projections: Any,
    binary: bool,
    progress: Progress,
    sample: np.ndarray | None = None,
    cone: Cone | None = None,
    bands: np.ndarray | None = None,
) -> Reconstruction:
    """From ``(view, column)`` or ``(view, row, column)``; a dask stack gives a dask volume.

    sample: for a stack, the ``(view, column)`` row in which the material's value is to be found.
    cone: comes with a ``sample``, and the stack's ``(band, view, column)`` means.
    """
    stack = projections if projections.ndim == 3 else projections[:, None]
    sample = projections if sample is None else sample
    if method.level is None and method.needs_level:
        method = replace(method, level=_level(method, sample, portion(progress, 0, 0.4 / stack.shape[1])))
        progress = portion(progress, 0.4 / stack.shape[1], 1)
    if cone is None:
        image = _slab(stack, method, progress) if isinstance(stack, np.ndarray) else _lazy(stack, method)
    else:
        assert bands is not None
        solver, progress = ConeSolver.of(method, cone, sample, bands), portion(progress, 0, 1, previews=False)
        image = solver(stack, range(cone.slices), progress) if isinstance(stack, np.ndarray) else solver.lazily(stack)
    level = method.level
    if binary and level is None:
        level = material_level(image if projections.ndim == 2 else solve_slices(method, sample[None], silent))
    return Reconstruction(
        image if projections.ndim == 3 else image[0], level if binary else None, method.geometry.centre
    )


def _level(method: Method, sinogram: np.ndarray, progress: Progress) -> float:
    plan = Plan.of(method, sinogram)
    whole, (sinogram,) = plan.applied(method, sinogram[None])
    grey = Suited(whole.geometry, whole.spread, device=whole.device)
    level = material_level(grey(sinogram[None], plan.signal, portion(progress, 0, 0.25, previews=False)))
    if has_few_views(whole.geometry):
        return fitted_level(whole.geometry, sinogram, plan.signal, level, portion(progress, 0.25, 1))
    return level


@gpu_memory_errors()
def _slab(stack: np.ndarray, method: Method, progress: Progress = silent, threads: bool = True) -> np.ndarray:
    rows, size = stack.shape[1], method.geometry.size
    if rows == 1:
        return solve_slices(method, stack.swapaxes(0, 1), progress)
    volume, done = np.empty((rows, size, size), np.float32), np.zeros(rows)
    # A CPU core does best on one slice, which stays in its cache; a GPU on many.
    together = 1 if method.torch_device is None else rows_per_slab(stack.shape, size)

    def run(part: slice) -> None:
        def report(update: Update) -> None:
            done[part] = update.fraction
            progress(Update(update.stage, float(done.mean()), update.preview if part.start == rows // 2 else None))

        volume[part] = solve_slices(method, stack[:, part].swapaxes(0, 1), report)
        report(Update("Reconstructing slices", 1.0))

    parts = sorted(shares(rows, -(-rows // together)), key=lambda part: part.start != rows // 2)  # for its previews
    thread_map(run, parts, core_count() if threads and method.torch_device is None else 1)
    return volume


def _lazy(stack: Any, method: Method) -> Any:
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
        threads=False,
    )
