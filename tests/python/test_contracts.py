"""What Python's users expect of any library."""

import dataclasses
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from functools import partial

import assay
import h5py
import numpy as np
import pytest
from assay import _series
from assay.msrm._cluster import run_tasks
from assay.ssb import SSB, Outcome, load_result
from conftest import CALIBRATION, run_json
from distributed import Client, LocalCluster

LOCAL = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def result(small):
    return SSB(small.path, 200, 25, 0.25, taper_px=2).reconstruct(method="complex")


def test_a_result_pickles_whole(result, tmp_path):
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.fit, copy.calibration) == (result.fit, result.calibration)
    assert copy.report() == result.report()
    saved = load_result(copy.save(tmp_path / "r.h5")[0])
    assert saved.summary == result.summary
    np.testing.assert_array_equal(saved.amplitude, result.amplitude)


def test_a_changed_result_saves_what_it_holds(result, tmp_path):
    changed = dataclasses.replace(
        result,
        phase=-result.phase[:40],
        amplitude=None,
        pixel_size_A=2.0,
        fit=dataclasses.replace(result.fit, rotation_deg=12.0),
    )
    changed.phase[0, 0] = 7
    saved = load_result(pickle.loads(pickle.dumps(changed)).save(tmp_path / "r.h5")[0])
    np.testing.assert_array_equal(saved.phase, changed.phase)
    assert (saved.amplitude, saved.pixel_size_A, saved.fit.rotation_deg) == (None, 2, 12)
    with h5py.File(tmp_path / "r.h5") as file:
        assert file["phase"].attrs["pixel_height_A"] == 2


def test_a_closed_scan_lets_go_of_its_file(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"] = np.ones((2, 2, 4, 4))
    with assay.io.load(tmp_path / "a.h5") as scan:
        assert scan.counts[0, 0, 0, 0] == 1
    h5py.File(tmp_path / "a.h5", "a").close()
    scan.close()
    with pytest.raises(ValueError, match="closed"):
        scan.counts[0]


@pytest.mark.parametrize(
    "work",
    [
        "ssb.find_aberrations('broad', trials=10000)",
        "assay.ssb.SSB(lazy, 200, 25, 0.25)",
        "assay.msrm.MultimodalSRM(2, latent_dt=0.1, tol=0, max_iter=10**6).fit(data)",
        "assay.density.controlled_scan(np.ones((8, 900, 64, 15), 'f4'))",
    ],
    ids=lambda work: work.partition("(")[0],
)
def test_exiting_while_a_daemon_thread_works_is_silent(small, work):
    program = f"""if True:
        import threading, time, assay.density, assay.msrm, assay.ssb, dask.array, numpy as np
        ssb = assay.ssb.SSB({str(small.path)!r}, 200, 25, 0.25)
        lazy = dask.array.from_array(np.load({str(small.path)!r}), (1, 8, -1, -1))
        noise = np.random.default_rng(0).normal(size=(500, 30))
        data = {{"a": {{"x": assay.msrm.TimeSeries(noise, np.arange(500))}}}}
        def work():
            while True:
                {work}
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.5)"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stderr
    assert "terminate" not in done.stderr


def test_the_commands_warnings_are_pythons_and_come_once(small, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        noise = np.random.default_rng(0).poisson(small.counts.mean((0, 1)), (30, 64, 32, 36))
        file.create_dataset("a", (32, 64, 32, 36), "u2", chunks=(1, 1, 32, 36))[:30] = noise
    expected = run_json("ssb", path, *CALIBRATION, "-o", tmp_path / "r.h5")["warnings"]
    assert len(expected) >= 3
    with warnings.catch_warnings(record=True, action="always") as said:
        ssb = SSB(assay.io.load(path), 200, 25, 0.25)
        ssb.reconstruct(ssb.find_aberrations())
    assert [(str(each.message), each.filename) for each in said] == [
        (x, __file__) for x in expected
    ]


def test_an_adaptive_cluster_grows_with_a_series():
    def scan_until(grown, scan):
        deadline = time.monotonic() + 60
        while not os.path.exists(grown) and time.monotonic() < deadline:
            time.sleep(0.05)
        return Outcome(*scan)

    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=0, **LOCAL) as cluster,
        Client(cluster) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="100ms", target_duration="1s")
        task = partial(scan_until, f"{folder}/grown")
        arguments = (client, Outcome, task, [("a", "b")] * 8)
        spreading = threading.Thread(target=_series._spread, args=arguments)
        spreading.start()
        try:
            client.wait_for_workers(2, timeout=50)
            assert len(client.nthreads()) == 2
        finally:
            os.mkdir(f"{folder}/grown")
            spreading.join()


def test_a_lost_worker_costs_msrm_only_a_retry(tmp_path):
    def die_once(mark, item):
        if not mark.exists():
            mark.touch()
            os._exit(1)
        return item

    with LocalCluster(n_workers=1, **LOCAL) as cluster, Client(cluster) as client:
        assert run_tasks(client, die_once, tmp_path / "died", range(3)) == [0, 1, 2]
