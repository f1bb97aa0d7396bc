"""`assay ptycho` and assay.ptycho, on small scans."""

import json
import pickle
import re
import signal
import subprocess
from pathlib import Path

import h5py
import html5lib
import numpy as np
import oracle
import pytest
import tifffile
from assay import _jobs, _ptycho, ptycho
from assay._fields import declarations
from assay.ssb import SSB, Fit
from conftest import BUILD, ROOT, assert_refused, run_assay, run_json, simulate
from ptycho_sets import score

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

THREE_NUMBERS = (300, 21, 0.42)
CALIBRATION = ("--voltage", 300, "--semiangle", 21, "--scan-step", 0.42)
BEAM = {"voltage": 300, "semiangle": 21, "scan_step": 0.42, "dose": 20000}
DETECTOR = {"detector_shape": "34x38", "disk_radius": 10, "center": (16.3, 19.6)}
QUICK = ("--region", "0,16,0,16", "--slices", 5, "--modes", 1)


@pytest.fixture(scope="module")
def crystal(tmp_path_factory):
    """SSB alone takes the wrong branch of this one."""
    return simulate(
        tmp_path_factory.mktemp("crystal"),
        specimen="silicon",
        thickness=12,
        aberrations={"C10_nm": 6, "C12_nm": 1, "phi12_deg": 30},
        scan_shape="36x40",
        rotation=250,
        transpose="yes",
        tilt=(3, -2),
        detector_blur=0.6,
        **BEAM | DETECTOR,
    )


@pytest.fixture(scope="module")
def saved(crystal, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "result.h5"
    return path, run_json("ptycho", crystal.path, *CALIBRATION, "-o", path)


def arrays_of(path):
    with h5py.File(path) as file:
        names = ("phase", "slices", "amplitude", "probe", "positions", "misfit", "state")
        return {name: file[name][()] for name in names}


def assert_same(path, other):
    np.testing.assert_equal(arrays_of(path), arrays_of(other))


def assert_right(scan, result):
    truth = scan.truth
    assert result.transposed == truth["transposed"]
    assert oracle.angle_between(result.rotation_deg, truth["rotation_deg"]) < 1
    correlation, slope = score(scan, result.phase, result.pixel_size_A)
    assert correlation > 0.95
    assert slope == pytest.approx(1, abs=0.1)


def test_three_numbers_give_the_crystal(crystal, saved):
    path, found = saved
    truth = crystal.truth
    assert_right(crystal, ptycho.load_result(path))
    assert found["thickness_nm"] == pytest.approx(truth["thickness_nm"], abs=1)
    assert found["tilt_mrad"] == pytest.approx(truth["tilt_mrad"], abs=0.5)
    assert found["detector_blur_px"] == pytest.approx(0.6, abs=0.1)
    assert oracle.wavefront_error(found["aberrations"], truth["aberrations"], 300, 21) < 0.08
    assert found["misfit"] == pytest.approx(1, abs=0.15)
    assert (found["converged"], found["rotation_resolved"]) == (True, True)
    assert (found["warnings"], found["resolution_A"], found["backend"]) == ([], None, "cpu")


def test_the_files_agree_with_each_other(saved):
    path, found = saved
    arrays = arrays_of(path)
    phase, pixel = arrays["phase"], found["pixel_size_A"]
    assert np.multiply(phase.shape, pixel) == pytest.approx((36 * 0.42, 40 * 0.42), abs=0.3)
    np.testing.assert_allclose(arrays["slices"].sum(axis=0), phase, atol=1e-3)
    assert (len(arrays["slices"]), len(arrays["probe"])) == (found["slices"], found["modes"])
    assert (np.abs(arrays["probe"]) ** 2).sum() == pytest.approx(20000, rel=0.1)
    raster = 0.42 * np.indices((36, 40)).reshape(2, -1).T
    np.testing.assert_allclose(arrays["positions"], raster, atol=0.15)
    assert arrays["misfit"][-1] == pytest.approx(found["misfit"])
    np.testing.assert_array_equal(tifffile.imread(path.with_suffix(".tif")), phase)
    with tifffile.TiffFile(path.with_name("result_slices.tif")) as stack:
        np.testing.assert_array_equal([page.asarray() for page in stack.pages], arrays["slices"])
        assert stack.imagej_metadata["spacing"] == pytest.approx(found["slice_thickness_nm"])
    page = path.with_suffix(".html").read_text()
    html5lib.HTMLParser(strict=True).parse(page)
    assert page.count("<img") == 7 + found["slices"] + found["modes"]


def test_python_gives_what_the_command_gives(crystal, saved, tmp_path):
    result = ptycho.Ptychography(crystal.counts, *THREE_NUMBERS, threads=1).reconstruct()
    assert len(result.save(tmp_path / "r.h5")) == 4
    assert_same(tmp_path / "r.h5", saved[0])
    assert ptycho.load_result(saved[0]).summary == saved[1]
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.probe, result.probe)
    assert copy.report() == result.report()
    assert len(result.plot().axes) == 6


