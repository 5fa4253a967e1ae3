"""Fans and cones: their projector, volumes and angles."""

import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import ndimage

import napari_tomoangle as ta
from napari_tomoangle.model.circle import frame_change
from napari_tomoangle.simulation.noise import add_noise

from . import phantoms, solids
from .cases import is_right, some_object, uneven_subset
from .common import duration, generator, in_processes, scans_folder, seconds, slashes, table
from .real_cases import line_integrals

CYLINDER = ta.ConeBeam(308.7, 457.7, 0.7405)
WAYS = {"full turn": 360, "200°": 200, "220° in order": 220}


def source_for(width, degrees):
    """The distance from which a detector so wide spans so many degrees to each side."""
    return width / 2 / np.tan(np.deg2rad(degrees))


def balls(rng, radius, count=12):
    places = rng.normal(size=(count, 3))
    places *= 0.4 * rng.random((count, 1)) ** (1 / 3) / np.linalg.norm(places, axis=1, keepdims=True)
    parts = [(rng.uniform(-0.6, 1), place, rng.uniform(0.08, 0.2)) for place in places]
    return [
        (value, radius * place, np.eye(3) / (radius * size)) for value, place, size in [(1, np.zeros(3), 0.7), *parts]
    ]


def relative(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def uneven_speed(count, span, rng):
    steps = np.exp(2 * ndimage.gaussian_filter1d(rng.normal(size=count), count / 25)) * rng.uniform(0.7, 1.3, count)
    return np.cumsum(steps) * span / steps.sum()


def cone_case(kind, way, number, rng, count=200, snr=30):
    """Views, their angles and their beam: 8° to 20° a side, and every other one the full 20°."""
    degrees, span = 20 if number % 2 else rng.uniform(8, 20), WAYS[way]
    angles = uneven_speed(count, span, rng) if "order" in way else rng.uniform(0, span, count)
    angles = rng.uniform(0, 360) + rng.choice([-1, 1]) * angles
    if kind == "fan":
        source = source_for(128, degrees)
        views = line_integrals(np.pad(some_object(number // 2, rng), 8), angles, 128, source)
    else:
        source, parts = source_for(64, degrees), solids.solid(solids.SOLIDS[number // 2 % 3], rng, 30)
        views = solids.views_of(parts, angles, (64, 64), source=source, cone=True)
    return add_noise(views.astype(np.float32), snr, rng), angles, ta.ConeBeam.in_pixels(source)


def _inferred(kind, way, number):
    views, angles, beam = cone_case(kind, way, number, generator(69, number, sum(f"{kind}{way}".encode())))
    started, fit = time.perf_counter(), ta.infer_angles(views, beam=beam)
    error, took = ta.angle_error(fit.angles, angles), time.perf_counter() - started
    return error.median, error.percentile_90, fit.reliable, frame_change(fit.angles, angles)[0] > 0, took


def angles():
    rows = []
    for kind in ("fan", "cone"):
        for way in WAYS:
            jobs = [(kind, way, number) for number in range(24 if way == "full turn" else 6)]
            median, tail, green, sense, took = np.transpose(in_processes(_inferred, jobs))
            green = green > 0
            counts = (green & (median <= 0.5), green & ~is_right(median, tail), sense > 0)
            rows.append(
                [
                    f"{kind}, {way}",
                    len(jobs),
                    f"{np.median(median):.2f}",
                    *map(np.sum, counts),
                    duration(np.median(took)),
                ]
            )
    names = [
        "Typical median error (°)",
        "Within 0.5° and reliable",
        "Wrong, yet called reliable",
        "Right sense",
        "Time, one core",
    ]
    return table(["200 views at 30 dB", "Objects", *names], rows)


def _measured(name, way, number):
    scan, rng = ta.read_scan(scans_folder() / name), generator(61, number, sum(name.encode()))
    if way == "shuffled":
        views = uneven_subset(scan.angles, rng)
    elif way == "in order":
        views = np.arange(scan.views)
    else:
        views = np.unique(np.rint(2 * (rng.uniform(0, 160) + uneven_speed(200, 200, rng))).astype(int))
    fit = ta.infer_angles(scan.projections[views], beam=scan.beam or CYLINDER)
    return ta.angle_error(fit.angles, scan.angles[views]).median, fit.reliable


def measured():
    if (folder := scans_folder()) is None:
        return None
    rows = []
    for disc in ("ta", "tb"):
        name = f"htc2022_{disc}_full.mat"
        for way in ("shuffled", "200° in order at uneven speed"):
            median, green = np.transpose(in_processes(_measured, [(name, way, number) for number in range(4)]))
            rows.append([f"`{name}`, {way}", slashes([median.mean(), median.max()]), f"{green.sum():.0f} of 4"])
    median, green = _measured("cylinder_cone.npz", "in order", 0)
    rows.append(["`cylinder_cone.npz`, in order", f"{median:.2f}", f"{green:.0f} of 1"])
    likeness = [_likeness(folder, disc) for disc in ("ta", "tb")]
    words = f"The discs' slices from their logs correlate with those of the rebinned files by {slashes(likeness, 4)}."
    return table(["Scan", "Median error (°), mean / worst", "Reliable"], rows) + "\n\n" + words


def _likeness(folder, disc):
    with warnings.catch_warnings(action="ignore", category=ta.GuessWarning):
        ours, rebinned = (
            ta.reconstruct(ta.read_scan(folder / name)) for name in (f"htc2022_{disc}_full.mat", f"disc_{disc}.npz")
        )
    return np.corrcoef(ours.reshape(280, 2, 280, 2).mean((1, 3)).ravel(), rebinned.ravel())[0, 1]


def _aligned(span, number):
    rng, source = generator(67, span, number), source_for(64, 14)
    scan = solids.Unsteady.of(solids.SOLIDS[number % 3], span, rng, 120)
    fit = ta.align(scan.views(source=source), scan.log, beam=ta.ConeBeam.in_pixels(source))
    return (
        (fit.angles - scan.angles).std(),
        solids.without_swing(fit.shifts - scan.shifts, scan.angles).std(),
        (fit.lifts - scan.lifts).std(),
        abs(fit.tilt - scan.tilt),
    )


def aligned():
    rows = []
    for span in (360, 220):
        found = np.array(in_processes(_aligned, [(span, number) for number in range(6)]))
        rows.append([f"{span}°", *(slashes([column.mean(), column.max()]) for column in found.T)])
    return table(["6 cones, mean / worst", "Angles (°)", "Shifts (px)", "Lifts (px)", "Tilt (°)"], rows)


def volumes(side=96):
    rng, source = generator(63), source_for(side, 14)
    parts, beam, rows = balls(rng, side / 2), ta.ConeBeam.in_pixels(source), []
    truth = solids.volume_of(parts, (side, side))
    scans = {
        "full turn": np.arange(180) * 2.0,
        "random angles": rng.uniform(0, 360, 180),
        "short scan, 210°": np.arange(106) * 2.0,
    }
    for name, degrees in scans.items():
        views = solids.views_of(parts, degrees, (side, side), source=source, cone=True)
        found = (ta.reconstruct(views, degrees, method, beam=beam) for method in ("sart", "fbp"))
        errors = [
            relative(ta.project(truth, degrees, side, beam=beam), views),
            *(relative(volume, truth) for volume in found),
        ]
        rows.append([name, *(f"{error:.3f}" for error in errors)])
    return table(["Relative error", "Projection", "SART", "FDK"], rows)


def _beside_astra(size, count, number):
    import astra

    degrees, source = np.arange(count) * 360 / count, source_for(size, 14)
    truth = phantoms.picture(phantoms.ellipses_of("part", generator(68, number), size / 2), size)
    grid, beam = astra.create_vol_geom(size, size), ta.ConeBeam.in_pixels(source)
    rays = astra.create_proj_geom("fanflat", 1.0, size, np.deg2rad(degrees), source, 0)
    operator = astra.create_projector("line_fanflat", rays, grid)
    views = astra.create_sino(truth, operator)[1]
    checked = partial(ta.reconstruct, ta.Scan(views, degrees, prepared=True, beam=beam), sweeps=2)
    told = partial(checked, centre=(size - 1) / 2, align=False, unharden=False)

    def theirs():
        image, data = astra.data2d.create("-vol", grid, 0), astra.data2d.create("-sino", rays, views)
        config = {"ProjectorId": operator, "ReconstructionDataId": image, "ProjectionDataId": data}
        options = {"ProjectionOrder": "random", "MinConstraint": 0.0}
        astra.algorithm.run(astra.algorithm.create(config | {"type": "SART", "option": options}), 2 * count)
        return astra.data2d.get(image)

    apart = relative(ta.project(truth, degrees, size, beam=beam), views)
    times = (seconds(run, 3 if size < 512 else 1) for run in (theirs, told, checked))
    return apart, *times, *(relative(run(), truth) for run in (checked, theirs))


def beside_astra():
    if find_spec("astra") is None:
        return None
    rows = []
    for size, count in ((128, 180), (256, 360), (512, 720)):
        found = np.array([_beside_astra(size, count, number) for number in range(5)])
        apart, theirs, told, checked, *errors = np.median(found, 0)
        here = (f"{duration(took)}, {theirs / took:.1f} ×" for took in (told, checked, found[:, 3].max()))
        rows.append([f"{size} × {count}", f"{apart:.2%}", duration(theirs), *here, slashes(errors, 3)])
    names = ["ASTRA", "Here, told the geometry", "With all checks", "Their worst", "Image error, here / ASTRA"]
    return table(["Fan, SART, 2 sweeps", "Projections differ by", *names], rows)


def beside_rtk(side=256, count=360):
    if find_spec("itk") is None:
        return None
    import itk

    degrees, source, parts = np.arange(count) * 360 / count, source_for(side, 14), balls(generator(65), side / 2)
    views = np.concatenate(
        in_processes(
            solids.views_of, [(parts, some, (side, side), 0, 0, 0, 0, source, True) for some in np.split(degrees, 4)]
        )
    )
    scan, truth = (
        ta.Scan(views, degrees, prepared=True, beam=ta.ConeBeam.in_pixels(source)),
        solids.volume_of(parts, (side, side)),
    )
    orbit, kind = itk.RTK.ThreeDCircularProjectionGeometry.New(), itk.Image[itk.F, 3]
    for angle in degrees:
        orbit.AddProjection(source, source, angle)

    def theirs():
        blank, stack = itk.image_from_array(np.zeros((side,) * 3, np.float32)), itk.image_from_array(views)
        blank.SetOrigin([-(side - 1) / 2] * 3)
        stack.SetOrigin([-(side - 1) / 2] * 2 + [0])
        fdk = itk.RTK.FDKConeBeamReconstructionFilter[kind].New(Geometry=orbit)
        fdk.SetInput(0, blank)
        fdk.SetInput(1, stack)
        fdk.Update()
        return itk.array_from_image(fdk.GetOutput()).swapaxes(0, 1)

    def ours():
        return ta.reconstruct(scan, method="fbp")

    ta.reconstruct(
        ta.Scan(views[:, ::8, ::8], degrees, prepared=True, beam=ta.ConeBeam.in_pixels(source / 8)), method="fbp"
    )
    itk.RTK.FDKConeBeamReconstructionFilter[kind].New()  # both have now loaded their code
    rows, inside = [], np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) < 0.48 * side
    for name, run in (("Here", ours), ("RTK", theirs)):
        started, volume = time.perf_counter(), run()
        rows.append([name, time.perf_counter() - started, f"{relative(volume[:, inside], truth[:, inside]):.4f}"])
    rows = [[name, duration(took), f"{rows[1][1] / took:.1f} ×", error] for name, took, error in rows]
    return table([f"FDK, {side}³ from {count} views", "Time", "Speed", "Relative error within the field"], rows)
