import pickle
import tempfile
from pathlib import Path
from types import SimpleNamespace

import h5py
import imageio.v3 as imageio
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_tomoangle as ta

ANGLES = np.arange(12) * 15.0
STACK = np.rint(ta.project(np.stack([ta.make_shape("blob", seed, 24) for seed in range(5)]), ANGLES)).astype(np.uint16)


def appended_pages(path):
    for view in STACK:
        tifffile.imwrite(path, view, append=True)


def folder(path):
    path.mkdir()
    (path / "._view_1.tif").write_bytes(b"resource fork")
    for number, view in enumerate(STACK):
        tifffile.imwrite(path / f"view_{number}.TIF", view)


def dataset(path):
    with h5py.File(path, "w") as file:
        file["some/where"] = STACK


WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, STACK),
    "Größe 試料.TIFF": lambda path: tifffile.imwrite(path, STACK, byteorder=">", bigtiff=True),
    "imagej.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True),
    "scan.ome.tif": lambda path: tifffile.imwrite(path, STACK[None, :, None], ome=True, metadata={"axes": "TZCYX"}),
    "lzw.tif": lambda path: tifffile.imwrite(path, STACK, compression="lzw"),
    "appended.tif": appended_pages,
    "views": folder,
    "scan.npy": lambda path: np.save(path, np.asfortranarray(STACK.astype(">f8"))),
    "scan.npz": lambda path: np.savez_compressed(path, anything=STACK),
    "scan.h5": dataset,
    "scan.mrc": lambda path: mrcfile.write(path, STACK),
    "scan.zarr": lambda path: ta.write_image(path, STACK),
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name, lazy):
    WRITERS[name](tmp_path / name)
    scan = ta.read_scan(tmp_path / name, lazy=lazy)
    assert isinstance(scan.projections, np.ndarray) == (not lazy or name == "scan.npz")
    assert scan.projections.dtype == np.float32
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(scan.projections)), STACK)


def test_png(tmp_path):
    for image in (STACK[:, 0] * 100, np.repeat(STACK[:, 0, :, None], 3, 2).astype(np.uint8)):
        imageio.imwrite(tmp_path / "scan.png", image)
        np.testing.assert_array_equal(
            ta.read_scan(tmp_path / "scan.png").projections, image if image.ndim == 2 else image[..., 0]
        )


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.sampled_from(["u1", "<i2", ">u2", ">i4", "<f4", ">f8"]),
    st.sampled_from([".npy", ".tif", ".npz"]),
    st.integers(0, 1000),
    st.booleans(),
)
def test_any_clean_sinogram_reads_back(dtype, suffix, seed, transposed):
    views = np.rint(ta.simulate(ta.make_shape("mixed", seed, 48), 40, seed=seed, width=60).projections)
    with tempfile.TemporaryDirectory() as place:
        path = Path(place, f"scan{suffix}")
        {".npy": np.save, ".tif": tifffile.imwrite, ".npz": np.savez}[suffix](
            path, (views.T if transposed else views).astype(dtype)
        )
        np.testing.assert_array_equal(ta.read_scan(path).projections, views)


@pytest.mark.parametrize("rows_first", [False, True])
def test_data_exchange(tmp_path, rows_first):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        frames = {
            "data": 10 + 1000 * np.exp(-0.05 * STACK),
            "data_white": np.full((2, 5, 34), 1010),
            "data_dark": np.full((3, 5, 34), 10),
        }
        for name, values in frames.items():
            file[f"exchange/{name}"] = values.swapaxes(0, 1) if rows_first else values
            file[f"exchange/{name}"].attrs["axes"] = "y:theta:x" if rows_first else "theta:y:x"
        file["exchange/theta"] = np.deg2rad(ANGLES)
        file["exchange/theta"].attrs["units"] = np.bytes_("rad")
    for lazy in (False, True):
        scan = ta.read_scan(tmp_path / "scan.h5", lazy=lazy)
        np.testing.assert_allclose(scan.projections, 0.05 * STACK, atol=1e-5)
        np.testing.assert_allclose(scan.angles, ANGLES)


def test_nxtomo(tmp_path):
    frame = np.ones((1, 5, 34))
    with h5py.File(tmp_path / "scan.nxs", "w") as file:
        entry = file.create_group("entry0000")
        entry["definition"] = "NXtomo"
        entry["instrument/camera/data"] = np.vstack(
            [10 * frame, 1010 * frame, 10 + 1000 * np.exp(-0.05 * STACK), 5 * frame, 1010 * frame]
        )
        entry["instrument/camera"].attrs["NX_class"] = "NXdetector"
        entry["instrument/camera/image_key"] = [2, 1, *[0] * 12, 3, 1]
        entry["sample/rotation_angle"] = [0, 0, *ANGLES, 0, 0]
        entry["sample/rotation_angle"].attrs["units"] = "degree"
    scan = ta.read_scan(tmp_path / "scan.nxs")
    np.testing.assert_allclose(scan.projections, 0.05 * STACK, atol=1e-5)
    np.testing.assert_array_equal(scan.angles, ANGLES)


