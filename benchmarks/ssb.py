"""Prints the table of docs/performance.md. Each ratio comes from alternating runs of both sides."""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import full_scan
import numpy as np
from assay.ssb import SSB, wavefront_error

Timer = Callable[[], float]

# An idle thread pool spins for a while, and would slow whatever ran next.
SETTLE_SECONDS = 0.3


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(work: str, ours: Timer, peer_name: str, peer: Timer, pairs: int) -> None:
    times = []
    for _ in range(pairs):
        theirs = peer()
        time.sleep(SETTLE_SECONDS)
        times.append((ours(), theirs))
    ratios = [theirs / mine for mine, theirs in times]
    mine, theirs = (statistics.median(side) for side in zip(*times, strict=True))
    low, middle, high = (
        f"{ratio:.{2 if ratio < 100 else 0}f}" for ratio in np.quantile(ratios, [0, 0.5, 1])
    )
    cells = [work, f"{mine:.3g} s", f"{peer_name}: {theirs:.3g} s", f"{middle}x ({low} to {high})"]
    print(f"| {' | '.join(cells)} |", flush=True)


def read_with_h5py(master: Path) -> None:
    """Into one small, reused buffer, which is h5py's quickest way."""
    buffer = np.empty((100, *full_scan.DETECTOR), np.uint16)
    with ExitStack() as files:
        for stack in full_scan.stacks(master, files):
            for first in range(0, len(stack), len(buffer)):
                count = min(len(buffer), len(stack) - first)
                stack.read_direct(buffer[:count], np.s_[first : first + count])


def whole_job(command: Path, folder: Path, pairs: int) -> list[str]:
    master = full_scan.write_full_scan(command, folder)
    arguments = [str(command), "ssb", str(master), "-o", str(folder / "result.h5"), "--json"]
    arguments += [*full_scan.CALIBRATION, "--scan-shape", f"{full_scan.SIDE}x{full_scan.SIDE}"]
    runs = []

    def run() -> None:
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
            found = json.load(job.stdout)
            runs.append((os.wait4(job.pid, 0)[2].ru_maxrss * 1024, found))

    read = partial(timed, partial(read_with_h5py, master))
    read()  # fills the page cache
    compare("Whole job, full size", partial(timed, run), "h5py reading the files", read, pairs)
    found = runs[-1][1]
    error = wavefront_error(found["aberrations"], full_scan.ABERRATIONS, 300, 30)
    stages = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in found["seconds"].items())
    return [
        f"Whole job: peak memory {max(peak for peak, _ in runs) / 1e9:.2f} GB, "
        f"{found['calibration']['disk_pixels']} disk pixels, {found['upsampling_factor']}x output, "
        f"order {found['trusted_order']}, wavefront error {error:.3f} rad.",
        f"Its stages: {stages}.",
    ]


def against_quantem(command: Path, peers: Path, folder: Path, pairs: int) -> list[str]:
    scan, truth = folder / "small.npy", folder / "small_truth.json"
    aberrations = "C10_nm=-8,C12_nm=2,phi12_deg=30,C21_nm=60,phi21_deg=50,C30_nm=3000"
    simulate = [command, "simulate", "-o", scan, "--rotation", "133", "--aberration", aberrations]
    subprocess.run(simulate, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    ssb = SSB(scan, 200, 25, 0.25)
    fit = ssb.find_aberrations()

    worker = [peers, Path(__file__).with_name("quantem_worker.py"), scan, truth]
    with subprocess.Popen(worker, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def ask(job: str, size: int) -> float:
            print(json.dumps([job, size]), file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        for factor in (1, 2):
            ask("image", factor)
            ours = partial(timed, partial(ssb.reconstruct, fit, factor))
            theirs = partial(ask, "image", factor)
            compare(f"One image, 128 x 128, {factor}x", ours, "quantem", theirs, pairs)
        ours = partial(timed, ssb.find_aberrations)
        compare("Blind fit", ours, "quantem, 200 trials", partial(ask, "trials", 200), 1)
    error = wavefront_error(fit.aberrations, json.loads(truth.read_text())["aberrations"], 200, 25)
    return [
        f"Blind fit: {ssb.calibration.disk_pixels} disk pixels, wavefront error {error:.3f} rad."
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, required=True, help="the assay executable")
    parser.add_argument("--peers", type=Path, required=True, help="a Python that has quantem")
    parser.add_argument("--data", type=Path, required=True, help="a folder with 4 GB free")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--only", choices=["full", "small"])
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)

    print("| Work | assay | Peer | Speed-up (range) |\n|---|---|---|---|", flush=True)
    notes = []
    if options.only != "small":
        notes += whole_job(options.command, options.data, options.pairs)
    if options.only != "full":
        notes += against_quantem(options.command, options.peers, options.data, options.pairs)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
