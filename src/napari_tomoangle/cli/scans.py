"""The commands that work on scans."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import napari_tomoangle as ta

from ..io.atomic import check_output, check_table_output
from ..model.beam import ConeBeam
from ..runtime.checks import check_choice, check_range
from .bar import progress_bar
from .options import AngleFile, AngleUnit, Centre, Device, Reading, ScanPath, Seed, WeightsFile, reads_scan, takes_beam

if TYPE_CHECKING:
    from ..model.fit import AngleFit
    from ..model.scan import Scan


def _read(path: Path, angles: Path | None, **options: Any) -> Scan:
    scan = ta.read_scan(path, angles, **options)
    _say(scan.notes)
    return scan


def _say(lines: Iterable[object]) -> None:
    for line in lines:
        print(line)


@reads_scan
def angles(
    reading: Reading,
    scan: ScanPath,
    output: Annotated[Path | None, Option("--output", "-o", help="The CSV file to write.")] = None,
    method: Annotated[str, Option(help="joint, or pae for the pair network alone.")] = "joint",
    centre: Centre = None,
    ordered: Annotated[
        bool | None, Option(help="The views are in the order of acquisition. Default: detected.")
    ] = None,
    part: Annotated[
        list[Path] | None, Option(help="A drawing of the object, for absolute angles from one view up. May repeat.")
    ] = None,
    reference: Annotated[int | None, Option(help="For pae: the one view that the others are compared with.")] = None,
    weights: WeightsFile = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Infer each view's angle and the axis, and say whether they can be trusted."""
    if output is not None:
        from ..io.scans import inputs_of

        check_table_output(check_output(output, *inputs_of(scan), weights, *part or ()))
    data = _read(scan, None, stored_angles=False, **reading)
    with progress_bar() as progress:
        fit = ta.infer_angles(
            data,
            method,
            centre,
            ordered,
            part=part or None,
            reference=reference,
            weights=weights,
            device=device,
            seed=seed,
            progress=progress,
        )
    free = "one rotation" if data.beam else "one rotation and one mirror"
    frame = f"Projections fix the angles only up to {free} of the object."
    _report(fit, data, output, f"In the drawing's frame: {fit.listing()}" if part else frame)


@reads_scan
def align(
    reading: Reading,
    scan: ScanPath,
    output: Annotated[Path | None, Option("--output", "-o", help="The CSV file to write.")] = None,
    angles: AngleFile = None,
    centre: Centre = None,
    angle_unit: AngleUnit = None,
) -> None:
    """Refine rough angles, and find the axis, its lean and each view's drift."""
    if output is not None:
        from ..io.scans import inputs_of

        check_table_output(check_output(output, *inputs_of(scan), angles))
    data = _read(scan, angles, angle_unit=angle_unit, **reading)
    with progress_bar() as progress:
        fit = ta.align(data, centre=centre, progress=progress)
    _report(fit, data, output)


def _report(fit: AngleFit, data: Scan, output: Path | None, *remarks: str) -> None:
    _say([*fit.notes[len(data.notes) :], fit.verdict, f"The axis is at column {fit.centre:.2f}.", *remarks])
    if output is not None:
        ta.write_fit(output, fit)
        print(f"Wrote {output}")


