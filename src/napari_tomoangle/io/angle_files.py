"""Angle files: tables as people save them, and the CSV files that this package writes."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..fit import AngleFit
from .atomic import replacing
from .units import in_degrees, unit_named_in

MOST_BYTES = 2**29
FIT_COLUMNS = ("view", "angle_deg", "uncertainty_deg", "inlier", "shift_px")

_NUMBER = re.compile(
    r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(°|\ufffd|deg(?:rees?)?|rad(?:ians?)?)?", re.IGNORECASE
)
_ANGLE_NAME = re.compile(
    r"angl|angul|theta|θ|tilt|winkel|rot|omega|\bphi|°|(?<![a-z])(deg|rad)(ree|ian)?s?\b", re.IGNORECASE
)
_ERROR_NAME = re.compile(r"uncert|err|std|sigma|speed|veloc|step|index", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(view|index|idx|frame|projection|image)([ _]?(no|nr|number|index|#))?\.?", re.IGNORECASE)
_MISSING = re.compile(r"[-+]?(nan|inf)|n/?a|null|none|[-?]", re.IGNORECASE)
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class _Table:
    """names: the header's cells, or empty. rows: line number and cells. preamble: titles, comments and header."""

    names: list[str]
    rows: list[tuple[int, list[str]]]
    preamble: list[str]

    def cells(self, column: int) -> list[tuple[int, str]]:
        return [(line, cells[column] if column < len(cells) else "") for line, cells in self.rows]

    def numbers(self, column: int) -> np.ndarray:
        return _numbers(self.cells(column))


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
    table = _table(text.replace("\u2212", "-").replace("\u00a0", " "))
    first = [cell for cell in table.rows[0][1] if cell]
    if len(table.rows) == 1 and len(first) > max(1, len(table.names)):  # one row, perhaps after a label
        label = first.pop(0) if not _NUMBER.fullmatch(first[0]) else " ".join(table.names)
        angles, sample, order = _numbers([(table.rows[0][0], cell) for cell in first]), first[-1], np.arange(len(first))
    else:
        column = _angle_column(table)
        label = table.names[column] if column < len(table.names) else ""
        angles, sample, order = table.numbers(column), table.cells(column)[-1][1], _view_order(table)
    named = unit_named_in(sample) or unit_named_in(label)
    if named and unit and named != unit:
        raise ValueError(f"It says that they are {named}, but angle_unit is {unit!r}.")
    angles = in_degrees(angles, named or unit or unit_named_in(" ".join(table.preamble)) or usual_unit)[order]
    return _fit(table, angles, order) if {"inlier", "shift_px"} <= {name.lower() for name in table.names} else angles


def _table(text: str) -> _Table:
    lines = [(number, line.strip(" []()")) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(' \t,;"') and not line.lower().startswith("sep=")]
    comment = re.compile(r'["\'\s]*(#|%|//)')
    body = [(number, line) for number, line in lines if not comment.match(line)]
    if not body:
        raise ValueError("It holds no numbers.")
    delimiter = _delimiter([line for _, line in body])

    def split(line: str) -> list[str]:
        cells = (
            line.split() if delimiter == " " else next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        )
        return [cell.strip(" \t\"'") for cell in cells]

    rows = [(number, split(line)) for number, line in body]
    # Data begins where the columns that end in numbers begin to hold them.
    numeric = [column for column, cell in enumerate(rows[-1][1]) if _NUMBER.fullmatch(cell)]
    if not numeric:
        raise ValueError(f"Line {rows[-1][0]} holds no number: {body[-1][1][:60]!r}.")

    def is_data(cells: list[str]) -> bool:
        return 2 * sum(column < len(cells) and bool(_NUMBER.fullmatch(cells[column])) for column in numeric) > len(
            numeric
        )

    def is_header(cells: list[str]) -> bool:
        return any(map(_ANGLE_NAME.search, cells)) and not any(map(_NUMBER.fullmatch, cells))

    headers = [place for place, (_, cells) in enumerate(rows[:50]) if is_header(cells) and len(cells) > numeric[-1]]
    start = next(place for place, (_, cells) in enumerate(rows) if is_data(cells))
    if headers and delimiter != " " and len(numeric) > 1:
        start = headers[-1] + 1
    while start and _MISSING.fullmatch("".join(rows[start - 1][1][numeric[-1] :][:1]) or "title"):
        start -= 1  # a first angle that is missing must not pass for a title
    preamble = [line for number, line in lines if number < rows[start][0]]
    names = split(comment.sub("", preamble[-1], 1)) if preamble else []
    if delimiter == " " and preamble:  # a unit in brackets belongs to the name before it
        names = re.split(r"\s+(?![(\[])", comment.sub("", preamble[-1], 1).strip())
    return _Table(names if len(names) > numeric[-1] or len(rows) == start + 1 else [], rows[start:], preamble)


