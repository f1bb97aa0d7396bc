"""Small simulated scans of thin specimens, drawn at random, for judging the sign of the phase."""

import numpy as np
import oracle
from conftest import simulate

KINDS = ["crystal", "film", "holey", "particles"]
CRYSTALS = ["srtio3", "mos2", "graphene", "silicon"]
SEMIANGLES_MRAD = {"crystal": (20, 30), "film": (8, 25), "holey": (5, 15), "particles": (4, 8)}
SIDE = 48


def kind_of(seed):
    return KINDS[seed % 4]


def absorbs(seed):
    return seed // 4 % 2 == 1


def draw(folder, seed):
    """Any eight seeds in a row give each kind of specimen, with and without absorption."""
    random = np.random.default_rng(seed)
    kind = kind_of(seed)
    voltage = random.choice([120, 200, 300])
    semiangle = random.uniform(*SEMIANGLES_MRAD[kind])
    resolved_A = 1000 * oracle.wavelength(voltage) / semiangle
    step = random.uniform(0.3, 0.6) * resolved_A
    # From in focus to a probe that is six times as wide.
    widest_nm = 300 * resolved_A / semiangle
    options = {
        "voltage": voltage,
        "semiangle": semiangle,
        "scan_step": step,
        "aberrations": {
            "C10_nm": random.uniform(-0.9, 0.9) * widest_nm,
            "C12_nm": random.uniform(0, 0.1) * widest_nm,
            "phi12_deg": random.uniform(-90, 90),
        },
        "rotation": random.uniform(0, 360),
        "transpose": random.choice(["yes", "no"]),
        "center": 15.5 + random.uniform(-0.5, 0.5, 2),
        "disk_radius": random.uniform(8, 10),
        "dose": round(10 ** random.uniform(3, 4.5)),
        "absorption": random.uniform(0.05, 0.15) * absorbs(seed),
    }
    if kind == "crystal":
        options["specimen"] = CRYSTALS[seed // 8 % 4]
        options["specimen_rotation"] = random.uniform(0, 360)
    elif kind == "particles":
        options |= {"specimen": kind, "thickness": 3, "diameter": random.uniform(1.2, 2.8)}
        options["coverage"] = random.uniform(0.1, 0.4)
    else:
        options |= {"specimen": "glass", "thickness": random.uniform(1, 2.5)}
    if kind == "holey":
        options |= {"specimen": kind, "coverage": random.uniform(0.05, 0.5)}
        options["diameter"] = max(0.5, random.uniform(0.08, 0.25) * SIDE * step / 10)
    shapes = {"scan_shape": f"{SIDE}x{SIDE}", "detector_shape": "32x32"}
    return simulate(folder, f"scan{seed}.npy", seed=seed, **shapes, **options)
