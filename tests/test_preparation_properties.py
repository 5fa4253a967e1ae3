"""Generated objects of every kind: their line integrals pass unchanged, and their counts come back to them."""

import dask.array
import numpy as np
import pytest
from phantoms import KINDS, WIDER_THAN_THE_DETECTOR, in_a_stack, projections, random_scan

import napari_tomoangle as ta

SEEDS = range(12)


def generated(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    ellipses, angles, width, centre = random_scan(kind, rng)
    lines, rows = projections(ellipses, angles, width, centre), ...
    if seed % 2:
        lines, rows = in_a_stack(lines, rng, angles, centre)
    return rng, lines / np.abs(lines).max(), angles, rows


def prepared(data, angles, seed, flats=None):
    data = dask.array.from_array(data, (7, -1, -1)) if seed % 4 == 3 else data
    return ta.prepare_scan(data, angles if seed % 3 else None, flats=flats)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_clean_line_integrals_pass_unchanged(kind, seed):
    rng, lines, angles, _ = generated(kind, seed)
    lines = lines + rng.choice([0, 0.002, 0.02]) * rng.standard_normal(lines.shape)
    dtype = rng.choice(["f4", ">f8", "i4", "i2" if lines.min() < 0 else "u2"])
    data = (lines * 10 ** rng.uniform(-1, 2) if "f" in dtype else np.rint(lines * 10 ** rng.uniform(2.3, 4))).astype(
        dtype
    )
    scan = prepared(data, angles, seed)
    assert scan.notes == ()
    np.testing.assert_array_equal(scan.projections, data.astype(np.float32))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("signed", "negative")])
def test_counts_come_back_to_their_line_integrals(kind, seed):
    rng, lines, angles, _ = generated(kind, seed)
    lines = lines * rng.uniform(0.3, 2.5)
    beam, form = 10 ** rng.uniform(3.5, 4.5), rng.choice(["counts", "floats", "transmission", "signed"])
    tilt = 1 + rng.choice([0, 0.03]) * np.linspace(-1, 1, lines.shape[-1]) * (
        kind not in ("offset", "long", *WIDER_THAN_THE_DETECTOR)
    )
    counts = rng.poisson(beam * tilt * np.exp(-lines))
    data = {
        "counts": counts.astype("u2"),
        "floats": counts.astype("f8"),
        "transmission": (rng.uniform(0.5, 1) * counts / beam).astype("f4"),
        "signed": (counts - 2**15).astype("i2"),
    }[form]
    # With no air in view, only flats can give the open beam.
    flats = np.broadcast_to(beam * tilt, lines.shape[1:]) if kind in WIDER_THAN_THE_DETECTOR else None
    scan = prepared(data if flats is None else counts, angles, seed, flats)
    found, ideal = np.asarray(scan.projections), -np.log(counts / (beam * tilt))
    assert np.abs(found - ideal).mean() < 0.01 * lines.max() + 0.5 / np.sqrt(beam), (form, scan.notes)


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_with_neither_air_nor_flats_never_stay_raw(seed):
    rng, lines, angles, rows = generated("interior", seed)
    counts = rng.poisson(2e4 * np.exp(-lines))
    if lines.ndim == 3 and rows.start:  # empty rows show the open beam
        assert np.abs(prepared(counts, angles, seed).projections - lines)[:, rows].mean() < 0.02
    else:
        with pytest.raises(ValueError, match=r"no air is in view.*log=True"):
            prepared(counts, angles, seed)
