"""What each special case of inference and of alignment earns: the same scans, with it and without it."""

from functools import cache
from unittest import mock

import numpy as np

import napari_tomoangle as ta
from napari_tomoangle.alignment import aligning, lean, matching
from napari_tomoangle.angles import conditioning, imaging, inference, scale, stages
from napari_tomoangle.angles.conditioning import condition
from napari_tomoangle.angles.inference import fit_jointly
from napari_tomoangle.angles.joint import moments, warp
from napari_tomoangle.angles.starts import candidates, search
from napari_tomoangle.measures.noise import spectral_noise
from napari_tomoangle.runtime.progress import silent

from .alignment import errors_of, unsteady
from .cases import Case, is_right, make_case, uneven_subset
from .common import generator, in_processes, scans_folder, slashes, table
from .real_cases import REAL, real_case

CASES, MEASURED_CASES = 12, 3


def without(*left_out):
    return inference, "STAGES", {stage: share for stage, share in stages.STAGES.items() if stage not in left_out}


# The scans that each is meant for, as (fault or file, views, SNR), and what to put in its place.
SPECIAL_CASES = {
    "The symmetric rival": (("mirror symmetry", 300, 30), without(stages.try_symmetry)),
    "Equal sides": (("machine part with a flaw", 1, 0), without(stages.try_equal_sides)),
    "Centring on a tube": (("faint object in a capillary", 1, 0), (moments, "_off_the_tube", lambda _: 0.0)),
    "Other priors for short arcs": (("tilt series of a particle", 1, 0), without(scale.weigh_the_scale)),
    "Matching": (("strong hardening", 1, 0), without(imaging.match_to_image)),
    "Matching from both sides": (("faint object in a capillary", 1, 0), (imaging, "FAR_APART", np.inf)),
    "Regrowing the ends": (("arc of 70° to 150°", 1, 0), without(stages.regrow_the_ends)),
    "Closing an arc": (("nearly symmetric", 40, 30), (stages, "close_the_arc", lambda estimate, _: estimate)),
    "Nudging few views": (("none", 12, 30), without(imaging.nudge_few_views)),
    "Restretching": (("60° range", 300, 30), without(scale.restretch)),
    "The refit about the axis": (("none", 300, 10), without(stages.refit_about_axis)),
    "Closing false gaps": (("nearly symmetric", 300, 30), (warp, "_without_false_gap", lambda *_: None)),
    "The backward charge": (("mirror symmetry, in order", 300, 30), (candidates, "BACKWARD_CHARGE", 0)),
    "Ramps as starts": (("mirror symmetry, in order", 300, 30), (search, "ramp_starts", lambda *_: [])),
    "Rejoining arcs": (("three clusters", 300, 30), (search, "rejoined", lambda *given: given[2])),
    "Further attempts": (("none", 12, 30), (search, "ATTEMPTS", 1)),
    "Noise from the sums": (("width 16", 300, 30), (conditioning, "_noise", spectral_noise)),
    "Levelling the sums": (
        ("hardening, gain drift, stripes", 300, 30),
        (conditioning, "_of_constant_mass", lambda _: None),
    ),
    "Unhardening": (("neutron_rods.tif", 0, 0), (conditioning, "hardening_in", lambda _: None)),
    "Distrusting smooth residuals": (("disc_ta.npz", 0, 0), (stages, "reweighted", lambda _, solution: solution)),
}


def _case(kind, count, snr, number):
    rng = generator(14, number, sum(kind.encode()), count, snr)
    if kind in REAL:
        return real_case(kind, number, rng)
    if count:
        return make_case(kind, number, rng, count, snr)
    scan = ta.read_scan(scans_folder() / kind)
    angles = np.linspace(0, 360, scan.views) if scan.angles is None else scan.angles
    views = uneven_subset(angles, rng)
    return Case(scan.projections[views], angles[views], np.ones(len(views), bool), None)


def _errors(name, scans, number):
    case, off = _case(*scans, number), SPECIAL_CASES[name][1] if name else (search, "ATTEMPTS", search.ATTEMPTS)
    with mock.patch.object(*off):
        fit = fit_jointly(condition(ta.prepare_scan(case.views).projections), None, None, [], 0, silent)
    error = ta.angle_error(fit.angles, case.angles)
    return error.median, error.percentile_90, fit.reliable


@cache
def _scores(name, scans):
    jobs = [(name, scans, number) for number in range(CASES if scans[1] else MEASURED_CASES)]
    median, tail, reliable = np.transpose(in_processes(_errors, jobs))
    right = is_right(median, tail)
    return len(jobs), right.sum(), np.exp(np.log(median).mean()), (~right & (reliable > 0)).sum()


def switched_off():
    rows = []
    for name, (scans, _) in SPECIAL_CASES.items():
        if scans[1] or scans_folder():
            cases, right, median, wrong = zip(_scores(None, scans), _scores(name, scans), strict=True)
            kind, count, snr = scans
            label = f"`{kind}`" if not count else f"{count} views at {snr} dB" if kind == "none" else kind
            rows.append([name, f"{cases[0]}: {label}", slashes(right, 0), slashes(median), slashes(wrong, 0)])
    return table(["With / without", "Scans", "Right", "Median error (°)", "Wrong, yet called reliable"], rows)


# The stacks that each is meant for, as (solid, span); the error that it bears on; and what to put in its place.
ERRORS = ("Angles (°)", "Shifts (px)", "Lifts (px)", "Tilt (°)")
IN_ALIGNMENT = {
    "The lean from the flow": (("slab", 120), 3, (lean, "_across_the_flow", lambda *_: None)),
    "The lean from the row sums": (("grain", 140), 3, (aligning, "lean_from_sums", lambda *_: None)),
    "The last lifts from the row sums": (("pin", 180), 2, (aligning, "SAME_LIFTS", 0)),
    "Free warps within the noise": (("grain", 140), 0, (matching, "BEYOND_NOISE", 0)),
}


def _aligned(name, number):
    stack, error, off = IN_ALIGNMENT[name]
    scan = unsteady(*stack, number)
    views = scan.views()
    with mock.patch.object(*off):
        without = ta.align(views, scan.log)
    return [errors_of(fit, scan)[error] for fit in (ta.align(views, scan.log), without)]


def in_alignment():
    rows = []
    for name, ((kind, span), error, _) in IN_ALIGNMENT.items():
        found = np.mean(in_processes(_aligned, [(name, number) for number in range(4)]), 0)
        rows.append([name, f"4: {kind}, {span}°", ERRORS[error], slashes(found, 3)])
    return table(["With / without", "Stacks", "Error", "Its mean"], rows)
