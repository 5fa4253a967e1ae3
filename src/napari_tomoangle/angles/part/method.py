"""From views of a known part to a fit in its drawing's frame, with a verdict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.special import logsumexp, softmax

from ...measures.noise import spectral_noise
from ...measures.statistics import some_views
from ...measures.support import of_usual_mass, truncation
from ...model.circle import HALF_TURN, frame_change, wrapped
from ...model.fit import AngleFit
from ...model.verdict import Trouble, Verdict
from ...runtime.progress import Progress, Update
from ..distributions import NEAR, equally_likely, peaks, sampled_offsets, uncertainties
from ..joint.centroids import axis_and_shifts
from .equivalents import equivalents
from .family import Family
from .likelihood import Profiles, alone, as_stranger
from .together import Together

SHAPING_VIEWS, CHUNK = 12, 256  # views that settle the part's bends and place; and those that are then placed at once
LEAST_LEAD, LEAD_PER_VIEW = 3.0, 2.0  # log evidence over a stranger
MOST_MISS, STRAY_MISS, MOST_STRAYS = 1.6, 4.0, 0.2  # variances, of the usual view and of one that is no such part's
MOST_AMBIGUITY, MOST_ERROR, MOST_TRUNCATION = 0.05, 5.0, 0.15
MARGIN = 1.3  # a few views cannot tell how far a part is bent, which leaves their posteriors too narrow by about this
RIVAL_BLUR, FAINT_RIVAL = 2.0, 0.01  # degrees; and a probability


def part_method(sinogram: np.ndarray, family: Family, centre: float | None, progress: Progress) -> AngleFit:
    sinogram = sinogram * np.float32(np.copysign(1, np.median(sinogram.sum(1))))
    noise, width = spectral_noise(sinogram), sinogram.shape[1]
    usable = np.flatnonzero(of_usual_mass(sinogram, noise))
    if not len(usable):
        raise ValueError("No view shows an object: all are blank.")
    profiles = Profiles.of(sinogram[usable], noise, family)
    angles, probabilities, misses, lead = _placed(profiles, family, width, centre, progress)
    offsets, inliers = sampled_offsets(probabilities, angles), misses < STRAY_MISS
    offsets[np.abs(offsets) <= NEAR] *= MARGIN
    uncertainty = uncertainties(offsets)
    doubts = (probabilities * (np.abs(wrapped(np.arange(2 * HALF_TURN) - angles[:, None])) > NEAR)).sum(1)
    if truncation(sinogram[usable], noise) > MOST_TRUNCATION:
        verdict = Verdict.against(Trouble.TRUNCATED)
    elif lead < LEAST_LEAD or np.median(misses) > MOST_MISS or 1 - inliers.mean() > MOST_STRAYS:
        verdict = Verdict.against(Trouble.STRANGER)
    elif np.quantile(doubts[inliers], 0.95) > MOST_AMBIGUITY or np.median(uncertainty) > MOST_ERROR:
        view = int((doubts > min(MOST_AMBIGUITY, doubts.max() / 2)).argmax())
        verdict = Verdict.against(Trouble.EQUIVALENT, view=usable[view], angles=equivalents(probabilities[view]))
    else:
        verdict = Verdict.of_part(int(inliers.sum()))
    inliers |= not verdict.reliable
    strays = np.count_nonzero(~inliers)
    notes = (f"{strays} of {len(sinogram)} views are not of this part, and are left out.",) if strays else ()
    axis, shifts = axis_and_shifts(profiles.centroids, profiles.jitter, angles, inliers, width, centre)
    fit = AngleFit(angles, uncertainty, inliers, axis, shifts, verdict, notes, equally_likely(offsets))
    return fit.among(usable, np.zeros(len(sinogram)))


def in_drawings_frame(free: AngleFit, known: AngleFit) -> AngleFit:
    """A reliable ``free`` fit, which knows the angles between views better, turned as the part's own fit says."""
    both = free.inliers & known.inliers
    sign, offset = frame_change(free.angles[both], known.angles[both])
    turned = free.turned(offset, sign < 0)
    common = float(np.median(known.uncertainty[both]))
    return replace(turned, uncertainty=np.hypot(free.uncertainty, common), verdict=known.verdict)


