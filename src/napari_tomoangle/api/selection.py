"""Choosing views."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..alignment.half_turn import spans_half_turn
from ..alignment.locating import level_row, located
from ..io.angle_files import read_angles
from ..io.checkpoints import Weights
from ..measures.rows import liveliest_row
from ..model.beam import ConeBeam, check_beam, fan_of
from ..model.geometry import Geometry, diagonal
from ..model.images import as_mask
from ..model.units import in_degrees
from ..projectors import projector
from ..runtime.checks import check_choice, check_count
from ..runtime.progress import Progress, silent
from ..selection.choice import METHODS as SELECTIONS
from ..selection.choice import Choice, Comparison
from ..selection.subject import Subject
from .angles import checked_centre, with_angles
from .guesses import new_notes, tell
from .scans import Angles, prepare_scan

MOST_CHOSEN = 180


def select_projections(
    data: Any,
    count: int,
    angles: Angles = None,
    method: str = "cnn",
    centre: float | None = None,
    blueprint: bool = False,
    *,
    beam: ConeBeam | None = None,
    angle_unit: str | None = None,
    weights: Weights = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Choice:
    """The ``count`` views from which a binary object reconstructs best.

    method: "cnn" (no reconstruction), "search" (forward selection, then swaps) or "equiangular".
    angles: as for `reconstruct`; None takes the scan's own, or an even half turn if the data agrees.
    centre, angle_unit, progress: as for `reconstruct`. weights, device: of the CNN.
    blueprint: ``data`` is an image of the object, and the choice is among ``angles`` (default 0°, 1°, ... 179°).
    beam: by default the scan's. A blueprint's default angles then go round a full turn.
    """
    check_choice("method", method, SELECTIONS)
    subject, notes = subject_of(data, count, angles, angle_unit, centre, blueprint, beam=beam)
    tell(notes)
    return subject.choose(method, count, weights, device, progress)


def compare_selections(
    data: Any,
    count: int,
    angles: Angles = None,
    centre: float | None = None,
    blueprint: bool = False,
    *,
    beam: ConeBeam | None = None,
    angle_unit: str | None = None,
    weights: Weights = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """All three methods of `select_projections`, with their RME against the blueprint or the thresholded full scan.

    The arguments are those of `select_projections`.
    """
    subject, notes = subject_of(data, count, angles, angle_unit, centre, blueprint, beam=beam)
    tell(notes)
    return subject.compare(count, weights, device, progress)


def subject_of(
    data: Any,
    count: int,
    angles: Angles = None,
    angle_unit: str | None = None,
    centre: float | None = None,
    blueprint: bool = False,
    trusted: bool = False,
    beam: ConeBeam | None = None,
) -> tuple[Subject, tuple[str, ...]]:
    """What to choose among, and what was guessed on the way that ``data`` has no note of.

    trusted: accept the scan's own fit whatever its verdict.
    """
    notes: tuple[str, ...] = ()
    mask = None
    if blueprint:
        mask = as_mask(data)
        if isinstance(angles, str | Path):
            angles, angle_unit = read_angles(angles, angle_unit), "degrees"
        degrees = in_degrees(
            np.arange(360 if beam else 180) if angles is None else getattr(angles, "angles", angles), angle_unit
        )
        check_beam(beam, diagonal(*mask.shape))
        geometry = Geometry.around(degrees, len(mask), fan_of(beam))
        subject = Subject(projector(geometry)(mask), geometry, np.arange(len(degrees)), mask)
    else:
        scan = prepare_scan(data, angles, beam=beam, angle_unit=angle_unit)
        if scan.angles is None:
            if scan.beam is not None or not spans_half_turn(liveliest_row(scan.projections)):
                raise ValueError(
                    "The views' angles are needed, and the data does not look like an even half turn. Give them with "
                    "angles= (--angles), find them with infer_angles (tomoangle angles), or, if this is an image of "
                    "the object, say blueprint=True (--blueprint)."
                )
            scan = replace(scan, angles=np.arange(scan.views) * 180 / scan.views)
        scan = with_angles(scan, trusted or angles is not None)
        found = located(scan, checked_centre(centre, scan), either_sense=scan.fit is None)
        notes = new_notes(data, scan) + found.notes
        projections, cone = found.scan.projections, found.scan.cone
        sinogram = liveliest_row(projections, found.bands) if cone is None else level_row(projections, cone)
        subject = Subject(sinogram, replace(found.geometry, size=found.scan.width), found.usable)
    check_count("count", count, 2, min(MOST_CHOSEN, len(subject.usable)))
    return subject, notes
