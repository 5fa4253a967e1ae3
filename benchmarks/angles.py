"""Accuracy of the default angle inference, and of its verdict."""

from unittest import mock

import numpy as np

import napari_tomoangle as ta
from napari_tomoangle.angles import inference, judging, signs
from napari_tomoangle.angles.imaging import match_to_image
from napari_tomoangle.api.reconstruction import reconstruct_in_detail
from napari_tomoangle.io.checkpoints import shipped_weights
from napari_tomoangle.measures.errors import iou, psnr
from napari_tomoangle.model.circle import frame_change, in_frame_of
from napari_tomoangle.simulation import add_noise, blob, field, noise_level
from napari_tomoangle.simulation.oracle import oracle_angles

from .cases import is_identifiable, is_right, make_case, uneven_subset
from .common import generator, in_processes, scans_folder, slashes, table
from .real_cases import REAL, real_case

SNRS = (5, 10, 20, 30)
FAULTS = (
    "none",
    "axis anywhere in the middle half",
    "views shifted by 2 px",
    "centroid on the axis",
    "object a quarter of the field",
    "5 % blank, saturated or foreign",
    "60° range",
    "three clusters",
    "in order, uneven speed, ½ to 4 turns",
    "hardening, gain drift, stripes",
    "width 16",
    "width 4096",
)
HOPELESS = ("mirror symmetry", "rotational symmetry", "leaves the field", "every view of another object")
CLAUSES = {
    "The residual": ("_by_residual", lambda _: None),
    "Rivals": ("_by_rivals", lambda _: None),
    "Agreement": ("_by_agreement", lambda _: None),
    "A lead that grows with the misfit": ("LEAD_PER_MISFIT", 0),
    "A larger lead on clean data": ("LEAD_PER_CLEAN_VIEW", 0),
}


