"""Reconstruction, from the checks of its arguments to the solver."""

from dataclasses import replace
from typing import Any

from ..measures.rows import liveliest_row
from ..model.beam import ConeBeam
from ..model.limits import LONGEST_SIDE
from ..model.scan import Scan
from ..reconstruction.volume import METHODS as RECONSTRUCTIONS
from ..reconstruction.volume import Reconstruction, method_for, solve
from ..runtime.checks import check_choice, check_count, check_range
from ..runtime.devices import gpu_memory_errors
from ..runtime.progress import Progress, portion, silent
from ..runtime.slabs import streamed
from .alignment import checked
from .angles import checked_centre, with_angles
from .guesses import new_notes, tell
from .scans import Angles, prepare_scan


def reconstruct(
    data: Any,
    angles: Angles = None,
    method: str = "auto",
    binary: bool = False,
    centre: float | None = None,
    size: int | None = None,
    sweeps: int | None = None,
    *,
    beam: ConeBeam | None = None,
    align: bool | None = None,
    level: float | None = None,
    unharden: bool = True,
    angle_unit: str | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Any:
    """The ``(size, size)`` slice or ``(row, size, size)`` volume: float32, or bool if ``binary``; lazy if ``data`` is.

    angles: degrees, an `AngleFit` or an angle file. None takes the scan's own, or else infers them, and raises
        `DoubtfulAngles` if that fails.
    method: "auto" (SART, or where the views allow a faster solver of the same problem), "sart",
        "fbp" (FDK for cones), "inr" (not for cones), or "plain-sart" (unregularised and clipped to [0, level]).
    centre: the detector column of the axis; None takes the fit's, or estimates it.
    binary: the object is of one material; gives its mask.
    size: defaults to the detector's width, or to the whole field where an axis near the edge has widened it.
    sweeps: SART's sweeps, which make "auto" SART, or the INR's steps; None suits the data.
    beam: for rays from a point; by default a `Scan`'s own or a fit's, or else parallel.
    align: None corrects known angles, drift and a leaning axis where the views clearly call for it, and raises
        `DoubtfulAngles` if they contradict the angles. True always aligns; False believes the angles,
        and a fan's sense of turning.
    level: the material's value per pixel, for ``binary``; None estimates it.
    unharden: undo beam hardening where the views' sums show it.
    angle_unit: "degrees" or "radians", where it is in doubt.
    device: "cpu", "cuda" or "mps"; by default only networks take a GPU. seed: of inference and the INR.
    progress: see `Update`.

    Whatever is guessed here about ``data``, and is not in its notes already, comes as a `GuessWarning`.
    """
    scan = prepare_scan(data, angles, beam=beam, angle_unit=angle_unit)
    found = reconstruct_in_detail(
        scan,
        method,
        binary,
        centre,
        size,
        sweeps,
        align=align,
        level=level,
        unharden=unharden,
        trusted=angles is not None,
        device=device,
        seed=seed,
        progress=progress,
    )
    tell(new_notes(data, scan) + found.notes)
    return found.result()


@gpu_memory_errors()
def reconstruct_in_detail(
    scan: Scan,
    method: str = "auto",
    binary: bool = False,
    centre: float | None = None,
    size: int | None = None,
    sweeps: int | None = None,
    *,
    align: bool | None = None,
    level: float | None = None,
    unharden: bool = True,
    trusted: bool = False,
    stream: bool = False,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Reconstruction:
    """`reconstruct` for a prepared scan, giving also the axis and the image before its threshold.

    trusted: accept the scan's fit whatever its verdict. stream: give a large volume lazily, whatever the stack is.
    """
    check_choice("method", method, RECONSTRUCTIONS)
    size = None if size is None else check_count("size", size, 2, LONGEST_SIDE)
    sweeps = None if sweeps is None else check_count("sweeps", sweeps)
    level = None if level is None else check_range("level", level, 1e-30)
    centre = checked_centre(centre, scan)
    share = 0.5 if scan.angles is None else 0.0
    scan = with_angles(scan, trusted, centre, device, seed, portion(progress, 0, share, previews=False))
    found = checked(scan, centre, align, portion(progress, share, share))
    scan, means = found.scan, found.bands
    if len(found.usable) < scan.views:
        scan, means = scan.of_views(found.usable), means[:, found.usable]
    geometry = replace(found.geometry.of_views(found.usable), size=size or found.geometry.size)
    projections, notes = streamed(scan.projections, geometry.size) if stream else scan.projections, found.notes
    if unharden and (hardening := found.hardening) is not None:
        projections, notes = hardening(projections), (*notes, str(hardening))
    spread = scan.fit.distributions if scan.fit else None
    solver = method_for(method, geometry, binary)(geometry, spread, sweeps, level, device, check_count("seed", seed, 0))
    sample = None
    if scan.cone is not None or (level is None and (binary or solver.needs_level)):
        sample = liveliest_row(projections, means)
    return replace(
        solve(solver, projections, binary, portion(progress, share, 1), sample, scan.cone, means), notes=notes
    )
