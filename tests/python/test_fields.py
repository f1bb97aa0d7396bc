"""An option or a result's field is declared once, and appears everywhere."""

import inspect
import os
import re
import shutil

import h5py
import numpy as np
import pytest
from assay import _jobs, _ssb
from assay._fields import declarations
from assay.ssb import SSB, Result, load_result
from conftest import CALIBRATION, ROOT, run_assay, run_json

REFERENCE = (ROOT / "docs/reference.md").read_text()


def test_every_option_is_a_keyword_and_is_documented():
    methods = (SSB, SSB.find_aberrations, SSB.reconstruct, Result.save)
    keywords = {name for method in methods for name in inspect.signature(method).parameters}
    for name in declarations(_jobs.SsbJob):
        assert name in keywords | {"refit"}
        assert f"`{name}`" in REFERENCE
    assert "Fade the signal" in SSB.__init__.__doc__


@pytest.mark.parametrize("command", ["ssb", "info", "simulate"])
def test_every_flag_is_documented(command):
    flags = set(re.findall(r"--[a-z-]+", run_assay(command, "--help").stdout))
    assert len(flags) > 2
    assert {flag for flag in flags if f"`{flag}" not in REFERENCE} == {"--help"} | (
        {"--output"} & flags
    )


def test_every_field_of_a_result_is_documented():
    for kind in (_ssb.Calibration, _ssb.Fit, _ssb.Result):
        for name in declarations(kind):
            assert re.search(f"`/?{name}`", REFERENCE), name


def test_an_unknown_keyword_is_named(small):
    with pytest.raises(TypeError, match="taper"):
        SSB(small.path, 200, 25, 0.25, taper=3)


def test_what_was_given_is_stored_and_comes_back(small, tmp_path):
    more = ("--taper", 3, "--region", "0,50,2,60", "--search", "primary", "--lowpass", 2)
    given = run_json("ssb", small.path, *CALIBRATION, *more, "-o", tmp_path / "r.h5")["given"]
    assert (given["taper_px"], given["region"]) == (3, [0, 50, 2, 60])
    assert (given["voltage_kV"], given["scan_step_A"], given["trials"]) == (200, [0.25], None)
    assert load_result(tmp_path / "r.h5").summary["given"] == given


def test_a_stored_option_that_is_malformed_is_refused(tmp_path):
    path = shutil.copy(ROOT / "tests/python/released/6884c99/ssb.h5", tmp_path)
    with h5py.File(path, "a") as file:
        file["given"].attrs["region"] = [1.0, 2.0]
    with pytest.raises(ValueError, match="region must be 4 numbers"):
        load_result(path)


def test_the_fingerprint_covers_inputs_and_options_only(tmp_path):
    scan = tmp_path / "scan.npy"
    # The values count too, so they are not simulated: those may differ between processors.
    row, column = np.ogrid[-16:16, -18:18]
    counts = 20 + np.arange(16 * 16 * 32 * 36).reshape(16, 16, 32, 36) % 7
    np.save(scan, (counts * (row**2 + column**2 < 121)).astype("<u2"))
    os.utime(scan, ns=(0, 1_700_000_000_123_456_789))
    np.save(tmp_path / "mask.npy", np.eye(32, 36))

    def fingerprint(*more):
        options = (*CALIBRATION, "--search", "none", *more)
        return run_json("ssb", scan, *options, "-o", tmp_path / "r.h5")["job"]

    # It is stored, so it must be the same in every build and release.
    plain = "a59c710df002f3b5"
    assert fingerprint() == plain
    assert fingerprint("--threads", 1, "--memory", "4G", "--device", "cpu", "--bin", 1) == plain
    changes = [("--taper", 1), ("--no-clean",), ("--upsample", 2), ("--method", "obf")]
    changes += [("--aberration", "C10_nm=1"), ("--mask", tmp_path / "mask.npy"), ()]
    assert len({fingerprint(*change) for change in changes}) == len(changes)
