"""The ``tomoangle`` command. Heavy modules load inside the commands, so that ``--help`` is instant."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import napari_tomoangle as ta

from .checks import check_choice, check_range
from .io.atomic import check_output
from .progress import Progress, Update
from .slabs import streamed

if TYPE_CHECKING:
    from .scan import Scan

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

ScanPath = Annotated[Path, Argument(metavar="SCAN", help="TIFF, NPY, NPZ, HDF5, MRC, PNG, Zarr, or a folder of views.")]
AngleFile = Annotated[Path | None, Option("--angles", help="An angle file. Default: the scan's own angles.")]
AngleUnit = Annotated[str | None, Option(help="degrees or radians, where the file does not say.")]
Centre = Annotated[float | None, Option(help="Detector column of the rotation axis, from 0. Default: estimated.")]
Weights = Annotated[Path | None, Option(help="A checkpoint to use in place of the shipped one.")]
Device = Annotated[str | None, Option(help="cpu, cuda or mps. Default: chosen automatically.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Dataset = Annotated[str | None, Option(help="Which array of an HDF5, NPZ or Zarr file.")]
Transpose = Annotated[bool | None, Option(help="Swap the first two axes. Default: detected.")]
Log = Annotated[bool | None, Option(help="The data is counts or transmission. Default: detected.")]
Background = Annotated[bool | None, Option(help="Subtract a constant background. Default: detected.")]
Stripes = Annotated[bool | None, Option(help="Remove detector stripes. Default: detected.")]
Checkpoint = Annotated[Path, Option("--output", "-o", help="The .safetensors file to write.")]
Steps = Annotated[int | None, Option(help="Training steps. Default: the preset's.")]
Batch = Annotated[int | None, Option(help="Examples per step. Default: the preset's.")]
LearningRate = Annotated[float | None, Option(help="Peak learning rate. Default: the preset's.")]


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # a console without ° or − must not cost the result
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"Error: {error or 'out of memory'}")


@contextmanager
def _bar() -> Iterator[Progress]:
    from tqdm import tqdm

    with tqdm(
        total=100, leave=False, disable=None, bar_format="{desc} {percentage:3.0f}% {bar} {elapsed}<{remaining}"
    ) as bar:

        def show(update: Update) -> None:
            bar.set_description_str(update.stage, refresh=False)
            bar.update(max(0, 100 * update.fraction - bar.n))
            if validation := getattr(update.preview, "validation", None):
                bar.write(
                    f"Step {update.preview.number}: "
                    + "; ".join(f"{name} {value:.3g}" for name, value in validation.items())
                )

        yield show


def _read(path: Path, angles: Path | None, **options: Any) -> "Scan":
    scan = ta.read_scan(path, angles, **options)
    for note in scan.notes:
        print(note)
    return scan


def _tell(fit: "ta.AngleFit", scan: "Scan") -> None:
    for note in fit.notes[len(scan.notes) :]:
        print(note)
    print(f"{'Reliable' if fit.reliable else 'NOT RELIABLE'}: {fit.reason}")


@app.callback(invoke_without_command=True)
def viewer(context: typer.Context) -> None:
    """Parallel-beam tomography with unknown angles or few projections.

    With no command, opens napari with the plugin on a sample.
    """
    if context.invoked_subcommand is None:
        from .demo import open_viewer

        open_viewer()


@app.command()
def demo(
    folder: Annotated[Path, Argument(help="Where the pictures go if there is no display.")] = Path("demo"),
) -> None:
    """Open napari on a sample; without a display, run the same job and write its pictures."""
    from .demo import has_display, open_viewer, write_pictures

    if has_display():
        open_viewer()
    else:
        with _bar() as progress:
            summary = write_pictures(folder, progress)
        print(summary)


@app.command()
def angles(
    scan: ScanPath,
    output: Annotated[Path | None, Option("--output", "-o", help="The CSV file to write.")] = None,
    method: Annotated[str, Option(help="joint, or pae for the pair network alone.")] = "joint",
    centre: Centre = None,
    ordered: Annotated[
        bool | None, Option(help="The views are in the order of acquisition. Default: detected.")
    ] = None,
    reference: Annotated[int | None, Option(help="For pae: the one view that the others are compared with.")] = None,
    weights: Weights = None,
    device: Device = None,
    seed: Seed = 0,
    dataset: Dataset = None,
    transpose: Transpose = None,
    log: Log = None,
    background: Background = None,
    stripes: Stripes = None,
) -> None:
    """Infer each view's angle and the axis, and say whether they can be trusted."""
    if output is not None:
        check_output(output, scan, weights)
    data = _read(
        scan,
        None,
        stored_angles=False,
        dataset=dataset,
        transpose=transpose,
        log=log,
        background=background,
        stripes=stripes,
    )
    with _bar() as progress:
        fit = ta.infer_angles(
            data,
            method,
            centre,
            ordered,
            reference=reference,
            weights=weights,
            device=device,
            seed=seed,
            progress=progress,
        )
    _tell(fit, data)
    print(f"The axis is at column {fit.centre:.2f}.")
    print("Projections fix the angles only up to one rotation and one mirror of the object.")
    if output is not None:
        ta.write_fit(output, fit)
        print(f"Wrote {output}")


