import json
import re
import resource
import signal
import subprocess
import time

import h5py
import numpy as np
import oracle
import pytest
import tifffile
from conftest import BUILD, CALIBRATION, assert_refused, run_assay, run_json, simulate
from PIL import Image


@pytest.fixture(scope="module")
def finished(small, tmp_path_factory):
    path = tmp_path_factory.mktemp("finished") / "result.h5"
    return path, run_json("ssb", small.path, *CALIBRATION, "--upsample", 3, "-o", path)


def test_json_has_the_promised_keys(small, finished):
    _, found = finished
    assert list(found["aberrations"]) == list(small.truth["aberrations"])
    assert found["rotation_deg"] == pytest.approx(191, abs=1)
    assert found["aberrations"]["phi12_deg"] == pytest.approx(30, abs=8)
    assert found["pixel_size_A"] == 0.25 / 3
    assert 0.5 < found["agreement"] <= 1
    assert {"read", "search", "image"} <= found["seconds"].keys()
    expected = {
        "transposed": True,
        "trusted_order": 5,
        "rotation_resolved": True,
        "tilt_mrad": [0, 0],
        "depth_spread_nm": 0,
        "upsampling_factor": 3,
        "backend": "cpu",
        "fallbacks": 0,
        "warnings": [],
    }
    assert {key: found[key] for key in expected} == expected


def test_result_file_is_enough_to_repeat_the_run(small, finished, tmp_path):
    path, found = finished
    with h5py.File(path) as result:
        assert result.attrs["format_version"] == 1
        assert dict(result["aberrations"].attrs) == found["aberrations"]
        np.testing.assert_allclose(result["mean_pattern"], small.counts.mean((0, 1)), rtol=1e-6)
        phase = result["phase"][()]
        calibration = result["calibration"].attrs
        arguments = [
            *(result["source"].attrs["path"], "--search", "none"),
            *("--voltage", calibration["voltage_kV"], "--semiangle", calibration["semiangle_mrad"]),
            *(
                "--scan-step",
                calibration["scan_step_A"],
                "--rotation",
                result.attrs["rotation_deg"],
            ),
            *("--upsample", result.attrs["upsampling_factor"]),
            *("--transpose", "yes" if result.attrs["transposed"] else "no"),
            *(
                f"--aberration={name}={value}"
                for name, value in result["aberrations"].attrs.items()
            ),
        ]
    assert (phase.dtype, phase.shape) == (np.float32, (168, 192))
    assert oracle.phase_at_atoms(phase, 0.25 / 3, small.atoms) > 1
    run_json("ssb", *arguments, "-o", tmp_path / "again.h5")
    with h5py.File(tmp_path / "again.h5") as again:
        # The absorption is measured again, with the optics held.
        np.testing.assert_allclose(again["phase"], phase, atol=0.005 * phase.max())


def test_tiff_is_the_phase_with_its_pixel_size(finished):
    path, _ = finished
    with tifffile.TiffFile(path.with_suffix(".tif")) as tiff, h5py.File(path) as result:
        np.testing.assert_array_equal(tiff.asarray(), result["phase"])
        assert tiff.imagej_metadata["unit"] == "nm"
        assert tiff.pages[0].resolution == pytest.approx((120, 120))


def test_png_shows_the_phase_over_a_true_scale_bar(finished):
    path, _ = finished
    picture = Image.open(path.with_suffix(".png"))
    with h5py.File(path) as result:
        phase = result["phase"][()]
    margin, height, width = 30, 1050, 1200
    shown = picture.crop((margin, margin, margin + width, margin + height)).resize(
        phase.shape[::-1]
    )
    assert np.corrcoef(np.ravel(shown), phase.ravel())[0, 1] > 0.99
    levels = np.asarray(picture)
    edges = np.flatnonzero(np.diff(levels[margin + height + 38]))
    assert edges[1] - edges[0] == 375  # half a nanometre, where 1200 pixels are 1.6
    colour_bar = levels[margin : margin + height, width + 2 * margin + 20]
    np.testing.assert_allclose(colour_bar, np.linspace(255, 0, height), atol=1)


