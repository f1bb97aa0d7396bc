"""The choice between two rotations 180 degrees apart, which is the sign of the phase."""

import re

import branch_scenes as scenes
import h5py
import numpy as np
import oracle
import pytest
import weak_scenes as weak
from conftest import run_json, simulate
from scipy import ndimage

BLOOD_STEPS_A = {"red": 0.36723, "green": 0.43488}


def reconstruct(folder, counts, calibration, *options):
    """Runs `assay ssb` with the voltage, semiangle and scan step, and gives its JSON and phase."""
    np.save(folder / "counts.npy", counts)
    voltage, semiangle, step = calibration
    given = ("--voltage", voltage, "--semiangle", semiangle, "--scan-step", step)
    found = run_json("ssb", folder / "counts.npy", *given, *options, "-o", folder / "phase.h5")
    with h5py.File(folder / "phase.h5") as result:
        return found, result["phase"][()]


def fit_scan(scan, *options, counts=None):
    calibration = [scan.truth[key] for key in ("voltage_kV", "semiangle_mrad", "scan_step_A")]
    counts = scan.counts if counts is None else counts
    return reconstruct(scan.path.parent, counts, calibration, *options)[0]


def is_right(found, scan):
    turn = oracle.angle_between(found["rotation_deg"], scan.truth["rotation_deg"])
    return turn < 90 and found["transposed"] == scan.truth["transposed"]


def doubts(found):
    return [warning for warning in found["warnings"] if "180 degrees" in warning]


@pytest.fixture(scope="module")
def blood(shared_data):
    """Both scans show one field. The stained cells are dark in the raw green bright field."""
    scans = {}
    for colour in BLOOD_STEPS_A:
        with h5py.File(shared_data / f"measured/blood_{colour}.h5") as file:
            scans[colour] = file["counts"][()]
    bright = scans["green"][:, :, 6:9, 6:9].sum((2, 3))
    cells, gaps = bright < np.quantile(bright, 0.4), bright > np.quantile(bright, 0.8)
    return scans, cells, gaps


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("colour", BLOOD_STEPS_A)
def test_measured_cells_are_positive(blood, tmp_path, colour, turns, transposed):
    scans, cells, gaps = blood
    counts = np.rot90(scans[colour], -turns, axes=(2, 3))
    counts = (counts.swapaxes(2, 3) if transposed else counts).repeat(3, 2).repeat(3, 3)
    found, phase = reconstruct(tmp_path, counts, (200, 20, BLOOD_STEPS_A[colour]))
    assert found["backend"] == "cpu"
    assert found["transposed"] == transposed
    assert oracle.angle_between(found["rotation_deg"], 90 * turns) <= 3
    assert found["rotation_resolved"]
    assert not doubts(found)
    phase = phase[:: found["upsampling_factor"], :: found["upsampling_factor"]]
    assert phase[cells].mean() - phase[gaps].mean() > phase.std()


@pytest.mark.parametrize("seed", range(8))
def test_each_kind_of_specimen_comes_out_positive(tmp_path, seed):
    scan = scenes.draw(tmp_path, seed)
    found = fit_scan(scan)
    assert is_right(found, scan)
    assert found["rotation_resolved"]
    assert not doubts(found)


@pytest.mark.long
def test_two_hundred_thin_specimens(tmp_path):
    """These seeds had no part in setting the method's constants."""
    outcomes = []
    for seed in range(1000, 1200):
        scan = scenes.draw(tmp_path, seed)
        found = fit_scan(scan)
        scan.path.unlink()
        outcomes.append((seed, found["rotation_resolved"], is_right(found, scan)))
    seeds, resolved, right = map(np.array, zip(*outcomes, strict=True))
    kinds, absorbing = np.array([scenes.kind_of(seed) for seed in seeds]), scenes.absorbs(seeds)
    for kind in scenes.KINDS:
        for absorbs in (False, True):
            some = (kinds == kind) & (absorbing == absorbs)
            print(f"{kind}, absorbing {absorbs}: {resolved[some].sum()} of {some.sum()} resolved")
    print(f"wrong: {seeds[~right]}, and also resolved: {seeds[resolved & ~right]}")
    assert (resolved & ~right).sum() <= 1
    assert resolved[absorbing | (kinds == "crystal")].mean() >= 0.9


