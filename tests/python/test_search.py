"""Tilt and depth, the broad search, error bars, and the controls of the search."""

import dataclasses
import json
import subprocess

import h5py
import numpy as np
import oracle
import pytest
import weak_scenes as weak
from assay.ssb import SSB
from conftest import BUILD, CALIBRATION, assert_refused, run_assay, run_json, simulate

OPTICS = {"C10_nm": -6, "C12_nm": 1.5, "phi12_deg": 20, "C21_nm": 40, "phi21_deg": 50}
SMALL = {"scan_shape": "48x48", "detector_shape": "40x40", "dose": 3e4, "rotation": 133}


@pytest.fixture(scope="module")
def tilted():
    scan = weak.scan(weak.crystal(64, 0.1), OPTICS, depth_nm=10, tilt_mrad=(8, -6))
    return weak.counted(scan, 2e4)


@pytest.fixture(scope="module")
def engine(small):
    return SSB(small.path, 200, 25, 0.25)


@pytest.mark.parametrize(("turns", "search"), [(0, "standard"), (1, "standard"), (2, "broad")])
def test_tilt_and_depth_of_a_weak_crystal(tilted, turns, search):
    ssb = SSB(np.rot90(tilted, -turns, (2, 3)), *weak.CALIBRATION)
    fit = ssb.find_aberrations(search, tilt=True, trials=60)
    assert fit.tilt_mrad == pytest.approx((8, -6), abs=1)
    assert fit.depth_spread_nm == pytest.approx(10, rel=0.25)
    assert oracle.wavefront_error(fit.aberrations, OPTICS) <= 0.05
    assert 0 < fit.errors["tilt_row_mrad"] < 1
    assert fit.agreement > ssb.find_aberrations(tilt=False).agreement


def test_the_tilt_is_used_in_the_image_and_saved(tilted, tmp_path):
    np.save(tmp_path / "scan.npy", tilted)
    options = ("--tilt", "--method", "phase", "--damping", 0.01, "-o", tmp_path / "r.h5")
    found = run_json("ssb", tmp_path / "scan.npy", *CALIBRATION, *options)
    ssb = SSB(tilted, *weak.CALIBRATION)
    fit, truth = ssb.find_aberrations(tilt=True), weak.crystal(64, 0.1)
    thick, thin = (
        ssb.reconstruct(each, method="phase", damping=0.01).phase
        for each in (fit, dataclasses.replace(fit, depth_spread_nm=0))
    )
    assert np.std(thick - truth) < 0.7 * np.std(thin - truth)
    with h5py.File(tmp_path / "r.h5") as result:
        np.testing.assert_allclose(result["phase"], thick, atol=1e-4)
        assert list(result.attrs["tilt_mrad"]) == found["tilt_mrad"]
        assert dict(result["errors"].attrs) == found["errors"]


@pytest.mark.long
def test_tilt_and_depth_of_graphite(tmp_path):
    options = {"specimen": "graphene", "thickness": 10, "tilt": (8, -6)}
    scan = simulate(tmp_path, aberrations=OPTICS, **SMALL | {"scan_shape": "64x64"} | options)
    fit = SSB(scan.path, 200, 25, 0.25).find_aberrations(tilt=True)
    assert fit.tilt_mrad == pytest.approx((8, -6), abs=1)
    assert fit.depth_spread_nm == pytest.approx(10, rel=0.25)
    assert fit.aberrations["C10_nm"] == pytest.approx(-6, abs=1)


@pytest.mark.long
def test_a_thick_strong_crystal_is_not_trusted(tmp_path):
    scan = simulate(tmp_path, aberrations=OPTICS, thickness=20, **SMALL)
    ssb = SSB(scan.path, 200, 25, 0.25)
    for tilt in (False, True):
        fit = ssb.find_aberrations(tilt=tilt)
        assert fit.trusted_order <= 1 or oracle.wavefront_error(fit.aberrations, OPTICS) <= 0.3


def test_a_thin_specimen_has_no_tilt(engine):
    fit = engine.find_aberrations(tilt=True)
    assert (fit.tilt_mrad, fit.depth_spread_nm) == ((0, 0), 0)
    assert "no depth" in fit.warnings[0]
    assert oracle.wavefront_error(fit.aberrations, engine.find_aberrations().aberrations) < 0.01


@pytest.mark.long
def test_weak_glass_at_1000_electrons_a_square_angstrom():
    optics = {"C10_nm": -8, "C12_nm": 1, "phi12_deg": 35}
    scan = weak.scan(weak.glass(128, 0.04), optics, binned=2)
    good = 0
    for seed in range(10):
        counts = weak.counted(scan, 1000 * weak.STEP_A**2, seed)
        fit = SSB(counts, *weak.CALIBRATION).find_aberrations()
        defocus = fit.aberrations["C10_nm"]
        print(f"z = {fit.signal_z:.1f}, C10 = {defocus:.2f} nm, resolved: {fit.rotation_resolved}")
        assert defocus < 0 or not fit.rotation_resolved
        good += fit.trusted_order >= 1 and abs(abs(defocus) - 8) <= 2
    assert good >= 9


