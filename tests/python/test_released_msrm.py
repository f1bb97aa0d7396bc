"""The models that commit 6884c99 saved: both fit the first 299 rows of the BOLD example."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from assay import msrm
from assay.msrm import bayesian

RELEASED = Path(__file__).parent / "released/6884c99"


def contents(path):
    """All that a file says of its model, with each array in its place."""
    with h5py.File(path) as file:
        description = json.loads(
            bytes(file["description"][()]),
            object_hook=lambda x: file["arrays"][x["array"]][()] if "array" in x else x,
        )
    return description["model"]


def assert_holds(saved, stored):
    """Later versions of the format have more keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(saved[key], value)
    elif isinstance(stored, list):
        for own, value in zip(saved, stored, strict=True):
            assert_holds(own, value)
    else:
        np.testing.assert_equal(saved, stored)


@pytest.fixture
def manifest(tmp_path):
    """The training data, which the GP's file holds, in its original units."""
    stored, streams = contents(RELEASED / "gp.h5"), []
    for stream, scaling in zip(stored["data"], stored["standardizer"], strict=True):
        name = stream["modality"]
        np.save(tmp_path / f"{name}.npy", stream["values"] * scaling["scale"] + scaling["mean"])
        streams.append({"participant": "p1", "modality": name, "file": f"{name}.npy", "step": 2})
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps({"streams": streams}))
    return path


def test_the_r_model_opens_whole(tmp_path):
    stored, model = contents(RELEASED / "r.h5"), msrm.load(RELEASED / "r.h5")
    assert model.converged_
    assert model.objective_history_[-1] == pytest.approx(0.12954174362292797, rel=1e-12)
    np.testing.assert_array_equal(model.loadings_["p1"]["bold"], stored["mappings"][0]["loadings"])
    np.testing.assert_array_equal(
        model.training_latents_["p1"]["run-01"].values, stored["training"][0]["paths"][0]
    )
    model.save(tmp_path / "again.h5")
    assert_holds(contents(tmp_path / "again.h5"), stored)


def test_the_gp_model_opens_whole(tmp_path):
    model, scaler = bayesian.load_model(RELEASED / "gp.h5")
    assert model.qualified_
    assert len(model.restart_diagnostics_) == 4
    assert model.objective_ == 504.6926189831395
    assert model.problem_.objective(model.map_parameters_) == pytest.approx(
        model.objective_, rel=1e-12
    )
    model.save(tmp_path / "again.h5", standardizer=scaler)
    stored = contents(RELEASED / "gp.h5")
    for scaling in stored["standardizer"]:
        assert not scaling.pop("constant").any()  # none can be, so Python does not write it
    assert_holds(contents(tmp_path / "again.h5"), stored)


@pytest.mark.parametrize(
    ("name", "correlation", "mse"),
    [("r", -0.026279427426, 2.113463078427), ("gp", 0.242070064201, 0.473730366882)],
)
def test_they_predict_what_that_commit_did(manifest, tmp_path, name, correlation, mse):
    found = msrm.predict_manifest(
        RELEASED / f"{name}.h5", manifest, tmp_path / "out", targets={"p1": ["bold"]}
    )
    (result,) = found["results"]
    assert result["correlation"] == pytest.approx(correlation, rel=1e-9)
    assert result["mse"] == pytest.approx(mse, rel=1e-9)
