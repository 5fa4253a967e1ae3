"""The result of angle inference."""

from dataclasses import dataclass, field, replace

import numpy as np

from .beam import ConeBeam, check_mirror
from .circle import full_turn
from .geometry import Poses
from .verdict import Trouble, Verdict

UNKNOWN = 90.0  # the uncertainty of an angle of which nothing is known


@dataclass(frozen=True, eq=False)
class AngleDistributions:
    """Each view's probable angles: ``weights[v, k]`` is the probability of ``angles[v] + offsets[v, k]``.

    Both arrays are ``(view, sample)``; offsets are degrees and each row of weights sums to 1.
    """

    offsets: np.ndarray
    weights: np.ndarray

    def of_views(self, views: np.ndarray) -> AngleDistributions:
        return AngleDistributions(self.offsets[views], self.weights[views])

    def density(self, view: int) -> tuple[np.ndarray, np.ndarray]:
        """One view's distribution as a smooth curve: offsets in degrees, and the probability per degree."""
        offsets, weights = self.offsets[view], self.weights[view]
        width = 2.5 * np.median(np.diff(np.sort(offsets))) + 0.01
        grid = np.unique(np.linspace(-4, 4, 17)[:, None] * width + offsets)
        return grid, np.exp(-0.5 * ((grid[:, None] - offsets) / width) ** 2) @ weights / (width * np.sqrt(2 * np.pi))


@dataclass(frozen=True, eq=False)
class AngleFit:
    """Angles inferred from projections, up to one rotation and one mirror of the whole object; or a log's, refined.

    angles: ``(view,)`` degrees, finite for every view. Inferred ones lie in [0, 360), with the first inlier at 0
        unless they are in a drawing's frame.
    uncertainty: ``(view,)`` degrees, like a standard deviation; the benchmarks say how well it is calibrated.
    inliers: ``(view,)`` bool; False for blank, saturated or foreign views.
    centre: the detector column of the rotation axis.
    shifts: ``(view,)`` pixels; view ``v`` has its axis at column ``centre + shifts[v]``.
    verdict: whether the angles can be trusted; `reliable` and `reason` are its parts.
    notes: what was done to the data and assumed about it.
    distributions: the spread around each angle; see `spread`.
    pae_angles: ``(view,)`` the network's own estimate in the frame of ``angles``; NaN for views it did not see.
    lifts: ``(view,)`` how many rows down the axis the object has moved. tilt: the axis's lean, clockwise, in degrees.
        With a tilt, ``centre``, ``shifts`` and ``lifts`` are those of the frames turned upright about their middle.
    beam: the one that the angles were found in, and that they bring to data which has none.
    """

    angles: np.ndarray
    uncertainty: np.ndarray
    inliers: np.ndarray
    centre: float
    shifts: np.ndarray
    verdict: Verdict
    notes: tuple[str, ...] = ()
    distributions: AngleDistributions | None = field(default=None, repr=False)
    pae_angles: np.ndarray | None = field(default=None, repr=False)
    lifts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    tilt: float = 0.0
    beam: ConeBeam | None = None

    def __post_init__(self) -> None:
        if not len(self.lifts):
            object.__setattr__(self, "lifts", np.zeros(len(self.angles)))

    @property
    def reliable(self) -> bool:
        return self.verdict.reliable

    @property
    def reason(self) -> str:
        return self.verdict.reason

    @property
    def poses(self) -> Poses:
        return Poses(self.angles, self.shifts)

    def listing(self, most: int = 6) -> str:
        """The first angles, in words."""
        pairs = zip(self.angles[:most], self.uncertainty, strict=False)
        return ", ".join(f"{angle:.1f}° ± {spread:.1f}°" for angle, spread in pairs) + ", …" * (len(self.angles) > most)

    def spread(self) -> AngleDistributions:
        """The stored distributions, or else Gaussians as wide as `uncertainty`."""
        if self.distributions is not None:
            return self.distributions
        steps = np.linspace(-3, 3, 25)
        weights = np.exp(-0.5 * steps**2)
        offsets = self.uncertainty[:, None] * steps
        return AngleDistributions(offsets, np.broadcast_to(weights / weights.sum(), offsets.shape))

    def of_views(self, views: np.ndarray) -> AngleFit:
        """The fit of some of the views, in the order given."""
        spread = self.distributions
        return replace(
            self,
            angles=self.angles[views],
            uncertainty=self.uncertainty[views],
            inliers=self.inliers[views],
            shifts=self.shifts[views],
            lifts=self.lifts[views],
            distributions=spread and spread.of_views(views),
            pae_angles=None if self.pae_angles is None else self.pae_angles[views],
        )

    def among(self, views: np.ndarray, angles: np.ndarray) -> AngleFit:
        """This fit of some ``views`` for all, of which the others are outliers at their ``angles``."""
        if len(views) == len(angles):
            return self

        def filled(values: np.ndarray, others: np.ndarray | float) -> np.ndarray:
            every = np.broadcast_to(others, len(angles)).astype(values.dtype)
            every[views] = values
            return every

        return replace(
            self,
            angles=filled(self.angles, angles),
            uncertainty=filled(self.uncertainty, UNKNOWN),
            inliers=filled(self.inliers, False),
            shifts=filled(self.shifts, 0),
            lifts=filled(self.lifts, 0),
            distributions=self.distributions and self.distributions.of_views(filled(np.arange(len(views)), 0)),
            notes=(
                *self.notes,
                f"{len(angles) - len(views)} of {len(angles)} views are blank or saturated, and are left out.",
            ),
        )

    def turned(self, degrees: float = 0.0, mirror: bool = False) -> AngleFit:
        """The same fit for the object mirrored top to bottom (if asked), then turned anticlockwise."""
        check_mirror(mirror, self.beam)
        sign = -1 if mirror else 1
        spread = self.distributions
        return replace(
            self,
            angles=full_turn(sign * self.angles + degrees),
            distributions=None if spread is None else replace(spread, offsets=sign * spread.offsets),
            pae_angles=None if self.pae_angles is None else full_turn(sign * self.pae_angles + degrees),
        )


class DoubtfulAngles(ValueError):
    """The angles that a result would rest on are not reliable. ``fit`` holds them."""

    def __init__(self, fit: AngleFit) -> None:
        super().__init__(fit)
        self.fit = fit

    def __str__(self) -> str:
        if self.fit.verdict.trouble is Trouble.WRONG_LOG:
            return (
                f"{self.fit.reason} Correct the angles, or leave them out (--infer) to have them inferred. "
                "align=False (--no-align) believes them."
            )
        if self.fit.verdict.trouble is Trouble.FAN:
            return f"{self.fit.reason} To go on all the same, give the angles, with align=False (--no-align)."
        return (
            f"The inferred angles are not reliable. {self.fit.reason} To go on with them all the same, "
            "give them explicitly: angles=infer_angles(data), --angles with the file from 'tomoangle angles', "
            "or Reconstruct anyway in the Infer angles dock."
        )
