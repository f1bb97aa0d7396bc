"""Runs the main job with another build of the command, given as this script's arguments."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
DUCK = ROOT.parent / "shared/data/4dstem/simulated/duck.h5"
NATIVE = ROOT / "build/release/assay"
PORT = sys.argv[1:] or ["assay"]


def run(command, *arguments):
    return subprocess.check_output([*command, *map(str, arguments)])


def fit(command, scan, voltage, semiangle, step):
    given = "--voltage", voltage, "--semiangle", semiangle, "--scan-step", step
    with TemporaryDirectory() as folder:
        found = json.loads(run(command, "ssb", scan, *given, "-o", f"{folder}/fit.h5", "--json"))
    return found | found["aberrations"]


def check_simulated(scan):
    sizes = "--scan-shape", "32x32", "--detector-shape", "32x32", "--dose", 3e4
    run(PORT, "simulate", "-o", scan, *sizes, "--rotation", 133, "--aberration", "C10_nm=-8")
    found = fit(PORT, scan, 200, 25, 0.25)
    defocus, rotation = found["C10_nm"], found["rotation_deg"]
    print(f"Simulated: C10 is {defocus:.4f} nm for -8, and the rotation {rotation:.4f} for 133.")
    assert abs(defocus + 8) < 0.7
    assert abs(rotation - 133) < 1.5


def check_duck():
    found, native = (fit(command, DUCK, 80, 18.8, 5) for command in (PORT, [NATIVE]))
    for name in ("C10_nm", "C12_nm", "rotation_deg"):
        error = native["errors"][name]
        print(f"Duck: {name} is {found[name]:.5f}, and natively {native[name]:.5f} ± {error:.2f}.")
        assert abs(found[name] - native[name]) <= error
    assert found["transposed"] == native["transposed"]


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        check_simulated(f"{name}/scan_master.h5")
    if DUCK.exists() and NATIVE.exists():
        check_duck()
    else:
        print("The duck is skipped, since it needs ../shared and a native build.")
