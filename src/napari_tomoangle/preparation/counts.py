"""From counts to line integrals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from ..measures.statistics import quantile, some_views
from .stack import Index

DEAD = 0.1  # of its neighbours' response to the open beam
UNLIT = 0.02  # of the bright part's response: outside the beam, where the ratio is all noise
NEIGHBOURS = 15  # columns; wide enough to outvote a cluster of dead ones
OFTEN_EMPTY = 0.25  # a pixel without counts in this share of the views has only noise in the others
SIGNED_ZERO = -(2.0**15)  # where electron microscopes put no counts in signed 16 bits
NO_RESPONSE = 0.003  # of its neighbours' counts, in most views; lower than `DEAD`, since a wire may shade it


@dataclass(frozen=True, eq=False)
class Logarithm:
    """``−log((counts − dark) / beam)``. Both are ``(row, column)``; ``beam`` is NaN for dead pixels.

    source: what ``dark`` and ``beam`` came from, in words; empty if from nothing.
    """

    dark: np.ndarray
    beam: np.ndarray
    source: str

    @classmethod
    def of(cls, sample: np.ndarray, dark: np.ndarray, beam: np.ndarray | None, source: str) -> Logarithm:
        if beam is None:
            beam = np.ones_like(dark)
        else:
            known = np.nan_to_num(beam, posinf=0, neginf=0)
            usual = ndimage.median_filter(known, (1, NEIGHBOURS), mode="mirror")
            beam = np.where(known > np.maximum(DEAD * usual, UNLIT * quantile(known, 0.99)), known, np.nan)
        empty = ~(sample > dark)
        shown = ~empty.all(2, keepdims=True)
        dead = (empty & shown).sum(0) > np.maximum(OFTEN_EMPTY * shown.sum(0), 1)
        response = np.median(some_views(sample, 32), 0) - dark
        dead |= response < NO_RESPONSE * ndimage.median_filter(np.nan_to_num(response), (1, NEIGHBOURS), mode="mirror")
        return cls(dark, np.where(dead & ~np.isnan(sample).any(0), np.nan, beam), source)

    def __call__(self, block: np.ndarray, views: Index, rows: slice) -> np.ndarray:
        transmission = (block - self.dark[rows]) / self.beam[rows]
        transmission[~(transmission > 0)] = np.nan
        transmission[~block.any(2)] = np.nan  # a line of zeros was never measured, whatever the dark level
        np.log(transmission, out=transmission)
        return np.negative(transmission, out=transmission)

    def __str__(self) -> str:
        if self.source:
            return f"Counts were corrected by {self.source}, and −log was taken."
        return "The data is counts or transmission, and −log was taken."


def mean_frame(name: str, frames: Any, shape: tuple[int, ...]) -> np.ndarray:
    frames = np.asarray(frames, np.float32)
    if frames.shape[-2:] != shape and (shape[0] > 1 or frames.shape[-1:] != shape[1:]):
        raise ValueError(f"The {name} have shape {frames.shape}, which does not fit views of {shape} (row, column).")
    return frames.reshape(-1, *shape).mean(0)
