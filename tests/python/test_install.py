"""The product as a user gets it, away from the checkout."""

import json
import os
import re
import subprocess

import pytest
from conftest import BUILD, CALIBRATION, ROOT

RECONSTRUCT = """
import sys, assay
result = assay.ssb.SSB(sys.argv[1], 200, 25, 0.25).reconstruct()
result.save("module.h5")
print(result.fit.aberrations["C10_nm"])
"""

FIT_RESPONSE = """
import numpy
from assay.msrm import MultimodalSRM, TimeSeries, load
times = numpy.arange(40.0)
data = {"a": {"rating": TimeSeries(numpy.sin(times / 3)[:, None], times)}}
MultimodalSRM(1, latent_dt=1).fit(data).save("model.h5")
print(load("model.h5").converged_)
"""

KERNELS = """
import numpy, assay
states = assay.density.controlled_scan(numpy.zeros((1, 1, 1, 8), "f4"))
print(round(float(states.flat[0]), 3), assay.ple.ngram_rows([9707])[0, 0])
"""

WITH_TORCH = """
import sys, numpy, torch, assay
counts = torch.from_numpy(numpy.load(sys.argv[1]).astype("f4")).requires_grad_()
result = assay.ssb.SSB(counts.transpose(2, 3), 200, 25, 0.25).reconstruct()
print(type(result.phase).__name__, result.phase.dtype, result.fit.transposed)
"""

QUALIFY_TENSORS = """
import torch
from assay import qualify

def step(scale):
    def run(x):
        (x * x * scale).sum().backward()
        return x.detach().bfloat16()
    return run

x = torch.ones(3, requires_grad=True)
for scale in (1, 1.05):
    plan = qualify.Plan(step(1), step(scale), inputs=x, gate="ulp=1")
    record = qualify.check(plan)
    print(record.verdict, [check["output"] for check in record.cases[0]["checks"]])
"""


def run(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    words = [str(part) for part in command]
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_example(part, folder):
    prefix = folder / "prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix, cwd=folder)
    source = ROOT / "examples" / part
    run("cmake", "-S", source, "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    run("cmake", "--build", "b", cwd=folder)
    return prefix


def test_the_harness_can_be_used_alone(tmp_path):
    build_example("qualify", tmp_path)
    program = tmp_path / "b/reciprocal"
    assert "Verdict: disqualified" in run(program, cwd=tmp_path)
    assert "times the baseline's time" in run(program, "ulp=1", cwd=tmp_path)
    assert not any(name in (tmp_path / "b/CMakeCache.txt").read_text() for name in ("hdf5", "fftw"))


def test_another_cmake_project_can_use_the_package(small, tmp_path):
    prefix = build_example("ssb", tmp_path)
    printed = run(tmp_path / "b/reconstruct", small.path, 200, 25, 0.25, "r.h5", cwd=tmp_path)
    assert float(printed.split()[1]) == pytest.approx(-5, abs=0.5)
    assert (tmp_path / "r.png").exists()
    assert run(prefix / "bin/assay", "--version", cwd=tmp_path).startswith("assay 0.")


def test_a_c_program_can_use_ple_alone(tmp_path):
    build_example("ple", tmp_path)
    assert run("b/decode", 9707, 0, cwd=tmp_path) == "16410909 300984276\n15745768 306122020\n"
    assert not any(name in (tmp_path / "b/CMakeCache.txt").read_text() for name in ("hdf5", "fftw"))


def check_installed(python, requirement, scan, folder, *venv_options):
    run(python, "-m", "venv", *venv_options, "venv", cwd=folder)
    programs = folder / "venv/bin"
    run(programs / "pip", "install", requirement, cwd=folder)
    printed = run(programs / "assay", "ssb", scan, *CALIBRATION, "-o", "a.h5", "--json", cwd=folder)
    defocus = json.loads(printed)["aberrations"]["C10_nm"]
    assert defocus == pytest.approx(-5, abs=0.5)
    from_module = float(run(programs / "python", "-c", RECONSTRUCT, scan, cwd=folder))
    assert from_module == defocus
    assert list(folder.glob("venv/lib/*/site-packages/assay/py.typed"))
    assert run(programs / "python", "-c", FIT_RESPONSE, cwd=folder) == "True\n"
    assert run(programs / "python", "-c", KERNELS, cwd=folder) == "0.5 16410909\n"
    return programs / "python"


@pytest.mark.long
def test_wheel(small, peer_python, tmp_path):
    """The peers' Python is 3.12, and where they are there is a micromamba."""
    run("make", "wheel", f"PYTHON={peer_python}", cwd=ROOT)
    (wheel,) = ROOT.glob("dist/assay-*-cp312-abi3-manylinux_2_28_*.whl")
    assert wheel.stat().st_size < 60e6
    python = check_installed(peer_python, wheel, small.path, tmp_path)
    assert "scikit" not in run(python, "-m", "pip", "list", cwd=tmp_path)
    for extension in tmp_path.glob("venv/lib/*/site-packages/assay/_*.so"):
        for line in run("ldd", extension, cwd=tmp_path).splitlines():
            if any(name in line for name in ("hdf5", "fftw", "tbb", "hwy", "tiff")):
                assert str(tmp_path) in line

    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    bundled = {
        re.match(r"(.*?)-[\d.]*-?[0-9a-f]{8}\.", path.name)[1]
        for path in packages.glob("assay.libs/*")
    }
    listed = (ROOT / "docs/licences.md").read_text()
    assert "libfftw3" in bundled
    assert [name for name in bundled if f"`{re.sub('(?<=aws-).*', '*', name)}`" not in listed] == []
    notices = {path.name for path in packages.glob("assay-*.dist-info/licenses/bundled/*")}
    assert notices >= {"fftw", "hdf5", "eigen", "nanobind"}


@pytest.mark.long
def test_git_url_among_the_peers_with_pytorch(small, peer_python, tmp_path):
    python = check_installed(
        peer_python, f"git+file://{ROOT}", small.path, tmp_path, "--system-site-packages"
    )
    printed = run(python, "-c", WITH_TORCH, small.path, cwd=tmp_path)
    assert printed == "Tensor torch.float32 False\n"
    assert run(python, "-c", QUALIFY_TENSORS, cwd=tmp_path).splitlines() == [
        f"{verdict} ['inputs.0.grad', 'result']" for verdict in ("passed", "disqualified")
    ]
