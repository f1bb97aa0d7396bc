"""assay replaces only what it wrote."""

import json
import random
import shutil
import stat

import numpy as np
import pytest
from assay import msrm, ssb
from conftest import CALIBRATION, ROOT, assert_refused, run_assay, run_json
from PIL import Image

RELEASED = ROOT / "tests/python/released/6884c99"
TINY = ("--scan-shape", "8x8", "--detector-shape", "24x24")
COMMANDS = ("ssb", "series", "fit", "predict", "npy", "arina")


def write_study(folder, participants):
    times = np.arange(40.0)
    streams = []
    for number, participant in enumerate(participants):
        np.save(folder / f"{number}.npy", np.sin(times[:, None] / 3 + [0, number + 1]))
        own = {"participant": participant, "modality": "rating", "step": 1}
        streams.append(own | {"file": f"{number}.npy"})
    settings = {"features": 1, "latent_dt": 1}
    manifest = folder / "study.json"
    manifest.write_text(json.dumps({"model": "r", "settings": settings, "streams": streams}))
    run_json("msrm", "fit", manifest, "-o", folder / "model.h5")
    return folder / "model.h5", manifest


@pytest.fixture(scope="module")
def write(small, tmp_path_factory):
    """Runs a writing command, with its outputs in a folder."""
    model, manifest = write_study(tmp_path_factory.mktemp("study"), "ab")

    def run(command, folder, *more):
        arguments = {
            "ssb": ("ssb", small.path, *CALIBRATION, "-o", folder / "s.h5"),
            "series": ("ssb", small.path, *CALIBRATION, "-o", f"{folder}/"),
            "fit": ("msrm", "fit", manifest, "-o", folder / "s.h5"),
            "predict": ("msrm", "predict", model, manifest, "--target", "a:rating", "-o", folder),
            "npy": ("simulate", *TINY, "-o", folder / "s.npy"),
            "arina": ("simulate", *TINY, "-o", folder / "s_master.h5"),
        }
        return run_assay(*arguments[command], *more)

    return run


@pytest.fixture(scope="module")
def written(write, tmp_path_factory):
    """A folder of each command's outputs."""
    folders = {command: tmp_path_factory.mktemp(command) for command in COMMANDS}
    for command, folder in folders.items():
        assert write(command, folder).returncode == 0
    return folders


def outputs_in(folder):
    return sorted(folder.glob("[!.]*"))


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mode) for path in folder.iterdir()}


def write_foreign(path, draw):
    kind = draw.choice(["empty", "bytes", "of its format"])
    if kind == "empty":
        path.write_bytes(b"")
    elif kind == "of its format" and path.suffix in (".tif", ".png"):
        Image.new("L", (9, 9)).save(path)
    else:
        path.write_bytes(draw.randbytes(draw.randrange(1, 5000)))


@pytest.mark.parametrize("command", COMMANDS)
def test_no_foreign_file_changes(write, written, tmp_path, command):
    draw = random.Random(command)
    for number, output in enumerate(2 * outputs_in(written[command])):
        folder = tmp_path / str(number)
        if draw.random() < 0.5:
            shutil.copytree(written[command], folder)
        folder.mkdir(exist_ok=True)
        write_foreign(folder / output.name, draw)
        before = snapshot(folder)
        done = write(command, folder)
        assert done.returncode == 2
        assert f"{output.name} is not known as part of an earlier" in done.stderr
        assert snapshot(folder) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_own_outputs_are_replaced_after_a_move_and_keep_their_mode(
    write, written, tmp_path, command
):
    folder = shutil.copytree(written[command], tmp_path / "moved")
    for path in outputs_in(folder):
        path.chmod(0o600)
    assert write(command, folder).returncode == 0
    assert {stat.S_IMODE(path.stat().st_mode) for path in outputs_in(folder)} == {0o600}


