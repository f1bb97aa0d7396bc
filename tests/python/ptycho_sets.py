"""Seeded crystals for multislice ptychography, and their scores against the truth."""

import json
import subprocess
from dataclasses import dataclass, replace

import numpy as np
import oracle
from instrument_sets import BEAMS, CACHE, cached, draw_setup

BAND_INV_A = 2.0  # both images are cut to this before they are compared
FROM_ABTEM = [
    ("srtio3", 12, 300, 21, -8, 37, False, 0),
    ("silicon", 14, 300, 22, 10, 250, True, 4),
]


def crystal(seed):
    """Of each 18, the first six are SrTiO3 of 15 nm or more, and 15 nm or more out of focus."""
    random = np.random.default_rng([3, seed])
    hard = seed % 18 < 6
    beam = BEAMS[random.integers(1, len(BEAMS))]
    defocus_nm = random.uniform(15 if hard else 0, 25) * (-1) ** seed
    tilt = 5 * np.sqrt(random.uniform()) * np.exp(2j * np.pi * random.uniform())
    partly_coherent = seed % 6 == 2
    kinds = ["silicon", "mos2", "srtio3", "graphene"]
    return cached(
        specimen="srtio3" if hard else kinds[seed % len(kinds)],
        thickness=random.uniform(15 if hard else 5, 25),
        aberrations={
            "C10_nm": defocus_nm,
            "C12_nm": random.uniform(0, 1.5),
            "phi12_deg": random.uniform(-90, 90),
            "C21_nm": random.uniform(0, 40),
            "phi21_deg": random.uniform(-180, 180),
        },
        **draw_setup(random, beam) | {"scan_shape": "56x56", "dose": 20000},
        tilt=(tilt.real, tilt.imag),
        absorption=random.uniform(0, 0.05),
        source_size=random.uniform(0.1, 0.3) * partly_coherent,
        focal_spread=random.uniform(0.5, 1.5) * partly_coherent,
        detector_blur=random.uniform(0, 0.8),
        ellipticity=random.uniform(0, 0.06) * random.integers(2),
        ellipse_azimuth=random.uniform(0, 180),
        drift=tuple(random.uniform(-0.3, 0.3, 2) * random.integers(2)),
        line_jitter=random.uniform(0, 0.04),
        descan=tuple(random.uniform(-1, 1, 2) * random.integers(2)),
        dark_offset=int(random.choice([0, 0, 3, 20])),
        seed=seed,
    )


@dataclass
class PeriodicScan:
    counts: np.ndarray
    truth: dict
    phase: np.ndarray  # of one period, in the detector's axes
    extent: np.ndarray
    to_scan: np.ndarray

    @property
    def calibration(self):
        return [self.truth[name] for name in ("voltage_kV", "semiangle_mrad", "scan_step_A")]

    def true_phase(self, shape, pixel):
        spectrum = np.fft.fft2(self.phase) / self.phase.size
        axes = (
            np.fft.fftfreq(n, side / n)
            for n, side in zip(self.phase.shape, self.extent, strict=True)
        )
        frequencies = np.stack(np.meshgrid(*axes, indexing="ij"), -1) @ self.to_scan.T
        kept = np.linalg.norm(frequencies, axis=-1) < 0.5 / pixel
        rows, columns = (
            np.exp(2j * np.pi * pixel * np.outer(np.arange(n), frequencies[kept][:, axis]))
            for axis, n in enumerate(shape)
        )
        return ((rows * spectrum[kept]) @ columns.T).real


def abtem_crystal(number, peer_python):
    specimen, thickness, voltage, semiangle, c10, rotation, transposed, phonons = FROM_ABTEM[number]
    truth = {
        "specimen": specimen,
        "thickness_nm": thickness,
        "voltage_kV": voltage,
        "semiangle_mrad": semiangle,
        "scan_step_A": 0.35,
        "aberrations": {"C10_nm": c10},
        "rotation_deg": rotation,
        "transposed": transposed,
        "phonons": phonons,
    }
    path = CACHE / f"abtem_{'_'.join(map(str, FROM_ABTEM[number]))}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        script = __file__.replace("ptycho_sets", "abtem_crystal")
        subprocess.run([peer_python, script, path, json.dumps(truth)], check=True)
    with np.load(path) as kept:
        return PeriodicScan(**dict(kept) | {"truth": json.loads(str(kept["truth"]))})


@dataclass
class Grid:
    phase: np.ndarray
    pixel_size_A: float


def upright(scan):
    """The slices follow a tilted crystal's columns, so the truth is projected along those too."""
    atoms = scan.atoms - np.outer(scan.atoms[:, 2], (*scan.truth["tilt_mrad"], 0)) / 1000
    return replace(scan, atoms=atoms)


def score(scan, phase, pixel):
    """The correlation with the true phase and the slope against it, at the best small shift."""
    side = max(phase.shape)
    if isinstance(scan, PeriodicScan):
        truth = scan.true_phase(phase.shape, pixel)
    else:
        grid = Grid(np.zeros((side, side)), pixel)
        truth = oracle.true_phase(upright(scan), grid, scan.truth["atom_blur_A"])
        truth = truth[: phase.shape[0], : phase.shape[1]]
    rows, columns = np.meshgrid(*(np.fft.fftfreq(n, pixel) for n in phase.shape), indexing="ij")
    band = np.hypot(rows, columns) < BAND_INV_A
    inside = (slice(round(1 / pixel), -round(1 / pixel)),) * 2

    def view(spectrum):
        image = np.fft.ifft2(spectrum * band).real[inside]
        return (image - image.mean()).ravel()

    ours, spectrum = view(np.fft.fft2(phase)), np.fft.fft2(truth)
    steps = np.linspace(-0.4, 0.4, 17)
    moved = [
        view(spectrum * np.exp(2j * np.pi * (rows * r + columns * c))) for r in steps for c in steps
    ]
    best = max(moved, key=lambda each: each @ ours / np.linalg.norm(each))
    return np.corrcoef(best, ours)[0, 1], best @ ours / (best @ best)
