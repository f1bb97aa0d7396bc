"""Prints the table of whole SSB jobs against each other, for docs/performance.md."""

import argparse
import json
import random
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import full_scan
import numpy as np
from assay.ssb import load_result, wavefront_error


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int
    found: dict


def run(command: Path, arguments: list[str], output: Path) -> Measured:
    timed = ["/usr/bin/time", "-f", "%M", command, "ssb", *arguments, *full_scan.CALIBRATION]
    start = time.perf_counter()
    done = subprocess.run(
        [*timed, "-o", output, "--json"], capture_output=True, text=True, check=True
    )
    peak = 1024 * int(done.stderr.splitlines()[-1])
    return Measured(time.perf_counter() - start, peak, json.loads(done.stdout))


def list_jobs(command: Path, folder: Path) -> dict[str, tuple[str, list[str]]]:
    """Each job's baseline, and its arguments."""

    def dense(side: int, detector: int) -> list[str]:
        master = full_scan.write_full_scan(command, folder, side, detector)
        return [str(master), "--scan-shape", f"{side}x{side}"]

    full, small = "Full size", "256 x 256 scan, 64 x 64 detector"
    jobs = {full: (full, dense(512, 192))}
    for more in ("--tilt", "--tilt --search broad", "--memory 2G", "--memory 1G"):
        jobs[f"`{more}`"] = full, jobs[full][1] + more.split()
    return jobs | {
        "Sparse events": (full, [str(full_scan.write_sparse_scan(command, folder)), "--bin", "4"]),
        small: (small, dense(256, 64)),
        "1024 x 1024 scan, 64 x 64 detector": (small, dense(1024, 64)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, required=True, help="the assay executable")
    parser.add_argument("--data", type=Path, required=True, help="a folder with 4 GB free")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    jobs = list_jobs(options.command, options.data)
    outputs = {name: options.data / f"job{number}.h5" for number, name in enumerate(jobs)}
    runs: dict[str, list[Measured]] = {name: [] for name in jobs}
    for seed in range(options.rounds):
        for name in random.Random(seed).sample(list(jobs), len(jobs)):
            runs[name].append(run(options.command, jobs[name][1], outputs[name]))

    print(
        "| Job | Time | Over its baseline | Peak memory | Wavefront error |\n|---|---|---|---|---|"
    )
    for name, (baseline, _) in jobs.items():
        if "--memory" in name:
            np.testing.assert_array_equal(
                *(load_result(outputs[each]).phase for each in (name, baseline))
            )
        ratios = [a.seconds / b.seconds for a, b in zip(runs[name], runs[baseline], strict=True)]
        error = wavefront_error(runs[name][0].found["aberrations"], full_scan.ABERRATIONS, 300, 30)
        cells = [
            name,
            f"{median(each.seconds for each in runs[name]):.3g} s",
            ""
            if name == baseline
            else f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
            f"{max(each.peak_bytes for each in runs[name]) / 1e9:.2f} GB",
            f"{error:.3f} rad",
        ]
        print(f"| {' | '.join(cells)} |")
    for name in jobs:
        found = runs[name][-1].found
        stages = ", ".join(
            f"{stage} {seconds:.2f} s" for stage, seconds in found["seconds"].items()
        )
        print(f"{name}: {stages}; {found['rereads']} rereads.")


if __name__ == "__main__":
    main()
