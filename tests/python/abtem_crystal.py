"""Scans a periodic crystal with abTEM, and saves the counts and the truth. Runs among the peers."""

import json
import sys

import abtem
import ase
import numpy as np

SILICON_110 = [(0, 0, 0), (0, 0.25, 0.5), (0.5, 0.5, 0.5), (0.5, 0.75, 0)]
PEROVSKITE = [(0, 0, 0), (0.5, 0.5, 0.5), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5)]
CELLS = {
    "silicon": ("Si4", SILICON_110, (3.840, 5.431, 3.840), (4, 3)),
    "srtio3": ("SrTiO3", PEROVSKITE, (3.905, 3.905, 3.905), (4, 4)),
}
SCAN, DETECTOR, DOSE = 56, 56, 20000


def main(path, truth):
    symbols, sites, cell, repeats = CELLS[truth["specimen"]]
    layers = round(10 * truth["thickness_nm"] / cell[2])
    atoms = ase.Atoms(symbols, scaled_positions=np.add(sites, (0, 0, 0.25)), cell=cell, pbc=True)
    atoms *= (*repeats, layers)
    truth["thickness_nm"] = layers * cell[2] / 10
    if truth["phonons"]:
        atoms = abtem.FrozenPhonons(atoms, truth["phonons"], sigmas=0.08, seed=1)
    potential = abtem.Potential(atoms, gpts=160, slice_thickness=cell[2] / 2).build(lazy=False)

    energy = 1000 * truth["voltage_kV"]
    probe = abtem.Probe(
        energy=energy,
        semiangle_cutoff=truth["semiangle_mrad"],
        C10=10 * truth["aberrations"]["C10_nm"] - 5 * truth["thickness_nm"] + cell[2] / 4,
    )
    angle = np.radians(truth["rotation_deg"])
    to_scan = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    to_scan = to_scan[:, ::-1] if truth["transposed"] else to_scan
    places = truth["scan_step_A"] * np.indices((SCAN, SCAN)).reshape(2, -1).T @ to_scan
    detector = abtem.PixelatedDetector(max_angle="full")
    scan = abtem.CustomScan(places % potential.extent)
    patterns = probe.scan(potential, scan, detector, max_batch=16, lazy=True)
    patterns = patterns.compute(scheduler="synchronous", progress_bar=False).array
    patterns = patterns.reshape(-1, SCAN, SCAN, 160, 160).mean(axis=0)
    seen = slice(80 - DETECTOR // 2, 80 + DETECTOR // 2)
    counts = np.random.default_rng(1).poisson(DOSE * patterns[..., seen, seen])

    projected = potential.array.reshape(-1, *potential.array.shape[-3:]).sum(axis=1).mean(axis=0)
    np.savez(
        path,
        counts=counts.astype(np.uint16),
        truth=json.dumps(truth),
        phase=abtem.core.energy.energy2sigma(energy) * projected,
        extent=potential.extent,
        to_scan=to_scan,
    )


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
