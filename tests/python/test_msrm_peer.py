"""The same programs under assay.msrm and multimodalsrm 0.2.0."""

import os
import subprocess

import msrm_programs as programs
import numpy as np
import pytest
from assay import msrm
from conftest import require
from msrm_scenes import as_multimodalsrm

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("multimodalsrm")


@pytest.fixture(scope="module")
def upstream(peer_python, folder):
    require(peer_python.parents[1] / "ready-msrm", "multimodalsrm is absent; run `make peers`")

    def run(program):
        if not (folder / f"{program}.npz").exists():
            command = [peer_python, programs.__file__, folder, program]
            subprocess.run(command, check=True, env=os.environ | {"JAX_ENABLE_X64": "true"})
        return np.load(folder / f"{program}.npz")

    return run


@pytest.mark.parametrize(
    ("program", "atol", "rtol"),
    [
        ("r_example", 1e-6, 0),
        ("gp_example", 1e-5, 0),
        ("r_options", 1e-5, 0),
        ("evaluation", 1e-7, 0),
        ("diagnostics", 0, 1e-9),
        pytest.param("gp_options", 1e-6, 1e-7, marks=pytest.mark.long),
        pytest.param("shape_e", 1e-6, 1e-7, marks=pytest.mark.long),
    ],
)
def test_a_program_gives_the_same_under_both(upstream, tmp_path, program, atol, rtol):
    ours, theirs = getattr(programs, program)(as_multimodalsrm(msrm), tmp_path), upstream(program)
    assert ours.keys() == set(theirs)
    for name, values in ours.items():
        np.testing.assert_allclose(values, theirs[name], atol=atol, rtol=rtol, err_msg=name)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("program", ["r_example", "gp_example", "r_options", "evaluation"])
def test_its_programs_run_with_assays_own_defaults(tmp_path, program):
    for name, values in getattr(programs, program)(msrm, tmp_path).items():
        assert np.size(values) == 0 or np.isfinite(values).any(), name


def test_its_archives_load(upstream, folder):
    theirs = upstream("gp_example")
    model, standardizer = msrm.bayesian.load_model(folder / "map")
    assert standardizer is None
    np.testing.assert_array_equal(model.map_parameters_, theirs["parameters"])
    assert model.objective_ == pytest.approx(theirs["objective"], abs=1e-9)
    assert model.infer_latent(times=[4.0])["train"].valid.all()
    newcomer = msrm.load(folder / "calibration")
    np.testing.assert_array_equal(newcomer.map_parameters_, theirs["newcomer"])
    assert newcomer.objective_ == pytest.approx(theirs["newcomer's objective"], abs=1e-9)
    results, _ = msrm.bayesian.load_results(folder / "results")
    assert results["b", "test", "signal"].values.shape == (3, 1)

    arrays = folder / "calibration/arrays.npz"
    arrays.write_bytes(arrays.read_bytes() + b"x")
    with pytest.raises(ValueError, match="hash"):
        msrm.load(folder / "calibration")
