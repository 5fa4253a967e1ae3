"""The search for a fan's angles. A view is no longer its opposite's mirror image, so tours go round the full turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...measures.statistics import some_views
from ...measures.support import extent
from ...model.circle import Gaps
from ...runtime.threads import thread_map
from ..conditioning import Conditioned
from ..joint.divergent import FanFit, converged
from ..joint.moments import Moments
from .candidates import disagreement
from .tour import tour_angles

MIXES = 3
LEVELS = ((56, 6, 7, 6), (80, 10, 7, 3), (150, 15, 7, 3))  # views, orders, rounds, and the fits that go on
TOURS = ((40, False), (90, False), (64, True))  # classes, and whether the centroid is left out
TOUR_MOMENTS, DOUBTING = (30, 10, 60, 18), 6  # in each attempt; rounds
EXPLAINED, SAME = 0.0003, 1.0  # a `FanFit.misfit`; degrees
SPANS = np.deg2rad([130, 200, 280])  # of a path that is cut open
RAMPS = np.deg2rad([120, 200, 280, 360, 480, 720])
NEIGHBOURS = 3


def fan_search(
    views: Conditioned,
    moments: Moments,
    chosen: np.ndarray,
    ordered: bool,
    axis: float | None,
    fan: float | None,
    given: Sequence[np.ndarray],
    seed: int,
    report: Callable[[], None],
) -> list[FanFit]:
    """Fits of the ``chosen`` views, best first, in binned columns. fan: its size, if known; its sign is found.

    moments: of those views. given: further starts, in radians.
    """
    sinograms = views.sinograms[:MIXES, chosen] / views.noise[:MIXES, None, None]
    ends = extent(some_views(sinograms[0]), 1.0)
    centre = (
        axis
        if axis is not None
        else views.middle
        if abs(ends.mean() - views.middle) < np.ptp(ends) / 6
        else ends.mean()
    )
    starts = [*given, *(np.linspace(0, 1, len(chosen)) * RAMPS[:, None])[: len(RAMPS) * ordered]]
    shapes = moments.leading(TOUR_MOMENTS[0]).with_mirrors()[0]

    def improved(level: Sequence[int], fit: FanFit, free: bool = True, doubting: int = 0) -> FanFit:
        report()
        count, order, rounds = level[:3]
        some = some_views(np.arange(len(chosen)), count)
        before = replace(fit, radians=fit.radians[some], shifts=fit.shifts[some])
        after = converged(
            sinograms[:, some], ends, before, min(order, len(some) // 2), rounds, free, axis is None, doubting
        )
        return _for_all(after, fit, some, shapes)

    def attempt(number: int, starts: list[np.ndarray]) -> list[FanFit]:
        rng = np.random.default_rng([seed, number, 2])
        fits = [FanFit(start, np.zeros(len(chosen)), centre) for start in (*starts, *_tours(moments, number, rng))]
        for *level, kept in LEVELS:
            fits = _ranked(thread_map(partial(improved, level), fits))[:kept]
        if fan is not None and fits[0].misfit > EXPLAINED:
            fits = _ranked([*fits, *thread_map(partial(improved, LEVELS[-1], doubting=DOUBTING), fits[:2])])
        return fits

    fits = attempt(0, starts)
    if fan is None:
        return fits
    for number in range(1, len(TOUR_MOMENTS)):  # until the views are explained, or the same answer comes twice
        if fits[0].misfit < EXPLAINED:
            break
        best, others = fits[0], attempt(number, [])
        fits = _ranked([*fits, *others])
        if disagreement(np.rad2deg(best.radians), np.rad2deg(others[0].radians)) < SAME:
            break
    signed = [replace(fit, fan=np.copysign(fan, fit.fan)) for fit in fits[:2]]
    signed.append(replace(signed[0], fan=-signed[0].fan))
    return _ranked(thread_map(partial(improved, LEVELS[-1], free=False), signed))


def _ranked(fits: list[FanFit]) -> list[FanFit]:
    return sorted(fits, key=lambda fit: -fit.evidence)


def _tours(moments: Moments, attempt: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Closed, cut open at their longest step, and as for parallel beams."""
    starts = []
    for count, centred in TOURS:
        both = moments.leading(TOUR_MOMENTS[attempt]).with_mirrors(None if centred else 0.0)
        closed = 2 * tour_angles(both[[0, 0]], count, 1.0, rng) % (2 * np.pi)
        gaps = Gaps.of(closed + 1e-6 * rng.random(len(closed)), 2 * np.pi)
        ranks = np.argsort(np.roll(gaps.order, -1 - gaps.widths.argmax())) / len(closed)
        along = (closed - gaps.places[gaps.widths.argmax()] - gaps.widths.max() / 2) % (2 * np.pi)
        shares = (ranks + (along - along.min()) / (np.ptp(along) + 1e-9) * ranks.max()) / 2
        starts += [2 * np.pi * shares, *(shares * SPANS[:, None])]
    return [*starts, tour_angles(moments.with_mirrors(), 64, 1.0, rng)]


def _for_all(after: FanFit, before: FanFit, some: np.ndarray, shapes: np.ndarray) -> FanFit:
    """The other views turn as those do that lay nearest to them and look most like them."""
    apart = np.abs(np.angle(np.exp(1j * (before.radians[:, None] - before.radians[some]))))
    near = np.argsort(apart, 1)[:, :NEIGHBOURS]
    likest = near[np.arange(len(near)), np.square(shapes[:, None] - shapes[some][near]).sum(2).argmin(1)]
    radians, shifts = before.radians + (after.radians - before.radians[some])[likest], np.zeros(len(near))
    radians[some], shifts[some] = after.radians, after.shifts
    return replace(after, radians=radians, shifts=shifts)
