"""Faults that users of other 4D-STEM tools have met, in the order of the list they came from."""

import shutil

import assay
import h5py
import hdf5plugin
import numpy as np
import oracle
import pytest
import weak_scenes as weak
import writers
from assay.ssb import SSB, load_result
from conftest import CALIBRATION, assert_refused, run_assay, run_json, simulate

RAMP = np.arange(120, dtype="u2").reshape(2, 3, 4, 5)
DM_AXES = [(0.1, "nm"), (0.1, "nm"), (2, "1/nm"), (2, "1/nm")]
THUMBNAIL = writers.dm_image(RAMP[0, 0])


def numbered(count, side=4):
    return np.broadcast_to(np.arange(1, count + 1, dtype="u2")[:, None, None], (count, side, side))


def numbers_of(path, scan_shape=None):
    counts = np.asarray(assay.io.load(path, scan_shape).counts)
    assert (counts == counts[..., :1, :1]).all()
    return counts[..., 0, 0].tolist()


def test_01_an_empad_scan_that_is_not_square(tmp_path):
    path = writers.empad(tmp_path / "a.xml", numbered(8, 128).reshape(2, 4, 128, 128))
    assert numbers_of(path) == [[1, 2, 3, 4], [5, 6, 7, 8]]


def test_02_empad_data_taken_in_search_mode(tmp_path):
    block = '<scan_parameters mode="{0}"><scan_resolution_x>{1}</scan_resolution_x>'
    block += "<scan_resolution_y>{1}</scan_resolution_y></scan_parameters>"
    modes = block.format("search", 2) + block.format("acquire", 4)
    path = writers.empad(tmp_path / "a.xml", numbered(4, 128).reshape(2, 2, 128, 128), modes)
    assert numbers_of(path) == [[1, 2], [3, 4]]


def test_03_an_empad_file_with_a_frame_missing(shared_data, tmp_path):
    path = shutil.copy(shared_data / "empad/map4x4.xml", tmp_path)
    writers.empad_raw(tmp_path / "scan_x4_y4.raw", numbered(15, 128))
    assert_refused(run_assay("info", path), "needs 16 frames", "holds 15")
    writers.empad_raw(tmp_path / "scan_x4_y4.raw", numbered(16, 128))
    assert run_json("info", path)["scan_step_A"] == pytest.approx(11415.856626)


def test_04_a_newer_empad_file_with_a_nan(shared_data, tmp_path):
    path = shutil.copy(shared_data / "empad/EMPAD_v1.2.2_x32_y64_size0.8.xml", tmp_path)
    disk = np.hypot(*(np.indices((128, 128)) - 60)) < 9
    frames = disk * np.random.default_rng(0).normal(50, 1, (2048, 1, 1)).astype("f4")
    frames[33, 60, 61] = np.nan
    writers.empad_raw(tmp_path / "scan_x32_y64.raw", frames)
    scan = assay.io.load(path)
    assert (scan.scan_shape, scan.voltage_kV) == ((64, 32), 300)
    assert scan.scan_step_A == pytest.approx(276.13115)
    assert "165.7" in scan.warnings[0]
    assert np.isnan(scan.counts[1, 1, 60, 61])
    result = SSB(path, semiangle_mrad=25, scan_step_A=0.25).reconstruct(assay.ssb.Fit())
    assert np.isfinite(result.phase).all()
    assert any("1 values were NaN" in text for text in result.warnings)
    (tmp_path / "scan_x32_y64.raw").unlink()


@pytest.mark.parametrize("hdr", [None, {"ScanX": 4, "ScanY": 4}])
@pytest.mark.parametrize(("count", "stride"), [(16, 4), (19, 5), (20, 5)])
def test_05_merlin_data_with_and_without_flyback(tmp_path, hdr, count, stride):
    path = writers.mib(tmp_path / "a.mib", numbered(count), hdr=hdr)
    expected = 1 + stride * np.arange(4)[:, None] + np.arange(4)
    assert numbers_of(path, None if hdr else (4, 4)) == expected.tolist()


