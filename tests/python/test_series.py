"""Several scans in one go, by the command and on a cluster of real processes."""

import json
import os
import shutil
import signal

import pytest
from assay import _jobs
from assay.ssb import series
from conftest import CALIBRATION, assert_refused, run_assay, run_json, simulate
from distributed import Client, LocalCluster, WorkerPlugin

DEFOCI = (-4, -7, 3)
OPTIONS = {"voltage_kV": 200, "semiangle_mrad": 25, "scan_step_A": 0.25}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Three scans of one name, after one that is no scan."""
    root = tmp_path_factory.mktemp("night")
    (root / "bad.npy").write_text("not a scan")
    paths = [root / "bad.npy"]
    for number, C10_nm in enumerate(DEFOCI):
        (root / str(number)).mkdir()
        options = {"scan_shape": "40x40", "detector_shape": "32x32", "rotation": 50, "dose": 3e4}
        paths.append(
            simulate(
                root / str(number), aberrations={"C10_nm": C10_nm, "C12_nm": 1}, **options
            ).path
        )
    return paths


def defoci(summaries):
    return [summary["aberrations"]["C10_nm"] for summary in summaries]


def test_the_command_goes_past_a_bad_scan_and_a_rerun_skips_the_rest(scans, tmp_path):
    def run(*more):
        done = run_assay("ssb", *scans, *CALIBRATION, *more, "-o", tmp_path / "out", "--json")
        assert done.returncode == 2
        assert "1 of 4 scans failed" in done.stderr
        bad, *good = json.loads(done.stdout)["results"]
        assert "neither" in bad["error"]
        return good

    first = run()
    assert defoci(first) == pytest.approx(DEFOCI, abs=0.7)
    assert sorted(path.name for path in tmp_path.glob("out/*.h5")) == [
        f"{i}_scan.h5" for i in range(3)
    ]
    (tmp_path / "out/0_scan.html").unlink()
    (tmp_path / "out/1_scan.h5").unlink()
    os.utime(scans[3])
    assert [entry["skipped"] for entry in run()] == [True, False, False]
    assert (tmp_path / "out/0_scan.html").exists()

    refitted = run("--refit", "defocus")
    assert [entry["skipped"] for entry in refitted] == [True, False, False]
    assert defoci(refitted) == pytest.approx(DEFOCI, abs=0.7)
    assert len({entry["aberrations"]["C12_nm"] for entry in refitted}) == 1
    assert defoci(run("--refit", "none")) == defoci(first[:1]) * 3


def test_the_result_of_another_scan_is_not_replaced(scans, tmp_path):
    assert len(run_json("ssb", scans[1], *CALIBRATION, "-o", f"{tmp_path}/")["results"]) == 1
    done = run_assay("ssb", scans[2], *CALIBRATION, "-o", f"{tmp_path}/")
    assert (done.returncode, "will not be replaced" in done.stderr) == (2, True)
    assert_refused(run_assay("ssb", *scans, *CALIBRATION, "-o", tmp_path / "r.h5"), "--sum")
    assert_refused(run_assay("ssb", scans[1], scans[1], "-o", tmp_path), "named twice")


def test_results_get_distinct_names(tmp_path):
    inputs = ["a/x_master.h5", "a/y.npy", "a/y.mib", "b/c/z.xml", "d/c/z.xml", "e.zarr/"]
    names = [path.stem for path in _jobs.Series(_jobs.SsbJob.of({}), inputs, tmp_path).outputs]
    assert names == ["x", "y.npy", "y.mib", "b_c_z", "d_c_z", "e"]


def test_a_series_starts_its_own_cluster(scans, tmp_path):
    bad, *good = series(scans, tmp_path, workers=2, refit="defocus", **OPTIONS)
    assert "neither" in bad.error
    assert defoci(each.summary for each in good) == pytest.approx(DEFOCI, abs=0.7)
    assert set(good[2].load().fit.errors) == {"C10_nm", "amplitude_contrast"}
    again = run_assay("ssb", *scans[1:], *CALIBRATION, "--refit", "defocus", "-o", tmp_path)
    assert again.stdout.count("already in") == 3


class Assassin(WorkerPlugin):
    """Kills the worker that opens a scan with a file named `kill` beside it."""

    def setup(self, worker):
        import assay

        load = assay.io.load

        def fatal(path, *more, **options):
            for name in ("kill", "kill-once"):
                if (mark := path.with_name(name)).exists():
                    if name == "kill-once":
                        mark.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
            return load(path, *more, **options)

        assay.io.load = fatal


# With no failure allowed, Dask always blames the scan whose worker died only once.
@pytest.mark.parametrize("allowed", [0, 1])
def test_a_lost_worker_costs_at_most_its_scan(scans, tmp_path, allowed):
    shutil.copytree(scans[0].parent, tmp_path / "in")
    paths = sorted(tmp_path.glob("in/*/scan.npy"))
    paths[0].with_name("kill").touch()
    paths[1].with_name("kill-once").touch()
    layout = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    scheduler = {
        "allowed_failures": allowed,
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**layout, scheduler_kwargs=scheduler) as cluster, Client(cluster) as client:
        client.register_plugin(Assassin())
        lost, *done = series(paths, tmp_path / "out", client=client, **OPTIONS)
        assert "died" in lost.error
        assert defoci(each.summary for each in done) == pytest.approx(DEFOCI[1:], abs=0.7)
        assert not paths[1].with_name("kill-once").exists()
        paths[0].with_name("kill").unlink()
        rerun = series(paths, tmp_path / "out", client=client, **OPTIONS)
    assert [(each.skipped, each.error) for each in rerun] == [
        (False, None),
        (True, None),
        (True, None),
    ]


@pytest.mark.parametrize("options", [{"voltage": 200}, {"refit": "all"}, {"method": "magic"}])
def test_a_bad_option_is_refused_before_any_work(scans, tmp_path, options):
    with pytest.raises((TypeError, ValueError), match=r"voltage|refit|method"):
        series(scans, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
