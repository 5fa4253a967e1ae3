"""Tables of numbers as people save them: any separator, decimal commas, titles, comments and empty rows."""

import csv
import re
from dataclasses import dataclass

import numpy as np

NUMBER = re.compile(
    r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(°|\ufffd|deg(?:rees?)?|rad(?:ians?)?)?", re.IGNORECASE
)
ANGLE_NAME = re.compile(
    r"angl|angul|theta|θ|tilt|winkel|rot|omega|\bphi|°|(?<![a-z])(deg|rad)(ree|ian)?s?\b", re.IGNORECASE
)
_MISSING = re.compile(r"[-+]?(nan|inf)|n/?a|null|none|[-?]", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """names: the header's cells, or empty. rows: line number and cells. preamble: titles, comments and header."""

    names: list[str]
    rows: list[tuple[int, list[str]]]
    preamble: list[str]

    def cells(self, column: int) -> list[tuple[int, str]]:
        return [(line, cells[column] if column < len(cells) else "") for line, cells in self.rows]

    def numbers(self, column: int) -> np.ndarray:
        return numbers_in(self.cells(column))

    def column(self, *beginnings: str) -> int | None:
        return next((place for place, name in enumerate(self.names) if name.lower().startswith(beginnings)), None)

    def noted(self, key: str) -> str:
        """The text of the leading line '# key: text', less any empty cells that a spreadsheet added."""
        return next(iter(self.all_noted(key)), "")

    def all_noted(self, key: str) -> list[str]:
        found = (re.match(rf'[\s"]*#\s*{key}:(.*)', line, re.IGNORECASE) for line in self.preamble)
        return [match[1].strip(' \t,;"') for match in found if match]


def parse_table(text: str) -> Table:
    lines = [(number, line.strip(" []()")) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(' \t,;"') and not line.lower().startswith("sep=")]
    comment = re.compile(r'["\'\s]*(#|%|//|```)')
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
    numeric = [column for column, cell in enumerate(rows[-1][1]) if NUMBER.fullmatch(cell)]
    if not numeric:
        raise ValueError(f"Line {rows[-1][0]} holds no number: {body[-1][1][:60]!r}.")

    def is_data(cells: list[str]) -> bool:
        return 2 * sum(column < len(cells) and bool(NUMBER.fullmatch(cells[column])) for column in numeric) > len(
            numeric
        )

    def is_header(cells: list[str]) -> bool:
        return any(map(ANGLE_NAME.search, cells)) and not any(map(NUMBER.fullmatch, cells))

    headers = [place for place, (_, cells) in enumerate(rows[:50]) if is_header(cells) and len(cells) > numeric[-1]]
    start = next(place for place, (_, cells) in enumerate(rows) if is_data(cells))
    if headers and delimiter != " " and len(numeric) > 1:
        start = (
            next(
                place
                for place in headers
                if (len(rows[place][1]) == len(rows[headers[-1]][1]) and all(rows[place][1][1:]))
                or place == headers[-1]
            )
            + 1
        )
    while start and len(rows[start - 1][1]) == 1 and _MISSING.fullmatch(rows[start - 1][1][0]):
        start -= 1  # a first angle that is missing must not pass for a title
    preamble = [line for number, line in lines if number < rows[start][0]]
    names = split(comment.sub("", preamble[-1], 1)) if preamble else []
    if len(names) == len(rows[start][1]) > 1 and not any(map(NUMBER.fullmatch, rows[start][1])):  # a row of units
        names, start = (
            [f"{name} {unit}".strip(" -") for name, unit in zip(names, rows[start][1], strict=True)],
            start + 1,
        )
    if delimiter == " " and preamble:  # a unit in brackets belongs to the name before it
        names = re.split(r"\s+(?![(\[])", comment.sub("", preamble[-1], 1).strip())
    return Table(names if len(names) > numeric[-1] or len(rows) == start + 1 else [], rows[start:], preamble)


def _delimiter(lines: list[str]) -> str:
    """The separator of cells; ";" also stands for none, where commas are decimal."""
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
    # Lines such as "12,5": one decimal number, or two whole ones.
    place = lines.index(data[0])
    if place and "," in lines[place - 1].strip(", ") and all("," in line for line in data):
        return ","
    halves = [line.strip().partition(",") for line in data]
    counts_up = [int(whole.rstrip("°")) for whole, _, _ in halves] in [
        list(range(first, first + len(data))) for first in (0, 1)
    ]
    fractions = {fraction for _, _, fraction in halves}
    named = place and ANGLE_NAME.search(lines[place - 1])
    if counts_up and not named and len(fractions) > 1 and not any(re.match(r"0\d|$", part) for part in fractions):
        raise ValueError(
            f"A line such as {data[-1]!r} may be a view's number and its angle, or one angle with a decimal comma. "
            "Add a first line: 'view,angle_deg' for the one, 'angle_deg' for the other."
        )
    return ";"


def numbers_in(cells: list[tuple[int, str]]) -> np.ndarray:
    values = []
    for line, cell in cells:
        if not (match := NUMBER.fullmatch(cell)):
            raise ValueError(f"Line {line} has {cell[:40]!r} where a number is needed.")
        values.append(float(match[1].replace(",", ".")))
    return np.array(values)
