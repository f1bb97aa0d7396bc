"""A table's rows keep their times, and its columns their names."""

import json
import random

import numpy as np
import pytest
from assay import msrm
from assay.io import load_table
from assay.msrm import bayesian
from conftest import assert_refused, run_assay, run_json

pytestmark = pytest.mark.filterwarnings("ignore:.*(sorted by time|keep their times)")

NAMES = ["a", "b", "c", "d"]
TIMES = np.arange(60.0)
LAG_S = 3
RESPONSE = {"kernel": {"family": "Gaussian", "width": 1, "lag": 2}, "fixed": {"width": 1}}
SETTINGS = {"search": {"starts": 1}, "responses": {"brain": RESPONSE, "rating": {}}}


def record(seed):
    """The brain's columns differ in sign and size, so a mix-up shows."""
    draw = np.random.default_rng(seed)
    phases = draw.uniform(0, 6, 3)

    def path(times):
        return np.sin(times[:, None] / [2, 3.1, 5.3] + phases).sum(1, keepdims=True)

    brain = path(TIMES - LAG_S) * [1, -2, 0.5, -1] + 0.1 * draw.normal(size=(len(TIMES), 4))
    return brain.round(4), path(TIMES).round(4)


def as_rows(values):
    return [["" if np.isnan(x) else f"{x:g}" for x in row] for row in values]


def timed(values, names=NAMES):
    return [["time", *names], *as_rows(np.column_stack([TIMES, values]))]


def write(folder, *tables, settings=SETTINGS, **keys):
    """A manifest with a run for each table of the brain, which is a list of rows or an array."""
    streams = []
    for run, table in enumerate(tables):
        brain, rating = folder / f"brain{run}.csv", folder / f"rating{run}.csv"
        if isinstance(table, np.ndarray):
            np.save(brain := brain.with_suffix(".npy"), table)
        else:
            brain.write_text("".join(",".join(row) + "\n" for row in table))
        rating.write_text("".join(",".join(row) + "\n" for row in timed(record(run)[1], "r")))
        own = {"participant": "p", "run": f"r{run}"}
        streams.append(own | {"modality": "brain", "file": brain.name} | keys)
        streams.append(own | {"modality": "rating", "file": rating.name})
    (folder / "m.json").write_text(json.dumps({"settings": settings, "streams": streams}))
    return folder / "m.json"


def fit(folder, *tables, **keys):
    found = msrm.fit_manifest(write(folder, *tables, **keys), folder / "m.h5")
    return found["objective"], found["responses"][0]["peak_delay_s"]


def shuffled(table, draw):
    order = draw.sample(range(len(table[0])), len(table[0]))
    header, *rows = ([row[c] for c in order] for row in table)
    return [[draw.choice([name, name.upper()]) for name in header], *draw.sample(rows, len(rows))]