def test_each_value_is_rounded_to_its_error(small, tmp_path):
    printed = run_assay("ssb", small.path, *CALIBRATION, "-o", tmp_path / "r.h5").stdout
    pairs = re.findall(r"(-?[\d.]+) ± ([\d.]+)", printed)
    assert len(pairs) > 5
    for value, error in pairs:
        assert len(value.partition(".")[2]) == len(error.partition(".")[2])
        assert int(error.replace(".", "").strip("0")) < 30
    dose = re.search(r"Dose +(\d+) counts/Å² on the detector, (\d+) a pattern", printed)
    assert [int(number) for number in dose.groups()] == pytest.approx(
        [20000 / 0.25**2, 20000], rel=0.02
    )


def test_help_starts_with_an_example_and_is_grouped():
    commands = re.findall(r"^  (\w+)  ", run_assay("--help").stdout.split("Subcommands:")[1], re.M)
    assert {"ssb", "live", "view", "export"} < set(commands)
    for command in (*commands, "msrm fit", "msrm predict"):
        assert run_assay(*command.split(), "--help").stdout.startswith(f"Example: assay {command} ")
    titles = re.findall(r"^([A-Z][a-z ]+):$", run_assay("ssb", "--help").stdout, re.M)
    assert titles[1:] == [
        "Input and output",
        "Calibration",
        "Selection and cleaning",
        "Optics",
        "Image",
        "Running",
    ]


def test_table_gives_the_defocus(small, tmp_path):
    held = ("--aberration", "C10_nm=-5", "--search", "primary")
    done = run_assay("ssb", small.path, *CALIBRATION, *held, "-o", tmp_path / "r.h5")
    assert "Defocus (-C10)  5.00 nm\nC10             -5.00 nm\n" in done.stdout


def test_no_signal_is_a_warning_and_not_an_error(tmp_path):
    scan = simulate(tmp_path, "v_master.h5", specimen="vacuum", scan_shape="24x24")
    done = run_assay("ssb", scan.path, "--semiangle", 25, "-o", tmp_path / "r.h5", "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["trusted_order"] == 0
    assert "warning: No signal" in done.stderr
    assert (tmp_path / "r.png").exists()


def test_info_says_what_is_still_needed(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((16, 4, 6), "f4"))
    needed = ["--voltage", "--semiangle", "--scan-step", "--scan-shape"]
    assert run_json("info", tmp_path / "a.npy")["needed"] == needed
    assert "16 of 4 x 6 float32" in run_assay("info", tmp_path / "a.npy").stdout
    found = run_json("info", simulate(tmp_path, "a_master.h5", scan_shape="2x3").path)
    assert (found["needed"], found["scan_shape"]) == (["--semiangle"], [2, 3])


def test_names_from_files_cannot_drive_the_terminal(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["\x1b[2J\n"] = np.zeros((2, 2, 2))
    assert "/\\x1b[2J\\x0a\n" in run_assay("info", tmp_path / "a.h5").stdout


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("--voltage 200000", "voltage"),
        ("--voltage nan", "voltage"),
        ("--voltage 200kV", "takes a number"),
        ("--semiangle 0.025", "semiangle"),
        ("--scan-step -1", "scan step"),
        ("--scan-step 0.002", "units"),
        ("--scan-shape 10x10", "needs 100 frames"),
        ("--scan-shape 64", "ROWSxCOLS"),
        ("--scan-shape 1x3584", "at least 2 x 2"),
        ("--detector-step 0.001", "detector step"),
        ("--center 100,3", "centre"),
        ("--rotation inf", "rotation"),
        ("--transpose maybe", "yes, no or auto"),
        ("--aberration C11_nm=1", "C11_nm"),
        ("--aberration C10_nm", "NAME=VALUE"),
        ("--aberration C10_nm=nan", "C10_nm"),
        ("--aberration C10_nm=1,C10_nm=2", "twice"),
        ("--search all", "search"),
        ("--method magic", "method"),
        ("--upsample 0", "at least 1"),
        ("--upsample 2.5", "whole number"),
        ("--upsample 1000", "limit"),
        ("--upsample 200 --memory 1G", "memory"),
        ("--memory 1M", "memory"),
        ("--memory lots", "size"),
        ("--threads -1", "thread"),
        ("--device cuda", "CUDA"),
        ("--dataset a", "no datasets"),
        ("--colour red", "--colour"),
    ],
)
def test_bad_arguments_are_refused(small, tmp_path, arguments, phrase):
    words = arguments.split()
    options = dict(zip(CALIBRATION[::2], CALIBRATION[1::2], strict=True))
    options |= dict(zip(words[::2], words[1::2], strict=True))
    flat = [part for option in options.items() for part in option]
    assert_refused(run_assay("ssb", small.path, *flat, "-o", tmp_path / "r.h5"), phrase)
    assert list(tmp_path.iterdir()) == []


