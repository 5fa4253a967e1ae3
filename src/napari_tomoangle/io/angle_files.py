"""Angle files: tables as people save them, and the CSV files that this package writes."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..model.beam import BEAM_FIELDS, beam_fields, beam_from
from ..model.fit import AngleFit
from ..model.units import in_degrees, unit_named_in, words_in
from ..model.verdict import Verdict
from .atomic import replacing
from .tables import NUMBER, Table, parse_table

MOST_BYTES = 2**29
CSV_VERSION = 2  # version 1 had no such line, and neither lifts nor a tilt
FIT_COLUMNS = ("view", "angle_deg", "uncertainty_deg", "inlier", "shift_px")

_PLAIN_WORDS = re.compile(r"angles?|theta|θ")
_ANGLE_WORDS = re.compile(r"\w*(angles?|winkel)|theta|θ|ang|angular|tilts?|rot|rotation|omega|phi")
_PATH = re.compile(r"\S*(\\|/\S*[/.]\w)\S*|(?<!\S)[~.]*/\w\S*")
_USUAL_UNITS = ("degrees", "radians", "mrad")  # the others' names are everyday words too
_OTHER_WORDS = re.compile(r"uncert|err|std|sigma|speed|veloc|step|index|delta|diff")
_STATED_UNIT = re.compile(r"(?:^\W*(?=\w+\W*$)|\bin |[(\[]|\bunits?\W+)(\w+|°)(?![\w/\\])", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(view|index|idx|frame|projection|image)([ _]?(no|nr|number|index|#))?\.?", re.IGNORECASE)
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def read_angles(path: str | Path, unit: str | None = None, views: Sequence[int] = ()) -> np.ndarray | AngleFit:
    """``(view,)`` degrees from a text or NPY file; or the whole `AngleFit`, if `write_fit` wrote the file.

    unit: such as "radians", where the file does not say. views: how many angles there may be, likeliest first.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"The angle file {path} does not exist.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"It is larger than the limit of {MOST_BYTES // 2**20} MiB.")
        if path.suffix.lower() == ".npy":
            return in_degrees(np.lib.format.open_memmap(path, "r"), unit).copy()
        by_format = "degrees" if path.suffix.lower() in (".tlt", ".rawtlt") else None
        return _parse(_table(path), unit, by_format, views)
    except (ValueError, OSError, csv.Error) as error:
        raise ValueError(f"Cannot read the angles in {path.name}: {error}") from error


def chosen_views(path: str | Path) -> tuple[np.ndarray, int] | None:
    """Of a file that `read_angles` reads: if `write_choice` wrote it, the views, and of how many; 0 if of no scan."""
    path = Path(path).expanduser()
    if path.suffix.lower() == ".npy" or not (table := _table(path)).noted("method"):
        return None
    if (column := table.column("view")) is None:
        return None
    among = "".join(table.noted("among"))
    return table.numbers(column)[_view_order(table)].astype(int), int(among) if among.isdecimal() else 0


def _table(path: Path) -> Table:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("It is not UTF-8 text; save it as 'CSV UTF-8'.")
    return _as_column(parse_table(text.replace("\u2212", "-").replace("\u00a0", " "), _names_angles))


def _parse(table: Table, unit: str | None, usual_unit: str | None, views: Sequence[int]) -> np.ndarray | AngleFit:
    column = _angle_column(table)
    table = _without_numbered_header(table, column, views)
    angles, order = table.numbers(column), _view_order(table)
    angles = in_degrees(angles, _unit(table, column, unit) or usual_unit)[order]
    return _fit(table, angles, order) if _is_fit(table) else angles


def _names_angles(name: str) -> bool:
    words = words_in(_PATH.sub("", name))
    in_a_unit = len(words) <= 3 and unit_named_in(" ".join(words)) in _USUAL_UNITS  # as "motor position (deg)"
    named = any(map(_ANGLE_WORDS.fullmatch, words)) or (in_a_unit and not re.search(r"\s\d", name))
    return bool(named) and not any(map(_OTHER_WORDS.match, words_in(re.split(r"[(\[]", name)[0])))


def _as_column(table: Table) -> Table:
    """A single row of angles, perhaps after a label, turned on its side."""
    (line, cells), *others = table.rows
    cells = [cell for cell in cells if cell]
    if others or len(cells) <= max(1, len(table.names)):
        return table
    label = " ".join(table.names) if NUMBER.fullmatch(cells[0]) else cells.pop(0)
    return Table([label], [(line, [cell]) for cell in cells], table.preamble)


def _without_numbered_header(table: Table, column: int, views: Sequence[int]) -> Table:
    """pandas calls a column without a name '0', which only the number of views can surely tell from an angle."""
    first, *rest = (cell for _, cell in table.cells(column))
    if table.names or first != "0" or len(rest) < 2 or len(table.rows[0][1]) > 1:
        return table
    shorter = replace(table, rows=table.rows[1:])
    # Whatever wrote "20.0" or 17 digits would have written an angle of zero as "0.0".
    floats = all("." in cell for cell in rest) and any(cell.endswith(".0") or len(cell) > 12 for cell in rest)
    steps = np.diff(table.numbers(column))
    apart = steps[0] == 0 or (len(steps) > 3 and np.allclose(steps[1:], steps[1]) and not np.isclose(*steps[:2]))
    if len(table.rows) in views and len(rest) != views[0]:
        return table
    if (len(rest) in views and (apart or all("." in cell for cell in rest))) or (floats and steps[0] == 0):
        return shorter
    if floats or apart:
        raise ValueError(
            "Its first line, '0', may be an angle or the header that pandas gives a column without a name. "
            "Replace it by 'angle_deg', or put that above it."
        )
    return table


def _unit(table: Table, column: int, given: str | None) -> str | None:
    """From the numbers themselves or their column's name; else as given; else from a title that states one."""
    name = table.names[column] if column < len(table.names) and _names_angles(table.names[column]) else ""
    named = {
        unit_named_in(text)
        for text in {_PATH.sub("", name), *(re.sub(r".*\d", "", cell) for _, cell in table.cells(column))}
    }
    if len(units := sorted(filter(None, {*named, given}))) > 1:
        raise ValueError(f"Its angles are said to be both {units[0]} and {units[1]}, by the file or by angle_unit.")
    if units:
        return units[0]
    if unknown := re.search(r"[(\[]\s*([^\W\d]+)\s*[)\]]$", name.replace("\ufffd", "")):
        raise ValueError(
            f"The unit {unknown[1]!r} is not known. Convert the angles, or give angle_unit (--angle-unit)."
        )
    stated = [word for line in table.preamble for word in _STATED_UNIT.findall(_PATH.sub("", line))]
    return unit_named_in(" ".join(word for word in stated if unit_named_in(word) in _USUAL_UNITS))


def _is_fit(table: Table) -> bool:
    return bool(table.noted("centre")) or set(FIT_COLUMNS) <= set(table.names)


def is_fit_file(path: Path) -> bool:
    """Whether `write_fit` wrote it."""
    try:
        return isinstance(read_angles(path), AngleFit)
    except ValueError:
        return False


def _angle_column(table: Table) -> int:
    named = [column for column, name in enumerate(table.names) if _names_angles(name)]
    numeric = [column for column, cell in enumerate(table.rows[-1][1]) if NUMBER.fullmatch(cell)]
    plain = [column for column in named if _PLAIN_WORDS.fullmatch(words_in(table.names[column])[0])]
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
    def noted(key: str) -> str:
        return next(iter(table.noted(key)), "")

    def number(key: str) -> float:
        return float(match[1].replace(",", ".")) if (match := NUMBER.fullmatch(noted(key))) else 0.0

    def numbers(name: str) -> np.ndarray:
        column = table.column(name)
        return np.zeros(len(angles)) if column is None else table.numbers(column)[order]

    if not NUMBER.fullmatch(noted("centre")):
        raise ValueError("It has the columns of an angle fit, but no line '# centre: COLUMN' above them.")
    for key in ("format", "tilt", *BEAM_FIELDS):
        if noted(key) and not NUMBER.fullmatch(noted(key)):
            raise ValueError(f"Its line '# {key}:' must hold a number, not {noted(key)!r}.")
    if number("format") > CSV_VERSION:
        raise ValueError(f"It has format {noted('format')}, newer than this release reads; upgrade napari-tomoangle.")
    inliers = np.ones(len(angles), bool)
    for row, (line, cell) in enumerate([] if (column := table.column("inlier")) is None else table.cells(column)):
        if (word := re.sub(r"[.,]0*$", "", cell.lower())) not in _TRUTH:
            raise ValueError(f"Line {line} must have 1 or 0 under 'inlier', not {cell!r}.")
        inliers[row] = _TRUTH[word]
    reliable = _TRUTH.get(noted("reliable").lower() or "1", False)
    return AngleFit(
        angles,
        numbers("uncertainty"),
        inliers[order],
        number("centre"),
        numbers("shift"),
        Verdict(reliable, noted("reason")),
        tuple(table.noted("note")),
        lifts=numbers("lift"),
        tilt=number("tilt"),
        beam=beam_from({name: number(name) for name in BEAM_FIELDS if noted(name)}),
    )


def write_table(path: str | Path, comments: Iterable[str], names: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A CSV file under leading '#' lines."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        # Each comment stays one cell that begins with '#', so no spreadsheet takes a part of it for a formula.
        file.writelines("# " + re.sub(r'[,;"\s]+', " ", comment).strip() + "\n" for comment in comments)
        csv.writer(file, lineterminator="\n").writerows([names, *rows])


def write_fit(path: str | Path, fit: AngleFit) -> None:
    """One line per view, under the axis, the beam, the verdict and the notes of ``fit``, as a CSV file at ``path``."""
    axis = [f"format: {CSV_VERSION}", f"centre: {fit.centre:.4f}", f"tilt: {fit.tilt:z.4f}"]
    axis += [f"{name}: {value!r}" for name, value in beam_fields(fit.beam).items()]
    verdict = [f"reliable: {str(fit.reliable).lower()}", f"reason: {fit.reason}"]
    values = enumerate(zip(fit.angles, fit.uncertainty, fit.inliers, fit.shifts, fit.lifts, strict=True))
    rows = (
        (str(view), f"{angle:z.4f}", f"{spread:.4f}", str(int(inlier)), f"{shift:z.4f}", f"{lift:z.4f}")
        for view, (angle, spread, inlier, shift, lift) in values
    )
    write_table(path, [*axis, *verdict, *(f"note: {note}" for note in fit.notes)], (*FIT_COLUMNS, "lift_px"), rows)


def write_choice(path: str | Path, angles: np.ndarray, views: np.ndarray, method: str, among: int | None) -> None:
    """``among``: how many views the scan has; None for a blueprint."""
    write_angles(path, angles, views, [f"method: {method}", *[f"among: {among}"] * bool(among)])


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
