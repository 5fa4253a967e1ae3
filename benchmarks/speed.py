"""Time and memory, beside the peers in the same run. Run nothing else meanwhile."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from skimage.transform import iradon_sart, radon

import napari_tomoangle as ta
from napari_tomoangle.measures.errors import psnr
from napari_tomoangle.model.geometry import Geometry
from napari_tomoangle.projectors import projector
from napari_tomoangle.runtime.threads import core_count
from napari_tomoangle.selection.search import Trial, forward_selection, with_swaps
from napari_tomoangle.simulation.icons import icons, render_icon

from .common import SEED, duration, generator, seconds, table

SIZES = ((128, 180), (256, 360), (512, 720), (1024, 1440))
DEVICES = ("cuda", "cpu")


def _astra(size, angles, algorithm, sinogram, iterations=1, **options):
    import astra

    volume, views = astra.create_vol_geom(size, size), astra.create_proj_geom("parallel", 1.0, size, np.deg2rad(angles))
    projector = astra.create_projector("linear", views, volume)
    if algorithm == "FP":
        result = astra.create_sino(sinogram, projector)[1]
    else:
        image = astra.data2d.create("-vol", volume, 0)
        config = {"type": algorithm, "ProjectorId": projector, "ReconstructionDataId": image, "option": options}
        astra.algorithm.run(
            astra.algorithm.create(config | {"ProjectionDataId": astra.data2d.create("-sino", views, sinogram)}),
            iterations,
        )
        result = astra.data2d.get(image)
    astra.clear()
    return result


def timed(action, repeats):
    """Seconds and the result; slow peers are not warmed up at large sizes."""
    if repeats > 1:
        return seconds(action, repeats), action()
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def peers():
    from algotom.rec.reconstruction import dfi_reconstruction, fbp_reconstruction
    from algotom.util.simulation import make_sinogram

    sart, forward, fbp = [], [], []
    for size, count in SIZES:
        image, angles = ta.make_shape("field", SEED, size), np.arange(count) * 180 / count
        views = _astra(size, angles, "FP", image)  # the peer's own projections, so that no inverse crime helps us
        name, few, middle = f"{size} × {count}", 3 if size < 512 else 1, (size - 1) / 2
        ours, mine = timed(partial(ta.reconstruct, views, angles, sweeps=2), 3)
        theirs, other = timed(
            partial(_astra, size, angles, "SART", views, 2 * count, ProjectionOrder="random", MinConstraint=0.0), few
        )
        sart.append(
            [
                name,
                duration(ours),
                duration(theirs),
                f"{theirs / ours:.1f} ×",
                f"{psnr(mine, image):.1f}",
                f"{psnr(other, image):.1f}",
            ]
        )

        ours = seconds(partial(ta.project, image, angles, size), 3)
        times = [
            timed(action, few)[0]
            for action in (
                partial(_astra, size, angles, "FP", image),
                partial(make_sinogram, image, np.deg2rad(angles)),
            )
        ]
        forward.append([name, duration(ours), *map(duration, times), f"{min(times) / ours:.1f} ×"])

        ours = seconds(partial(ta.reconstruct, views, angles, "fbp", centre=middle), 3)
        settings = {"angles": np.deg2rad(angles), "apply_log": False}
        actions = (
            partial(_astra, size, angles, "FBP", views),
            partial(fbp_reconstruction, views, middle, gpu=False, **settings),
            partial(dfi_reconstruction, views, middle, **settings),
        )
        times = [timed(action, few)[0] for action in actions]
        fbp.append([name, duration(ours), *map(duration, times), f"{min(times) / ours:.1f} ×"])
    return "\n\n".join(
        [
            table(["SART, 2 sweeps", "Here", "ASTRA", "Faster by", "PSNR here (dB)", "ASTRA's"], sart),
            table(["Projection", "Here", "ASTRA", "algotom", "Faster by"], forward),
            table(["FBP", "Here", "ASTRA", "algotom FBP", "algotom DFI", "Faster by"], fbp),
        ]
    )


def _process(*arguments):
    """Seconds and peak resident gigabytes of a Python process."""
    started = time.perf_counter()
    code = (
        "import atexit, re, sys;"
        "atexit.register(lambda: print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]));"
    )
    output = subprocess.check_output([sys.executable, "-c", code + arguments[0], *map(str, arguments[1:])], text=True)
    return time.perf_counter() - started, int(output.split()[-1]) / 1e6


command = partial(_process, "from napari_tomoangle.cli import main; main()")


def inference():
    rows = []
    for count in (100, 1000, 10_000, 100_000):
        scans = [ta.simulate(ta.make_shape(kind, SEED), count, snr=snr) for kind, snr in (("field", 30), ("blob", 10))]
        times = [seconds(partial(ta.infer_angles, scan.projections), 3 if count < 10**5 else 1) for scan in scans]
        some = scans[0].of_views(np.arange(min(count, 1000)))
        sweep = seconds(partial(iradon_sart, some.projections.T.astype(float), some.angles), 1) * count / some.views
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "scan.npy"), scans[0].projections)
            whole, memory = command("angles", Path(folder, "scan.npy"), "-o", Path(folder, "angles.csv"))
        rows.append(
            [
                f"{count:,}",
                " / ".join(map(duration, times)),
                " / ".join(f"{value / sweep:.2g}" for value in times),
                duration(whole),
                f"{memory:.2f} GB",
            ]
        )
    return table(
        [
            "Views",
            "`infer_angles` at 30 / 10 dB",
            "In sweeps of `iradon_sart`",
            "`tomoangle angles`",
            "Its peak memory",
        ],
        rows,
    )


class _ScikitTrial(Trial):
    """The same search, with scikit-image's SART as the yardstick."""

    def cost(self, views):
        views, image = np.sort(views), None
        for _ in range(5):
            image = iradon_sart(self.sinogram[views].T, self.angles[views], image, clip=(0, 1), relaxation=1.0)
        return float(np.count_nonzero((image > 0.5) != self.truth))


