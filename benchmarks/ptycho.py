"""Times `assay ptycho` beside PtyRAD, phaser and quantem, and measures how it scales."""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from instrument_sets import cached
from ptycho_sets import score

PEERS = ("ptyrad", "phaser", "quantem")
RATES = (0.003, 0.01, 0.03)
GOAL = 0.98
CRYSTAL = {"specimen": "silicon", "thickness": 15, "aberrations": {"C10_nm": -10}, "dose": 20000}
SETUP = {"voltage": 300, "semiangle": 25, "scan_step": 0.35, "disk_radius": 16, "center": (32, 32)}


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.folder = options, options.data
        self.folder.mkdir(parents=True, exist_ok=True)
        self.scan = cached(scan_shape="128x128", **CRYSTAL, **SETUP)
        self.result = self.folder / "ptycho.h5"

    def save(self, positions: int, window: int = 64) -> Path:
        """A corner of the scan, or the scan repeated, on a detector that is padded to `window`."""
        path, margin = self.folder / f"ptycho_{positions}_{window}.npy", (window - 64) // 2
        shape = (positions, positions, window, window)
        counts = np.lib.format.open_memmap(path, "w+", np.uint16, shape)
        for row in range(positions):
            line = self.scan.counts[row % 128, np.arange(positions) % 128]
            counts[row] = np.pad(line, ((0, 0), (margin, margin), (margin, margin)))
        counts.flush()
        return path

    def assay(self, scan: Path, *more: object) -> dict[str, Any]:
        numbers = [f"--{name.replace('_', '-')}={SETUP[name]}" for name in list(SETUP)[:3]]
        command = ["/usr/bin/time", "-f", "%M", self.options.command, "ptycho", scan, *numbers]
        command += ["-o", self.result, "--json", *more]
        began = time.perf_counter()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        peak = 1024 * int(done.stderr.splitlines()[-1])
        return dict(json.loads(done.stdout), wall=time.perf_counter() - began, peak=peak)

    def peer(self, name: str, scan: Path, **settings: float) -> dict[str, Any]:
        output = self.folder / "peer.npz"
        task = {"peer": name, "scan": str(scan), "output": str(output), "truth": self.scan.truth}
        cores = sorted(os.sched_getaffinity(0))[: int(settings["threads"])]
        command = ["taskset", "-c", ",".join(map(str, cores)), self.options.peers]
        command += [Path(__file__).with_name("ptycho_worker.py"), json.dumps(task | settings)]
        environment = os.environ | {"MPLBACKEND": "Agg", "OMP_NUM_THREADS": str(len(cores))}
        subprocess.run(command, env=environment, capture_output=True, check=True)
        with np.load(output) as found:
            return dict(found)

    def correlation(self, phase: Any, pixel: float) -> float:
        return float(score(self.scan, np.nan_to_num(phase), float(pixel))[0])

    def units(self) -> None:
        for window, positions, batch in ((64, 24, 16), (128, 16, 8)):
            scan, units = self.save(positions, window), positions**2 * 10 * 4
            given = ("--slices", 10, "--modes", 4, "--window", window, "--oversampling", 1)
            found = self.assay(scan, *given, "--passes", 10, "--threads", 1)
            ours = found["seconds"]["passes"] / 10 / units
            settings = {"slices": 10, "modes": 4, "passes": 3, "batch": batch, "threads": 1}
            line = f"One unit at a window of {window}: assay {1e6 * ours:.1f} µs"
            for name in PEERS:
                seconds = self.peer(name, scan, rate=0.01, **settings)["seconds"]
                theirs = np.diff(seconds).min() / units
                line += f", {name} {1e6 * theirs:.0f} ({theirs / ours:.1f}x)"
            print(line, flush=True)

    def to_goal(self) -> None:
        whole, corner = self.save(128), self.save(32)
        for passes in range(1, 9):
            found = self.assay(whole, "--passes", passes, "--threads", 2)
            with h5py.File(self.result) as file:
                reached = self.correlation(file["phase"][()], found["pixel_size_A"])
            if reached >= GOAL:
                break
        ours = found["wall"]
        print(
            f"assay, blind: {reached:.3f} after pass {passes}, in {ours:.1f} s",
            found["seconds"],
            flush=True,
        )
        settings = {"slices": 15, "modes": 1, "threads": 2}
        for name in PEERS:

            def after_a_corner(rate: float, name: str = name) -> float:
                run = self.peer(name, corner, rate=rate, passes=1, batch=4, **settings)
                return self.correlation(run["phases"][-1], run["pixel"])

            rate = max(RATES, key=after_a_corner)
            run = self.peer(
                name, whole, rate=rate, passes=self.options.peer_passes, batch=32, **settings
            )
            scores = [self.correlation(phase, run["pixel"]) for phase in run["phases"]]
            first = next((i for i, each in enumerate(scores) if each >= GOAL), len(scores) - 1)
            seconds = run["seconds"][first]
            print(
                f"{name} at a rate of {rate}: {scores[first]:.3f} after pass {first + 1}, "
                f"in {seconds:.1f} s ({seconds / ours:.1f}x)",
                flush=True,
            )

    def scaling(self) -> None:
        given = ("--slices", 15, "--modes", 1, "--window", 64, "--oversampling", 1)

        def a_pass(scan: Path, threads: int, passes: int) -> float:
            found = self.assay(scan, *given, "--passes", passes, "--threads", threads)
            return float(found["seconds"]["passes"] / passes)

        whole = self.save(128)
        one, two, tenth = a_pass(whole, 1, 2), a_pass(whole, 2, 2), a_pass(self.save(40), 2, 10)
        print(f"Two threads over one: {one / two:.2f}x, with {two:.2f} s a pass")
        print(f"{128**2 / 40**2:.2f} times the positions: {two / tenth:.1f}x the time", flush=True)

    def memory(self) -> None:
        scan = self.save(256, 128)
        given = ("--slices", 20, "--modes", 4, "--window", 128, "--oversampling", 1)
        found = self.assay(scan, *given, "--passes", 1)
        scan.unlink()
        print(f"The large scan: {found['peak'] / 1e9:.2f} GB", found["seconds"])


def main() -> None:
    parts = ("units", "to_goal", "scaling", "memory")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", required=True)
    parser.add_argument("--peers", required=True, help="the Python that has the peers")
    parser.add_argument("--data", type=Path, required=True, help="a folder for the scans")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--peer-passes", type=int, default=2, help="over the whole scan")
    options = parser.parse_args()
    bench = Bench(options)
    for part in options.only or parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
