"""Rays from a point."""

from dataclasses import asdict, dataclass

from ..runtime.checks import check_range

BEAM_FIELDS = ("source_to_axis", "source_to_detector", "pixel_size", "source_row")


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
        for name in BEAM_FIELDS[:3]:
            object.__setattr__(self, name, check_range(name, getattr(self, name), 1e-30))
        if self.source_row is not None:
            object.__setattr__(self, "source_row", check_range("source_row", self.source_row))
        if self.source_to_detector < self.source_to_axis:
            raise ValueError(
                f"The detector is nearer than the axis: source_to_detector is {self.source_to_detector:g} and "
                f"source_to_axis {self.source_to_axis:g}. Both are measured from the source."
            )

    @classmethod
    def in_pixels(cls, distance: float, source_row: float | None = None) -> ConeBeam:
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


def beam_fields(beam: ConeBeam | None) -> dict[str, float]:
    """As files keep them."""
    return {} if beam is None else {name: value for name, value in asdict(beam).items() if value is not None}


def beam_from(fields: dict[str, float]) -> ConeBeam | None:
    """None if they hold neither distance."""
    missing = [name for name in BEAM_FIELDS[:3] if name not in fields]
    if set(BEAM_FIELDS[:2]) <= set(missing):
        return None
    if missing:
        raise ValueError(f"It states a part of a fan or cone beam, but not {' or '.join(missing)}.")
    return ConeBeam(**fields)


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


def check_mirror(mirror: bool, beam: ConeBeam | None) -> None:
    if mirror and beam is not None:
        raise ValueError("A fan or a cone tells the object from its mirror image, so the angles cannot be mirrored.")
