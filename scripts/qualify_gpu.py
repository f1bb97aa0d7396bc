"""Builds, gates, sanitises and times the CUDA backends, and writes one record. Needs no network."""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
KIT, BUILD = ROOT / "build/gpu-kit", ROOT / "build/gpu"
PARTS = ("ssb", "msrm", "density", "ple")
# msrm launches no kernel of its own.
PARTS_WITH_KERNELS = ("ssb", "density", "ple")

Outcome = dict[str, Any]


@dataclass
class Step:
    """Its commands run side by side, and each is stopped after `seconds`."""

    seconds: float
    commands: dict[str, list[object]]
    needed_by_the_rest: bool = False


def list_steps(rehearse: bool) -> dict[str, Step]:
    """The most valuable come first."""
    assay, python = BUILD / "assay", sys.executable
    options = "-DASSAY_CUDA=ON", "-DASSAY_FILES=OFF", "-DASSAY_PYTHON=ON"
    configure = "cmake", "-G", "Ninja", "-B", BUILD, *options, f"-DPython_EXECUTABLE={python}"
    modules = (f"_{part}" for part in ("core", "density", "ple", "qualify", "ssb"))
    build = "cmake", "--build", BUILD, "--target", "assay_command", *modules
    device = "--device", "cpu" if rehearse else "cuda"
    small = ("--rehearse",) if rehearse else ()

    def gates(part: str) -> list[object]:
        return [assay, "qualify", part, *device, "--json"]

    def sanitized(tool: str, parts: tuple[str, ...]) -> dict[str, list[object]]:
        checker = () if rehearse else ("compute-sanitizer", "--error-exitcode", "1", "--tool", tool)
        return {f"{part} under {tool}": [*checker, *gates(part)] for part in parts}

    def timed(part: str) -> dict[str, list[object]]:
        return {f"{part}'s times": [python, "benchmarks/gpu.py", part, "--data", BUILD, *small]}

    tensors: list[object] = [python, "-m", "pytest", "-q", "tests/python/test_cuda_torch.py"]
    return {
        "configure": Step(60, {"configure": [*configure]}, needed_by_the_rest=True),
        "build": Step(600, {"build": [*build]}, needed_by_the_rest=True),
        "gates": Step(90, {f"{p}'s gates": gates(p) for p in PARTS} | {"tensors": tensors}),
        "memcheck": Step(120, sanitized("memcheck", PARTS)),
        "time-ssb": Step(150, timed("ssb")),
        "time-density": Step(90, timed("density")),
        "time-ple": Step(120, timed("ple")),
        "racecheck": Step(180, sanitized("racecheck", PARTS_WITH_KERNELS)),
        "time-msrm": Step(240, {"msrm's times": [assay, "bench", "msrm", *device]}),
    }


def environment() -> dict[str, str]:
    first: dict[str, list[Path]] = {"PYTHONPATH": [BUILD / "python", ROOT / "tests/python"]}
    if KIT.exists():
        first["PYTHONPATH"].append(KIT / "python")
        first |= {
            "PATH": [KIT / "bin"],
            "LD_LIBRARY_PATH": [KIT / "lib"],
            "CMAKE_PREFIX_PATH": [KIT],
        }
    return dict(os.environ) | {
        name: os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(name)]))
        for name, folders in first.items()
    }


def run(name: str, command: list[object], limit_s: float | None) -> Outcome:
    start, words = time.monotonic(), [str(word) for word in command]
    if shutil.which(words[0]) is None:
        print(f"{name}: not run, since {words[0]} is missing", flush=True)
        return {"name": name, "status": "not run", "reason": f"{words[0]} is missing"}
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=ROOT, env=environment(), process_group=0, **pipes) as job:
        try:
            output, errors = job.communicate(timeout=limit_s)
            # compute-sanitizer can end with 0 where its program never ran.
            is_mute = "--json" in words and '"verdict"' not in output
            status = "failed" if job.returncode or is_mute else "passed"
        except subprocess.TimeoutExpired:
            os.killpg(job.pid, signal.SIGKILL)
            (output, errors), status = job.communicate(), "timed out"
        except KeyboardInterrupt:
            os.killpg(job.pid, signal.SIGKILL)
            raise
    seconds = round(time.monotonic() - start, 1)
    print(f"{name}: {status} in {seconds} s", flush=True)
    if status != "passed":
        print(output[-2000:], errors[-2000:], sep="\n", flush=True)
    elif name.endswith("times"):
        print(output, flush=True)
    outcome = {"name": name, "status": status, "seconds": seconds, "errors": errors[-20000:]}
    with contextlib.suppress(ValueError):
        return outcome | {"result": json.loads(output)}
    return outcome | {"output": output[-20000:]}


def run_step(step: Step, rehearse: bool) -> list[Outcome]:
    limit_s = None if rehearse else step.seconds
    with ThreadPoolExecutor(len(step.commands)) as pool:
        return list(pool.map(lambda entry: run(*entry, limit_s), step.commands.items()))


def all_passed(outcomes: list[Outcome]) -> bool:
    return all(outcome["status"] == "passed" for outcome in outcomes)


def save(verdict: str, outcomes: list[Outcome]) -> None:
    BUILD.mkdir(parents=True, exist_ok=True)
    record = {"format_version": 1, "verdict": verdict, "steps": outcomes}
    (BUILD / "record.json").write_text(json.dumps(record, indent=1))


def main() -> int:
    names = list(list_steps(rehearse=False))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=names, default=names, help="only these")
    parser.add_argument("--rehearse", action="store_true", help="put the CPU in the GPU's place")
    options = parser.parse_args()
    steps = [step for name, step in list_steps(options.rehearse).items() if name in options.steps]
    if not options.rehearse:
        steps.insert(0, Step(30, {"GPU": ["nvidia-smi"]}, needed_by_the_rest=True))
    outcomes: list[Outcome] = []
    for step in steps:
        outcomes += run_step(step, options.rehearse)
        save("unfinished", outcomes)
        if step.needed_by_the_rest and not all_passed(outcomes):
            break
    passed = all_passed(outcomes)
    verdict = "failed" if not passed else "rehearsed" if options.rehearse else "passed"
    save(verdict, outcomes)
    print(f"Verdict: {verdict}. The record is build/gpu/record.json.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
