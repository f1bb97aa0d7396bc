"""What is handed to the CUDA backends, seen through an imitation of CuPy, and their absence."""

import contextlib
import re
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from assay import _density, _ple, density, ple
from assay.msrm import MultimodalSRM, TimeSeries
from assay.msrm.bayesian import BayesianMultimodalSRM, BayesianPriors, Prior
from assay.ssb import SSB
from conftest import assert_refused, run_assay, run_json

GPU, STREAM = 2, 0x7F00DEAD0000
without_gpu = pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there is a GPU")


class Device(contextlib.nullcontext):
    id = GPU


class Array:
    device = Device()

    def __init__(self, values):
        self.values = values
        self.shape, self.ndim, self.dtype = values.shape, values.ndim, values.dtype

    def __getitem__(self, key):
        return Array(self.values[key])

    def __dlpack__(self, *, stream):
        assert stream == -1
        return self.values.__dlpack__()

    def get(self):
        return self.values.copy()


@pytest.fixture
def cupy(monkeypatch):
    waits = []
    stream = SimpleNamespace(ptr=STREAM, synchronize=lambda: waits.append(STREAM))
    module = SimpleNamespace(
        ndarray=Array,
        asarray=Array,
        empty=lambda shape, dtype: Array(np.empty(shape, dtype)),
        cuda=SimpleNamespace(get_current_stream={GPU: stream}.__getitem__),
        waits=waits,
    )
    monkeypatch.setitem(sys.modules, "cupy", module)
    return module


def divert(monkeypatch, module, name):
    """Runs the kernel on the CPU, once it is seen to have been given only what is on the GPU."""
    kernel = getattr(module, name)

    def run(device, threads, given):
        assert (device, given.pop("gpu")) == ("cuda", (GPU, STREAM))
        assert not any(isinstance(value, np.ndarray | Array) for value in given.values())
        kernel("cpu", threads, given)

    monkeypatch.setattr(module, name, run)


def test_density_takes_and_gives_cupys_arrays(cupy, monkeypatch):
    controls = np.random.default_rng(0).standard_normal((2, 5, 3, 15), "f4")
    expected = density.controlled_scan(controls)
    divert(monkeypatch, _density, "controlled_scan")
    np.testing.assert_array_equal(
        density.controlled_scan(Array(controls), device="cuda").get(), expected
    )
    assert not cupy.waits
    with pytest.raises(TypeError, match="carry must be a CuPy array, as controls is"):
        density.controlled_scan(Array(controls), expected[:, 0], device="cuda")


def test_ple_sends_lists_along_and_writes_in_place(cupy, monkeypatch):
    random = np.random.default_rng(0)
    shapes = (5, 2, 8), (5, 2, 8), (5, 8), (3, 2, 8), (2, 8, 4), (2, 9, 2, 8)
    drawn = [random.standard_normal(shape, "f4") for shape in shapes]

    def run(wrap, device):
        residual, key, value, gains, weight, history = (wrap(x.copy()) for x in drawn)
        gains = ple.GateGains(gains[0], gains[1], gains[2], convention="direct")
        where = {"starts": [0, 2, 5], "device": device}
        ids, context = wrap(np.arange(5)), wrap(np.zeros((2, 2), np.int64))
        ple.update_context(ids, context, **where)
        result = ple.step(residual, key, value, gains, weight, history, **where)
        return result, history, context, ple.ngram_rows(ids, context=context, **where)

    expected = run(np.asarray, "cpu")
    for kernel in ("step", "ngram_rows", "update_context"):
        divert(monkeypatch, _ple, kernel)
    for found, wanted in zip(run(Array, "cuda"), expected, strict=True):
        np.testing.assert_array_equal(found.get(), wanted)
    assert not cupy.waits


def test_ssb_reads_a_scan_from_the_gpu_once_it_is_written(cupy, small):
    found = SSB(Array(small.counts), 200, 25, 0.25).calibration
    assert found == SSB(small.counts, 200, 25, 0.25).calibration
    assert cupy.waits == [STREAM]


@without_gpu
def test_msrm_refuses_a_gpu_that_is_absent():
    times = np.arange(12.0)
    data = {"a": {"film": {"brain": TimeSeries(np.sin(times[:, None] + [0, 1, 2]), times)}}}
    priors = BayesianPriors(Prior.uniform(0.01, 2))
    for model in (
        MultimodalSRM(1, latent_dt=1, device="cuda"),
        BayesianMultimodalSRM(priors=priors, inference="map", device="cuda"),
    ):
        with pytest.raises(ValueError, match="no CUDA backend"):
            model.fit(data)


@without_gpu
def test_qualify_reports_the_cuda_cases_as_not_run():
    summary = run_json("qualify", "density", "--only", "general scan")
    assert (
        {record["verdict"] for record in summary["records"]} == {summary["verdict"]} == {"passed"}
    )
    assert {record["verdict"] for record in summary["not_run"]} == {"not run"}
    assert re.search("cuda +not run", run_assay("qualify", "msrm").stdout)
    for command in ("qualify", "bench"):
        assert_refused(run_assay(command, "--device", "cuda"), "no CUDA backend")
