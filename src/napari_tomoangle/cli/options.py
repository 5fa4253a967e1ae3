"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

ScanPath = Annotated[Path, Argument(metavar="SCAN", help="TIFF, NPY, NPZ, HDF5, MRC, PNG, Zarr, or a folder of views.")]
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
    "dataset": Annotated[str | None, Option(help="Which array of an HDF5, NPZ or Zarr file.")],
    "transpose": Annotated[bool | None, Option(help="Swap the first two axes. Default: detected.")],
    "log": Annotated[bool | None, Option(help="The data is counts or transmission. Default: detected.")],
    "background": Annotated[bool | None, Option(help="Subtract the level of the air. Default: detected.")],
    "stripes": Annotated[bool | None, Option(help="Remove detector stripes and zingers. Default: detected.")],
}


def reads_scan(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the `READING` options; its first parameter receives them, as arguments for `read_scan`."""

    @wraps(command)
    def run(**values: Any) -> None:
        command({name: values.pop(name) for name in READING}, **values)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in READING.items()
    ]
    run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return run
