"""A known part: absolute angles from its drawing, and the chain from a plan of views to its flaws."""

import time
import warnings

import numpy as np
from scipy import ndimage

import napari_tomoangle as ta
from napari_tomoangle.model.circle import wrapped
from napari_tomoangle.simulation import add_noise
from napari_tomoangle.simulation.shapes import blob, field

from .cases import bent
from .common import duration, generator, in_processes, scans_folder, slashes, table

STAGE, WIDTH, FAMILIES = 40, 200, 5  # pixels that a part may move, and of the detector
HOLE = 3  # its radius


def on_the_stage(image, rng):
    """Anywhere on it, and of any density."""
    down, right = rng.integers(0, STAGE + 1, 2)
    return np.pad(image, ((down, STAGE - down), (right, STAGE - right))) * np.float32(np.exp(rng.normal()))


def seen(image, angles, snr, rng, centre=None):
    """The SNR is that of a detector as wide as the drawing."""
    views = ta.project(image, angles, WIDTH, centre=centre)
    return add_noise(views, snr - 10 * np.log10(WIDTH / (len(image) - STAGE)), rng)


def holed(image, rng):
    """With a hole well inside its material; and the hole."""
    inside = np.argwhere(ndimage.distance_transform_edt(image > 0.5) > HOLE + 2)
    hole = np.hypot(*(np.indices(image.shape) - rng.choice(inside)[:, None, None])) <= HOLE
    return image * ~hole, hole


def _family(kind, number, count, snr, parts):
    rng = generator(70, number, kind is blob)
    drawing, errors, covered, green, strangers = kind(rng), [], [], [], []
    for index in range(parts):
        angles, centre = rng.uniform(0, 360, count), WIDTH / 2 + rng.uniform(-5, 5)
        fit = ta.infer_angles(seen(on_the_stage(bent(drawing, rng), rng), angles, snr, rng, centre), part=drawing)
        errors.append(np.abs(wrapped(fit.angles - angles)))
        green.append(fit.reliable)
        covered.append(errors[-1] < 2 * fit.uncertainty)
        if index % 2:
            views = seen(on_the_stage(kind(rng), rng), angles, snr, rng, centre)
            strangers.append(ta.infer_angles(views, part=drawing).reliable)
    far = np.mean(np.array(green) & (np.max(errors, 1) > 10))
    return *np.percentile(errors, [50, 90]), np.mean(covered), np.mean(green), far, np.mean(strangers)


def angles():
    rows = []
    cases = [(field, 1, snr, 100) for snr in (10, 20, 30)] + [(field, 6, 20, 16), (blob, 1, 20, 100), (blob, 6, 20, 16)]
    for kind, count, snr, parts in cases:
        found = np.array(in_processes(_family, [(kind, number, count, snr, parts) for number in range(FAMILIES)]))
        shares = (f"{100 * share:.1f} %" for share in found[:, 2:].mean(0))
        rows.append([f"{kind.__name__}s, {count} at {snr} dB", slashes(np.median(found[:, :2], 0), 1), *shares])
    names = ["Within twice `uncertainty`", "Reliable", "Reliable, with a view 10° out", "Other parts called reliable"]
    return table(["Views", "Error (°), median / 90th percentile", *names], rows)


def _chain(number, parts=8, snr=30):
    rng = generator(71, number)
    drawing, results = field(rng), []
    plan = ta.select_projections(drawing, 6, blueprint=True)
    for _ in range(parts):
        part, hole = holed(bent(drawing, rng), rng)
        part, hole, lying = np.pad(part, STAGE // 2), np.pad(hole, STAGE // 2), rng.uniform(0, 360)
        first = ta.infer_angles(seen(part, [lying], snr, rng), part=drawing)
        errors = []
        for angles in (plan.angles, lying + plan.from_view_at(first.angles[0])):
            with warnings.catch_warnings(action="ignore", category=ta.GuessWarning):
                mask = ta.reconstruct(seen(part, angles, snr, rng), plan.angles, binary=True, size=len(part))
            # The slice is turned by the first view's error, which is no fault of its shape.
            truth = ndimage.rotate(part, wrapped(plan.angles - angles)[0], reshape=False, order=1) > 0.5
            errors.append((mask ^ truth).sum() / truth.sum())
        hole = ndimage.rotate(hole.astype(float), wrapped(plan.angles - angles)[0], reshape=False, order=1) > 0.5
        results.append((*errors, np.mean(ta.deviations(mask, drawing)[hole] < -0.5) > 0.5))
    return np.mean(results, 0)


def chain():
    found = np.array(in_processes(_chain, [(number,) for number in range(FAMILIES)]))
    row = [f"{value:.4f}" for value in np.median(found[:, :2], 0)]
    row += [f"{np.median(found[:, 1] / found[:, 0]):.2f}", f"{100 * found[:, 2].mean():.0f} %"]
    return table(["RME, the angle known", "The angle from one view", "Their ratio", "Holes that show"], [row])


def measured():
    if (folder := scans_folder()) is None:
        return None
    own, other = (ta.read_scan(folder / f"disc_{name}.npz") for name in ("ta", "tb"))
    with warnings.catch_warnings(action="ignore", category=ta.GuessWarning):
        drawing, rows = ta.reconstruct(own.of_views(np.arange(0, own.views, 2)), binary=True), []
    views = np.arange(1, own.views, 6)
    for name, scan in (("`disc_ta.npz`", own), ("`disc_tb.npz`", other)):
        fits = [ta.infer_angles(scan.projections[view], part=drawing) for view in views]
        errors = np.abs(wrapped(np.array([fit.angles[0] for fit in fits]) - scan.angles[views]))
        figures = slashes([np.median(errors), errors.max()]) if scan is own else ""
        rows.append([name, figures, f"{sum(fit.reliable for fit in fits)} of {len(fits)}"])
    return table(["Single views of", "Error (°), median / worst", "Reliable"], rows)


def speed():
    rng, times = generator(72), []
    for drawing in (field(rng), field(rng), field(rng)):  # the first loads the kernels
        part, times = on_the_stage(bent(drawing, rng), rng), []
        for count in (1, *[1] * 21, 6, 1000):
            views, started = seen(part, rng.uniform(0, 360, count), 20, rng), time.perf_counter()
            ta.infer_angles(views, part=drawing)
            times.append(time.perf_counter() - started)
    row = map(duration, (times[0], np.median(times[1:-2]), *times[-2:]))
    return table(["Preparing a part", "Then one view", "6 views", "1000 views"], [list(row)])
