"""A fit and its image have the same bits whatever else the process has loaded or done."""

import hashlib
import json
import subprocess
import sys

import h5py
import pytest
from assay import _msrm, _ssb
from conftest import run_json, simulate

FIT = """
import hashlib, json, sys
from assay.ssb import SSB
engine = SSB(sys.argv[1], 200, 25, 0.4)
fit = engine.find_aberrations(tilt=True)
phase = hashlib.sha256(engine.reconstruct(fit).phase.tobytes()).hexdigest()
print(json.dumps([dict(fit.aberrations), fit.rotation_deg, phase]))
"""

# Both precisions of the FFTW that assay itself has loaded.
FFTW = """
import ctypes
from assay import _ssb
def fftw(name):
    return [getattr(ctypes.CDLL(_ssb.__file__), f"{prefix}_{name}") for prefix in ("fftw", "fftwf")]
"""

MEASURED_PLANS = """
import numpy as np
a, b = (array.ctypes for array in np.zeros((2, 128 * 128), complex))
forward, backward, measure = -1, 1, 0
for line, plane in zip(fftw("plan_dft_1d"), fftw("plan_dft_2d")):
    for side in (32, 40, 48, 64, 80):
        line(side, a, b, forward, measure)
        plane(side, side, a, a, backward, measure)
"""

PREAMBLES = {
    "assay first": "from assay import _ssb\nimport numpy, scipy.linalg, scipy.optimize",
    "scipy first": "import numpy, scipy.linalg, scipy.optimize",
    "measured FFT plans": FFTW + MEASURED_PLANS,
    "threaded FFTs": FFTW + "for ask in fftw('plan_with_nthreads'): ask(4)",
}


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    """A thick crystal far from focus, where rounding can lead the search to another peak."""
    folder = tmp_path_factory.mktemp("hard")
    scan = simulate(
        folder,
        aberrations={"C10_nm": 22.4},
        thickness=6,
        dose=300,
        rotation=40,
        scan_shape="40x40",
        scan_step=0.4,
        detector_shape="28x28",
        disk_radius=9,
    )
    calibration = ("--voltage", 200, "--semiangle", 25, "--scan-step", 0.4)
    found = run_json("ssb", scan.path, *calibration, "--tilt", "-o", folder / "r.h5")
    with h5py.File(folder / "r.h5") as saved:
        phase = hashlib.sha256(saved["phase"][()].tobytes()).hexdigest()
    return scan.path, [found["aberrations"], found["rotation_deg"], phase]


@pytest.mark.parametrize("preamble", PREAMBLES)
def test_python_has_the_bits_of_the_command(hard, preamble):
    path, expected = hard
    command = [sys.executable, "-c", PREAMBLES[preamble] + FIT, path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == expected


def test_ssb_links_no_blas():
    linked = subprocess.run(["ldd", _ssb.__file__], capture_output=True, text=True, check=True)
    libraries = [line.split()[0] for line in linked.stdout.splitlines()]
    assert any("fftw" in library for library in libraries)
    for name in ("blas", "lapack", "gfortran"):
        assert not any(name in library for library in libraries)


def test_msrm_neither_takes_nor_lends_a_blas():
    symbols = subprocess.check_output(["nm", "--dynamic", _msrm.__file__], text=True)
    names = {line.split()[-1] for line in symbols.splitlines()}
    assert "PyInit__msrm" in names
    assert not names & {"setulb_", "daxpy_", "ddot_", "dpotrf_", "dtrtrs_"}