@pytest.mark.parametrize("command", COMMANDS)
def test_only_force_replaces_what_is_protected_or_foreign(write, written, tmp_path, command):
    folder = shutil.copytree(written[command], tmp_path / "kept")
    first = outputs_in(folder)[0]
    first.chmod(0o444)
    assert f"{first.name} is write-protected" in write(command, folder).stderr
    first.unlink()
    for path in [first, *outputs_in(folder)]:
        path.write_text("mine")
    first.chmod(0o444)
    assert write(command, folder, "--force").returncode == 0
    assert b"mine" not in {path.read_bytes() for path in outputs_in(folder)}
    assert stat.S_IMODE(first.stat().st_mode) == 0o444


@pytest.mark.parametrize(("command", "other"), [("ssb", "fit"), ("fit", "ssb"), ("ssb", "arina")])
def test_an_output_of_another_kind_is_kept(write, written, tmp_path, command, other):
    folder = shutil.copytree(written[other], tmp_path / "other")
    assert_refused(write(command, folder), "s.h5 is not known")


def test_a_link_is_kept(write, written, tmp_path):
    (tmp_path / "s.h5").symlink_to(written["ssb"] / "s.h5")
    assert_refused(write("ssb", tmp_path), "is a link")


def test_force_spares_inputs_and_other_formats(write, small, tmp_path):
    earlier = shutil.copy(RELEASED / "ssb.h5", tmp_path)
    forced = ("ssb", small.path, *CALIBRATION, "--force", "-o")
    assert_refused(run_assay(*forced, earlier, "--optics", earlier), "overwrite an input")
    assert_refused(run_assay(*forced, tmp_path / "a.MIB"), "a.h5")
    assert_refused(write("predict", tmp_path / "a.csv", "--force"), "need a folder")


def test_a_released_result_vouches_for_the_files_written_with_it(write, tmp_path):
    """The release wrote these three, and the page's pictures are cut out to keep it small."""
    for suffix in (".tif", ".png", ".html"):
        shutil.copyfile(RELEASED / f"companion{suffix}", tmp_path / f"s{suffix}")
    assert_refused(write("ssb", tmp_path), "s.tif is not known")
    shutil.copyfile(RELEASED / "ssb.h5", tmp_path / "s.h5")
    assert write("ssb", tmp_path).returncode == 0
    for suffix in (".tif", ".png"):
        with Image.open(tmp_path / f"s{suffix}") as picture:
            picture.load()
            notes = picture.info if suffix == ".png" else picture.tag_v2.named()
            assert notes["Software"] == "assay result"


def test_a_page_that_the_user_saved_beside_a_result_is_kept(write, written, tmp_path):
    folder = shutil.copytree(written["ssb"], tmp_path / "own")
    shutil.copyfile(RELEASED / "companion.html", folder / "s.html")
    assert_refused(write("ssb", folder), "s.html is not known")


def test_a_released_model_vouches_for_its_page(write, tmp_path):
    shutil.copyfile(RELEASED / "r.h5", tmp_path / "s.h5")
    shutil.copyfile(RELEASED / "companion.html", tmp_path / "s.html")
    assert write("fit", tmp_path).returncode == 0


def test_no_participant_replaces_the_prediction_of_another(tmp_path):
    study = write_study(tmp_path, ["李明", "王芳", "a b", "a_b"])
    folder = tmp_path / "out"
    for participant in ("李明", "王芳", "a b", "a b"):
        msrm.predict_manifest(*study, folder, targets={participant: ["rating"]})
    assert {path.name for path in folder.glob("*.csv")} == {
        f"{name}_run-01_rating.csv" for name in ("李明", "王芳", "a_b")
    }
    with pytest.raises(ValueError, match="will not be replaced"):
        msrm.predict_manifest(*study, folder, targets={"a_b": ["rating"]})


@pytest.mark.parametrize(
    ("load", "name"), [(ssb.load_result, "ssb.h5"), (msrm.load, "r.h5"), (msrm.load, "gp.h5")]
)
def test_python_keeps_the_same_rule(tmp_path, load, name):
    loaded, path = load(RELEASED / name), tmp_path / "s.h5"
    path.write_text("mine")
    with pytest.raises(ValueError, match="force=True"):
        loaded.save(path)
    assert path.read_text() == "mine"
    loaded.save(path, force=True)
    assert type(load(path)) is type(loaded)