@pytest.mark.parametrize("draws", [15, pytest.param(200, marks=pytest.mark.long)])
def test_the_intervals_cover_the_truth(draws):
    optics = {"C10_nm": -6}
    for n, m in oracle.TERMS[1:]:
        optics[f"C{n}{m}_nm"] = 1.5 * oracle.nm_per_edge_radian(n)
        if m:
            optics[f"phi{n}{m}_deg"] = (37.0 * n - 100) / m
    scan, covered = weak.scan(weak.crystal(64, 0.1), optics), []
    for seed in range(draws):
        fit = SSB(weak.counted(scan, 500, seed), *weak.CALIBRATION).find_aberrations()
        for name, value in fit.aberrations.items():
            off = abs(value - optics[name])
            if name.startswith("phi"):
                off = min(off, 360 / int(name[4]) - off)
            covered.append(off <= 1.96 * fit.errors[name])
    print(f"coverage {np.mean(covered):.3f}")
    assert 0.90 <= np.mean(covered) <= 0.99


def test_only_fitted_values_have_errors(engine):
    fit = engine.find_aberrations("primary", rotation_deg=191, aberrations={"phi12_deg": 30})
    assert set(fit.errors) == {"C10_nm", "C12_nm", "amplitude_contrast"}
    assert engine.find_aberrations("none").errors == {}


@pytest.mark.parametrize("seed", [17, 42, 87])
def test_the_densities_are_optunas(seed):
    optuna = pytest.importorskip("optuna", reason="it is among the development tools")
    from optuna.samplers._tpe.sampler import _split_trials

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(
        lambda trial: np.cos(9 * trial.suggest_float("x", 0, 1)) + trial.suggest_float("y", 0, 1),
        n_trials=400,
    )
    points = np.linspace(0, 1, 37)
    for count in (10, 11, 28, 29, 30, 70, 251, 400):
        trials = study.trials[:count]
        groups = _split_trials(study, trials, sampler._gamma(count), False)
        for name, kind in trials[0].distributions.items():
            expected = [
                sampler._build_parzen_estimator(study, {name: kind}, group, False).log_pdf(
                    {name: points}
                )
                for group in groups
            ]
            history, scores = [t.params[name] for t in trials], [t.value for t in trials]
            given = json.dumps({"history": history, "scores": scores, "points": points.tolist()})
            program = BUILD / "tests/cpp/assay_tpe_densities"
            ours = json.loads(subprocess.check_output([program], input=given, text=True))
            np.testing.assert_allclose(ours, np.concatenate(expected), rtol=0, atol=1e-12)


def test_the_broad_search_is_never_worse_and_repeats(engine):
    standard = engine.find_aberrations()
    broad, again, other = (engine.find_aberrations("broad", trials=50, seed=s) for s in (1, 1, 2))
    assert broad.agreement >= standard.agreement
    assert broad == again
    assert broad.trials["C10_nm"] != other.trials["C10_nm"]
    assert broad.trials["agreement"][0] == pytest.approx(standard.agreement)
    assert broad.trials["C10_nm"][0] == pytest.approx(standard.aberrations["C10_nm"])
    held = engine.find_aberrations("broad", trials=20, aberrations={"C30_nm": 100})
    assert set(held.trials["C30_nm"]) == {100}


def test_every_trial_is_saved(small, tmp_path):
    found = run_json("ssb", small.path, *CALIBRATION, "--search", "broad", "-o", tmp_path / "r.h5")
    assert (found["given"]["trials"], found["given"]["seed"]) == (400, 17)
    with h5py.File(tmp_path / "r.h5") as result:
        trials = {name: column[()] for name, column in result["trials"].items()}
    assert trials.keys() > found["aberrations"].keys()
    assert {len(column) for column in trials.values()} == {400}
    assert trials["agreement"].max() <= found["agreement"] * (1 + 1e-9)
    assert np.median(trials["agreement"][-100:]) > np.median(trials["agreement"][1:11])


def test_the_other_branch_negates_the_image(engine):
    usual, other = (engine.find_aberrations(other_branch=flag) for flag in (False, True))
    assert oracle.angle_between(usual.rotation_deg, other.rotation_deg) == pytest.approx(180)
    assert other.aberrations["C10_nm"] == -usual.aberrations["C10_nm"]
    assert not other.rotation_resolved
    images = [engine.reconstruct(fit, 2).phase for fit in (usual, other)]
    np.testing.assert_allclose(images[0], -images[1], atol=1e-4)


def test_a_defocus_range_confines_the_search(engine):
    for limits, C10_nm in [((2, 20), -5), ((-20, -2), 5), ((-20, 20), -5)]:
        fit = engine.find_aberrations(defocus_range_nm=limits)
        assert fit.aberrations["C10_nm"] == pytest.approx(C10_nm, abs=0.5)
        assert any("Atoms come out negative" in text for text in fit.warnings) == (C10_nm > 0)
    wrong = engine.find_aberrations(defocus_range_nm=(8, 9))
    assert any("outside the range" in text for text in wrong.warnings)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--search none --tilt", "need a search"),
        ("--search broad --trials 0", "number of trials"),
        ("--trials 50", "need --search broad"),
        ("--defocus-range 5,1", "must rise"),
        ("--defocus-range 1,5 --aberration C10_nm=-3", "C10_nm is held"),
        ("--other-branch --rotation 10", "other branch"),
    ],
)
def test_refusals(small, tmp_path, options, phrase):
    done = run_assay("ssb", small.path, *CALIBRATION, *options.split(), "-o", tmp_path / "r.h5")
    assert_refused(done, phrase)
