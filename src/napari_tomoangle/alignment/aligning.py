"""From rough angles to the whole motion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..measures.statistics import SIGNIFICANT, some_views
from ..model.beam import ConeBeam, fan_of
from ..model.circle import SHORT, Arc
from ..preparation.hardening import hardening_in
from ..runtime.progress import Progress, Update
from ..runtime.threads import thread_map
from .axis import estimate_centre
from .drift import from_centroids, from_neighbours, lifts_from_sums
from .frames import NEARLY_WHOLE, Frames
from .lean import lean, lean_from_sums
from .matching import Match, matched
from .motion import Leeway, Motion
from .refining import best_lean, refinements, sizes
from .screening import inconsistency
from .straightening import upright

GLANCE = 32  # pixels across the field, at which starts and rivals are compared
GLANCE_VIEWS, GLANCE_BANDS, GLANCE_ROUNDS = 72, 6, 10
LOG_LEEWAY, COARSE_LEEWAY = 2.0, 0.5  # degrees; coarse images bend the angles, so there they stay near the log
DRIFT_LEEWAY = 0.1  # of the detector's width
SETTLING, SETTLED = 14, 0.02  # matches at a glance, until the drift changes by so many of its pixels
SETTLING_BANDS, SETTLING_ROUNDS = 10, 25
CLEARLY_BETTER = 0.6  # of another motion's misfit
AXIS_GAIN = 0.8  # of the misfit about the detector's middle
FLAT_SIZE = 56
APART = 3  # columns, over which interpolation no longer joins the noise
SAME_LIFTS = 0.1  # rows, rms
LEAN_STEPS = (2.0, 1.0, 1.0)  # degrees


@dataclass(frozen=True, eq=False)
class Alignment:
    """frames: upright, and for parallel beams without hardening. turn: the tilt's part that this took, 0 or ±90°.

    tilt, lifts: of the upright frames, as far as the row sums tell them. axis: its column, if it is given.
    fan: as in a `Motion`. leaned: the row sums have settled the tilt, more finely than an image could.
    """

    frames: Frames
    turn: float
    tilt: float
    lifts: np.ndarray
    axis: float | None
    fan: float = 0.0
    leaned: bool = False

    @classmethod
    def of(
        cls, projections: Any, axis: float | None = None, beam: ConeBeam | None = None, log: np.ndarray | None = None
    ) -> Alignment:
        frames = Frames.of(projections, beam)

        def leaning(tilt: float) -> Alignment:
            turned, rest = upright(projections, tilt)
            own, turn = (frames, 0.0) if turned is projections else (Frames.of(turned, beam), tilt + rest)
            found = cls(own, turn, rest, lifts_from_sums(own, rest), axis, fan_of(beam))
            return found if beam is not None else found._unhardened()._leaned()

        tilt, clear = lean(frames, log) if frames.is_stack else (0.0, True)
        if clear or (beam is None and frames.whole):
            found = leaning(tilt)
            if clear or found.leaned:
                return found
        return leaning(0.0)

    @cached_property
    def shows_lifts(self) -> bool:
        """Whether the object changes along the axis. The lifts of a plain rod would only follow the noise."""
        if not self.frames.is_stack:
            return False
        views = some_views(self.frames.shown, GLANCE_VIEWS // 3)
        changes = np.diff(self._straight(views)[:, ::2], axis=1)
        products = changes[..., APART:] * changes[..., :-APART]
        return bool(products.mean() > 2 * SIGNIFICANT * products.std() / np.sqrt(products.size))

    def still(self, angles: np.ndarray) -> Motion:
        """Without shifts, and about the detector's middle unless the axis is given."""
        centre = (self.frames.width - 1) / 2 if self.axis is None else self.axis
        return Motion(angles, 0 * self.lifts, self.lifts, centre, self.tilt, self.fan)

    def flattened(self, motion: Motion) -> Alignment:
        """With a cone's rows made fans, which matching can take one by one."""
        if self.frames.cone is None:
            return self
        return replace(self, frames=replace(self.frames, flattening=self.frames.change(motion, motion.fan, FLAT_SIZE)))

    def of_views(self, views: np.ndarray, axis: float | None) -> Alignment:
        return replace(self, frames=self.frames.of_views(views), lifts=self.lifts[views], axis=axis)

    def whole_tilt(self, lean: float) -> float:
        """For this lean of the upright frames: in the frames as they were given, within ±90°."""
        tilt = self.turn - lean if self.turn else lean
        return tilt if abs(tilt) <= 90 else tilt - 2 * self.turn

    def leeway(self, log: np.ndarray, angles: float = LOG_LEEWAY) -> Leeway:
        drift = DRIFT_LEEWAY * self.frames.width
        return Leeway(log, angles, drift, drift * self.shows_lifts, centre=True, learned=True)

    def glance(
        self,
        motion: Motion,
        leeway: Leeway | None = None,
        size: int = GLANCE,
        rounds: int = GLANCE_ROUNDS,
        radius: float | None = None,
    ) -> Match:
        """A quick match of some views, to compare motions by. Without ``leeway`` nothing moves."""
        views = some_views(np.arange(len(motion.angles)), GLANCE_VIEWS)
        frames, some = self.frames.of_views(views), motion.of_views(views)
        radius, log = radius or frames.radius(some), some.angles
        leeway, rounds = (Leeway(log), 0) if leeway is None else (replace(leeway, log=log), rounds)
        return matched(frames, some, leeway, radius, self._size(radius, size), GLANCE_BANDS, rounds)

    def start(self, log: np.ndarray, centre: float | None = None) -> tuple[Motion, Match]:
        """The best of the first guesses, and its `glance`. ``centre`` is the axis, were the scan steady."""
        frames, leeway = self.frames, self.leeway(log, COARSE_LEEWAY)
        still = self.still(log)
        guesses = [from_centroids(frames, still).centred(frames.width, self.axis)] * (frames.truncation < NEARLY_WHOLE)
        if not frames.whole:
            chained = from_neighbours(frames, still).centred(frames.width, still.centre)
            guesses += [still, chained, *[replace(chained, lifts=self.lifts)] * bool(self.lifts.any())]
        if self.fan:  # a fan bends the centroids' path, and a cone lifts whatever comes nearer to the source
            steady = replace(still, lifts=0 * self.lifts, centre=guesses[0].centre if centre is None else centre)
            guesses += [steady, *[replace(guesses[0], lifts=steady.lifts)] * bool(self.lifts.any())]
        radius = frames.radius(guesses[0])
        glances = thread_map(lambda guess: self.glance(guess, leeway, radius=radius), guesses)
        best = min(zip(guesses, glances, strict=True), key=lambda pair: pair[1].misfit)
        if frames.whole or self.axis is not None:
            return best
        if centre is None and (column := estimate_centre(frames.sinogram[None], log)) is not None:
            centre = frames.detector(column)
        if centre is None or centre == still.centre:
            return best
        # Drift throws the estimate of the axis, so it must prove itself.
        aside = self.glance(moved := replace(still, centre=centre), leeway)
        return (moved, aside) if aside.misfit < AXIS_GAIN * best[1].misfit else best

    def inconsistencies(self, logs: list[np.ndarray]) -> list[float]:
        """Of each, for an object that stays in view; whatever its drift."""
        frames = self.frames
        motion = from_centroids(frames, self.still(logs[0]))
        bands, centres = frames.bands(motion, GLANCE_BANDS)[0], frames.column(motion.centre + motion.shifts)
        return [inconsistency(bands, log, centres, frames.radius(motion) / frames.pitch) for log in logs]

    def settled(self, motion: Motion, leeway: Leeway, progress: Progress) -> Motion:
        """With the drift and the lean that coarse images give."""
        frames, radius, start = self.frames.within(motion), self.frames.radius(motion), motion
        size, coarse = self._size(radius, GLANCE), replace(leeway, angles=min(leeway.angles, COARSE_LEEWAY))
        for _ in range(SETTLING * bool(leeway.shifts or leeway.lifts)):
            progress(Update("Finding the drift", 0))
            frames = frames if motion is start else replace(self, frames=frames).flattened(motion).frames
            before, match = motion, matched(frames, motion, coarse, radius, size, SETTLING_BANDS, SETTLING_ROUNDS)
            motion = replace(match.motion, angles=before.angles)
            if np.hypot(motion.shifts - before.shifts, motion.lifts - before.lifts).mean() < SETTLED * match.pitch:
                break
        if self.leaned or not frames.is_stack or (not frames.whole and Arc.of(motion.angles).length < SHORT):
            return motion
        for step in LEAN_STEPS:
            progress(Update("Finding the axis's lean", 0.5))
            before, motion = motion, best_lean(frames, motion, leeway, radius, size, step)
            if abs(motion.tilt - before.tilt) < step / 4:
                break
        return motion

    def matches(self, motion: Motion, leeway: Leeway, coarsest: int, progress: Progress) -> Iterator[Match]:
        """Ever finer ones, from ``coarsest`` pixels across the field."""
        radius = self.frames.radius(motion)
        levels = sizes(self.frames, radius, self._size(radius, coarsest))
        levels *= 1 + (leeway.learned and len(levels) == 1)  # the first sets the prior for the second
        return refinements(self.frames.within(motion), motion, leeway, radius, levels, progress)

    def concluded(self, motion: Motion) -> Motion:
        """In its mean position, and without moves too slight to show.

        Where the row sums bear out the lifts they replace them, since they see finer detail than the bands do.
        """
        frames = self.frames
        if frames.whole and motion.lifts.any() and not self.fan:
            lifts = lifts_from_sums(frames, motion.tilt)
            if (lifts - motion.lifts).std() < min(SAME_LIFTS * frames.height, motion.lifts.std()):
                motion = replace(motion, lifts=lifts)
        motion = motion.centred(frames.width, self.axis)
        return motion.without_slight(frames.radius(motion), frames.tall)

    def _leaned(self) -> Alignment:
        if not self.frames.whole or (tilt := lean_from_sums(self.frames, self.still(0 * self.lifts))) is None:
            return self
        return replace(self, tilt=tilt, lifts=lifts_from_sums(self.frames, tilt), leaned=True)

    def _unhardened(self) -> Alignment:
        """A row's sums tell of hardening only once the lifts are undone."""
        frames, hardening = self.frames, hardening_in(self._straight(some_views(np.arange(len(self.lifts)))))
        return self if hardening is None else replace(self, frames=replace(frames, pixels=hardening(frames.pixels)))

    def _straight(self, views: np.ndarray) -> np.ndarray:
        return self.frames.of_views(views).straight(self.still(0 * self.lifts).of_views(views))

    def _size(self, radius: float, across: int) -> int:
        """Of an image with so many pixels ``across`` its part in the field, unless the detector has fewer."""
        field = min(2 * radius, self.frames.width)
        return max(8, round(min(across, field / self.frames.pitch) * 2 * radius / field))
