"""Views made ready for the joint fit: rows mixed, columns binned, strays set aside, centroids found."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from ..alignment.aligning import Alignment
from ..alignment.frames import Frames
from ..alignment.straightening import straightened
from ..measures.noise import quiet_noise, spectral_noise
from ..measures.statistics import SIGNIFICANT, robust_std, some_views
from ..measures.support import of_usual_mass, reach, truncation
from ..model.beam import ConeBeam
from ..preparation.hardening import hardening_in
from ..runtime.progress import Progress, Update, silent
from ..runtime.slabs import rows_per_slab

FEWEST_VIEWS = 6
MOST_COLUMNS = 256  # across the object; the highest order needs no more
MOST_BANDS, MOST_MIXES, VIEWS_FOR_MIXES = 32, 5, 48  # rows are summed into bands, and bands mixed into sinograms
BEST_SNR = 3000.0  # as an amplitude; the pixel grid alone breaks the consistency conditions by more
NOISY_CENTROID = 0.008  # of the radius
HIDDEN_TIPS = (0.008, 0.014), (1.02, 1.07)  # noise over the peak, and the factor on the reach that goes with it
LEAST_NOISE_SHARE = 0.3  # of the spectrum's top; sums of levelled views would claim no noise at all
CROP = 1.3  # reaches of the object that are kept on each side
FEWEST_PIXELS = 4  # of any radius or margin
BLUR, BLURRED_NOISE = 7, 0.6  # columns, and a floor that hides most of the noise that such a mean leaves
WIDEST_RADIUS = 0.75  # of the detector
WINDOW_ROUNDS = 3
UNEVEN_MASS, LEAST_MASS = 2, 10  # in the sums' noise: the scatter that is worth levelling, and the sum that can be
MOST_TRUNCATION = 0.1  # beyond this the sums differ because the object leaves the field


@dataclass(frozen=True, eq=False)
class Conditioned:
    """Positions are in binned columns: column ``c`` is the detector's ``offset + pitch * c``.

    sinograms: ``(mix, view, column)`` linear mixes of the rows, the first being their mean.
    noise: ``(mix,)`` standard deviations.
    usable: ``(view,)`` False for views that plainly show something else.
    centroids: ``(view,)`` columns. radius: how far the object extends from them.
    middle: the detector's. alignment: the frames, whose lean and lifts are undone here.
    history: what was done to the views and assumed of them.
    fan_fit: the angles by which a fan's views were made parallel, which fix the mirror; NaN for unusable ones.
    """

    sinograms: np.ndarray
    noise: np.ndarray
    usable: np.ndarray
    centroids: np.ndarray
    radius: float
    offset: float
    pitch: float
    middle: float
    truncation: float
    alignment: Alignment
    history: tuple[object, ...] = ()
    fan_fit: np.ndarray | None = None

    @property
    def centroid_noise(self) -> float:
        """The standard deviation that noise gives the centroids."""
        mass = np.median(self.sinograms[0].sum(1)[self.usable])
        return float(self.noise[0] * np.sqrt(2 * self.radius**3 / 3) / max(mass, self.noise[0]))

    @property
    def noisy(self) -> bool:
        """Whether centring the views on their centroids costs accuracy, as it does below about 17 dB."""
        return self.centroid_noise > NOISY_CENTROID * self.radius

    def to_detector(self, column: float) -> float:
        return self.offset + self.pitch * column

    def from_detector(self, column: float) -> float:
        return (column - self.offset) / self.pitch


def condition(projections: Any, progress: Progress = silent, beam: ConeBeam | None = None) -> Conditioned:
    """From ``(view, column)`` or ``(view, row, column)`` line integrals."""
    if beam is not None:  # the views' sums tell nothing until they are made parallel
        alignment = Alignment.of(projections, beam=beam)
        alignment = replace(alignment, lifts=0 * alignment.lifts)
        return of_frames(alignment.frames, alignment, levelling=False)
    alignment = Alignment.of(projections)
    projections = straightened(projections, alignment.lifts, alignment.whole_tilt(alignment.tilt))
    if (hardening := hardening_in(projections)) is not None:
        projections = hardening(projections)
    return _of_mixes(_row_mixes(projections, progress), alignment, (hardening,) if hardening else ())


def of_frames(frames: Frames, alignment: Alignment, levelling: bool = True) -> Conditioned:
    """From ``frames`` that may differ from the alignment's own."""
    pixels = frames.straight(alignment.still(alignment.lifts))
    views = _of_mixes(_row_mixes(pixels, silent), alignment, (), levelling)
    return replace(views, offset=frames.detector(views.offset), pitch=views.pitch * frames.pitch)


