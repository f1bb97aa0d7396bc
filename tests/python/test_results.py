"""Saved results: reloading and reusing them, their report, and failures while they are made."""

import base64
import io
import json
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import assay
import h5py
import numpy as np
import pytest
import writers
from assay.ssb import SSB, load_result
from conftest import CALIBRATION, assert_refused, run_assay, run_json, simulate
from PIL import Image
from test_record_page import HOSTILE, open_in_chromium, parse

HERE = Path(__file__).parent
IMAGES = ("phase", "mean_pattern", "amplitude", "bright_field", "dark_field")


@pytest.fixture(scope="module")
def result(small):
    mask = np.zeros((32, 36))
    mask[3, 4] = 1
    ssb = SSB(
        small.path,
        200,
        25,
        0.25,
        mask=mask,
        vacuum_probe=small.counts.mean((0, 1)),
        region=(0, 50, 2, 64),
    )
    fit = ssb.find_aberrations("broad", trials=12, transposed=True, defocus_range_nm=(8, 9))
    return ssb.reconstruct(fit, 2, method="complex", lowpass_inv_A=2)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def test_a_result_reloads_whole(result, tmp_path):
    result.save(tmp_path / "r.h5")
    again = load_result(tmp_path / "r.h5")
    assert result.fit.warnings
    assert (again.summary, again.fit, again.calibration) == (
        result.summary,
        result.fit,
        result.calibration,
    )
    assert again.ring_correlation == result.ring_correlation
    for name in IMAGES:
        np.testing.assert_array_equal(getattr(again, name), getattr(result, name))
    assert again.report() + "<!-- assay result -->\n" == (tmp_path / "r.html").read_text()
    again.save(tmp_path / "again.h5")
    with h5py.File(tmp_path / "r.h5") as first, h5py.File(tmp_path / "again.h5") as second:
        assert first.keys() == second.keys()


def test_a_result_of_an_earlier_release_opens(tmp_path):
    def assert_holds(now, then):
        for key, value in then.items():
            if isinstance(value, dict):
                assert_holds(now[key], value)
            else:
                assert now[key] == value, key

    result = load_result(HERE / "result_v1.h5")
    assert_holds(result.summary, json.loads((HERE / "result_v1.json").read_text()))
    assert result.phase.shape == (20, 24)
    assert "Fourier" in result.report()


def test_what_is_no_result_is_refused(small, result, tmp_path):
    with pytest.raises(ValueError, match="not a result"):
        load_result(small.path)
    result.save(tmp_path / "r.h5")
    with h5py.File(tmp_path / "r.h5", "a") as file:
        del file["calibration"]
    with pytest.raises(ValueError, match="damaged"):
        load_result(tmp_path / "r.h5")
    with h5py.File(tmp_path / "r.h5", "a") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(ValueError, match="newer assay"):
        load_result(tmp_path / "r.h5")


def test_earlier_optics_apply_to_another_scan(small, tmp_path):
    first = run_json("ssb", small.path, *CALIBRATION, "-o", tmp_path / "first.h5")
    optics = ("--optics", tmp_path / "first.h5")
    again = run_json("ssb", small.path, *optics, "-o", tmp_path / "again.h5")
    assert (again["aberrations"], again["calibration"]) == (
        first["aberrations"],
        first["calibration"],
    )
    phases = [load_result(tmp_path / name).phase for name in ("first.h5", "again.h5")]
    np.testing.assert_allclose(*phases, atol=0.005 * phases[0].max())
    np.testing.assert_array_equal(
        SSB(small.counts, optics=optics[1]).reconstruct().phase, phases[1]
    )
    assert_refused(run_assay("ssb", small.path, *optics, "-o", optics[1]), "overwrite an input")

    options = {"scan_shape": "40x40", "rotation": -169, "transpose": "yes", "scan_step": 0.3}
    other = simulate(tmp_path, aberrations=small.truth["aberrations"] | {"C10_nm": 7}, **options)
    found = run_json(
        "ssb",
        other.path,
        *optics,
        "--refit",
        "defocus",
        "--scan-step",
        0.3,
        "-o",
        tmp_path / "r.h5",
    )
    assert found["aberrations"] == first["aberrations"] | {"C10_nm": pytest.approx(7, abs=0.7)}
    assert set(found["errors"]) == {"C10_nm", "amplitude_contrast"}
    assert (
        SSB(other.path, scan_step_A=0.3, optics=optics[1]).refit("defocus").aberrations
        == found["aberrations"]
    )


