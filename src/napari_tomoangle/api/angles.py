"""Finding angles, and the policy on doubtful ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..io.checkpoints import Weights
from ..model.beam import ConeBeam
from ..model.fit import AngleFit, DoubtfulAngles
from ..model.scan import Scan
from ..runtime.checks import check_choice, check_count, check_range
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, portion, silent
from .parts import fit_part
from .scans import prepare_scan


@gpu_memory_errors()
def infer_angles(
    data: Any,
    method: str = "joint",
    centre: float | None = None,
    ordered: bool | None = None,
    *,
    part: Any = None,
    beam: ConeBeam | None = None,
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
    part: an image of the object in the detector's pixels, several, or their files. The angles are then absolute, in the
        frame of the first image, and one view is enough.
    beam: for rays from a point; by default a `Scan`'s own, or else parallel.
    reference: for "pae", the one view that all others are compared with, and that gets the angle 0.
    weights: a PAE checkpoint: for "pae" in place of the shipped one; for "joint" as evidence beside the views' own.
    device: where the network runs; by default a GPU, if there is one.
    seed: of the search. progress: see `Update`.
    """
    from ..angles.conditioning import FEWEST_VIEWS, condition
    from ..angles.inference import joint_method, pae_method

    check_choice("method", method, ("joint", "pae"))
    one_view = part is not None and not isinstance(data, Scan) and np.ndim(data) == 1
    scan = prepare_scan(np.atleast_2d(data) if one_view else data, beam=beam)
    if method == "pae" and scan.beam is not None:
        raise ValueError("The pair network knows only parallel beams. Use the joint method for a fan or a cone.")
    centre, seed = checked_centre(centre, scan), check_count("seed", seed, 0)
    if reference is not None:
        check_count("reference", reference, 0, scan.views - 1)
        if method != "pae":
            raise ValueError(f"reference={reference} goes with method='pae'; the joint method needs none.")
    if part is not None:
        if method == "pae":
            raise ValueError("part= goes with the joint method; the pair network knows nothing of a drawing.")
        return fit_part(scan, part, centre, ordered, seed, progress)
    if scan.views < FEWEST_VIEWS:
        raise ValueError(
            f"Too few views: inferring angles takes at least {FEWEST_VIEWS}, and there are {scan.views}. "
            "With a drawing of the object (part=, --part), one is enough."
        )
    views, progress = condition(scan.projections, portion(progress, 0, 0.05), scan.beam), portion(progress, 0.05, 1)
    if views.usable.sum() < FEWEST_VIEWS:
        raise ValueError(f"Too few views show an object: all but {views.usable.sum()} are blank or unlike the rest.")
    if method == "joint":
        fit = joint_method(views, centre, ordered, weights, device, seed, progress)
    else:
        fit = pae_method(views, centre, ordered, reference, weights, device, seed, progress)
    return replace(fit, notes=scan.notes + fit.notes, beam=scan.beam)


def with_angles(
    scan: Scan,
    trusted: bool = False,
    centre: float | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Scan:
    """The scan with its own angles, or else inferred ones. Unless ``trusted``, a bad verdict is an error."""
    if scan.angles is None:
        fit = infer_angles(scan, centre=centre, device=device, seed=seed, progress=progress)
        scan = scan.with_fit(fit).noting(*fit.notes[len(scan.history) :], f"The angles were inferred. {fit.verdict}")
    if scan.fit is not None and not scan.fit.reliable and not trusted:
        raise DoubtfulAngles(scan.fit)
    return scan


def checked_centre(centre: float | None, scan: Scan) -> float | None:
    return None if centre is None else check_range("centre", centre, 0, scan.width - 1)
