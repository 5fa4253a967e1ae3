from pathlib import Path
import typer
app = typer.Typer()
@app.command()
def other(): ...
@app.command()
def train(task: str, output: Path = typer.Option(..., "-o"), weights: Path | None = None, steps: int | None = None):
    from .training.runs import train
    def show(u):
        if u.preview and (u.preview.validation or u.preview.number % 200 == 0): print(u.preview, flush=True)
    print(train(task, output, weights=weights, steps=steps, progress=show).summary())
def main(): app()
