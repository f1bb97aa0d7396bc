"""assay-bids, on simulated studies whose responses are not of its own shape."""

import json
import shutil
import subprocess

import html5lib
import nibabel
import nilearn.image
import numpy as np
import pandas as pd
import pytest
from assay.bids import Options, analyse
from assay.bids.__main__ import main
from bids_study import PEAKS, SPACE, make_atlas, write_study
from conftest import BUILD

LABELS = make_atlas()
SMALL = {"people": 3, "runs": 1, "volumes": 150, "labels": make_atlas((6, 6, 4))}
RUN = "sub-02/func/sub-02_task-film_run-01"


def volume(folder, name, where="group"):
    (path,) = folder.glob(f"{where}/*desc-{name}_*.nii.gz")
    return nilearn.image.load_img(path).get_fdata()


def table(folder, ending="dseg"):
    (path,) = folder.glob(f"group/*{ending}.tsv")
    return pd.read_csv(path, sep="\t", index_col=0)


def assert_lags_are_right(regions, within=0.3):
    assert regions["supported"].tolist() == [True, True, True, False]
    assert regions["peak_delay"][:3].tolist() == pytest.approx([3.5, 5, 7], abs=within)


def test_one_command_goes_from_the_folder_to_right_maps(tmp_path):
    derivatives, atlas = write_study(tmp_path)
    (derivatives / "sub-09").mkdir()
    out = tmp_path / "derivatives/assay"
    command = [BUILD / "assay-bids", derivatives, out, "group", "--task", "film", "--atlas", atlas]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert summary["participants"]["sub-05"] == ["run-1"]
    assert "sub-09" in summary["warnings"][0]
    assert not list(out.glob(".*"))
    assert json.loads((out / "dataset_description.json").read_text())["DatasetType"] == "derivative"

    np.testing.assert_array_equal(volume(out, "regions"), LABELS)
    lag, prediction, loadings = (volume(out, x) for x in ("lag", "prediction", "loadings"))
    for label, peak in PEAKS.items():
        own = label == LABELS
        np.testing.assert_allclose(lag[own], peak or np.nan, atol=0.3)
        assert np.nanmean(prediction[own]) > 0.2 if peak else abs(np.nanmean(prediction[own])) < 0.1
        strength = np.nanmean(np.linalg.norm(loadings[own][:, :2], axis=1))
        assert (strength > 0.2) == bool(peak)
    assert np.isnan(lag[LABELS == 0]).all()
    assert np.nanmax(volume(out, "lagerror")) < 0.2
    assert volume(out, "loadings", "sub-05/func").shape == (*LABELS.shape, 10)

    physiology = table(out, "physio_timing")
    assert physiology["supported"].to_dict() == {"skin_conductance": True, "respiratory": False}
    assert physiology["peak_delay"]["skin_conductance"] == pytest.approx(3.33, abs=0.3)
    courses = table(out, "run-2_desc-shared_timeseries")
    assert courses.shape[1] == 10
    assert np.diff(courses.index) == pytest.approx(1.5)
    page = html5lib.HTMLParser(strict=True, namespaceHTMLElements=False)
    assert len(page.parse((out / summary["report"]).read_text()).findall(".//img")) == 6


def test_cifti_files_with_a_recorded_stimulus(tmp_path):
    derivatives, atlas = write_study(tmp_path, stimulus="recording", cifti=True, seed=1)
    analyse(Options(derivatives, tmp_path / "out", "film", atlas=atlas))
    assert_lags_are_right(table(tmp_path / "out"), 0.2)
    (path,) = tmp_path.glob("out/group/*fsLR_den-91k_desc-lag_statmap.dscalar.nii")
    wanted = [PEAKS[label] or np.nan for label in LABELS[LABELS > 0]]
    np.testing.assert_allclose(nibabel.load(path).get_fdata()[0], wanted, atol=0.2)


def test_people_with_events_of_their_own(tmp_path):
    derivatives, atlas = write_study(tmp_path, people=4, runs=1, stimulus="own events", seed=2)
    summary = analyse(Options(derivatives, tmp_path / "out", "film", atlas=atlas))
    assert len({name for (name,) in summary["participants"].values()}) == 4
    assert_lags_are_right(table(tmp_path / "out"), 0.4)
    assert np.nanmean(volume(tmp_path / "out", "prediction")[LABELS == 2]) > 0.2


