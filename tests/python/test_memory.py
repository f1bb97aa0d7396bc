"""The memory limit is kept, and changes no bit."""

import json
import subprocess

import numpy as np
import pytest
from assay.ssb import SSB, load_result
from conftest import BUILD, CALIBRATION, simulate

MB = 2**20


def run_measured(*arguments):
    """A child's peak starts from its parent's, so a small parent is put between."""
    command = ["/usr/bin/time", "-f", "%M", BUILD / "assay", *arguments, "--json"]
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    return done, 1024 * int(done.stderr.splitlines()[-1])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Floats with descan and a hot pixel: 0.27 GB, of which the disk takes 0.17."""
    folder = tmp_path_factory.mktemp("large")
    options = {"scan_shape": "256x256", "detector_shape": "32x32", "disk_radius": 12, "dose": 0}
    scan = simulate(
        folder, aberrations={"C10_nm": -5}, specimen="graphene", descan=(1, -1), **options
    )
    np.load(scan.path, "r+")[..., 14, 15] = 1
    yield scan.path
    scan.path.unlink()


@pytest.mark.parametrize(
    ("method", "limits"), [("phase_of_mean", (130, 190, 300)), ("wdd", (160,))]
)
def test_the_command_stays_within_its_limit(large, tmp_path, method, limits):
    options = ("ssb", large, *CALIBRATION, "--method", method, "-o", tmp_path / "r.h5")
    done, peak = run_measured(*options)
    free = load_result(tmp_path / "r.h5")
    assert peak > max(limits) * MB
    assert free.calibration.descan_px > 1
    assert (free.summary["rereads"], free.calibration.bad_pixels) == (0, 1)
    for limit in limits:
        done, peak = run_measured(*options, "--memory", f"{limit}M")
        assert done.returncode == 0, done.stderr
        assert peak <= limit * MB
        assert (json.loads(done.stdout)["rereads"] > 0) == (limit < 200)
        bounded = load_result(tmp_path / "r.h5")
        assert bounded.fit == free.fit
        np.testing.assert_array_equal(bounded.phase, free.phase)


def test_too_little_is_refused_within_it(large, tmp_path):
    done, peak = run_measured(
        "ssb", large, *CALIBRATION, "-o", tmp_path / "r.h5", "--memory", "50M"
    )
    assert (done.returncode, peak <= 50 * MB) == (2, True)
    assert "Not enough memory" in done.stderr


def test_a_batch_jobs_limit_is_kept(large, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "170")
    done, peak = run_measured("ssb", large, *CALIBRATION, "-o", tmp_path / "r.h5")
    assert (done.returncode, peak <= 170 * MB) == (0, True)


@pytest.mark.parametrize(
    ("model", "rows", "columns", "factors"),
    [
        ("map", 300, 8000, 1),
        ("map", 60, 8000, 8),
        ("map", 4000, 3, 2),
        ("r", 300, 8000, 3),
        ("r", 12000, 3, 4),
    ],
)
def test_msrm_stays_within_its_limit_with_the_same_bits(tmp_path, model, rows, columns, factors):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=(rows, columns)).cumsum(0))
    settings = {"features": factors, "responses": {"x": {"kernel": {"family": "Gaussian"}}}}
    settings |= (
        {"latent_dt": 1, "n_init": 2, "max_iter": 2}
        if model == "r"
        else {"search": {"starts": 2, "maxiter": 3}}
    )
    streams = [{"participant": p, "modality": "x", "file": "a.npy", "step": 1} for p in "ab"]
    (manifest := tmp_path / "m.json").write_text(
        json.dumps({"model": model, "settings": settings, "streams": streams})
    )
    fit = "msrm", "fit", manifest, "-o", tmp_path / "m.h5"
    predict = "msrm", "predict", tmp_path / "m.h5", manifest, "--target", "a:x", "-o", tmp_path
    for job, key in ((fit, "objective"), (predict, "results")):
        free, most = run_measured(*job)
        for limit in (most // 2, 3 * most // 4, most, 2 * most + 64 * MB):
            done, peak = run_measured(*job, "--memory", max(limit, 40 * MB))
            assert peak <= max(limit, 40 * MB)
            if done.returncode != 0 and limit <= most:
                assert "Not enough memory" in done.stderr
            else:
                assert json.loads(done.stdout)[key] == json.loads(free.stdout)[key]


def test_a_scan_that_changes_between_reads_is_noticed(large):
    counts = np.load(large)
    ssb = SSB(counts, 200, 25, 0.25, memory_bytes=130 * MB)
    counts[100, 100] *= 2
    with pytest.raises(ValueError, match="changed while it was being read"):
        ssb.find_aberrations()


def test_msrm_needs_room_for_its_longest_run_and_not_for_all(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=(600, 12)).cumsum(0))
    settings = {"features": 6, "latent_dt": 0.5, "n_init": 1, "max_iter": 1}
    settings["defaults"] = "multimodalsrm"  # whose narrow bounds on the lag keep each run small
    settings |= {"latent_pooling": "shared", "responses": {"x": {"kernel": {"family": "Gaussian"}}}}
    stream = {"modality": "x", "file": "a.npy", "step": 1}
    streams = [stream | {"participant": p, "run": f"r{run}"} for p in "ab" for run in range(12)]
    (manifest := tmp_path / "m.json").write_text(
        json.dumps({"model": "r", "settings": settings, "streams": streams})
    )
    fit = "msrm", "fit", manifest, "-o", tmp_path / "m.h5"
    free, _ = run_measured(*fit)
    limited, peak = run_measured(*fit, "--memory", 100 * MB)
    assert peak <= 100 * MB
    assert json.loads(limited.stdout)["objective"] == json.loads(free.stdout)["objective"]
