"""Prints SSB's table of peers for docs/performance.md, and keeps each comparison's record."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from timeit import timeit

import full_scan
import numpy as np
from assay import qualify
from assay.ssb import SSB, wavefront_error
from paired import HEADER, SETTLE_SECONDS, compare, side

Compare = Callable[[str, qualify.Side, qualify.Side], None]
Ask = Callable[[str, int | str], None]

QUANTEM = Path(__file__).with_name("quantem_worker.py")
ACBF = Path(__file__).with_name("acbf_worker.py")
MOST_WAVEFRONT_ERROR = 0.05


def require_accuracy(error: float) -> float:
    if not error <= MOST_WAVEFRONT_ERROR:
        raise SystemExit(
            f"The fit's wavefront error is {error:.3f} rad, so its time means nothing."
        )
    return error


def read_with_h5py(master: Path) -> None:
    """Into one small, reused buffer, which is h5py's quickest way."""
    buffer = np.empty((100, *full_scan.DETECTOR), np.uint16)
    with ExitStack() as files:
        for stack in full_scan.stacks(master, files):
            for first in range(0, len(stack), len(buffer)):
                count = min(len(buffer), len(stack) - first)
                stack.read_direct(buffer[:count], np.s_[first : first + count])


def whole_job(command: Path, folder: Path, compare: Compare) -> list[str]:
    master = full_scan.write_full_scan(command, folder)
    arguments = [str(command), "ssb", str(master), "-o", str(folder / "result.h5"), "--json"]
    arguments += [*full_scan.CALIBRATION, "--scan-shape", f"{full_scan.SIDE}x{full_scan.SIDE}"]
    runs = []

    def run() -> None:
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
            found = json.load(job.stdout)
            runs.append((os.wait4(job.pid, 0)[2].ru_maxrss * 1024, found))

    read = side("h5py reading the files", partial(read_with_h5py, master))
    compare("Whole job, full size", read, side("assay ssb", run, command))
    found = runs[-1][1]
    error = require_accuracy(wavefront_error(found["aberrations"], full_scan.ABERRATIONS, 300, 30))
    peak = max(peak for peak, _ in runs)
    stages = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in found["seconds"].items())
    return [
        f"Whole job: peak memory {peak / 1e9:.2f} GB, "
        f"{found['calibration']['disk_pixels']} disk pixels, {found['upsampling_factor']}x output, "
        f"order {found['trusted_order']}, wavefront error {error:.3f} rad.",
        f"Its stages: {stages}.",
    ]


@contextmanager
def worker(
    peers: Path, script: Path, scan: Path, truth: Path, release: Path | str = ""
) -> Iterator[Ask]:
    """`release` is a folder that holds another version than the peers' own."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(release)}
    with subprocess.Popen([peers, script, scan, truth], env=environment, **pipes) as peer:

        def ask(job: str, size: int | str) -> None:
            print(json.dumps([job, size]), file=peer.stdin, flush=True)
            if not peer.stdout.readline():
                raise RuntimeError(f"{script.name} has stopped")

        yield ask


def against_peers(
    command: Path, peers: Path, folder: Path, trials: int, compare: Compare
) -> list[str]:
    scan, truth = folder / "small.npy", folder / "small_truth.json"
    aberrations = "C10_nm=-8,C12_nm=2,phi12_deg=30,C21_nm=60,phi21_deg=50,C30_nm=3000"
    simulate = [command, "simulate", "-o", scan, "--rotation", "133", "--aberration", aberrations]
    simulate.append("--force")
    subprocess.run(simulate, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    ssb = SSB(scan, 200, 25, 0.25)
    fit = ssb.find_aberrations()
    true_aberrations = json.loads(truth.read_text())["aberrations"]
    error = require_accuracy(wavefront_error(fit.aberrations, true_aberrations, 200, 25))

    # quantem takes up to a minute over these, so each is a single pair.
    def single_pair(ask: Ask, kernel: str, method: str) -> str:
        theirs = timeit(partial(ask, "kernel", kernel), number=1)
        time.sleep(SETTLE_SECONDS)
        ours = timeit(partial(ssb.reconstruct, fit, 1, method=method), number=5) / 5
        return f"{method}, 1x: {ours:.3g} s against {theirs:.3g}, {theirs / ours:.0f}x."

    def images(name: str, script: Path, ask: Ask, *factors: int) -> None:
        for factor in factors:
            compare(
                f"The default image, 128 x 128, {factor}x",
                side(name, partial(ask, "image", factor), script),
                side("assay", partial(ssb.reconstruct, fit, factor), command),
            )

    with worker(peers, ACBF, scan, truth) as ask:
        images("fast-acbf", ACBF, ask, 1)
    with worker(peers, QUANTEM, scan, truth) as ask:
        images("quantem", QUANTEM, ask, 1, 2)
        notes = [single_pair(ask, name, name) for name in ("ssb", "obf", "parallax", "icom", "wdd")]
        compare(
            "Blind fit, 128 x 128",
            side(f"quantem, {trials} trials", partial(ask, "trials", trials), QUANTEM),
            side("assay", ssb.find_aberrations, command),
        )
    with worker(peers, QUANTEM, scan, truth, peers.parents[1] / "quantem-0.1.9") as ask:
        ask("image", 1)  # waits until the worker has made its spectrum
        notes.append(single_pair(ask, "mf", "matched"))
    return [
        *notes,
        f"Blind fit: {ssb.calibration.disk_pixels} disk pixels, wavefront error {error:.3f} rad.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, required=True, help="the assay executable")
    parser.add_argument("--peers", type=Path, required=True, help="a Python that has the peers")
    parser.add_argument("--data", type=Path, required=True, help="a folder with 4 GB free")
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--trials", type=int, default=3, help="of quantem's search")
    parser.add_argument("--only", choices=["full", "small"])
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)

    print(HEADER, flush=True)
    notes = []
    if options.only != "small":
        notes += whole_job(options.command, options.data, partial(compare, options))
    if options.only != "full":
        notes += against_peers(
            options.command, options.peers, options.data, options.trials, partial(compare, options)
        )
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
