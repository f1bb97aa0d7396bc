"""The simulator's conventions against abTEM, which has its own potentials, probe and propagator."""

import subprocess
from pathlib import Path

import numpy as np
import oracle
import pytest
from conftest import simulate

ABERRATIONS = {"C10_nm": -4}
for n, m in oracle.TERMS[1:]:
    ABERRATIONS[f"C{n}{m}_nm"] = 0.9 * oracle.nm_per_edge_radian(n)
    if m:
        ABERRATIONS[f"phi{n}{m}_deg"] = 23.0 * n - 11 * m
OPTIONS = {
    "specimen": "silicon",
    "thickness": 3,
    "tilt": (12, -7),
    "rotation": 52,
    "transpose": "yes",
    "scan_shape": "4x5",
    "scan_step": 0.7,
    "disk_radius": 24,
    "center": (31, 33),
    "dose": 0,
}


def contrast(patterns):
    """What the specimen does to the inside of the disk."""
    rows, columns = np.indices((64, 64))
    inside = patterns.reshape(-1, 64, 64)[:, np.hypot(rows - 31, columns - 33) < 22.5]
    return (inside / inside.mean() - 1).ravel()


def repeat_with_abtem(peer_python, folder):
    script = Path(__file__).with_name("abtem_patterns.py")
    subprocess.run([peer_python, script, folder / "scan"], check=True)
    return np.load(folder / "scan_abtem.npy")


@pytest.fixture(scope="module")
def abtem_contrast(peer_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("abtem")
    simulate(folder, aberrations=ABERRATIONS, **OPTIONS)
    return contrast(repeat_with_abtem(peer_python, folder))


def test_an_imperfect_instrument_agrees(peer_python, tmp_path):
    def varying(patterns):
        """Without the blurred rim, which all the patterns share."""
        inside = contrast(patterns).reshape(4, -1)
        return (inside - inside.mean(0)).ravel()

    options = OPTIONS | {"thickness": 0.4, "scan_shape": "2x2", "aberrations": {"C10_nm": -4}}
    faults = {"source_size": 0.5, "focal_spread": 2, "detector_blur": 0.8}
    perfect = varying(simulate(tmp_path, **options).counts)
    ours = varying(simulate(tmp_path, **options, **faults).counts)
    theirs = varying(repeat_with_abtem(peer_python, tmp_path))
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99
    assert ours.std() == pytest.approx(theirs.std(), rel=0.2)
    assert np.corrcoef(perfect, theirs)[0, 1] < 0.97


def test_patterns_agree(abtem_contrast, tmp_path):
    ours = contrast(simulate(tmp_path, aberrations=ABERRATIONS, **OPTIONS).counts)
    assert np.corrcoef(ours, abtem_contrast)[0, 1] > 0.99
    # The two use different models of the atom.
    assert ours.std() == pytest.approx(abtem_contrast.std(), rel=0.2)


@pytest.mark.parametrize(
    "change",
    [
        {"rotation": -52},
        {"transpose": "no"},
        {"tilt": (-12, 7)},
        *({name: -value} for name, value in ABERRATIONS.items() if name.startswith("C")),
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_other_convention_would_not(abtem_contrast, tmp_path, change):
    aberrations = {name: change.get(name, value) for name, value in ABERRATIONS.items()}
    options = {name: change.get(name, value) for name, value in OPTIONS.items()}
    ours = contrast(simulate(tmp_path, aberrations=aberrations, **options).counts)
    assert np.corrcoef(ours, abtem_contrast)[0, 1] < 0.97


def test_tilt_displaces_deeper_layers_along_it(tmp_path):
    options = {"specimen": "graphene", "thickness": 2, "scan_shape": "2x2"}
    upright = simulate(tmp_path, **options).atoms
    tilted = simulate(tmp_path, tilt=(20, -10), **options).atoms
    deepest = upright[np.argmax(upright[:, 2] - np.hypot(*upright[:, :2].T) / 100)]
    expected = deepest + deepest[2] * np.array([0.02, -0.01, 0])
    assert np.linalg.norm(tilted - expected, axis=1).min() < 1e-3