def selection():
    images = [render_icon(icon, generator(11)) for icon in icons("test")[:500:100]]
    angles = np.arange(180.0)
    sinograms = [ta.project(image, angles) for image in images]
    padded = np.pad(images[0], (14, 13))
    trial = _ScikitTrial(projector(Geometry.steady(angles, 91, 91)), radon(padded.astype(float), angles).T, padded)
    theirs = timed(lambda: with_swaps(trial, forward_selection(trial, 8)[0]), 1)[0]
    rows = []
    for name, inputs, settings in (
        ("A sinogram", sinograms, {"angles": angles}),
        ("A blueprint", images, {"blueprint": True}),
    ):
        search, cnn = (
            np.mean(
                [
                    seconds(partial(ta.select_projections, data, 8, method=method, **settings), repeats)
                    for data in inputs
                ]
            )
            for method, repeats in (("search", 1), ("cnn", 15))
        )
        rows.append(
            [
                name,
                duration(theirs),
                duration(search),
                f"{theirs / search:.0f} ×",
                duration(cnn),
                f"{search / cnn:.0f} ×",
            ]
        )
    return table(
        ["8 of 180 views from", "Search on scikit-image", "Search here", "Faster by", "CNN", "Faster again by"], rows
    )


def scaling():
    def scan(size, count, snr=30):
        return ta.simulate(ta.make_shape("field", SEED, size), count, snr=snr)

    def stack(rows):
        one = scan(128, 180)
        return ta.Scan(np.stack([one.projections] * rows, 1), one.angles)

    pairs = partial(np.repeat, scan(128, 2).projections[:1], axis=0)
    features = {
        "The default, 128 → 405 px, 180 views": (ta.reconstruct, scan(128, 180), scan(405, 180)),
        "The default, 324 → 1024 px, 720 views": (ta.reconstruct, scan(324, 720), scan(1024, 720)),
        "The default, 1000 → 10,000 views at 10 dB": (ta.reconstruct, scan(128, 1000, 10), scan(128, 10_000, 10)),
        "The default, 8 → 80 rows": (ta.reconstruct, stack(8), stack(80)),
        "Binary from 8 views, 64 → 202 px": (partial(ta.reconstruct, binary=True), scan(64, 8), scan(202, 8)),
        "INR, 128 → 405 px, 1000 views at 10 dB": (
            partial(ta.reconstruct, method="inr"),
            scan(128, 1000, 10),
            scan(405, 1000, 10),
        ),
        "Inference, 128 → 1280 px, 300 views": (ta.infer_angles, scan(128, 300), scan(1280, 300)),
        "Search for 8 views, 64 → 640 px": (
            partial(ta.select_projections, count=8, method="search"),
            scan(64, 180),
            scan(640, 180),
        ),
        "`pair_probabilities`, 1000 → 10,000 pairs": (
            lambda views: ta.pair_probabilities(views, views),
            pairs(1000),
            pairs(10_000),
        ),
    }
    rows = []
    for name, (action, usual, large) in features.items():
        first, second = seconds(partial(action, usual), 1), timed(partial(action, large), 1)[0]
        rows.append([name, duration(first), duration(second), f"{second / first:.1f} ×"])
    return table(["Feature", "Usual", "Ten times the job", "Ratio"], rows)


