"""Scans as quantem, abTEM and py4DSTEM hold them. It runs among the peers."""

import subprocess
import sys

import numpy as np
import pytest
from assay.ptycho import Ptychography
from assay.ssb import SSB

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WITH_PY4DSTEM = """
import sys, numpy as np, py4DSTEM
from assay.ptycho import Ptychography
from assay.ssb import SSB
counts = np.load(sys.argv[1])
cube = py4DSTEM.DataCube(counts)
assert not any("unit" in text for text in SSB(cube, 200, 25, 0.25).reconstruct().warnings)
cube.calibration.set_R_pixel_size(0.025)
cube.calibration.set_R_pixel_units("nm")
cube.calibration.set_Q_pixel_size(25 / 11)
cube.calibration.set_Q_pixel_units("mrad")
found = SSB(cube, 200).reconstruct()
assert abs(found.calibration.semiangle_mrad - 25) < 0.2 and found.calibration.scan_step_A == 0.25
assert abs(found.fit.aberrations["C10_nm"] + 5) < 0.2
assert Ptychography(cube, 200).calibration == found.calibration
"""


def test_a_dataset_of_quantem(small):
    kinds = pytest.importorskip("quantem.core.datastructures", reason="quantem is absent")
    units = ("A", "A", "mrad", "mrad")
    dataset = kinds.Dataset4dstem.from_array(
        small.counts, sampling=(0.25, 0.25, 25 / 11, 25 / 11), units=units
    )
    found = SSB(dataset, 200, 25).reconstruct()
    np.testing.assert_array_equal(found.phase, SSB(small.counts, 200, 25, 0.25).reconstruct().phase)
    assert Ptychography(dataset, 200).calibration.semiangle_mrad == pytest.approx(25, abs=0.2)


@pytest.mark.parametrize("centred", [True, False])
def test_patterns_of_abtem(centred):
    abtem = pytest.importorskip("abtem", reason="abTEM is absent")
    from ase import Atoms

    abtem.config.set({"fft": "numpy"})  # pyFFTW cannot plan beside the peers' MKL

    places = np.random.default_rng(0).uniform(0, 1, (30, 3)) * (12, 12, 2)
    potential = abtem.Potential(Atoms("C30", places, cell=(12, 12, 2)), gpts=96, slice_thickness=2)
    probe = abtem.Probe(energy=100e3, semiangle_cutoff=30, C10=-35, C12=12, phi12=0.5)
    scan = abtem.GridScan((0, 0), (12, 12), gpts=40)
    probe.grid.match(potential)
    patterns = probe.multislice(potential, scan=scan).diffraction_patterns(
        max_angle=50, fftshift=centred
    )
    fit = SSB(patterns).find_aberrations()
    handed = fit.to("abtem")
    assert (handed["energy"], handed["semiangle_cutoff"]) == (100e3, 30)
    assert (handed["C10"], handed["C12"]) == pytest.approx((-35, 12), abs=2)
    assert handed["phi12"] == pytest.approx(0.5, abs=0.05)
    with pytest.raises(TypeError, match="not a 4D-STEM scan"):
        SSB(probe)


def test_a_datacube_of_py4dstem(small, other_peers):
    if sys.base_prefix != str(other_peers.parents[1]):
        pytest.skip("the extensions are not built for the peers' Python; run `make test-torch`")
    done = subprocess.run(
        [other_peers / "python", "-c", WITH_PY4DSTEM, small.path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
