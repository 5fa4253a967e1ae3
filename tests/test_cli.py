import re
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import zarr

import napari_tomoangle as ta
from napari_tomoangle import cli
from napari_tomoangle.measures.errors import iou


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line; gives what it printed, or the message that it failed with."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        monkeypatch.setattr(sys, "argv", ["tomoangle", *line.split()])
        with pytest.raises(SystemExit) as caught:
            cli.main()
        assert bool(caught.value.code) == fails, caught.value.code
        return caught.value.code if fails else capsys.readouterr().out

    return run


def test_help_and_the_manifest_import_nothing_heavy():
    code = (
        "import sys, napari_tomoangle.cli, napari_tomoangle.widgets;"
        "print({'torch', 'numpy', 'qtpy', 'napari'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_library_imports_neither_torch_nor_qt_for_the_usual_jobs():
    code = (
        "import sys, napari_tomoangle as ta; scan = ta.simulate(ta.make_shape('field', 0, 32), 50);"
        "ta.reconstruct(scan, ta.infer_angles(scan));"
        "print({'torch', 'scipy.stats', 'qtpy', 'napari'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_from_shuffled_views_to_the_slice(run, shuffled, shuffled_fit):
    tifffile.imwrite("scan.tif", shuffled.projections)
    assert "Reliable" in run("angles scan.tif -o angles.csv")
    np.testing.assert_allclose(ta.read_angles("angles.csv").angles, shuffled_fit.angles, atol=1e-3)
    run("reconstruct scan.tif --angles angles.csv --binary -o given.tif")
    run("reconstruct scan.tif --binary --rotate 90 -o inferred.npy")
    assert iou(np.rot90(tifffile.imread("given.tif")) > 0, np.load("inferred.npy") > 0) > 0.98


@pytest.mark.parametrize("name", ["scan.npz", "scan.tif"])
def test_simulated_angles_travel_with_the_scan(run, name):
    run(f"simulate -o {name} --size 48 --views 80 --snr 30 --truth truth.npy")
    run(f"reconstruct {name} --binary -o mask.tif")
    assert iou(tifffile.imread("mask.tif") > 0, np.load("truth.npy") > 0) > 0.97


def test_a_doubtful_fit_is_marked_and_gives_no_slice_unasked(run, tmp_path):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(40, 32)))
    assert "NOT RELIABLE" in run("angles noise.npy -o fit.csv")
    assert "# reliable: false" in (tmp_path / "fit.csv").read_text()
    assert "not reliable" in run("reconstruct noise.npy -o out.tif", fails=True)
    assert not (tmp_path / "out.tif").exists()
    assert "NOT RELIABLE" in run("reconstruct noise.npy --angles fit.csv -o out.tif")


def test_select(run, even):
    ta.write_scan("scan.npz", even)
    assert "RME" not in run("select scan.npz --count 4")
    printed = run("select scan.npz --count 4 --method search --compare -o chosen.csv")
    assert len(re.findall(r"^(cnn|search|equiangular) +0\.\d{3}", printed, re.MULTILINE)) == 3
    np.testing.assert_array_equal(ta.read_angles("chosen.csv"), ta.select_projections(even, 4, method="search").angles)


