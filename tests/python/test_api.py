import _thread
import dataclasses
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import assay
import h5py
import numpy as np
import pytest
from assay.ssb import SSB, Fit
from conftest import CALIBRATION, run_json


@pytest.fixture(scope="module")
def engine(small):
    return SSB(small.path, voltage_kV=200, semiangle_mrad=25, scan_step_A=0.25)


@pytest.fixture(scope="module")
def result(engine):
    fit = engine.find_aberrations(search="standard", tilt=False)
    return engine.reconstruct(fit, upsampling_factor="auto")


def test_python_and_the_command_give_the_same_bits(small, result, tmp_path):
    found = run_json("ssb", small.path, *CALIBRATION, "--threads", 1, "-o", tmp_path / "a.h5")
    assert result.fit.aberrations == found["aberrations"]
    assert result.summary.keys() == found.keys()
    assert [path.name for path in result.save(tmp_path / "b.h5")] == ["b.h5", "b.tif", "b.png"]
    with h5py.File(tmp_path / "a.h5") as a, h5py.File(tmp_path / "b.h5") as b:
        np.testing.assert_array_equal(a["phase"], result.phase)
        np.testing.assert_array_equal(b["phase"], result.phase)


def test_every_form_of_the_same_counts_gives_the_same_bits(small, result):
    counts = small.counts
    padded = np.zeros((*counts.shape[:3], 2 * counts.shape[3]), counts.dtype)
    padded[..., ::2] = counts
    forms = [counts.astype(code) for code in (">u2", "i2", "u4", "i8", "f2", "f4", ">f8", "g")]
    forms += [np.asfortranarray(counts), padded[..., ::2], np.load(small.path, mmap_mode="r")]
    forms += [assay.io.load(small.path), assay.io.load(small.path).counts]
    for form in forms:
        phase = SSB(form, 200, 25, 0.25).reconstruct(result.fit).phase
        np.testing.assert_array_equal(phase, result.phase)
    stack = SSB(counts.reshape(-1, 32, 36), 200, 25, 0.25, scan_shape=(56, 64))
    np.testing.assert_array_equal(stack.reconstruct(result.fit).phase, result.phase)


@pytest.mark.parametrize("scale", [1e-12, 0.37, 1e12])
def test_the_unit_of_intensity_does_not_matter(small, result, scale):
    scaled = SSB(small.counts * scale, 200, 25, 0.25).reconstruct()
    np.testing.assert_allclose(scaled.phase, result.phase, atol=2e-3)
    assert scaled.warnings == []


def test_some_nan_is_survived_and_reported(small, result):
    counts = small.counts.astype(np.float32)
    counts[3, 4] = counts[..., 14, 17] = counts[9, 9, 12, 20] = np.nan
    ssb = SSB(counts, 200, 25, 0.25)
    mended = ssb.reconstruct()
    assert (ssb.calibration.bad_pixels, ssb.calibration.bad_frames) == (1, 1)
    assert "NaN" in mended.warnings[0]
    assert np.corrcoef(mended.phase.ravel(), result.phase.ravel())[0, 1] > 0.99


def test_given_calibration_wins_and_a_mismatch_is_reported(small):
    ssb = SSB(small.path, 200, 25, 0.25, center_px=(15, 18), detector_step_mrad=2.5)
    assert (ssb.calibration.center_px, ssb.calibration.disk_radius_px) == ((15, 18), 10)
    assert "measures 11.0" in ssb.reconstruct(Fit()).warnings[0]


def test_a_fit_is_a_plain_value(engine, result):
    assert pickle.loads(pickle.dumps(result.fit)) == result.fit
    held = engine.find_aberrations("primary", rotation_deg=191, aberrations={"C10_nm": -5})
    assert (held.rotation_deg, held.aberrations["C10_nm"]) == (191, -5)
    assert engine.reconstruct(held).summary["given"]["aberrations"] == {"C10_nm": -5}
    defocused = dataclasses.replace(result.fit, aberrations={"C10_nm": 20})
    assert engine.reconstruct(defocused).phase.std() < 0.5 * result.phase.std()


