"""Runs the main job with another build of the command, given as this script's arguments."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
DUCK = ROOT.parent / "shared/data/simulated/duck.h5"
# What the build for x86-64 finds.
DUCK_FIT = json.loads(Path(__file__).with_name("duck_fit.json").read_text())


def run(*arguments):
    return subprocess.check_output([*(sys.argv[1:] or ["assay"]), *map(str, arguments)])


def fit(scan, folder, voltage, semiangle, step):
    given = "--voltage", voltage, "--semiangle", semiangle, "--scan-step", step
    return json.loads(run("ssb", scan, *given, "-o", folder / f"{scan.stem}_fit.h5", "--json"))


def check_simulated(folder):
    scan = folder / "scan_master.h5"
    sizes = "--scan-shape", "32x32", "--detector-shape", "32x32", "--dose", 3e4
    run("simulate", "-o", scan, *sizes, "--rotation", 133, "--aberration", "C10_nm=-8")
    found = fit(scan, folder, 200, 25, 0.25)
    defocus, rotation = found["aberrations"]["C10_nm"], found["rotation_deg"]
    print(f"Simulated: C10 is {defocus:.2f} nm for -8, and the rotation {rotation:.1f} for 133.")
    assert abs(defocus + 8) < 0.7
    assert abs(rotation - 133) < 1.5


def check_duck(folder):
    found = fit(DUCK, folder, 80, 18.8, 5)
    values = found["aberrations"] | {"rotation_deg": found["rotation_deg"]}
    for name, (expected, error) in DUCK_FIT.items():
        print(f"Duck: {name} is {values[name]:.5f}, for {expected} ± {error}.")
        assert abs(values[name] - expected) <= error
    assert not found["transposed"]


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        check_simulated(Path(name))
        if DUCK.exists():
            check_duck(Path(name))
        else:
            print("The duck is skipped, since ../shared is absent.")
