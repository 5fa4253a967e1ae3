"""Projection matching at one resolution: the images and the motion that together explain the views best.

One smooth objective is minimised over both at once, so that a warp of the angles and the image that goes with it
move together. The residuals are ramp-filtered, which makes the image's part well conditioned, and takes the say
from the low frequencies, where hardening, scatter and truncation lie.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from ..measures.noise import quiet_noise
from ..model.circle import HALF_TURN, Arc, folded, full_turn
from ..model.resampling import resample, resized
from ..runtime.minimising import descent
from ..runtime.threads import core_count, thread_map
from .frames import Frames
from .image_prior import add_prior
from .motion import Leeway, Motion
from .rays import Rays
from .splines import spread

BLUR = 0.8  # pixels; the views get the blur of the projector and the splines, and a little more against aliasing
KNEE = 0.1  # cycles per pixel, above which the ramp is flat
EXTERIOR = 6  # half waves across the detector: what lies far outside the field hardly shows in more
OVERFIT = 3  # how much a view's errors exceed what its residuals suggest, since the image has followed it
WARPS = 4  # the smoothest, which have a prior of their own
CUT_EDGE = 2  # pixels at a cut edge, whose blur would take what lies beyond it
ROUND = 0.005  # the `featureless` misfit below which a change with the angle may be the pixel grid's
BEYOND_NOISE = 1.5  # the misfit, over that of noise, from which there is something left to explain
CROWDING = 3  # degrees within which views share their weight
LEAST_NOISE = 0.005  # of the image's bright values: no model is better
ROUNDING, NEGATIVE = 0.3, 2.0  # of the image's noise; of the data's weight
FIRST_ROUNDS, WARM_ROUNDS = 16, 6  # on the image alone: from nothing, and from a coarser one
DAMPING = 0.05  # of the usual view's curvature, for views that hardly change
RECENT, SETTLED = 15, 0.01  # rounds, and the pixels that the views must move in them for more to be worth it
ANGLE, SHIFT, LIFT = range(3)
CENTRE, FAN = range(2)
PIXELS_PER_THREAD = 20_000


@dataclass(frozen=True, eq=False)
class Match:
    """images: ``(band, size, size)``. misfit: the filtered squared residuals, over those of a blank image.

    errors: ``(view, 3)`` the standard errors that the data alone leaves on each view's angle, shift and lift.
    pitch: the detector's pixels in one of the images'. noise: the misfit that noise alone would leave.
    featureless: the misfit that the images would leave if they were smeared around the axis.
    """

    motion: Motion
    images: np.ndarray
    misfit: float
    errors: np.ndarray
    pitch: float
    noise: float
    featureless: float

    @property
    def radius(self) -> float:
        """Of the images, in the detector's pixels."""
        return self.pitch * self.images.shape[-1] / 2

    @property
    def within_noise(self) -> bool:
        return self.misfit < BEYOND_NOISE * self.noise

    @property
    def unexplained(self) -> float:
        """The share of the views' change with the angle that is left over, beyond noise."""
        return max(self.misfit - self.noise, 0) / max(self.featureless - self.noise, self.misfit, ROUND)


def matched(
    frames: Frames,
    motion: Motion,
    leeway: Leeway,
    radius: float,
    size: int,
    bands: int,
    rounds: int,
    images: np.ndarray | None = None,
    report: Callable[[], None] = lambda: None,
) -> Match:
    """On ``bands`` images of ``size²`` pixels that reach ``radius`` detector pixels from the axis.

    images: of an earlier match, to start from. report: called several times a second.
    """
    level = _Level(frames, motion, radius, size, bands, report)
    images = level.first_images(images)
    each, common = level.still
    if rounds:
        images, each, common = level.descend(images, leeway, rounds)
    return level.finish(images, each, common, leeway)


