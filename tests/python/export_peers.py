"""Gives a tool what `assay export` wrote for it, and saves what it makes. It runs among the peers.

python export_peers.py TOOL FOLDER...

Each folder has scan.npy. The tool's probe is saved centred, with its pixel and its positions in
angstroms. The phase at those positions is then reconstructed with the probe that was exported.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

PASSES = 6


def sampled(phase, pixels):
    return map_coordinates(np.asarray(phase, float), np.asarray(pixels).reshape(-1, 2).T, order=3)


def exported(tool, folder):
    return np.load(folder / f"{tool}_probe.npy")


def run_abtem(given, folder):
    import abtem

    side = np.load(folder / "abtem_probe.npy").shape[-1]
    pixel = float(np.load(folder / "pixel.npy"))
    probe = abtem.Probe(**given, gpts=side, sampling=pixel).build(lazy=False).array
    scan = abtem.CustomScan(np.load(folder / "abtem_positions.npy"))
    return {"probe": probe, "pixel": pixel, "positions": scan.positions}


def run_quantem(given, folder):
    from quantem.core.datastructures import Dataset4dstem
    from quantem.diffractive_imaging import DirectPtychography

    counts = np.load(folder / "scan.npy")
    counts = counts.swapaxes(2, 3).copy() if given["transpose"] else counts
    dataset = Dataset4dstem.from_array(counts, **given["dataset"])
    engine = DirectPtychography.from_dataset4d(dataset, **given["direct"], verbose=False)
    return {"phase": engine.reconstruct(deconvolution_kernel="obf", max_batch_size=64).obj}


def run_py4dstem(given, folder):
    import py4DSTEM

    engines = py4DSTEM.process.phase
    kind = (
        engines.MultislicePtychography
        if "num_slices" in given["constructor"]
        else engines.SingleslicePtychography
    )
    cube = py4DSTEM.DataCube(np.load(folder / "scan.npy").astype("f4"))
    engine = kind(datacube=cube, **given["constructor"], verbose=False)
    quiet = {"plot_center_of_mass": False, "plot_rotation": False, "plot_probe_overlaps": False}
    engine.preprocess(**given["preprocess"], **quiet)
    probe, pixels = np.fft.fftshift(np.array(engine._probe)), np.array(engine._positions_px)
    engine = kind(
        datacube=cube,
        **given["constructor"],
        initial_probe_guess=exported("py4dstem", folder)[0],
        verbose=False,
    )
    engine.preprocess(**given["preprocess"], **quiet)
    engine.reconstruct(
        num_iter=PASSES, max_batch_size=64, fix_probe=True, seed_random=0, progress_bar=False
    )
    phase = np.angle(engine.object).reshape(-1, *engine.object.shape[-2:]).sum(0)
    pixel = engine.sampling[0]
    return {
        "probe": probe,
        "pixel": pixel,
        "positions": pixels * pixel,
        "phase": sampled(phase, pixels),
    }


def run_phaser(given, folder):
    from phaser.execute import execute_engine, initialize_reconstruction
    from phaser.plan import ReconsPlan

    given["raw_data"] |= {"path": folder / "scan.npy", "adu": 1.0}
    solver = {"type": "epie", "beta_object": 0.5, "beta_probe": 0.0}
    engine = {
        "type": "conventional",
        "niter": PASSES,
        "grouping": 8,
        "solver": solver,
        "probe_modes": 1,
    }
    engine |= {"noise_model": {"type": "amplitude", "eps": 0.1}, "bwlim_frac": 1.0}
    engine |= {"group_constraints": [], "iter_constraints": []}
    plan = ReconsPlan.from_data(given | {"name": "export", "backend": "numpy", "engines": [engine]})
    prepared = initialize_reconstruction(plan, override_observers=[])
    probe = np.array(prepared.state.probe.data).reshape(prepared.state.probe.data.shape[-2:])
    prepared.state.probe.data = exported("phaser", folder).reshape(
        prepared.state.probe.data.shape
    ) * np.linalg.norm(probe)
    state = execute_engine(prepared, plan.engines[0]).state
    grid, positions = state.object.sampling, np.reshape(state.scan.data, (-1, 2))
    # Its cutouts are centred half a pixel before its probe.
    pixels = (positions - grid.corner) / grid.sampling + 0.5
    phase = sampled(np.angle(state.object.data).sum(0), pixels)
    return {"probe": probe, "pixel": grid.sampling[0], "positions": positions, "phase": phase}


def run_ptyrad(given, folder):
    import torch
    from ptyrad.params import PtyRADParams
    from ptyrad.solver import PtyRADSolver

    counts = np.load(folder / "scan.npy").astype("f4")
    given["init_params"] |= {
        "meas_source": "custom",
        "meas_params": counts.reshape(-1, *counts.shape[2:]),
    }
    given["init_params"] |= {"probe_pmode_max": 1, "pos_scan_rand_std": None}
    learn, hold = {"start_iter": 1, "lr": 5e-3}, {"start_iter": None, "lr": 0}
    params = PtyRADParams(
        **given,
        model_params={
            "update_params": {"obja": hold, "objp": learn, "probe": hold, "probe_pos_shifts": hold}
        },
        recon_params={"NITER": PASSES, "SAVE_ITERS": None, "output_dir": tempfile.gettempdir()},
    )
    solver = PtyRADSolver(params.model_dump(), device=torch.device("cpu"), seed=1)
    probe = solver.init.init_variables["probe"][0]
    start = params.model_dump()
    start["init_params"] |= {"probe_source": "custom", "probe_params": exported("ptyrad", folder)}
    solver = PtyRADSolver(start, device=torch.device("cpu"), seed=1)
    solver.reconstruct()
    model = solver.reconstruct_results
    pixels = (model.crop_pos + model.opt_probe_pos_shifts).detach().numpy() + len(probe) // 2
    phase = sampled(model.opt_objp.detach().sum((0, 1)).numpy(), pixels)
    return {
        "probe": probe,
        "pixel": float(model.dx),
        "positions": pixels * float(model.dx),
        "phase": phase,
    }


if __name__ == "__main__":
    tool, *folders = sys.argv[1:]
    for folder in map(Path, folders):
        given = json.loads((folder / f"{tool}.json").read_text())
        np.savez(folder / f"{tool}_made.npz", **globals()[f"run_{tool}"](given, folder))