def test_06_a_short_merlin_line(tmp_path):
    exposures = [time for length in (5, 4, 5, 5, 5) for time in [1e-3] * (length - 1) + [5e-3]]
    path = writers.mib(tmp_path / "a.mib", numbered(24), exposures)
    assert numbers_of(path) == [
        [1, 2, 3, 4],
        [6, 7, 8, 0],
        [10, 11, 12, 13],
        [15, 16, 17, 18],
        [20, 21, 22, 23],
    ]
    assert "first in row 1" in assay.io.load(path).warnings[1]


def test_07_jittery_exposures_and_spare_frames(tmp_path):
    exposures = 9e-4 + np.random.default_rng(0).uniform(-4e-6, 4e-6, 24)
    assert (
        assay.io.load(writers.mib(tmp_path / "a.mib", numbered(24), exposures)).scan_shape is None
    )
    exposures[6:22:5] *= 3
    path = writers.mib(tmp_path / "a.mib", numbered(24), exposures)
    assert numbers_of(path) == (3 + 5 * np.arange(4)[:, None] + np.arange(4)).tolist()


def test_08_a_pixel_triggered_merlin_scan(shared_data, tmp_path):
    shutil.unpack_archive(shared_data / "merlin/Merlin_navigation4x2_ROI.zip", tmp_path)
    assert run_json("info", tmp_path / "001_4x2_6bit.mib")["scan_shape"] == [2, 4]


def test_09_an_arina_scan_in_several_files(shared_data, tmp_path):
    with h5py.File(tmp_path / "a_master.h5", "w") as master:
        for number, frames in enumerate(np.split(numbered(12), [5, 10]), 1):
            with h5py.File(tmp_path / f"a_{number}.h5", "w") as file:
                file.create_dataset("d", data=frames, chunks=(1, 4, 4), **hdf5plugin.Bitshuffle())
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(f"a_{number}.h5", "d")
    assert numbers_of(tmp_path / "a_master.h5", (3, 4)) == np.arange(1, 13).reshape(3, 4).tolist()
    (master,) = (shared_data / "arina/missing-data-file").glob("*_master.h5")
    assert_refused(run_assay("info", master), "_data_000001.h5 is missing")


def test_10_hot_pixels():
    disk = 10 * (np.hypot(*(np.indices((32, 32)) - 15.5)) < 9)
    counts = np.random.default_rng(0).poisson(disk, (16, 16, 32, 32)).astype("u4")
    counts[..., 12, 14], counts[..., 3, 28] = 2**32 - 1, 5000
    ssb = SSB(counts, 200, 25, 0.25)
    assert ssb.calibration.bad_pixels == 2
    assert ssb.calibration.center_px == pytest.approx((15.5, 15.5), abs=0.1)
    assert ssb.mean_pattern.max() < 12


@pytest.mark.parametrize("transposed", [False, True])
def test_11_either_handedness_gives_the_same_picture(transposed):
    corner = [(16, column) for column in range(16, 40, 7)] + [(row, 16) for row in range(23, 56, 7)]
    shape = weak.atoms(np.array(corner), 64, 0.02)
    scan = weak.scan(shape, {"C10_nm": -5})
    result = SSB(scan.swapaxes(2, 3) if transposed else scan, *weak.CALIBRATION).reconstruct()
    assert result.fit.transposed == transposed
    assert np.corrcoef(result.phase.ravel(), shape.ravel())[0, 1] > 0.8


@pytest.mark.parametrize("units", [True, False])
@pytest.mark.parametrize("swapped", [True, False])
def test_12_both_orders_of_a_dm_file(tmp_path, swapped, units):
    order = [0, 1, 2, 3] if swapped else [2, 3, 0, 1]
    axes = [DM_AXES[i] for i in order] if units else None
    tags = {"Microscope Info": {"Voltage": 3e5}, "Meta Data": {"Data Order Swapped": int(swapped)}}
    image = writers.dm_image(RAMP.transpose(order), axes, tags)
    scan = assay.io.load(writers.dm4(tmp_path / "a.dm4", [THUMBNAIL, image]))
    np.testing.assert_array_equal(scan.counts, RAMP)
    assert (scan.voltage_kV, scan.scan_step_A) == (300, 1 if units else None)