@app.command()
def reconstruct(
    scan: ScanPath,
    output: Annotated[Path, Option("--output", "-o", help="The .tif, .npy or .zarr to write.")],
    angles: AngleFile = None,
    infer: Annotated[bool, Option("--infer", help="Ignore the scan's own angles and infer them.")] = False,
    method: Annotated[str, Option(help="sart, fbp, inr or plain-sart.")] = "sart",
    binary: Annotated[bool, Option("--binary", help="The object is of one material; write a mask.")] = False,
    centre: Centre = None,
    size: Annotated[int | None, Option(help="Pixels per side. Default: the detector's width.")] = None,
    sweeps: Annotated[int | None, Option(help="SART's sweeps or the INR's steps. Default: suited to the data.")] = None,
    level: Annotated[float | None, Option(help="The material's value per pixel. Default: estimated.")] = None,
    rotate: Annotated[float, Option(help="Turn the result anticlockwise by this many degrees.")] = 0.0,
    mirror: Annotated[bool, Option("--mirror", help="Mirror the result top to bottom, before turning it.")] = False,
    scheduler: Annotated[str | None, Option(help="Address of a dask.distributed scheduler to compute on.")] = None,
    angle_unit: AngleUnit = None,
    device: Device = None,
    seed: Seed = 0,
    dataset: Dataset = None,
    transpose: Transpose = None,
    log: Log = None,
    background: Background = None,
    stripes: Stripes = None,
) -> None:
    """Reconstruct the slice or the volume, inferring the angles if there are none."""
    from .api import reconstruct_in_detail
    from .io.volumes import check_image_suffix

    check_image_suffix(check_output(output, scan, angles))
    cleaning = {"transpose": transpose, "log": log, "background": background, "stripes": stripes}
    data = _read(
        scan,
        angles,
        angle_unit=angle_unit,
        stored_angles=not infer,
        dataset=dataset,
        lazy=True if scheduler else None,
        **cleaning,
    )
    with _bar() as progress:
        fit = (
            ta.infer_angles(data, centre=centre, device=device, seed=seed, progress=progress)
            if data.angles is None
            else data.fit
        )
    if fit is not None:
        _tell(fit, data)
    data = ta.prepare_scan(data, fit).turned(check_range("rotate", rotate), mirror)
    data = replace(data, projections=streamed(data.projections, size or data.width))
    with _bar() as progress:
        found = reconstruct_in_detail(
            data,
            method,
            binary,
            centre,
            size,
            sweeps,
            level=level,
            trusted=angles is not None,
            device=device,
            seed=seed,
            progress=progress,
        )
    with _bar() as progress:
        ta.write_image(output, found.result(), scheduler=scheduler, progress=progress)
    print(f"Wrote {output}, with the axis at column {found.centre:.2f}.")


@app.command()
def select(
    scan: ScanPath,
    count: Annotated[int, Option(help="How many views to choose.")],
    output: Annotated[Path | None, Option("--output", "-o", help="A CSV file for the chosen views and angles.")] = None,
    method: Annotated[str, Option(help="Whose choice is written: cnn, search or equiangular.")] = "cnn",
    blueprint: Annotated[bool, Option("--blueprint", help="SCAN is an image of the object.")] = False,
    angles: AngleFile = None,
    centre: Centre = None,
    angle_unit: AngleUnit = None,
    weights: Weights = None,
    device: Device = None,
    dataset: Dataset = None,
    transpose: Transpose = None,
    log: Log = None,
    background: Background = None,
    stripes: Stripes = None,
) -> None:
    """Choose the best few views of a binary object, and compare the three methods."""
    from .io.angle_files import write_angles
    from .io.scans import angle_files_beside, read_image
    from .selection.choice import METHODS

    check_choice("method", method, METHODS)
    if output is not None:
        check_output(output, scan, angles, weights, *angle_files_beside(scan))
    cleaning = {"transpose": transpose, "log": log, "background": background, "stripes": stripes}
    data = read_image(scan) if blueprint else _read(scan, angles, angle_unit=angle_unit, dataset=dataset, **cleaning)
    with _bar() as progress:
        comparison = ta.compare_selections(
            data,
            count,
            angles,
            centre,
            blueprint,
            angle_unit=angle_unit,
            weights=weights,
            device=device,
            progress=progress,
        )
    choice = comparison.choices[method]
    print(comparison)
    print(
        f"Views chosen by {method}: "
        + ", ".join(f"{view} ({angle:.1f}°)" for view, angle in zip(choice.indices, choice.angles, strict=True))
    )
    if output is not None:
        write_angles(output, choice.angles, choice.indices, [f"method: {method}"])
        print(f"Wrote {output}")


