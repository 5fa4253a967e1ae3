"""The ``tomoangle`` command. Heavy modules load inside the commands, so that ``--help`` is instant."""

import atexit
import gc
import sys
from io import TextIOWrapper

import typer

from . import demo, scans, training

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(demo.viewer)
for command in (
    demo.demo,
    scans.angles,
    scans.align,
    scans.reconstruct,
    scans.select,
    scans.simulate,
    training.train,
    training.finetune,
):
    app.command()(command)


def _leave_the_garbage() -> None:
    """Searching it takes a tenth of a second on the way out. Torch's compiler would report it as leaked."""
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # a console without ° or − must not cost the result
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(200_000)  # a command is mostly imports, in which there is nothing to collect
    atexit.register(_leave_the_garbage)
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"Error: {error or 'out of memory'}")
