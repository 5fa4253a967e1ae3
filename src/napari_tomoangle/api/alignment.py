"""Refining known angles, and the policy on when to."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from threadpoolctl import threadpool_limits

from ..alignment.locating import REVERSED, Located, located
from ..alignment.rebinning import CLEARLY_BETTER
from ..model.beam import ConeBeam
from ..model.fit import AngleFit, DoubtfulAngles
from ..model.scan import Scan
from ..model.verdict import Trouble
from ..runtime.progress import Progress, portion, silent
from .angles import checked_centre
from .scans import Angles, prepare_scan

FEWEST_VIEWS = 12  # fewer fit an image whatever their angles and shifts


def align(
    data: Any,
    angles: Angles = None,
    centre: float | None = None,
    *,
    beam: ConeBeam | None = None,
    angle_unit: str | None = None,
    progress: Progress = silent,
) -> AngleFit:
    """Refine rough angles, in their own frame, and find the axis, its lean and each view's drift.

    angles: degrees, an `AngleFit` or an angle file; None takes the scan's own. If the views contradict them, the
        verdict is red and names the likely cause, and the fit holds the angles that do explain the views.
        If a fan turned the other way than they say, their sign is reversed, with a note.
    centre, beam, angle_unit, progress: as for `reconstruct`.
    """
    scan = prepare_scan(data, angles, beam=beam, angle_unit=angle_unit)
    if scan.angles is None:
        raise ValueError(
            "Aligning starts from rough angles. Give angles= (--angles), or use infer_angles (tomoangle angles)."
        )
    centre = checked_centre(centre, scan)
    fit = cast(AngleFit, _aligned(scan, centre, True, progress)[1])
    return replace(fit, notes=scan.notes + fit.notes)


def checked(scan: Scan, centre: float | None, align: bool | None, progress: Progress = silent) -> Located:
    """Where the views of a scan with angles lie: aligned if ``align``, or if it is None and they clearly need it."""
    if align is False or (align is None and scan.fit is not None):
        return located(scan, centre, progress)
    found, fit = _aligned(scan, centre, bool(align), progress)
    if fit is None:
        return found
    if fit.verdict.trouble in (Trouble.WRONG_LOG, Trouble.FAN):
        raise DoubtfulAngles(fit)
    doubt = [] if fit.reliable else [str(fit.verdict)]
    notes = ("The views were aligned; align=False (--no-align) believes the log.", *fit.notes, *doubt)
    return replace(located(scan.with_fit(fit), None), notes=notes)


def _aligned(scan: Scan, centre: float | None, needed: bool, progress: Progress) -> tuple[Located, AngleFit | None]:
    """The views as logged; and their fit, unless it is not ``needed`` and they do not call for one."""
    found = _as_logged(scan, centre, progress)
    fit = _fit(scan, found, centre, needed, progress)
    if fit is None or scan.beam is None or not (fit.shifts.any() or fit.lifts.any() or fit.verdict.source):
        return found, fit
    # Drift can hide a fan's sense of turning or feign the other, and aligning takes up much of a wrong one.
    other = located(replace(scan, angles=-found.geometry.angles, fit=None), centre)
    rival = _fit(scan, other := replace(other, reversed=not found.reversed), centre, True, progress, False)
    own, its = (located(scan.with_fit(one), None).misfit for one in (fit, cast(AngleFit, rival)))
    return (other, rival) if its < own * (1 / CLEARLY_BETTER if found.reversed else CLEARLY_BETTER) else (found, fit)


def _as_logged(scan: Scan, centre: float | None, progress: Progress) -> Located:
    if scan.fit is not None:  # only its angles and its outliers count
        zeros = np.zeros(scan.views)
        scan = scan.with_fit(replace(scan.fit, shifts=zeros, lifts=zeros, tilt=0.0))
    return located(scan, centre, portion(progress, 0, 0), either_sense=True)


def _fit(
    scan: Scan, found: Located, centre: float | None, needed: bool, progress: Progress, searching: bool = True
) -> AngleFit | None:
    """``searching``: angles are inferred from nothing, if the log explains little."""
    from ..alignment.screening import looks_steady

    usable, geometry = found.usable, found.geometry
    log, projections = geometry.angles[usable], scan.projections
    if len(usable) < FEWEST_VIEWS:
        if needed:
            raise ValueError(f"Too few views: aligning takes at least {FEWEST_VIEWS}, and there are {len(usable)}.")
        return None
    height = projections.shape[1] / len(found.bands) if projections.ndim == 3 else 1
    if not needed and looks_steady(found.parallel_bands, log, geometry.centre, height):
        return None

    from ..alignment.aligning import Alignment
    from ..angles.logged import from_log

    if scan.beam is not None and found.hardening is not None:
        projections = found.hardening(projections)
    with threadpool_limits(1, "blas"):
        projections = projections if len(usable) == scan.views else projections[usable]
        alignment = Alignment.of(projections, centre, scan.beam, log)
        steady = None if alignment.turn else geometry.centre
        infer = partial(_from_nothing, projections, scan.beam) if searching else lambda _: None
        fit = from_log(alignment, log, steady, infer, progress, needed)
    fit = fit and replace(fit, beam=scan.beam, notes=(REVERSED,) * found.reversed + fit.notes)
    return fit and fit.among(usable, geometry.angles)


def _from_nothing(projections: Any, beam: ConeBeam | None, progress: Progress) -> np.ndarray | None:
    """The joint fit's angles, whatever its verdict; None if too few views show an object."""
    from ..angles import conditioning, inference

    views = conditioning.condition(projections, beam=beam)
    if views.usable.sum() < conditioning.FEWEST_VIEWS:
        return None
    return inference.fit_jointly(views, None, None, [], 0, progress, rough=True).angles
