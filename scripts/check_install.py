"""Install the package outside the checkout and run the main job with its weights.

    python scripts/check_install.py wheel sdist git

Each source gets an environment of its own, which borrows only the dependencies from the present one.
"""

import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOB = """
import sys, npe2, napari_tomoangle as ta
assert ta.__file__.startswith(sys.prefix), ta.__file__
assert len(npe2.PluginManifest.from_distribution("napari-tomoangle").contributions.widgets) == 5
scan = ta.read_scan("scan.npz")
error = ta.angle_error(ta.read_angles("fit.csv").angles, scan.angles)
assert error.median < 1, error
assert len(ta.select_projections(scan, 4).indices) == 4
assert ta.restore_view(*scan.projections[:2]).restored.any()
print(f"angle error: {error}")
"""


def check(source: str, folder: Path) -> None:
    def run(*command: object) -> None:
        subprocess.run([str(part) for part in command], cwd=folder, check=True)

    target = f"git+{ROOT.as_uri()}"
    if source != "git":
        run(sys.executable, "-m", "build", "--quiet", f"--{source}", "--outdir", "dist", ROOT)
        target = str(next((folder / "dist").iterdir()))
    venv.create(folder / "env", with_pip=True)
    paths = sysconfig.get_paths("venv", {"base": folder / "env"})
    scripts = Path(paths["scripts"])
    run(scripts / "python", "-m", "pip", "install", "--quiet", "--no-deps", target)
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(scripts / "tomoangle", "simulate", "--size", 64, "--views", 150, "--snr", 30, "-o", "scan.npz")
    run(scripts / "tomoangle", "angles", "scan.npz", "-o", "fit.csv")
    run(scripts / "tomoangle", "reconstruct", "scan.npz", "--angles", "fit.csv", "-o", "slice.tif")
    run(scripts / "python", "-c", JOB)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["wheel", "sdist", "git"]:
        print(f"Installing from the {name}", flush=True)
        with tempfile.TemporaryDirectory() as place:
            check(name, Path(place))
