"""Stacks that drift about a leaning axis, with a log that is roughly right; and the check of known angles."""

import time
import warnings
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import h5py
import numpy as np
from scipy import ndimage

import napari_tomoangle as ta
from napari_tomoangle.alignment.locating import located
from napari_tomoangle.api.alignment import checked
from napari_tomoangle.model.circle import swing_design
from napari_tomoangle.projectors import projector

from . import phantoms
from .common import duration, generator, in_processes, scans_folder, seconds, slashes, table
from .solids import Unsteady, solid, views_of, volume_of, wander, without_swing

SPANS = {360: "full turn", 180: "half turn", 140: "±70°"}
IN_VIEW, HARDER = ("grain", "cluster", "pin"), (("round", 180), ("interior", 360), ("slab", 120))
EDGE = 8  # rows that drift takes off the detector
MISTAKES = {
    "a full turn as half": lambda angles, rng: angles / 2,
    "a half turn as full": lambda angles, rng: angles * 2,
    "radians as degrees": lambda angles, rng: np.deg2rad(angles),
    "another order": lambda angles, rng: rng.permutation(angles),
}


def errors_of(fit, scan):
    """Rms, of the angles, shifts and lifts; and the tilt's. The object's own turn and place do not count."""
    shifts = without_swing(fit.shifts - scan.shifts, scan.angles)
    return (fit.angles - scan.angles).std(), shifts.std(), (fit.lifts - scan.lifts).std(), abs(fit.tilt - scan.tilt)


def volume_error(volume, truth, fit=None, scan=None):
    """Within the field, over the rows that stay on the detector; a fit's volume is first put in the object's place."""
    if fit is not None:
        away = fit.centre + fit.shifts - scan.shifts - (truth.shape[2] - 1) / 2
        _, x, y = np.linalg.lstsq(swing_design(scan.angles), away)[0]
        volume = np.fft.ifft2(ndimage.fourier_shift(np.fft.fft2(volume), (0, -y, x))).real
    inside = np.hypot(*(np.indices(truth.shape[1:]) - (truth.shape[2] - 1) / 2)) < 0.4 * truth.shape[2]
    return np.linalg.norm((volume - truth)[EDGE:-EDGE, inside]) / np.linalg.norm(truth[EDGE:-EDGE, inside])


def unsteady(kind, span, number):
    return Unsteady.of(kind, span, generator(37, sum(kind.encode()), span, number))


def _stack(kind, span, number):
    scan = unsteady(kind, span, number)
    views, truth = scan.views(), volume_of(scan.parts, scan.noise.shape[1:])
    fit = ta.align(views, scan.log)
    with warnings.catch_warnings(action="ignore", category=ta.GuessWarning):
        steady = volume_error(ta.reconstruct(scan.views(steady=True), scan.angles, centre=31.5, align=False), truth)
        aligned = volume_error(ta.reconstruct(views, fit), truth, fit, scan)
        believed = volume_error(ta.reconstruct(views, scan.log, align=False, size=64), truth)
    turned = fit.angles - scan.angles
    covered = np.mean(np.abs(turned - turned.mean()) < 2 * fit.uncertainty)
    return believed / steady, aligned / steady, *errors_of(fit, scan), covered


def stacks(count=3):
    groups = {name: [(kind, span) for kind in IN_VIEW] for span, name in SPANS.items()}
    groups |= {f"{kind}, {span}°": [(kind, span)] for kind, span in HARDER}
    rows = []
    for name, kinds in groups.items():
        found = np.array(in_processes(_stack, [(*kind, number) for kind in kinds for number in range(count)]))
        figures = (slashes([column.mean(), column.max()]) for column in found.T[1:-1])
        rows.append([name, len(found), f"{found[:, 0].mean():.1f}", *figures, f"{100 * found[:, -1].mean():.0f} %"])
    names = ["Volume error as logged", "Aligned", "Angles (°)", "Shifts (px)", "Lifts (px)", "Tilt (°)"]
    return table(["Mean / worst", "Stacks", *names, "Within twice `uncertainty`"], rows)


def left_out_error(scan, phases=range(5)):
    """Of every fifth view, against the projection of the volume that the others make, over the data's rms."""
    found, misses, views = located(scan, None), [], []
    geometry, rows = replace(found.geometry, size=scan.width), slice(EDGE, -EDGE)
    inner = replace(found.scan, projections=found.scan.projections[:, rows])
    for left_out in (np.arange(scan.views) % 5 == phase for phase in phases):
        with warnings.catch_warnings(action="ignore", category=ta.GuessWarning):
            volume = ta.reconstruct(
                inner.of_views(np.flatnonzero(~left_out)),
                centre=geometry.centre,
                size=scan.width,
                align=False,
                unharden=False,
            )
        views.append(inner.projections[left_out])
        misses.append(projector(geometry.of_views(left_out))(volume).swapaxes(0, 1) - views[-1])
    return np.linalg.norm(np.concatenate(misses)) / np.linalg.norm(np.concatenate(views))


def _as_its_authors_aligned(angles):
    """From ETSpy's package, binned and turned like the raw file; None without it."""
    if (package := find_spec("etspy")) is None:
        return None
    with h5py.File(Path(package.origin).parent / "tests/test_data/HAADF_Aligned.hspy") as file:
        (frames,) = (group["data"][...].astype(np.float32) for group in file["Experiments"].values())
    return ta.prepare_scan(frames.reshape(len(frames), 128, 2, 128, 2).mean((2, 4)).swapaxes(1, 2), angles)


