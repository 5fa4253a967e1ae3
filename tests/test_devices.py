"""The GPU paths, on a pretend device; and on the real one, where there is one."""

from dataclasses import replace
from types import SimpleNamespace

import dask.array
import numpy as np
import pytest
import torch
from pretend_gpu import PretendGpu

import napari_tomoangle as ta
from napari_tomoangle import networks
from napari_tomoangle.api.reconstruction import reconstruct_in_detail
from napari_tomoangle.io.checkpoints import shipped_weights
from napari_tomoangle.measures.errors import psnr
from napari_tomoangle.runtime.devices import available_devices, mixed_precision


@pytest.fixture(scope="module", autouse=True)
def whole_torch():
    """The first optimiser imports much of torch, which must not meet these tests' stand-ins."""
    torch.optim.SGD([torch.zeros(1)])


@pytest.fixture(params=["cuda", "mps"])
def pretend(request, monkeypatch):
    """A context in which the computer has this kind of GPU, and no other."""
    kind, generator = request.param, torch.Generator
    monkeypatch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    monkeypatch.setattr(torch, "Generator", lambda _: generator())
    stateless = SimpleNamespace(get_rng_state=lambda _: None, set_rng_state=lambda *_: None, is_available=lambda: False)
    monkeypatch.setattr(torch, "get_device_module", lambda _: stateless)
    # Torch's own optimisers would ask the driver these.
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    networks._cached.cache_clear()
    yield PretendGpu(kind)
    networks._cached.cache_clear()


@pytest.fixture(params=["cuda", "mps"])
def real(request):
    if request.param not in available_devices():
        pytest.skip(f"no {request.param}")
    return request.param


def test_the_pretend_device_is_strict(pretend):
    with pretend:
        there = torch.ones(3, device=torch.device(pretend.kind))
        assert (2 * there[1:]).device.type == pretend.kind
        assert there.cpu().numpy().sum() == 3
        with pytest.raises(RuntimeError, match="both"):
            there + torch.ones(3)
        with pytest.raises(TypeError, match="numpy"):
            there[1:].numpy()
        if pretend.kind == "mps":
            with pytest.raises(TypeError, match="float64"):
                there.double()


METHODS = {
    "sart": {"sweeps": 3},
    "fbp": {"method": "fbp"},
    "inr": {"method": "inr", "sweeps": 20},
    "plain-sart": {"method": "plain-sart", "level": 1},
    "binary": {"binary": True, "level": 1, "sweeps": 12},
}


def few_views(rows):
    angles = np.arange(8) * 22.5
    volume = np.stack([ta.make_shape("blob", row, 24) for row in range(rows)])
    return ta.Scan(ta.project(volume, angles, 30, centre=15.2), angles, prepared=True)


@pytest.mark.parametrize("settings", METHODS.values(), ids=METHODS)
def test_every_method_runs_on_the_device_that_it_is_given(pretend, settings):
    scan = few_views(3)
    expected = reconstruct_in_detail(scan, device="cpu", **settings).image
    with pretend:
        found = reconstruct_in_detail(scan, device=pretend.kind, **settings).image
    assert pretend.operations > 100
    np.testing.assert_allclose(found, expected, atol=0.02)


def dense_views():
    angles, volume = np.arange(60) * 3.0, np.stack([ta.make_shape("blob", 0, 24) * gain for gain in (1, 1.02)])
    return ta.Scan(ta.project(volume, angles, 30), angles, prepared=True)


def test_the_default_solver_is_whole_array_operations(pretend):
    expected = ta.reconstruct(dense_views())
    with pretend:
        found = ta.reconstruct(dense_views(), device=pretend.kind)
    assert pretend.operations > 100
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_the_default_solver_on_a_real_gpu(real):
    first, again, on_cpu = (ta.reconstruct(dense_views(), device=name) for name in (real, real, "cpu"))
    np.testing.assert_array_equal(first, again)
    assert psnr(first, on_cpu) > 35


def test_a_compass_on_the_device(pretend, tmp_path, shape, shuffled):
    with pretend:
        weights = ta.finetune(shape, tmp_path / "tuned.safetensors", steps=8, batch=2).path
        assert np.isfinite(ta.infer_angles(shuffled.projections[:8], weights=weights).pae_angles).all()
    assert pretend.operations > 1000