def noisy_scan(number, snr, count=1000):
    """A blob or a field, with angles at random over a half or a full turn."""
    rng = generator(41, number)
    image = (blob, field)[number % 2](rng)
    angles = rng.uniform(0, (360, 180)[number // 2 % 2], count)
    clean = ta.project(image, angles, 128)
    return image, angles, add_noise(clean, snr, rng), noise_level(clean, snr)


def in_true_frame(fit, angles):
    sign, offset = frame_change(fit.angles, angles)
    return fit.turned(offset, sign < 0)


def _against_oracle(number, snr):
    image, angles, views, noise = noisy_scan(number, snr)
    fit = ta.infer_angles(views, centre=63.5)
    return ta.angle_error(fit.angles, angles).std, ta.angle_error(oracle_angles(views, image, noise), angles).std


def noise():
    errors = np.reshape(
        in_processes(_against_oracle, [(number, snr) for snr in SNRS for number in range(48)]), (4, 48, 2)
    )
    ours, oracle = errors.mean(1).T
    rows = [
        ["The paper, on its own shapes", "14.15", "8.83", "5.31", "3.92"],
        ["`infer_angles`", *ours],
        ["Oracle", *oracle],
        ["Ratio to the oracle", *(ours / oracle)],
        [
            "That ratio shape by shape, median / worst",
            *(slashes(np.percentile(ratios, [50, 100])) for ratios in errors[..., 0] / errors[..., 1]),
        ],
    ]
    return table(["Error std (°)", *(f"{snr} dB" for snr in SNRS)], rows)


def _slices(number):
    image, angles, views, _ = noisy_scan(number, 10)
    fit, scores = in_true_frame(ta.infer_angles(views, centre=63.5), angles), []
    for method in ("auto", "inr", "fbp"):
        found = reconstruct_in_detail(ta.prepare_scan(views, fit), method, binary=True, trusted=True)
        scores.append((psnr(found.image, image), iou(found.result(), image > 0.5)))
    return scores


def slices():
    scores = np.mean(in_processes(_slices, [(number,) for number in range(12)]), 0)
    return table(
        ["Method", "PSNR (dB)", "IoU"],
        [
            [name, f"{pair[0]:.1f}", f"{pair[1]:.3f}"]
            for name, pair in zip(("The default", "INR", "FBP"), scores, strict=True)
        ],
    )


def _measured(name, number):
    scan = ta.read_scan(scans_folder() / name)
    angles = np.linspace(0, 360, scan.views) if scan.angles is None else scan.angles
    views = np.arange(scan.views) if number is None else uneven_subset(angles, generator(42, number))
    fit = ta.infer_angles(scan.projections[views])
    error = ta.angle_error(fit.angles, angles[views])
    covered = np.mean(np.abs(in_frame_of(fit.angles, angles[views]) - angles[views]) < 2 * fit.uncertainty)
    return error.median, error.percentile_90, covered, fit.reliable, ta.angle_error(fit.angles, views * 1.0).median


def measured():
    if scans_folder() is None:
        return None
    shuffled = ("tooth.h5", "neutron_rods.tif", "disc_ta.npz", "disc_tb.npz", "savu_pin.npz", "hl60_cell.npz")
    scans = [(name, range(4)) for name in shuffled] + [(name, [None]) for name in shuffled[-2:]]
    found, rows = iter(in_processes(_measured, [(name, number) for name, numbers in scans for number in numbers])), []
    for name, numbers in scans:
        median, tail, covered, reliable, by_degrees = np.transpose([next(found) for _ in numbers])
        figures = [
            *(slashes([column.mean(), column.max()]) for column in (median, tail)),
            f"{100 * covered.mean():.0f} %",
        ]
        rows.append(
            [f"`{name}`{', in order' * (len(numbers) == 1)}", *figures, f"{reliable.sum():.0f} of {len(numbers)}"]
        )
        if name == "tooth.h5":
            rows.append(["The same, against steps of 1°", slashes([by_degrees.mean(), by_degrees.max()]), "", "", ""])
    errors = ("Median error (°), mean / worst", "90th percentile (°), mean / worst")
    return table(["Scan", *errors, "Within twice `uncertainty`", "Reliable"], rows)


def _judged(stream, fault, number, count=300, snr=30):
    rng = generator(stream, number, sum(fault.encode()), count, snr)
    case = real_case(fault, number, rng) if fault in REAL else make_case(fault, number, rng, count, snr)
    stages = {mock.Mock(wraps=stage): share for stage, share in inference.STAGES.items()}
    matching = list(stages)[list(inference.STAGES).index(match_to_image)]
    with (
        mock.patch.object(judging, "verdict", wraps=signs.verdict) as asked,
        mock.patch.object(inference, "STAGES", stages),
    ):
        fit = ta.infer_angles(case.views)
    estimated, true = fit.angles[case.genuine], case.angles[case.genuine]
    error = ta.angle_error(estimated, true)
    covered = np.mean(np.abs(in_frame_of(estimated, true) - true) < 2 * fit.uncertainty[case.genuine])
    return (
        error.median,
        error.percentile_90,
        fit.reliable,
        covered,
        case.image is None or is_identifiable(case.image, true),
        ta.angle_error(matching.call_args[0][0].placed.motion.angles[case.genuine], true).median,
        asked.call_args[0][0],
    )


def mixed_jobs(stream):
    jobs = [(stream, fault, number) for fault in FAULTS for number in range(18)]
    jobs += [(stream, fault, number) for fault in HOPELESS for number in range(20)]
    harder = [(8, 30), (12, 30), (30, 30), (30, 10), (100, 5), (300, 5), (300, 10), (300, 15)]
    jobs += [(stream, "none", number, count, snr) for count, snr in harder for number in range(12)]
    jobs += [(stream, "nearly symmetric", number, 40, 30) for number in range(12)]
    return jobs + [(stream, kind, number) for kind in REAL for number in range(24)]


def faults_and_verdict():
    jobs = mixed_jobs(51)
    *figures, seen = zip(*in_processes(_judged, jobs), strict=True)
    median, tail, reliable, covered, identifiable, unmatched = np.array(figures, float)
    reliable, identifiable = reliable > 0, identifiable > 0
    labels = np.array(
        [job[1] if len(job) == 3 else f"{job[1]}, {job[3]} views at {job[4]} dB".removeprefix("none, ") for job in jobs]
    )
    right, rows = is_right(median, tail), []
    for label in dict.fromkeys(labels):
        mine = (labels == label) & (identifiable | (label in HOPELESS or "symmetric" in label))
        rows.append(
            [
                label,
                mine.sum(),
                right[mine].sum(),
                f"{np.median(median[mine]):.2f}",
                reliable[mine].sum(),
                (reliable & ~right)[labels == label].sum(),
            ]
        )
    far = (median > 5) | (tail > 20)
    shares = [
        [name, group.sum(), f"{(group & reliable).sum()} ({100 * reliable[group].mean():.1f} %)"]
        for name, group in (
            ("Right", right),
            ("Of those, not a fan and not tumbling", right & ~np.isin(labels, ["undeclared fan", "tumbling"])),
            ("Wrong", ~right),
            ("Of those, far out", far),
        )
    ]
    near, change = np.minimum(median, unmatched) <= 2, median - unmatched
    notable = near & (np.abs(change) > np.maximum(0.05, 0.1 * unmatched))
    lost = notable & (change > 0)
    matching = (
        f"Of the {near.sum()} fits within 2° before or after it, matching changed the median error by over a tenth and "
        f"0.05° in {notable.sum()}: {(notable & ~lost).sum()} gained, and {lost.sum()} lost, "
        f"typically {np.median(change[lost]):.2f}° and at worst {change[near].max():.2f}°."
    )
    clauses = []
    for name, off in CLAUSES.items():
        with mock.patch.object(signs, *off):
            green = np.array([signs.verdict(one).reliable for one in seen])
        clauses.append([name, (green & right).sum(), (green & ~right).sum()])
    return "\n\n".join(
        [
            table(
                [
                    "Fault",
                    "Cases",
                    "Right",
                    "Typical median error (°)",
                    "Called reliable",
                    "Wrong, yet called reliable",
                ],
                rows,
            ),
            table([f"Answers, of {len(jobs)}", "Cases", "Called reliable"], shares),
            f"In reliable fits, {100 * covered[reliable].mean():.1f} % of the errors lie within twice `uncertainty`.",
            matching,
            table(
                ["The verdict without its test for", "Right and called reliable", "Wrong, yet called reliable"], clauses
            ),
        ]
    )


def _with_and_without(number, count, snr):
    _, angles, views, _ = noisy_scan(number, snr, count)
    fits = (ta.infer_angles(views, centre=63.5, ordered=False, weights=one) for one in (shipped_weights("pae"), None))
    return [ta.angle_error(fit.angles, angles).std for fit in fits]


def pae_starts():
    rows = []
    for count in (12, 30, 100, 1000):
        errors = np.array(in_processes(_with_and_without, [(100 + number, count, 10) for number in range(12)]))
        rows.append([count, *(slashes([column.mean(), np.median(column)]) for column in errors.T)])
    return table(["Views", "With PAE starts: error std (°), mean / median", "Without"], rows)
