"""The sample job: in napari, or as pictures where there is no display."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

import napari_tomoangle as ta

from ..runtime.progress import Progress, portion
from .bar import progress_bar


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def open_viewer() -> None:
    if not has_display():
        raise ValueError(
            "There is no display for napari. 'tomoangle demo' runs the sample without one; see also --help."
        )
    from ..widgets.launch import launch

    launch()


def write_pictures(folder: Path, progress: Progress) -> str:
    """Write the shuffled sinogram, the sorted one, the slice and the angles; return what came out."""
    import imageio.v3 as imageio
    import numpy as np

    from ..widgets.samples import sample_scan

    scan = sample_scan()
    fit = ta.infer_angles(scan, progress=portion(progress, 0, 0.8))
    pictures = {
        "shuffled": scan.projections,
        "sorted": scan.projections[np.argsort(fit.angles)],
        "slice": ta.reconstruct(scan, fit, progress=portion(progress, 0.8, 1)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in pictures.items():
        imageio.imwrite(folder / f"{name}.png", np.rint(255 * picture.clip(0) / picture.max()).astype(np.uint8))
    ta.write_fit(folder / "angles.csv", fit)
    assert scan.angles is not None
    error = ta.angle_error(fit.angles, scan.angles)
    return f"{fit.reason}\nError: {error}.\nWrote shuffled.png, sorted.png, slice.png and angles.csv in {folder}."


def viewer(context: typer.Context) -> None:
    """Parallel-beam tomography with unknown angles or few projections.

    With no command, opens napari with the plugin on a sample.
    """
    if context.invoked_subcommand is None:
        open_viewer()


def demo(
    folder: Annotated[Path, Argument(help="Where the pictures go if there is no display.")] = Path("demo"),
) -> None:
    """Open napari on a sample; without a display, run the same job and write its pictures."""
    if has_display():
        open_viewer()
    else:
        with progress_bar() as progress:
            summary = write_pictures(folder, progress)
        print(summary)