@pytest.mark.parametrize("padding", [0, 2**31], ids=["13_among_other_images", "14_past_4_gb"])
def test_the_cube_of_a_dm_file(tmp_path, padding):
    images = [THUMBNAIL, writers.dm_image(RAMP[1, 1]), writers.dm_image(RAMP, DM_AXES)]
    path = writers.dm4(tmp_path / "a.dm4", images, padding)
    assert (path.stat().st_size > 2**32) == (padding > 0)
    np.testing.assert_array_equal(assay.io.load(path).counts, RAMP)


def test_15_frames_of_256_pixels_a_side(tmp_path):
    counts = np.random.default_rng(0).integers(0, 256, (4, 256, 256), "u1")
    scan = assay.io.load(writers.mib(tmp_path / "a.mib", counts), (2, 2))
    np.testing.assert_array_equal(scan.counts, counts.reshape(2, 2, 256, 256))


def test_16_prismatics_own_top_group(shared_data):
    path = shared_data / "simulated/Si100_4D.emd"
    cube = "/4DSTEM_simulation/data/datacubes/CBED_array_depth0001/datacube"
    assert_refused(run_assay("info", path), "holds 2 scans", cube)
    found = run_json("info", path, "--dataset", cube)
    assert (found["voltage_kV"], found["semiangle_mrad"], found["scan_step_A"]) == (100, 30, 0.5)
    assert found["detector_step_inv_A"] == pytest.approx(0.18416207)
    assert (found["format"], found["needed"]) == ("prismatic", [])


def test_17_empty_patterns(small, shared_data, tmp_path):
    counts = small.counts
    counts[7, 9] = 0
    result = SSB(counts, 200, 25, 0.25).reconstruct(method="icom")
    assert np.isfinite(result.phase).all()
    assert result.calibration.bad_frames == 1
    zeros = shared_data / "arina/test_00_master.h5"
    assert_refused(run_assay("ssb", zeros, *CALIBRATION, "-o", tmp_path / "r.h5"), "every count")


@pytest.mark.parametrize("transposed", [False, True])
def test_18_atoms_stay_positive_when_the_detector_is_turned(shared_data, transposed):
    counts = np.asarray(assay.io.load(shared_data / "simulated/ducky_clean.zip").counts)[
        ..., ::-1, ::-1
    ]
    result = SSB(counts.swapaxes(2, 3) if transposed else counts, 80, 18.8, 5).reconstruct()
    assert oracle.angle_between(result.fit.rotation_deg, 180) < 2
    assert result.fit.transposed == transposed
    with h5py.File(shared_data / "simulated/duck.h5") as file:
        assert oracle.phase_at_atoms(result.phase, result.pixel_size_A, file["atoms_A"][()]) > 0.5


def test_19_and_20_angles_are_in_degrees_and_survive_saving(small, tmp_path):
    fit = SSB(small.path, 200, 25, 0.25).reconstruct()
    fit.save(tmp_path / "r.h5")
    again = load_result(tmp_path / "r.h5").fit
    assert again == fit.fit
    assert again.rotation_deg == pytest.approx(360 - 169, abs=1)
    assert again.aberrations["phi12_deg"] == pytest.approx(30, abs=8)
    assert again.aberrations["C12_nm"] == pytest.approx(1.5, abs=0.4)


def test_21_integers_and_floats_give_the_same_phase(small):
    phases = [
        SSB(small.counts.astype(code), 200, 25, 0.25).reconstruct().phase for code in ("u2", "f4")
    ]
    np.testing.assert_array_equal(*phases)


def test_22_a_disk_off_the_detectors_centre(tmp_path):
    options = {"scan_shape": "40x40", "detector_shape": "32x32", "disk_radius": 9, "dose": 1e5}
    scan = simulate(tmp_path, aberrations={"C10_nm": -5}, center=(13.5, 17.25), **options)
    result = SSB(scan.path, 200, 25, 0.25).reconstruct()
    assert result.calibration.center_px == pytest.approx((13.5, 17.25), abs=0.05)
    assert oracle.wavefront_error(result.fit.aberrations, {"C10_nm": -5}) < 0.1
