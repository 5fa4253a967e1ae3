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
_COMMENT = re.compile(r"""^["'\s]*(?:#|%|//|```)|(?<=[\d\s,;°])(?<!^)\s*(?:#(?=\s*[^\s,;])|(?<=\s)(?:%|//)\s*(?=\w))""")
_MISSING = re.compile(r"[-+]?(nan|inf)|n/?a|null|none|[-?]", re.IGNORECASE)
_BEGINS_WITH_NUMBER = re.compile(r"""["'\s]*[-+]?[.,]?\d""")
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
        indexed = len(cells) > 1 and not cells[0] and cells[1:] == list(map(str, range(len(cells) - 1)))  # by pandas
        named = any(map(is_name, cells)) and not any(map(NUMBER.fullmatch, cells))
        return len(cells) > numeric[-1] and (indexed or named)

    def is_row(place: int) -> bool:
        cells = rows[place][1]
        numbers = sum(column < len(cells) and bool(NUMBER.fullmatch(cells[column])) for column in numeric)
        return 2 * numbers > len(numeric) and not is_header(cells)

    start = next((place for place in range(len(rows)) if is_row(place)), len(rows) - 1)
    headers = [place for place in range(start) if is_header(rows[place][1])]
    if not headers:  # there may be lone numbers among the titles
        later = [place for place in range(start, min(len(rows) - 1, 50)) if is_header(rows[place][1])]
        headers = later[:1] if later and not any(map(is_row, range(max(start + 1, later[0] - 1), later[0]))) else []
    # Under a header, or from the first line that begins with a number, every line must be a row.
    start = next(
        place
        for place in range(headers[-1] + 1 if headers else 0, len(rows))
        if is_row(place)
        or _BEGINS_WITH_NUMBER.match(body[place][1])
        or _MISSING.fullmatch(rows[place][1][0])
        or (headers and len(numeric) == 1 and not _is_unit(rows[place][1]))
    )
    while start < len(rows) - 1 and _is_unit(rows[start][1]):
        start += 1
    preamble = [line for number, line in lines if number < rows[start][0]]
    above = [_split(re.sub(r"""^["'\s]*(#|%|//)""", "", line), separator) for line in preamble[-2:]]
    if len(above) == 2 and _is_unit(above[1]) and len(above[0]) == len(above[1]):
        above = [[f"{name} ({unit})" for name, unit in zip(*above, strict=True)]]
    elif headers:
        above = [rows[headers[-1]][1]]
    names = above[-1] if above and (len(above[-1]) > numeric[-1] or len(rows) == start + 1) else []
    return Table(names, rows[start:], preamble)


def _without_comment(line: str) -> str:
    return _COMMENT.split(line, 1)[0].strip(" ")


def _is_unit(cells: list[str]) -> bool:
    """Whether it is a row of units."""
    return any(cell.strip("()[]").lower() in UNIT_WORDS for cell in cells) and not any(map(NUMBER.fullmatch, cells))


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
