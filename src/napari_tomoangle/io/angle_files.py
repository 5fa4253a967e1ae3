"""Angle files: tables as people save them, and the CSV files that this package writes."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..model.fit import AngleFit
from ..model.units import in_degrees, unit_named_in
from ..model.verdict import Verdict
from .atomic import replacing
from .tables import ANGLE_NAME, NUMBER, Table, numbers_in, parse_table

MOST_BYTES = 2**29
FIT_COLUMNS = ("view", "angle_deg", "uncertainty_deg", "inlier", "shift_px")

_ERROR_NAME = re.compile(r"uncert|err|std|sigma|speed|veloc|step|index", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(view|index|idx|frame|projection|image)([ _]?(no|nr|number|index|#))?\.?", re.IGNORECASE)
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def read_angles(path: str | Path, unit: str | None = None) -> np.ndarray | AngleFit:
    """``(view,)`` degrees from a text or NPY file; or the whole `AngleFit`, if `write_fit` wrote the file."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"The angle file {path} does not exist.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"It is larger than the limit of {MOST_BYTES // 2**20} MiB.")
        if path.suffix.lower() == ".npy":
            return in_degrees(np.lib.format.open_memmap(path, "r"), unit).copy()
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        by_format = "degrees" if path.suffix.lower() in (".tlt", ".rawtlt") else None
        return _parse(text, unit, by_format)
    except (ValueError, OSError, csv.Error) as error:
        raise ValueError(f"Cannot read the angles in {path.name}: {error}") from error


def _parse(text: str, unit: str | None, usual_unit: str | None) -> np.ndarray | AngleFit:
    if "\0" in text:
        raise ValueError("It is not UTF-8 text; save it as 'CSV UTF-8'.")
    table = parse_table(text.replace("\u2212", "-").replace("\u00a0", " "))
    first = [cell for cell in table.rows[0][1] if cell]
    if len(table.rows) == 1 and len(first) > max(1, len(table.names)):  # one row, perhaps after a label
        label = first.pop(0) if not NUMBER.fullmatch(first[0]) else " ".join(table.names)
        angles, sample, order = (
            numbers_in([(table.rows[0][0], cell) for cell in first]),
            first[-1],
            np.arange(len(first)),
        )
    else:
        column = _angle_column(table)
        label = table.names[column] if column < len(table.names) else ""
        angles, sample, order = table.numbers(column), table.cells(column)[-1][1], _view_order(table)
    named = unit_named_in(sample) or unit_named_in(label)
    if named and unit and named != unit:
        raise ValueError(f"It says that they are {named}, but angle_unit is {unit!r}.")
    angles = in_degrees(angles, named or unit or unit_named_in(" ".join(table.preamble)) or usual_unit)[order]
    return (
        _fit(table, angles, order) if table.noted("centre") or table.column("inlier", "shift") is not None else angles
    )


def _angle_column(table: Table) -> int:
    named = [
        column for column, name in enumerate(table.names) if ANGLE_NAME.search(name) and not _ERROR_NAME.search(name)
    ]
    numeric = [column for column, cell in enumerate(table.rows[-1][1]) if NUMBER.fullmatch(cell)]
    plain = [column for column in named if re.match(r"angle|theta", table.names[column], re.IGNORECASE)]
    for columns in (named, plain):
        if len(columns) == 1 and (
            columns[0] in numeric or len(numeric) > 1 or len(table.names) == len(table.rows[-1][1])
        ):
            return columns[0]
    if len(numeric) == 2 and _counts_views(table.numbers(numeric[0])):
        return numeric[1]
    if len(numeric) != 1:
        raise ValueError(
            f"It has {len(numeric)} columns of numbers; name exactly one of them 'angle_deg' in a header line."
        )
    if numeric[0] < len(table.names) and _INDEX_NAME.fullmatch(table.names[numeric[0]]):
        raise ValueError(f"Its only numbers are under {table.names[numeric[0]]!r}; it has no column of angles.")
    return numeric[0]


def _counts_views(values: np.ndarray) -> bool:
    return any(np.array_equal(np.sort(values), np.arange(first, first + len(values))) for first in (0, 1))


def _view_order(table: Table) -> np.ndarray:
    """Rows that were sorted in a spreadsheet go back into the order of their view numbers."""
    for column, name in enumerate(table.names):
        if _INDEX_NAME.fullmatch(name) and all(NUMBER.fullmatch(cell) for _, cell in table.cells(column)):
            views = table.numbers(column)
            if _counts_views(views):
                return np.argsort(views)
    return np.arange(len(table.rows))


def _fit(table: Table, angles: np.ndarray, order: np.ndarray) -> AngleFit:
    def numbers(name: str) -> np.ndarray:
        column = table.column(name)
        return np.zeros(len(angles)) if column is None else table.numbers(column)[order]

    if not NUMBER.fullmatch(table.noted("centre")):
        raise ValueError("It has the columns of an angle fit, but no line '# centre: COLUMN' above them.")
    inliers = np.ones(len(angles), bool)
    for row, (line, cell) in enumerate([] if (column := table.column("inlier")) is None else table.cells(column)):
        if (word := re.sub(r"[.,]0*$", "", cell.lower())) not in _TRUTH:
            raise ValueError(f"Line {line} must have 1 or 0 under 'inlier', not {cell!r}.")
        inliers[row] = _TRUTH[word]
    centre, reliable = (
        float(table.noted("centre").replace(",", ".")),
        _TRUTH.get(table.noted("reliable").lower() or "1", False),
    )
    return AngleFit(
        angles,
        numbers("uncertainty"),
        inliers[order],
        centre,
        numbers("shift"),
        Verdict(reliable, table.noted("reason")),
        tuple(table.all_noted("note")),
    )


def write_table(path: str | Path, comments: Iterable[str], names: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A CSV file under leading '#' lines."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        # Each comment stays one cell that begins with '#', so no spreadsheet takes a part of it for a formula.
        file.writelines("# " + re.sub(r'[,;"\s]+', " ", comment).strip() + "\n" for comment in comments)
        csv.writer(file, lineterminator="\n").writerows([names, *rows])


def write_fit(path: str | Path, fit: AngleFit) -> None:
    """One line per view, under the axis, the verdict and the notes."""
    comments = [f"centre: {fit.centre:.4f}", f"reliable: {str(fit.reliable).lower()}", f"reason: {fit.reason}"]
    values = enumerate(zip(fit.angles.round(4) % 360, fit.uncertainty, fit.inliers, fit.shifts, strict=True))
    rows = (
        (str(view), f"{angle:.4f}", f"{spread:.4f}", str(int(inlier)), f"{shift:.4f}")
        for view, (angle, spread, inlier, shift) in values
    )
    write_table(path, [*comments, *(f"note: {note}" for note in fit.notes)], FIT_COLUMNS, rows)


def write_angles(
    path: str | Path, angles: np.ndarray, views: np.ndarray | None = None, comments: Iterable[str] = ()
) -> None:
    """Plain angles, with their view numbers (by default 0, 1, 2, ...)."""
    numbers = range(len(angles)) if views is None else views
    write_table(
        path,
        comments,
        FIT_COLUMNS[:2],
        ((str(view), f"{angle:.6f}") for view, angle in zip(numbers, angles, strict=True)),
    )
