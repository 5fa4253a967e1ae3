"""The result of projection selection."""

from dataclasses import dataclass, field

import numpy as np

from ..model.circle import full_turn

METHODS = ("cnn", "search", "equiangular")


@dataclass(frozen=True, eq=False)
class Choice:
    """indices: ``(count,)`` distinct views of the scan, ascending. angles: theirs, in degrees.

    scores: ``(view,)`` how useful each view of the scan seems, from 0 to 1. view_angles: all views' angles.
    notes: what the method has to say of its choice.
    """

    indices: np.ndarray
    angles: np.ndarray
    scores: np.ndarray = field(repr=False)
    view_angles: np.ndarray = field(repr=False)
    method: str = "cnn"
    notes: tuple[str, ...] = ()

    def from_view_at(self, angle: float) -> np.ndarray:
        """The turns of the stage, in [0, 360), that give these views from one at ``angle`` in the drawing's frame."""
        return full_turn(self.angles - angle)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each method's choice, and the RME against ``truth`` of two reconstructions from it.

    errors: of the default binary reconstruction. plain_errors: of plain thresholded SART.
    pitch: how many of the input's pixels one pixel of ``truth`` spans; large objects are shrunk.
    """

    choices: dict[str, Choice]
    errors: dict[str, float]
    plain_errors: dict[str, float]
    truth: np.ndarray = field(repr=False)
    pitch: float = 1.0

    def __str__(self) -> str:
        lines = [f"{name:<12}{self.errors[name]:>8.3f}{self.plain_errors[name]:>18.3f}" for name in self.choices]
        return "\n".join([f"{'method':<12}{'RME':>8}{'RME, plain SART':>18}", *lines])
