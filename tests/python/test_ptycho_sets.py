"""How often the default reconstruction is right, on large sets and on public data."""

import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import held_out
import numpy as np
import oracle
import pytest
from assay.ptycho import Ptychography
from assay.ssb import SSB
from instrument_sets import cached
from ptycho_sets import abtem_crystal, crystal, score

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore::UserWarning")]


def is_right(scan, result):
    truth = scan.truth
    correlation, slope = score(scan, result.phase, result.pixel_size_A)
    thickness = truth["thickness_nm"]
    print(
        f"{truth['specimen']}, {thickness:.1f} nm: found {result.thickness_nm:.1f}, correlation "
        f"{correlation:.3f}, slope {slope:.2f}, unexplained {result.unexplained:.3f}",
        *result.warnings,
        flush=True,
    )
    return (
        result.transposed == truth["transposed"]
        and oracle.angle_between(result.rotation_deg, truth["rotation_deg"]) < 3
        and correlation >= 0.95
        and 0.85 <= slope <= 1.15
        and abs(result.thickness_nm - thickness) <= max(0.15 * thickness, 2)
    )


def test_twenty_crystals(peer_python):
    scans = [*map(crystal, range(18)), abtem_crystal(0, peer_python), abtem_crystal(1, peer_python)]
    truths = [scan.truth for scan in scans if scan.truth["specimen"] == "srtio3"]
    assert sum(min(t["thickness_nm"], abs(t["aberrations"]["C10_nm"])) >= 15 for t in truths) >= 5

    def judge(scan):
        result = Ptychography(scan.counts, *scan.calibration, threads=1).reconstruct()
        return is_right(scan, result), bool(result.warnings)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(judge, scans))
    right, warned = np.transpose(outcomes)
    assert right.sum() >= 17
    assert warned[~right].all()
    assert warned[right].mean() <= 0.1


def test_heavy_atoms_are_placed_in_depth():
    beam = {"voltage": 300, "semiangle": 25, "scan_step": 0.35, "dose": 1e6 * 0.35**2}
    scan = cached(
        specimen="doped",
        thickness=15,
        aberrations={"C10_nm": -10},
        scan_shape="48x48",
        disk_radius=16,
        rotation=200,
        **beam,
    )
    result = Ptychography(scan.counts, *scan.calibration).reconstruct()
    depths = result.first_slice_nm + result.slice_thickness_nm * np.arange(len(result.slices))
    gold = scan.atoms[np.equal(scan.symbols, "Au")]
    assert gold[:, 2] == pytest.approx([-37.5, 37.5], abs=4)
    for *place, depth_A in gold:
        row, column = np.rint(np.divide(place, result.pixel_size_A)).astype(int)
        profile = result.slices[:, row - 1 : row + 2, column - 1 : column + 2].sum(axis=(1, 2))
        print(f"gold at {depth_A / 10:.1f} nm is found at {depths[profile.argmax()]:.1f}")
        assert depths[profile.argmax()] == pytest.approx(depth_A / 10, abs=2)


@pytest.mark.parametrize(
    ("name", "calibration", "repeats"),
    [
        ("simulated/duck", (80, 18.8, 5), 1),
        ("measured/blood_red", (200, 20, 0.36723), 3),
        ("measured/blood_green", (200, 20, 0.43488), 3),
    ],
)
def test_public_scans_are_predicted_better_than_by_ssb(shared_data, name, calibration, repeats):
    with h5py.File(shared_data / f"{name}.h5") as file:
        counts = file["counts"][()].repeat(repeats, 2).repeat(repeats, 3)
    result = Ptychography(counts, *calibration, threads=1).reconstruct()
    assert not result.transposed
    assert oracle.angle_between(result.rotation_deg, 0) < 2
    direct, multislice = held_out.errors(counts, SSB(counts, *calibration).reconstruct(), result)
    print(f"{name}: SSB misses {direct:.3f}, and multislice {multislice:.3f}")
    assert multislice < direct
