"""Whether angles can be trusted, and if not, why."""

from dataclasses import dataclass
from enum import Enum

SMEARED_ARC = 140  # degrees; a shorter range of directions visibly smears the slice
DENSE_VIEWS = 30  # with fewer, the widest gap is chance, and no missing wedge


class Trouble(Enum):
    """What can be wrong with a fit, with the words for it."""

    SYMMETRIC = (
        "The object is too symmetric: views from different angles look alike. The slice may still be right. "
        "Mount it off the axis, add a marker, or keep the views in their order of acquisition."
    )
    NOISY = (
        "The views are too noisy to tell their angles apart. "
        "Expose for longer, add rows, or keep the views in their order of acquisition."
    )
    FEW_VIEWS = "There are too few views to rule out other angles. Take more views."
    TRUNCATED = (
        "The object leaves the field of view, which bends the angles. "
        "Widen the field, or check that the background was removed."
    )
    INCONSISTENT = (
        "These are not projections of one rigid object in this beam, or the search failed. "
        "Check that the data is line integrals in (view, column) order, and that the sample neither deforms nor tilts."
    )
    FAN = (
        "A fan or cone beam from a source about {source:.0f} px from the axis explains the views better. Give the "
        "scanner's distances, or this one: beam=ConeBeam.in_pixels({source:.0f}) (--source-distance {source:.0f})."
    )
    SCALE = (
        "The scale of the angles cannot be known from so short an arc: it spans {arc:.0f}°, give or take {share:.0%}. "
        "Align to a log of the angles, or widen the range."
    )
    DISAGREEING = (
        "The views' consistency and the sharpness of their image call for different angles. "
        "Keep the views in their order of acquisition, or align to a log of the angles."
    )
    STRANGER = (
        "The views are not plainly of this part. "
        "Check that it is the right drawing, that it is filled, and that it is in the detector's pixels."
    )
    EQUIVALENT = (
        "The part looks alike from several sides: view {view} fits at {angles}. "
        "Unless it is symmetric, more views or less noise will tell them apart."
    )
    WRONG_LOG = "The views contradict the log of their angles. {cause}"
    NETWORK_ASTRAY = (
        "The network alone is about {degrees:.0f}° from the angles that make the views consistent. "
        "Use the joint method, or fine-tune the network on objects of this kind."
    )


@dataclass(frozen=True)
class Verdict:
    """``trouble`` is None for reliable angles, and for a verdict from a file, which keeps only the words.

    source: with `Trouble.FAN`, the distance in pixels that fits best.
    """

    reliable: bool
    reason: str
    trouble: Trouble | None = None
    source: float | None = None

    @classmethod
    def sound(cls, views: int, arc: float, rough: bool = False) -> Verdict:
        """For so many ``views`` over ``arc`` degrees of directions. ``rough``: they leave a clear misfit."""
        reason = f"The {views} views are consistent with one object at these angles."
        if arc < SMEARED_ARC and views > DENSE_VIEWS:
            reason += f" They cover only {arc:.0f}°, so the slice will be smeared along the views."
        if rough:
            reason += " The object is not quite rigid, or not quite on one axis, so the slice will be blurred."
        return cls(True, reason)

    @classmethod
    def of_part(cls, views: int) -> Verdict:
        fit = "view fits the part at this angle" if views == 1 else f"{views} views fit the part at these angles"
        return cls(True, f"The {fit}.")

    @classmethod
    def of_family(cls, views: int) -> Verdict:
        return cls(True, f"The network knows this kind of object, and the {views} views are consistent at its angles.")

    @classmethod
    def against(cls, trouble: Trouble, source: float | None = None, **figures: float | str) -> Verdict:
        return cls(
            False, trouble.value.format(source=source, **figures), trouble, source if trouble is Trouble.FAN else None
        )

    def __str__(self) -> str:
        return f"{'Reliable' if self.reliable else 'NOT RELIABLE'}. {self.reason}"
