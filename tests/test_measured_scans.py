import numpy as np
import pytest

import napari_tomoangle as ta
from benchmarks.alignment import left_out_error
from benchmarks.cases import is_right, uneven_subset
from benchmarks.cones import CYLINDER
from napari_tomoangle.alignment.locating import located
from napari_tomoangle.api.alignment import checked


@pytest.mark.parametrize(
    ("name", "centre"), [("tooth.h5", 296), ("neutron_rods.tif", 245), ("disc_ta.npz", 139.5), ("disc_tb.npz", 139.5)]
)
def test_angles_and_axis(scans, name, centre):
    scan = ta.read_scan(scans / name)
    angles = np.linspace(0, 360, 459) if scan.angles is None else scan.angles
    views = uneven_subset(angles, np.random.default_rng(11))
    fit = ta.infer_angles(scan.projections[views])
    error = ta.angle_error(fit.angles, angles[views])
    assert error.median <= 0.3
    assert error.percentile_90 <= 1
    assert fit.reliable, fit.reason
    assert fit.centre == pytest.approx(centre, abs=1)


def test_the_cell_is_right_or_flagged(scans):
    scan = ta.read_scan(scans / "hl60_cell.npz")
    fit = ta.infer_angles(scan)
    error = ta.angle_error(fit.angles, scan.angles)
    assert not fit.reliable or is_right(error.median, error.percentile_90)


def test_raw_counts_are_recognised(scans):
    notes = " ".join(ta.read_scan(scans / "neutron_rods.tif").notes)
    assert "−log" in notes
    assert "214 pixels" in notes


def test_the_air_is_brought_to_zero_after_stale_flats(scans):
    scan = ta.read_scan(scans / "savu_pin.npz")
    assert abs(scan.projections[..., [0, 1, 2, -3, -2, -1]].mean()) < 0.03
    assert located(scan, None).geometry.centre == pytest.approx(85.4, abs=0.5)


def test_the_pin_is_solved_in_order_and_right_or_flagged_when_shuffled(scans):
    scan = ta.read_scan(scans / "savu_pin.npz")
    fit = ta.infer_angles(scan)
    assert fit.reliable, fit.reason
    assert ta.angle_error(fit.angles, scan.angles).median <= 1.5
    views = uneven_subset(scan.angles, np.random.default_rng(11))
    fit = ta.infer_angles(scan.projections[views])
    error = ta.angle_error(fit.angles, scan.angles[views])
    assert not fit.reliable or is_right(error.median, error.percentile_90)


def test_the_needle_is_aligned(scans):
    scan = ta.read_scan(scans / "haadf_raw.npz")
    fit = ta.align(scan)
    assert left_out_error(scan.with_fit(fit), phases=[0]) < 0.025
    assert np.abs(fit.angles - scan.angles).max() < 1


@pytest.mark.parametrize("name", ["tooth.h5", "neutron_rods.tif", "disc_ta.npz", "savu_pin.npz"])
def test_steady_scans_are_left_as_logged(scans, name):
    scan = ta.read_scan(scans / name, np.linspace(0, 360, 459) if "rods" in name else None)
    assert checked(scan, None, None).scan.fit is None


def test_a_measured_fan(scans):
    scan, rebinned = ta.read_scan(scans / "htc2022_tb_full.mat"), ta.read_scan(scans / "disc_tb.npz")
    ours, theirs = (ta.reconstruct(one, method="fbp") for one in (scan, rebinned))
    assert np.corrcoef(ours.reshape(280, 2, 280, 2).mean((1, 3)).ravel(), theirs.ravel())[0, 1] > 0.99
    views = uneven_subset(scan.angles, np.random.default_rng(11))[:250]
    fit = ta.infer_angles(scan.projections[views], beam=scan.beam)
    assert ta.angle_error(fit.angles, scan.angles[views]).median <= 0.5
    assert fit.reliable, fit.reason


def test_a_measured_cone_turns_against_its_log(scans):
    found = checked(ta.read_scan(scans / "cylinder_cone.npz", beam=CYLINDER), None, None)
    assert found.scan.angles[1] < 0
    assert found.geometry.centre == pytest.approx(87, abs=1.5)


def test_single_views_of_a_disc_are_placed_on_its_slice_and_anothers_are_not(scans):
    own, other = (ta.read_scan(scans / f"disc_{name}.npz") for name in ("ta", "tb"))
    drawing = ta.reconstruct(own.of_views(np.arange(0, own.views, 2)), method="fbp", align=False)
    for view in range(5, own.views, 70):
        fit = ta.infer_angles(own.projections[view], part=drawing)
        assert fit.reliable
        assert fit.angles[0] == pytest.approx(own.angles[view], abs=1)
        assert not ta.infer_angles(other.projections[view], part=drawing).reliable
