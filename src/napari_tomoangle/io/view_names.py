"""The numbers in the names of a folder's views, which give their order and may be their angles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..measures.statistics import is_whole
from ..model.fit import AngleFit

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
DENSE = 0.75  # the share of its range that a frame counter fills; some frames may have been flats, or lost
ROUNDING = 0.51  # of a name's last digit


@dataclass(frozen=True, eq=False)
class ViewNames:
    """paths: in order. candidates: the numbers that may be angles, each as ``(view,)`` values and their rounding.

    counted: whether the order is that of acquisition, and not that of the angles.
    """

    paths: list[Path]
    candidates: Sequence[tuple[np.ndarray, float]] = ()
    counted: bool = True

    @classmethod
    def of(cls, paths: list[Path]) -> ViewNames:
        """By the frame counter where there is one; else by the numbers from left to right, with their signs."""
        paths = sorted(paths, key=_natural)
        parts = [_NUMBER.split(path.stem.casefold()) for path in paths]
        if len({tuple(text.rstrip("+-") for text in name[::2]) for name in parts}) > 1:
            return cls(paths)  # names of several kinds, whose numbers cannot be compared
        fields = [_field(parts, place) for place in range(1, len(parts[0]), 2)]
        fields = [field for field in fields if np.ptp(field[0])]
        counters = [place for place, (values, _) in enumerate(fields) if _counts_frames(values)]
        if counters:
            order, counted = np.argsort(fields.pop(counters[-1])[0]), True
        else:
            order = np.lexsort([np.arange(len(paths)), *(values for values, _ in fields[::-1])])
            counted = len(fields) != 1 or (is_whole(fields[0][0]) and fields[0][0].min() >= 0)
        return cls([paths[view] for view in order], [(values[order], step) for values, step in fields], counted)

    def __str__(self) -> str:
        first, last = self.paths[0].name, self.paths[-1].name
        return f"{len(self.paths)} files were read in the order of their numbers, from {first} to {last}."

    def paired(self, angles: np.ndarray) -> np.ndarray:
        """A list of angles in the order of the files. Names that hold the same angles tell which is whose."""
        if len(angles) != len(self.paths):
            return angles
        for values, step in self.candidates:
            if np.abs(np.sort(values) - np.sort(angles)).max() <= ROUNDING * step:
                if np.abs(values - angles).max() <= ROUNDING * step:
                    return angles
                return np.sort(angles)[np.argsort(np.argsort(values, kind="stable"))]
        if not self.counted and (np.diff(angles) < 0).any():
            raise ValueError(
                f"File names such as {self.paths[0].name} seem to hold angles and no frame number, but the angles "
                "given are other ones, and do not ascend as the files do. Number the files, or sort the angles."
            )
        return angles

    def renumbered(self, fit: AngleFit) -> AngleFit:
        """Release 0.1.0 read a folder by its runs of digits alone, and its fits say so and keep that order."""
        if len(fit.angles) != len(self.paths) or not any("read in natural order" in note for note in fit.notes):
            return fit
        places = {path: place for place, path in enumerate(sorted(self.paths, key=_natural))}
        return replace(fit.of_views(np.array([places[path] for path in self.paths])), notes=())  # so it is done once


def _natural(path: Path) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.stem.casefold()))]


def _field(parts: list[list[str]], place: int) -> tuple[np.ndarray, float]:
    """A dash is a sign if some names lack it, or if it has nothing to separate."""
    signs = [name[place - 1].endswith("-") for name in parts]
    signed = not all(signs) or parts[0][place - 1][-2:-1] in ("_", " ") or (place == 1 and parts[0][0] == "-")
    values = np.array(
        [float(name[place]) * (-1 if sign and signed else 1) for name, sign in zip(parts, signs, strict=True)]
    )
    return values, 10.0 ** -max(len(name[place].partition(".")[2]) for name in parts)


def _counts_frames(values: np.ndarray) -> bool:
    distinct = len(np.unique(values)) == len(values)
    return distinct and is_whole(values) and values.min() >= 0 and len(values) > DENSE * np.ptp(values)
