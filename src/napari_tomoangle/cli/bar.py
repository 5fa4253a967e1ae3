"""The progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from ..runtime.progress import Progress, Update


@contextmanager
def progress_bar() -> Iterator[Progress]:
    from tqdm import tqdm

    tqdm.set_lock(RLock())  # its own is for processes, and starts one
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