def test_chosen_views_feed_reconstruct(run, even):
    stack = ta.Scan(np.repeat(even.projections[:, None], 6, 1), even.angles)  # as many rows as views are chosen
    ta.write_scan("stack.npz", stack)
    run("select stack.npz --count 6 --method equiangular -o chosen.csv")
    assert "Only the 6 chosen views" in run("reconstruct stack.npz --angles chosen.csv --method fbp -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), ta.reconstruct(stack.of_views(np.arange(0, 90, 15)), method="fbp"))
    with pytest.raises(ValueError, match="of a scan of 90 views, but this has 80"):
        ta.prepare_scan(stack.projections[:80], "chosen.csv")


def test_one_view_of_a_part(run, shape):
    np.save("part.npy", shape)
    np.save("view.npy", ta.project(shape, [123]))
    assert "In the drawing's frame" in run("angles view.npy --part part.npy -o fit.csv")
    assert ta.read_angles("fit.csv").angles == pytest.approx([123], abs=1)


def test_train_then_finetune(run, shape):
    np.save("part.npy", shape)
    run("train pae -o first.safetensors --steps 2 --batch 4")
    assert "before" in run("finetune part.npy --weights first.safetensors -o second.safetensors --steps 2 --batch 4")


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_volume_streams_from_a_cluster(run, shape, even):
    from distributed import LocalCluster

    stack = ta.project(np.stack([np.roll(shape, row % 4, 0) for row in range(40)]), even.angles, 80)
    np.save("stack.npy", stack)
    np.savetxt("stack.tlt", even.angles)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        run(f"reconstruct stack.npy --sweeps 2 --scheduler {cluster.scheduler_address} -o volume.zarr")
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_allclose(
        zarr.open_array("volume.zarr")[:], ta.reconstruct(stack, even.angles, sweeps=2), atol=1e-5
    )


def test_demo_without_a_display(run, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_tomoangle.cli.demo.has_display", lambda: False)
    assert float(re.search(r"median ([\d.]+)", run("demo"))[1]) < 1
    assert {path.name for path in (tmp_path / "demo").iterdir()} == {
        "shuffled.png",
        "sorted.png",
        "slice.png",
        "angles.csv",
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("angles missing.tif -o out.csv", "does not exist"),
        ("angles flat.npy -o out.csv", "constant"),
        ("angles scan.npy -o scan.npy", "overwrite the input"),
        ("angles scan.npy -o nowhere/out.csv", "folder"),
        ("reconstruct scan.npy --angles three.txt -o out.tif", "3 angles for 90 views"),
        ("reconstruct scan.npy -o out.jpg", "ending"),
        ("angles scan.npy -o scan_angles.csv", "overwrite the input"),
        ("angles scan.npy -o flat.npy", "no table"),
        ("reconstruct flat.npy -o flat_angles.npy", "overwrite the input"),
        ("select scan.npy --count 500", "count=500"),
        ("simulate -o out.npz --shape cat", "shape='cat'"),
        ("train mpm -o out.pt", ".safetensors"),
    ],
)
def test_bad_input_gives_a_message_and_no_file(run, tmp_path, even, line, message):
    np.save("scan.npy", even.projections)
    np.save("flat.npy", np.ones((20, 20)))
    np.savetxt("three.txt", [0, 60, 120])
    np.savetxt("scan_angles.csv", even.angles)
    np.save("flat_angles.npy", np.arange(20) * 9)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(line, fails=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_align_and_the_check_of_a_log(run, even):
    slip = np.random.default_rng(0).normal(0, 1.5, even.views)
    tifffile.imwrite("scan.tif", even.projections)
    np.savetxt("rough.txt", even.angles + slip - slip.mean())
    np.savetxt("doubled.txt", 2 * even.angles)
    assert "differ from the log's by 1." in run("align scan.tif --angles rough.txt -o fit.csv")
    np.testing.assert_allclose(ta.read_angles("fit.csv").angles, even.angles, atol=0.7)
    assert "were aligned" in run("reconstruct scan.tif --angles rough.txt -o slice.tif")
    assert "were aligned" not in run("reconstruct scan.tif --angles rough.txt --no-align -o slice.tif")
    assert "span about 178°" in run("reconstruct scan.tif --angles doubled.txt -o slice.tif", fails=True)
    assert "rough angles" in run("align scan.tif", fails=True)
    assert "input" in run("align scan.tif --angles fit.csv -o fit.csv", fails=True)


def test_a_fan_through_the_commands(run):
    lengths = "--source-to-axis 100 --source-to-detector 200 --pixel-size 2"
    run(f"simulate -o scan.tif --size 48 --views 60 --even --truth truth.npy {lengths}")
    distance = re.search(r"--source-distance \d+", run("reconstruct scan.tif -o mask.npy", fails=True))[0]
    run(f"align scan.tif -o fit.csv {distance}")
    for option in (lengths, "--angles fit.csv"):
        run(f"reconstruct scan.tif --binary --size 48 -o mask.npy {option}")
        assert iou(np.load("mask.npy") > 0, np.load("truth.npy") > 0) > 0.97
    assert "--source-to-detector, --pixel-size" in run("angles scan.tif --source-to-axis 100", fails=True)
