"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..model.beam import ConeBeam

ScanPath = Annotated[Path, Argument(metavar="SCAN", help="TIFF, NPY, NPZ, HDF5, MRC, MAT, PNG, Zarr, or a folder.")]
AngleFile = Annotated[Path | None, Option("--angles", help="An angle file. Default: the scan's own angles.")]
AngleUnit = Annotated[
    str | None, Option(help="degrees, radians, mrad, mdeg, turns or gon, where the file does not say.")
]
Centre = Annotated[float | None, Option(help="Detector column of the rotation axis, from 0. Default: estimated.")]
WeightsFile = Annotated[Path | None, Option(help="A checkpoint to use in place of the shipped one.")]
Device = Annotated[str | None, Option(help="cpu, cuda or mps. Default: chosen automatically.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
CheckpointOutput = Annotated[Path, Option("--output", "-o", help="The .safetensors file to write.")]
Steps = Annotated[int | None, Option(help="Training steps. Default: the preset's.")]
Batch = Annotated[int | None, Option(help="Examples per step. Default: the preset's.")]
LearningRate = Annotated[float | None, Option(help="Peak learning rate. Default: the preset's.")]


Reading = dict[str, Any]
READING = {
    "dataset": Annotated[str | None, Option(help="Which array of an HDF5, NPZ, MAT or Zarr file.")],
    "transpose": Annotated[bool | None, Option(help="Swap the first two axes. Default: detected.")],
    "log": Annotated[bool | None, Option(help="The data is counts or transmission. Default: detected.")],
    "background": Annotated[bool | None, Option(help="Subtract the level of the air. Default: detected.")],
    "stripes": Annotated[bool | None, Option(help="Remove detector stripes and zingers. Default: detected.")],
    "parallel": Annotated[bool | None, Option("--parallel", help="Ignore the distances that the file states.")],
}


BEAM = {
    "source_to_axis": Annotated[float | None, Option(help="For a fan or cone beam; the three lengths share a unit.")],
    "source_to_detector": Annotated[float | None, Option(help="From the source, not from the axis.")],
    "pixel_size": Annotated[float | None, Option(help="Of the detector, after any binning.")],
    "source_distance": Annotated[float | None, Option(help="From the axis, in the image's pixels, in place of those.")],
    "source_row": Annotated[float | None, Option(help="The row level with the source. Default: the middle one.")],
}
Command = Callable[..., None]


def _beam(source_distance: float | None, source_row: float | None, **lengths: Any) -> ConeBeam | None:
    missing = ["--" + name.replace("_", "-") for name, length in lengths.items() if length is None]
    if source_distance is not None:
        if len(missing) < len(lengths):
            raise ValueError("Give either --source-distance or the scanner's three lengths, not both.")
        return ConeBeam.in_pixels(source_distance, source_row)
    if len(missing) == len(lengths) and source_row is None:
        return None
    if missing:
        raise ValueError(f"A fan or cone beam also needs {', '.join(missing)}.")
    return ConeBeam(source_row=source_row, **lengths)


def _reading(parallel: bool | None, **values: Any) -> Reading:
    beam = _beam(**{name: values.pop(name) for name in BEAM})
    if parallel and beam:
        raise ValueError("--parallel contradicts the source's distance; give one of them.")
    return values | {"beam": beam, "stored_beam": not parallel}


def _sharing(options: dict[str, Any], gather: Callable[..., Any], command: Command) -> Command:
    """Give a command these options; its first parameter receives what ``gather`` makes of them."""

    @wraps(command)
    def run(**values: Any) -> None:
        command(gather(**{name: values.pop(name) for name in options}), **values)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in options.items()
    ]
    run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return run


reads_scan = partial(_sharing, READING | BEAM, _reading)  # as arguments for `read_scan`
takes_beam = partial(_sharing, BEAM, _beam)
