"""Fans and cones through the library, on views that owe nothing to its projector."""

import dask.array
import h5py
import numpy as np
import pytest
from scipy.io import savemat

import napari_tomoangle as ta
from benchmarks import solids
from benchmarks.cones import balls, cone_case, relative, source_for
from benchmarks.real_cases import line_integrals
from napari_tomoangle.model.circle import frame_change
from napari_tomoangle.simulation import add_noise

pytestmark = pytest.mark.filterwarnings("error::napari_tomoangle.GuessWarning")

TURN = np.arange(90) * 4.0
FAN, CONE = (ta.ConeBeam.in_pixels(source_for(width, 14)) for width in (64, 40))


@pytest.fixture(scope="module")
def part():
    return ta.make_shape("porous", 3, 64).astype(np.float32)


@pytest.fixture(scope="module")
def fan(part):
    return line_integrals(part, TURN, 64, FAN.distance).astype(np.float32)


@pytest.fixture(scope="module")
def cone():
    """The views and the volume."""
    parts = balls(np.random.default_rng(3), 20)
    return solids.views_of(parts, TURN, (40, 40), source=CONE.distance, cone=True), solids.volume_of(parts, (40, 40))


def test_projections_match_exact_ones(part, fan, cone):
    assert relative(ta.project(part, TURN, 64, beam=FAN), fan) < 0.02
    assert relative(ta.project(cone[1], TURN, 40, beam=CONE), cone[0]) < 0.02


def test_only_the_ratio_of_the_lengths_counts(part):
    in_metres = ta.ConeBeam(0.1, 0.25, 0.25 / FAN.distance)
    np.testing.assert_allclose(ta.project(part, [30], beam=in_metres), ta.project(part, [30], beam=FAN), atol=1e-3)


@pytest.mark.parametrize(
    ("method", "views"), [("sart", 90), ("plain-sart", 90), ("fbp", 90), ("sart", 46), ("fbp", 54)]
)
def test_full_and_short_turns_make_as_good_a_slice_as_parallel_beams(part, fan, method, views):
    parallel = ta.reconstruct(line_integrals(part, TURN[:views], 64), TURN[:views], method)
    assert relative(ta.reconstruct(fan[:views], TURN[:views], method, beam=FAN), part) < 1.1 * relative(parallel, part)


def test_the_inr_takes_fans_and_refuses_cones(part, fan, cone):
    assert relative(ta.reconstruct(fan, TURN, "inr", sweeps=120, beam=FAN), part) < 0.2
    with pytest.raises(ValueError, match="cannot take a cone"):
        ta.reconstruct(cone[0], TURN, "inr", beam=CONE)


@pytest.mark.parametrize("method", ["sart", "fbp"])
def test_an_offset_axis(part, method):
    scans = (ta.Scan(ta.project(part, TURN, 42, centre=8.3, beam=beam), TURN, beam=beam) for beam in (FAN, None))
    errors = [relative(ta.reconstruct(scan, method=method, size=64), part) for scan in scans]
    assert errors[0] < 1.1 * errors[1]


def test_chosen_views_of_a_fan_give_the_mask(part, fan):
    choice = ta.select_projections(fan, 8, TURN, "search", beam=FAN)
    mask = ta.reconstruct(fan[choice.indices], choice.angles, binary=True, centre=31.5, beam=FAN)
    assert np.mean(mask != (part > 0.5)) < 0.01


@pytest.mark.parametrize(("method", "most"), [("sart", 0.1), ("fbp", 0.15)])
def test_a_cones_volume_in_memory_and_by_slabs(cone, method, most):
    (views, truth), read = cone, []

    def reading(block, block_info=None):
        read.append(block_info[0]["chunk-location"][1])
        return block

    volume = ta.reconstruct(views, TURN, method, beam=CONE)
    assert relative(volume, truth) < most
    stack = dask.array.from_array(views, (-1, 4, -1)).map_blocks(reading, meta=views[:0])
    lazy = ta.reconstruct(stack, TURN, method, beam=CONE)
    assert relative(lazy.compute(), volume) < 0.01
    read.clear()
    lazy[0].compute()
    assert 0 in read
    assert 9 not in read


def test_cropped_frames_with_their_source_row(cone):
    beam = ta.ConeBeam.in_pixels(CONE.distance, source_row=19.5 - 5)
    assert relative(ta.reconstruct(cone[0][:, 5:19], TURN, beam=beam)[3:-3], cone[1][8:16]) < 0.07


def test_a_binary_cone_from_few_views():
    parts = [(1, np.zeros(3), np.eye(3) / 14), (-1, np.array([6.0, 0, 3]), np.eye(3) / 4)]
    views = solids.views_of(parts, TURN[::10], (40, 40), source=CONE.distance, cone=True)
    mask, truth = ta.reconstruct(views, TURN[::10], binary=True, beam=CONE), solids.volume_of(parts, (40, 40)) > 0.5
    assert (mask != truth).sum() < 0.04 * truth.sum()


def test_the_sense_of_a_log_is_found_and_said(fan):
    right = ta.reconstruct(fan, TURN, beam=FAN)
    with pytest.warns(ta.GuessWarning, match="turned the other way"):
        assert relative(ta.reconstruct(fan, -TURN, beam=FAN), right) < 0.01
    assert relative(ta.reconstruct(fan, -TURN, beam=FAN, align=False), right[::-1]) > 0.1