def _moved_bilinearly(scan, fit):
    middle, turn = (np.array(scan.projections.shape[1:]) - 1) / 2, np.deg2rad(fit.tilt)
    matrix = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    frames = [
        ndimage.affine_transform(frame, matrix, middle + matrix @ (move - middle), order=1, mode="nearest")
        for frame, move in zip(scan.projections, np.column_stack([fit.lifts, fit.shifts]), strict=True)
    ]
    return replace(scan, projections=np.stack(frames))


def needle():
    if (folder := scans_folder()) is None:
        return None
    scan = ta.read_scan(folder / "haadf_raw.npz")
    fit = ta.align(scan)
    scans = {
        "As logged": scan,
        "`align`": scan.with_fit(fit),
        "The same, applied by bilinear interpolation": _moved_bilinearly(scan, fit),
        "Its authors' alignment": _as_its_authors_aligned(scan.angles),
    }
    return table(["Needle", "Error"], [[name, f"{left_out_error(one):.4f}"] for name, one in scans.items() if one])


def beside_etspy():
    try:
        from etspy.base import TomoStack
    except ImportError:
        return None
    results = {}
    for scan in (unsteady(kind, span, 0) for kind in IN_VIEW for span in SPANS):
        views = scan.views()

        def ours(views=views, scan=scan):
            fit = ta.align(views, scan.log)
            return fit.shifts, fit.lifts

        def theirs(method, views=views, scan=scan):
            stack = TomoStack(views.swapaxes(1, 2).copy(), tilts=scan.log.copy())  # its axis is horizontal
            return -stack.stack_register(method, **{"p": 8} if method == "COM" else {}).shifts.data.T

        peers = {f"ETSpy, {way}": partial(theirs, way) for way in ("PC", "StackReg", "COM", "COM-CL")}
        for name, run in {"`align`": ours, **peers}.items():
            started, (shifts, lifts) = time.perf_counter(), run()
            took = time.perf_counter() - started
            # ETSpy's shifts are the detector's, and ours the axis's; and the two differ by the lean.
            lean = 0 if run is ours else np.deg2rad(scan.tilt)
            misses = shifts - (scan.shifts - lean * scan.lifts), lifts - (scan.lifts + lean * scan.shifts)
            results.setdefault(name, []).append(
                (np.hypot(*(without_swing(miss, scan.angles).std() for miss in misses)), took)
            )
    return table(
        ["Alignment", "Shift error (px), mean", "Median time"],
        [[name, f"{np.mean(found, 0)[0]:.3f}", duration(np.median(found, 0)[1])] for name, found in results.items()],
    )


def _outcome(kind, mistake, number):
    rng = generator(31, number, sum(kind.encode()))
    ellipses, angles, width, centre = phantoms.random_scan(kind, rng)
    angles = (
        angles * (360 if mistake == "a full turn as half" else 180) / (180 * np.ceil(angles.max() / 180))
        if mistake in list(MISTAKES)[:2]
        else angles
    )
    shifts = without_swing(wander(rng, len(angles), 1.5, rng.choice([0, 1])), angles) * (mistake == "drift")
    views = np.concatenate(
        [
            phantoms.projections(ellipses, [angle], width, centre + shift)
            for angle, shift in zip(angles, shifts, strict=True)
        ]
    )
    views += rng.normal(0, rng.choice([0, 0.005, 0.02]) * np.abs(views).max(), views.shape)
    log = MISTAKES[mistake](angles, rng) if mistake in MISTAKES else angles
    try:
        return int(checked(ta.prepare_scan(views, log, angle_unit="degrees"), None, None).scan.fit is not None)
    except ta.DoubtfulAngles:
        return 2


def checks(count=2):
    rows = []
    for mistake in ("none", "drift", *MISTAKES):
        row = [mistake]
        for truncated in (False, True):
            kinds = [
                kind
                for kind in phantoms.KINDS
                if (kind in ("touching tube", "interior", "long", "offset")) == truncated
            ]
            jobs = [
                (kind, mistake, number) for kind in kinds for number in range(count * (3 if mistake == "none" else 1))
            ]
            row.append(slashes(np.bincount(in_processes(_outcome, jobs), minlength=3), 0))
        rows.append(row)
    return table(["Unchanged / aligned / refused", "In view", "Wider than the field"], rows)


def speed():
    rng, angles = generator(32), np.arange(720) / 2
    parts, (shifts, lifts) = solid("grain", rng, 64), (wander(rng, 720, 1, 0.3) for _ in range(2))
    small = views_of(parts, angles + rng.normal(0, 0.5, 720), (128, 128), shifts, lifts, 2.0)
    views = np.stack([ndimage.zoom(view, 4, order=1, grid_mode=True, mode="nearest") for view in small])
    for view in views:
        view += rng.standard_normal(view.shape, np.float32) * np.float32(0.01 * small.max())
    scan, started = ta.prepare_scan(views, angles), time.perf_counter()
    fit = ta.align(scan)
    took, error = time.perf_counter() - started, without_swing(fit.shifts - 4 * shifts, angles).std()
    rows = [[f"`align`, 720 × 512 × 512; its shifts are {error:.2f} px out", duration(took), ""]]
    for kind in ("part", "interior"):
        sinogram = phantoms.projections(phantoms.ellipses_of(kind, rng, 128), angles[::2], 256)
        steady = ta.prepare_scan(sinogram + rng.normal(0, 0.01 * sinogram.max(), sinogram.shape), angles[::2])
        times = (
            seconds(lambda align=align, steady=steady: ta.reconstruct(steady, align=align)) for align in (None, False)
        )
        rows.append([f"`reconstruct`, a steady {kind}, 360 × 256", *map(duration, times)])
    return table(["Job", "Time", "With `align=False`"], rows)
