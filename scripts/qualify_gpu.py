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
# msrm launches no kernel of its own, so it can have no race.
SANITIZED = {"memcheck": PARTS, "racecheck": ("ssb", "density", "ple")}

Step = dict[str, Any]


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


@dataclass
class Runner:
    deadline: float

    def run(self, name: str, *command: object) -> Step:
        start, words = time.monotonic(), [str(word) for word in command]
        if start >= self.deadline:
            return {"name": name, "status": "not run", "reason": "no time was left"}
        if shutil.which(words[0]) is None:
            return {"name": name, "status": "not run", "reason": f"{words[0]} is missing"}
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(words, cwd=ROOT, env=environment(), process_group=0, **pipes) as job:
            try:
                output, errors = job.communicate(timeout=self.deadline - start)
                status = "failed" if job.returncode else "passed"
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
        step = {"name": name, "status": status, "seconds": seconds, "errors": errors[-20000:]}
        with contextlib.suppress(ValueError):
            return step | {"result": json.loads(output)}
        return step | {"output": output[-20000:]}

    def together(self, steps: list[tuple[Any, ...]]) -> list[Step]:
        with ThreadPoolExecutor(len(steps)) as pool:
            return list(pool.map(lambda step: self.run(*step), steps))


def qualify(runner: Runner, rehearse: bool, steps: list[Step]) -> None:
    assay, python = BUILD / "assay", sys.executable
    options = "-DASSAY_CUDA=ON", "-DASSAY_FILES=OFF", "-DASSAY_PYTHON=ON"
    configure = "cmake", "-G", "Ninja", "-B", BUILD, *options, f"-DPython_EXECUTABLE={python}"
    modules = (f"_{part}" for part in ("core", "density", "ple", "qualify", "ssb"))
    build = "cmake", "--build", BUILD, "--target", "assay_command", *modules
    needed = [] if rehearse else [("GPU", "nvidia-smi")]
    for step in [*needed, ("configure", *configure), ("build", *build)]:
        steps.append(runner.run(*step))
        if steps[-1]["status"] != "passed":
            return

    device = "--device", "auto" if rehearse else "cuda"
    checks: list[tuple[Any, ...]] = [
        (f"{part}'s gates", assay, "qualify", part, *device, "--json") for part in PARTS
    ]
    checks.append(("tensors", python, "-m", "pytest", "-q", "tests/python/test_cuda_torch.py"))
    steps += runner.together(checks)

    # Timings come before the sanitizers, whose length is the least certain, and run alone.
    timed = ("--rehearse",) if rehearse else ()
    steps.append(runner.run("benchmarks", python, "benchmarks/gpu.py", "--data", BUILD, *timed))
    print(steps[-1].get("output", ""))
    if rehearse:
        return
    fits = "msrm's whole fits", assay, "bench", "msrm", *device, "--json"
    steps.append(Runner(min(runner.deadline, time.monotonic() + 90)).run(*fits))
    sanitizer = "compute-sanitizer", "--error-exitcode", "1", "--tool"
    steps += runner.together(
        [
            (f"{part} under {tool}", *sanitizer, tool, assay, "qualify", part, *device)
            for tool, parts in SANITIZED.items()
            for part in parts
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="do what needs no GPU, untimed")
    parser.add_argument("--seconds", type=float, default=580, help="stop after this long")
    options = parser.parse_args()
    steps: list[Step] = []
    seconds = 86400 if options.rehearse else options.seconds
    qualify(Runner(time.monotonic() + seconds), options.rehearse, steps)
    passed = all(step["status"] == "passed" for step in steps)
    verdict = "failed" if not passed else "rehearsed" if options.rehearse else "passed"
    BUILD.mkdir(parents=True, exist_ok=True)
    record = {"format_version": 1, "verdict": verdict, "steps": steps}
    (BUILD / "record.json").write_text(json.dumps(record, indent=1))
    for step in steps:
        if "reason" in step:
            print(f"{step['name']}: not run, since {step['reason']}")
    print(f"Verdict: {verdict}. The record is build/gpu/record.json.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