def test_a_slipping_log_in_the_wrong_sense_is_aligned(part):
    rng = np.random.default_rng(1)
    angles = TURN + solids.wander(rng, len(TURN), 1.5, 0.5)
    fit = ta.align(add_noise(line_integrals(part, angles, 64, FAN.distance), 35, rng), -TURN, beam=FAN)
    assert (fit.angles - angles).std() < 0.5
    assert fit.reliable
    assert "reversed" in " ".join(fit.notes)


def test_drift_does_not_hide_the_sense_of_turning():
    stack, source = solids.Unsteady.of("cluster", 220, np.random.default_rng(1), 60, (40, 40)), CONE.distance
    fit = ta.align(stack.views(source=source), -stack.log, beam=CONE)
    assert (fit.angles - stack.angles).std() < 1.5


@pytest.mark.parametrize(("kind", "way"), [("fan", "full turn"), ("fan", "220° in order"), ("cone", "full turn")])
def test_angles_from_nothing(kind, way):
    views, angles, beam = cone_case(kind, way, 1, np.random.default_rng(2), 100)
    fit = ta.infer_angles(views, beam=beam)
    assert ta.angle_error(fit.angles, angles).median < 0.5
    assert fit.reliable
    assert frame_change(fit.angles, angles)[0] > 0
    assert fit.beam == beam
    assert "mirror" in " ".join(fit.notes)


@pytest.mark.parametrize("declared", [None, 2.5])
def test_a_beam_that_is_missing_or_wrong_is_named(fan, cone, declared):
    for views, beam in ((fan, FAN), (cone[0], CONE)):
        with pytest.raises(ta.DoubtfulAngles, match="--source-distance") as caught:
            ta.reconstruct(views, TURN, beam=declared and ta.ConeBeam.in_pixels(declared * beam.distance))
        assert caught.value.fit.verdict.source == pytest.approx(beam.distance, rel=0.1)


def test_fits_and_saved_scans_keep_the_beam(tmp_path, fan):
    beam = ta.ConeBeam(0.1, 0.25, 0.25 / FAN.distance, source_row=0)
    fit = ta.align(fan, TURN, beam=beam)
    ta.write_fit(tmp_path / "fit.csv", fit)
    assert relative(ta.reconstruct(fan, tmp_path / "fit.csv"), ta.reconstruct(fan, TURN, beam=FAN)) < 0.01
    ta.write_scan(tmp_path / "scan.npz", ta.prepare_scan(fan, fit))
    scan = ta.read_scan(tmp_path / "scan.npz")
    assert scan.beam == scan.fit.beam == ta.read_angles(tmp_path / "fit.csv").beam == beam
    assert ta.read_scan(tmp_path / "scan.npz", stored_beam=False).beam is None
    with pytest.raises(ValueError, match="cannot be mirrored"):
        fit.turned(mirror=True)


def test_a_matlab_struct_states_its_beam(tmp_path, cone):
    stated = {"distanceSourceOrigin": 200, "distanceSourceDetector": 400, "pixelSizePost": 4, "angles": TURN}
    savemat(tmp_path / "scan.mat", {"CtData": {"sinogram": cone[0].transpose(2, 0, 1), "parameters": stated}})
    scan = ta.read_scan(tmp_path / "scan.mat")
    np.testing.assert_array_equal(scan.projections, cone[0])
    assert scan.beam == ta.ConeBeam(200, 400, 4)


@pytest.mark.parametrize(("metres", "distance"), [(-0.1, 150), (-60, None)])
def test_nxtomo_states_its_beam_unless_the_source_is_far(tmp_path, cone, metres, distance):
    lengths = {"source/distance": (metres, "m"), "camera/distance": (50, "mm"), "camera/x_pixel_size": (1e3, "um")}
    with h5py.File(tmp_path / "scan.nxs", "w") as file:
        entry = file.create_group("entry")
        entry["definition"], entry["instrument/camera/data"] = "NXtomo", cone[0]
        for name, (value, unit) in lengths.items():
            entry.create_dataset(f"instrument/{name}", data=value).attrs["units"] = unit
        for name, kind in (("source", "NXsource"), ("camera", "NXdetector")):
            entry[f"instrument/{name}"].attrs["NX_class"] = kind
    beam = ta.read_scan(tmp_path / "scan.nxs").beam
    assert (beam and round(beam.distance)) == distance


def test_impossible_geometry(fan):
    with pytest.raises(ValueError, match="nearer than the axis"):
        ta.ConeBeam(400, 150, 0.2)
    with pytest.raises(ValueError, match="pixel_size=0"):
        ta.ConeBeam(400, 550, 0)
    near = ta.ConeBeam(0.4, 0.55, 0.2)
    for job in (ta.infer_angles, ta.simulate, lambda data, beam: ta.project(data, TURN, beam=beam)):
        with pytest.raises(ValueError, match="inside the field"):
            job(fan, beam=near)
    with pytest.raises(ValueError, match="only parallel"):
        ta.infer_angles(fan, "pae", beam=FAN)


def test_noise_leaves_no_stripes_from_slice_to_slice():
    rod = [(1.0, np.zeros(3), np.diag([1 / 14, 1 / 14, 1 / 500]))]
    angles, source = np.arange(60) * 6.0, 80
    views = solids.views_of(rod, angles, (40, 40), source=source, cone=True)
    views += np.random.default_rng(0).normal(0, 0.05 * views.max(), views.shape)
    volume = ta.reconstruct(views, angles, centre=19.5, beam=ta.ConeBeam.in_pixels(source), align=False)
    assert np.diff(volume[4:-4, 14:26, 14:26], axis=0).std() < 0.008