def test_flats_in_a_folder_are_not_views(tmp_path):
    for name, frame in {
        "flat_1": np.full((5, 34), 900.0),
        **{f"p{k}": 900 * np.exp(-0.05 * view) for k, view in enumerate(STACK)},
    }.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", frame)
    np.testing.assert_allclose(ta.read_scan(tmp_path).projections, 0.05 * STACK, atol=1e-5)


@pytest.mark.parametrize("name", ["scan.tlt", "scan.RAWTLT", "scan_angles.csv", "scan.txt"])
def test_angles_beside_the_scan(tmp_path, name):
    mrcfile.write(tmp_path / "scan.mrc", STACK)
    np.savetxt(tmp_path / name, ANGLES - 60, "%7.2f")
    np.testing.assert_array_equal(ta.read_scan(tmp_path / "scan.mrc").angles, ANGLES - 60)
    assert ta.read_scan(tmp_path / "scan.mrc", stored_angles=False).angles is None


def test_an_unrelated_text_file_beside_the_scan_is_only_noted(tmp_path):
    np.save(tmp_path / "scan.npy", STACK)
    (tmp_path / "scan.txt").write_text("Exposure: 20 ms")
    scan = ta.read_scan(tmp_path / "scan.npy")
    assert scan.angles is None
    assert "not used" in scan.notes[0]


def test_a_saved_scan_opens_whole(tmp_path, shuffled, shuffled_fit):
    saved = ta.prepare_scan(shuffled.projections + 2, shuffled_fit)
    ta.write_scan(tmp_path / "scan.npz", saved)
    scan = ta.read_scan(tmp_path / "scan.npz")
    np.testing.assert_array_equal(scan.projections, saved.projections)
    assert scan.notes == saved.notes != ()
    for name in ("angles", "uncertainty", "inliers", "centre", "shifts", "reliable", "reason"):
        np.testing.assert_array_equal(getattr(scan.fit, name), getattr(shuffled_fit, name))


def huge_header(path):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})


def cut_short(path):
    tifffile.imwrite(path, STACK)
    path.write_bytes(path.read_bytes()[:1500])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("missing.tif", lambda path: None, "does not exist"),
        ("empty.npy", Path.touch, "empty"),
        ("scan.docx", Path.touch, "ending"),
        ("objects.npy", lambda path: np.save(path, np.array([{}, {}]), allow_pickle=True), "never loaded"),
        ("objects.npz", lambda path: np.savez(path, projections=np.array([{}, {}])), "never loaded"),
        ("two.npz", lambda path: np.savez(path, a=STACK, b=STACK), "dataset="),
        ("newer.npz", lambda path: np.savez(path, projections=STACK, format_version=3), "upgrade"),
        ("huge.npy", huge_header, "too large"),
        ("short.tif", cut_short, "Cannot read short.tif"),
        (
            "colour.png",
            lambda path: imageio.imwrite(path, np.random.default_rng(0).integers(0, 255, (20, 20, 3), np.uint8)),
            "colour",
        ),
        *(
            (f"text{suffix}", lambda path: path.write_text("not a scan"), "Cannot read text")
            for suffix in (".tif", ".npy", ".npz", ".h5", ".mrc", ".png")
        ),
    ],
)
def test_bad_files_are_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        ta.read_scan(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    import dask.array

    def fail(block):
        raise RuntimeError("half-way")

    (tmp_path / "out.tif").write_bytes(b"old")
    with pytest.raises(RuntimeError, match="half-way"):
        ta.write_image(
            tmp_path / "out.tif", dask.array.ones((4, 8, 8), chunks=2).map_blocks(fail, meta=np.empty((0, 0, 0)))
        )
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("share", [0.3, 0.6, 0.8])
@pytest.mark.parametrize("name", [name for name in WRITERS if name.lower().endswith((".tif", ".tiff", ".npy", ".mrc"))])
def test_a_file_that_was_cut_short_is_refused(tmp_path, name, share):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="Cannot read"):
        ta.read_scan(path)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_virtual_dataset_needs_all_its_sources(tmp_path, lazy):
    layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
    for part in range(3):
        with h5py.File(tmp_path / f"part{part}.h5", "w") as file:
            file["frames"] = STACK[4 * part : 4 * part + 4]
        layout[4 * part : 4 * part + 4] = h5py.VirtualSource(f"part{part}.h5", "frames", (4, *STACK.shape[1:]))
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_virtual_dataset("exchange/data", layout)
    np.testing.assert_array_equal(ta.read_scan(tmp_path / "scan.h5", lazy=lazy).projections, STACK)
    (tmp_path / "part1.h5").unlink()
    with pytest.raises(ValueError, match=r"part1\.h5, which is missing"):
        ta.read_scan(tmp_path / "scan.h5", lazy=lazy)