def test_a_blurred_rim_does_not_pass_for_absorption(tmp_path):
    """With this defocus, blur makes both the amplitude and the dark field point the wrong way."""
    scan = scenes.draw(tmp_path, 26)
    counts = scan.counts.astype(np.float32)
    core, tails = (ndimage.gaussian_filter(counts, (0, 0, px, px)) for px in (0.6, 2.5))
    found = fit_scan(scan, counts=0.85 * core + 0.15 * tails)
    assert found["trusted_order"] >= 1
    assert is_right(found, scan) or not found["rotation_resolved"]


def without_dark_field(scan):
    offsets = np.indices(scan.truth["detector_shape"]).T - scan.truth["center_px"]
    radii = np.linalg.norm(offsets, axis=-1).transpose()
    return scan.counts * (radii < scan.truth["disk_radius_px"] + 1)


@pytest.mark.parametrize(("specimen", "sign"), [("particles", 1), ("holey", -1)])
def test_skewness_tells_particles_from_holes(tmp_path, specimen, sign):
    """Neither absorbs, and the holes' skewness is that of particles of the other sign."""
    optics = {"semiangle": 6, "scan_step": 1.8, "aberrations": {"C10_nm": -60}, "rotation": 200}
    sizes = {"scan_shape": "112x112", "detector_shape": "20x20", "disk_radius": 7.5}
    matter = {"specimen": specimen, "thickness": 1.4, "diameter": 1.4, "coverage": 0.1}
    scan = simulate(tmp_path, dose=30000, **optics, **sizes, **matter)
    found = fit_scan(scan, counts=without_dark_field(scan))
    assert is_right(found, scan)
    assert found["rotation_resolved"] == (sign > 0)


def gaussian_phase(seed):
    """It looks the same either way up."""
    white = np.random.default_rng(seed).normal(size=(64, 64))
    phase = ndimage.gaussian_filter(white, 2, mode="wrap")
    return 0.05 * phase / phase.std()


@pytest.mark.long
def test_the_score_is_no_larger_than_chance_where_nothing_decides(tmp_path):
    scores = []
    for seed in range(25):
        scan = weak.scan(gaussian_phase(seed), {"C10_nm": seed / 2 - 6}, binned=2)
        for electrons in (1000, 3000, 10000, 30000):
            counts = weak.counted(scan, electrons, seed + electrons)
            found, _ = reconstruct(tmp_path, counts, weak.CALIBRATION)
            assert not found["rotation_resolved"]
            if found["trusted_order"] > 0:
                scores.append(float(re.search(r"z = ([-\d.]+)", doubts(found)[0])[1]))
    assert len(scores) >= 80
    print(f"rms {np.sqrt(np.mean(np.square(scores))):.2f}, largest {max(scores)}")
    # Three independent standard normal measures would give 1.5.
    assert np.sqrt(np.mean(np.square(scores))) <= 1.5


def test_without_evidence_the_warning_names_what_settles_it(tmp_path):
    featureless = gaussian_phase(0)
    counts = weak.counted(weak.scan(featureless, {"C10_nm": -5}), 20000)
    found, _ = reconstruct(tmp_path, counts, weak.CALIBRATION)
    assert not found["rotation_resolved"]
    (warning,) = doubts(found)
    assert all(name in warning for name in ("--rotation", "--defocus-range", "--other-branch"))
    for option in ("--rotation=0", "--defocus-range=1,20"):
        found, phase = reconstruct(tmp_path, counts, weak.CALIBRATION, option, "--upsample=1")
        assert not doubts(found)
        assert np.corrcoef(phase.ravel(), featureless.ravel())[0, 1] > 0.5


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_absorption_alone_settles_it(tmp_path, device):
    featureless = gaussian_phase(0)
    scan = weak.scan(featureless, {"C10_nm": -5}, log_amplitude=-0.1 * featureless, binned=2)
    counts = np.rot90(weak.counted(scan, 20000), 2, axes=(2, 3))
    options = ("--device", device, "--search", "primary", "--transpose", "no")
    found, _ = reconstruct(tmp_path, counts, weak.CALIBRATION, *options)
    assert found["rotation_resolved"]
    assert oracle.angle_between(found["rotation_deg"], 180) < 2


def test_evidence_that_disagrees_is_not_resolved(tmp_path):
    """No real specimen does this: the atoms delay the wave and also strengthen it."""
    atoms = weak.crystal(64, 0.05)
    scan = weak.scan(atoms, {"C10_nm": -3}, log_amplitude=0.2 * atoms)
    found, _ = reconstruct(tmp_path, weak.counted(scan, 20000), weak.CALIBRATION)
    assert not found["rotation_resolved"]
    assert "disagrees" in doubts(found)[0]