def _delimiter(lines: list[str]) -> str:
    """The separator of cells; ";" also stands for none, where commas are decimal."""
    data = [line for line in lines if re.match(r'[\s,;"]*[-+]?[.,]?\d[-+\d\s.,;"°eE]*$', line)] or lines[-1:]
    tail = data[-50:]
    for mark in ";\t":
        if any(mark in line.strip() for line in tail):
            return mark
    if not any("," in line for line in tail):
        return " " if any(len(line.split()) > 1 and not _NUMBER.fullmatch(line.strip()) for line in tail) else ";"
    if all(re.fullmatch(r"\s*-?\d+(,\d+)?(\s+-?\d+(,\d+)?)+\s*", line) for line in tail):
        return " "
    if not all(re.fullmatch(r"\s*[-+]?\d+(,\d+([eE][-+]?\d+)?)?°?\s*", line) for line in data):
        return ","
    # Lines such as "12,5": one decimal number, or two whole ones.
    place = lines.index(data[0])
    if place and "," in lines[place - 1].strip(", ") and all("," in line for line in data):
        return ","
    halves = [line.strip().partition(",") for line in data]
    counts_up = [int(whole.rstrip("°")) for whole, _, _ in halves] in [
        list(range(first, first + len(data))) for first in (0, 1)
    ]
    fractions = {fraction for _, _, fraction in halves}
    named = place and _ANGLE_NAME.search(lines[place - 1])
    if counts_up and not named and len(fractions) > 1 and not any(re.match(r"0\d|$", part) for part in fractions):
        raise ValueError(
            f"A line such as {data[-1]!r} may be a view's number and its angle, or one angle with a decimal comma. "
            "Add a first line: 'view,angle_deg' for the one, 'angle_deg' for the other."
        )
    return ";"


def _numbers(cells: list[tuple[int, str]]) -> np.ndarray:
    values = []
    for line, cell in cells:
        if not (match := _NUMBER.fullmatch(cell)):
            raise ValueError(f"Line {line} has {cell[:40]!r} where a number is needed.")
        values.append(float(match[1].replace(",", ".")))
    return np.array(values)


def _angle_column(table: _Table) -> int:
    named = [
        column for column, name in enumerate(table.names) if _ANGLE_NAME.search(name) and not _ERROR_NAME.search(name)
    ]
    numeric = [column for column, cell in enumerate(table.rows[-1][1]) if _NUMBER.fullmatch(cell)]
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
    return numeric[0]


def _counts_views(values: np.ndarray) -> bool:
    return any(np.array_equal(np.sort(values), np.arange(first, first + len(values))) for first in (0, 1))


def _view_order(table: _Table) -> np.ndarray:
    """Rows that were sorted in a spreadsheet go back into the order of their view numbers."""
    for column, name in enumerate(table.names):
        if _INDEX_NAME.fullmatch(name) and all(_NUMBER.fullmatch(cell) for _, cell in table.cells(column)):
            views = table.numbers(column)
            if _counts_views(views):
                return np.argsort(views)
    return np.arange(len(table.rows))


def _fit(table: _Table, angles: np.ndarray, order: np.ndarray) -> AngleFit:
    def noted(key: str) -> str:
        found = [
            match[1] for line in table.preamble if (match := re.search(rf"#\s*{key}:\s*(.*)", line, re.IGNORECASE))
        ]
        if not found:
            raise ValueError(f"It has the columns of an angle fit, but lacks the line '# {key}: ...' above them.")
        return found[0].strip(' \t,;"')

    columns = {name.lower(): column for column, name in enumerate(table.names)}
    inliers = [_TRUTH.get(re.sub(r"[.,]0*$", "", cell.lower())) for _, cell in table.cells(columns["inlier"])]
    if None in inliers:
        raise ValueError(f"Line {table.rows[inliers.index(None)][0]} must have 1 or 0 under 'inlier'.")
    uncertainty = table.numbers(columns["uncertainty_deg"]) if "uncertainty_deg" in columns else np.zeros(len(angles))
    centre = float(_numbers([(1, noted("centre"))])[0])
    shifts = table.numbers(columns["shift_px"])
    reliable = _TRUTH.get(noted("reliable").lower(), False)
    return AngleFit(
        angles, uncertainty[order], np.array(inliers)[order], centre, shifts[order], reliable, noted("reason")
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
