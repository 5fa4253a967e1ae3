"""The pair network under the paper's protocol, and what each of its parts adds."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import napari_tomoangle as ta
from napari_tomoangle.io.checkpoints import shipped_weights
from napari_tomoangle.model.circle import wrapped
from napari_tomoangle.simulation import add_noise, blob, field

from .angles import SNRS
from .common import generator, in_processes, slashes, table

HEADER = ["At 5 / 10 / 20 / 30 dB", "Error std (°)", "Median error (°)"]
PAPER = ["14.15 / 8.83 / 5.31 / 3.92", ""]


def pair_errors(images, weights, targets=25, method=None):
    """``(2, snr)`` std and median: a clean reference, noisy targets up to 180° on, the most probable bin."""
    rng, method = generator(6), method or partial(ta.pair_probabilities, weights=weights)
    turns = rng.uniform(0, 180, (len(images), targets))
    views = [
        ta.project(image, rng.uniform(0, 360) + np.append(0, turn), 128)
        for image, turn in zip(images, turns, strict=True)
    ]
    references, results = np.repeat([some[0] for some in views], targets, 0), []
    for snr in SNRS:
        noisy = np.vstack([add_noise(some[1:], snr, rng) for some in views])
        errors = method(references, noisy).argmax(1) - turns.ravel()
        results.append((wrapped(errors, 180).std(), np.median(np.abs(errors))))
    return np.transpose(results)


def unseen(kinds, count=400):
    return [kinds[number % len(kinds)](generator(7, number)) for number in range(count)]


def row(name, errors):
    return [name, *(slashes(line, 1) for line in errors)]


def _trained(stages):
    """The errors after a chain of (task, steps), or a probe on the shipped encoder."""
    with tempfile.TemporaryDirectory() as folder:
        weights, seconds = None, 0.0
        for task, steps in stages:
            result = ta.train(task, Path(folder, f"{task}.safetensors"), weights=weights, steps=steps, seed=1)
            weights, seconds = result.path, seconds + result.seconds
        return pair_errors(unseen([blob, field]), weights), seconds


def table_one():
    rows = [["The paper, linear probe", "14.56 / 9.21 / 5.62 / 4.14", ""], ["The paper, end to end", *PAPER]]
    rows.append(row("Linear probe, blobs and fields", _trained([("probe", None)])[0]))
    for name, kinds in (("blobs and fields", [blob, field]), ("blobs", [blob]), ("fields", [field])):
        rows.append(row(f"End to end, {name}", pair_errors(unseen(kinds), shipped_weights("pae"))))
    return table(HEADER, rows)


def mpm_against_none():
    plans = {"MPM 200 steps, then PAE 600": [("mpm", 200), ("pae", 600)], "PAE alone, 830 steps": [("pae", 830)]}
    results = in_processes(_trained, [(stages,) for stages in plans.values()])
    return table(
        [*HEADER, "Training"],
        [[*row(name, errors), f"{seconds:.0f} s"] for name, (errors, seconds) in zip(plans, results, strict=True)],
    )