@reads_scan
def reconstruct(
    reading: Reading,
    scan: ScanPath,
    output: Annotated[Path, Option("--output", "-o", help="The .tif, .npy or .zarr to write.")],
    angles: AngleFile = None,
    infer: Annotated[bool, Option("--infer", help="Ignore the scan's own angles and infer them.")] = False,
    method: Annotated[str, Option(help="auto, sart, fbp, inr or plain-sart.")] = "auto",
    binary: Annotated[bool, Option("--binary", help="The object is of one material; write a mask.")] = False,
    centre: Centre = None,
    size: Annotated[
        int | None, Option(help="Pixels per side. Default: the detector's width, or the field of an offset axis.")
    ] = None,
    sweeps: Annotated[int | None, Option(help="SART's sweeps or the INR's steps. Default: suited to the data.")] = None,
    level: Annotated[float | None, Option(help="The material's value per pixel. Default: estimated.")] = None,
    align: Annotated[
        bool | None,
        Option(help="Correct known angles, drift and a leaning axis. Default: where the views call for it."),
    ] = None,
    unharden: Annotated[bool, Option(help="Undo beam hardening where the views' sums show it.")] = True,
    rotate: Annotated[float, Option(help="Turn the result anticlockwise by this many degrees.")] = 0.0,
    mirror: Annotated[bool, Option("--mirror", help="Mirror the result top to bottom, before turning it.")] = False,
    scheduler: Annotated[str | None, Option(help="Address of a dask.distributed scheduler to compute on.")] = None,
    angle_unit: AngleUnit = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Reconstruct the slice or the volume, inferring the angles if there are none."""
    from ..api.angles import with_angles
    from ..api.reconstruction import reconstruct_in_detail
    from ..io.scans import angle_files_beside
    from ..io.volumes import check_image_suffix

    check_image_suffix(check_output(output, scan, angles, *angle_files_beside(scan)))
    data = _read(
        scan,
        angles,
        angle_unit=angle_unit,
        stored_angles=not infer,
        lazy=True if scheduler else None,
        **reading,
    )
    if data.fit is not None:
        print(data.fit.verdict)
    with progress_bar() as progress:
        known = with_angles(data, angles is not None, centre, device, seed, progress)
    _say(known.notes[len(data.notes) :])
    data = known.turned(check_range("rotate", rotate), mirror)
    with progress_bar() as progress:
        found = reconstruct_in_detail(
            data,
            method,
            binary,
            centre,
            size,
            sweeps,
            align=align,
            level=level,
            unharden=unharden,
            trusted=True,
            stream=True,
            device=device,
            seed=seed,
            progress=progress,
        )
    _say(found.notes)
    with progress_bar() as progress:
        ta.write_image(output, found.result(), scheduler=scheduler, progress=progress)
    print(f"Wrote {output}, with the axis at column {found.centre:.2f}.")


@reads_scan
def select(
    reading: Reading,
    scan: ScanPath,
    count: Annotated[int, Option(help="How many views to choose.")],
    output: Annotated[Path | None, Option("--output", "-o", help="A CSV file for the chosen views and angles.")] = None,
    method: Annotated[str, Option(help="cnn, search or equiangular.")] = "cnn",
    compare: Annotated[bool, Option("--compare", help="Also run the other methods, and print their errors.")] = False,
    blueprint: Annotated[bool, Option("--blueprint", help="SCAN is an image of the object.")] = False,
    angles: AngleFile = None,
    centre: Centre = None,
    angle_unit: AngleUnit = None,
    weights: WeightsFile = None,
    device: Device = None,
) -> None:
    """Choose the best few views of a binary object."""
    from ..api.selection import subject_of
    from ..io.angle_files import write_choice
    from ..io.scans import angle_files_beside, read_image
    from ..selection.choice import METHODS

    check_choice("method", method, METHODS)
    if output is not None:
        check_table_output(check_output(output, scan, angles, weights, *angle_files_beside(scan)))
    data = read_image(scan) if blueprint else _read(scan, angles, angle_unit=angle_unit, **reading)
    with progress_bar() as progress:
        subject, notes = subject_of(
            data,
            count,
            angles if blueprint else None,
            angle_unit if blueprint else None,
            centre,
            blueprint,
            angles is not None,
            reading["beam"],
        )
        comparison = subject.compare(count, weights, device, progress) if compare else None
        choice = comparison.choices[method] if comparison else subject.choose(method, count, weights, device, progress)
    _say([*notes, *choice.notes, *([comparison] if comparison else [])])
    print(
        f"Views chosen by {method}: "
        + ", ".join(f"{view} ({angle:.1f}°)" for view, angle in zip(choice.indices, choice.angles, strict=True))
    )
    if output is not None:
        write_choice(output, choice.angles, choice.indices, method, None if blueprint else len(choice.view_angles))
        print(f"Wrote {output}")


@takes_beam
def simulate(
    beam: ConeBeam | None,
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
    from ..io.angle_files import write_angles
    from ..io.scans import read_image
    from ..io.volumes import check_image_suffix

    together = check_output(output, image).suffix.lower() == ".npz"
    for path in [truth] * (truth is not None) + [output] * (not together):
        check_image_suffix(check_output(str(path), image))
    if truth is not None and truth.resolve() == output.resolve():
        raise ValueError(f"--truth and --output are both {output}; give them different names.")
    beside = output.with_name(f"{output.stem}_angles.csv")
    if not together and beside.exists() and not output.exists():
        raise ValueError(f"The angles would overwrite {beside}, which belongs to another scan; choose another name.")
    source = ta.make_shape(shape, seed, size) if image is None else read_image(image)
    scan = ta.simulate(source, views, span, snr, shuffled=shuffled, beam=beam, seed=seed)
    assert scan.angles is not None
    if together:
        ta.write_scan(output, scan)
    else:
        ta.write_image(output, scan.projections)
        write_angles(beside, scan.angles)
    if truth is not None:
        ta.write_image(truth, source)
    print(f"Wrote {output}: {scan.views} views of {scan.width} columns.")
    if beam is not None and not together:
        print("Only .npz keeps the beam: give its distances again when you read this file.")
