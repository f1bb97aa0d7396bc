"""`assay export`, `Fit.to`, and the figures of Python's results."""

import dataclasses
import json
import pickle
import shutil
import subprocess
from pathlib import Path

import hyperspy.api as hs
import mrcfile
import numpy as np
import pytest
from assay import ptycho
from assay.ssb import SSB, Fit, load_result
from conftest import ROOT, assert_refused, run_assay, run_json, simulate
from scipy.ndimage import gaussian_laplace

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

THREE_NUMBERS = (200, 25, 0.3)
ABERRATIONS = {"C10_nm": -4, "C12_nm": 2, "phi12_deg": 25, "C21_nm": 70, "phi21_deg": 110}
TOOLS = ("ptyrad", "phaser", "py4dstem", "quantem", "abtem")


def export(result, to, path, *more):
    done = run_assay("export", result, "--to", to, "-o", path, *more)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Folders with a scan and its result: SSB's of a transposed and a plain scan, and a stack."""
    folders = [tmp_path_factory.mktemp(name) for name in ("transposed", "plain", "stack")]
    for folder, rotation, transposed in zip(folders, (37, 200), ("yes", "no"), strict=False):
        scan = simulate(
            folder,
            aberrations=ABERRATIONS,
            specimen="glass",
            scan_shape="36x44",
            scan_step=0.3,
            detector_shape="48x48",
            disk_radius=17,
            dose=1e5,
            rotation=rotation,
            transpose=transposed,
        )
        known = ("--voltage", 200, "--semiangle", 25, "--scan-step", 0.3)
        run_json("ssb", scan.path, *known, "-o", folder / "result.h5")
    scan = shutil.copy(folders[0] / "scan.npy", folders[2])
    ptycho.Ptychography(scan, *THREE_NUMBERS).reconstruct(slices=3, modes=1, passes=2).save(
        folders[2] / "result.h5"
    )
    return folders


def overlap(a, b):
    return abs(np.vdot(a, b)) / np.linalg.norm(a) / np.linalg.norm(b)


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


def in_ssbs_band(phase):
    """An iterative method also has the low frequencies, and wrongly after a few passes."""
    return gaussian_laplace(phase, 1.0)[5:-5, 5:-5]


