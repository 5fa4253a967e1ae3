"""The two methods of angle inference, step by step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from ..io.checkpoints import Weights
from ..measures.statistics import some_views
from ..measures.support import reach
from ..model.circle import frame_change, full_turn
from ..model.fit import UNKNOWN, AngleFit
from ..model.verdict import Trouble, Verdict
from ..runtime.devices import named_gpu
from ..runtime.progress import Progress, Update, portion
from .conditioning import Conditioned
from .distributions import equally_likely, peaks, sampled_offsets, uncertainties
from .estimate import FIT_VIEWS, Estimate, Problem
from .joint.moments import around_centroids
from .joint.order import plainly_in_order
from .judging import judge
from .scale import FEW_VIEWS
from .stages import FINISHING, STAGES
from .starts.candidates import disagreement

if TYPE_CHECKING:
    from .pair.transformer import AngleEstimator

CPU_PAIRS = 1000  # what the default method spends on the network where there is no GPU
STARTING_REFERENCES, REFERENCES = 8, 16  # for a start of the joint fit, and for the network alone
AGREEMENT = 3.0  # degrees of `disagreement` within which the network's angles share the joint fit's verdict
FAR_FROM_MIDDLE, FAR_FROM_AXIS = 1.35, 2.5  # object radii; in a wider frame the network sees too small an object
NETWORK_SHARE, CHECK_SHARE = 0.1, 0.2  # of the progress bar, in the two methods


def fit_jointly(
    views: Conditioned,
    centre: float | None,
    ordered: bool | None,
    starts: Sequence[np.ndarray],
    seed: int,
    progress: Progress,
    rough: bool = False,
) -> AngleFit:
    """``centre`` is a detector column. ``starts`` are ``(view,)`` degrees, NaN for views they do not place.

    rough: the angles need be right only to a degree or two, and the verdict does not matter.
    """
    # The matrices are small: threads pay between starts, not inside a product.
    with threadpool_limits(1, "blas"):
        axis, usable = None if centre is None else views.from_detector(centre), np.flatnonzero(views.usable)
        moments = around_centroids(views, axis)
        if ordered is None and (ordered := plainly_in_order(moments.of_views(usable))):
            note = "The views are plainly in the order of acquisition, so that order was used as a prior."
            views = replace(views, history=(*views.history, note))
        fitted = some_views(usable if ordered else np.random.default_rng(seed).permutation(usable), FIT_VIEWS)
        estimate, done = Estimate(Problem(views, axis, bool(ordered), starts, seed, fitted), moments), 0.0
        for stage, until in STAGES.items():
            if not (rough and stage in FINISHING):
                estimate, done = stage(estimate, portion(progress, done, until)), until
        return judge(estimate)


def joint_method(
    views: Conditioned,
    centre: float | None,
    ordered: bool | None,
    weights: Weights,
    device: str | None,
    seed: int,
    progress: Progress,
) -> AngleFit:
    """A network of the user's own starts the joint fit, among other starts. The shipped one would add nothing."""
    if weights is None or views.alignment.fan:  # it knows only parallel beams
        named_gpu(device)  # one that is missing is an error, needed or not
        return fit_jointly(views, centre, ordered, [], seed, progress)
    from .guided import guided
    from .pair import pae

    network, rng = pae.load_estimator(weights, device), np.random.default_rng(seed)
    seen, first, known = np.flatnonzero(views.usable), np.full(len(views.usable), np.nan), None
    if network.compass is not None:
        bearings = _bearings(network, views, seen, centre)
        first[seen], known = peaks(bearings)[0], guided(views, bearings, centre)
    else:
        if network.device.type == "cpu":
            seen = np.sort(rng.permutation(seen)[: CPU_PAIRS // STARTING_REFERENCES])
        first[seen] = pae.from_many_references(
            network, _framed(views, seen, centre), STARTING_REFERENCES, rng, portion(progress, 0, NETWORK_SHARE)
        ).angles
    progress(Update("The network's first estimate", NETWORK_SHARE, first.copy()))
    if known is not None and known.reliable and len(seen) < FEW_VIEWS:  # so few views could add nothing
        fit = known
    else:
        fit = fit_jointly(views, centre, ordered, [first], seed, portion(progress, NETWORK_SHARE, 1))
        fit = fit if fit.reliable or known is None else known
    sign, offset = frame_change(first[seen], fit.angles[seen])
    return replace(fit, pae_angles=full_turn(sign * first + offset))


def pae_method(
    views: Conditioned,
    centre: float | None,
    ordered: bool | None,
    reference: int | None,
    weights: Weights,
    device: str | None,
    seed: int,
    progress: Progress,
) -> AngleFit:
    """The angles are the network's alone. It cannot find the axis or judge itself, so a joint fit does both."""
    from .pair import pae

    network, checking = pae.load_estimator(weights, device), portion(progress, 0, CHECK_SHARE, previews=False)
    check = joint_method(views, centre, ordered, weights if network.compass else None, device, seed, checking)
    inliers, progress = check.inliers, portion(progress, CHECK_SHARE, 1)
    if reference is not None and not inliers[reference]:
        raise ValueError(f"reference={reference} is a blank, saturated or foreign view; choose another.")
    framed = _framed(
        views, np.arange(len(inliers)), check.centre if check.reliable else centre, check.shifts * check.reliable
    )
    if reference is None and network.compass is not None:
        bearings = np.full((len(inliers), pae.TURN), 1 / pae.TURN, np.float32)
        bearings[inliers] = _bearings(network, views, np.flatnonzero(inliers), centre)
        angles = peaks(bearings)[0]
        estimate = pae.Beliefs(angles, sampled_offsets(bearings, angles))
    elif reference is None:
        estimate = pae.from_many_references(
            network, framed, REFERENCES, np.random.default_rng(seed), progress, np.flatnonzero(inliers)
        )
    else:
        estimate = pae.from_one_reference(network, framed, reference, progress)
    angles = full_turn(estimate.angles - estimate.angles[inliers.argmax() if reference is None else reference])
    apart = disagreement(angles[inliers], check.angles[inliers])
    astray = check.reliable and apart > AGREEMENT
    return replace(
        check,
        angles=angles,
        uncertainty=np.where(inliers, np.maximum(uncertainties(estimate.offsets), apart * check.reliable), UNKNOWN),
        verdict=Verdict.against(Trouble.NETWORK_ASTRAY, degrees=apart) if astray else check.verdict,
        distributions=equally_likely(estimate.offsets),
        pae_angles=angles,
    )


def _bearings(network: AngleEstimator, views: Conditioned, chosen: np.ndarray, centre: float | None) -> np.ndarray:
    from .pair import pae

    centroids, axis = views.centroids[chosen], views.middle if centre is None else views.from_detector(centre)
    framed = pae.framed(views.sinograms[0, chosen], centroids, views.radius)
    return pae.bearings(network, framed, (centroids - axis) / (pae.FRAME * views.radius))


def _framed(
    views: Conditioned, chosen: np.ndarray, centre: float | None, shifts: np.ndarray | float = 0.0
) -> np.ndarray:
    """Views for the network: about the axis, or about their centroids if the axis seems far from the object."""
    from .pair import pae

    sinogram = views.sinograms[0]
    axis = views.middle if centre is None else views.from_detector(centre)
    radius = reach(sinogram[some_views(np.flatnonzero(views.usable))], axis, views.noise[0])
    if radius > (FAR_FROM_MIDDLE if centre is None else FAR_FROM_AXIS) * views.radius:
        return pae.framed(sinogram[chosen], views.centroids[chosen], views.radius)
    return pae.framed(sinogram[chosen], axis + np.asarray(shifts) / views.pitch, radius)
