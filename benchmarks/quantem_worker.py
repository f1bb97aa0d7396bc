"""Runs quantem on request. It runs in the peers' environment, and speaks JSON lines."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import optuna
from quantem.core.datastructures import Dataset4dstem
from quantem.diffractive_imaging import DirectPtychography

# On a CPU, quantem is about four times quicker with small batches than with its default.
BATCH_PIXELS = 16


def prepare(scan: Path, truth: dict) -> dict[str, Callable[..., object]]:
    step, pixel = truth["scan_step_A"], truth["detector_step_mrad"]
    dataset = Dataset4dstem.from_array(
        np.load(scan).astype(np.float32),
        sampling=(step, step, pixel, pixel),
        units=("A", "A", "mrad", "mrad"),
    )
    known = {
        name.split("_")[0]: 10 * value if name.endswith("nm") else float(np.radians(value))
        for name, value in truth["aberrations"].items()
        if value
    }
    engine = DirectPtychography.from_dataset4d(
        dataset,
        energy=1000 * truth["voltage_kV"],
        semiangle_cutoff=truth["semiangle_mrad"],
        rotation_angle=truth["rotation_deg"],
        aberration_coefs=known,
        verbose=False,
    )

    def trials(count: int) -> None:
        from quantem.diffractive_imaging import OptimizationParameter  # not there in 0.1.9

        engine.optimize_hyperparameters(
            aberration_coefs={
                "C10": OptimizationParameter(-150, 150),
                "C12": OptimizationParameter(0, 30),
                "phi12": OptimizationParameter(-np.pi / 2, np.pi / 2),
            },
            rotation_angle=OptimizationParameter(0, 180),
            n_trials=count,
            sampler=optuna.samplers.TPESampler(seed=0),
            max_batch_size=BATCH_PIXELS,
        )

    def image(factor: int) -> None:
        engine.reconstruct(upsampling_factor=factor, max_batch_size=BATCH_PIXELS)

    def by_kernel(kernel: str) -> None:
        engine.reconstruct(deconvolution_kernel=kernel, max_batch_size=BATCH_PIXELS)

    return {"image": image, "trials": trials, "kernel": by_kernel}


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    answers = sys.stdout
    with redirect_stdout(sys.stderr):
        jobs = prepare(Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text()))
        for line in sys.stdin:
            job, size = json.loads(line)
            jobs[job](size)
            print("done", file=answers, flush=True)


if __name__ == "__main__":
    main()
