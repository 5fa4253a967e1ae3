"""Nothing is lost, and nothing is left behind."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import zarr

import napari_tomoangle as ta
from napari_tomoangle.runtime.compiling import kernel

VOLUME = np.ones((8, 64, 64), np.float32)
POSIX = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("holding", ["arrays", "a stray file"])
def test_a_zarr_that_holds_other_things_is_kept(tmp_path, holding, version):
    path = tmp_path / "project.zarr"
    if holding == "arrays":
        zarr.open_group(path, mode="w", zarr_format=version)["0"] = np.ones((9, 9))
    else:
        zarr.create_array(path, data=VOLUME, zarr_format=version)
        (path / "notes.txt").write_text("keep")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="would be lost"):
        ta.write_image(path, VOLUME)
    assert contents(tmp_path) == before


def test_an_earlier_volume_is_replaced(tmp_path):
    for value in (1, 2):
        ta.write_image(tmp_path / "volume.zarr", value * VOLUME)
    assert (zarr.open_array(tmp_path / "volume.zarr")[:] == 2).all()


@POSIX
@pytest.mark.parametrize("name", ["out.tif", "out.npy", "out.zarr", "out.npz"])
def test_a_full_disk_is_named(tmp_path, name):
    import resource

    noise, limits = np.random.default_rng(0).random((8, 64, 64)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match=rf"Cannot write .*{name}: (File too large|the disk is full)"):
            ta.write_scan(tmp_path / name, ta.Scan(noise)) if "npz" in name else ta.write_image(tmp_path / name, noise)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


JOBS = {
    "volume": "ta.write_image('out.tif', dask.array.ones((9, 2, 2), chunks=1), progress=lambda _: end())",
    "training": "ta.train('mpm', 'out.safetensors', steps=9, batch=4, progress=lambda u: u.preview and end())",
}


@POSIX
@pytest.mark.parametrize(("job", "left"), [("volume", []), ("training", ["out.resume.safetensors"])])
def test_sigterm_cleans_up_and_saves_the_run(tmp_path, job, left):
    start = "import signal, dask.array, napari_tomoangle as ta; end = lambda: signal.raise_signal(signal.SIGTERM);"
    assert subprocess.run([sys.executable, "-c", start + JOBS[job]], cwd=tmp_path).returncode == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == left


def test_kernels_compile_without_a_cache():
    scope = {}
    exec("def twice(value): return 2 * value", scope)  # numba finds no folder for a function without a file
    assert kernel(scope["twice"])(21) == 42
