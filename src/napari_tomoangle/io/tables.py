"""Tables of numbers as people save them, by a small grammar. What does not fit it is an error, never a guess.

    table   = {title} [header [units]] row {row}
    row     = cell {separator cell}      a cell is a number, with its unit if wanted, or any other text
    number  = digits with a decimal point or comma

Empty lines are skipped. From ``#``, or ``%`` or ``//`` at a word's start, a line is a comment; the last comment
above the rows may be the header. The separator is the first of semicolon, tab, comma and space that the rows hold.
A title never begins with a number, unless a header follows it.
"""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..model.units import UNIT_WORDS

NUMBER = re.compile(rf"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(\ufffd|{'|'.join(UNIT_WORDS)})?", re.IGNORECASE)
_COMMENT = re.compile(r"""^["'\s]*(?:#|%|//|```)|(?<=[\d\s,;°])#(?=\s*[^\s,;])|\s(?:%|//)\s*(?=\w)""")
_BEGINS_A_ROW = re.compile(r"[-+]?[.,]?\d|([-+]?(nan|inf)|n/?a|null|none|[-?])$", re.IGNORECASE)  # or a gap in one
MOST_TITLES = 50
Line = tuple[int, str]


@dataclass(frozen=True)
class Table:
    """names: the header's cells, or empty. rows: line number and cells. preamble: titles, comments and header."""

    names: list[str]
    rows: list[tuple[int, list[str]]]
    preamble: list[str]

    def cells(self, column: int) -> list[Line]:
        return [(line, cells[column] if column < len(cells) else "") for line, cells in self.rows]

    def numbers(self, column: int) -> np.ndarray:
        values = []
        for line, cell in self.cells(column):
            if not (match := NUMBER.fullmatch(cell)):
                raise ValueError(f"Line {line} has {cell[:40]!r} where a number is needed.")
            values.append(float(match[1].replace(",", ".")))
        return np.array(values)

    def column(self, *beginnings: str) -> int | None:
        return next((place for place, name in enumerate(self.names) if name.lower().startswith(beginnings)), None)

    def noted(self, key: str) -> list[str]:
        """The texts of the leading lines '# key: text', less any empty cells that a spreadsheet added."""
        found = (re.match(rf'[\s"]*#\s*{key}:(.*)', line, re.IGNORECASE) for line in self.preamble)
        return [match[1].strip(' \t,;"') for match in found if match]


def parse_table(text: str, is_name: Callable[[str], bool]) -> Table:
    """``is_name`` knows the cells that make a line the header."""
    lines = [(number, line.strip(" ")) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(' \t,;"[]()') and not line.startswith("sep=")]
    body = [(number, _without_comment(line)) for number, line in lines]
    if not (body := [(number, line) for number, line in body if line]):
        raise ValueError("It holds no numbers.")
    separator = _separator([line for _, line in body], is_name)
    rows = [(number, _split(line, separator)) for number, line in body]
    numeric = [column for column, cell in enumerate(rows[-1][1]) if NUMBER.fullmatch(cell)]
    if not numeric:
        raise ValueError(f"Line {rows[-1][0]} holds no number: {body[-1][1][:60]!r}.")

    def is_header(cells: list[str]) -> bool:
        indexed = cells[:2] == ["", "0"]  # by pandas, for a column without a name
        return len(cells) > numeric[-1] and (indexed or (any(map(is_name, cells)) and not _numbers_among(cells)))

    def is_row(cells: list[str]) -> bool:
        return 2 * _numbers_among([cells[column] for column in numeric if column < len(cells)]) > len(numeric)

    header = max((place for place, (_, cells) in enumerate(rows[:-1][:MOST_TITLES]) if is_header(cells)), default=None)
    if header is None:
        start = next(place for place, (_, cells) in enumerate(rows) if is_row(cells) or _BEGINS_A_ROW.match(cells[0]))
        above = [line for number, line in lines if number < rows[start][0]]
        names = _split(re.sub(r"^\W*(#|%|//)", "", above[-1]), separator) if above else []
    else:
        if early := [number for number, cells in rows[:header] if is_row(cells) and NUMBER.fullmatch(cells[0])]:
            raise ValueError(f"Line {early[0]} holds numbers, but the header comes only in line {rows[header][0]}.")
        start, names = header + 1, rows[header][1]
        start += set(rows[start][1]) == {"-"} and len(names) > 1  # a row of no units
        if _is_units(names) and header and len(rows[header - 1][1]) == len(names):
            names = [f"{name} ({unit})" for name, unit in zip(rows[header - 1][1], names, strict=True)]
    preamble = [line for number, line in lines if number < rows[start][0]]
    return Table(names if len(names) > numeric[-1] or len(rows) == start + 1 else [], rows[start:], preamble)


def _numbers_among(cells: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _without_comment(line: str) -> str:
    return _COMMENT.split(line, 1)[0].strip(" ")


def _is_units(cells: list[str]) -> bool:
    return any(cell.strip("()[]").lower() in UNIT_WORDS for cell in cells)


def _split(line: str, separator: str) -> list[str]:
    if re.match(r"[\[(]*\s*[-+.\d]", line):  # a list as Python prints it
        line = line.strip("[]() ")
    if separator == " ":  # a unit belongs to the name or the number before it
        cells = re.split(rf"\s+(?![(\[]|(?:{'|'.join(UNIT_WORDS)})(?!\w))", line.strip())
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [""])
    return [cell.strip(" \t\"'") for cell in cells]


def _separator(lines: list[str], is_name: Callable[[str], bool]) -> str:
    """ ";" also stands for none, where commas are decimal."""
    data = [line for line in lines if re.match(r'[\s,;"]*[-+]?[.,]?\d[-+\d\s.,;"°eE]*$', line)] or lines[-1:]
    tail = data[-50:]
    for mark in ";\t":
        if any(mark in line.strip() for line in tail):
            return mark
    if not any("," in line for line in tail):
        return " " if any(len(line.split()) > 1 and not NUMBER.fullmatch(line.strip()) for line in tail) else ";"
    if all(re.fullmatch(r"\s*-?\d+(,\d+)?(\s+-?\d+(,\d+)?)+\s*", line) for line in tail):
        return " "
    if not all(re.fullmatch(r"\s*[-+]?\d+(,\d+([eE][-+]?\d+)?)?°?\s*", line) for line in data):
        return ","
    # Lines such as "12,5": one decimal number, or two whole ones. The line above them has a comma only if two.
    above = lines[lines.index(data[0]) - 1] if lines.index(data[0]) else ""
    if "," in above.strip(", ") and all("," in line for line in data):
        return ","
    wholes, _, fractions = zip(*(line.strip().rstrip("°").partition(",") for line in data), strict=True)
    counts_up = list(map(int, wholes)) in [list(range(first, first + len(data))) for first in (0, 1)]
    if (
        counts_up
        and not is_name(above)
        and len(set(fractions)) > 1
        and not any(re.match(r"0\d|$", part) for part in fractions)
    ):
        raise ValueError(
            f"A line such as {data[-1]!r} may be a view's number and its angle, or one angle with a decimal comma. "
            "Add a first line: 'view,angle_deg' for the one, 'angle_deg' for the other."
        )
    return ";"