def _of_mixes(
    sinograms: np.ndarray, alignment: Alignment, history: tuple[object, ...], levelling: bool = True
) -> Conditioned:
    width = sinograms.shape[-1]
    scale = np.abs(some_views(sinograms[0])).mean() or 1.0
    sinograms = sinograms * np.float32(np.copysign(1 / scale, np.median(sinograms[0].sum(1))))
    usable = of_usual_mass(sinograms[0], spectral_noise(sinograms[0]))
    sample = some_views(sinograms[0, usable])
    sample_noise = spectral_noise(sample)
    sinograms, offset, pitch = _binned(sinograms, sample, sample_noise)
    noise = np.array([_noise(sinogram[usable]) for sinogram in sinograms])
    noise = np.maximum(noise, np.abs(sample).max() / BEST_SNR + 1e-12)
    centroids, radius = centroids_of(sinograms[0], usable, noise[0])
    middle = ((width - 1) / 2 - offset) / pitch
    views = Conditioned(
        sinograms,
        noise,
        usable,
        centroids,
        radius,
        offset,
        pitch,
        middle,
        truncation(sample, sample_noise),
        alignment,
        history,
    )
    if levelling and (levelled := _of_constant_mass(views)) is not None:
        centroids, radius = centroids_of(levelled[0], usable, noise[0])
        return replace(views, sinograms=levelled, centroids=centroids, radius=radius)
    return views


def safe_reach(sinogram: np.ndarray, centre: float, noise: float) -> float:
    """`reach` with a margin. Thin tips hide under the noise, and cutting them off would bend the angles."""
    relative = noise / max(sinogram.mean(0).max(), noise)
    return float(np.interp(relative, *HIDDEN_TIPS)) * reach(sinogram, centre, noise) + 0.5


def _row_mixes(projections: Any, progress: Progress) -> np.ndarray:
    """The mean row, then the mixes of rows that vary most from view to view."""
    if projections.ndim == 2:
        return np.asarray(projections)[None]
    rows, step = projections.shape[1], rows_per_slab(projections.shape)
    band = np.arange(rows) * min(rows, MOST_BANDS) // rows
    sizes = np.bincount(band)

    def mixed(weights: np.ndarray, views: np.ndarray | slice, start: float) -> np.ndarray:
        """``(mix, view, column)``, slab by slab, since the stack may be on disk."""
        total: Any = 0
        for first in range(0, rows, step):
            progress(Update("Mixing rows", start + first / rows / 2))
            slab = np.asarray(projections[:, first : first + step])[views]
            total += np.tensordot(weights[:, first : first + step].astype(np.float32), slab, (1, 1))
        return total

    banding = (band == np.arange(len(sizes))[:, None]) / np.sqrt(sizes)[:, None]
    sample = mixed(banding, some_views(np.arange(len(projections)), VIEWS_FOR_MIXES), 0).astype(float)
    change = (sample - sample.mean(1, keepdims=True)).reshape(len(sizes), -1)
    mean = np.sqrt(sizes / rows)
    change -= np.outer(mean, mean @ change)
    powers, directions = (part.T[::-1] for part in np.linalg.eigh(change @ change.T))
    directions = directions[powers > 1e-8 * np.square(sample).sum()][: MOST_MIXES - 1]
    return mixed(np.vstack([mean, directions]) @ banding, slice(None), 0.5)


