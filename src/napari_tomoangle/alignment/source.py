"""Where the source is, by the views alone."""

from dataclasses import replace

import numpy as np

from ..measures.statistics import refined_minimum, some_views
from ..model.geometry import WIDEST_SPREAD, Cone
from ..runtime.threads import thread_map
from .aligning import GLANCE_VIEWS, Alignment
from .frames import Frames
from .motion import Leeway, Motion
from .rebinning import QUICK

FAN_SIZE, FAN_ROUNDS = 56, 35
LEAST_SLANT = 1.5  # degrees at the object's rim, below which a fan does no harm
FACTORS = np.array([0.2, 0.45, 0.7, 1, 1.4, 2, 2.8, 4])  # on the fan that was declared or found
CONE_GAIN = 0.8  # of a rough volume's misfit, much of which no geometry removes
FARTHEST = 1e6  # pixels


def better_source(alignment: Alignment, motion: Motion, leeway: Leeway, gain: float) -> float | None:
    """The distance in pixels of a source that leaves less than this share of the misfit, if there is one."""
    own, other = thread_map(
        lambda free: alignment.glance(motion, replace(leeway, lifts=0.0, fan=free), FAN_SIZE, FAN_ROUNDS), (False, True)
    )
    fan, better = other.motion.fan, other.misfit < gain * own.misfit
    radius, least = other.radius, np.deg2rad(LEAST_SLANT) / other.radius
    if alignment.frames.is_stack and abs(fan) > least / 2:  # a fan explains only a part of what a cone does
        fans = np.clip((motion.fan or fan) * FACTORS, -WIDEST_SPREAD / radius, WIDEST_SPREAD / radius)
        before, *misfits = _as_cones(alignment.frames, motion, fans)
        if min(misfits) < CONE_GAIN * before:
            fan, better = float(np.interp(refined_minimum(np.array(misfits)), np.arange(len(fans)), fans)), True
    return 1 / max(abs(fan), 1 / FARTHEST) if better and abs(fan - motion.fan) > least else None


def _as_cones(frames: Frames, motion: Motion, fans: np.ndarray) -> list[float]:
    """The motion's own misfit; then that in each of these cones, without the drift that a cone feigns."""
    views, rows = some_views(np.argsort(motion.angles), GLANCE_VIEWS), frames.pixels.shape[1]
    frames, motion = frames.of_views(views), motion.of_views(views)
    frames = replace(frames, cone=frames.cone or Cone.level(rows, (rows - 1) / 2, frames.height / frames.pitch))
    steady = [replace(Motion.steady(motion.angles, motion.centre, fan), tilt=motion.tilt) for fan in fans]
    own, still, *others = thread_map(
        lambda trial: frames.rough(trial, QUICK).misfit, [motion, replace(steady[0], fan=motion.fan), *steady]
    )
    return [min(own, still), *others]