def test_an_edited_fit_is_recorded_as_given_and_scored_afresh(engine, result):
    edited = dataclasses.replace(result.fit, aberrations={"C10_nm": 20})
    for fit in (edited, Fit({"C10_nm": 20}, result.fit.rotation_deg)):
        summary = engine.reconstruct(fit).summary
        assert summary["given"]["search"] == "none"
        assert summary["agreement"] < 0.1 * result.fit.agreement
        assert summary["trusted_order"] <= 1
        assert summary["warnings"]
        assert summary["given"]["aberrations"] == {"C10_nm": 20}
        assert summary["given"]["rotation_deg"] == result.fit.rotation_deg
    assert engine.reconstruct(pickle.loads(pickle.dumps(result.fit))).fit.trusted_order == 5


def test_save_replaces_results_but_never_data(small, result, tmp_path):
    with pytest.raises(ValueError, match="overwrite an input"):
        result.save(small.path)
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["counts"] = small.counts
    from_array = SSB(small.counts, 200, 25, 0.25).reconstruct(result.fit)
    with pytest.raises(ValueError, match="is an HDF5 file"):
        from_array.save(small.path)
    with pytest.raises(ValueError, match="will not be replaced"):
        from_array.save(tmp_path / "scan.h5")
    assert result.save(tmp_path / "r.h5") == from_array.save(tmp_path / "r.h5")


def test_overruling_the_scan_shape_is_reported(small):
    ssb = SSB(small.path, 200, 25, 0.25, scan_shape=(64, 56))
    assert "56 x 64" in ssb.reconstruct(Fit()).warnings[0]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda ssb, data: SSB(data, -200, 25, 0.25), ValueError),
        (lambda ssb, data: SSB(data, "200", 25, 0.25), TypeError),
        (lambda ssb, data: SSB(data, 200), ValueError),
        (lambda ssb, data: SSB(data[0, 0], 200, 25, 0.25), ValueError),
        (lambda ssb, data: SSB(data * 1j, 200, 25, 0.25), ValueError),
        (lambda ssb, data: SSB(data * 0, 200, 25, 0.25), ValueError),
        (lambda ssb, data: SSB(None, 200, 25, 0.25), ValueError),
        (lambda ssb, data: SSB("absent.h5", 200, 25, 0.25), ValueError),
        (lambda ssb, data: SSB(data, 200, 25, 0.25, device="cuda"), ValueError),
        (lambda ssb, data: SSB(data, 200, 25, 0.25, memory_bytes=1000), ValueError),
        (lambda ssb, data: assay.ssb.wavefront_error({}, {}, -1, 25), ValueError),
        (lambda ssb, data: ssb.find_aberrations("all"), ValueError),
        (lambda ssb, data: ssb.find_aberrations("none", tilt=True), ValueError),
        (lambda ssb, data: ssb.find_aberrations(aberrations={"defocus": 1}), ValueError),
        (lambda ssb, data: ssb.reconstruct({"C10_nm": 1}), TypeError),
        (lambda ssb, data: ssb.reconstruct(Fit({"C10_nm": "a"})), TypeError),
        (lambda ssb, data: ssb.reconstruct(Fit({"C10_nm": np.nan})), ValueError),
        (lambda ssb, data: ssb.reconstruct(Fit(), 0), ValueError),
        (lambda ssb, data: ssb.reconstruct(Fit(), "best"), ValueError),
        (lambda ssb, data: ssb.reconstruct(Fit(), 1.5), TypeError),
    ],
)
def test_bad_arguments(engine, small, call, error):
    with pytest.raises(error):
        call(engine, small.counts)


def test_numpy_scalars_are_numbers_too(small, result):
    ssb = SSB(small.path, np.int64(200), np.float32(25), np.float64(0.25), threads=np.int32(1))
    fit = dataclasses.replace(result.fit, transposed=np.True_)
    np.testing.assert_array_equal(ssb.reconstruct(fit, np.int64(1)).phase, result.phase)


def test_threads_may_share_one_scan(engine, result):
    with ThreadPoolExecutor(3) as pool:
        for each in pool.map(lambda _: engine.reconstruct(), range(3)):
            np.testing.assert_array_equal(each.phase, result.phase)


def test_a_long_call_releases_the_gil_and_answers_ctrl_c(small, result):
    slow = SSB(small.path, 200, 25, 0.25, device="reference")
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        slow.find_aberrations()
    np.testing.assert_allclose(slow.reconstruct(result.fit).phase, result.phase, atol=2e-5)


def test_parts_load_on_first_use():
    loaded = "print(*sorted(name for name in ('assay._io', 'assay._ssb') if name in sys.modules))"
    script = f"import sys, assay; {loaded}; assay.ssb; {loaded}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\nassay._ssb\n"
