"""Blind recovery of simulated optics, given only the voltage, the semiangle and the scan step."""

import h5py
import numpy as np
import oracle
import pytest
from assay.ssb import SSB
from conftest import run_json, simulate

SPECIMENS = ["srtio3", "glass", "mos2", "graphene", "glass", "silicon"]


def draw_scan(folder, seed, highest_order=5, **options):
    random = np.random.default_rng(seed)
    aberrations = {"C10_nm": random.uniform(-15, 15)}
    for n, m in oracle.TERMS[1:]:
        largest = 3 if n == 1 else 1.5 * oracle.nm_per_edge_radian(n) * (n <= highest_order)
        aberrations[f"C{n}{m}_nm"] = random.uniform(0 if m else -largest, largest)
        if m:
            aberrations[f"phi{n}{m}_deg"] = random.uniform(-180, 180) / m
    drawn = {
        "specimen": SPECIMENS[seed % len(SPECIMENS)],
        "specimen_rotation": random.uniform(0, 360),
        "rotation": random.uniform(0, 360),
        "transpose": random.choice(["yes", "no"]),
        "center": 31.5 + random.uniform(-3, 3, 2),
        "disk_radius": random.uniform(17, 24),
        "seed": seed,
    }
    return simulate(folder, aberrations=aberrations, **(drawn | options))


def add_faults(counts, seed, flyback_gain=0.0):
    random = np.random.default_rng(seed)
    gain = 1 + 0.05 * random.standard_normal(counts.shape[:2])
    gain *= 1 + 0.03 * random.standard_normal((counts.shape[0], 1))
    counts = random.binomial(counts, np.clip(gain / 1.25, 0, 1)[..., None, None]).astype(np.uint16)
    counts[:, -1] = flyback_gain * counts[:, 0]
    counts[..., 27, 38] = random.poisson(3000, counts.shape[:2])
    return counts


def assert_recovered(scan, limit, counts=None):
    ssb = SSB(scan.path if counts is None else counts, 200, 25, 0.25)
    fit = ssb.find_aberrations()
    result = ssb.reconstruct(fit, 2)
    error = oracle.wavefront_error(fit.aberrations, scan.truth["aberrations"])
    turn = oracle.angle_between(fit.rotation_deg, scan.truth["rotation_deg"])
    print(f"wavefront error {error:.3f} rad, rotation error {turn:.2f} deg")
    assert error <= limit
    assert turn <= 1
    assert fit.transposed == scan.truth["transposed"]
    assert fit.trusted_order >= 1
    assert oracle.phase_at_atoms(result.phase, result.pixel_size_A, scan.atoms) > 0.1
    return ssb, fit


def seeds(quick, long):
    slow = [pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, quick + long)]
    return [*range(quick), *slow]


@pytest.mark.parametrize("seed", seeds(20, 40))
def test_thin_specimens(tmp_path, seed):
    shape = "96x150" if seed % 20 == 2 else "128x128"
    _, fit = assert_recovered(draw_scan(tmp_path, seed, scan_shape=shape), 0.05)
    assert fit.trusted_order == 5
    assert fit.rotation_resolved
    assert fit.warnings == []


@pytest.mark.parametrize("seed", seeds(1, 9))
def test_sixty_electrons_a_pattern(tmp_path, seed):
    specimen = ["srtio3", "mos2"][seed % 2]
    assert_recovered(draw_scan(tmp_path, 100 + seed, 1, specimen=specimen, dose=60), 0.12)


@pytest.mark.parametrize("seed", seeds(2, 6))
def test_two_pixels_of_descan(tmp_path, seed):
    drift = [(2, 0), (-2, 2), (0, -2)][seed % 3]
    ssb, _ = assert_recovered(draw_scan(tmp_path, 204 + seed, descan=drift), 0.08)
    assert ssb.calibration.descan_px == pytest.approx(np.hypot(*drift), abs=0.1)


@pytest.mark.parametrize("seed", seeds(2, 6))
def test_flyback_flicker_and_a_hot_pixel(tmp_path, seed):
    scan = draw_scan(tmp_path, 300 + seed)
    counts = add_faults(scan.counts, seed, flyback_gain=[0, 3, 0.5][seed % 3])
    ssb, _ = assert_recovered(scan, 0.08, counts)
    assert ssb.calibration.bad_pixels == 1
    assert ssb.calibration.bad_frames == 128


