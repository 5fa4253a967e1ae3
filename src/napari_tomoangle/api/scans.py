"""From files and arrays to prepared scans."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..io.angle_files import chosen_views, read_angles
from ..io.scans import angles_beside, own_angles, read_raw
from ..io.view_names import ViewNames
from ..model.beam import ConeBeam, check_beam
from ..model.fit import AngleFit
from ..model.limits import check_header
from ..model.scan import Scan
from ..model.units import in_degrees
from ..preparation.pipeline import prepared

Angles = AngleFit | np.ndarray | str | Path | None


def read_scan(
    path: str | Path,
    angles: Angles = None,
    *,
    beam: ConeBeam | None = None,
    angle_unit: str | None = None,
    stored_angles: bool = True,
    stored_beam: bool = True,
    dataset: str | None = None,
    lazy: bool | None = None,
    transpose: bool | None = None,
    log: bool | None = None,
    background: bool | None = None,
    stripes: bool | None = None,
) -> Scan:
    """Read a file, or a folder of views, and prepare it as `prepare_scan` does.

    angles: degrees, an `AngleFit` or an angle file. By default those in the file, or in an angle file of the
        same name beside it; ``stored_angles=False`` ignores both.
    beam: by default the file's, if it states its distances; else, or with ``stored_beam=False``, parallel.
    angle_unit, transpose, log, background, stripes: as for `prepare_scan`.
    dataset: which array to take from an HDF5, NPZ, MAT or Zarr file that holds several.
    lazy: keep a stack on disk, as a dask array. By default, stacks of more than 1 GiB.
    """
    path = Path(path).expanduser()
    raw = read_raw(path, dataset, lazy)
    notes = list(raw.notes)
    if beam is None and stored_beam and (beam := raw.beam) is not None and not raw.prepared:
        notes.append(f"{path.name} states {beam}.")
    if angles is None and stored_angles:
        angles = own_angles(raw, path, angle_unit, notes)
        if angles is None:
            angles = angles_beside(path, raw.data.shape, angle_unit, notes)
        angle_unit = "degrees"
    if isinstance(angles, AngleFit) and not stored_beam:
        angles = replace(angles, beam=None)
    return prepare_scan(
        Scan(raw.data, history=tuple(notes), prepared=raw.prepared),
        angles,
        beam=beam,
        flats=raw.flats,
        darks=raw.darks,
        angle_unit=angle_unit,
        transpose=raw.rows_first or None if transpose is None else transpose,
        log=log,
        background=background,
        stripes=stripes,
    )


def prepare_scan(
    data: Any,
    angles: Angles = None,
    *,
    beam: ConeBeam | None = None,
    flats: Any = None,
    darks: Any = None,
    angle_unit: str | None = None,
    transpose: bool | None = None,
    log: bool | None = None,
    background: bool | None = None,
    stripes: bool | None = None,
) -> Scan:
    """Check ``data`` (an array, a dask array or a `Scan`) and turn it into line integrals.

    angles: degrees, an `AngleFit` or an angle file. angle_unit: "degrees" or "radians", where it is in doubt.
    beam: for rays from a point; by default a `Scan`'s own or a fit's, or else parallel.
    flats, darks: frames of open beam and of no beam, one or several.
    transpose: swap the first two axes. log: the data is counts or transmission. background: subtract the
    air's level. stripes: remove stripes and zingers. For these four, None detects; `Scan.notes` tells the outcome.
    """
    scan = data if isinstance(data, Scan) else Scan(data)
    projections = _as_array(scan.projections)
    chosen = None
    if angles is not None:
        source, angles = angles, _read(angles, angle_unit, projections.shape)
        if isinstance(source, str | Path) and isinstance(angles, np.ndarray) and len(angles) != len(projections):
            chosen = chosen_views(source)
    if chosen is not None:
        scan = replace(scan, angles=None, fit=None)
    elif angles is not None:
        for names in (entry for entry in scan.history if isinstance(entry, ViewNames)):
            angles = names.renumbered(angles) if isinstance(angles, AngleFit) else names.paired(angles)
        fit = angles if isinstance(angles, AngleFit) else None
        scan = replace(scan, angles=in_degrees(getattr(angles, "angles", angles), "degrees"), fit=fit)
        beam = beam or scan.beam or (fit.beam if fit else None)
    elif scan.angles is not None:
        scan = replace(scan, angles=in_degrees(scan.angles, angle_unit or ("degrees" if scan.prepared else None)))
    if scan.angles is not None and len(scan.angles) > 1 and not np.ptp(scan.angles):
        raise ValueError(f"All angles are {scan.angles[0]:g}°. Leave them out (--infer) to have them inferred.")
    scan = replace(scan, projections=projections, beam=scan.beam if beam is None else beam)
    scan = prepared(scan, flats, darks, transpose, log, background, stripes)
    check_beam(scan.beam, scan.width)
    return scan if chosen is None else _of_choice(scan, np.asarray(angles), *chosen)


def _of_choice(scan: Scan, angles: np.ndarray, views: np.ndarray, among: int) -> Scan:
    """The whole scan is prepared first, as it was when the views were chosen."""
    if scan.views == len(views):
        return replace(scan, angles=angles)
    if among != scan.views or not 0 <= views.min() <= views.max() < among:
        origin = f"a scan of {among} views" if among else "no scan that it names"
        raise ValueError(f"The angle file holds {len(views)} chosen views of {origin}, but this has {scan.views}.")
    return replace(scan.of_views(views), angles=angles).noting(f"Only the {len(views)} chosen views are used.")


def _as_array(data: Any) -> Any:
    if isinstance(data, str | Path):
        raise ValueError(f"The data must be an array or a Scan; open {data} with read_scan first.")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float32), np.nan)
    lazy = hasattr(data, "map_blocks") and hasattr(data, "rechunk")
    data = data if lazy else np.asarray(data)
    check_header(tuple(data.shape), data.dtype)
    return np.asarray(data) if data.ndim == 2 else data


def _read(angles: Angles, unit: str | None, shape: tuple[int, ...]) -> np.ndarray | AngleFit:
    if isinstance(angles, str | Path):
        return read_angles(angles, unit, shape[:2])
    return angles if isinstance(angles, AngleFit) else in_degrees(angles, unit)
