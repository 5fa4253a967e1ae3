import json
import pickle

import numpy as np
import pytest
from safetensors.numpy import save_file

import napari_tomoangle as ta
from napari_tomoangle.io.checkpoints import (
    load_checkpoint,
    resume_path,
    shipped_weights,
    user_weights,
    user_weights_folder,
)

SHORT = {"steps": 6, "batch": 8, "device": "cpu"}


def stop_at(number):
    def progress(update):
        if getattr(update.preview, "number", 0) == number:
            raise ta.Cancelled

    return progress


def test_a_cancelled_run_resumes_to_the_same_weights(tmp_path):
    whole, broken = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors"
    ta.train("mpm", whole, **SHORT)
    broken.write_bytes(b"earlier weights")
    with pytest.raises(ta.Cancelled):
        ta.train("mpm", broken, progress=stop_at(3), **SHORT)
    assert broken.read_bytes() == b"earlier weights"
    with pytest.raises(ValueError, match=r"unfinished run with other settings \(seed 0\)"):
        ta.train("mpm", broken, seed=1, **SHORT)
    updates = []
    ta.train("mpm", broken, progress=updates.append, **SHORT)
    assert [update.preview.number for update in updates if update.preview] == [4, 5, 6]
    assert not resume_path(broken).exists()
    for name, tensor in load_checkpoint(whole).tensors.items():
        np.testing.assert_allclose(load_checkpoint(broken).tensors[name], tensor, atol=1e-6)


@pytest.mark.parametrize(("task", "frozen"), [("probe", True), ("pae", False)])
def test_only_the_probe_freezes_the_encoder(tmp_path, task, frozen):
    result = ta.train(task, tmp_path / "out.safetensors", weights=shipped_weights("mpm"), **SHORT)
    before, after = load_checkpoint(shipped_weights("mpm")).tensors, load_checkpoint(result.path).tensors
    assert np.array_equal(before["encoder.embedding.weight"], after["encoder.embedding.weight"]) == frozen
    assert after["head.weight"].any()


def test_the_papers_pair_network_trains_in_several_passes(tmp_path):
    updates = []
    result = ta.train(
        "mpm", tmp_path / "out.safetensors", preset="paper", steps=1, batch=12, device="cpu", progress=updates.append
    )
    assert sum(update.stage == "Training" and update.preview is None for update in updates) == 2
    assert load_checkpoint(result.path).config["encoder_blocks"] == 16


@pytest.mark.parametrize("preset", ["compact", "paper"])
def test_a_trained_selector_is_usable_and_its_labels_are_cached(tmp_path, shape, preset):
    result = ta.train("selector", tmp_path / "out.safetensors", preset=preset, **SHORT)
    assert len(list((tmp_path / "user-cache").rglob("*.npy"))) == 2
    assert len(set(ta.select_projections(shape, 5, blueprint=True, weights=result.path).indices)) == 5


def test_finetuning_on_one_scan_says_that_nothing_was_held_out(tmp_path, even):
    assert "only object" in ta.finetune(even, tmp_path / "tuned.safetensors", **SHORT).scores()
    with pytest.raises(ValueError, match="only with its angles"):
        ta.finetune(ta.Scan(even.projections), tmp_path / "other.safetensors", **SHORT)


def test_finetuning_the_selector(tmp_path, shape):
    result = ta.finetune([shape, shape.T], tmp_path / "tuned.safetensors", task="selector", **SHORT)
    assert (
        load_checkpoint(result.path).tensors["body.edges.weight"]
        != load_checkpoint(shipped_weights("selector")).tensors["body.edges.weight"]
    ).any()


def header(**changes):
    config = load_checkpoint(shipped_weights("pae"), tensors=False).config
    return {
        "napari-tomoangle": json.dumps({"format_version": 1, "kind": "pae", "config": config, "record": {}} | changes)
    }


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_bytes(shipped_weights("pae").read_bytes()[:50_000]), "damaged"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": 1})), "never loaded"),
        (lambda path: save_file({"a": np.ones(2)}, path), "not a napari-tomoangle checkpoint"),
        (lambda path: save_file({"a": np.ones(2)}, path, header(format_version=3)), "upgrade"),
        (lambda path: save_file({"a": np.ones(2)}, path, header()), "do not fit"),
        (lambda path: path.write_bytes(shipped_weights("selector").read_bytes()), "holds selector weights"),
    ],
)
def test_bad_checkpoints_are_named(tmp_path, write, message):
    write(tmp_path / "bad.safetensors")
    with pytest.raises(ValueError, match=message):
        ta.pair_probabilities(np.hanning(64), np.hanning(64), weights=tmp_path / "bad.safetensors")


def test_shipped_weights_are_small_and_have_cards():
    paths = [shipped_weights(kind) for kind in ("mpm", "pae", "selector")]
    assert sum(path.stat().st_size for path in paths) < 25e6
    assert all("tomoangle train" in path.with_suffix(".md").read_text() for path in paths)


def test_a_sinogram_without_angles_is_not_taken_for_a_picture(tmp_path, shuffled):
    for views in (shuffled.projections, 900 * np.exp(-0.03 * shuffled.projections.T)):
        with pytest.raises(ValueError, match="is a sinogram"):
            ta.finetune(views, tmp_path / "tuned.safetensors", **SHORT)


def test_weights_that_got_worse_are_said_to_and_not_offered(shape):
    user_weights_folder().mkdir(parents=True)
    result = ta.finetune(shape, user_weights_folder() / "spoilt.safetensors", learning_rate=0.5, **SHORT)
    assert "WORSE" in result.scores()
    assert user_weights("pae") == []