def command_line():
    manifest = (
        "import npe2; npe2.PluginManifest.from_distribution('napari-tomoangle'); assert 'torch' not in sys.modules"
    )
    runs = {
        "`tomoangle --help`": partial(command, "--help"),
        "Importing npe2 and loading the plugin's manifest": partial(_process, manifest),
    }
    with tempfile.TemporaryDirectory() as folder:
        scan = ta.simulate(ta.make_shape("field", SEED, 512), 720, 180, 30, shuffled=False)
        ta.write_scan(Path(folder, "slice.npz"), scan)
        runs["`reconstruct`, 512 px × 720 views"] = partial(
            command, "reconstruct", Path(folder, "slice.npz"), "-o", Path(folder, "out.tif")
        )
        runs["`select`, the same scan"] = partial(command, "select", Path(folder, "slice.npz"), "--count", 8)
        np.savetxt(Path(folder, "stack.tlt"), scan.angles)
        stack = np.lib.format.open_memmap(Path(folder, "stack.npy"), "w+", np.float32, (720, 1024, 512))
        stack[:] = scan.projections[:, None]
        stack.flush()
        volume = partial(command, "reconstruct", Path(folder, "stack.npy"), "--method", "fbp", "-o")
        runs["`reconstruct --method fbp`, 1024 such rows (1.5 GB) to Zarr"] = partial(volume, Path(folder, "out.zarr"))
        runs["The same as a cone of 14° up and down, with `--no-align`"] = partial(
            volume, Path(folder, "cone.zarr"), "--source-distance", 2048, "--no-align"
        )
        results = {name: run() for name, run in runs.items()}
    return table(
        ["Whole process", "Time", "Peak memory"],
        [[name, duration(took), f"{memory:.2f} GB"] for name, (took, memory) in results.items()],
    )


def widgets():
    script = Path(__file__).with_name("window.py")
    screen = [] if os.environ.get("DISPLAY") else ["xvfb-run", "--auto-servernum"]
    return subprocess.check_output([*screen, sys.executable, "-m", f"benchmarks.{script.stem}"], text=True).strip()


def gpu():
    import torch

    if not torch.cuda.is_available():
        return None
    scan = ta.simulate(ta.make_shape("field", SEED), 10_000, snr=20)
    views = scan.projections
    one = ta.simulate(ta.make_shape("field", SEED, 512), 720, 180, 30, shuffled=False)
    stack = ta.Scan(np.stack([one.projections] * 64, 1), one.angles, prepared=True)
    with tempfile.TemporaryDirectory() as folder:
        paper = ta.train(
            "pae", Path(folder, "paper.safetensors"), preset="paper", steps=1, batch=2
        ).path  # speed needs no training
        actions = {
            "10⁴ pairs, `paper` preset, host to host": partial(
                ta.pair_probabilities, views[::-1].copy(), views, weights=paper
            ),
            "10⁴ pairs, compact": partial(ta.pair_probabilities, views[::-1].copy(), views),
            '`infer_angles(method="pae")`, 10⁴ views': partial(ta.infer_angles, views, "pae"),
        }
        networks = [[name, duration(seconds(action, 3))] for name, action in actions.items()]
    cone = replace(stack, beam=ta.ConeBeam.in_pixels(2000))
    jobs = {
        "The default": (stack, {}),
        "SART, 1 sweep": (stack, {"sweeps": 1}),
        "FBP": (stack, {"method": "fbp"}),
        "FDK": (cone, {"method": "fbp"}),
    }
    volumes = [
        [name, *(duration(seconds(partial(ta.reconstruct, data, align=False, device=on, **how), 1)) for on in DEVICES)]
        for name, (data, how) in jobs.items()
    ]
    header = ["64 slices of 512 px × 720 views", "GPU", f"{core_count()} CPU cores"]
    return "\n\n".join([table([torch.cuda.get_device_name(), "Time"], networks), table(header, volumes)])
