"""Preparation on generated objects of every kind, and what each of its special cases earns."""

from contextlib import nullcontext
from unittest import mock

import dask.array
import numpy as np

import napari_tomoangle as ta
from napari_tomoangle.preparation import air, background, gaps, kind, margins, stripes, zingers

from .common import generator, in_processes, slashes, table
from .phantoms import KINDS, WIDER_THAN_THE_DETECTOR, in_a_stack, projections, random_scan

ABSORBING = [name for name in KINDS if name not in ("signed", "negative")]
CASES, TARGETED_CASES = 100, 200  # of each kind
# The kind of object that each is meant for, whether as counts, and what to put in its place.
SPECIAL_CASES = {
    "A stage told by its jump from row to row": ("part", True, (air, "JUMP", np.inf)),
    "Air on one side only": ("offset", True, (margins, "_is_lone_air", lambda *_: False)),
    "Less proof of flatness for a shadow": ("plate", True, (margins, "NO_BOWL", margins.SURELY_FLAT)),
    "The clearest views of a margin": (
        "long",
        True,
        (background, "_clearest", lambda levels, *_: np.median(levels, 0)),
    ),
    "A glimpse of open beam": ("long", True, (kind, "_glimpse_of_beam", lambda *_: None)),
    "Dense parts in a tube are no pores": ("touching tube", False, (kind, "_skew", lambda _: 0.0)),
    "A sheet's boxes are no padding": ("sheet", False, (gaps, "KEPT_SUMS", 0)),
    "A wire on the axis is no stripe": ("wire", False, (stripes.Stripes, "_on_axis", lambda *_: False)),
    "Empty rows have no zingers": ("interior", False, (zingers, "EMPTY_ROW", 0)),
}


def generated(name, number, rng):
    """Line integrals that peak at 1, their angles, and the object's rows. Every second is a stack."""
    ellipses, angles, width, centre = random_scan(name, rng)
    lines, rows = projections(ellipses, angles, width, centre), ...
    if name == "sheet":  # with square ends, which no ellipse has
        lines = ta.project(np.ones((1, int(width * rng.uniform(0.4, 0.7)))), angles, width, centre=centre)
    if number % 2:
        lines, rows = in_a_stack(lines, rng, angles, centre)
    return lines / np.abs(lines).max(), angles, rows


def prepared(data, angles, number, flats=None):
    """Every fourth is lazy, and every third has no angles."""
    data = dask.array.from_array(data, (7, -1, -1)) if number % 4 == 3 else data
    return ta.prepare_scan(data, angles if number % 3 else None, flats=flats)


def clean_case(name, number, rng):
    """The prepared scan of clean line integrals of some number type, and those."""
    lines, angles, _ = generated(name, number, rng)
    lines = lines + rng.choice([0, 0.002, 0.02]) * rng.standard_normal(lines.shape)
    dtype = rng.choice(["f4", ">f8", "i4", "i2" if lines.min() < 0 else "u2"])
    data = lines * 10 ** rng.uniform(-1, 2) if "f" in dtype else np.rint(lines * 10 ** rng.uniform(2.3, 4))
    return prepared(data.astype(dtype), angles, number), data.astype(np.float32)


def counts_error(name, number, rng):
    """How far prepared counts are from their line integrals, over 1 % of the peak plus half the air's noise."""
    lines, angles, _ = generated(name, number, rng)
    lines = lines * rng.uniform(0.3, 2.5)
    beam, form = 10 ** rng.uniform(3.5, 4.5), rng.choice(["counts", "floats", "transmission", "signed"])
    both_sides = name not in ("offset", "long", *WIDER_THAN_THE_DETECTOR)
    flat = beam * (1 + rng.choice([0, 0.03]) * both_sides * np.linspace(-1, 1, lines.shape[-1]))
    counts = rng.poisson(flat * np.exp(-lines))
    data = {
        "counts": counts.astype("u2"),
        "floats": counts.astype("f8"),
        "transmission": (rng.uniform(0.5, 1) * counts / beam).astype("f4"),
        "signed": (counts - 2**15).astype("i2"),
    }[form]
    if name in WIDER_THAN_THE_DETECTOR:  # with no air in view, only flats can give the open beam
        scan = prepared(counts, angles, number, np.broadcast_to(flat, lines.shape[1:]))
    else:
        scan = prepared(data, angles, number)
    return np.abs(np.asarray(scan.projections) + np.log(counts / flat)).mean() / (0.01 * lines.max() + 0.5 / beam**0.5)


def _outcome(name, counts, number, special_case):
    rng, off = generator(14, sum(name.encode()), number), SPECIAL_CASES.get(special_case)
    try:
        with mock.patch.object(*off[2]) if off else nullcontext():
            right = counts_error(name, number, rng) < 1 if counts else not clean_case(name, number, rng)[0].notes
    except ValueError:
        return "refused"
    return "right" if right else "wrong"


def _tally(names, counts, cases, special_case=None):
    outcomes = in_processes(
        _outcome, [(name, counts, number, special_case) for name in names for number in range(cases)]
    )
    return slashes([outcomes.count(outcome) for outcome in ("right", "refused", "wrong")], 0)


def properties():
    overall = [["Clean line integrals", _tally(KINDS, False, CASES)], ["Counts", _tally(ABSORBING, True, CASES)]]
    rows = [
        [
            special_case,
            f"{name}, {'counts' if counts else 'clean'}",
            *(_tally([name], counts, TARGETED_CASES, off) for off in (None, special_case)),
        ]
        for special_case, (name, counts, _) in SPECIAL_CASES.items()
    ]
    return "\n\n".join(
        [
            table(["Input", "Right / refused / wrong"], overall),
            table(["Special case", "Scans", "With it", "Without"], rows),
        ]
    )
