"""Rays from a point."""

from dataclasses import dataclass

from ..runtime.checks import check_range


@dataclass(frozen=True)
class ConeBeam:
    """A point source and a flat detector; on a sinogram, a fan. The three lengths are in any one unit.

    source_to_axis, source_to_detector: at angle θ the source lies at ``source_to_axis · (sin θ, −cos θ)``.
    pixel_size: of the detector as it was read out, after any binning.
    source_row: the row that is level with the source; by default the middle one.
    """

    source_to_axis: float
    source_to_detector: float
    pixel_size: float
    source_row: float | None = None

    def __post_init__(self) -> None:
        for name in ("source_to_axis", "source_to_detector", "pixel_size"):
            object.__setattr__(self, name, check_range(name, getattr(self, name), 1e-30))
        if self.source_row is not None:
            object.__setattr__(self, "source_row", check_range("source_row", self.source_row))
        if self.source_to_detector < self.source_to_axis:
            raise ValueError(
                f"The detector is nearer than the axis: source_to_detector is {self.source_to_detector:g} and "
                f"source_to_axis {self.source_to_axis:g}. Both are measured from the source."
            )

    @classmethod
    def in_pixels(cls, distance: float, source_row: float | None = None) -> "ConeBeam":
        """For a source so many of the image's pixels from the axis, which is all that the angles and the image need."""
        return cls(distance, distance, 1.0, source_row)

    @property
    def distance(self) -> float:
        """From the source to the axis, in the image's pixels: the detector's, shrunk to the axis."""
        return self.source_to_detector / self.pixel_size

    def level(self, rows: int) -> float:
        """The source's row on a detector with so many."""
        return (rows - 1) / 2 if self.source_row is None else self.source_row

    def __str__(self) -> str:
        distances = f"{self.source_to_axis:g} from the axis and {self.source_to_detector:g} from the detector"
        return f"a source {distances}, with pixels of {self.pixel_size:g}"


def fan_of(beam: ConeBeam | None) -> float:
    """One over the source's distance in pixels; 0 for parallel beams."""
    return 0.0 if beam is None else 1 / beam.distance


def check_beam(beam: ConeBeam | None, width: float) -> None:
    """``width``: of the field, in pixels."""
    if beam is not None and not isinstance(beam, ConeBeam):
        raise ValueError(f"beam must be a ConeBeam, or None for parallel beams, not {beam!r}.")
    if beam is not None and beam.distance <= width / 2:
        raise ValueError(
            f"The source lies inside the field: it is {beam.distance:.4g} px from the axis, and the field reaches "
            f"{width / 2:.4g} px. Give source_to_axis, source_to_detector and pixel_size in one unit."
        )
