"""Reconstructs a scan with one peer, from the true probe and thickness. Runs among the peers."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Takes the summed phase, its pixel in angstroms, and the first position in it.
EndOfPass = Callable[[Any, float, Any], None]


@dataclass
class Task:
    peer: str
    scan: str
    output: str
    truth: dict[str, Any]
    slices: int
    modes: int
    passes: int
    batch: int
    rate: float
    threads: int

    @property
    def thickness_A(self) -> float:
        return float(10 * self.truth["thickness_nm"])

    @property
    def first_c10_A(self) -> float:
        above = self.thickness_A * (1 - 1 / self.slices) / 2
        return float(10 * self.truth["aberrations"]["C10_nm"] - above)


def with_ptyrad(task: Task, end_of_pass: EndOfPass) -> None:
    import torch
    from ptyrad.params import PtyRADParams
    from ptyrad.solver import PtyRADSolver

    torch.set_num_threads(task.threads)
    truth, counts = task.truth, np.load(task.scan).astype(np.float32)
    side = counts.shape[-1]
    start = {
        "meas_source": "custom",
        "meas_params": counts.reshape(-1, side, side),
        "meas_Npix": side,
        "meas_calibration": {"mode": "da", "value": truth["detector_step_mrad"]},
        "obj_Nlayer": task.slices,
        "obj_slice_thickness": task.thickness_A / task.slices,
        "pos_N_scan_slow": counts.shape[0],
        "pos_N_scan_fast": counts.shape[1],
        "pos_scan_rand_std": None,
        "pos_scan_step_size": truth["scan_step_A"],
        "probe_aberrations": {"C10": task.first_c10_A},
        "probe_conv_angle": truth["semiangle_mrad"],
        "probe_kv": truth["voltage_kV"],
        "probe_pmode_max": task.modes,
    }
    updates = {name: {"start_iter": 1, "lr": task.rate} for name in ("obja", "objp")}
    updates["probe_pos_shifts"] = {"start_iter": None, "lr": 0}
    with tempfile.TemporaryDirectory() as folder:
        run = {"NITER": task.passes, "BATCH_SIZE": {"size": task.batch}, "SAVE_ITERS": None}
        parameters = PtyRADParams(
            init_params=start,
            model_params={"update_params": updates},
            recon_params=run | {"output_dir": folder},
        )
        solver = PtyRADSolver(parameters.model_dump(), device=torch.device("cpu"), seed=1)
        constrain = solver.constraint_fn

        def constrain_and_report(model: Any, number: int) -> None:
            constrain(model, number)
            corner = (model.crop_pos[0] + model.opt_probe_pos_shifts[0]).detach().numpy()
            end_of_pass(model.opt_objp.detach().sum((0, 1)), float(model.dx), corner + side // 2)

        solver.constraint_fn = constrain_and_report
        solver.reconstruct()


def with_phaser(task: Task, end_of_pass: EndOfPass) -> None:
    from phaser.execute import execute_plan
    from phaser.observer import Observer
    from phaser.plan import ReconsPlan

    class Reporter(Observer):
        def update_iteration(self, state: Any, *_: Any) -> None:
            grid = state.object.sampling
            first = (np.asarray(state.scan.data)[0, 0] - grid.corner) / grid.sampling
            end_of_pass(np.angle(state.object.data).sum(0), float(grid.sampling[0]), first)

    truth = task.truth
    rates = {"object": task.rate, "probe": 1e-3}
    engine = {
        "type": "gradient",
        "bwlim_frac": 1.0,
        "grouping": task.batch,
        "niter": task.passes,
        "noise_model": {"type": "poisson", "eps": 2.0},
        "probe_modes": task.modes,
        "solvers": {
            name: {"type": "adam", "learning_rate": rate, "nesterov": True}
            for name, rate in rates.items()
        },
    } | {name: [] for name in ("group_constraints", "iter_constraints", "regularizers")}
    data = {"type": "manual", "path": task.scan, "adu": 1.0, "kv": truth["voltage_kV"]}
    probe = {"type": "focused", "conv_angle": truth["semiangle_mrad"], "defocus": task.first_c10_A}
    shape = np.load(task.scan, mmap_mode="r").shape[:2]
    plan = {
        "name": "benchmark",
        "backend": "jax",
        "engines": [engine],
        "init": {
            "probe": probe,
            "scan": {"type": "raster", "shape": shape, "step_size": truth["scan_step_A"]},
        },
        "raw_data": data | {"diff_step": truth["detector_step_mrad"]},
        "slices": {"n": task.slices, "total_thickness": task.thickness_A},
    }
    execute_plan(ReconsPlan.from_data(plan), override_observers=Reporter())


def with_quantem(task: Task, end_of_pass: EndOfPass) -> None:
    import torch
    from quantem import diffractive_imaging as imaging
    from quantem.core.datastructures import Dataset4dstem

    torch.set_num_threads(task.threads)
    truth, counts = task.truth, np.load(task.scan).astype(np.float32)
    energy = 1000 * truth["voltage_kV"]
    steps = np.repeat([truth["scan_step_A"], truth["detector_step_mrad"]], 2)
    cube = Dataset4dstem.from_array(counts, sampling=steps, units=["A", "A", "mrad", "mrad"])
    data = imaging.PtychographyDatasetRaster.from_dataset4dstem(
        cube, verbose=0, learn_descan=False, learn_scan_positions=False
    )
    upright = {
        "com_fit_function": "no_shift",
        "force_com_rotation": 0,
        "force_com_transpose": False,
    }
    data.preprocess(probe_energy=energy, plot_rotation=False, plot_com=False, **upright)
    probe = {
        "energy": energy,
        "semiangle_cutoff": truth["semiangle_mrad"],
        "defocus": -task.first_c10_A,
    }
    solver = imaging.Ptychography.from_models(
        dset=data,
        obj_model=imaging.ObjectPixelated.from_uniform(task.slices, task.thickness_A / task.slices),
        probe_model=imaging.ProbePixelated.from_params(probe, num_probes=task.modes, rng=1),
        detector_model=imaging.DetectorPixelated(),
        verbose=0,
        rng=1,
    )
    solver.preprocess(obj_padding_px=[counts.shape[-1] // 2] * 2)
    record = solver._record_iter

    def record_and_report(*values: Any) -> None:
        record(*values)
        first = data.scan_positions_px[0].detach().numpy()
        end_of_pass(np.angle(solver.obj).sum(0), float(solver.sampling[0]), first)

    solver._record_iter = record_and_report
    rates = {"object": task.rate, "probe": 1e-3}
    optimizers = {name: {"name": "adamw", "lr": rate} for name, rate in rates.items()}
    solver.reconstruct(num_iters=task.passes, batch_size=task.batch, optimizer_params=optimizers)


def main(task: Task) -> None:
    """Saves the scanned field after each pass, with the time since the peer was imported."""
    __import__({"ptyrad": "ptyrad.solver", "phaser": "phaser.execute"}.get(task.peer, "quantem"))
    field_A = len(np.load(task.scan, mmap_mode="r")) * task.truth["scan_step_A"]
    phases, seconds, began = [], [], time.perf_counter()

    def end_of_pass(phase: Any, pixel: float, first: Any) -> None:
        (top, left), side = np.rint(first).astype(int), round(field_A / pixel)
        phases.append(np.array(phase)[top : top + side, left : left + side])
        seconds.append(time.perf_counter() - began)
        np.savez(task.output, phases=phases, seconds=seconds, pixel=pixel)

    {"ptyrad": with_ptyrad, "phaser": with_phaser, "quantem": with_quantem}[task.peer](
        task, end_of_pass
    )


if __name__ == "__main__":
    main(Task(**json.loads(sys.argv[1])))