@pytest.mark.parametrize("name", ["sart", "fbp"])
def test_a_cone_on_the_device(pretend, name):
    scan = replace(few_views(3), beam=ta.ConeBeam.in_pixels(90))
    expected = reconstruct_in_detail(scan, device="cpu", **METHODS[name]).image
    with pretend:
        found = reconstruct_in_detail(scan, device=pretend.kind, **METHODS[name]).image
    assert pretend.operations > 100
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("settings", METHODS.values(), ids=METHODS)
def test_every_method_on_a_real_gpu(real, settings):
    first, again, on_cpu = (
        reconstruct_in_detail(few_views(3), device=name, **settings).image for name in (real, real, "cpu")
    )
    np.testing.assert_array_equal(first, again)
    assert psnr(first, on_cpu) > 35


def test_networks_take_the_gpu(pretend, shape, even):
    def jobs(**device):
        return (
            ta.pair_probabilities(even.projections[0], even.projections[1:20], **device),
            ta.select_projections(shape, 5, blueprint=True, **device).scores,
        )

    expected = jobs(device="cpu")
    with pretend:
        found = jobs()
    assert pretend.operations > 100
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_inference_shows_the_network_every_view(pretend, shuffled):
    with pretend:
        fit = ta.infer_angles(shuffled, weights=shipped_weights("pae"))
    assert np.isfinite(fit.pae_angles).all()
    assert ta.angle_error(fit.angles, shuffled.angles).percentile_90 < 2


@pytest.mark.parametrize("task", ["mpm", "pae", "selector"])
def test_training_stops_and_goes_on(pretend, tmp_path, task):
    def stop(update):
        if getattr(update.preview, "number", 0) == 2:
            raise ta.Cancelled

    settings = {"task": task, "output": tmp_path / "out.safetensors", "steps": 4, "batch": 4}
    with pretend:
        with pytest.raises(ta.Cancelled):
            ta.train(progress=stop, **settings)
        result = ta.train(**settings)
    assert pretend.operations > 1000
    assert np.isfinite(list(result.after.values())).all()


@pytest.mark.parametrize(("capability", "enabled"), [((7, 5), False), ((8, 0), True)])
def test_bfloat16_only_where_it_is_native(monkeypatch, capability, enabled):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch, "autocast", lambda kind, dtype=None, enabled=True: (kind, dtype))
    assert (mixed_precision(torch.device("cuda")) == ("cuda", torch.bfloat16)) == enabled


def test_a_driver_that_is_too_old_does_not_matter_on_the_cpu(monkeypatch, tmp_path, even):
    def broken(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", broken)
    monkeypatch.setattr(torch.cuda, "get_rng_state", broken)
    networks._cached.cache_clear()
    assert ta.pair_probabilities(*even.projections[:2], device="cpu").sum() == pytest.approx(1, abs=1e-4)
    assert ta.reconstruct(even, method="inr", sweeps=3).any()
    assert ta.train("mpm", tmp_path / "out.safetensors", steps=1, batch=2).path.exists()


@pytest.mark.parametrize("job", ["pairs", "lazy volume", "training"])
def test_a_full_gpu_is_named(monkeypatch, tmp_path, even, job):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(torch.nn.Linear, "forward", full)
    stack = dask.array.stack([even.projections] * 2, 1)
    jobs = {
        "pairs": lambda: ta.pair_probabilities(*even.projections[:2]),
        "lazy volume": lambda: ta.reconstruct(stack, even.angles, "inr").compute(),
        "training": lambda: ta.train("mpm", tmp_path / "out.safetensors", steps=1, batch=2),
    }
    with pytest.raises(MemoryError, match="--device cpu"):
        jobs[job]()


def test_a_lazy_inr_volume_keeps_its_seed_on_many_threads():
    scan = few_views(1)
    stack = dask.array.concatenate([scan.projections] * 96, 1)
    volume = ta.reconstruct(stack, scan.angles, "inr", sweeps=1, device="cpu").compute(num_workers=6)
    assert (volume == volume[0]).all()
