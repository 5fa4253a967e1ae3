"""Fine-tuning on a family of parts, and what the weights are then good for."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import napari_tomoangle as ta
from napari_tomoangle.api.reconstruction import reconstruct_in_detail
from napari_tomoangle.measures.errors import iou, psnr
from napari_tomoangle.model.fit import AngleDistributions
from napari_tomoangle.simulation import add_noise, field

from .angles import in_true_frame
from .cases import bent, is_right
from .common import generator, in_processes, slashes, table
from .networks import HEADER, PAPER, pair_errors, row
from .pair_oracle import oracle

FEW_VIEW_SCANS, PIPELINE_SCANS = 30, 2  # of each family
EASIER = (5, 6, 11, 12, 14)  # those of the next ten whose oracle errs by under 5° at 10 dB


def family(number, count=110):
    rng = generator(8, number)
    prototype = field(rng)
    return [bent(prototype, rng) for _ in range(count)]


def _scan(image, count, snr, rng):
    """At any place on the stage, about an axis near the middle of a wider detector."""
    angles, image = rng.uniform(0, 360, count), np.roll(np.pad(image, 16), rng.integers(-11, 12, 2), (0, 1))
    return image, angles, add_noise(ta.project(image, angles, 170, centre=84.5 + rng.uniform(-4, 4)), snr, rng)


def _few_views(images, weights, rng):
    """The shares that are right, reliable, and reliable but wrong."""
    outcomes = []
    for image in images:
        _, angles, views = _scan(image, 8, 20, rng)
        fit = ta.infer_angles(views, weights=weights)
        error = ta.angle_error(fit.angles, angles)
        right = is_right(error.median, error.percentile_90)
        outcomes.append((right, fit.reliable, fit.reliable and not right))
    return np.mean(outcomes, 0)


def _pipeline(image, weights, rng):
    angles = rng.uniform(0, 360, 1000)
    views = add_noise(ta.project(image, angles, 128), 10, rng)
    fit = in_true_frame(ta.infer_angles(views, "pae", centre=63.5, weights=weights), angles)
    likeliest = replace(fit, distributions=AngleDistributions(np.zeros((1000, 1)), np.ones((1000, 1))))
    found = (reconstruct_in_detail(ta.prepare_scan(views, one), "inr", True, trusted=True) for one in (fit, likeliest))
    error = ta.angle_error(fit.angles, angles).median
    return [(psnr(one.image, image), iou(one.result(), image > 0.5), error) for one in found]


def floor(number):
    members = family(number, 910)
    return pair_errors(members[10:110], None, method=oracle(members[110:]))


def measured(number, weights):
    members, rng = family(number)[10:], generator(73, number)
    few, strangers = members[:FEW_VIEW_SCANS], [field(rng) for _ in range(FEW_VIEW_SCANS // 3)]
    return (
        [pair_errors(members, None), pair_errors(members, weights), floor(number)],
        [
            _few_views(*case, generator(74, number))
            for case in ((few[: len(strangers)], None), (few, weights), (strangers, weights))
        ],
        [
            np.mean([_pipeline(image, one, rng) for image in members[:count]], 0)
            for one, count in ((None, 1), (weights, PIPELINE_SCANS))
        ],
    )


def _tuned(number):
    with tempfile.TemporaryDirectory() as folder:
        result = ta.finetune(family(number)[:10], Path(folder, "tuned.safetensors"))
        return *measured(number, result.path), result.seconds


def tables(results):
    pairs, few, pipeline, seconds = (np.array(values) for values in zip(*results, strict=True))
    before, after, best = np.median(pairs, 0)
    errors = [
        ["The paper, end to end", *PAPER],
        row("Shipped weights", before),
        row(f"Fine-tuned for {np.median(seconds):.0f} s on one core", after),
        row("An oracle that knows 800 members", best),
    ]
    each = [[number + 1, slashes(ours[0], 1), slashes(its[0], 1)] for number, (_, ours, its) in enumerate(pairs)]
    cases = ("No weights", "Fine-tuned", "Fine-tuned, but other objects")
    shares = [
        [name, *(f"{100 * share:.0f} %" for share in (np.median(rows[:, 0]), *rows.mean(0)))]
        for name, rows in zip(cases, few.swapaxes(0, 1), strict=True)
    ]
    images = [
        [name, slashes(scores[:, 0], 1), slashes(scores[:, 1], 3), scores[0, 2]]
        for name, scores in zip(("Shipped weights", "Fine-tuned"), np.median(pipeline, 0), strict=True)
    ]
    return "\n\n".join(
        [
            table(HEADER, errors),
            table(["Family", "Error std (°), fine-tuned", "The oracle's"], each),
            table(["8 views at 20 dB", "Right, median family", "Right, all", "Reliable", "Reliable but wrong"], shares),
            table(["INR from weighted slices / the likeliest angle", "PSNR (dB)", "IoU", "Median error (°)"], images),
        ]
    )


def finetuning():
    return tables(in_processes(_tuned, [(number,) for number in range(5)]))


def _easier(number):
    with tempfile.TemporaryDirectory() as folder:
        weights = ta.finetune(family(number)[:10], Path(folder, "tuned.safetensors")).path
        return pair_errors(family(number)[10:], weights)


def easier():
    errors = in_processes(_easier, [(number,) for number in EASIER])
    return table(HEADER, [row("Easier families, fine-tuned", np.median(errors, 0))])
