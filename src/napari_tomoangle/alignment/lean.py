"""The axis's lean: as an object turns, its sums across the axis stay the same, and its details move across it."""

import numpy as np
from scipy import fft, ndimage

from ..measures.noise import quiet_noise
from ..measures.statistics import SIGNIFICANT, refined_minimum, some_views
from ..measures.support import truncation
from ..model.circle import HALF_TURN, Gaps, wrapped
from ..model.geometry import Geometry, diagonal
from ..model.resampling import to_width
from ..projectors import projector
from .drift import BLUR, CLEARLY_STEADIER, offsets_between
from .frames import FEWEST_ROWS, NEARLY_WHOLE, Frames
from .motion import Motion
from .straightening import straightened

VIEWS, SUMMED_VIEWS = 32, 96
PASSES = ((48, np.arange(-90, 90, 3.0)), (128, np.arange(-4, 4.1, 0.5)))  # pixels, and degrees around the best
STEADIER = 0.9  # `CLEARLY_STEADIER` for a small lean, which has the noise of none
RIM = 0.12  # of the rows
PIXEL_GRID = 0.005  # of the sums' slopes: a change that says nothing of the axis
TRAVEL, SIDES = 1.5, (48, 128)  # pixels that the rim moves between two compared views; and across the frame
DETAIL, PATCH, EDGE = 4.0, 1.5, 3  # pixels: the coarsest that is followed, what moves as one, and what the blurs spoil
ASIDE, PLAINLY_WORSE = 20, 0.04  # degrees, and the share of the flow that a lean so wrong must miss; at most sin²
STEPS, OVER_NOISE = 6, 1.5  # of Gauss and Newton; a swing over the strongest pattern that is none
SETTLED, PRECISE = 0.01, 0.8  # degrees: a step, and a standard error


def lean(frames: Frames, log: np.ndarray | None = None) -> tuple[float, bool]:
    """Degrees in [−90, 90), and whether they are clearly truer than 0. log: tells each view's neighbours."""
    found, clear = _steadiest(frames)
    if not frames.whole and not (clear and _stays_in_view(frames, found)):
        flow = None if log is None else _across_the_flow(frames, log)
        found, clear = flow or 0.0, flow is not None
    return float(wrapped(np.array(found), HALF_TURN)), clear


def lean_from_sums(frames: Frames, motion: Motion) -> float | None:
    """From a tilt that is nearly right, for an object that stays in view; None unless the row sums settle it.

    A lean changes a row's sum by the slope of its first moment, which is known well: it has only a sine and a cosine.
    """
    if not frames.is_stack:
        return None
    rows, views = frames.within(motion).rows, some_views(frames.shown, SUMMED_VIEWS)
    frames, motion = frames.of_views(views), motion.of_views(views)
    places = frames.detector(np.arange(frames.pixels.shape[2]))
    for _ in range(STEPS * (min(len(rows), len(views)) >= FEWEST_ROWS)):
        pixels = frames.straight(motion)
        sums = pixels.sum(2)
        centroids = pixels.sum(1) @ places / sums.sum(1)
        slopes = ndimage.gaussian_filter1d(pixels @ places - sums * centroids[:, None], BLUR, order=1, mode="nearest")
        profile = np.column_stack([sums.mean(0), np.gradient(sums.mean(0))])[rows]  # flicker and lifts change these
        slopes *= sums[:, rows].mean() / sums[:, rows].mean(1, keepdims=True) / frames.height
        slopes, changes = (
            part - np.linalg.lstsq(profile, part.T)[0].T @ profile.T
            for part in ((slopes - slopes.mean(0))[:, rows], (sums - sums.mean(0))[:, rows])
        )
        swings, sizes, _ = np.linalg.svd(slopes, full_matrices=False)
        if not (count := np.count_nonzero(sizes[:2] > OVER_NOISE * sizes[2])):
            break
        slopes = swings[:, :count] @ (swings[:, :count].T @ slopes)
        signal = 1 - sizes[2] ** 2 / np.mean(sizes[:count] ** 2)
        pulls, weights = -np.rad2deg((changes * slopes).sum(0)), signal * np.square(slopes).sum(0)
        step = float(pulls.sum() / weights.sum())
        # By the rows' disagreement, which knows of the model's flaws; or by the noise, if few rows have a say.
        scatter = max(np.linalg.norm(pulls - step * weights), np.rad2deg(changes.std() * np.linalg.norm(slopes)))
        error = scatter / weights.sum()
        motion = motion.leaning(step, centroids)
        if abs(step) < max(error / 2, SETTLED):
            return (motion.tilt if abs(motion.tilt) > SIGNIFICANT * error else 0.0) if error < PRECISE else None
    return None