def test_missing_calibration_is_named_all_at_once(small, tmp_path):
    done = run_assay("ssb", small.path, "-o", tmp_path / "r.h5")
    assert_refused(done, "the voltage, the semiangle or the scan step")


def test_bad_files_are_refused(small, tmp_path):
    (tmp_path / "empty.h5").touch()
    (tmp_path / "text.h5").write_text("not a scan")
    (tmp_path / "cut.npy").write_bytes(small.path.read_bytes()[:-1])
    np.save(tmp_path / "image.npy", np.ones((8, 8)))
    np.save(tmp_path / "stack.npy", np.ones((16, 8, 8)))
    np.save(tmp_path / "nan.npy", np.full((40, 40, 8, 8), np.nan))
    with h5py.File(tmp_path / "cut.h5", "w") as file:
        file["counts"] = small.counts[:4]
    (tmp_path / "cut.h5").write_bytes((tmp_path / "cut.h5").read_bytes()[:-100])
    for name, phrase in {
        "absent.h5": "does not exist",
        ".": "folder",
        "empty.h5": "is empty",
        "text.h5": "neither",
        "cut.npy": "cut off",
        "cut.h5": "cut off",
        "image.npy": "4 dimensions",
        "stack.npy": "scan shape",
        "nan.npy": "NaN",
    }.items():
        done = run_assay("ssb", tmp_path / name, *CALIBRATION, "-o", tmp_path / "r.h5")
        assert_refused(done, phrase)
    assert not list(tmp_path.glob("r*"))


def test_no_disk_leaves_a_picture_of_the_mean_pattern(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).poisson(5, (40, 40, 32, 32)))
    done = run_assay("ssb", tmp_path / "a.npy", *CALIBRATION, "-o", tmp_path / "r.h5")
    assert_refused(done, "No bright-field disk", "r_mean_pattern.png")
    assert Image.open(tmp_path / "r_mean_pattern.png").size == (512, 512)
    assert not (tmp_path / "r.h5").exists()


def test_no_input_is_overwritten(tmp_path):
    master = simulate(tmp_path, "a_master.h5", scan_shape="8x8").path
    (tmp_path / "link.h5").symlink_to(master)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name in ("a_master.h5", "a.h5", "a_data_000001.h5", "link.h5"):
        done = run_assay("ssb", master, "--semiangle", 25, "-o", tmp_path / name)
        assert_refused(done, "overwrite an input")
    data_file = (tmp_path / "a_data_000001.h5", *CALIBRATION, "--scan-shape", "8x8")
    assert_refused(run_assay("ssb", *data_file, "-o", master), "will not be replaced")
    assert_refused(run_assay("simulate", "-o", tmp_path / "link_master.h5"), "will not be replaced")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("output", ["missing/r.h5", ".", "/dev/null", "/proc/r.h5"])
def test_an_output_that_cannot_be_written(small, tmp_path, output):
    assert_refused(
        run_assay("ssb", small.path, *CALIBRATION, "-o", tmp_path / output), "Cannot write"
    )


def test_a_failed_write_keeps_the_earlier_result(small, tmp_path):
    (tmp_path / "r.h5").write_text("earlier")
    done = run_assay(
        *("ssb", small.path, *CALIBRATION, "-o", tmp_path / "r.h5", "--force"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert_refused(done, "Cannot write")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_scan_too_big_for_memory_is_refused_before_it_is_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (4096, 4096, 512, 512), "u2", chunks=(1, 1, 512, 512), fillvalue=1)
    for disk in [(), ("--center", "256,256", "--detector-step", 0.1)]:
        done = run_assay("ssb", tmp_path / "a.h5", *CALIBRATION, *disk, "-o", tmp_path / "r.h5")
        assert_refused(done, "Not enough memory")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_long_work_shows_progress_and_stops_cleanly(tmp_path, stop):
    slow = ["simulate", "-o", tmp_path / "a.npy", "--thickness", "20", "--scan-shape", "256x256"]
    with subprocess.Popen(
        [BUILD / "assay", *slow],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        assert job.stderr.readline().endswith("%\n")
        while not list(tmp_path.iterdir()):
            time.sleep(0.05)
        job.send_signal(stop)
        assert job.wait(60) == -stop
    assert list(tmp_path.iterdir()) == []
