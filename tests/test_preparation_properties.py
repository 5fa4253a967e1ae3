"""Generated objects of every kind: their line integrals pass unchanged, and their counts come back to them."""

import numpy as np
import pytest

from benchmarks.phantoms import KINDS
from benchmarks.preparation import ABSORBING, clean_case, counts_error, generated, prepared

SEEDS = range(12)


def generator(kind, seed):
    return np.random.default_rng([seed, KINDS.index(kind)])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_clean_line_integrals_pass_unchanged(kind, seed):
    scan, lines = clean_case(kind, seed, generator(kind, seed))
    assert scan.notes == ()
    np.testing.assert_array_equal(scan.projections, lines)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ABSORBING)
def test_counts_come_back_to_their_line_integrals(kind, seed):
    assert counts_error(kind, seed, generator(kind, seed)) < 1


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_with_neither_air_nor_flats_never_stay_raw(seed):
    rng = generator("interior", seed)
    lines, angles, rows = generated("interior", seed, rng)
    counts = rng.poisson(2e4 * np.exp(-lines))
    if lines.ndim == 3 and rows.start:  # empty rows show the open beam
        assert np.abs(prepared(counts, angles, seed).projections - lines)[:, rows].mean() < 0.02
    else:
        with pytest.raises(ValueError, match=r"no air is in view.*log=True"):
            prepared(counts, angles, seed)