def _noise(sinogram: np.ndarray) -> float:
    """For fine detail the spectrum's top is mostly signal, which the scatter of the views' sums betrays."""
    spectral = spectral_noise(sinogram)
    from_sums = robust_std(sinogram.sum(1)) / np.sqrt(sinogram.shape[1]) * (1 + SIGNIFICANT / np.sqrt(len(sinogram)))
    return float(np.clip(from_sums, min(LEAST_NOISE_SHARE * spectral, quiet_noise(sinogram)), spectral))


def _binned(sinograms: np.ndarray, sample: np.ndarray, noise: float) -> tuple[np.ndarray, float, int]:
    """Whole columns are averaged, so that noise stays white, until the object is narrow enough."""
    mean = np.maximum(sample.mean(0) - SIGNIFICANT * noise / np.sqrt(len(sample)), 1e-9)
    middle = np.average(np.arange(len(mean)), weights=mean)
    extent = reach(sample, middle, noise)
    first, last = (
        max(0, int(middle - CROP * extent - FEWEST_PIXELS)),
        min(len(mean), int(middle + CROP * extent + FEWEST_PIXELS + 1)),
    )
    pitch = int(np.ceil(min(2 * extent, last - first) / MOST_COLUMNS))
    columns = (last - first) // pitch
    first += (last - first) % pitch // 2
    cropped = sinograms[..., first : first + columns * pitch]
    return cropped.reshape(*cropped.shape[:2], columns, pitch).mean(-1), first + (pitch - 1) / 2, pitch


def centroids_of(
    sinogram: np.ndarray, usable: np.ndarray, noise: float, radius: float | None = None
) -> tuple[np.ndarray, float]:
    """Each view's centroid within a ``radius`` that follows it, so that far-off noise and background do not pull."""
    columns = np.arange(sinogram.shape[1], dtype=np.float32)
    weights = np.maximum(
        ndimage.uniform_filter1d(sinogram, BLUR, axis=1) - np.float32(BLURRED_NOISE * noise), np.float32(1e-9)
    )
    centroids = weights @ columns / weights.sum(1)
    if radius is None:
        chosen = some_views(np.flatnonzero(usable))
        around = np.rint(centroids[chosen, None]).astype(int) + np.arange(2 * len(columns) + 1)
        centred = np.take_along_axis(np.pad(sinogram[chosen], ((0, 0), (len(columns),) * 2)), around, 1)
        radius = max(min(safe_reach(centred, len(columns), noise), WIDEST_RADIUS * len(columns)), FEWEST_PIXELS)
    for _ in range(WINDOW_ROUNDS):
        inside = sinogram * np.clip(np.float32(radius + 0.5) - np.abs(columns - centroids[:, None]), 0, 1)
        mass = inside.sum(1)
        least = max(0.5 * np.median(mass[usable]), SIGNIFICANT * noise * np.sqrt(2 * radius))
        centroids = np.clip(centroids + (inside @ columns - mass * centroids) / np.maximum(mass, least), 0, columns[-1])
        centroids = centroids.astype(np.float32)
    return centroids.astype(float), radius


def _of_constant_mass(views: Conditioned) -> np.ndarray | None:
    """Undo a drifting gain, which makes the views' sums differ. None if they do not."""
    sinograms, usable = views.sinograms, views.usable
    mass = sinograms[0].sum(1)
    typical = np.median(mass[usable])
    scatter = views.noise[0] * np.sqrt(sinograms.shape[2])
    if (
        robust_std(mass[usable]) < UNEVEN_MASS * scatter
        or typical < LEAST_MASS * scatter
        or views.truncation > MOST_TRUNCATION
    ):
        return None
    return sinograms * (typical / np.where(usable, mass, typical))[:, None]