def test_ssb_settles_a_thick_crystals_rotation(crystal, tmp_path):
    found = run_json("ssb", crystal.path, *CALIBRATION, "-o", tmp_path / "r.h5")
    fit = SSB(crystal.counts, *THREE_NUMBERS).find_aberrations()
    assert (fit.rotation_deg, fit.rotation_resolved) == (found["rotation_deg"], True)
    assert fit.transposed
    assert oracle.angle_between(fit.rotation_deg, 250) < 3
    assert "rivals" in fit.seconds
    assert not [text for text in found["warnings"] if "Settle it" in text]


def test_a_memory_limit_gives_ssb_the_same_rotation_or_a_refusal(crystal, tmp_path):
    command = ("ssb", crystal.path, *CALIBRATION, "-o", tmp_path / "r.h5", "--threads", 8)
    free, tight = run_json(*command), run_json(*command, "--memory", "200M")
    assert (tight["aberrations"], tight["warnings"]) == (free["aberrations"], free["warnings"])
    assert_refused(run_assay(*command, "--memory", "110M"), "memory", "comparing the rotations")


def test_a_held_aberration_that_both_branches_share_leaves_the_rotation_open(crystal):
    held = {"C21_nm": 0, "C30_nm": 0}
    fit = SSB(crystal.counts, *THREE_NUMBERS).find_aberrations(aberrations=held)
    assert oracle.angle_between(fit.rotation_deg, 250) < 3


def test_ssb_spends_nothing_on_a_thin_specimen(small):
    assert "rivals" not in SSB(small.path, 200, 25, 0.25).find_aberrations().seconds


