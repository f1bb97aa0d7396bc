"""Writes the benchmarks' large scans. The full-size one is 512 x 512 x 192 x 192 uint16."""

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


def simulate(command: Path, output: Path, **options: object) -> None:
    aberrations = ",".join(f"{name}={value}" for name, value in ABERRATIONS.items())
    options |= {"rotation": 133, "specimen_rotation": 0, "aberration": aberrations}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    arguments = [str(command), "simulate", "-o", str(output), *CALIBRATION, *flags]
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)


def simulate_chunks(command: Path, folder: Path, detector: int) -> list[bytes]:
    with TemporaryDirectory(dir=folder) as scratch, ExitStack() as files:
        master = Path(scratch) / "tile_master.h5"
        scale = detector / DETECTOR[0]
        simulate(
            command,
            master,
            scan_shape=f"{SIMULATED_SIDE}x{SIMULATED_SIDE}",
            detector_shape=f"{detector}x{detector}",
            disk_radius=53 * scale,
            center=f"{95.3 * scale},{96.6 * scale}",
            dose=round(50000 * scale**2),
        )
        return [
            stack.id.read_direct_chunk((frame, 0, 0))[1]
            for stack in stacks(master, files)
            for frame in range(len(stack))
        ]


def write_full_scan(
    command: Path, folder: Path, side: int = SIDE, detector: int = DETECTOR[0]
) -> Path:
    """Each position takes, at random, one of the simulated noise draws of its pattern."""
    stem = "full" if (side, detector) == (SIDE, DETECTOR[0]) else f"scan{side}_{detector}"
    master = folder / f"{stem}_master.h5"
    if master.exists():
        return master
    folder.mkdir(parents=True, exist_ok=True)
    chunks = simulate_chunks(command, folder, detector)
    draws = np.random.default_rng(0).integers(SIMULATED_SIDE // PERIOD, size=(2, side, side))
    rows, columns = np.indices((side, side)) % PERIOD + PERIOD * draws
    sources = (rows * SIMULATED_SIDE + columns).ravel()

    links = {}
    for number, first in enumerate(range(0, sources.size, FRAMES_PER_FILE), start=1):
        part = sources[first : first + FRAMES_PER_FILE]
        name = f"{stem}_data_{number:06}.h5"
        with h5py.File(folder / name, "w") as file:
            stack = file.create_dataset(
                "entry/data/data",
                (part.size, detector, detector),
                np.uint16,
                chunks=(1, detector, detector),
                **hdf5plugin.Bitshuffle(),
            )
            for frame, source in enumerate(part):
                stack.id.write_direct_chunk((frame, 0, 0), chunks[source])
        links[f"entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/entry/data/data")
    with h5py.File(master, "w") as file:
        file.update(links)
    return master


def write_sparse_scan(command: Path, folder: Path) -> Path:
    """stempy's events: 200 on each frame of 576 x 576. Binned by 4, the disk is the full scan's."""
    path = folder / "sparse.h5"
    if path.exists():
        return path
    with TemporaryDirectory(dir=folder) as scratch:
        tile = Path(scratch) / "tile.npy"
        shapes = {"scan_shape": f"{PERIOD}x{PERIOD}", "detector_shape": "144x144"}
        simulate(command, tile, **shapes, disk_radius=53, dose=0)
        patterns = np.load(tile).reshape(PERIOD, PERIOD, -1).astype(float)
    random = np.random.default_rng(0)
    events = np.empty((SIDE, SIDE, 200), np.uint32)
    for row, column in np.ndindex(PERIOD, PERIOD):
        part, pattern = events[row::PERIOD, column::PERIOD], patterns[row, column]
        binned = random.choice(pattern.size, part.shape, p=pattern / pattern.sum())
        down, right = 4 * np.array(np.divmod(binned, 144)) + random.integers(
            4, size=(2, *part.shape)
        )
        part[:] = 576 * down + right
    with h5py.File(path, "w") as file:
        file.attrs["version"] = 3
        group = file.create_group("electron_events")
        group.create_dataset("scan_positions", data=np.arange(SIDE**2)).attrs.update(
            Nx=SIDE, Ny=SIDE
        )
        frames = group.create_dataset("frames", (SIDE**2,), h5py.vlen_dtype(np.uint32))
        frames.attrs.update(Nx=576, Ny=576)
        frames[:] = events.reshape(SIDE**2, -1)
    return path
