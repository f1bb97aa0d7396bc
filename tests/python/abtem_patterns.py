"""Simulates a scan again with abTEM, from its truth and its atoms. Runs among the peers."""

import itertools
import json
import sys
from pathlib import Path

import abtem
import ase.io
import numpy as np
from scipy import ndimage


def gaussian_nodes(rms):
    nodes, weights = np.polynomial.hermite_e.hermegauss(5 if rms else 1)
    return list(zip(rms * nodes, weights / weights.sum(), strict=True))


def main(stem):
    truth = json.loads(Path(f"{stem}_truth.json").read_text())
    energy = 1000 * truth["voltage_kV"]
    # With this cell, abTEM's frequencies fall on the detector's pixels.
    side = 1000 * abtem.core.energy.energy2wavelength(energy) / truth["detector_step_mrad"]

    # abTEM has no rotation, so the specimen, the scan and the azimuths are turned instead.
    angle = np.radians(truth["rotation_deg"])
    to_scan = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    to_scan = to_scan[:, ::-1] if truth["transposed"] else to_scan
    positions = truth["scan_step_A"] * np.indices(truth["scan_shape"]).reshape(2, -1).T
    middle = positions.mean(axis=0)

    atoms = ase.io.read(f"{stem}_atoms.xyz", format="xyz")
    atoms.positions[:, :2] = (atoms.positions[:, :2] - middle) @ to_scan + side / 2
    atoms = atoms[np.all(np.abs(atoms.positions[:, :2] - side / 2) < side / 2, axis=1)]
    # abTEM scatters at the top of each slice, so its slices lie half a slice above their atoms.
    slice_A = 0.5
    entrance = atoms.positions[:, 2].min() - slice_A / 2
    atoms.positions[:, 2] -= entrance
    atoms.cell = [side, side, slice_A * np.ceil(atoms.positions[:, 2].max() / slice_A + 0.5)]

    coefficients = {}
    for name, value in truth["aberrations"].items():
        direction = np.array([np.cos(np.radians(value)), np.sin(np.radians(value))]) @ to_scan
        turned = np.arctan2(direction[1], direction[0])
        coefficients[name.split("_")[0]] = 10 * value if name.endswith("nm") else turned
    coefficients["C10"] += entrance + slice_A / 2

    potential = abtem.Potential(atoms, gpts=256, slice_thickness=slice_A)
    potential = potential.build(lazy=False)
    source = list(itertools.product(gaussian_nodes(truth["source_size_A"] / 2.3548), repeat=2))
    shifts = np.array([(row[0], column[0]) for row, column in source])
    shares = np.array([row[1] * column[1] for row, column in source])
    places = (positions - middle) @ to_scan + side / 2 + shifts[:, None]
    patterns = 0
    for change, weight in gaussian_nodes(10 * truth["focal_spread_nm"]):
        optics = coefficients | {"C10": coefficients["C10"] + change}
        probe = abtem.Probe(energy=energy, semiangle_cutoff=truth["semiangle_mrad"], **optics)
        scan = abtem.CustomScan(places.reshape(-1, 2))
        waves = probe.multislice(potential, scan=scan, lazy=False).array
        each = np.fft.fftshift(np.abs(np.fft.fft2(waves)) ** 2, axes=(1, 2))
        patterns += weight * np.tensordot(shares, each.reshape(len(shares), -1, 256, 256), 1)
    patterns = ndimage.gaussian_filter(patterns, (0, *[truth["detector_blur_px"]] * 2))
    row, column = (128 - int(index) for index in truth["center_px"])
    rows, columns = truth["detector_shape"]
    np.save(f"{stem}_abtem.npy", patterns[:, row : row + rows, column : column + columns])


if __name__ == "__main__":
    main(sys.argv[1])
