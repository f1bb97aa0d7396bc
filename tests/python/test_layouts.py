"""Ordinary files in their less usual layouts, with their calibration."""

import os

import assay
import h5py
import numpy as np
import pytest
import writers
import zarr
from assay.ssb import SSB
from conftest import CALIBRATION, assert_refused, run_assay, run_json

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CUBE = np.arange(5 * 7 * 4 * 6, dtype="u2").reshape(5, 7, 4, 6)
STACK = CUBE.reshape(35, 4, 6)
AXES = [(0.03, "nm"), (0.04, "nm"), (0.5, "1/nm"), (0.5, "1/nm")]


@pytest.mark.parametrize("memory_bytes", [None, 8000])
@pytest.mark.parametrize("chunks", [None, (1, 1, 2, 3)])
@pytest.mark.parametrize(("top", "order"), [("root", (2, 3, 0, 1)), ("signals", (3, 2, 1, 0))])
def test_the_units_show_that_the_detector_comes_first(tmp_path, top, order, chunks, memory_bytes):
    axes = [AXES[i] for i in order]
    path = writers.emd(tmp_path / "a.emd", CUBE.transpose(order), axes, top, chunks=chunks)
    scan = assay.io.load(path, memory_bytes=memory_bytes)
    np.testing.assert_array_equal(scan.counts, CUBE)
    assert (scan.row_step_A, scan.scan_step_A) == pytest.approx((0.3, 0.4))
    assert scan.detector_step_inv_A == pytest.approx(0.05)
    assert "swapped" in scan.warnings[0]


def test_the_data_show_that_the_detector_comes_first(small, tmp_path):
    expected, swapped = (
        SSB(small.counts, 200, 25, 0.25).reconstruct(),
        small.counts.transpose(2, 3, 0, 1),
    )
    np.save(tmp_path / "a.npy", np.ascontiguousarray(swapped))
    for data in (swapped, tmp_path / "a.npy", writers.matlab(tmp_path / "a.mat", small.counts.T)):
        result = SSB(data, 200, 25, 0.25).reconstruct()
        np.testing.assert_array_equal(result.phase, expected.phase)
        assert "The data show" in result.warnings[0]
        assert result.summary["source"]["detector_shape"] == [32, 36]


def test_a_round_hole_is_not_taken_for_the_disk_nor_the_disk_for_a_hole(small):
    hole = np.hypot(*(np.indices((56, 64)) - 28)) < 15
    for outside in (0.02, 0.75):
        counts = small.counts * np.where(hole, 1, outside).astype("f4")[..., None, None]
        assert SSB(counts, 200, 25, 0.25).calibration.scan_shape == (56, 64)
    assert SSB(counts.transpose(2, 3, 0, 1), 200, 25, 0.25).calibration.scan_shape == (56, 64)


@pytest.mark.parametrize("long", [[], [0], [1], [0, 1]])
@pytest.mark.parametrize(("spare", "skipped", "cut"), [(2, 0, 0), (3, 4, 0), (6, 1, 6)])
def test_any_number_of_spare_frames_in_a_merlin_line(tmp_path, spare, skipped, cut, long):
    stored = np.zeros((5, 7 + spare, 4, 6), "u2")
    stored[:, :7] = CUBE
    exposures = np.full(stored.shape[:2], 1e-3)
    exposures[:, [7 + i for i in long]] = 5e-3
    count = skipped + exposures.size - cut
    frames = np.concatenate([STACK[:skipped], stored.reshape(-1, 4, 6)])[:count]
    exposures = np.r_[[1e-3] * skipped, exposures.ravel()][:count]
    for name, hdr, shape in (("a", {"ScanX": 7, "ScanY": 5}, None), ("b", None, (5, 7))):
        path = writers.mib(tmp_path / f"{name}.mib", frames, exposures, hdr)
        np.testing.assert_array_equal(assay.io.load(path, shape, skip_frames=skipped).counts, CUBE)


def test_a_shape_that_is_far_too_small_does_not_pass_for_spare_frames(tmp_path):
    path = writers.mib(tmp_path / "a.mib", STACK[:16])
    assert_refused(
        run_assay("info", path, "--scan-shape", "2x2"), "needs 4 frames", "--skip-frames"
    )


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("channels", [0, 1, 2])
def test_every_layout_of_a_dectris(tmp_path, channels, apart):
    path = writers.dectris(tmp_path / "a_master.h5", STACK, channels=channels, apart=apart)
    scan = assay.io.load(path, (5, 7))
    np.testing.assert_array_equal(scan.counts, CUBE)
    assert (scan.format, scan.voltage_kV, scan.flagged_pixels) == ("arina", 200, ((0, 1),))
    assert len(scan.warnings) == (channels == 2)
    np.testing.assert_array_equal(assay.io.load(path, (4, 7), skip_frames=7).counts, CUBE[1:])


