"""assay msrm fit and predict, and the same jobs from Python."""

import json
import shutil

import html5lib
import msrm_programs as programs
import numpy as np
import pytest
from assay import msrm
from assay.io import load_table
from conftest import ROOT, assert_refused, require, run_assay, run_json

BRAIN = '<b>brain & "co"'
SETTINGS = {
    "features": 2,
    "responses": {BRAIN: {"kernel": {"family": "gaussian", "width": 0.6, "lag": 1}}, "rating": {}},
}
MORE = {
    "r": {"latent_dt": 0.7},
    "map": {"search": {"starts": 2}},
    "posterior": {
        "search": {"starts": 1},
        "sampler": {"warmup": 100, "draws": 50},
        "factor_anchors": [
            {"participant": "p0", "modality": "rating", "index": i} for i in range(2)
        ],
    },
}


def write_manifest(folder, run, model="map", german=False):
    streams = []
    for participant, runs in programs.small_film(msrm, duration=80).items():
        stem, brain, rating = f"{participant}_{run}", runs[run]["brain"], runs[run]["rating"]
        np.save(folder / f"{stem}.npy", 100 + 5 * brain.values)
        rows = np.column_stack([rating.times, rating.values]).tolist()
        text = "Time,joy,fear\n" + "".join(",".join(map(repr, row)) + "\n" for row in rows)
        if german:
            text = "Ratings;;\n;;\n" + text.replace(",", ";").replace(".", ",")
        (folder / f"{stem}.csv").write_text(text)
        own = {"participant": participant, "run": run}
        streams.append(own | {"modality": BRAIN, "file": f"{stem}.npy", "step": 1.5})
        streams.append(own | {"modality": "rating", "file": f"{stem}.csv"})
    path = folder / f"{run}.json"
    path.write_text(
        json.dumps({"model": model, "settings": SETTINGS | MORE[model], "streams": streams})
    )
    return path


@pytest.mark.parametrize("model", MORE)
def test_fit_then_predict(tmp_path, model):
    path = tmp_path / "model.h5"
    fitted = run_json("msrm", "fit", write_manifest(tmp_path, "r0", model), "-o", path)
    assert fitted["responses"][0]["peak_delay_s"] == pytest.approx(1.5, abs=0.2)
    assert fitted["converged" if model == "r" else "qualified"]
    page = html5lib.HTMLParser(strict=True, namespaceHTMLElements=False).parse(
        (tmp_path / "model.html").read_text()
    )
    assert page.find(".//b") is None
    assert BRAIN in [cell.text for cell in page.iter("td")]
    assert len(page.findall(".//figure")) == 2

    predict = "msrm", "predict", path, write_manifest(tmp_path, "r1"), "-o", tmp_path / "out"
    (result,) = run_json(*predict, "--target", f"p0:{BRAIN}")["results"]
    assert result["r2"] > 0.7
    table = load_table(result["file"])
    assert np.nanmean(table.values[:, 1]) == pytest.approx(100, abs=8)
    assert ("sd_0" in table.names) == (model != "r")
    (latent,) = run_json(*predict)["results"]
    assert load_table(latent["file"]).names[:3] == ("time", "factor_0", "factor_1")

    # Python opens the command's file, and the command opens what Python saves.
    if model == "r":
        msrm.load(path).save(path)
    else:
        loaded, scaler = msrm.bayesian.load_model(path)
        loaded.save(path, standardizer=scaler)
    assert run_json(*predict, "--target", f"p0:{BRAIN}")["results"] == [result]


@pytest.mark.filterwarnings("ignore:The chains do not pass")
@pytest.mark.parametrize("model", MORE)
def test_python_runs_the_same_jobs(tmp_path, model):
    train, test = write_manifest(tmp_path, "r0", model), write_manifest(tmp_path, "r1")
    path, folder = tmp_path / "model.h5", tmp_path / "out"

    def take_files():
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        shutil.rmtree(folder)
        return files

    fitted = run_json("msrm", "fit", train, "-o", path, "--threads", 1)
    predict = "msrm", "predict", path, test, "-o", folder
    printed = [
        run_json(*predict, "--target", f"p0:{BRAIN}", "--source", "within"),
        run_json(*predict, "--step", 2.5),
    ]
    written = take_files()
    path.unlink()
    assert msrm.fit_manifest(train, path, threads=1) | {"seconds": 0} == fitted | {"seconds": 0}
    assert printed == [
        msrm.predict_manifest(path, test, folder, targets={"p0": [BRAIN]}, source="within"),
        msrm.predict_manifest(path, test, folder, step_s=2.5),
    ]
    assert take_files() == written