@pytest.mark.parametrize("seed", seeds(1, 4))
@pytest.mark.parametrize("descan", [(0, 0), (2, -1)])
def test_vacuum_has_no_signal(tmp_path, descan, seed):
    counts = draw_scan(tmp_path, 400 + seed, specimen="vacuum", descan=descan).counts
    for data in (counts, add_faults(counts, seed)):
        fit = SSB(data, 200, 25, 0.25).find_aberrations()
        print(f"z = {fit.signal_z:.1f}")
        assert fit.trusted_order == 0
        assert "No signal" in fit.warnings[0]


def test_lattice_along_the_scan_axes_and_in_step_with_it(tmp_path):
    scan = draw_scan(tmp_path, 0, specimen_rotation=0, scan_step=8 * 3.905 / 128)
    fit = SSB(scan.path, 200, 25, 8 * 3.905 / 128).find_aberrations()
    assert oracle.wavefront_error(fit.aberrations, scan.truth["aberrations"]) <= 0.05


def test_probe_with_no_aberrations(tmp_path):
    scan = simulate(tmp_path, rotation=250, scan_shape="64x64")
    _, fit = assert_recovered(scan, 0.05)
    assert fit.warnings == []


def test_defocus_far_beyond_30_nm(tmp_path):
    options = {"specimen": "glass", "scan_shape": "64x64", "scan_step": 1, "rotation": 25}
    scan = simulate(tmp_path, aberrations={"C10_nm": -80, "C12_nm": 6}, dose=1e5, **options)
    fit = SSB(scan.path, 200, 25, 1).find_aberrations()
    assert fit.aberrations["C10_nm"] == pytest.approx(-80, rel=0.03)
    assert fit.aberrations["C12_nm"] == pytest.approx(6, abs=1)
    assert oracle.angle_between(fit.rotation_deg, 25) <= 1


def test_weak_glass_with_no_strong_frequency(tmp_path):
    scan = draw_scan(tmp_path, 1, 1, thickness=0.3, dose=300)
    fit = SSB(scan.path, 200, 25, 0.25).find_aberrations()
    assert fit.trusted_order >= 1
    assert fit.explained is None
    assert abs(fit.aberrations["C10_nm"]) == pytest.approx(
        abs(scan.truth["aberrations"]["C10_nm"]), abs=1
    )


def test_thick_crystal_is_trusted_to_first_order_at_most(tmp_path):
    scan = simulate(tmp_path, thickness=15, scan_shape="48x48", detector_shape="40x40", dose=1e5)
    fit = SSB(scan.path, 200, 25, 0.25).find_aberrations()
    assert fit.trusted_order <= 1
    assert fit.warnings
    assert not any(list(fit.aberrations.values())[3:])


def test_duck(shared_data, tmp_path):
    source = shared_data / "simulated/duck.h5"
    calibration = ("--voltage", 80, "--semiangle", 18.8, "--scan-step", 5)
    found = run_json("ssb", source, *calibration, "-o", tmp_path / "duck.h5")
    assert -52 <= found["aberrations"]["C10_nm"] <= -46
    assert oracle.angle_between(found["rotation_deg"], 0) <= 2
    assert not found["transposed"]
    with h5py.File(tmp_path / "duck.h5") as result, h5py.File(source) as duck:
        assert result["phase"].shape == (250, 250)
        assert oracle.phase_at_atoms(result["phase"][()], 0.5, duck["atoms_A"][()]) > 0.2


@pytest.mark.parametrize(("turns", "transposed"), [(2, False), (1, False), (2, True)])
def test_duck_stays_positive_however_the_detector_lies(shared_data, turns, transposed):
    with h5py.File(shared_data / "simulated/duck.h5") as duck:
        counts, atoms = np.rot90(duck["counts"][()], -turns, axes=(2, 3)), duck["atoms_A"][()]
    result = SSB(counts.swapaxes(2, 3) if transposed else counts, 80, 18.8, 5).reconstruct()
    assert result.fit.transposed == transposed
    assert oracle.angle_between(result.fit.rotation_deg, 90 * turns) <= 2
    assert oracle.phase_at_atoms(result.phase, 0.5, atoms) > 0.2
