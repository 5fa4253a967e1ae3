"""Preparation on generated objects of every kind, and what each of its special cases earns."""

from unittest import mock

import dask.array
import numpy as np

import napari_tomoangle as ta
from napari_tomoangle.preparation import air, background, gaps, kind, margins, stripes, zingers

from .common import generator, in_processes, slashes, table
from .phantoms import KINDS, WIDER_THAN_THE_DETECTOR, in_a_stack, projections, random_scan

ABSORBING = [name for name in KINDS if name not in ("signed", "negative")]
CASES = 60  # of each kind
SPECIAL_CASES = {
    "Nothing": (air, "JUMP", air.JUMP),
    "Air on one side only": (margins, "_is_lone_air", lambda *_: False),
    "Less proof of flatness for a shadow": (margins, "NO_BOWL", margins.SURELY_FLAT),
    "A stage told by its jump from row to row": (air, "JUMP", np.inf),
    "The clearest views of a margin": (background, "_clearest", lambda levels, *_: np.median(levels, 0)),
    "A glimpse of open beam": (kind, "_glimpse_of_beam", lambda *_: None),
    "Dense parts in a tube": (kind, "_skew", lambda _: 0.0),
    "A thin plate's boxes are no padding": (gaps, "KEPT_SUMS", 0),
    "A wire on the axis is no stripe": (stripes.Stripes, "_on_axis", lambda *_: False),
    "Empty rows have no zingers": (zingers, "EMPTY_ROW", 0),
}


def generated(name, number, rng):
    """Line integrals that peak at 1, their angles, and the object's rows. Every second is a stack."""
    ellipses, angles, width, centre = random_scan(name, rng)
    lines, rows = projections(ellipses, angles, width, centre), ...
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


def _outcomes(off, counts, name):
    outcomes = []
    for number in range(CASES):
        rng = generator(13, KINDS.index(name), number)
        try:
            with mock.patch.object(*SPECIAL_CASES[off]):
                right = counts_error(name, number, rng) < 1 if counts else not clean_case(name, number, rng)[0].notes
            outcomes.append("right" if right else "wrong")
        except ValueError:
            outcomes.append("refused")
    return outcomes


def properties():
    rows = []
    for off in SPECIAL_CASES:
        row = [off]
        for counts, names in ((False, KINDS), (True, ABSORBING)):
            outcomes = np.ravel(in_processes(_outcomes, [(off, counts, name) for name in names]))
            row.append(slashes([np.sum(outcomes == outcome) for outcome in ("right", "refused", "wrong")], 0))
        rows.append(row)
    return table(
        ["Switched off", "Line integrals: unchanged / refused / changed", "Counts: right / refused / wrong"], rows
    )