@pytest.mark.parametrize("chunks", [(1, 1, 4, 6), (2, 7, 4, 6)])
def test_lzf_after_scale_offset(tmp_path, chunks):
    for counts in (CUBE, 900 * (CUBE % 24 == 3).astype("u2")):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.create_dataset("a", data=counts, chunks=chunks, compression="lzf", scaleoffset=0)
        with assay.io.load(tmp_path / "a.h5") as scan:
            np.testing.assert_array_equal(scan.counts, counts)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_files(tmp_path, save):
    path = tmp_path / "a.npz"
    for counts in (CUBE.astype(">f4"), np.asfortranarray(CUBE)):
        save(path, step=0.3, probes=STACK[:2], scan=counts)
        np.testing.assert_array_equal(assay.io.load(path).counts, CUBE)
    np.testing.assert_array_equal(assay.io.load(path, dataset="probes").counts, STACK[:2])
    save(path, one=CUBE, two=CUBE[:2])
    assert_refused(run_assay("info", path), "--dataset: one, two")
    path.write_bytes(path.read_bytes()[:-200])
    assert_refused(run_assay("info", path), "cut off or damaged")


def test_plain_frames(small, tmp_path):
    path, layout = tmp_path / "a.raw", ("--detector-shape", "32x36", "--element-type", ">u2")
    small.counts.astype(">u2").tofile(path)
    scan = assay.io.load(path, (56, 64), detector_shape=(32, 36), element_type=">u2")
    np.testing.assert_array_equal(scan.counts, small.counts)
    job = ("ssb", path, *CALIBRATION, "--scan-shape", "56x64", "-o", tmp_path / "r.h5")
    assert_refused(run_assay(*job), "--detector-shape and --element-type")
    assert_refused(
        run_assay(*job, "--detector-shape", "31x36", "--dtype", "uint16"), "whole number"
    )
    fit = SSB(
        path, 200, 25, 0.25, scan_shape=(56, 64), detector_shape=(32, 36), element_type=">u2"
    ).find_aberrations()
    assert run_json(*job, *layout)["aberrations"] == fit.aberrations


def test_an_empad_file_without_footers_is_named(tmp_path):
    disk = np.hypot(*(np.indices((128, 128)) - 60)) < 20
    frames = np.random.default_rng(0).poisson(50 * disk, (65, 128, 128)).astype("f4")
    for name, count in (("a.raw", 65), ("b.raw", 64), ("scan_x13_y5.raw", 65)):
        frames[:count].tofile(tmp_path / name)
        assert_refused(run_assay("info", tmp_path / name), "EMPAD-G2", "--detector-shape")
    writers.empad_raw(tmp_path / "a.raw", frames[:64])
    np.testing.assert_array_equal(assay.io.load(tmp_path / "a.raw").counts, frames[:64])


@pytest.mark.parametrize(
    ("unit", "per_angstrom"),
    [
        *((unit, 1) for unit in (r"$\AA^{-1}$", "k_A^-1", "Å⁻¹", "1 / angstrom", "inv. Ångström")),
        *((unit, 10) for unit in ("k_nm^-1", "nm$^{-1}$", "nanometer ** -1", "[1_/_n_m]", "/nm")),
    ],
)
def test_any_spelling_of_a_unit(tmp_path, unit, per_angstrom):
    axes = [(4e-5, "Microns"), (40, "picometres"), *[(0.05 * per_angstrom, unit)] * 2]
    scan = assay.io.load(writers.emd(tmp_path / "a.emd", CUBE, axes))
    assert (scan.scan_step_A, scan.detector_step_inv_A) == pytest.approx((0.4, 0.05))
    assert (scan.row_step_A, scan.warnings) == (None, ())


def test_a_unit_that_is_not_understood_draws_a_warning(tmp_path):
    path = writers.emd(tmp_path / "a.emd", CUBE, [(1, "pixels")] * 2 + [(2, "q_nm^-1")] * 2)
    with pytest.warns(UserWarning, match="'q_nm\\^-1' is not understood") as said:
        assert assay.io.load(path).detector_step_inv_A is None
    assert len(said) == 1
    refusal = run_assay("ssb", path, "--voltage", 200, "-o", tmp_path / "r.h5")
    assert_refused(refusal, "--semiangle, --scan-step", "not understood")