def spectrum_at(probe, pixel_A, frequencies):
    rows, columns = (
        np.exp(-2j * np.pi * np.outer(frequencies[:, i], (np.arange(side) - side // 2) * pixel_A))
        for i, side in enumerate(probe.shape)
    )
    return np.einsum("ki,ij,kj->k", rows, probe, columns)


def compare_probes(made, probe, pixel_A):
    """The tool's axes are read off its own positions, so that nothing is assumed of them."""
    places = 0.3 * np.indices((36, 44)).reshape(2, -1).T
    to_tool = np.linalg.lstsq(np.c_[places, np.ones(len(places))], made["positions"])[0][:2].T
    np.testing.assert_allclose(to_tool.T @ to_tool, np.eye(2), atol=0.02)
    axis = np.fft.fftfreq(len(made["probe"]), float(made["pixel"]))
    frequencies = np.stack(np.meshgrid(axis, axis, indexing="ij"), -1).reshape(-1, 2)
    theirs = spectrum_at(made["probe"], float(made["pixel"]), frequencies)
    return overlap(theirs, spectrum_at(probe, pixel_A, frequencies @ to_tool))


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_makes_assays_probe_and_image(tool, cases, peer_python, other_peers):
    results = [load_result(folder / "result.h5") for folder in cases[:2]]
    stack = ptycho.load_result(cases[2] / "result.h5")
    for folder, result in zip(cases, [*results, stack], strict=True):
        export(folder / "result.h5", tool, folder)
        np.save(folder / "pixel.npy", result.to(tool).pixel_size_A[0])
    python = other_peers / "python" if tool == "py4dstem" else peer_python
    script = Path(__file__).with_name("export_peers.py")
    done = subprocess.run(
        [python, script, tool, *cases], capture_output=True, text=True, cwd=cases[0]
    )
    assert done.returncode == 0, done.stderr[-3000:]

    own = [(result.probe, result.fit.probe_pixel_size_A) for result in results] + [
        (stack.probe[0], stack.pixel_size_A)
    ]
    for folder, result, (probe, pixel_A) in zip(cases, [*results, results[0]], own, strict=True):
        made = np.load(folder / f"{tool}_made.npz")
        if tool == "quantem":
            wanted = SSB(folder / "scan.npy", *THREE_NUMBERS).reconstruct(
                result.fit, 1, method="obf"
            )
            assert correlation(made["phase"], wanted.phase) > 0.98
            continue
        assert compare_probes(made, probe, pixel_A) > 0.98
        (exported,) = np.load(folder / f"{tool}_probe.npy")
        assert (
            overlap(made["probe"], np.fft.fftshift(exported) if tool == "py4dstem" else exported)
            > 0.98
        )
        if tool in ("ptyrad", "phaser"):
            places = np.load(folder / f"{tool}_positions.npy") * (
                made["pixel"] if tool == "ptyrad" else 1
            )
            np.testing.assert_allclose(
                places, made["positions"] - made["positions"].mean(0), atol=0.1
            )
        if tool != "abtem":
            factor = result.upsampling_factor
            found, wanted = made["phase"].reshape(36, 44), result.phase[::factor, ::factor]
            assert correlation(in_ssbs_band(found), in_ssbs_band(wanted)) > 0.9


def test_python_gives_what_the_command_writes(cases, tmp_path):
    fit = pickle.loads(pickle.dumps(SSB(cases[0] / "scan.npy", *THREE_NUMBERS).find_aberrations()))
    for tool in TOOLS:
        export(cases[0] / "result.h5", tool.upper(), tmp_path)
        handover = fit.to(tool)
        assert handover == json.loads((tmp_path / f"{tool}.json").read_text())
        np.testing.assert_allclose(
            handover.probe, np.load(tmp_path / f"{tool}_probe.npy"), atol=1e-6
        )
        np.testing.assert_array_equal(
            handover.positions, np.load(tmp_path / f"{tool}_positions.npy")
        )
    assert fit.to("abtem")["C10"] == pytest.approx(-40, abs=1)
    assert dataclasses.replace(fit, aberrations={"C10_nm": 2}).to("abtem")["C10"] == 20
    with pytest.raises(ValueError, match="made by hand"):
        Fit({"C10_nm": 1}).to("abtem")


def test_a_binned_fit_is_handed_on_for_the_stored_detector(cases):
    whole, binned = (
        SSB(cases[1] / "scan.npy", *THREE_NUMBERS, bin=bin).find_aberrations().to("ptyrad")
        for bin in (1, 2)
    )
    assert (
        binned["init_params"]["meas_crop"]
        == whole["init_params"]["meas_crop"]
        == [None, None, [0, 48], [0, 48]]
    )
    assert overlap(whole.probe, binned.probe) > 0.98


def test_hyperspy_and_mrcfile_read_the_images(cases, tmp_path):
    result = SSB(cases[1] / "scan.npy", 200, 25, (0.3, 0.31)).reconstruct(upsampling_factor=2)
    stack = ptycho.load_result(cases[2] / "result.h5")
    for to in ("hspy", "mrc"):
        assert result.export(tmp_path / f"phase.{to}", to) == [tmp_path / f"phase.{to}"]
        for _ in range(2):
            export(cases[2] / "result.h5", to, tmp_path / f"stack.{to}", "--slices")
    pixel = stack.pixel_size_A
    for name, values, steps_A in (
        ("phase", result.phase, (0.155, 0.15)),
        ("stack", stack.slices, (pixel, pixel, 10 * stack.slice_thickness_nm)),
    ):
        signal = hs.load(tmp_path / f"{name}.hspy")
        assert isinstance(signal, hs.signals.Signal2D)
        np.testing.assert_array_equal(signal.data, values)
        assert [
            10 * signal.axes_manager[axis].scale for axis in "xyz"[: values.ndim]
        ] == pytest.approx(steps_A)
        assert signal.metadata.Signal.quantity == "Phase (rad)"
        assert mrcfile.validate(tmp_path / f"{name}.mrc")
        with mrcfile.open(tmp_path / f"{name}.mrc") as file:
            np.testing.assert_array_equal(file.data, values)
            assert file.voxel_size.item()[: values.ndim] == pytest.approx(steps_A)


def test_an_export_replaces_only_an_export(cases, tmp_path):
    result = cases[0] / "result.h5"
    for name in ("mine.mrc", "mine.hspy", "abtem.json"):
        (tmp_path / name).write_text("mine")
    for to, path in (("mrc", "mine.mrc"), ("hspy", "mine.hspy"), ("abtem", "")):
        assert_refused(run_assay("export", result, "--to", to, "-o", tmp_path / path), "--force")
    assert {path.read_text() for path in tmp_path.iterdir()} == {"mine"}
    assert_refused(run_assay("export", result, "--to", "tiff", "-o", tmp_path), "ptyrad", "mrc")
    assert_refused(run_assay("export", result, "--to", "mrc", "-o", tmp_path / "a.h5"), ".mrc")
    assert_refused(
        run_assay("export", result, "--to", "abtem", "-o", tmp_path / "a.json"), "folder"
    )
    assert_refused(
        run_assay("export", result, "--to", "mrc", "--slices", "-o", tmp_path / "a.mrc"), "slices"
    )


def test_a_released_result_is_exported(tmp_path):
    released = ROOT / "tests/python/released/6884c99/ssb.h5"
    export(released, "abtem", tmp_path)
    assert (
        json.loads((tmp_path / "abtem.json").read_text())["C10"]
        == 10 * load_result(released).fit.aberrations["C10_nm"]
    )


def test_a_hyperspy_signal_brings_its_calibration(small):
    signal = hs.signals.Signal2D(small.counts)
    for axis in signal.axes_manager.navigation_axes:
        axis.scale, axis.units = 0.025, "nm"
    signal.metadata.set_item("Acquisition_instrument.TEM.beam_energy", 200)
    signal.metadata.set_item("Acquisition_instrument.TEM.convergence_angle", 25)
    wanted = SSB(small.counts, 200, 25, 0.25).reconstruct()
    for given in (signal, signal.as_lazy()):
        found = SSB(given).reconstruct()
        np.testing.assert_array_equal(found.phase, wanted.phase)
        assert found.warnings == wanted.warnings
    assert ptycho.Ptychography(signal).calibration == wanted.calibration


def test_results_and_fits_plot_and_print_briefly(cases):
    pytest.importorskip("matplotlib").use("Agg")
    result = load_result(cases[0] / "result.h5")
    stack = ptycho.load_result(cases[2] / "result.h5")
    for thing, titles in ((result, 3), (result.fit, 2), (stack, 3)):
        assert len(repr(thing)) < 140
        assert len([axes for axes in thing.plot().axes if axes.get_title()]) == titles
    assert "transposed" in repr(result.fit)
    np.testing.assert_array_equal(result.plot().axes[0].images[0].get_array(), result.phase)
    assert np.linalg.norm(result.probe) == pytest.approx(1)
