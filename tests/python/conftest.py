import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ASSAY_BUILD", ROOT / "build/release"))
CALIBRATION = ("--voltage", 200, "--semiangle", 25, "--scan-step", 0.25)

# A job started in the background inherits an ignored SIGINT, and would never see Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


def require(path, reason):
    if not path.exists():
        # In CI these must run, so their absence is a failure.
        (pytest.fail if os.environ.get("ASSAY_REQUIRE_ALL") else pytest.skip)(reason)
    return path


def run_assay(*arguments, **options):
    command = [str(part) for part in (BUILD / "assay", *arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def run_json(*arguments):
    done = run_assay(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_refused(done, *phrases):
    assert done.returncode == 2, done.stderr
    assert done.stdout == ""
    # On a slow machine, progress comes first.
    assert len(re.sub(r"^.*: +\d+%\n", "", done.stderr, flags=re.M).splitlines()) == 1, done.stderr
    for phrase in phrases:
        assert phrase in done.stderr


@dataclass
class Simulated:
    path: Path
    truth: dict
    atoms: np.ndarray  # row, column and depth in angstroms
    symbols: list

    @property
    def counts(self):
        return np.load(self.path)


def simulate(folder, name="scan.npy", aberrations=None, **options):
    """Runs `assay simulate`; each keyword is one of its options."""
    arguments = ["simulate", "-o", folder / name]
    for key, value in (aberrations or {}).items():
        arguments += ["--aberration", f"{key}={value}"]
    for key, value in options.items():
        text = ",".join(map(str, value)) if isinstance(value, tuple | np.ndarray) else value
        arguments.append(f"--{key.replace('_', '-')}={text}")
    done = run_assay(*arguments)
    assert done.returncode == 0, done.stderr
    stem = name.removesuffix(".npy").removesuffix("_master.h5")
    lines = [line.split() for line in (folder / f"{stem}_atoms.xyz").read_text().splitlines()[2:]]
    return Simulated(
        folder / name,
        json.loads((folder / f"{stem}_truth.json").read_text()),
        np.array([line[1:] for line in lines], float).reshape(-1, 3),
        [line[0] for line in lines],
    )


@pytest.fixture
def tmp_path(tmp_path):
    """Scans are large, so they do not outlive their test."""
    yield tmp_path
    for scan in tmp_path.glob("*.npy"):
        scan.unlink()


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A small scan of a crystal with every kind of unknown in it."""
    return simulate(
        tmp_path_factory.mktemp("small"),
        aberrations={"C10_nm": -5, "C12_nm": 1.5, "phi12_deg": 30, "C21_nm": 50, "phi21_deg": 70},
        scan_shape="56x64",
        detector_shape="32x36",
        disk_radius=11,
        center=(15.3, 18.6),
        rotation=-169,
        transpose="yes",
        dose=20000,
    )


@pytest.fixture(scope="session")
def shared_data():
    return require(ROOT.parent / "shared/data/4dstem", "the shared test data are absent")


@pytest.fixture(scope="session")
def peer_python():
    peers = Path(os.environ.get("ASSAY_PEERS", Path.home() / ".cache/assay/peers"))
    return require(peers / "ready", "the peers are absent; run `make peers`").parent / "bin/python"


@pytest.fixture(scope="session")
def other_peers(peer_python):
    """The programs of the environment that has py4DSTEM and LiberTEM."""
    peers = peer_python.parents[1]
    return (
        require(peers / "ready-others", "LiberTEM is absent; run `make peers`").parent
        / "others/bin"
    )
