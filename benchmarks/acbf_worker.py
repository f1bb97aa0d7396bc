"""Runs fast-acbf on request. It runs in the peers' environment, and speaks JSON lines."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from fast_acbf import BFSolver

WAVELENGTH_A = 0.0250793  # at 200 kV
# On a CPU, small batches are quicker than its default of 64.
BATCH_PIXELS = 16


def prepare(scan: Path, truth: dict) -> BFSolver:
    """Its azimuths are on the detector, which changes its image but not its time."""
    known = {
        name.split("_")[0]: 10 * value if name.endswith("nm") else value
        for name, value in truth["aberrations"].items()
        if value
    }
    return BFSolver(
        np.load(scan),
        max_alpha=truth["semiangle_mrad"],
        scan_step_size=truth["scan_step_A"],
        dk=truth["detector_step_mrad"] / 1000 / WAVELENGTH_A,
        wavelength=WAVELENGTH_A,
        max_order=3,
        aberrations=known,
        device="cpu",
        coord_transform={"rotation_deg": truth["rotation_deg"]},
        pipeline="speed",
        basis_mode="precompute",  # half the time of its default, for gigabytes of memory
    )


def main() -> None:
    answers = sys.stdout
    with redirect_stdout(sys.stderr):
        solver = prepare(Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text()))
        for _ in sys.stdin:
            solver.get_acBF(chunk_size=BATCH_PIXELS)
            print("done", file=answers, flush=True)


if __name__ == "__main__":
    main()
