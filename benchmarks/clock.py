"""The time to a good slice or volume, beside gridding and svmbir. Run nothing else meanwhile."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import threadpoolctl
from scipy import fft

import napari_tomoangle as ta
from napari_tomoangle.measures.errors import psnr
from napari_tomoangle.simulation import add_noise

from .common import SEED, duration, generator, seconds, table
from .speed import command, timed


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with threadpoolctl.threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def baseline(size, angles):
    """Seconds for a twofold padded ``rfft``, the ramp, and one FINUFFT type-1 plan that is made beforehand."""
    import finufft

    views, frequencies = generator(12).standard_normal((len(angles), size), np.float32), fft.rfftfreq(2 * size)
    plan = finufft.Plan(1, (size, size), eps=1e-2, dtype="complex64", upsampfac=1.25, nthreads=1)
    radians, ramp = np.deg2rad(angles), frequencies.astype(np.float32)
    plan.setpts(*((2 * np.pi * np.outer(wave(radians), ramp)).astype(np.float32).ravel() for wave in (np.sin, np.cos)))
    return seconds(lambda: plan.execute((fft.rfft(views, 2 * size) * ramp).ravel()).real)


def even(count):
    return np.arange(count) * 180 / count


def _scan(kind, size, angles, snr):
    """Projected from an image twice as fine, so that no solver's own model made the views."""
    fine = ta.make_shape(kind, SEED, 2 * size)
    views = ta.project(fine, angles, 2 * size).reshape(len(angles), size, 2).mean(2) / 2
    scan = ta.Scan(add_noise(views, snr, generator(13)), angles, prepared=True)
    return scan, fine.reshape(size, 2, size, 2).mean((1, 3))


@one_core()
def fbp():
    rows = []
    for size, angles, spread in (
        (512, even(720), "even"),
        (1024, even(1440), "even"),
        (1024, generator(14).uniform(0, 360, 1440), "random"),
        (2048, even(1800), "even"),
    ):
        views = add_noise(ta.project(ta.make_shape("field", SEED, size), angles, size), 30, generator(13))
        stack = ta.Scan(np.stack([views] * 32, 1), angles, prepared=True)
        ours, theirs = seconds(partial(ta.reconstruct, stack, method="fbp"), 3) / 32, baseline(size, angles)
        rows.append([f"{size} × {len(angles)}, {spread}", duration(ours), duration(theirs), f"{ours / theirs:.2f}"])
    return table(["FBP, per slice of 32", "Here", "The baseline", "In baselines"], rows)


@one_core()
def default():
    rows, unit = [], baseline(1024, even(1440))
    for kind, snr in (("field", 35), ("porous", 28), ("grey", 20)):
        scan, image = _scan(kind, 1024, even(720), snr)
        ours, found = seconds(partial(ta.reconstruct, scan), 1), ta.reconstruct(scan)
        theirs, other = timed(partial(ta.reconstruct, scan, method="sart"), 1)
        scores = (f"{psnr(one, image):.1f}" for one in (found, other))
        rows.append([f"{kind}, {snr} dB", duration(ours), f"{ours / unit:.0f}", duration(theirs), *scores])
    return table(["1024 × 720", "The default", "In baselines", '`"sart"`', "PSNR (dB)", "SART's"], rows)


@one_core()
def beside_svmbir():
    import svmbir

    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for kind, count, snr in (("field", 720, 35), ("grey", 360, 20)):
            scan, image = _scan(kind, 256, even(count), snr)
            views, radians = scan.projections[:, None], np.deg2rad(scan.angles)
            theirs = partial(svmbir.recon, views, radians, num_threads=1, verbose=0, svmbir_lib_path=cache, snr_db=snr)
            theirs()  # caches its matrix
            trials = [timed(partial(theirs, sharpness=value), 1) for value in (-4, -3, -2, -1, 0, 1)]
            # Its axes differ from ours by a turn or a mirror.
            score, took = max(
                (psnr(np.rot90(found[0][::sign], turns), image), took)
                for took, found in trials
                for turns in range(4)
                for sign in (1, -1)
            )
            ours = seconds(partial(ta.reconstruct, scan))
            scores = f"{psnr(ta.reconstruct(scan), image):.1f}", f"{score:.1f}"
            rows.append([f"256 × {count}, {snr} dB", duration(ours), duration(took), f"{took / ours:.0f} ×", *scores])
    return table(["Scan", "The default", "svmbir", "Faster by", "PSNR (dB)", "svmbir's"], rows)


def _counts_file(path, rows, **storage):
    import h5py

    angles, rng = even(720), generator(15)
    kinds = [ta.project(ta.make_shape("porous", SEED + step, 1024), angles, 1024) for step in range(4)]
    paths = np.stack(kinds, 1)[:, np.arange(rows) * 4 // rows]
    beam = 5000 * (1 + 0.1 * rng.standard_normal((rows, 1024)))
    with h5py.File(path, "w") as file:
        data = file.create_dataset("exchange/data", (720, rows, 1024), np.uint16, **storage)
        for view in range(720):
            data[view] = rng.poisson(beam * np.exp(-0.0015 * paths[view])) + 100
        file["exchange/data_white"] = (rng.poisson(beam, (20, rows, 1024)) + 100).astype(np.uint16)
        file["exchange/data_dark"], file["exchange/theta"] = np.full((2, rows, 1024), 100, np.uint16), angles


def whole_volume():
    with tempfile.TemporaryDirectory() as folder:
        _counts_file(
            path := Path(folder, "scan.h5"), 200, chunks=(1, 200, 1024), compression="gzip", compression_opts=1
        )
        took, memory = command("reconstruct", path, "-o", Path(folder, "volume.tif"))
    name = "`reconstruct`, 720 × 200 × 1024 counts with flats, from compressed HDF5 to TIFF"
    return table(["Whole process, 2 cores", "Time", "Peak memory"], [[name, duration(took), f"{memory:.2f} GB"]])


def first_command():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        scan, image = Path(folder, "scan.npz"), Path(folder, "slice.tif")
        ta.write_scan(scan, ta.simulate(ta.make_shape("field", SEED), 180, 180, 30, shuffled=False))
        for name, *arguments in (("reconstruct", scan, "-o", image), ("angles", scan)):
            run = partial(
                subprocess.run,
                [sys.executable, "-c", "from napari_tomoangle.cli import main; main()", name, *arguments],
                env=os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, name))},
                check=True,
                capture_output=True,
            )
            rows.append([f"`{name}`", duration(timed(run, 1)[0]), duration(seconds(run))])
    return table(["128 px × 180 views", "The first time", "Later"], rows)