def test_an_earlier_step_gives_way_to_the_new_files(small, tmp_path):
    a, b = (
        writers.emd(tmp_path / f"{step}.emd", small.counts, [(step, "A")] * 2 + [(1, "")] * 2)
        for step in (0.25, 0.5)
    )
    for given in (None, 0.26):
        earlier = SSB(a, 200, 25, given).reconstruct()
        assert SSB(b, optics=earlier).calibration.scan_step_A == 0.5


def test_the_report_in_a_browser(small, tmp_path):
    name = HOSTILE.replace("/", "")
    with h5py.File(tmp_path / name, "w") as file:
        file[HOSTILE] = small.counts
    run_json("ssb", tmp_path / name, *CALIBRATION, "-o", tmp_path / "r.h5")
    page = parse(open_in_chromium(tmp_path / "r.html", "--dump-dom"))
    assert page.find(".//title").text == name
    assert page.find(".//script") is None
    assert "/" + HOSTILE in [value.text for value in page.iter("dd")]
    text = "".join(page.itertext())
    assert re.search(r"C10-\d\.\d+ ± ", text)
    assert all(
        word in text
        for word in (
            "Dose",
            "dark field",
            "Fourier",
            "wavefront",
            "mean pattern",
            "Modelled",
            "Times",
        )
    )
    pictures = [
        np.asarray(Image.open(io.BytesIO(base64.b64decode(image.get("src").split(",")[1]))), float)
        for image in page.iter("img")
    ]
    assert len(pictures) == 14
    for measured, modelled in zip(pictures[6::2], pictures[7::2], strict=True):
        assert np.corrcoef(measured.ravel(), modelled.ravel())[0, 1] > 0.85
    open_in_chromium(
        tmp_path / "r.html", f"--screenshot={tmp_path}/r.png", "--window-size=1000,700"
    )
    shown = np.asarray(Image.open(tmp_path / "r.png").convert("L"))[250:450, 100:400]
    assert shown.std() > 20
    assert np.mean(shown == 255) < 0.1


def test_a_notebook_shows_the_report_in_a_frame(result):
    assert parse(result._repr_html_()).find(".//iframe").get("srcdoc") == result.report()


def test_a_full_disk_or_a_kill_in_mid_write_keeps_the_earlier_result(small, tmp_path):
    scan = shutil.copy(small.path, tmp_path / "scan.npy")
    run_json("ssb", scan, *CALIBRATION, "-o", tmp_path / "r.h5")
    before = contents(tmp_path)
    program = f"""
import resource, signal, sys, assay
result = assay.ssb.SSB({str(scan)!r}, 200, 25, 0.25).reconstruct(lowpass_inv_A=1.9)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the write that passes the limit ends the process
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
result.save({str(tmp_path / "r.h5")!r})
"""
    # The second limit lets all but the report, which is written last, through.
    for limit in (4096, len(before["r.h5"]) + 20000):
        assert limit < len(before["r.html"])
        full = run_assay(
            *("ssb", scan, *CALIBRATION, "--lowpass", 1.9, "-o", tmp_path / "r.h5"),
            preexec_fn=lambda size=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
        assert_refused(full, "Cannot write")
        killed = subprocess.run([sys.executable, "-B", "-c", program, str(limit)])
        assert killed.returncode == -signal.SIGXFSZ
        assert contents(tmp_path) == before


@pytest.mark.parametrize("fate", ["deleted", "truncated"])
def test_a_data_file_that_vanishes_after_the_scan_was_opened(tmp_path, fate):
    master = simulate(tmp_path, "a_master.h5", scan_shape="104x100", detector_shape="16x16").path
    run_json("ssb", master, "--semiangle", 25, "-o", tmp_path / "r.h5")
    scan, second = assay.io.load(master), tmp_path / "a_data_000002.h5"
    assert scan.counts[0, 0].any()
    second.unlink() if fate == "deleted" else second.write_bytes(b"")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=second.name):
        SSB(scan, semiangle_mrad=25).reconstruct().save(tmp_path / "r.h5")
    assert contents(tmp_path) == before
