import numpy as np
import pytest

import napari_tomoangle as ta


def uneven_subset(angles, seed):
    """A shuffled two thirds of the views, three times as dense at some angles as at others."""
    rng = np.random.default_rng(seed)
    density = 2 + np.sin(np.deg2rad(2 * angles) + rng.uniform(0, 2 * np.pi))
    return rng.permutation(rng.choice(len(angles), 2 * len(angles) // 3, replace=False, p=density / density.sum()))


@pytest.mark.parametrize(
    ("name", "centre"), [("tooth.h5", 296), ("neutron_rods.tif", 245), ("disc_ta.npz", 139.5), ("disc_tb.npz", 139.5)]
)
def test_angles_and_axis(scans, name, centre):
    scan = ta.read_scan(scans / name)
    angles = np.linspace(0, 360, 459) if scan.angles is None else scan.angles
    views = uneven_subset(angles, seed=11)
    fit = ta.infer_angles(scan.projections[views])
    error = ta.angle_error(fit.angles, angles[views])
    assert error.median <= 0.7
    assert error.percentile_90 <= 2
    assert fit.reliable, fit.reason
    assert fit.centre == pytest.approx(centre, abs=1)


def test_the_cell_is_right_or_flagged(scans):
    scan = ta.read_scan(scans / "hl60_cell.npz")
    fit = ta.infer_angles(scan)
    assert not fit.reliable or ta.angle_error(fit.angles, scan.angles).median <= 5


def test_raw_counts_are_recognised(scans):
    notes = " ".join(ta.read_scan(scans / "neutron_rods.tif").notes)
    assert "−log" in notes
    assert "214 pixels" in notes
