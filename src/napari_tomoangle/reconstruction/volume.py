"""One slice, a volume in memory, or a lazy volume by slabs: the same solver for each."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..fit import AngleDistributions
from ..images import square
from ..measures import some_views
from ..metrics import image_scores
from ..progress import Progress, Update, portion, silent
from ..radon import Geometry, Projector
from ..slabs import rows_per_slab
from ..threads import core_count, shares, thread_map
from .binary import binary_sart, fitted_level, has_few_views, material_level
from .fbp import fbp
from .pooling import Pool
from .sart import Signal, plain_sart, sart

METHODS = ("sart", "fbp", "inr", "plain-sart")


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


@dataclass(frozen=True, eq=False)
class Solver:
    """geometry, spread: of the views in use. level: the material's value, once it is known."""

    method: str
    geometry: Geometry
    spread: AngleDistributions | None = None
    binary: bool = False
    level: float | None = None
    sweeps: int | None = None
    device: str | None = None
    seed: int = 0
    signal: Signal = field(default_factory=Signal)  # `solve` measures it

    @cached_property
    def pool(self) -> Pool:
        return Pool.of(self.geometry, self.spread)

    @cached_property
    def projector(self) -> Any:
        return self._projector(self.pool.geometry)

    @property
    def bounded(self) -> bool:
        """Whether the solver itself needs the material's value."""
        return self.method == "plain-sart" or (self.method == "sart" and self.binary and has_few_views(self.geometry))

    @property
    def on_cpu_kernels(self) -> bool:
        return self.method != "inr" and self.device in (None, "auto", "cpu")

    def _projector(self, geometry: Geometry) -> Any:
        if self.on_cpu_kernels:
            return Projector(geometry)
        from ..devices import choose_device
        from ..radon.torch_projector import TorchProjector

        return TorchProjector(geometry, choose_device(self.device))

    def __call__(self, sinograms: np.ndarray, progress: Progress) -> np.ndarray:
        """``(slice, size, size)`` from ``(slice, view, column)``."""
        if self.method == "fbp":
            return fbp(self._projector, self.geometry, sinograms, self.signal, progress)
        if self.method == "inr":
            from ..devices import choose_device
            from .inr import inr

            device = choose_device(self.device)
            if device.type == "mps":  # which cannot differentiate grid_sample
                device = choose_device("cpu")
            return np.stack(
                [inr(self.pool, rows, self.signal, self.sweeps, device, self.seed, progress) for rows in sinograms]
            )
        if self.level is None or not self.bounded:
            mass = self.pool.usual_mass
            signal = replace(self.signal, noise=self.signal.noise / np.sqrt(mass))
            weights = np.minimum(self.pool.mass / mass, 1)
            return sart(self.projector, self.pool.means(sinograms), signal, weights, self.sweeps, progress)
        projector, scaled = Projector(self.geometry), np.ascontiguousarray(sinograms / np.float32(self.level))
        if self.method == "plain-sart":
            views = np.arange(self.geometry.views)
            return self.level * np.stack(
                [plain_sart(projector, rows, views, self.sweeps or 5, progress) for rows in scaled]
            )
        signal = replace(self.signal, noise=self.signal.noise / self.level)
        return self.level * binary_sart(projector, scaled, signal, self.sweeps, progress)


def solve(solver: Solver, projections: Any, progress: Progress) -> Reconstruction:
    """From ``(view, column)`` or ``(view, row, column)``; a dask stack gives a dask volume."""
    stack = projections if projections.ndim == 3 else projections[:, None]
    sample = fullest_row(stack)[None]
    size, signal = solver.geometry.size, Signal.of(sample)
    margin = 0 if solver.method == "fbp" else _margin(solver.geometry, sample[0], signal.noise)
    solver = replace(solver, signal=signal, geometry=replace(solver.geometry, size=size + 2 * margin))
    image = None
    if solver.level is None and (solver.binary or solver.bounded):
        finished = projections.ndim == 2 and not solver.bounded
        share = 1.0 if finished else 0.5 / stack.shape[1]
        grey = replace(solver, sweeps=None) if solver.bounded else solver
        first = grey(sample, portion(progress, 0, share / 3 if solver.bounded else share))
        level = material_level(first)
        if solver.bounded and has_few_views(solver.geometry):
            level = fitted_level(solver.geometry, sample[0], solver.signal, level, portion(progress, share / 3, share))
        solver, progress, image = replace(solver, level=level), portion(progress, share, 1), first if finished else None
    if image is None:
        image = _slab(stack, solver, progress) if isinstance(stack, np.ndarray) else _lazy(stack, solver)
    image = image[:, margin : margin + size, margin : margin + size]
    material = solver.level if solver.binary else None
    return Reconstruction(
        image if projections.ndim == 3 else image[0], material, float(np.median(solver.geometry.centres))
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


def fullest_row(projections: Any) -> np.ndarray:
    """``(view, column)`` the sinogram that holds the most material."""
    if projections.ndim == 2:
        return projections
    row = np.abs(np.asarray(some_views(projections, 8).sum((0, 2)))).argmax()
    return np.ascontiguousarray(projections[:, row])


def _slab(stack: np.ndarray, solver: Solver, progress: Progress = silent, threads: bool = True) -> np.ndarray:
    rows, size = stack.shape[1], solver.geometry.size
    if rows == 1:
        return solver(stack.swapaxes(0, 1), progress)
    volume, done = np.empty((rows, size, size), np.float32), np.zeros(rows)
    # A CPU core does best on one slice, which stays in its cache; a GPU on many.
    together = 1 if solver.on_cpu_kernels or solver.method == "inr" else rows_per_slab(stack.shape, size)

    def run(part: slice) -> None:
        def report(update: Update) -> None:
            done[part] = update.fraction
            progress(Update(update.stage, float(done.mean())))

        volume[part] = solver(stack[:, part].swapaxes(0, 1), report)
        report(Update("Reconstructing slices", 1.0))

    parts = shares(rows, -(-rows // together))
    thread_map(run, parts, core_count() if threads and solver.on_cpu_kernels else 1)
    return volume


def _lazy(stack: Any, solver: Solver) -> Any:
    import dask.array

    size = solver.geometry.size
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
        solver=solver,
        threads=False,
    )