def test_an_aborted_scan_and_lost_flats_are_refused(tmp_path):
    with h5py.File(tmp_path / "aborted.h5", "w") as file:
        file.create_dataset("exchange/data", STACK.shape, STACK.dtype, chunks=(1, 5, 34))[:7] = STACK[:7]
    with pytest.raises(ValueError, match="5 of its 12 chunks are missing"):
        ta.read_scan(tmp_path / "aborted.h5")
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["exchange/data"], file["exchange/data_white"] = STACK, h5py.ExternalLink("flats.h5", "/frames")
    with pytest.raises(ValueError, match=r"flats\.h5, which is missing"):
        ta.read_scan(tmp_path / "linked.h5")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("chunks", [(1, 9, 34), (12, 1, 34), (4, 3, 4)])
def test_zarr_may_leave_out_air_but_not_data(tmp_path, chunks, version):
    stack, path = np.pad(STACK, ((0, 0), (4, 0), (0, 0))), tmp_path / "scan.zarr"
    zarr.create_array(path, data=stack, chunks=chunks, zarr_format=version)
    np.testing.assert_array_equal(ta.read_scan(path).projections, stack)
    (path / zarr.open_array(path).metadata.encode_chunk_key(tuple(np.array([6, 6, 17]) // chunks))).unlink()
    with pytest.raises(ValueError, match="chunks are missing"):
        ta.read_scan(path)


def test_stored_angles_that_are_all_zero_are_no_angles(tmp_path):
    np.savez(tmp_path / "scan.npz", projections=STACK, angles=np.zeros(12))
    scan = ta.read_scan(tmp_path / "scan.npz")
    assert scan.angles is None
    assert "never recorded" in scan.notes[0]
    with pytest.raises(ValueError, match="All angles are 0°"):
        ta.reconstruct(STACK, np.zeros(12))


INTERLACED = np.array([0, 30, -30, 60, -60, 15, -15, 45, -45, 7.5, -7.5, 52.5])


def named_views(folder, pattern, angles):
    for number, (angle, view) in enumerate(zip(angles, STACK, strict=True)):
        tifffile.imwrite(folder / f"{pattern.format(angle=angle, number=number)}.tif", view)


@pytest.mark.parametrize("angles", [INTERLACED, np.sort(INTERLACED), np.sort(INTERLACED)[::-1], ANGLES * 7 % 180])
@pytest.mark.parametrize(
    "pattern",
    ["v_{angle:.2f}_{number:03}", "{number}_{angle:+.1f}", "{angle:g}", "tilt{angle:.1f}deg", "run2-{number}"],
)
def test_each_file_gets_its_own_angle(tmp_path, pattern, angles):
    named_views(tmp_path, pattern, angles)
    np.savetxt(tmp_path / "angles.txt", angles)
    for scan in (ta.read_scan(tmp_path), ta.prepare_scan(ta.read_scan(tmp_path, stored_angles=False), angles)):
        np.testing.assert_array_equal(scan.projections[np.argsort(scan.angles)], STACK[np.argsort(angles)])


def test_names_that_contradict_the_list_are_refused(tmp_path):
    named_views(tmp_path, "tilt{angle:.1f}", INTERLACED)
    with pytest.raises(ValueError, match="seem to hold angles"):
        ta.read_scan(tmp_path, INTERLACED + 90)


def test_a_fit_from_the_first_release_follows_its_files(tmp_path):
    named_views(tmp_path, "{angle:02.0f}_{number}", ANGLES[::-1] / 3)  # which that release read backwards
    lines = ["# centre: 16.5", "# note: 12 files were read in natural order from 00_11.tif to 55_0.tif."]
    lines += ["view,angle_deg,uncertainty_deg,inlier,shift_px", *(f"{k},{a},1,1,0" for k, a in enumerate(ANGLES[::-1]))]
    (tmp_path / "fit.csv").write_text("\n".join(lines))
    scan = ta.read_scan(tmp_path, tmp_path / "fit.csv")
    np.testing.assert_array_equal(scan.projections, STACK)
    np.testing.assert_array_equal(scan.angles, ANGLES)


@pytest.mark.parametrize("room", [True, False])
@pytest.mark.parametrize("name", ["scan.h5", "scan.tif"])
def test_a_lazy_compressed_stack_is_decoded_once(tmp_path, monkeypatch, even, name, room):
    stack, decoded = np.stack([even.projections[::3]] * 40, 1), []
    if name == "scan.tif":
        tifffile.imwrite(tmp_path / name, stack, compression="zlib")
        owner, reader = tifffile.TiffPage, "asarray"
    else:
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("exchange/data", data=stack, chunks=(1, 40, 80), compression="gzip")
        owner, reader = h5py.Dataset, "__getitem__"
    expected, read = ta.read_scan(tmp_path / name).projections, getattr(owner, reader)

    def counted(*arguments, **settings):
        decoded.append(result := read(*arguments, **settings))
        return result

    monkeypatch.setattr(owner, reader, counted)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1e12 * room))
    lazy = ta.read_scan(tmp_path / name, lazy=True).projections
    for _ in range(2):
        np.testing.assert_array_equal(lazy, expected)
    assert (sum(part.size for part in decoded) == stack.size) == room