@app.command()
def simulate(
    output: Annotated[
        Path, Option("--output", "-o", help=".npz holds the angles too; .tif and .npy get NAME_angles.csv.")
    ],
    image: Annotated[Path | None, Option(help="The object. Default: a generated shape.")] = None,
    shape: Annotated[str, Option(help="blob, field, polygon, porous, grey or mixed.")] = "field",
    size: Annotated[int, Option(help="Pixels per side of a generated shape.")] = 128,
    views: Annotated[int, Option(help="How many views.")] = 1000,
    span: Annotated[float, Option(help="The range of the angles, in degrees.")] = 360.0,
    snr: Annotated[float | None, Option(help="Signal-to-noise ratio in dB. Default: no noise.")] = None,
    shuffled: Annotated[bool, Option("--shuffled/--even", help="Random angles, or even steps in order.")] = True,
    truth: Annotated[Path | None, Option(help="Also write the object to this .tif or .npy.")] = None,
    seed: Seed = 0,
) -> None:
    """Make the scan of an image or of a generated shape."""
    from .io.angle_files import write_angles
    from .io.scans import read_image
    from .io.volumes import check_image_suffix

    together = check_output(output, image).suffix.lower() == ".npz"
    for path in [truth] * (truth is not None) + [output] * (not together):
        check_image_suffix(check_output(str(path), image))
    if truth is not None and truth.resolve() == output.resolve():
        raise ValueError(f"--truth and --output are both {output}; give them different names.")
    beside = output.with_name(f"{output.stem}_angles.csv")
    if not together and beside.exists() and not output.exists():
        raise ValueError(f"The angles would overwrite {beside}, which belongs to another scan; choose another name.")
    source = ta.make_shape(shape, seed, size) if image is None else read_image(image)
    scan = ta.simulate(source, views, span, snr, shuffled=shuffled, seed=seed)
    assert scan.angles is not None
    if together:
        ta.write_scan(output, scan)
    else:
        ta.write_image(output, scan.projections)
        write_angles(beside, scan.angles)
    if truth is not None:
        ta.write_image(truth, source)
    print(f"Wrote {output}: {scan.views} views of {scan.width} columns.")


@app.command()
def train(
    task: Annotated[str, Argument(help="mpm, probe (linear PAE), pae (end to end) or selector.")],
    output: Checkpoint,
    preset: Annotated[str, Option(help="compact or paper.")] = "compact",
    weights: Annotated[Path | None, Option(help="The MPM checkpoint that probe and pae start from.")] = None,
    steps: Steps = None,
    batch: Batch = None,
    learning_rate: LearningRate = None,
    mask_ratio: Annotated[float, Option(help="For mpm: the share of the target's patches that is hidden.")] = 0.75,
    test_fold: Annotated[int, Option(help="For selector: the tenth of the icons, 0 to 9, that it never sees.")] = 0,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Train a network on generated data. A stopped run goes on when the same command is given again."""
    schedule: dict[str, Any] = {"steps": steps, "batch": batch, "learning_rate": learning_rate, "seed": seed}
    with _bar() as progress:
        result = ta.train(
            task,
            output,
            preset=preset,
            weights=weights,
            mask_ratio=mask_ratio,
            test_fold=test_fold,
            device=device,
            progress=progress,
            **schedule,
        )
    print(f"{result.scores()}\nWrote {output}")


@app.command()
def finetune(
    examples: Annotated[list[Path], Argument(help="Images or masks, scans with angles, or folders of them.")],
    output: Checkpoint,
    task: Annotated[str, Option(help="pae or selector.")] = "pae",
    weights: Weights = None,
    steps: Steps = None,
    batch: Batch = None,
    learning_rate: LearningRate = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Adapt a network to your own kind of object. A stopped run goes on when the same command is given again."""
    schedule: dict[str, Any] = {"steps": steps, "batch": batch, "learning_rate": learning_rate, "seed": seed}
    with _bar() as progress:
        result = ta.finetune(examples, output, task=task, weights=weights, device=device, progress=progress, **schedule)
    print(f"{result.scores()}\nWrote {output}")