def _placed(
    profiles: Profiles, family: Family, width: int, centre: float | None, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The views' angles, ``(view, degree)`` probabilities and mean squared misses; and the lead over a stranger."""
    shaping = some_views(np.arange(len(profiles.values)), SHAPING_VIEWS)
    each, squares = alone(profiles.of_views(shaping), family)
    if (fitting := squares.min((1, 2)) < STRAY_MISS * family.orders).mean() > 0.5:  # strays would bend the part
        shaping, each = shaping[fitting], each[fitting]
    some = profiles.of_views(shaping)
    evidence = (logsumexp(each, 2) - np.log(2 * HALF_TURN)).sum(0) + family.priors
    lead = logsumexp(evidence) - as_stranger(some, family) - LEAD_PER_VIEW * len(shaping)
    single = logsumexp(each + family.priors[:, None], 1)
    if len(profiles.values) == 1:
        angles, squares = peaks(probabilities := softmax(single, 1))[0], squares.min(1)
    else:
        variant = int(evidence.argmax())
        together = Together(family.variants[variant], some, width, centre)
        likelihoods, squares = _shared(together, each[:, variant], profiles, shaping, progress)
        angles = peaks(probabilities := softmax(likelihoods, 1))[0]
        probabilities = sum(_with_rivals(probabilities, single, angles[shaping]), 0 * probabilities)
    nearest = (angles.astype(int)[:, None] + [0, 1]) % squares.shape[1]
    return angles, probabilities, np.take_along_axis(squares, nearest, 1).min(1) / family.orders, lead


def _shared(
    together: Together, first: np.ndarray, profiles: Profiles, shaping: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """``(view, degree)`` log likelihoods and squared misses, of each view by the others."""
    own, prediction = together.solved(first, lambda: progress(Update("Fitting the part's shape", 0.3)))
    found = np.empty((2, len(profiles.values), first.shape[1]), np.float32)
    for start in range(0, found.shape[1], CHUNK):
        progress(Update("Placing the views", 0.5 + 0.5 * start / found.shape[1]))
        chunk = slice(start, start + CHUNK)
        found[:, chunk] = prediction.likelihoods(profiles.of_views(chunk))[:2]
    found[:, shaping] = own
    return found[0], found[1]


def _with_rivals(probabilities: np.ndarray, single: np.ndarray, angles: np.ndarray) -> Iterator[np.ndarray]:
    """Terms that add up to the probabilities, if all views may also be turned or mirrored together.

    Views that agree on the part's bends are sure of each other, however symmetric its drawing is.
    """
    turn = np.arange(2 * HALF_TURN)
    logs = np.log(ndimage.gaussian_filter1d(softmax(single.astype(float), 1), RIVAL_BLUR, mode="wrap") + 1e-12)
    moved = np.rint(np.multiply.outer([1, -1], angles)[..., None] + turn).astype(int) % len(turn)
    # The views err together, so they count for less than their number.
    scores = logs[np.arange(len(angles))[:, None], moved].sum(1) / np.sqrt(len(angles))
    tops = scores == ndimage.maximum_filter1d(scores, 2 * NEAR + 1, mode="wrap")
    far = np.median(np.abs(wrapped(moved - angles[:, None])), 1) > NEAR
    weights = np.exp(scores - scores[~far].max()) * (tops & far)
    weights[0, 0] = 1
    weights *= weights > FAINT_RIVAL
    for mirror, offset in np.argwhere(weights):
        yield probabilities[:, (1 - 2 * mirror) * (turn - offset) % len(turn)] * weights[mirror, offset] / weights.sum()
