"""Detectors' and other programs' files, binning, sums and lazy arrays."""

import json
import shutil
import zipfile

import assay
import dask.array as da
import h5py
import numpy as np
import pytest
import writers
import zarr
from assay.ssb import SSB, Fit
from conftest import CALIBRATION, assert_refused, run_assay, run_json, simulate

AXES = [(0.025, "nm"), (0.025, "nm"), (1, "pixels"), (1, "pixels")]


def ramp(*shape):
    return np.arange(np.prod(shape), dtype="u2").reshape(shape)


def assert_checksums(counts, known):
    values = np.asarray(counts).ravel()
    places = np.arange(1, values.size + 1, dtype="u8")
    if values.dtype.kind == "f":
        assert values.astype(float) @ places == pytest.approx(known["weighted_sum"], rel=1e-9)
    else:
        assert (values.astype("u8") * places).sum() == int(known["weighted_sum"])
    assert counts.shape[-2:] == tuple(known["shape"][-2:])
    assert counts.size == np.prod(known["shape"])


def test_every_public_file_reads_to_its_checksums(shared_data, tmp_path):
    checked = 0
    for entry in json.loads((shared_data / "manifest.json").read_text())["files"]:
        path, arrays = shared_data / entry["file"], entry.get("arrays", [])
        if entry["file"].startswith("merlin") and path.suffix == ".zip":
            zipfile.ZipFile(path).extractall(tmp_path)
        for known in arrays[:1] if entry["file"].startswith(("mrc", "mat73", "arina")) else arrays:
            dataset = known.get("dataset") if len(arrays) > 1 else None
            scan = assay.io.load(
                tmp_path / known["member"] if "member" in known else path, dataset=dataset
            )
            assert_checksums(scan.counts, known.get("file_order", known))
            if "member" in known:
                assert scan.scan_shape == ((2, 4) if "4x2" in known["member"] else None)
                assert scan.counts.dtype == known["file_order"]["dtype"]
            checked += 1
    assert checked == 45


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("emd/FPD_HDF5.hdf5", {"format": "emd", "scan_step_A": 54.825839, "voltage_kV": 200}),
        (
            "emd/real_py4dstem.h5",
            {"format": "py4dstem", "scan_step_A": 2.5, "detector_step_inv_A": 0.0125},
        ),
        (
            "emd/py4DSTEM_size2x3x4x5.h5",
            {"scan_step_A": 1.26796875, "detector_step_inv_A": 0.0442516},
        ),
        ("hspy/pixelated_stem_test.hdf5", {"format": "hyperspy", "scan_step_A": None}),
        ("mat73/testfile14.mat", {"format": "matlab"}),
        (
            "mrc/20241021_00405_movie.mrc",
            {"scan_step_A": 1, "row_step_A": 2, "detector_step_inv_A": 0.01},
        ),
        ("mrc/ROI_Random_Scan_movie.mrc", {"scan_step_A": None, "scan_shape": None}),
        ("simulated/ducky_clean.zip", {"scan_step_A": 5, "detector_step_inv_A": 0.025}),
    ],
)
def test_public_files_give_their_calibration(shared_data, name, expected):
    scan = assay.io.load(shared_data / name)
    for key, value in expected.items():
        numeric = isinstance(value, int | float)
        assert getattr(scan, key) == (pytest.approx(value, rel=1e-5) if numeric else value), key


def test_a_header_without_its_data_names_the_missing_file(shared_data):
    entries = json.loads((shared_data / "manifest.json").read_text())["files"]
    absent = {entry["file"]: entry["raw_file"] for entry in entries if "raw_file" in entry}
    for path in (shared_data / "merlin/hdr-only").iterdir():
        absent[f"merlin/hdr-only/{path.name}"] = f"{path.stem}.mib"
    assert len(absent) == 7
    for name, missing in absent.items():
        assert_refused(run_assay("info", shared_data / name), missing, "is missing")


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("dm/dmTest_3D_int16_64,65,66.dm4", "rosettasciio"),
        ("mrc/20241021_00405_movie.mrc", "rosettasciio"),
        ("simulated/ducky_clean.zip", "zarr"),
    ],
)
def test_the_command_says_how_to_open_pythons_formats(shared_data, name, package):
    assert_refused(run_assay("info", shared_data / name), "Python", package, "assay.ssb.SSB")


