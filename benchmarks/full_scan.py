"""Writes the full-size benchmark scan: 512 x 512 x 192 x 192 uint16, as ARINA files."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import hdf5plugin
import numpy as np

SIDE = 512
SIMULATED_SIDE = 128
DETECTOR = (192, 192)
FRAMES_PER_FILE = 10000

# Three cells of SrTiO3 span 32 steps, so the patterns repeat with no seam.
PERIOD = 32
STEP_A = 3 * 3.905 / PERIOD
CALIBRATION = ["--voltage", "300", "--semiangle", "30", "--scan-step", str(STEP_A)]
ABERRATIONS = {
    "C10_nm": -6,
    "C12_nm": 1.5,
    "phi12_deg": 30,
    "C21_nm": 30,
    "phi21_deg": 50,
    "C30_nm": 1500,
}


def stacks(master: Path, files: ExitStack) -> list[h5py.Dataset]:
    group = files.enter_context(h5py.File(master))["entry/data"]
    return [group[name] for name in sorted(group)]


def simulate_chunks(command: Path, folder: Path) -> list[bytes]:
    with TemporaryDirectory(dir=folder) as scratch, ExitStack() as files:
        master = Path(scratch) / "tile_master.h5"
        options = {
            "--scan-shape": f"{SIMULATED_SIDE}x{SIMULATED_SIDE}",
            "--detector-shape": "{}x{}".format(*DETECTOR),
            "--disk-radius": "53",
            "--center": "95.3,96.6",
            "--dose": "50000",
            "--rotation": "133",
            "--specimen-rotation": "0",
            "--aberration": ",".join(f"{name}={value}" for name, value in ABERRATIONS.items()),
        }
        flags = [part for option in options.items() for part in option]
        simulate = [str(command), "simulate", "-o", str(master), *CALIBRATION, *flags]
        subprocess.run(simulate, check=True, stdout=subprocess.DEVNULL)
        return [
            stack.id.read_direct_chunk((frame, 0, 0))[1]
            for stack in stacks(master, files)
            for frame in range(len(stack))
        ]


def write_full_scan(command: Path, folder: Path) -> Path:
    """Each position takes, at random, one of the simulated noise draws of its pattern."""
    master = folder / "full_master.h5"
    if master.exists():
        return master
    folder.mkdir(parents=True, exist_ok=True)
    chunks = simulate_chunks(command, folder)
    draws = np.random.default_rng(0).integers(SIMULATED_SIDE // PERIOD, size=(2, SIDE, SIDE))
    rows, columns = np.indices((SIDE, SIDE)) % PERIOD + PERIOD * draws
    sources = (rows * SIMULATED_SIDE + columns).ravel()

    links = {}
    for number, first in enumerate(range(0, sources.size, FRAMES_PER_FILE), start=1):
        part = sources[first : first + FRAMES_PER_FILE]
        name = f"full_data_{number:06}.h5"
        with h5py.File(folder / name, "w") as file:
            stack = file.create_dataset(
                "entry/data/data",
                (part.size, *DETECTOR),
                np.uint16,
                chunks=(1, *DETECTOR),
                **hdf5plugin.Bitshuffle(),
            )
            for frame, source in enumerate(part):
                stack.id.write_direct_chunk((frame, 0, 0), chunks[source])
        links[f"entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/entry/data/data")
    with h5py.File(master, "w") as file:
        file.update(links)
    return master