def test_ssb_keeps_its_fit_when_the_data_are_gone(crystal, tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        engine = SSB(file.create_dataset("counts", data=crystal.counts), *THREE_NUMBERS)
    assert engine.find_aberrations().trusted_order > 0


def test_a_time_limit_leaves_a_result_that_resumes_to_the_same_bits(crystal, saved, tmp_path):
    command = ("ptycho", crystal.path, *CALIBRATION, "-o", tmp_path / "r.h5", "--resume")
    stopped = run_json(*command, "--time-limit", 0)
    assert (stopped["finished"], stopped["converged"]) == (False, False)
    assert "--resume" in stopped["warnings"][-1]
    assert np.isfinite(ptycho.load_result(tmp_path / "r.h5").slices).all()
    assert run_json(*command, "--passes", 1, "--threads", 1)["passes"] == 1
    assert_refused(run_assay(*command, "--modes", 2), "modes", "cannot be resumed")
    assert_refused(run_assay(*command, "--region", "0,30,0,30"), "another scan")
    assert run_json(*command)["converged"]
    assert_same(tmp_path / "r.h5", saved[0])


def test_the_halves_resume_too(crystal):
    engine = ptycho.Ptychography(crystal.counts[:16, :16], *THREE_NUMBERS)
    options = {"passes": 1, "slices": 2, "modes": 1}
    result = engine.reconstruct(**options)
    whole = engine.reconstruct(resume=result, resolution=True, **options)
    for _ in range(1000):
        result = engine.reconstruct(resume=result, resolution=True, time_limit_s=0, **options)
        if result.finished:
            break
    np.testing.assert_equal(result.ring_correlation, whole.ring_correlation)


def test_its_own_fit_can_follow_one_that_was_given(crystal):
    counts, options = crystal.counts[:16, :16], {"passes": 1, "slices": 2, "modes": 1}
    engine = ptycho.Ptychography(counts, *THREE_NUMBERS)
    engine.reconstruct(SSB(counts, *THREE_NUMBERS).find_aberrations(), time_limit_s=0)
    fresh = ptycho.Ptychography(counts, *THREE_NUMBERS).reconstruct(**options)
    np.testing.assert_array_equal(engine.reconstruct(**options).slices, fresh.slices)


def test_a_series_refuses_bad_options_before_it_makes_its_folder(crystal, tmp_path):
    command = ("ptycho", crystal.path, *CALIBRATION, "-o", f"{tmp_path}/results/")
    assert_refused(run_assay(*command, "--window", 50), "window")
    assert not (tmp_path / "results").exists()


def test_ctrl_c_leaves_a_result_too(crystal, tmp_path):
    arguments = ["ptycho", crystal.path, *CALIBRATION, *QUICK, "-o", tmp_path / "r.h5"]
    command = [str(part) for part in (BUILD / "assay", *arguments, "--passes", 10000)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as run:
        line = next(line for line in run.stderr if line.startswith("pass "))
        run.send_signal(signal.SIGINT)
        run.communicate()
    assert re.fullmatch(r"pass \d+, misfit [\d.]+, about [\d.]+ \w+ left: +\d+%\n", line)
    assert run.returncode == -signal.SIGINT
    passes = ptycho.load_result(tmp_path / "r.h5").passes + 2
    run_json(*arguments, "--resume", "--passes", passes)
    run_json(*arguments[:-1], tmp_path / "whole.h5", "--passes", passes)
    assert_same(tmp_path / "r.h5", tmp_path / "whole.h5")


def test_ctrl_c_in_python_keeps_what_was_done(crystal):
    engine = ptycho.Ptychography(crystal.counts[:16, :16], *THREE_NUMBERS)
    first = engine.reconstruct(passes=1)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    try:
        with pytest.raises(KeyboardInterrupt):
            engine.reconstruct(resume=first, passes=10000)
    finally:
        signal.signal(signal.SIGALRM, before)
    passes = engine.interrupted.passes + 1
    resumed = engine.reconstruct(resume=engine.interrupted, passes=passes)
    np.testing.assert_array_equal(resumed.slices, engine.reconstruct(passes=passes).slices)


def test_patterns_that_memory_cannot_hold_are_read_again(crystal, tmp_path):
    np.save(tmp_path / "floats.npy", np.tile(crystal.counts + np.float32(0.25), (2, 2, 1, 1)))
    arguments = ["ptycho", tmp_path / "floats.npy", *CALIBRATION, "--threads", 1, "--passes", 1]
    arguments += ["--slices", 1, "--modes", 1, "--rotation", 250, "--transpose", "yes"]
    arguments += ["--window", 48, "--oversampling", 1]
    run_json(*arguments, "-o", tmp_path / "all.h5")
    run_json(*arguments, "-o", tmp_path / "some.h5", "--memory", "75M")
    assert_same(tmp_path / "all.h5", tmp_path / "some.h5")
    assert_refused(run_assay(*arguments, "-o", tmp_path / "none.h5", "--memory", "40M"), "memory")


def test_what_is_given_or_held_is_kept_and_recorded(crystal):
    engine = ptycho.Ptychography(crystal.counts[:20, :20], *THREE_NUMBERS)
    fit = Fit({"C10_nm": 6.5}, 250, True, tilt_mrad=(2, -1))
    given = {"window_px": 64, "oversampling": 1, "step": 0.3, "roughness_penalty": 0.01}
    given |= {"amplitude_penalty": 0.5, "depth_penalty": 2}
    held = "probe,positions,tilt,thickness"
    result = engine.reconstruct(fit, slices=7, thickness_nm=11, hold=held, passes=2, **given)
    assert (len(result.slices), result.modes, result.passes) == (7, 1, 2)
    assert (result.thickness_nm, result.rotation_deg) == pytest.approx((11, 250))
    assert result.aberrations == pytest.approx(
        dict.fromkeys(result.aberrations, 0) | {"C10_nm": 6.5}
    )
    assert result.tilt_mrad == pytest.approx((2, -1))
    raster = 0.42 * np.indices((20, 20)).reshape(2, -1).T
    np.testing.assert_allclose(result.positions, raster, atol=1e-5)
    assert {name: result.chosen[name] for name in given} == given
    assert given.items() <= result.summary["given"].items()
    assert engine.reconstruct(fit, modes=3, passes=1).modes == 3


def test_steps_that_diverge_are_taken_back(crystal):
    result = ptycho.Ptychography(crystal.counts, *THREE_NUMBERS).reconstruct(step=100)
    assert_right(crystal, result)


def test_a_faulty_detector_and_scan_are_modelled(tmp_path):
    faults = {"descan": (1.5, -1), "line_jitter": 0.08, "dark_offset": 20, "ellipticity": 0.06}
    faults |= {"drift": (0.2, -0.3)}
    scan = simulate(
        tmp_path,
        thickness=4,
        aberrations={"C10_nm": -7},
        scan_shape="36x36",
        **BEAM | DETECTOR | faults,
    )
    counts = scan.counts
    counts[..., 14, 17], counts[..., 3, 30], counts[5, 7] = 0, 4000, 0
    result = ptycho.Ptychography(counts, *THREE_NUMBERS).reconstruct()
    assert_right(scan, result)
    assert result.misfit < 1.5
    rows = (
        result.positions.reshape(36, 36, 2) - 0.42 * np.moveaxis(np.indices((36, 36)), 0, 2)
    ).mean(axis=1)
    true = scan.truth["row_shifts_A"] - np.outer(np.arange(36) / 36, faults["drift"])
    assert np.std(np.diff(rows - true, axis=0)) < 0.25 * np.std(np.diff(true, axis=0))


def test_a_wide_source_gets_more_modes(tmp_path):
    optics = {"aberrations": {"C10_nm": 3}, "source_size": 0.4}
    scan = simulate(tmp_path, thickness=8, scan_shape="30x30", **BEAM | DETECTOR | optics)
    result = ptycho.Ptychography(scan.path, *THREE_NUMBERS).reconstruct()
    assert result.modes > 1
    assert_right(scan, result)


def test_a_probe_wider_than_the_detector_samples(tmp_path):
    scan = simulate(
        tmp_path,
        specimen="mos2",
        aberrations={"C10_nm": -35},
        scan_shape="36x36",
        **BEAM | DETECTOR,
    )
    result = ptycho.Ptychography(scan.path, *THREE_NUMBERS).reconstruct()
    assert result.chosen["oversampling"] == 2
    assert_right(scan, result)


def test_a_monolayer_is_thin_and_resolved_beyond_twice_the_aperture(tmp_path):
    dose = 1e6 * 0.4**2
    beam = {"voltage": 80, "semiangle": 21, "scan_step": 0.4, "dose": dose, "disk_radius": 10}
    scan = simulate(
        tmp_path, specimen="mos2", aberrations={"C10_nm": -5}, scan_shape="48x48", **beam
    )
    result = ptycho.Ptychography(scan.path, 80, 21, 0.4).reconstruct(resolution=True)
    limit = 2 * 0.021 / oracle.wavelength(80)
    assert result.thickness_nm < 1.5
    assert 1 / result.resolution_A > 1.2 * limit
    truth = oracle.true_phase(scan, result, scan.truth["atom_blur_A"])
    (beyond,) = oracle.share_of_phase(
        result.phase, truth, result.pixel_size_A, [(1.05 * limit, 1.35 * limit)]
    )
    assert beyond == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("fault", ["shuffled", "step"])
def test_a_run_that_does_not_fit_says_so(crystal, fault):
    counts, step = crystal.counts[:24, :24], 0.42
    if fault == "shuffled":
        counts = (
            np.random.default_rng(1).permutation(counts.reshape(-1, 34, 38)).reshape(counts.shape)
        )
    else:
        step *= 1.4
    with pytest.warns(UserWarning, match="does not fit the data|fit a scan step of 0.4"):
        ptycho.Ptychography(counts, 300, 21, step).reconstruct(passes=3, slices=6)


def test_a_gold_particle_is_not_turned_over_and_its_hollow_columns_are_named(tmp_path):
    setup = {"voltage": 300, "semiangle": 22, "scan_step": 0.7, "dose": 20000, "disk_radius": 12}
    setup |= {"scan_shape": "48x48", "detector_shape": "40x40", "rotation": 40}
    scan = simulate(tmp_path, specimen="gold", diameter=2.5, aberrations={"C10_nm": -10}, **setup)
    assert (
        oracle.angle_between(SSB(scan.path, 300, 22, 0.7).find_aberrations().rotation_deg, 40) < 2
    )
    with pytest.warns(UserWarning, match="look hollow"):
        result = ptycho.Ptychography(scan.path, 300, 22, 0.7).reconstruct()
    assert oracle.angle_between(result.rotation_deg, 40) < 2


def test_a_thick_glass_is_found_to_be_thick(tmp_path):
    optics = {"aberrations": {"C10_nm": -5}, "scan_shape": "40x40"}
    scan = simulate(tmp_path, specimen="glass", thickness=12, **BEAM | DETECTOR | optics)
    fit = SSB(scan.path, *THREE_NUMBERS).find_aberrations(rotation_deg=0)
    result = ptycho.Ptychography(scan.path, *THREE_NUMBERS).reconstruct(fit)
    assert result.thickness_nm == pytest.approx(12, abs=2)
    assert score(scan, result.phase, result.pixel_size_A)[0] > 0.9


def test_a_faint_monolayer_gains_no_thickness_and_no_scale(small):
    result = ptycho.Ptychography(
        np.random.default_rng(1).binomial(small.counts, 0.1), 200, 25, 0.25
    ).reconstruct()
    assert (len(result.slices), result.scale_excess) == (1, 0)
    assert score(small, result.phase, result.pixel_size_A)[0] > 0.9


def test_the_forward_model_matches_abtem(tmp_path, peer_python):
    detector = {"detector_shape": "40x40", "disk_radius": 10, "center": (20, 20)}
    scan = simulate(
        tmp_path,
        specimen="graphene",
        thickness=8,
        tilt=(4, -3),
        aberrations={"C10_nm": 4},
        scan_shape="40x40",
        **BEAM | detector,
    )
    engine = ptycho.Ptychography(
        scan.path, *THREE_NUMBERS, center_px=(20, 20), detector_step_mrad=2.1
    )
    fit = Fit({"C10_nm": 4}, 0, False, tilt_mrad=(4, -3))
    result = engine.reconstruct(
        fit,
        hold="probe,positions,tilt,blur",
        background=False,
        window_px=64,
        amplitude_penalty=1000,
        slices=8,
    )
    assert result.calibration.ellipticity == 0
    result.save(tmp_path / "r.h5")
    script = Path(__file__).with_name("abtem_slices.py")
    subprocess.run([peer_python, script, tmp_path / "r.h5", tmp_path / "abtem.npy"], check=True)
    theirs = np.load(tmp_path / "abtem.npy")[44:84, 44:84]
    ours = result.modelled_pattern
    assert np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(ours - result.mean_pattern)


def test_a_series_skips_what_is_finished_and_continues_the_rest(crystal, tmp_path):
    scans = [tmp_path / "a.npy", tmp_path / "b.npy", tmp_path / "broken.npy"]
    np.save(scans[0], crystal.counts[:16, :16])
    np.save(scans[1], crystal.counts[16:32, :16])
    scans[2].write_bytes(b"no scan")
    folder = tmp_path / "results"
    done = run_assay("ptycho", *scans, *CALIBRATION, "-o", folder, "--time-limit", 0, "--json")
    assert done.returncode == 2
    assert [each.get("finished") for each in json.loads(done.stdout)["results"]] == [
        False,
        False,
        None,
    ]
    numbers = dict(zip(("voltage_kV", "semiangle_mrad", "scan_step_A"), THREE_NUMBERS, strict=True))
    first, second, broken = ptycho.series(scans, folder, workers=1, **numbers)
    assert (first.load().converged, second.skipped, broken.summary) == (True, False, None)
    again = run_json("ptycho", *scans[:2], *CALIBRATION, "-o", folder)["results"]
    assert [each["skipped"] for each in again] == [True, True]
    run_json("ptycho", scans[1], *CALIBRATION, "-o", tmp_path / "alone.h5")
    assert_same(folder / "b.h5", tmp_path / "alone.h5")


def test_each_engine_starts_from_the_others_result_and_never_replaces_it(crystal, saved, tmp_path):
    direct = tmp_path / "direct.h5"
    found = run_json("ssb", crystal.path, "--optics", saved[0], "-o", direct)
    assert found["rotation_deg"] == pytest.approx(saved[1]["rotation_deg"])
    again = run_json("ptycho", crystal.path, "--optics", direct, *QUICK, "-o", tmp_path / "r.h5")
    assert oracle.angle_between(again["rotation_deg"], 250) < 1
    assert_refused(run_assay("ptycho", crystal.path, *CALIBRATION, "-o", direct), "--force")
    assert_refused(run_assay("ssb", crystal.path, *CALIBRATION, "-o", saved[0]), "--force")
    with pytest.raises(ValueError, match="not a result of assay ptycho"):
        ptycho.load_result(direct)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--slices", 0), "number of slices"),
        (("--slices", "many"), "whole number"),
        (("--modes", 99), "number of modes"),
        (("--thickness", -3), "thickness"),
        (("--hold", "object"), "probe, positions, tilt"),
        (("--hold", "probe", "--modes", 2), "one mode"),
        (("--window", 50), "32, 48, 64"),
        (("--window", 32, "--oversampling", 2), "cannot hold the disk"),
        (("--device", "cuda"), "no CUDA backend"),
        (("--region", "0,5,0,5"), "at least 32"),
    ],
)
def test_bad_input_is_refused_with_its_cause(crystal, tmp_path, options, cause):
    assert_refused(
        run_assay("ptycho", crystal.path, *CALIBRATION, *options, "-o", tmp_path / "r.h5"), cause
    )
    assert list(tmp_path.iterdir()) == []


def test_every_option_and_field_is_documented():
    text = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("ptycho", "reference"))
    flags = set(re.findall(r"--[a-z-]+", run_assay("ptycho", "--help").stdout))
    assert {flag for flag in flags if f"`{flag}" not in text} == {"--help", "--output"}
    for kind in (_jobs.PtychoJob, _ptycho.Result):
        for name in declarations(kind):
            assert re.search(f"`/?{name}`", text), name
