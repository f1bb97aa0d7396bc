"""Every example in the released docs still runs, given the files and values that it presumes."""

import os
import runpy
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from assay import density
from conftest import BUILD, ROOT, require, simulate
from released_examples import EXAMPLES
from test_msrm_command import write_manifest

HAS_GPU = shutil.which("nvidia-smi") is not None

# What each of these leaves behind.
SHELL = {
    "README 3": "model.html",
    "guide 2": "result.html",
    "guide 3": "c.h5",
    "guide 4": "results/b.h5",
    "guide 7": "scan_atoms.xyz",
    "qualify 2": "records",
}


@pytest.fixture(scope="module")
def presumed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("presumed")
    (folder / "night").mkdir()
    small = {"scan_shape": "40x40", "detector_shape": "32x32", "rotation": 133, "dose": 3e4}
    masters = [f"{stem}_master.h5" for stem in ("scan", "night/a", "night/b")]
    for name in ("scan.npy", *masters):
        simulate(folder, name, {"C10_nm": -8}, **small)
    # An example writes faint.h5, so this scan cannot be one that has a sidecar of that name.
    with h5py.File(folder / "faint_master.h5", "w") as faint:
        faint["counts"] = np.load(folder / "scan.npy")
    os.replace(write_manifest(folder, "r0"), folder / "manifest.json")
    np.save(folder / "y.npy", np.arange(4.0))
    for name in ("old", "new", "bench"):
        (folder / name).write_text('#!/bin/sh\nfor last; do :; done\ncp y.npy "$last"\n')
        (folder / name).chmod(0o755)
    (folder / "Makefile").write_text("all:\n")
    return folder