def _steadiest(frames: Frames) -> tuple[float, bool]:
    """The axis across which all views have the same sums; and whether that is clearly truer than of an upright one.

    The spectra of the sums' slopes are compared, which neither a lift nor the frame's edge changes.
    """
    pixels, best, upright = frames.pixels[some_views(frames.shown, VIEWS)], 0.0, 0.0
    for side, trials in PASSES:
        small = _square_pixels(frames, pixels, side)
        rows, columns = small.shape[1:]
        size = max(rows, columns)
        slopes = [
            ndimage.gaussian_filter(small, BLUR, order, mode="nearest", axes=(1, 2)) for order in ((1, 0), (0, 1))
        ]
        # Each lean may also do without the flicker, and without the cliffs that an earlier alignment leaves.
        places = np.minimum(np.arange(rows), np.arange(rows)[::-1])[:, None] / rows
        fading = (2 * places / RIM - 1).clip(0, 1).astype(np.float32)
        masses = (small * fading).sum((1, 2), keepdims=True).clip(1e-9)
        slopes = [
            np.stack([slope, slope * fading * (np.median(masses) / masses)][: 1 + frames.whole]) for slope in slopes
        ]
        leans = np.append(best + trials, 0)
        operator = projector(Geometry.steady(leans + HALF_TURN / 2, size, diagonal(size, size)))
        down, right = operator(np.pad(slopes, ((0, 0), (0, 0), (0, 0), (0, size - rows), (0, size - columns))))
        radians = np.deg2rad(-leans).astype(np.float32)[:, None]
        spectra = np.abs(fft.rfft(down * np.cos(radians) - right * np.sin(radians)))
        change = spectra.var(1).sum(2).min(0) + PIXEL_GRID**2 * np.square(spectra[0, :, -1]).mean(0).sum()
        best, upright = float(np.interp(refined_minimum(change[:-1]), np.arange(len(trials)), leans[:-1])), change[-1]
    clear = change.min() < (STEADIER if abs(best) < PASSES[-1][1][-1] else CLEARLY_STEADIER) * upright
    return -best, bool(clear)


def _stays_in_view(frames: Frames, tilt: float) -> bool:
    """Across this axis. Otherwise the sums prove nothing: those along a sample's layers are steady too."""
    pixels = _square_pixels(frames, frames.pixels[some_views(frames.shown, VIEWS)], PASSES[-1][0])
    sinogram = straightened(pixels, np.zeros(len(pixels)), tilt).mean(1)
    return truncation(sinogram, quiet_noise(sinogram)) < NEARLY_WHOLE


def _across_the_flow(frames: Frames, log: np.ndarray) -> float | None:
    """The axis across which the details move between near views, each patch by itself; None if none stands out.

    An image from a short arc can take up a lean, so nothing else finds that of a slab.
    """
    gaps = Gaps.of(log[frames.shown], 2 * HALF_TURN)
    order = np.roll(frames.shown[gaps.order], -1 - gaps.widths.argmax())
    step = np.deg2rad(np.sort(gaps.widths)[:-1].mean())
    side = int(np.clip(2 * TRAVEL / max(step, 1e-9), *SIDES))
    apart = int(np.clip(round(4 * TRAVEL / (SIDES[1] * max(step, 1e-9))), 1, len(order) // 4 + 1))
    firsts = some_views(np.arange(len(order) - apart), 2 * VIEWS)
    pairs = _square_pixels(frames, frames.pixels[order[np.concatenate([firsts, firsts + apart])]], side)
    pairs = pairs - ndimage.gaussian_filter(pairs, DETAIL, mode="nearest", axes=(1, 2))
    shape, pairs = pairs.shape[1:], pairs.reshape(2, -1, *pairs.shape[1:])
    offsets = offsets_between(*pairs)[..., None, None].astype(np.float32)
    waves = np.float32(2 * np.pi) * np.array(
        np.meshgrid(fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]), indexing="ij"), np.float32
    )
    halfway = np.exp(0.5j * (offsets * waves[:, None]).sum(0))
    before, after = fft.rfft2(pairs) * np.exp(-0.5 * BLUR**2 * np.square(waves).sum(0)) * [halfway.conj(), halfway]
    down, right, change = fft.irfft2([*(0.5j * wave * (before + after) for wave in waves), after - before], shape)
    places = np.abs(np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2)[:, None]
    inside = (places + np.abs(offsets) / 2 + EDGE < np.reshape(shape, (2, 1, 1, 1)) / 2).all(0)

    def local(products: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(products * inside, PATCH, mode="constant", axes=(1, 2))[:, ::2, ::2]

    xx, xz, zz, dx, dz = map(local, (right**2, right * down, down**2, change * right, change * down))
    floor = 0.05 * float((xx + zz).mean()) + 1e-30

    def explained(degrees: float) -> float:
        """By the patches' moves across such an axis, and by each whole view's along it."""
        cos, sin = float(np.cos(np.deg2rad(degrees))), float(np.sin(np.deg2rad(degrees)))
        across = cos**2 * xx + 2 * cos * sin * xz + sin**2 * zz + floor
        mixed, pull = cos * sin * (zz - xx) + (cos**2 - sin**2) * xz, cos * dx + sin * dz
        along = (xx + zz + floor - across - mixed**2 / across).sum((1, 2)) + floor
        return float(
            (pull**2 / across).sum() + ((cos * dz - sin * dx - mixed * pull / across).sum((1, 2)) ** 2 / along).sum()
        )

    best = 0.0
    for trials in (np.arange(-100, 101, 10.0), np.arange(-6, 7, 3.0)):
        scores = np.array([-explained(best + trial) for trial in trials])
        best += float(np.interp(refined_minimum(scores), np.arange(len(trials)), trials))
    aside = max(explained(best - ASIDE), explained(best + ASIDE))
    return best if aside < (1 - PLAINLY_WORSE) * explained(best) else None


def _square_pixels(frames: Frames, pixels: np.ndarray, side: int) -> np.ndarray:
    """At most ``side`` of them along the frame's longer edge."""
    extents = np.array(pixels.shape[1:]) * (frames.height, frames.pitch)
    rows, columns = np.rint(extents * min(side / extents.max(), 1 / frames.height)).astype(int).clip(2)
    return to_width(to_width(pixels, columns).swapaxes(1, 2), rows).swapaxes(1, 2)
