"""Projection selection and few-view reconstruction.

``python -m benchmarks.selection FOLDS`` cross-validates: it trains one selector per fold, without that fold's icons.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import ttest_rel

import napari_tomoangle as ta
from napari_tomoangle.api.selection import subject_of
from napari_tomoangle.measures.errors import rme
from napari_tomoangle.projectors import projector
from napari_tomoangle.reconstruction.methods.plain_sart import plain_sart
from napari_tomoangle.runtime.progress import silent
from napari_tomoangle.selection.search import Trial, forward_selection
from napari_tomoangle.selection.subject import default_error
from napari_tomoangle.simulation import add_noise, perforated
from napari_tomoangle.simulation.icons import icons, render_icon
from napari_tomoangle.simulation.shapes import porous
from napari_tomoangle.training.labels import GEOMETRY

from .common import generator, in_processes, scans_folder, slashes, table

COUNTS, MORE_COUNTS = (4, 6, 8), (4, 6, 8, 10, 12, 16, 20)
NAMES = ("Equiangular", "Labels (forward selection)", "CNN + K-means", "Search")
PAPER = ("0.491 / 0.387 / 0.313", "0.382 / 0.320 / 0.275", "0.402 / 0.343 / 0.294", "")
PAPER_STD = ("0.290 / 0.234 / 0.231", "0.208 / 0.172 / 0.184", "0.219 / 0.172 / 0.217", "")


def _icon_errors(icon, number, weights, with_default):
    """``(reconstruction, method, count)``: the yardstick, SART without bounds, and the default."""
    image, operator = render_icon(icon, generator(9, number)), projector(GEOMETRY)
    sinogram = operator(image)
    labels = forward_selection(Trial(operator, sinogram, image), 8)[0]
    errors = np.full((3, 4, 3), np.nan)
    for column, count in enumerate(COUNTS):
        even, cnn, search = (
            ta.select_projections(image, count, method=method, blueprint=True, weights=weights).indices
            for method in ("equiangular", "cnn", "search")
        )
        for line, views in enumerate((even, np.array(labels[:count]), cnn, search)):
            unbounded = np.zeros((64, 64), np.float32)
            operator.correct(unbounded, sinogram, np.tile(np.sort(views), 2), 0.2)
            errors[:2, line, column] = (
                rme(plain_sart(operator, sinogram, views) > 0.5, image),
                rme(unbounded > 0.5, image),
            )
            if with_default and line != 1:
                errors[2, line, column] = rme(ta.reconstruct(sinogram[views], views, binary=True, size=64), image)
    return errors


def evaluated(chosen, weights=None, default_every=2):
    return np.array(
        in_processes(
            _icon_errors, [(icon, number, weights, number % default_every == 0) for number, icon in enumerate(chosen)]
        )
    )


def papers_tables(errors):
    yardstick = errors[:, 0]
    rows = [
        [
            name,
            PAPER[line],
            slashes(yardstick[:, line].mean(0), 3),
            PAPER_STD[line],
            slashes(yardstick[:, line].std(0), 3),
            slashes(errors[:, 1, line].mean(0), 3),
        ]
        for line, name in enumerate(NAMES)
    ]
    three = yardstick[:, :3, 0]
    best = three == three.min(1, keepdims=True)
    wins = [
        [NAMES[line], paper, (best[:, line] & (best.sum(1) == 1)).sum(), (best[:, line] & (best.sum(1) > 1)).sum()]
        for line, paper in enumerate((1141, 4676, 3096))
    ]
    tests = [
        [
            f"{NAMES[a]} against {NAMES[b]}",
            " / ".join(f"{p:.0e}" for p in ttest_rel(yardstick[:, a], yardstick[:, b]).pvalue),
        ]
        for a, b in ((0, 1), (1, 2), (0, 2))
    ]
    return "\n\n".join(
        [
            table(
                [
                    "At 4 / 6 / 8 views",
                    "Mean RME, the paper",
                    "Here",
                    "Its std, the paper",
                    "Here",
                    "Mean RME here, no bounds",
                ],
                rows,
            ),
            table(
                ["Lowest RME at 4 views", "The paper, of 8983", f"Here alone, of {len(errors)}", "Here shared"], wins
            ),
            table(["Paired t-test", "p at 4 / 6 / 8 views"], tests),
        ]
    )


def icons_unseen():
    rng = generator(10)
    groups = {
        split: evaluated(rng.permutation(icons(split))[:count])
        for split, count in (("test", 300), ("unseen font", 100))
    }
    ratios = [
        [
            NAMES[line],
            paper,
            *(slashes(errors[:, 0, line].mean(0) / errors[:, 0, 0].mean(0), 3) for errors in groups.values()),
        ]
        for line, paper in ((2, "0.817 / 0.887 / 0.940"), (1, "0.777 / 0.827 / 0.878"), (3, ""))
    ]
    default = [
        [NAMES[line], *(slashes(np.nanmean(errors[:, 2, line], 0), 4) for errors in groups.values())]
        for line in (0, 2, 3)
    ]
    return "\n\n".join(
        [
            papers_tables(groups["test"]),
            table(["RME ÷ equiangular's, 4 / 6 / 8 views", "The paper", "Unseen icons", "Unseen font"], ratios),
            table(["RME of `reconstruct(binary=True)`, 4 / 6 / 8 views", "Unseen icons", "Unseen font"], default),
        ]
    )


def _against_even_steps(subject, counts):
    """``(count, 2)`` the default reconstruction's RME from the CNN's views, and from even steps."""
    trial, errors = subject.trial(silent), []
    for count in counts:
        choices = (subject.choose(method, count, None, "cpu", silent) for method in ("cnn", "equiangular"))
        views = [tuple(np.searchsorted(subject.usable, choice.indices)) for choice in choices]
        found = {one: default_error(trial, np.array(one), silent) for one in set(views)}
        errors.append([found[one] for one in views])
    return np.array(errors)


def _simulated_against_even_steps(kind, number, snr):
    rng, angles = generator(75, number), np.arange(180.0)
    shapes = {"Round rods": perforated, "Porous parts": porous}
    image = shapes[kind](rng, 96) if kind in shapes else render_icon(icons(kind)[rng.integers(len(icons(kind)))], rng)
    if snr is None:
        return _against_even_steps(subject_of(image, 4, blueprint=True)[0], MORE_COUNTS)
    return _against_even_steps(subject_of(add_noise(ta.project(image, angles), snr, rng), 4, angles)[0], MORE_COUNTS)


def even_steps():
    cases = [("test", None, 60), ("unseen font", None, 60), ("test", 30, 30), ("unseen font", 30, 30)]
    rows = []
    for kind, snr, count in [*cases, ("Round rods", 30, 24), ("Porous parts", 30, 24)]:
        jobs = [(kind, number, snr) for number in range(count)]
        ours, even = np.mean(in_processes(_simulated_against_even_steps, jobs), 0).T
        name = {"test": "Unseen icons", "unseen font": "An unseen font"}.get(kind, kind)
        ratios = (f"{one / other:.2f}" if other else f"{one:.1g} to 0" for one, other in zip(ours, even, strict=True))
        rows.append([f"{name}, {count}" + (f" at {snr} dB" if snr else ""), *ratios])
    return table(["RME ÷ that of even steps, by views", *MORE_COUNTS], rows)


def discs():
    if (folder := scans_folder()) is None:
        return None
    rows, counts = [], np.arange(4, 21)
    for name in ("disc_ta.npz", "disc_tb.npz"):
        ours, even = _against_even_steps(subject_of(ta.read_scan(folder / name), 4)[0], counts).T
        own = [
            f"{one / other:.2f} at {count}"
            for count, one, other in zip(counts, ours, even, strict=True)
            if one != other
        ]
        rows.append([f"`{name}`", slashes(even[::4], 3), len(counts) - len(own), ", ".join(own)])
    header = [
        "RME of even steps, 4 / 8 / 12 / 16 / 20 views",
        "Counts from 4 to 20 that keep to them",
        "Ratio at the others",
    ]
    return table(["Scan", *header], rows)


def cross_validated(folds):
    errors = []
    for fold in range(folds):
        with tempfile.TemporaryDirectory() as folder:
            weights = ta.train("selector", Path(folder, "fold.safetensors"), test_fold=fold).path
            errors.append(evaluated(icons("test", fold), weights, default_every=10**9))
    return papers_tables(np.concatenate(errors))


if __name__ == "__main__":
    print(cross_validated(int(sys.argv[1])))
