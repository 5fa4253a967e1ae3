"""The public functions: checks, defaults, and the steps in order.

``data`` is a `Scan` or an array, ``(view, column)`` or ``(view, row, column)``. Angles are degrees.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .axis import estimate_centre, spans_half_turn
from .checks import check_choice, check_count, check_range
from .fit import AngleFit, DoubtfulAngles
from .images import as_mask, square
from .io.limits import LONGEST_SIDE, check_header
from .io.preparation import Angles, prepare_scan
from .io.units import in_degrees
from .measures import showing_object
from .progress import Progress, portion, silent
from .radon import Geometry, Projector, diagonal
from .reconstruction.volume import METHODS as RECONSTRUCTIONS
from .reconstruction.volume import Reconstruction, Solver, fullest_row, solve
from .scan import Scan
from .selection.choice import METHODS as SELECTIONS
from .selection.choice import Choice, Comparison
from .selection.subject import Subject
from .simulation import add_noise

if TYPE_CHECKING:
    from .angles.pae import Restoration

FEWEST_VIEWS_TO_INFER = 6
MOST_CHOSEN = 180
Weights = str | Path | None


def infer_angles(
    data: Any,
    method: str = "joint",
    centre: float | None = None,
    ordered: bool | None = None,
    *,
    reference: int | None = None,
    weights: Weights = None,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> AngleFit:
    """Each view's angle from the projections alone; a scan's own angles are not looked at.

    method: "joint" fits all views together; "pae" is the pair network alone.
    centre: the detector column of the axis; None estimates it.
    ordered: whether the views are in the order of acquisition; None detects.
    reference: for "pae", the one view that all others are compared with, and that gets the angle 0.
    """
    from .angles.inference import joint_method, pae_method
    from .angles.views import condition

    check_choice("method", method, ("joint", "pae"))
    scan = prepare_scan(data)
    centre, seed = _checked_centre(centre, scan), check_count("seed", seed, 0)
    if reference is not None:
        check_count("reference", reference, 0, scan.views - 1)
        if method != "pae":
            raise ValueError(f"reference={reference} goes with method='pae'; the joint method needs none.")
    if scan.views < FEWEST_VIEWS_TO_INFER:
        raise ValueError(
            f"Too few views: inferring angles takes at least {FEWEST_VIEWS_TO_INFER}, and there are {scan.views}."
        )
    views, progress = condition(scan.projections, portion(progress, 0, 0.05)), portion(progress, 0.05, 1)
    if views.usable.sum() < FEWEST_VIEWS_TO_INFER:
        raise ValueError(f"Too few views show an object: all but {views.usable.sum()} are blank or unlike the rest.")
    if method == "joint":
        fit = joint_method(views, centre, ordered, weights, device, seed, progress)
    else:
        fit = pae_method(views, centre, ordered, reference, weights, device, seed, progress)
    return replace(fit, notes=scan.notes + fit.notes)


def reconstruct(
    data: Any,
    angles: Angles = None,
    method: str = "sart",
    binary: bool = False,
    centre: float | None = None,
    size: int | None = None,
    sweeps: int | None = None,
    *,
    level: float | None = None,
    angle_unit: str | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Any:
    """The ``(size, size)`` slice or ``(row, size, size)`` volume: float32, or bool if ``binary``; lazy if ``data`` is.

    angles: degrees, an `AngleFit` or an angle file. None takes the scan's own, or else infers them, and raises
        `DoubtfulAngles` if that fails.
    method: "sart", "fbp", "inr", or "plain-sart" (unregularised and clipped to [0, level]).
    centre: the detector column of the axis; None takes the fit's, or estimates it.
    size: defaults to the detector's width. sweeps: SART's sweeps or the INR's steps; None suits the data.
    level: the material's value per pixel, for ``binary``; None estimates it.
    """
    scan = prepare_scan(data, angles, angle_unit=angle_unit)
    found = reconstruct_in_detail(
        scan,
        method,
        binary,
        centre,
        size,
        sweeps,
        level=level,
        trusted=angles is not None,
        device=device,
        seed=seed,
        progress=progress,
    )
    return found.result()


def reconstruct_in_detail(
    scan: Scan,
    method: str = "sart",
    binary: bool = False,
    centre: float | None = None,
    size: int | None = None,
    sweeps: int | None = None,
    *,
    level: float | None = None,
    trusted: bool = False,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Reconstruction:
    """`reconstruct` for a prepared scan, giving also the axis and the image before its threshold.

    trusted: accept the scan's fit whatever its verdict.
    """
    check_choice("method", method, RECONSTRUCTIONS)
    size = scan.width if size is None else check_count("size", size, 2, LONGEST_SIDE)
    sweeps = None if sweeps is None else check_count("sweeps", sweeps)
    level = None if level is None else check_range("level", level, 1e-30)
    centre = _checked_centre(centre, scan)
    if scan.angles is None:
        fit = infer_angles(
            scan, centre=centre, device=device, seed=seed, progress=portion(progress, 0, 0.5, previews=False)
        )
        scan, progress = replace(scan, angles=fit.angles, fit=fit), portion(progress, 0.5, 1)
    if scan.fit is not None and not scan.fit.reliable and not trusted:
        raise DoubtfulAngles(scan.fit)
    geometry, usable = _geometry(scan, fullest_row(scan.projections), centre, size)
    scan = scan if len(usable) == scan.views else scan.of_views(usable)
    solver = Solver(
        method,
        geometry.subset(usable),
        scan.fit.spread() if scan.fit else None,
        binary,
        level,
        sweeps,
        device,
        check_count("seed", seed, 0),
    )
    return solve(solver, scan.projections, progress)


def select_projections(
    data: Any,
    count: int,
    angles: Angles = None,
    method: str = "cnn",
    centre: float | None = None,
    blueprint: bool = False,
    *,
    angle_unit: str | None = None,
    weights: Weights = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Choice:
    """The ``count`` views from which a binary object reconstructs best.

    method: "cnn" (no reconstruction), "search" (forward selection, then swaps) or "equiangular".
    angles: as for `reconstruct`; None takes the scan's own, or an even half turn if the data agrees.
    blueprint: ``data`` is an image of the object, and the choice is among ``angles`` (default 0°, 1°, ... 179°).
    """
    check_choice("method", method, SELECTIONS)
    return _subject(data, count, angles, angle_unit, centre, blueprint).choose(method, count, weights, device, progress)


def compare_selections(
    data: Any,
    count: int,
    angles: Angles = None,
    centre: float | None = None,
    blueprint: bool = False,
    *,
    angle_unit: str | None = None,
    weights: Weights = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """All three methods of `select_projections`, with their RME against the blueprint or the thresholded full scan."""
    return _subject(data, count, angles, angle_unit, centre, blueprint).compare(count, weights, device, progress)


def project(image: Any, angles: Any, width: int | None = None, *, centre: float | None = None) -> np.ndarray:
    """The ``(view, column)`` sinogram of an image, or the ``(view, row, column)`` stack of a volume.

    width: defaults to the image's diagonal, rounded up. centre: the axis column; defaults to the middle.
    """
    image = np.asarray(image)
    padded, offset = square(image)
    angles = in_degrees(angles.angles if isinstance(angles, AngleFit) else angles, "degrees")
    width = diagonal(*image.shape[-2:]) if width is None else check_count("width", width, 1, LONGEST_SIDE)
    check_header((len(angles), *image.shape[:-2], width), np.float32, in_memory=True)
    middle = (width - 1) / 2 if centre is None else check_range("centre", centre)
    centres = middle + offset[0] * np.cos(np.deg2rad(angles)) + offset[1] * np.sin(np.deg2rad(angles))
    return np.ascontiguousarray(
        np.moveaxis(Projector(Geometry(angles, padded.shape[-1], width, centres))(padded), -2, 0)
    )


def simulate(
    image: Any,
    views: int = 1000,
    span: float = 360.0,
    snr: float | None = None,
    *,
    shuffled: bool = True,
    width: int | None = None,
    seed: int = 0,
) -> Scan:
    """A scan of ``image`` over ``span`` degrees, at random angles or (not ``shuffled``) in even steps.

    snr: in dB; None adds no noise. width: by default the image's, if the object fits in that, else its diagonal.
    """
    rng = np.random.default_rng(check_count("seed", seed, 0))
    views, span = check_count("views", views, 2), check_range("span", span, 1e-3)
    angles = rng.uniform(0, span, views) if shuffled else np.arange(views) * span / views
    padded = square(np.asarray(image))[0]
    side = padded.shape[-1]
    outside = np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) > side / 2
    clean = project(image, angles, side if width is None and not padded[..., outside].any() else width)
    return Scan(add_noise(clean, None if snr is None else check_range("snr", snr), rng), angles, prepared=True)


def pair_probabilities(
    references: Any, targets: Any, *, weights: Weights = None, device: str | None = None, progress: Progress = silent
) -> np.ndarray:
    """PAE: ``(pair, bin)`` the probability of each |Δθ|, in bins evenly over 0..180° inclusive.

    references, targets: ``(pair, column)``, or one ``(column,)`` view for all pairs; the axis at the middle.
    """
    from .angles import pae

    references, targets = _checked_pairs(references, targets)
    return pae.probabilities(pae.load_estimator(weights, device), references, targets, progress)


def restore_view(
    reference: Any, target: Any, mask_ratio: float = 0.75, *, weights: Weights = None, seed: int = 0
) -> "Restoration":
    """MPM: hide a share of the ``(column,)`` target's patches, and restore it with the reference's help."""
    from .angles import pae
    from .angles.transformer import MaskedProjectionModel
    from .devices import choose_device

    references, targets = _checked_pairs(reference, target)
    if len(targets) != 1:
        raise ValueError(f"restore_view takes one reference and one target, not {len(targets)}.")
    network = MaskedProjectionModel.for_inference(weights, choose_device("cpu"))
    return pae.restore(network, references[0], targets[0], check_range("mask_ratio", mask_ratio, 0, 1), seed)


def _checked_pairs(references: Any, targets: Any) -> list[np.ndarray]:
    sides = [np.atleast_2d(side) for side in (references, targets)]
    for name, side in zip(("references", "targets"), sides, strict=True):
        if side.ndim != 2 or side.dtype.kind not in "biuf" or not side.size or side.shape[1] < 2:
            raise ValueError(f"{name} must be numbers of shape (pair, column), not {side.dtype} of shape {side.shape}.")
        if not np.isfinite(side).all():
            raise ValueError(f"{name} hold NaN or infinite values.")
    if sides[0].shape[1] != sides[1].shape[1] or len({len(side) for side in sides} - {1}) > 1:
        raise ValueError(f"references of shape {sides[0].shape} do not pair with targets of shape {sides[1].shape}.")
    shape = np.broadcast_shapes(*(side.shape for side in sides))
    return [
        side if side.shape == shape else np.broadcast_to(side, shape)
        for side in (side.astype(np.float32, copy=False) for side in sides)
    ]


def _checked_centre(centre: float | None, scan: Scan) -> float | None:
    return None if centre is None else check_range("centre", centre, 0, scan.width - 1)


def _geometry(scan: Scan, sinogram: np.ndarray, centre: float | None, size: int) -> tuple[Geometry, np.ndarray]:
    """The geometry of all views of a scan with angles, and the indices of those that show the object."""
    assert scan.angles is not None
    usable = np.flatnonzero(showing_object(sinogram) if scan.fit is None else scan.fit.inliers)
    if not len(usable):
        raise ValueError("No view shows an object: each is constant, or marked as an outlier.")
    if centre is None:
        centre = estimate_centre(sinogram[usable], scan.angles[usable]) if scan.fit is None else scan.fit.centre
    return Geometry(scan.angles, size, scan.width, centre + (0 if scan.fit is None else scan.fit.shifts)), usable


def _subject(
    data: Any, count: int, angles: Angles, angle_unit: str | None, centre: float | None, blueprint: bool
) -> Subject:
    mask = None
    if blueprint:
        mask = as_mask(data)
        if isinstance(angles, str | Path):
            from .io.angle_files import read_angles

            angles, angle_unit = read_angles(angles, angle_unit), "degrees"
        degrees = in_degrees(np.arange(180) if angles is None else getattr(angles, "angles", angles), angle_unit)
        geometry = Geometry(degrees, len(mask), diagonal(*mask.shape))
        subject = Subject(Projector(geometry)(mask), geometry, np.arange(len(degrees)), mask)
    else:
        scan = prepare_scan(data, angles, angle_unit=angle_unit)
        if angles is None and scan.fit is not None and not scan.fit.reliable:
            raise DoubtfulAngles(scan.fit)
        sinogram = fullest_row(scan.projections)
        if scan.angles is None:
            if not spans_half_turn(sinogram):
                raise ValueError(
                    "The views' angles are needed, and the data does not look like an even half turn. Give them with "
                    "angles= (--angles), find them with infer_angles (tomoangle angles), or, if this is an image of "
                    "the object, say blueprint=True (--blueprint)."
                )
            scan = replace(scan, angles=np.arange(scan.views) * 180 / scan.views)
        subject = Subject(sinogram, *_geometry(scan, sinogram, _checked_centre(centre, scan), scan.width))
    check_count("count", count, 2, min(MOST_CHOSEN, len(subject.usable)))
    return subject
