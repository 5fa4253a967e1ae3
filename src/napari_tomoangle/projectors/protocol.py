"""All that a solver may know of a projector."""

from typing import Any, Protocol

import numpy as np

from ..model.geometry import Geometry

UNBOUNDED = float(np.finfo(np.float32).max)


class Projector(Protocol):
    """Maps float32 images ``(..., size, size)`` to sinograms ``(..., view, column)`` and back.

    With a cone, ``...`` is the slices and the rows. It works on arrays of its own kind, which come from `put`.
    """

    geometry: Geometry
    image_shape: tuple[int, int]
    sinogram_shape: tuple[int, int]

    @property
    def scattered_order(self) -> np.ndarray:
        """View indices, each far in angle from those just before it, in an order that `correct` runs fast."""

    def put(self, array: np.ndarray) -> Any:
        """A float32 copy that the projector can work on."""

    def fetch(self, array: Any) -> np.ndarray:
        """The way back from `put`."""

    def __call__(self, images: Any) -> Any:
        """Line integrals in pixel units."""

    def transpose(self, sinograms: Any) -> Any:
        """The exact adjoint."""

    def back_project(self, sinograms: Any) -> Any:
        """By linear interpolation, which lacks the adjoint's ripple; times the magnification squared, as in FBP."""

    def correct(
        self,
        images: Any,
        sinograms: Any,
        order: np.ndarray,
        relaxation: float | np.ndarray = 1.0,
        lower: float = -UNBOUNDED,
        upper: float = UNBOUNDED,
    ) -> None:
        """SART's update of the images, in place, for each view index in ``order``.

        Andersen and Kak, Ultrasonic Imaging 6, 81 (1984). The image is clipped after each view.
        ``relaxation`` is one number, or one for each entry of ``order``.
        """
