"""The two methods of angle inference, step by step."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..fit import AngleFit, full_turn
from ..measures import reach, some_views
from ..metrics import alignment
from ..progress import Progress, Update, portion
from . import pae
from .distributions import equally_likely, uncertainties
from .joint import fit_jointly
from .search import disagreement
from .views import Views

CPU_PAIRS = 1000  # what the default method spends on the network where there is no GPU
STARTING_REFERENCES = 8
REFERENCES = 16
AGREEMENT = 3.0  # degrees


def joint_method(
    views: Views,
    centre: float | None,
    ordered: bool | None,
    weights: str | Path | None,
    device: str | None,
    seed: int,
    progress: Progress,
) -> AngleFit:
    """The network's estimate of as many views as its budget allows starts the joint fit, among other starts."""
    network, rng = pae.load_estimator(weights, device), np.random.default_rng(seed)
    seen = np.flatnonzero(views.usable)
    if network.device.type == "cpu":
        seen = np.sort(rng.permutation(seen)[: CPU_PAIRS // STARTING_REFERENCES])
    first = np.full(len(views.usable), np.nan)
    framed = _framed(views, seen, centre)
    first[seen] = pae.from_many_references(network, framed, STARTING_REFERENCES, rng, portion(progress, 0, 0.1)).angles
    progress(Update("The network's first estimate", 0.1, first.copy()))
    fit = fit_jointly(views, centre, ordered, [first], seed, portion(progress, 0.1, 1))
    sign, offset = alignment(first[seen], fit.angles[seen])
    return replace(fit, pae_angles=full_turn(sign * first + offset))


def pae_method(
    views: Views,
    centre: float | None,
    ordered: bool | None,
    reference: int | None,
    weights: str | Path | None,
    device: str | None,
    seed: int,
    progress: Progress,
) -> AngleFit:
    """The angles are the network's alone. It cannot find the axis or judge itself, so a joint fit does both."""
    network = pae.load_estimator(weights, device)
    check = fit_jointly(views, centre, ordered, [], seed, portion(progress, 0, 0.2, previews=False))
    inliers, progress = check.inliers, portion(progress, 0.2, 1)
    if reference is not None and not inliers[reference]:
        raise ValueError(f"reference={reference} is a blank, saturated or foreign view; choose another.")
    framed = _framed(
        views, np.arange(len(inliers)), check.centre if check.reliable else centre, check.shifts * check.reliable
    )
    if reference is None:
        estimate = pae.from_many_references(
            network, framed, REFERENCES, np.random.default_rng(seed), progress, np.flatnonzero(inliers)
        )
    else:
        estimate = pae.from_one_reference(network, framed, reference, progress)
    angles = full_turn(estimate.angles - estimate.angles[inliers.argmax() if reference is None else reference])
    apart = disagreement(angles[inliers], check.angles[inliers])
    reason = check.reason
    if check.reliable and apart > AGREEMENT:
        reason = (
            f"The network alone is about {apart:.0f}° from the angles that make the views consistent. "
            "Use the joint method, or fine-tune the network on objects of this kind."
        )
    return replace(
        check,
        angles=angles,
        uncertainty=np.where(inliers, np.maximum(uncertainties(estimate.offsets), apart * check.reliable), 90.0),
        reliable=check.reliable and apart <= AGREEMENT,
        reason=reason,
        distributions=equally_likely(estimate.offsets),
        pae_angles=angles,
    )


def _framed(views: Views, chosen: np.ndarray, centre: float | None, shifts: np.ndarray | float = 0.0) -> np.ndarray:
    """Views for the network: about the axis, or about their centroids if the axis seems far from the object."""
    sinogram = views.sinograms[0]
    axis = views.middle if centre is None else views.from_detector(centre)
    radius = reach(sinogram[some_views(np.flatnonzero(views.usable))], axis, views.noise[0])
    if radius > (1.35 if centre is None else 2.5) * views.radius:
        return pae.framed(sinogram[chosen], views.centroids[chosen], views.radius)
    return pae.framed(sinogram[chosen], axis + np.asarray(shifts) / views.pitch, radius)