def test_one_scan_gives_the_same_bits_from_every_format(tmp_path):
    options = {"scan_shape": "20x24", "detector_shape": "128x128", "disk_radius": 9, "dose": 9000}
    scan = simulate(tmp_path, "a_master.h5", {"C10_nm": -4}, rotation=40, **options)
    counts = np.asarray(assay.io.load(scan.path).counts)
    np.save(tmp_path / "a.npy", counts)
    zarr.create_array(tmp_path / "a.zarr", data=counts, chunks=(3, 5, 64, 64))
    frames = counts.reshape(-1, 128, 128)
    five = [*AXES[:2], (1, ""), *AXES[2:]]
    files = [
        tmp_path / "a.npy",
        tmp_path / "a.zarr",
        writers.mib(tmp_path / "a.mib", frames, hdr={"ScanX": 24, "ScanY": 20}),
        writers.empad(tmp_path / "a.xml", counts),
        tmp_path / "scan_x24_y20.raw",
        writers.events(tmp_path / "events.h5", counts),
        writers.emd(tmp_path / "a.emd", counts, AXES),
        writers.emd(
            tmp_path / "fpd.h5",
            counts[:, :, None].astype(">u2"),
            five,
            first=1,
            chunks=(4, 4, 1, 16, 16),
        ),
        writers.hyperspy(tmp_path / "a.hspy", counts, AXES, 200, 25),
        writers.as_zarr(tmp_path / "a.hspy", tmp_path / "a.zspy"),
        writers.matlab(tmp_path / "a.mat", counts),
        writers.mrc(tmp_path / "a_movie.mrc", counts, (0.025, 0.025)),
        writers.dm4(
            tmp_path / "a.dm4",
            [
                writers.dm_image(ramp(2, 2)),
                writers.dm_image(counts, [*AXES[:2], (1, "1/nm"), (1, "1/nm")]),
            ],
        ),
    ]
    expected = SSB(scan.path, semiangle_mrad=25).reconstruct()
    assert expected.fit.trusted_order > 0
    with h5py.File(tmp_path / "a.emd") as file:
        for data in [*files, da.from_array(counts, (7, 5, 64, -1)), file["root/cube/data"]]:
            result = SSB(data, 200, 25, 0.25).reconstruct()
            assert result.fit.aberrations == expected.fit.aberrations, data
            np.testing.assert_array_equal(result.phase, expected.phase)
    found = run_json("ssb", tmp_path / "a.hspy", "-o", tmp_path / "r.h5")
    assert found["aberrations"] == expected.fit.aberrations
    assert SSB(tmp_path / "a.zspy").calibration == expected.calibration
    shutil.rmtree(tmp_path)
    tmp_path.mkdir()


def test_a_files_own_steps_stand_in_for_what_is_not_given(small, tmp_path):
    step = 25 / 11
    axes = [(0.5, "Å"), (25, "pm"), (step, "mrad"), (step, "mrad")]
    path = writers.emd(tmp_path / "a.emd", small.counts[::2], axes)
    assert run_json("info", path)["needed"] == ["--voltage"]
    found = run_json("ssb", path, "--voltage", 200, "-o", tmp_path / "r.h5")
    assert found["calibration"]["scan_matrix_A"] == [0.5, 0, 0, 0.25]
    assert found["calibration"]["semiangle_mrad"] == pytest.approx(25, rel=0.01)
    assert found["aberrations"]["C10_nm"] == pytest.approx(-5, abs=0.5)
    assert "detector step" in SSB(path, 200, 20).reconstruct(Fit()).warnings[0]


@pytest.mark.parametrize("depth", [6, 12, 24])
def test_raw_merlin_frames(tmp_path, depth):
    image = np.random.default_rng(0).integers(0, 2**depth, (3, 256))
    values = np.concatenate([image >> 12, image & 4095]) if depth == 24 else image
    group = 8 if depth == 6 else 4
    stored = values.reshape(-1, group)[:, ::-1].astype(f"u{8 // group}").reshape(3, -1)
    (tmp_path / "a.mib").write_bytes(writers.mib_frame(1, stored, 0, 1, code="R64", depth=depth))
    np.testing.assert_array_equal(assay.io.load(tmp_path / "a.mib").counts[0], image)


def test_a_merlin_acquisition_in_numbered_files(tmp_path):
    frames = ramp(48, 3, 5)
    for number in range(48):
        writers.mib(
            tmp_path / f"scan{number + 1}.mib", frames[number : number + 1], first=number + 1
        )
    (tmp_path / "._scan1.mib").write_text("not data")
    (tmp_path / "scan.hdr").write_text("HDR,\nFrames per Trigger (Number):\t8\nEnd")
    for name in ("scan.hdr", "scan1.mib"):
        np.testing.assert_array_equal(
            assay.io.load(tmp_path / name).counts, frames.reshape(6, 8, 3, 5)
        )
    (tmp_path / "scan20.mib").unlink()
    assert_refused(run_assay("info", tmp_path / "scan.hdr"), "missing before", "scan21.mib")
    for name in ("other1.mib", "other2.mib"):
        writers.mib(tmp_path / name, frames[:5])
    assert len(assay.io.load(tmp_path / "other1.mib").counts) == 5


def test_an_aborted_merlin_scan_keeps_its_whole_rows(tmp_path):
    path = writers.mib(tmp_path / "a.mib", ramp(11, 3, 5), hdr={"ScanX": 4, "ScanY": 4})
    path.write_bytes(path.read_bytes()[:-1])
    scan = assay.io.load(path)
    np.testing.assert_array_equal(scan.counts, ramp(2, 4, 3, 5))
    assert "cut off" in scan.warnings[0]
    assert "2 of the 10 frames" in scan.warnings[1]


