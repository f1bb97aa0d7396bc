"""Prints the table of msrm's own defaults and of assay-bids, for docs/performance.md."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import bids_study
import msrm_scenes as scenes
import numpy as np
import psutil
from assay import msrm
from conftest import ROOT

SHERLOCK = ROOT.parent / "shared/data/msrm/sherlock.npz"
BRAINIAK = """
import sys, time, numpy as np
from brainiak.funcalign.srm import SRM
people = [own[:946].T.astype(float, order="C") for own in np.load(sys.argv[1])["voxels"]]
for _ in sys.stdin:
    start = time.perf_counter()
    SRM(features=10).fit(people)
    print(time.perf_counter() - start, flush=True)
"""


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(one: Callable[[], float], other: Callable[[], float], pairs: int) -> str:
    """The first pair warms both up."""
    times = []
    for _ in range(pairs + 1):
        times.append([(time.sleep(0.3), side())[1] for side in (one, other)])
    ratios = sorted(a / b for a, b in times[1:])
    ours, theirs = map(median, zip(*times[1:], strict=True))
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    return f"{median(ratios):.2f}x the time ({spread}): {ours:.3g} s against {theirs:.3g}"


def against_brainiak(options: argparse.Namespace) -> str:
    times = 1.5 * np.arange(946)
    voxels = np.load(SHERLOCK)["voxels"]
    data = {p: {"brain": msrm.TimeSeries(own[:946], times)} for p, own in enumerate(voxels)}
    model = msrm.MultimodalSRM(10, latent_dt=1.5)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([options.brainiak, "-c", BRAINIAK, SHERLOCK], **pipes) as peer:

        def theirs() -> float:
            print(file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        return in_turns(lambda: seconds_of(lambda: model.fit(data)), theirs, 9)


def against_white_noise(_: argparse.Namespace) -> str:
    data = scenes.film(msrm)
    own, plain = (scenes.film_gp(api) for api in (msrm, scenes.as_multimodalsrm(msrm)))
    return in_turns(
        lambda: seconds_of(lambda: own.fit(data)), lambda: seconds_of(lambda: plain.fit(data)), 3
    )


def ten_times_the_length(_: argparse.Namespace) -> str:
    long, short = (scenes.film(msrm, 454 * length, 360) for length in (10, 1))
    return "; ".join(
        f"{name}: "
        + in_turns(
            lambda model=model: seconds_of(lambda: model.fit(long)),
            lambda model=model: seconds_of(lambda: model.fit(short)),
            2,
        )
        for name, model in (("GP", scenes.film_gp(msrm)), ("R", scenes.film_r(msrm)))
    )


def large_study(options: argparse.Namespace) -> str:
    """The memory is the greatest sum over the command and its workers."""
    labels = bids_study.make_atlas((42, 50, 42))
    with TemporaryDirectory(dir=options.data) as folder:
        derivatives, _ = bids_study.write_study(
            Path(folder), people=20, runs=1, volumes=2000, stimulus="recording", labels=labels
        )
        given = derivatives, f"{folder}/out", "group", "--task", "film", "--regions", "10"
        start, peak = time.perf_counter(), 0
        command = psutil.Popen([sys.executable, "-m", "assay.bids", *given])
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.05)
        if command.returncode != 0:
            raise SystemExit("assay-bids failed.")
        seconds = time.perf_counter() - start
    return f"{peak / 1e9:.1f} GB and {seconds:.0f} s, for {(labels > 0).sum()} voxels"


def main() -> None:
    rows = {
        "brainiak": against_brainiak,
        "noise": against_white_noise,
        "length": ten_times_the_length,
        "study": large_study,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brainiak", type=Path, help="a Python that has BrainIAK")
    parser.add_argument("--data", type=Path, help="a folder with room for 10 GB")
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    options = parser.parse_args()
    for name in options.rows:
        print(f"| {name} | {rows[name](options)} |", flush=True)


if __name__ == "__main__":
    main()
