"""Prints msrm's table for docs/performance.md, against multimodalsrm on the same cores."""

import argparse
import ctypes
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msrm_scenes as scenes
import msrm_worker
from assay import msrm, qualify
from paired import HEADER, SETTLE_SECONDS, compare, side

Job = Callable[[str], float]
PLAIN = scenes.as_multimodalsrm(msrm)


def timed(work: Callable[[], object]) -> tuple[float, object]:
    time.sleep(SETTLE_SECONDS)
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def whole_fit(work: str, job: str, ours: Job, peer: Job) -> None:
    """The package's fits take too long to repeat, so this is one pair."""
    (slow, theirs), (fast, own) = timed(partial(peer, job)), timed(partial(ours, job))
    if not own <= theirs + 1e-12 * abs(theirs):
        raise SystemExit(f"{work}: the objective is {own}, above the package's {theirs}.")
    row(
        work,
        f"{fast:.3g} s",
        f"{slow:.3g} s",
        f"{slow / fast:.0f}x (one pair)",
        f"objective {own:.12g}, theirs {theirs:.12g}",
    )


def in_gradients(work: str, job: str, peer: Job, inference: str, data: dict) -> None:
    unit = statistics.median(timed(partial(peer, job))[0] for _ in range(3))
    seconds, model = timed(partial(scenes.film_gp(PLAIN, inference=inference).fit, data))
    chains = model.sampling_diagnostics_
    passed = chains["passes"] if chains else model.qualified_
    detail = (
        f"R-hat {chains['max_rank_rhat']:.4f}, ESS {chains['min_bulk_ess']:.0f}"
        if chains
        else f"gradient {model.map_diagnostics_['physical_projected_gradient']:.1g}"
    )
    row(
        work,
        f"{seconds:.3g} s",
        f"one gradient: {unit:.3g} s",
        f"{seconds / unit:.3g} gradients",
        f"{'passes' if passed else 'FAILS'}: {detail}",
    )


def resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def scaling(options: argparse.Namespace) -> str:
    """The memory is the growth of the peak, from preparing the data through one gradient."""
    sides, memory = [], []
    for length in (8, 1):
        data = scenes.film(msrm, 454 * length, censored=0.05)
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmRSS")
        problem = scenes.film_gp(PLAIN).problem(data)
        x = scenes.plausible_point(problem)
        if problem.evaluate(x)["fallbacks"]:
            raise SystemExit("Censored rows caused a fallback.")
        memory.append(resident("VmHWM") - before)
        sides.append(side(f"{length} x", partial(problem.value_gradient, x)))
    plan = qualify.Plan(*sides[::-1], name="msrm scaling", gate=None, stage="work")
    record = qualify.compare(plan, record=options.data / "records")
    low, high = record.interval
    return (
        f"Eight times the length, 5% censored: {record.ratio:.1f}x the time "
        f"({low:.1f} to {high:.1f}), "
        f"{memory[0] / memory[1]:.1f}x the memory ({memory[0] / 1e6:.0f} MB)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="a Python that has multimodalsrm")
    parser.add_argument("--data", type=Path, required=True, help="a folder for the records")
    parser.add_argument("--pairs", type=int, default=6)
    options = parser.parse_args()
    known = msrm_worker.jobs(PLAIN)
    with subprocess.Popen(
        [options.peers, msrm_worker.__file__],
        env=os.environ | {"JAX_ENABLE_X64": "true"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as worker:

        def peer(job: str) -> float:
            print(job, file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        def ours(job: str) -> float:
            return known[job]()

        worker.stdout.readline()
        print(HEADER, flush=True)
        whole_fit("R fit, E", "R fit", ours, peer)
        whole_fit("MAP, 435 features, 150 s", "MAP", ours, peer)
        for job in ("gradient E", "gradient F"):
            if abs(ours(job) / peer(job) - 1) > 1e-10:
                raise SystemExit(f"The objectives of {job} differ.")
        sides = (
            side(name, partial(job, "gradient E"))
            for name, job in (("multimodalsrm", peer), ("assay", ours))
        )
        compare(options, "Objective and gradient, E", *sides)
        in_gradients("MAP, E", "gradient E", peer, "map", scenes.film(msrm))
        in_gradients("Posterior, F", "gradient F", peer, "posterior", scenes.shape_f(msrm))
    print("", scaling(options), sep="\n")


if __name__ == "__main__":
    main()
