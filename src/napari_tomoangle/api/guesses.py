"""What is guessed about data whose caller gets back only an array."""

import warnings
from collections.abc import Sequence


class GuessWarning(UserWarning):
    """The data was changed, or something about it was assumed, on the way to a result that has no notes."""


def tell(notes: Sequence[str], stacklevel: int = 3) -> None:
    if notes:
        warnings.warn(" ".join(notes), GuessWarning, stacklevel)
