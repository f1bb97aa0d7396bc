"""Seeded sets of scans with imperfect instruments. Each is simulated once, and kept in a cache."""

import hashlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import oracle
from conftest import simulate

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "assay/scans"
THIN_SPECIMENS = ["mos2", "graphene", "srtio3", "glass", "silicon"]
BEAMS = [(80, 31), (200, 22), (200, 25), (200, 28), (300, 21), (300, 25)]


@dataclass
class Cached:
    counts: np.ndarray
    truth: dict
    atoms: np.ndarray
    symbols: list

    @property
    def calibration(self):
        return [self.truth[name] for name in ("voltage_kV", "semiangle_mrad", "scan_step_A")]


def cached(**options):
    """`conftest.simulate`, unless the cache has a scan with these options."""
    path = CACHE / f"{hashlib.sha256(json.dumps(options).encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            scan, whole = simulate(Path(folder), **options), Path(folder) / "whole.npz"
            about = {"truth": json.dumps(scan.truth), "atoms": scan.atoms, "symbols": scan.symbols}
            np.savez(whole, counts=scan.counts, **about)
            whole.rename(path)
    with np.load(path) as kept:
        truth = json.loads(str(kept["truth"]))
        return Cached(kept["counts"], truth, kept["atoms"], list(kept["symbols"]))


def draw_setup(random, beam):
    return {
        "voltage": beam[0],
        "semiangle": beam[1],
        "scan_shape": "48x48",
        "scan_step": random.uniform(0.28, 0.42),
        "detector_shape": "48x48",
        "center": tuple(23.5 + random.uniform(-1, 1, 2)),
        "disk_radius": random.uniform(13, 17),
        "rotation": random.uniform(0, 360),
        "transpose": str(random.choice(["yes", "no"])),
        "specimen_rotation": random.uniform(0, 360),
        "dose": np.exp(random.uniform(np.log(3000), np.log(20000))),
    }


def thin_scan(seed):
    """Three in five have only defocus and astigmatism, and the rest reach order 2, 3 or 5."""
    random = np.random.default_rng([1, seed])
    beam = BEAMS[random.integers(len(BEAMS))]
    highest = random.choice([1, 2, 3, 5], p=[0.6, 0.15, 0.15, 0.1])
    aberrations = {}
    for n, m in oracle.TERMS:
        if n > highest:
            break
        edge_phase = 9 if (n, m) == (1, 0) else 1.5
        largest = edge_phase * oracle.nm_per_edge_radian(n, *beam)
        aberrations[f"C{n}{m}_nm"] = random.uniform(0 if m else -largest, largest)
        if m:
            aberrations[f"phi{n}{m}_deg"] = random.uniform(-180, 180) / m
    return cached(
        specimen=THIN_SPECIMENS[seed % len(THIN_SPECIMENS)],
        aberrations=aberrations,
        **draw_setup(random, beam),
        absorption=random.uniform(0, 0.1),
        source_size=random.uniform(0, 0.5) * random.integers(2),
        focal_spread=random.uniform(0, 4),
        detector_blur=random.uniform(0, 1),
        ellipticity=random.uniform(0, 0.1) * random.integers(2),
        ellipse_azimuth=random.uniform(0, 180),
        drift=tuple(random.uniform(-0.3, 0.3, 2) * random.integers(2)),
        line_jitter=random.uniform(0, 0.04),
        dark_offset=int(random.choice([0, 0, 3, 20])),
        seed=seed,
    )


def orders_in(aberrations):
    return {int(name[1]) for name, value in aberrations.items() if name[0] == "C" and value}


def highest_order(scan):
    return max(orders_in(scan.truth["aberrations"]))


def thick_scan(seed):
    """A crystal from 4 to 25 nm thick. Half are in focus, and half up to 30 nm out."""
    random = np.random.default_rng([2, seed])
    beam = BEAMS[random.integers(1, len(BEAMS))]
    defocus_nm = random.uniform(-1, 1) * (30 if seed % 2 else 3)
    astigmatism = {"C12_nm": random.uniform(0, 1), "phi12_deg": random.uniform(-90, 90)}
    return cached(
        specimen=["srtio3", "silicon", "mos2", "srtio3", "silicon", "graphene"][seed // 2 % 6],
        thickness=random.uniform(4, 25),
        aberrations={"C10_nm": defocus_nm, **astigmatism},
        **draw_setup(random, beam),
        tilt=tuple(random.uniform(-3, 3, 2)),
        detector_blur=random.uniform(0, 0.6),
        seed=seed,
    )


def widened(counts, factor):
    """On a detector whose columns are `factor` times as wide."""
    old = np.arange(counts.shape[3])
    left = factor * np.arange(int(len(old) / factor))[:, None]
    shares = np.clip(np.minimum(left + factor, old + 1) - np.maximum(left, old), 0, None)
    return counts @ shares.T.astype(np.float32)