def test_headers_that_claim_too_much_are_refused(tmp_path):
    frame = np.zeros((2, 2), "u1")
    for width, phrase in [(99999, "between 1 and 8192"), (8000, "cut off")]:
        (tmp_path / "a.mib").write_bytes(writers.mib_frame(1, frame, 0, 1, width=width))
        assert_refused(run_assay("info", tmp_path / "a.mib"), phrase)
    writers.empad(
        tmp_path / "a.xml", np.zeros((1, 1, 128, 128)), "<pix_x>99999</pix_x><pix_y>9</pix_y>"
    )
    assert_refused(run_assay("info", tmp_path / "a.xml"), "between 1 and 16384")
    writers.empad(tmp_path / "a.xml", np.zeros((1, 1, 128, 128)), " " * 2**20)
    assert_refused(run_assay("info", tmp_path / "a.xml"), "over 1 MB")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_events_read_as_stempy_reads_them(tmp_path, version):
    from stempy.io import SparseArray

    counts = np.random.default_rng(0).poisson(0.05, (3, 90, 8, 12)).clip(0, 1)
    path = writers.events(tmp_path / "a.h5", counts)
    with h5py.File(path, "a") as file:
        file.attrs["version"] = version
        if version < 3:
            sides = dict(file["electron_events/scan_positions"].attrs)
            del file["electron_events/scan_positions"]
            file["electron_events/scan_positions"] = np.tile(np.arange(270)[::-1], 2)
            file["electron_events/scan_positions"].attrs.update(sides)
    expected = SparseArray.from_hdf5(path).to_dense()
    np.testing.assert_array_equal(assay.io.load(path).counts, expected)
    binned = expected[..., :6, :].reshape(3, 90, 2, 3, 4, 3).sum((3, 5))
    np.testing.assert_array_equal(assay.io.load(path, bin=3).counts, binned)
    with h5py.File(path, "a") as file:
        file["electron_events/frames"][5] = np.array([96], "u4")
    with pytest.raises(ValueError, match="off the detector"):
        np.asarray(assay.io.load(path).counts)


def test_binning_equals_a_binned_scan(small, tmp_path):
    counts = np.pad(small.counts, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=99)
    binned = small.counts.reshape(56, 64, 16, 2, 18, 2).sum((3, 5))
    mask = np.zeros(counts.shape[2:], bool)
    mask[15, 19] = True
    expected = SSB(binned, 200, 25, 0.25, mask=mask[1::2, 1::2]).reconstruct()
    np.testing.assert_array_equal(
        SSB(counts, 200, 25, 0.25, bin=2, mask=mask).reconstruct().phase, expected.phase
    )
    counts[..., mask] = 65535
    np.save(tmp_path / "a.npy", counts)
    found = run_json("ssb", tmp_path / "a.npy", *CALIBRATION, "--bin", 2, "-o", tmp_path / "r.h5")
    assert (found["aberrations"], found["warnings"]) == (
        expected.fit.aberrations,
        expected.warnings,
    )
    with pytest.raises(ValueError, match="cannot be binned by 0"):
        SSB(counts, 200, 25, 0.25, bin=0)


def test_repeated_scans_are_summed(small, tmp_path):
    part = np.random.default_rng(0).binomial(small.counts, 0.5).astype("u1")
    paths = [tmp_path / "a.npy", tmp_path / "b.npy"]
    np.save(paths[0], part)
    np.save(paths[1], small.counts - part)
    np.testing.assert_array_equal(assay.io.load(paths).counts, small.counts)
    whole, summed = (
        run_json("ssb", *inputs, *CALIBRATION, "-o", tmp_path / "r.h5")
        for inputs in ([small.path], [*paths, "--sum"])
    )
    assert (summed["aberrations"], summed["source"]["summed"]) == (whole["aberrations"], 2)
    np.save(paths[1], part[1:])
    assert_refused(
        run_assay("ssb", *paths, "--sum", *CALIBRATION, "-o", tmp_path / "r.h5"), "b.npy differs"
    )


class Lazy:
    def __init__(self, values, fail_from=None):
        self.values, self.fail_from, self.largest = values, fail_from, 0
        self.shape, self.dtype = values.shape, values.dtype

    def __getitem__(self, index):
        if index[0].start == self.fail_from:
            raise OSError("the server went away")
        self.largest = max(self.largest, self.values[index].nbytes)
        return self.values[index]


def test_a_lazy_array_is_read_in_pieces_and_its_errors_come_through(small):
    stack = Lazy(small.counts.reshape(-1, 32, 36).astype(">f4"))
    lazily = SSB(stack, 200, 25, 0.25, scan_shape=(56, 64))
    assert lazily.calibration == SSB(small.counts, 200, 25, 0.25).calibration
    assert stack.largest < stack.values.nbytes / 3
    with pytest.raises(OSError, match="went away"):
        SSB(Lazy(small.counts, fail_from=30), 200, 25, 0.25)