def test_with_no_stimulus_lags_are_relative(tmp_path):
    derivatives, atlas = write_study(tmp_path, people=8, stimulus="hidden", seed=4)
    summary = analyse(Options(derivatives, tmp_path / "out", "film", atlas=atlas))
    regions = table(tmp_path / "out")
    assert "relative" in summary["warnings"][0]
    assert regions["supported"].tolist() == [True, True, True, False]
    assert regions["peak_delay"][1] < -1 < regions["peak_delay"][2] < 1 < regions["peak_delay"][3]


def test_with_no_atlas_it_finds_regions(tmp_path):
    derivatives, _ = write_study(tmp_path, stimulus="recording", seed=6)
    analyse(Options(derivatives, tmp_path / "out", "film", regions=12))
    lag = volume(tmp_path / "out", "lag")
    for label in (1, 2, 3):
        assert np.mean(abs(lag[label == LABELS] - PEAKS[label]) < 0.5) > 0.8


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    write_study(root, **SMALL)
    return root


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


def run(study, *more, output="out"):
    given = study / "derivatives/fmriprep", study / output, "group", "--task", "film"
    return main([*map(str, given), "--workers", "0", "--regions", "1", *map(str, more)])


def rewrite(path, change):
    path.write_text(change(path.read_text()))


def test_tables_as_people_save_them_give_the_same(study):
    assert run(study, "--ignore", "physio", output="clean") == 0
    rewrite(
        study / "task-film_run-1_events.tsv",
        lambda text: "\ufeff" + text.replace("\t", ",").replace("onset", "Onset ") + ",,,\n\n",
    )
    assert run(study, "--ignore", "physio") == 0
    pd.testing.assert_frame_equal(table(study / "out"), table(study / "clean"))


def drop_last_row(text):
    return "".join(text.splitlines(keepends=True)[:-1])


@pytest.mark.parametrize(
    ("name", "change", "phrase"),
    [
        ("task-film_run-1_events.tsv", lambda x: x.replace("onset", "start"), "no column onset"),
        ("task-film_run-1_events.tsv", lambda x: x + "soon\t1\tface\t1\n", "'soon'"),
        ("task-film_run-1_events.tsv", lambda _: "onset\tduration\n9000\t1\n", "in seconds"),
        (f"{RUN}_physio.json", lambda x: x.replace("SamplingF", "F"), "SamplingFrequency"),
        (f"{RUN}_physio.json", lambda x: x.replace(', "trigger"', ""), "3 columns"),
        (f"{RUN}_physio.json", lambda x: x.replace("-7", "7000"), "does not overlap"),
        (f"{RUN}_physio.json", lambda x: x[:-1], "Expecting"),
        (f"derivatives/fmriprep/{RUN}_desc-confounds_timeseries.tsv", drop_last_row, "149 rows"),
        (
            f"derivatives/fmriprep/{RUN}_{SPACE}_desc-preproc_bold.json",
            lambda x: x.replace("1.5", "1500"),
            "cannot be in seconds",
        ),
    ],
)
def test_a_bad_file_is_named(study, capsys, name, change, phrase):
    rewrite(study / name, change)
    assert run(study) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert name.partition(".")[0] in message
    assert phrase in message
    assert not list(study.glob("out/*"))


def test_bad_scans_and_options_are_named(study, capsys):
    def refusal(*more, **where):
        assert run(study, *more, **where) == 2
        return capsys.readouterr().err

    assert "it has the tasks film" in refusal("--task", "rest")
    assert "MNI152NLin2009cAsym_res-2" in refusal("--space", "T1w")
    assert "no column csf" in refusal("--confounds", "csf")
    assert "factors must be" in refusal("--factors", 0)
    assert "No scan is left" in refusal("--fd-threshold", 0.01)
    assert "is an input" in refusal(output="derivatives/fmriprep")
    assert "holds other files" in refusal(output="sub-01")
    assert "absent.nii" in refusal("--atlas", study / "absent.nii")
    (scan,) = study.glob(f"derivatives/fmriprep/{RUN}*bold.nii.gz")
    assert "one NIfTI volume" in refusal("--mask", scan)
    scan.write_bytes(scan.read_bytes()[:9000])
    assert scan.name in refusal()
    nibabel.Nifti1Image(np.ones((5, 5, 5, 150), "f4"), np.eye(4)).to_filename(scan)
    assert "first scan's grid" in refusal()


def test_events_as_a_spreadsheet_saves_them(tmp_path):
    from assay.bids._recordings import _read_events

    path = tmp_path / "events.tsv"
    path.write_text("Onsets of day 1;;\n\nOnset;Duration;Trial Type\n1,5;2;Face\n;;\n7;1;face \n")
    found = _read_events(path, np.arange(0, 12, 4.0), 4.0)
    assert {name: x.tolist() for name, x in found.items()} == {"face": [0.125, 0.375, 0.25]}