@pytest.mark.parametrize("place", ["root/metadatabundle/calibration", "root/cube/calibration"])
def test_py4dstems_calibration(tmp_path, place):
    with h5py.File(writers.emd(tmp_path / "a.h5", CUBE, AXES), "a") as file:
        steps = {"R_pixel_size": 1, "R_pixel_units": "pixels", "Q_pixel_size": 0.8}
        file.create_group(place).update(steps, Q_pixel_units="mrad", convergence_semiangle_mrad=21)
    scan = assay.io.load(tmp_path / "a.h5")
    assert (scan.scan_step_A, scan.detector_step_mrad, scan.semiangle_mrad) == (0.4, 0.8, 21)


@pytest.mark.parametrize("centred", [True, False])
def test_abtems_zarr(tmp_path, centred):
    root = zarr.open_group(tmp_path / "a.zarr", mode="w")
    root.create_array("array0", data=CUBE if centred else np.fft.ifftshift(CUBE, (2, 3)))
    axes = [{"units": "Å", "sampling": 0.4}] * 2
    axes += [{"units": "1/Å", "sampling": 0.05, "fftshift": centred}] * 2
    notes = {"energy": 8e4, "semiangle_cutoff": 25}
    root.attrs["metadata0"] = notes | {"axes": {f"axis_{i}": x for i, x in enumerate(axes)}}
    scan = assay.io.load(tmp_path / "a.zarr")
    np.testing.assert_array_equal(scan.counts, CUBE)
    found = scan.voltage_kV, scan.semiangle_mrad, scan.scan_step_A, scan.detector_step_inv_A
    assert found == (80, 25, 0.4, 0.05)


def test_a_scan_is_not_passed_over_for_a_smaller_dataset(tmp_path):
    for scan in (np.concatenate([STACK] * 2), CUBE + 1j, h5py.ExternalLink("gone.h5", "a")):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file["preview"], file["scan"] = CUBE[:2], scan
        cause = "gone.h5" if isinstance(scan, h5py.ExternalLink) else "/scan"
        assert_refused(run_assay("info", tmp_path / "a.h5"), cause, "/preview", "--dataset")


def test_a_file_that_is_too_new_is_read_or_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        file.create_dataset("scan", data=CUBE, compression="gzip")
        file["preview"] = STACK[:2]
    done = run_assay("info", tmp_path / "a.h5")
    assert "/scan" in done.stdout or "scan in" in done.stderr.partition("too new")[0]


def test_a_doubtful_step_is_asked_for_and_a_recorded_one_is_never_overruled(small, tmp_path):
    def record(name, step_nm, calibrated):
        path = writers.dectris(tmp_path / f"{name}_master.h5", small.counts.reshape(-1, 32, 36))
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            notes = {"NumPixelsY": 56, "NumPixelsX": 64, "Pixel Size": step_nm}
            file.create_group("STEM Metadata").attrs.update(notes, IsPixelSizeCalibrated=calibrated)
        return "ssb", path, "--semiangle", 25, "-o"

    first, other = tmp_path / "first.h5", tmp_path / "other.h5"
    doubtful = record("a", 0.03, 0)
    assert_refused(run_assay(*doubtful, first), "--scan-step", "not calibrated")
    assert run_json("info", doubtful[1])["needed"] == ["--semiangle", "--scan-step"]
    assert run_json(*doubtful, first, "--scan-step", 0.25)["warnings"] == []
    reuse = other, "--optics", first
    assert run_json(*doubtful, *reuse)["calibration"]["scan_step_A"] == 0.25
    assert run_json(*record("b", 0.03, 1), *reuse)["calibration"]["scan_step_A"] == 0.3
    assert_refused(run_assay(*record("c", 0.06, 0), *reuse), "--scan-step")


def test_a_series_tells_scans_apart_whose_name_size_and_time_agree(small, tmp_path):
    def run(counts):
        np.save(tmp_path / "a.npy", counts)
        os.utime(tmp_path / "a.npy", (1e9, 1e9))
        job = "ssb", tmp_path / "a.npy", *CALIBRATION, "-o", f"{tmp_path}/out/"
        return run_json(*job)["results"][0]["skipped"]

    assert [run(x) for x in (small.counts, small.counts, small.counts[::-1])] == [
        False,
        True,
        False,
    ]


def test_a_pipe_is_refused_and_not_waited_for(small, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    job = "ssb", small.path, *CALIBRATION, "-o", tmp_path / "r.h5"
    for arguments in (
        *((*job, option, pipe) for option in ("--mask", "--vacuum-probe", "--optics")),
        ("info", pipe),
        ("verify", pipe),
        ("msrm", "fit", pipe, "-o", tmp_path / "m.h5"),
        ("msrm", "predict", pipe, pipe, "-o", tmp_path),
    ):
        assert_refused(run_assay(*arguments), "pipe")
