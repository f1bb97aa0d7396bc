"""`assay compare`, `verify`, `qualify` and `bench`, on real commands."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import BUILD, assert_refused, run_assay, run_json

WRITE = "echo 1 > {out}/y"
TIMED = {"faster", "equivalent", "inconclusive", "slower"}


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    (tmp_path / "temporary it's").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary it's"))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    yield
    assert not list((tmp_path / "temporary it's").iterdir())


def compare(baseline, candidate, *options, pairs=6):
    sides = ("--baseline", baseline, *(("--candidate", candidate) if candidate else ()))
    done = run_assay("compare", *sides, "--pairs", pairs, *options, "--json")
    record = json.loads(done.stdout)
    assert done.returncode == (record["verdict"] == "disqualified"), done.stderr
    return record


def assert_disqualified(record, cause, phrase):
    assert record["verdict"] == "disqualified"
    assert record["cases"][-1]["cause"] == cause
    assert phrase in record["reason"]


def is_running(pid_file):
    stat = Path(f"/proc/{Path(pid_file).read_text().strip()}/stat")
    return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"


@pytest.mark.long
def test_a_quarter_more_time_is_slower():
    record = compare(f"sleep 0.08; {WRITE}", f"sleep 0.1; {WRITE}", pairs=20)
    assert record["verdict"] == "slower"
    assert record["interval"][0] <= record["ratio"] <= record["interval"][1]
    assert record["ratio"] == pytest.approx(1.25, abs=0.05)


def test_a_quicker_command_with_a_wrong_output_is_disqualified():
    record = compare(f"sleep 0.1; {WRITE}", "echo 2 > {out}/y")
    assert_disqualified(record, "gate", "'y'")
    assert (record["ratio"], record["interval"]) == (None, None)


@pytest.mark.parametrize(
    ("candidate", "cause", "phrase"),
    [
        (f"{WRITE}; echo oops >&2; exit 3", "crash", "status 3: oops"),
        (f"{WRITE}; kill -SEGV $$", "crash", "signal 11"),
        ("no-such-program", "crash", "not found"),
        ("true", "no output", "did not write 'y'"),
        ("rmdir {out}", "no output", "unreadable"),
        ("mkfifo {out}/y", "no output", "did not write 'y'"),
        (f"{WRITE}; echo > {{out}}/z", "gate", "wrote 'z'"),
        (f"{WRITE}; echo no GPU > {{out}}/fallback", "fallback", "no GPU"),
        (f"{WRITE}; touch {{out}}/fallback", "fallback", "fell back"),
        (f"test -e cached || {WRITE}; touch cached", "no output", "did not write"),
        (f"echo >> runs; test $(wc -l < runs) != 5 && {WRITE} || : > {{out}}/y", "gate", "'y'"),
    ],
)
def test_a_faulty_command_never_wins(candidate, cause, phrase):
    assert_disqualified(compare(WRITE, candidate), cause, phrase)


def test_a_faulty_baseline_is_named():
    assert_disqualified(compare("false", WRITE), "crash", "The baseline exited")
    unsteady = "cat last > {out}/y; echo $$ > last"
    Path("last").write_text("1\n")
    assert_disqualified(compare(unsteady, WRITE), "gate", "does not repeat its own first run")


def test_nothing_to_gate():
    assert_disqualified(compare("true", "true", "--gate", "bitwise"), "no output", "wrote nothing")
    record = compare("echo chatter", "cat", "--ignore", "stdout")
    assert record["verdict"] in TIMED
    assert "only time was compared" in record["warnings"][0]


def test_what_is_printed_is_gated_unless_a_file_is_written():
    assert_disqualified(compare("sleep 0.1; echo 42", "echo 41"), "gate", "'stdout'")
    assert_disqualified(compare("echo 42", "true"), "no output", "'stdout'")
    assert_disqualified(
        compare("cat n; echo $$ > n", "echo 1 > n; cat n"), "gate", "--ignore stdout"
    )
    assert compare(f"echo a; {WRITE}", f"echo b; {WRITE}")["verdict"] in TIMED


@pytest.mark.parametrize("place", ["", " > {out}/y.txt"])
@pytest.mark.parametrize(
    ("printed", "passes"),
    [
        ("x1 =   -1.0004, 2.0e3 m 0,001", True),
        ("x1 = -1.002, 2000 m 0,001", False),
        ("x1 = 1, 2000 m 0,001", False),
        ("x2 = -1, 2000 m 0,001", False),
        ("x1 = -1, nan m 0,001", False),
        ("x1 = -1, 2000 m 0,1", False),
    ],
)
def test_tolerances_apply_to_the_numbers_in_text(place, printed, passes):
    sides = (f"echo '{text}'{place}" for text in ("x1 = -1, 2000 m 0,001", printed))
    assert (compare(*sides, "--gate", "rtol=1e-3")["verdict"] in TIMED) == passes


@pytest.mark.parametrize("start", ["", "setsid", "env -i"])
def test_work_left_in_the_background_disqualifies(start):
    record = compare("sleep 0.01", f"{start} sleep 300 & echo $! > stray")
    assert_disqualified(record, "background", "left work running")
    assert not is_running("stray")


def test_processor_time_can_decide_and_slower_can_fail():
    busy = "i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done"
    sides = "--baseline", "sleep 0.05", "--candidate", busy
    done = run_assay(
        "compare", *sides, "--pairs", 6, "--measure", "cpu", "--fail-if-slower", "--json"
    )
    record = json.loads(done.stdout)
    (case,) = record["cases"]
    assert done.returncode == (record["verdict"] == "slower")
    assert case["estimate"] == case["stages"]["cpu"]
    assert case["estimate"]["baseline_s"] < 0.05 <= case["stages"]["whole"]["baseline_s"]


def test_each_size_is_judged_and_kept():
    record = compare("echo {size} > '{out}/y'", 'echo 8 > "{out}/y"', "--sizes", "8, 512")
    assert [case["size"] for case in record["cases"]] == [8, 512]
    assert len(record["cases"][0]["pairs"]) == len(record["cases"][0]["calibration_pairs"]) == 6
    assert record["cases"][0]["verdict"] in TIMED
    assert_disqualified(record, "gate", "'y'")


def compare_files(gate, suffix):
    copy = "cp {}.{suffix} {{out}}/y.{suffix}".format
    return compare(copy("a", suffix=suffix), copy("b", suffix=suffix), "--gate", gate)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "g", "c8", "c16", "G", "i8", "u1", "?"])
def test_npy_files_are_compared_as_arrays(dtype):
    values = (np.arange(24).reshape(2, 3, 4) % 5).astype(dtype)
    np.save("a.npy", values)
    np.save("b.npy", np.asfortranarray(values.astype(values.dtype.newbyteorder(">"))))
    assert compare_files("bitwise", "npy")["verdict"] in TIMED
    values[1, 0, 3] = 1
    np.save("b.npy", values)
    assert_disqualified(compare_files("atol=0.5", "npy"), "gate", "[1, 0, 3] is 1")


def test_an_npy_file_that_is_cut_off_is_no_output():
    np.save("a.npy", np.ones(100))
    Path("b.npy").write_bytes(Path("a.npy").read_bytes()[:-8])
    assert_disqualified(compare_files("atol=1", "npy"), "no output", "cut off")


def write_hdf5(path, changed=None, **options):
    def value(name):
        return 1.5 if name == changed else 1.0

    with h5py.File(path, "w") as file:
        file.attrs["seconds"] = len(options)
        file.create_dataset("fit/gradient", data=np.full((4, 5), value("gradient")), **options)
        file["wave"] = np.array([1j * value("wave")], np.complex64)
        file["scalar"] = np.float16(value("scalar"))
        file["names"] = np.array(["a", str(value("names"))], h5py.string_dtype())
        file["table"] = np.array([(1, [2, value("table")])], [("id", "i1"), ("xy", "f8", 2)])
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("f4"))[1] = [0, value("ragged")]
        file["empty"] = h5py.Empty("f4")


@pytest.mark.parametrize("changed", ["gradient", "wave", "scalar", "names", "table", "ragged"])
def test_hdf5_files_are_compared_by_dataset(changed):
    write_hdf5("a.h5")
    write_hdf5("b.h5", compression="gzip")
    assert compare_files("bitwise", "h5")["verdict"] in TIMED
    write_hdf5("b.h5", changed)
    assert_disqualified(compare_files("atol=0.4", "h5"), "gate", changed)
    assert (compare_files("atol=0.6", "h5")["verdict"] in TIMED) == (changed != "names")


def test_an_output_can_be_ignored():
    command = f"{WRITE}; mkdir {{out}}/logs; echo $$ > {{out}}/logs/pid"
    assert compare(command, command)["verdict"] == "disqualified"
    assert compare(command, command, "--ignore", "logs")["verdict"] in TIMED


def test_a_script_edited_meanwhile_disqualifies_but_a_log_does_not():
    Path("base line.sh").write_text('echo 1 > "$1/y"; echo ran >> "$2"\n')
    Path("log").touch()
    baseline = "sh 'base line.sh' {out} log"
    record = compare(baseline, WRITE)
    assert record["verdict"] in TIMED
    assert "log has changed" in record["warnings"][0]
    edit = f"{WRITE}; echo '#' >> 'base line.sh'"
    assert_disqualified(compare(baseline, edit), "changed", "base line.sh has changed")


# Each of these leaves the shell's process group in its own way.
STRAYS = (
    "sleep 300 & echo $! > plain; "
    "setsid sh -c 'echo $$ > daemon; exec sleep 300' & "
    "timeout 300 sh -c 'echo $$ > grouped; exec sleep 300'"
)


def test_a_hang_is_cut_short_and_leaves_nothing_running():
    record = compare(WRITE, f"{WRITE}; trap '' TERM INT; {STRAYS}", "--timeout", 1)
    assert_disqualified(record, "timeout", "limit of 1 s")
    assert not any(map(is_running, ("plain", "daemon", "grouped")))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_what_was_measured_and_leaves_nothing_running(stop):
    candidate = f"{WRITE}; test {{size}} = 1 || {{ {STRAYS}; }}"
    options = ("--sizes", "1,2,3", "--pairs", "6", "--record", "kept", "--json")
    with subprocess.Popen(
        [BUILD / "assay", "compare", "--baseline", WRITE, "--candidate", candidate, *options],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        while not all(
            Path(name).exists() and Path(name).read_text() for name in ("daemon", "grouped")
        ):
            assert job.poll() is None
            time.sleep(0.01)
        for _ in range(2):  # as when make passes the signal on
            job.send_signal(stop)
            time.sleep(0.002)
        printed = json.load(job.stdout)
    assert job.returncode == -stop
    assert printed == json.loads(Path("kept/record.json").read_text())
    assert printed["interrupted"]
    assert len(printed["cases"][0]["pairs"]) == 6
    assert [case["verdict"] for case in printed["cases"][1:]] == ["inconclusive", "not run"]
    assert not any(map(is_running, ("plain", "daemon", "grouped")))


def git(*arguments):
    settings = ("user.name=test", "user.email=test@example.com", "protocol.file.allow=always")
    flags = [part for setting in settings for part in ("-c", setting)]
    subprocess.run(["git", *flags, *arguments], check=True, capture_output=True)


def snapshot():
    files = (path for path in Path.cwd().parent.glob("here/**/*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture
def repository():
    """Its program prints 1 in the first two commits, and 2 in the dirty tree."""
    git("init", "../library")
    Path("../library/one").write_text("1\n")
    git("-C", "../library", "add", ".")
    git("-C", "../library", "commit", "-m", "one")
    git("init")
    git("submodule", "add", str(Path("../library").resolve()), "library")
    Path(".gitignore").write_text("program\n")
    Path("src").mkdir()
    for source in ("echo 1", "cat ../library/one"):
        Path("src/source").write_text(source)
        git("add", ".")
        git("commit", "-m", source)
    Path("src/source").write_text("expr $(cat ../library/one) + $(cat untracked)")
    Path("src/untracked").write_text("1")


def test_revisions_are_built_apart_from_the_checkout(repository):
    before = snapshot()
    os.chdir("src")
    run = "./program > {out}/y"
    options = ("--build", "install source program", "--baseline-rev", "HEAD~1")
    between = compare(run, None, *options, "--candidate-rev", "HEAD")
    dirty = compare(run, run, *options, "--record", "../../kept")
    os.chdir("..")
    assert snapshot() == before
    assert between["verdict"] in TIMED
    assert "HEAD~1" in between["manifest"]["plan"]["baseline_flags"]
    assert_disqualified(dirty, "gate", "'y'")

    assert run_json("verify", "../kept")["intact"]
    Path("src/untracked").write_text("0")
    assert "src/untracked has changed" in run_assay("verify", "../kept").stdout
    os.chdir("src")
    assert compare(run, run, *options)["verdict"] in TIMED


def test_revisions_that_cannot_be_used(repository):
    broken = compare("true", "true", "--baseline-rev", "HEAD", "--build", "echo bad >&2; false")
    assert_disqualified(broken, "crash", "could not be built: the build exited with status 1: bad")
    for revision in ("nowhere", "--help"):
        done = run_assay("compare", "--baseline", "true", f"--baseline-rev={revision}")
        assert_refused(done, "names no commit")


def test_uncommitted_sources_are_frozen(repository):
    edit = "echo >> $(echo src)/source"
    assert_disqualified(compare("true", edit), "changed", "src/source has changed")


def test_a_record_is_kept_and_can_be_verified():
    Path("data").write_text("1")
    for _ in range(2):
        compare("cp data {out}", "cp data {out}", "--record", "a/b")
    names = {f"record{n}.{suffix}" for n in ("", "-2") for suffix in ("json", "md", "html")}
    assert set(os.listdir("a/b")) == names
    assert run_json("verify", "a/b")["intact"]

    saved = Path("a/b/record.json")
    Path("edited.json").write_text(saved.read_text().replace('"bitwise"', '"atol=1"'))
    Path("data").write_text("2")
    for path, phrase in ((saved, "data has changed"), ("edited.json", "were edited")):
        done = run_assay("verify", path)
        assert (done.returncode, phrase in done.stdout) == (1, True)

    Path("marked.json").write_text(saved.read_text(), encoding="utf-8-sig")
    assert "data has changed" in run_assay("verify", "marked.json").stdout
    for text, phrase in (
        (saved.read_text()[:200], "cut off"),
        ("[" * 10**6 + "]" * 10**6, "is no assay.qualify.record"),
        (saved.read_text().replace('"format_version": 1', '"format_version": 2'), "later assay"),
        (saved.read_text().replace('"cases"', '"other"'), "damaged"),
    ):
        Path("bad.json").write_text(text)
        assert_refused(run_assay("verify", "bad.json"), phrase)


def test_a_record_of_format_version_1_opens():
    record = run_json("verify", Path(__file__).with_name("record_v1.json"))["records"][0]
    assert (record["verdict"], record["changes"]) == ("slower", [])


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("--pairs", 5), "between 6"),
        (("--gate", "close"), "A gate is"),
        (("--sizes", "1,,2"), "whole numbers"),
        (("--sizes", "-1"), "cannot be -1"),
        (("--min-effect", "2"), "such as 2%"),
        (("--timeout", 0), "positive"),
        (("--baseline-rev", "HEAD"), "needs a git checkout"),
        (("--build", "make"), "needs a revision"),
        (("--input", "absent"), "absent"),
        (("--record", "/dev/null/x"), "Cannot make the folder"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(options, phrase):
    sides = ("--baseline", "touch ran", "--candidate", "touch ran")
    assert_refused(run_assay("compare", *sides, *options), phrase)
    assert not Path("ran").exists()


def test_a_size_needs_sizes():
    assert_refused(run_assay("compare", "--baseline", "f {size}", "--candidate", "f"), "no sizes")


def test_python_scripts_on_both_sides():
    Path("sum.py").write_text(
        "import sys, numpy as np\n"
        "x = np.random.default_rng(0).random(1000, np.float32)[:: int(sys.argv[1])]\n"
        "np.save(sys.argv[2] + '/sum.npy', x.cumsum()[-1])\n"
    )
    sides = [f"{sys.executable} sum.py {step} {{out}}" for step in (1, -1)]
    assert_disqualified(compare(*sides), "gate", "sum.npy")
    record = compare(*sides, "--gate", "rtol=1e-5", "--min-effect", "5%")
    assert record["verdict"] in TIMED
    assert record["cases"][0]["min_effect"] >= 0.05
    assert str(Path("sum.py").resolve()) in [file["path"] for file in record["manifest"]["files"]]


def test_qualify_checks_every_kernel():
    suite = run_json("qualify", "ssb", "--record", "kept")
    assert {record["verdict"] for record in suite["records"]} == {suite["verdict"]} == {"passed"}
    assert len(run_json("verify", "kept")["records"]) == len(suite["records"]) >= 5
    assert_refused(run_assay("qualify", "nothing"), "choose from", "ssb")
    assert_refused(run_assay("bench", "--only", "nothing"), "No case")


def test_bench_gives_a_kernel_as_a_share_of_its_limit():
    suite = run_json("bench", "--only", "ssb power")
    (case,) = suite["records"][0]["cases"]
    assert (suite["verdict"], case["limit"]) == ("passed", "copy")
    moved = case["fraction_of_limit"] * case["estimate"]["candidate_s"]
    spectrum_bytes = 8 * 128 * 65 * np.pi * 20**2
    assert moved * suite["limits"]["copy_bytes_per_s"] == pytest.approx(spectrum_bytes, rel=0.05)
