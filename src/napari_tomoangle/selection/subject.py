"""The object whose views are to be chosen, in the forms that the methods need."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import fft

from ..alignment.rebinning import FINE, as_parallel
from ..measures.errors import rme
from ..measures.noise import quiet_noise
from ..measures.statistics import some_views
from ..measures.support import reach
from ..model.circle import HALF_TURN, Gaps
from ..model.geometry import Geometry
from ..model.resampling import resample, resized
from ..projectors import projector
from ..reconstruction.methods.fbp import ramp_filter
from ..reconstruction.methods.plain_sart import plain_sart
from ..reconstruction.volume import method_for, solve
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, Update, portion
from .choice import METHODS, Choice, Comparison
from .clustering import cluster_directions
from .equiangular import distinct_views, equiangular
from .search import Trial, forward_selection, with_swaps

WORKING_SIZE = 128  # larger objects are shrunk to this: the best directions do not depend on the pixel grid
DIRECTIONS = np.arange(180.0)


@dataclass(frozen=True, eq=False)
class Subject:
    """sinogram: ``(view, column)``. geometry: its own. usable: the views that may be chosen.

    blueprint: the binary image that the sinogram was projected from, if it was.
    """

    sinogram: np.ndarray
    geometry: Geometry
    usable: np.ndarray
    blueprint: np.ndarray | None = None

    @cached_property
    def diameter(self) -> float:
        views = some_views(self.sinogram[self.usable], 60)
        return 2 * reach(views, self.geometry.centre, quiet_noise(views))

    @gpu_memory_errors()
    def choose(
        self, method: str, count: int, weights: str | Path | None, device: str | None, progress: Progress
    ) -> Choice:
        angles = self.geometry.angles[self.usable]
        scores, notes = np.zeros(self.geometry.views), []
        if method == "cnn":
            chosen, by_direction, sure = self._network_choice(count, weights, device)
            notes = [] if sure else ["The network is not sure of a gain over even steps here, so it keeps to them."]
            scores[self.usable] = np.interp(angles, DIRECTIONS, by_direction.clip(0), period=180)
        elif method == "search":
            trial = self.trial(portion(progress, 0, 0.2, previews=False))
            first, scores[self.usable] = forward_selection(trial, count, portion(progress, 0.2, 0.5))
            chosen = np.array(with_swaps(trial, first, portion(progress, 0.5, 1)))
        else:
            chosen = equiangular(angles, count)
            scores[self.usable[chosen]] = 1
        indices = np.sort(self.usable[chosen])
        return Choice(indices, self.geometry.angles[indices], scores, self.geometry.angles, method, tuple(notes))

    def compare(self, count: int, weights: str | Path | None, device: str | None, progress: Progress) -> Comparison:
        trial = self.trial(portion(progress, 0, 0.15, previews=False))
        choices, errors, plain_errors = {}, {}, {}
        for method, start, stop in zip(METHODS, (0.15, 0.3, 0.9), (0.3, 0.9, 1), strict=True):
            choices[method] = self.choose(method, count, weights, device, portion(progress, start, stop - 0.1))
            views = np.searchsorted(self.usable, choices[method].indices)
            errors[method] = default_error(trial, views, portion(progress, stop - 0.1, stop, previews=False))
            plain_errors[method] = rme(plain_sart(trial.projector, trial.sinogram, views) > 0.5, trial.truth)
        return Comparison(choices, errors, plain_errors, trial.truth, trial.pitch)

    def trial(self, progress: Progress) -> Trial:
        """The usable views beside the truth: the blueprint, or else the thresholded full scan. Made once."""
        if "_trial" not in self.__dict__:
            progress(Update("Reconstructing the full scan", 0))
            self.__dict__["_trial"] = (
                self._from_scan(progress) if self.blueprint is None else self._from_blueprint(self.blueprint)
            )
        return self.__dict__["_trial"]

    def _from_blueprint(self, blueprint: np.ndarray) -> Trial:
        geometry, sinogram = self.geometry, self.sinogram
        if len(blueprint) > WORKING_SIZE:
            blueprint = resized(blueprint, WORKING_SIZE) > 0.5
            geometry = Geometry.around(geometry.angles, WORKING_SIZE, geometry.fan * geometry.size / WORKING_SIZE)
            sinogram = projector(geometry)(blueprint)
        return Trial(projector(geometry), sinogram, blueprint, self.geometry.size / geometry.size)

    def _from_scan(self, progress: Progress) -> Trial:
        geometry, sinogram = self.geometry.of_views(self.usable), self.sinogram[self.usable]
        size, pitch = geometry.width, 1.0
        if size > WORKING_SIZE:
            size, pitch = WORKING_SIZE, max(1.0, min(size, self.diameter + 4) / WORKING_SIZE)
            sinogram = resample(sinogram, size, geometry.centres, pitch * size) / np.float32(pitch)
            geometry = replace(Geometry.steady(geometry.angles, size, size), fan=geometry.fan * pitch)
        # Of the same parity as the square that the detector holds at every angle: the grid of a projected blueprint.
        inner = int(size / math.sqrt(2))
        geometry = replace(geometry, size=size - (size - inner) % 2)
        full = solve(method_for("auto", geometry, binary=True)(geometry), sinogram, True, progress)
        truth = full.result()
        empty = min(
            np.argmax(np.append(lines, True)) for axis in (0, 1) for lines in (truth.any(axis), truth.any(axis)[::-1])
        )
        crop = min(int(empty), (geometry.size - inner) // 2)
        truth = truth[crop : geometry.size - crop, crop : geometry.size - crop]
        return Trial(projector(replace(geometry, size=len(truth))), sinogram / np.float32(full.level), truth, pitch)

    def _network_choice(
        self, count: int, weights: str | Path | None, device: str | None
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """Indices into the usable views; ``(180,)`` scores; and whether the views are better than even steps."""
        import torch

        from ..runtime.devices import choose_device
        from .cnn import COLUMNS, Selector

        network = Selector.for_inference(weights, choose_device(device))
        sinogram, distances = self._even_half_turn(COLUMNS)
        if network.config.architecture == "paper":  # the other scales its input by itself
            sinogram /= _material_level(sinogram)
        angles, scanned = self.geometry.angles[self.usable], max(2.0, 2 * np.median(distances[distances < 10]))
        with torch.inference_mode():
            logits, traits = network(torch.from_numpy(sinogram[None]).to(network.device), count)
            scores = np.where(distances <= scanned, network.scores(logits)[0], -1)
            chosen, even = distinct_views(angles, cluster_directions(scores, count)), equiangular(angles, count)
            sure = network.risks(traits, *np.rint(angles[[[chosen], [even]]]).astype(int)).item() < 0
        return chosen if sure else even, scores, sure

    def _even_half_turn(self, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """``(180, columns)`` in steps of 1°, and how far each direction is from a real view."""
        angles, width = self.geometry.angles[self.usable] % 360, self.geometry.width
        gaps = Gaps.of(angles)
        order, places = gaps.order, np.concatenate([gaps.places + shift for shift in (-HALF_TURN, 0, HALF_TURN)])
        after = np.searchsorted(places, DIRECTIONS, side="right")
        share = ((DIRECTIONS - places[after - 1]) / (places[after] - places[after - 1]))[:, None].astype(np.float32)
        sinogram = as_parallel(self.sinogram[self.usable][None], self.geometry.of_views(self.usable), FINE)[0]
        span = np.clip(width, 1.1 * self.diameter, 1.9 * self.diameter)

        def views(ranks: np.ndarray) -> np.ndarray:
            turns, chosen = np.divmod(ranks, len(order))
            indices = order[chosen]
            centres = self.geometry.centres[self.usable[indices]]
            same = span == width == columns and (centres == (width - 1) / 2).all()
            rows = sinogram[indices] if same else resample(sinogram[indices], columns, centres, span)
            mirrored = (angles[order[chosen]] >= 180) != (turns != 1)
            return np.where(mirrored[:, None], rows[:, ::-1], rows)

        blended = views(after - 1)
        if share.any():
            blended += share * (views(after) - blended)
        return blended / np.abs(blended).max(), np.minimum(DIRECTIONS - places[after - 1], places[after] - DIRECTIONS)


def default_error(trial: Trial, views: np.ndarray, progress: Progress) -> float:
    """The RME of the default binary reconstruction from these views."""
    few = trial.projector.geometry.of_views(views)
    sart = method_for("sart", few, binary=True)(few, level=1.0)
    return rme(solve(sart, trial.sinogram[views], True, progress).result(), trial.truth)


def _material_level(sinogram: np.ndarray) -> float:
    """∫f² / ∫f, which for one material is its value; ∫f² follows from the views by Parseval's theorem."""
    length = 2 * sinogram.shape[1]
    filtered = fft.irfft(fft.rfft(sinogram, length) * ramp_filter(length, 0), length)[:, : sinogram.shape[1]]
    return float(np.pi * (filtered * sinogram).sum() / sinogram.sum())
