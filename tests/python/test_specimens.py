"""The simulator's absorption, holes and particles."""

import numpy as np
import oracle
import pytest
from conftest import assert_refused, run_assay, simulate
from scipy.spatial import KDTree
from scipy.special import k0, k1

WIDE = {"scan_shape": "2x2", "detector_shape": "16x16", "semiangle": 5, "scan_step": 150}


def carbon_phase_integral(reach_A=2.5):
    """Moliere's atom at 200 kV, less its value at `reach_A`, in radians times square angstroms."""
    bohr, weights = 0.529177, np.array([0.35, 0.55, 0.10])
    decays = np.array([0.3, 1.2, 6.0]) * 6 ** (1 / 3) / (0.8853 * bohr)
    x = decays * reach_A
    areas = 2 * np.pi * (1 - x * k1(x) - x**2 * k0(x) / 2) / decays**2
    return (1 + 200 / 511) * oracle.wavelength(200) * 6 / (np.pi * bohr) * weights @ areas


def test_absorption_takes_twice_its_ratio_times_the_phase(tmp_path):
    sizes = {"scan_shape": "24x24", "scan_step": 1.7, "detector_shape": "24x24", "dose": 0}
    clear, dim = (
        simulate(tmp_path, f"{ratio}.npy", specimen="glass", absorption=ratio, **sizes)
        for ratio in (0, 0.02)
    )
    assert dim.truth["absorption"] == 0.02
    lost = np.log(clear.counts.sum(dtype=float) / dim.counts.sum(dtype=float))
    atoms_per_square_angstrom = 1
    assert lost == pytest.approx(
        2 * 0.02 * atoms_per_square_angstrom * carbon_phase_integral(), rel=0.06
    )


def places(count=4000):
    return np.random.default_rng(0).uniform(0, 150, (count, 2))


def test_holes_go_right_through_and_take_their_share(tmp_path):
    film = simulate(tmp_path, "film.npy", specimen="glass", thickness=2, **WIDE)
    holey = simulate(tmp_path, specimen="holey", thickness=2, diameter=1.5, coverage="40%", **WIDE)
    assert (holey.truth["diameter_nm"], holey.truth["coverage"]) == (1.5, 0.4)
    assert film.truth["diameter_nm"] is None
    assert len(holey.atoms) / len(film.atoms) == pytest.approx(0.6, abs=0.04)
    widest = [KDTree(scan.atoms[:, :2]).query(places())[0].max() for scan in (film, holey)]
    assert widest[0] < 2
    assert widest[1] > 7


def test_particles_displace_the_ice(tmp_path):
    scan = simulate(tmp_path, specimen="particles", **WIDE)
    assert [scan.truth[key] for key in ("thickness_nm", "diameter_nm", "coverage")] == [3, 2, 0.25]
    protein, ice = (scan.atoms[np.array(scan.symbols) == symbol] for symbol in "CO")
    shadow = KDTree(protein[:, :2]).query(places())[0] < 1.2
    assert shadow.mean() == pytest.approx(0.25, abs=0.07)
    # Ice has one molecule within 2 angstroms of any point. Only a particle's skin comes so near.
    assert np.mean(KDTree(ice).query(protein)[0] < 2) < 0.2


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--absorption=-0.1", "absorption"),
        ("--specimen=glass --coverage=0.2", "holey or particles"),
        ("--specimen=holey --coverage=0.99", "coverage"),
        ("--specimen=holey --diameter=0", "diameter"),
        ("--specimen=particles --diameter=4", "do not fit"),
    ],
)
def test_impossible_specimens_are_refused(tmp_path, options, phrase):
    assert_refused(run_assay("simulate", "-o", tmp_path / "scan.npy", *options.split()), phrase)
