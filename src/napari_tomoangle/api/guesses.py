"""What is guessed about data whose caller gets back only an array."""

import warnings
from collections.abc import Sequence
from typing import Any

from ..model.scan import Scan


class GuessWarning(UserWarning):
    """The data was changed, or something about it was assumed, on the way to a result that has no notes."""


def tell(notes: Sequence[str]) -> None:
    if notes:
        warnings.warn(" ".join(notes), GuessWarning, stacklevel=3)


def new_notes(data: Any, scan: Scan) -> tuple[str, ...]:
    """The notes of ``scan`` that the ``data`` it was made from lacks."""
    return scan.notes[len(data.history) if isinstance(data, Scan) else 0 :]