def test_pythons_jobs_warn_and_refuse(tmp_path):
    manifest, path = write_manifest(tmp_path, "r0", "posterior"), tmp_path / "model.h5"
    with pytest.warns(UserWarning, match="R-hat"):
        msrm.fit_manifest(manifest, path)
    with pytest.raises(ValueError, match="memory"):
        msrm.fit_manifest(manifest, path, memory_bytes=100)
    with pytest.raises(ValueError, match="not 'gpu'"):
        msrm.fit_manifest(manifest, path, device="gpu")
    with pytest.raises(ValueError, match="within, across or both"):
        msrm.predict_manifest(path, manifest, tmp_path / "out", source="all")
    with pytest.raises(ValueError, match="No streams are left"):
        msrm.predict_manifest(
            path, manifest, tmp_path / "out", targets={"p0": [BRAIN, "rating"]}, source="within"
        )
    assert not (tmp_path / "out").exists()


def test_a_spreadsheets_tables_give_the_same_fit(tmp_path):
    clean, german = (
        run_json(
            "msrm", "fit", write_manifest(tmp_path, "r0", german=flag), "-o", tmp_path / "m.h5"
        )
        for flag in (False, True)
    )
    assert clean["objective"] == german["objective"]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("time,joy,fear\n0,1,2\n1,3,1\n1,2,5\n", "line 3 and line 4"),
        ("time,a,b\n0,1,2\n1,,1\n2,2,5\n", "mask_missing"),
        ("time,a,b\n", "no rows"),
        ("onset,a\n0,1.5\n1,2.5\n", "'step'"),
    ],
)
def test_a_bad_stream_is_named(tmp_path, text, phrase):
    manifest = write_manifest(tmp_path, "r0")
    (tmp_path / "p1_r0.csv").write_text(text)
    done = run_assay("msrm", "fit", manifest, "-o", tmp_path / "m.h5")
    assert_refused(done, "participant 'p1', run 'r0', modality 'rating'", phrase)
    assert not (tmp_path / "m.h5").exists()


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("{", "not valid JSON"),
        ("[" * 9999, "deep"),
        ('{"stream": []}', "'stream'"),
        ("{}", "'streams'"),
        ('{"streams": [{"participant": 1, "modality": 1, "file": "a.nii.gz"}]}', "assay-bids"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_manifest_is_refused(tmp_path, text, phrase):
    (tmp_path / "m.json").write_text(text)
    assert_refused(run_assay("msrm", "fit", tmp_path / "m.json", "-o", tmp_path / "m.h5"), phrase)


def test_no_input_is_overwritten(tmp_path):
    manifest = write_manifest(tmp_path, "r0")
    done = run_assay("msrm", "fit", manifest, "-o", tmp_path / "p0_r0.csv")
    assert_refused(done, "overwrite an input")


def test_the_example_runs_on_the_public_data(tmp_path):
    shutil.copy(
        require(
            ROOT.parent / "shared/data/msrm/event_related_fmri.csv", "the shared data are absent"
        ),
        tmp_path,
    )
    manifest = shutil.copy(ROOT / "examples/msrm/bold.json", tmp_path)
    fitted = run_json("msrm", "fit", manifest, "-o", tmp_path / "bold.h5")
    assert fitted["qualified"]
    assert 4 <= fitted["responses"][0]["peak_delay_s"] <= 8
    assert fitted["responses"][0]["supported"]
    assert 0 < fitted["responses"][0]["peak_standard_error_s"] < 1
    assert fitted["warnings"] == []