@pytest.fixture
def here(presumed, tmp_path, monkeypatch):
    shutil.copytree(presumed, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def run_shell(script, status=0):
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def run_python(*names, **presumed):
    for name in names:
        exec(EXAMPLES[name], presumed)
    return presumed


def test_none_is_forgotten():
    text = "".join(path.read_text() for path in ROOT.glob("tests/python/test_released_*.py"))
    assert len(EXAMPLES) == 24
    assert [name for name in EXAMPLES if f'"{name}"' not in text] == []


@pytest.mark.parametrize("name", SHELL)
def test_commands(here, name):
    before = {
        "guide 4": EXAMPLES["guide 2"],
        "qualify 2": "git init -q; git add bench Makefile y.npy\n"
        "git -c user.name=a -c user.email=a@example.org commit -qm first\n",
    }
    if name == "guide 7":
        shutil.rmtree(here)
        here.mkdir()
        os.chdir(here)
    run_shell(before.get(name, "") + EXAMPLES[name])
    assert (here / SHELL[name]).exists()


def test_compare(here):
    assert "Verdict: " in run_shell(EXAMPLES["README 4"]).stdout


def test_info(here):
    command, *shown = EXAMPLES["guide 1"].splitlines()
    printed = run_shell(command.removeprefix("$ ")).stdout.splitlines()
    assert [line[:16] for line in printed] == [line[:16] for line in shown]


def test_make_has_the_targets(here):
    """The targets themselves run in CI, and the wheel in test_install.py."""
    rehearse = f'make() {{ command make -C "{ROOT}" --dry-run "$@"; }}; pip() {{ :; }}\n'
    printed = run_shell(rehearse + EXAMPLES["README 1"] + EXAMPLES["gpu 3"]).stdout
    assert all(word in printed for word in ("build/demo/result.png", "wheel/repair", "gpu-kit"))
    assert (here / "result.h5").exists()


def test_the_cmake_lines_are_those_of_the_example_that_is_built():
    built = (ROOT / "examples/ssb/CMakeLists.txt").read_text()
    built = built.replace("assay 0.1", "assay").replace("(reconstruct ", "(program ")
    assert all(line in built for line in EXAMPLES["reference 1"].splitlines())


def test_ssb_in_python(here):
    assert run_python("README 2")["result"].phase.ndim == 2
    assert run_python("guide 6")["fit"].aberrations["C10_nm"] == pytest.approx(-8, abs=1)


def test_a_series_in_a_script(here):
    paths = "import assay\npaths = ['night/a_master.h5', 'night/b_master.h5']\n"
    (here / "series.py").write_text(paths + EXAMPLES["guide 5"])
    printed = run_shell(f"'{sys.executable}' series.py").stdout.splitlines()
    assert [float(line.split()[-1]) for line in printed] == pytest.approx([-8, -8], abs=1)


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU, on which test_cuda.py runs these")
def test_the_gpu_examples_get_as_far_as_the_missing_gpu(here):
    for line in EXAMPLES["gpu 1"].splitlines():
        assert "CUDA" in run_shell(line, status=2).stderr
    a, c = density.controller(np.zeros((1, 2, 1, 8), "f4"))
    scan, model = EXAMPLES["gpu 2"].splitlines()
    names = {"assay": sys.modules["assay"], "a": a, "c": c}
    with pytest.raises(ValueError, match=r"CUDA|GPU"):
        exec(scan, names)
    exec(model, names)
    assert names["model"].device == "cuda"


def test_density():
    a, c = density.controller(np.ones((1, 2, 1, 8), "f4"))
    grad_states = np.ones_like(a)
    found = run_python(
        "density 2", density=density, a=a, c=c, carry=c[:, 0], grad_states=grad_states
    )
    assert found["grad_a"].shape == a.shape


def test_msrm_in_python(here):
    from assay import msrm

    random = np.random.default_rng(0)
    mixing = random.standard_normal((3, 16))

    def record(times, columns):
        latent = np.sin(times[:, None] / [2, 3.3, 5] + [0, 1, 2])
        values = latent @ mixing[:, columns]
        return values + 0.3 * random.standard_normal(values.shape)

    scan_times, rating_times = np.arange(0, 80, 2.0), np.arange(80.0)
    voxels, ratings = record(scan_times - 5, slice(12)), record(rating_times, slice(12, 16))
    streams = {
        "brain": msrm.TimeSeries(voxels, scan_times),
        "rating": msrm.TimeSeries(ratings, rating_times),
    }
    found = run_python(
        "msrm 1",
        "msrm 2",
        voxels=voxels,
        scan_times=scan_times,
        mask=None,
        ratings=ratings,
        rating_times=rating_times,
        new_runs={"ann": {"film-2": streams}},
        times=np.arange(20.0, 60),
    )
    assert found["model"].qualified_
    assert (here / "model.h5").exists()


def test_msrm_on_the_public_data(here):
    data = require(ROOT.parent / "shared/data/msrm/event_related_fmri.csv", "the data are absent")
    shutil.copy(data, shutil.copytree(ROOT / "examples/msrm", here / "examples/msrm"))
    run_shell(EXAMPLES["msrm 3"])
    assert list(here.glob("predicted/*"))


def test_ple(here):
    with open("model.gguf", "wb") as sparse:
        sparse.truncate(64 + 320_001_536 * 90)
    ones = np.ones((4, 2560), "f4")
    found = run_python(
        "ple 1",
        "ple 2",
        table_offset=64,
        **dict.fromkeys(("key_gains", "query_gains", "conv_gains"), ones),
        ids=np.arange(6),
        key_weight=np.zeros((4 * 2560, 2560), "f4"),
        value_weight=np.zeros((2560, 2560), "f4"),
        residual=np.ones((6, 4, 2560), "f4"),
        conv_weight=np.ones((4, 2560, 4), "f4"),
    )
    os.remove("model.gguf")
    np.testing.assert_array_equal(found["result"], 1)


def test_qualify(here, capsys):
    example = runpy.run_path(ROOT / "examples/qualify/variance.py")
    run_python("qualify 1", baseline=example["baseline"], readings=example["readings"])
    assert "Verdict: disqualified" in capsys.readouterr().out