def test_reordered_columns_and_timed_rows_give_the_clean_fit(tmp_path):
    tables = [timed(record(run)[0]) for run in range(2)]
    clean = fit(tmp_path, *tables)
    assert clean[1] == pytest.approx(LAG_S, abs=0.2)
    for seed in range(6):
        draw = random.Random(seed)
        mixed = [shuffled(table, draw) for table in tables]
        assert fit(tmp_path, *mixed) == pytest.approx(clean, rel=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_blanks_give_the_masked_fit_or_are_named(tmp_path, seed):
    draw = random.Random(seed)
    width, has_header, has_times = draw.choice([1, 4]), seed % 3 > 0, seed % 3 == 2
    values = record(0)[0][:, :width]
    for row in draw.sample(range(6), 3) + draw.sample(range(50), 3):
        values[row, draw.choice([slice(None), draw.randrange(width)])] = np.nan
    masked = fit(tmp_path, values, step=1, mask_missing=True)

    table = (
        timed(values, NAMES[:width])
        if has_times
        else [NAMES[:width]] * has_header + as_rows(values)
    )
    keys = {} if has_times else {"step": 1}
    assert fit(tmp_path, table, mask_missing=True, **keys) == masked
    gaps = np.isnan(values)
    first = (gaps.any(1) if has_times or not gaps.all(1).any() else gaps.all(1)).argmax()
    with pytest.raises(ValueError, match=rf"lines? {first + 1 + has_header}\b.*mask_missing"):
        fit(tmp_path, table, **keys)


def test_spacing_is_skipped_where_rows_have_times_or_it_is_said(tmp_path):
    def spaced(table):
        return [table[0], [""] * len(table[0]), *table[1:9], [], *table[9:]]

    values = record(0)[0]
    clean = fit(tmp_path, timed(values))
    assert fit(tmp_path, spaced(timed(values))) == clean
    untimed = spaced([NAMES, *as_rows(values)])
    assert fit(tmp_path, untimed, step=1, empty_rows="skip") == clean
    with pytest.raises(ValueError, match=r"Line 11 .* is blank"):
        fit(tmp_path, untimed, step=1, mask_missing=True)


@pytest.mark.parametrize("header", [[["Time (ms)"]], [["time_ms"]], [["time"], ["[ms]"]]])
def test_times_are_read_in_the_unit_that_their_column_names(tmp_path, header):
    values = record(0)[0]
    head = [header[0] + NAMES] + [row + ["-"] * 4 for row in header[1:]]
    table = head + as_rows(np.column_stack([1000 * TIMES, values]))
    assert fit(tmp_path, table) == fit(tmp_path, timed(values))


def test_a_column_that_is_empty_in_one_run_is_masked_there(tmp_path):
    first, second = record(0)[0], record(1)[0]
    first[:, 0] = second[:, 2] = np.nan
    masked = fit(tmp_path, first, second, step=1, mask_missing=True)
    assert fit(tmp_path, timed(first), timed(second), mask_missing=True) == masked


def changed(change):
    values = record(0)[0]
    change(values)
    return timed(values)


TABLE = timed(record(0)[0])
NUMBERED = [["", *NAMES], *TABLE[1:]]


@pytest.mark.parametrize(
    ("tables", "keys", "phrase"),
    [
        ([TABLE], {"start": 1.7e9}, "do not overlap in time"),
        ([TABLE, timed(record(1)[0], "abce")], {}, "has a column 'd' where"),
        ([TABLE[:9] + TABLE[12:]], {"step": 1}, "11 follows 7 on line 10"),
        ([NUMBERED[:9] + NUMBERED[12:]], {"step": 1}, "11 follows 7 on line 10"),
        ([[*TABLE, ["", "1", "2", "3", "4"]]], {}, "line 62 has values but no time"),
        ([changed(lambda values: values[5, 2:].fill(np.inf))], {}, "column 'c' of"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, tables, keys, phrase):
    manifest = write(tmp_path, *tables, **keys)
    assert_refused(run_assay("msrm", "fit", manifest, "-o", tmp_path / "m.h5"), phrase)


@pytest.mark.parametrize(
    ("table", "keys", "phrase"),
    [
        (changed(lambda values: values[:, 1].fill(7)), {}, "column 'b' of"),
        (np.column_stack([TIMES, TIMES * 0]), {"step": 1}, "column 2 of"),
    ],
)
def test_a_constant_column_is_set_aside_and_named(tmp_path, table, keys, phrase):
    done = run_assay("msrm", "fit", write(tmp_path, table, **keys), "-o", tmp_path / "m.h5")
    assert done.returncode == 0
    assert f"set aside: {phrase}" in done.stderr


def test_a_key_that_is_given_twice_is_refused(tmp_path):
    manifest = write(tmp_path, TABLE, start=1)
    manifest.write_text(manifest.read_text().replace('"start": 1', '"start": 1, "start": 2'))
    assert_refused(run_assay("msrm", "fit", manifest, "-o", tmp_path / "m.h5"), '"start" twice')


def test_predictions_go_by_the_names_of_the_fit(tmp_path):
    names = ["=1+1", "b", '"c, ""d"""', "e"]
    table, model = timed(record(0)[0], names), tmp_path / "m.h5"
    fit(tmp_path, table)
    loaded, scaler = bayesian.load_model(model)
    loaded.save(model, standardizer=scaler)

    def predict(brain):
        targets = "--target", "p:brain", "--target", "p:rating"
        arguments = "msrm", "predict", model, write(tmp_path, brain), "-o", tmp_path / "out"
        return [run_json(*arguments, *targets[i : i + 2])["results"][0] for i in (0, 2)]

    clean = predict(table)
    assert min(result["correlation"] for result in clean) > 0.95
    assert predict([row[::-1] for row in table]) == clean
    assert load_table(clean[0]["file"]).names[:6] == (
        "time",
        "'=1+1",
        "b",
        'c, "d"',
        "e",
        "sd_=1+1",
    )


class Frame:
    """What TimeSeries needs of a data frame."""

    def __init__(self, values, order):
        self.values, self.columns = values[:, order], [NAMES[c] for c in order]

    def __array__(self, dtype=None, copy=None):
        return self.values


def frames(order, *runs, start=0):
    def streams(brain, rating):
        own = msrm.TimeSeries(Frame(brain, order), TIMES + start)
        return {"brain": own, "rating": msrm.TimeSeries(rating, TIMES)}

    return {"p": {run: streams(*record(run)) for run in runs}}


def fit_r(data):
    return msrm.MultimodalSRM(1, latent_dt=1, random_state=0).fit(data)


def fit_gp(data):
    priors = bayesian.BayesianPriors(noise=bayesian.Prior.lognormal(-1, 1))
    search = bayesian.SearchConfig(starts=1)
    return bayesian.BayesianMultimodalSRM(priors=priors, inference="map", search=search).fit(data)


@pytest.mark.parametrize("fit_model", [fit_r, fit_gp])
def test_python_matches_data_frames_by_name(tmp_path, fit_model):
    def paths(model, order):
        read = model.infer_latent if fit_model is fit_r else model.transform
        return read(frames(order, 2), times=TIMES)["p"][2].values

    plain, turned = [0, 1, 2, 3], [1, 0, 3, 2]
    clean = paths(fit_model(frames(plain, 0, 1)), plain)
    fit_model({"p": frames(plain, 0)["p"] | frames(turned, 1)["p"]}).save(tmp_path / "m.h5")
    model = msrm.load(tmp_path / "m.h5")
    np.testing.assert_array_equal(paths(model, turned), clean)
    with pytest.raises(ValueError, match="the model has a column 'd'"):
        paths(model, [0, 1, 2])
    with pytest.raises(ValueError, match="do not overlap in time"):
        fit_model(frames(plain, 0, start=1000))


def test_the_standardizer_matches_data_frames_by_name():
    scaler = bayesian.TrainingStandardizer.fit(frames([0, 1, 2, 3], 0))
    plain, turned = (
        scaler.transform(frames(order, 1))["p"][1]["brain"]
        for order in ([0, 1, 2, 3], [3, 2, 1, 0])
    )
    np.testing.assert_array_equal(turned.values, plain.values)