class _Level:
    """Moves are from the starting motion: ``each`` is ``(view, 3)`` and ``common`` is ``(2,)``.

    Angles and the fan's slant at the image's rim are in degrees, and the rest in the detector's pixels.
    Lifts act on the views, to first order, and all else on the model.
    """

    def __init__(
        self, frames: Frames, motion: Motion, radius: float, size: int, bands: int, report: Callable[[], None]
    ) -> None:
        self.motion, self.size, self.radius, self.report = motion, size, radius, report
        self.pitch = pitch = 2 * radius / size
        columns = motion.centre + motion.shifts
        left, right = np.clip([columns.min() - radius, columns.max() + radius], *frames.columns)
        middle, count = (left + right) / 2, max(int((right - left) / pitch), 2)
        cut = 0 if frames.whole else min(CUT_EDGE, count // 4)
        count -= 2 * cut

        def coarse(sinograms: np.ndarray) -> np.ndarray:
            wide = count + 2 * cut
            views = [resample(rows, wide, frames.column(middle), wide * pitch / frames.pitch) for rows in sinograms]
            blurred = ndimage.gaussian_filter1d(np.stack(views), BLUR, mode="nearest")
            return blurred[..., cut : wide - cut] / np.float32(pitch)

        views, slopes = frames.bands(motion, bands)
        self.views, self.slopes = coarse(views), coarse(slopes) if frames.is_stack else None
        levels = np.array([quiet_noise(sinogram) for sinogram in views], np.float32)[:, None, None]
        self.hiss = levels * coarse(np.random.default_rng(0).standard_normal((1, 32, views.shape[2]), np.float32))
        self.across = (np.arange(count) - (count - 1) / 2).astype(np.float32) * np.float32(pitch) + np.float32(middle)
        self.rays = Rays(size, np.abs(self.across[[0, -1], None] - columns).max() / pitch + 2)
        self.ramp = np.minimum((np.arange(count) + 0.5) / (2 * count), KNEE).astype(np.float32)
        if not frames.whole:
            self.ramp *= -np.expm1(-np.square(np.arange(count) / EXTERIOR))
        self.weights = _view_weights(motion.angles)
        frequencies = np.hypot(*np.indices((size, size))) / (2 * size) + 0.25 / size
        data = np.minimum(1, KNEE / frequencies) * np.exp(-((1.5 * np.pi * BLUR * frequencies) ** 2))
        self.image_gain = (1 / (data + 0.5 + 8 * frequencies**2)).astype(np.float32)
        self.workers = core_count() if self.views[0].size > PIXELS_PER_THREAD else 1
        self.still = np.zeros((len(columns), 3), np.float32), np.zeros(2, np.float32)
        self.negative, self.noise = NEGATIVE * frames.positive, 0.0

    def filtered(self, residuals: np.ndarray) -> np.ndarray:
        return self.weights * fft.idct(fft.dct(residuals) * self.ramp)

    def compare(self, dense: np.ndarray, band: int, each: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of one band: the residuals, their slopes by the angle and by the shift, and the rays' places."""
        motion = self.motion
        columns = motion.centre + motion.shifts + each[:, SHIFT] + common[CENTRE]
        offsets = (self.across - columns.astype(np.float32)[:, None]) / np.float32(self.pitch)
        fan = (motion.fan + np.deg2rad(common[FAN]) / self.radius) * self.pitch
        places = self.rays.places(full_turn(motion.angles + each[:, ANGLE]), offsets, fan)
        model, by_angle, by_offset = self.rays.read(dense[band], places)
        model -= self.views[band]
        if self.slopes is not None:
            model -= each[:, LIFT, None] * self.slopes[band]
        return model, by_angle, by_offset * np.float32(-1 / self.pitch), *places

    def derivatives(self, band: int, by_angle: np.ndarray, by_shift: np.ndarray) -> list[np.ndarray]:
        """Of the residuals, by a view's three moves and then by the two common ones."""
        by_lift = 0 * by_shift if self.slopes is None else -self.slopes[band]
        by_fan = by_angle * ((np.float32(self.motion.centre) - self.across) / np.float32(self.radius))
        return [by_angle, by_shift, by_lift, by_shift, by_fan]

    def cost(self, images: np.ndarray, each: np.ndarray, common: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """And its gradients by the images, and ``(view, 5)`` by the moves."""
        self.report()
        dense = self.rays.dense(images)
        back = np.zeros_like(dense)

        def run(band: int) -> tuple[float, np.ndarray]:
            residuals, by_angle, by_shift, *places = self.compare(dense, band, each, common)
            pull = self.filtered(residuals)
            spread(pull, *places, back[band])
            pulls = [np.vecdot(pull, slope) for slope in self.derivatives(band, by_angle, by_shift)]
            return 0.5 * np.vecdot(pull, residuals).sum(dtype=float), np.transpose(pulls)

        costs, pulls = zip(*thread_map(run, range(len(images)), self.workers), strict=True)
        gradient = self.rays.transpose(back)
        prior = add_prior(images, self.noise, ROUNDING * self.noise + 1e-12, self.negative, gradient)
        return sum(costs) + prior, gradient, np.sum(pulls, 0)

    def smoothed(self, gradient: np.ndarray) -> np.ndarray:
        """The images' preconditioner."""
        spectra = fft.dctn(gradient.reshape(-1, self.size, self.size), axes=(1, 2))
        return fft.idctn(spectra * self.image_gain, axes=(1, 2), overwrite_x=True).ravel()

    def first_images(self, coarser: np.ndarray | None) -> np.ndarray:
        """For the starting motion. This also sets the `noise` that the prior is weighted by."""
        shape = (len(self.views), self.size, self.size)
        if coarser is None:
            images = -self.smoothed(self.cost(np.zeros(shape, np.float32), *self.still)[1])
        else:
            nearest = (np.arange(shape[0]) + 0.5) * len(coarser) // shape[0]
            images = np.stack([resized(coarser[int(band)], self.size) for band in nearest]).ravel()
        least = LEAST_NOISE * float(np.quantile(np.abs(images), 0.99)) + 1e-12
        self.noise = 2 * least

        def objective(pixels: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient, _ = self.cost(pixels.reshape(shape), *self.still)
            return value, gradient.ravel()

        rounds = FIRST_ROUNDS if coarser is None else WARM_ROUNDS
        images = deque(descent(objective, images, self.smoothed, rounds), 1).pop().reshape(shape)
        # With random signs, the residuals back-project to noise like that in the images.
        dense, signs = (
            self.rays.dense(images),
            np.random.default_rng(0).choice(np.array([-1, 1], np.float32), self.weights.shape),
        )
        back = np.zeros_like(dense)
        for band in range(len(images)):
            residuals, _, _, *places = self.compare(dense, band, *self.still)
            spread(self.filtered(signs * residuals), *places, back[band])
        self.noise = float(np.hypot(self.rays.transpose(back).std(), least))
        return images

    def linearised(self, images: np.ndarray, each: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cosine spectra of the residuals, ``(view, band, frequency)``, and of their five `derivatives`."""
        dense, spectra = self.rays.dense(images), []
        for band in range(len(images)):
            residuals, by_angle, by_shift, *_ = self.compare(dense, band, each, common)
            spectra.append(fft.dct(np.stack([residuals, *self.derivatives(band, by_angle, by_shift)], 1), norm="ortho"))
        both = np.stack(spectra, 2)
        return both[:, 0], both[:, 1:]

    def descend(self, images: np.ndarray, leeway: Leeway, rounds: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        residuals, slopes = self.linearised(images, *self.still)
        curvatures = self.weights[..., None] * _products(slopes, slopes, self.ramp)
        # The pulls' scatter over their curvature turns the cost into a log likelihood, and so weighs the prior.
        scatter = self.weights**2 * (np.square(slopes[:, :3] * self.ramp) * np.square(residuals).mean(0)).sum((2, 3))
        diagonal = np.einsum("vkk->vk", curvatures)
        free, spreads = leeway.of_each_view > 0, leeway.of_each_view.clip(1e-9)
        stiffness = OVERFIT * free * scatter.sum(0) / diagonal[:, :3].sum(0).clip(1e-30) / spreads**2
        damping = DAMPING * diagonal[:, :3].mean(0) + stiffness + 1e-12
        inverses = np.linalg.inv(curvatures[:, :3, :3] * np.outer(free, free) + np.diag(damping)) * np.outer(free, free)
        common_gains = np.array([leeway.centre, leeway.fan]) / diagonal[:, 3:].sum(0).clip(1e-12)
        clinging = stiffness[ANGLE] * (leeway.angles / leeway.warps) ** 2
        departures, pixels = leeway.departures(self.motion), images.size
        held, warps = _held_moves(self.motion.angles, leeway), _warps(leeway.log)

        def parts(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            return point[:pixels].reshape(images.shape), point[pixels:-2].reshape(-1, 3), point[-2:]

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient, pulls = self.cost(*parts(point))
            moved = departures + parts(point)[1]
            restoring = stiffness * moved
            restoring[:, ANGLE] += clinging * warps @ (moved[:, ANGLE] @ warps)
            each = (pulls[:, :3] + restoring).ravel()
            slope = np.concatenate([gradient.ravel(), each, pulls[:, 3:].sum(0)], dtype=np.float32)
            return value + 0.5 * float((restoring * moved).sum()), slope

        def precondition(slope: np.ndarray) -> np.ndarray:
            gradient, each, common = parts(slope)
            each = (inverses @ (each.ravel() - held @ (each.ravel() @ held)).reshape(-1, 3, 1)).ravel()
            return np.concatenate(
                [self.smoothed(gradient), each - held @ (each @ held), common * common_gains], dtype=np.float32
            )

        start = np.concatenate([images.ravel(), *map(np.ravel, self.still)])
        recent: deque[np.ndarray] = deque(maxlen=RECENT)
        for point in descent(objective, start, precondition, rounds):
            recent.append(parts(point)[1] * [np.deg2rad(self.radius), 1, 1])
            if (
                len(recent) == RECENT
                and (recent[-1] - recent[0]).std(0).max() < SETTLED * self.pitch
                and not leeway.fan
            ):
                break
        return parts(point)

    def finish(self, images: np.ndarray, each: np.ndarray, common: np.ndarray, leeway: Leeway) -> Match:
        """One last step for each view, with each frequency trusted as far as its residuals allow."""
        residuals, slopes = self.linearised(images, each, common)
        power = ndimage.gaussian_filter1d(np.square(residuals).mean(0), 2)
        trust = 1 / (power + 0.1 * np.median(power, axis=1, keepdims=True) + 1e-6 * power.mean() + 1e-20)
        free, slopes = leeway.of_each_view > 0, slopes[:, :3]
        information = _products(slopes, slopes, trust) * (np.outer(free, free) + np.diag(~free))
        information += np.diag(1e-6 + 1e-6 * np.einsum("vkk->k", information) / len(each))
        stiffness = free / leeway.of_each_view.clip(1e-9) ** 2
        pulls = _products(slopes, residuals[:, None], trust)[..., 0] + stiffness * (
            leeway.departures(self.motion) + each
        )
        step = np.linalg.solve(information + np.diag(stiffness), (free * pulls)[..., None]).ravel()
        held = _held_moves(self.motion.angles, leeway)
        each, motion = each - (step - held @ (step @ held)).reshape(-1, 3), self.motion
        moved = replace(
            motion,
            angles=motion.angles + each[:, ANGLE],
            shifts=motion.shifts + each[:, SHIFT],
            lifts=motion.lifts + each[:, LIFT],
            centre=motion.centre + float(common[CENTRE]),
            fan=motion.fan + float(np.deg2rad(common[FAN])) / self.radius,
        )
        dense = self.rays.dense(images)
        dense[:] = dense.mean(1, keepdims=True)
        smeared = np.stack([self.compare(dense, band, each, common)[0] for band in range(len(images))])
        blank, noise, featureless = (
            (np.square(fft.dct(views, norm="ortho")[..., 1:]) @ self.ramp[1:]).sum(0).mean() + 1e-30
            for views in (self.views, self.hiss, smeared)
        )
        misfit = float((np.square(residuals) @ self.ramp).sum(1).mean() / blank)
        errors = np.sqrt(np.abs(np.einsum("vkk->vk", np.linalg.inv(information))))
        return Match(moved, images, misfit, errors, self.pitch, float(noise / blank), float(featureless / blank))


def _products(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``(view, i, j)`` weighted inner products of two sets of ``(view, i, band, frequency)`` spectra."""
    weighted = (first * weights.astype(np.float32)).reshape(*first.shape[:2], -1)
    return (weighted @ second.reshape(*second.shape[:2], -1).swapaxes(1, 2)).astype(float)


def _held_moves(angles: np.ndarray, leeway: Leeway) -> np.ndarray:
    """``(view · 3, move)`` orthonormal: a common turn and a common lift, which only the prior sees; and the scale."""
    moves = np.zeros((3 - leeway.scale, len(angles), 3))
    moves[0, :, ANGLE] = moves[1, :, LIFT] = 1
    moves[2:, :, ANGLE] = Arc.of(angles).offsets(angles)
    return np.linalg.qr(moves.reshape(len(moves), -1).T)[0]


def _warps(angles: np.ndarray) -> np.ndarray:
    """``(view, warp)`` orthonormal polynomials along the arc."""
    powers = np.vander(Arc.of(angles).offsets(angles) / HALF_TURN, WARPS + 1, increasing=True)
    return np.linalg.qr(powers)[0][:, 1:]


def _view_weights(angles: np.ndarray) -> np.ndarray:
    """``(view, 1)`` radians: midway between equal weights, which suit noise, and each view's share of the circle."""
    bins = folded(angles).astype(int)
    counts = np.bincount(bins, minlength=HALF_TURN).astype(float)
    density = ndimage.gaussian_filter1d(counts, max(CROWDING, 2 * HALF_TURN / len(angles)), mode="wrap")[bins]
    return np.sqrt(np.pi / len(angles) * np.deg2rad(1) / density).astype(np.float32)[:, None]
