"""What both models do when they are told nothing, on real recordings and on unruly simulations."""

import msrm_scenes as scenes
import numpy as np
import pytest
from assay import msrm
from assay.io import load_table
from assay.msrm import Gaussian, Identity, Response, TimeSeries
from assay.msrm.bayesian import BayesianMultimodalSRM, SamplerConfig, SearchConfig
from conftest import ROOT, require

BOTH = pytest.mark.parametrize("kind", ["r", "gp"])
LEARNED = Response(Gaussian(), "shared")
long = pytest.mark.long


def make(kind, response=None, features=1, starts=1, **options):
    if kind == "r":
        responses = response and {"brain": response, "rating": Response(Identity())}
        return msrm.MultimodalSRM(features, latent_dt=1.5, responses=responses, **options)
    options = {"inference": "map", "search": SearchConfig(starts=starts)} | options
    return BayesianMultimodalSRM(
        features=features, responses=response and {"brain": response}, **options
    )


def predict(model, data, times):
    """Of the first person's brain, from everything else."""
    if isinstance(model, msrm.MultimodalSRM):
        found = model.predict(data, targets={"p0": ["brain"]}, source="both", times=times)
    else:
        given = model.condition(data, targets={"p0": ["brain"]}, mode="frozen")
        found = given.predict(times=times, include_noise=True)
    return found["p0"]["later"]["brain"]


def halves(data):
    def part(name, keep):
        return {
            person: {
                name: {
                    modality: TimeSeries(*(x[keep(s.times)] for x in (s.values, s.times, s.mask)))
                    for modality, s in runs["film"].items()
                }
            }
            for person, runs in data.items()
        }

    return part("film", lambda t: t < 480), part("later", lambda t: t >= 480)


def shared_file(name):
    return require(ROOT.parent / "shared/data/msrm" / name, "the shared data are absent")


def sherlocks_sound(direction=1):
    recorded, data = np.load(shared_file("sherlock.npz")), {}
    for run, rows in enumerate((slice(26, 946), slice(972, 1920))):
        sound = recorded["sound"][rows][::direction]
        times = 1.5 * np.arange(len(sound))
        data.setdefault("film", {})[run] = {"rating": TimeSeries(sound, times)}
        for person, cortex in enumerate(recorded["auditory"][rows].T):
            data.setdefault(person, {})[run] = {"brain": TimeSeries(cortex[:, None], times + 4.5)}
    return data


@BOTH
@pytest.mark.parametrize("start", [-3, pytest.param(0, marks=long), pytest.param(6, marks=long), 9])
def test_sherlocks_sound_peaks_at_three_seconds_from_any_start(kind, start):
    model = make(kind, Response(Gaussian(lag=start))).fit(sherlocks_sound())
    found = model.timing_report()["brain"]
    assert found["peak_delay"] == pytest.approx(3, abs=0.5)
    assert found["supported"]
    assert model.warnings_ == []


@BOTH
def test_the_sound_in_reverse_has_no_lag(kind):
    with pytest.warns(UserWarning, match="do not support the lag of 'brain'"):
        model = make(kind, LEARNED).fit(sherlocks_sound(-1))
    assert model.timing_report()["brain"]["supported"] is False
    assert model.timing_report()["rating"]["supported"] is None
    assert model.timing_report("brain")["rating"]["supported"] is False


@BOTH
@pytest.mark.parametrize("family", ["Gaussian", "Gamma", "DoubleGamma", "preset"])
def test_nitimes_bold_peaks_between_4_and_8_seconds(kind, family):
    table = load_table(shared_file("event_related_fmri.csv"), ["bold", "events"])
    bold, events = table.values.T[..., None]
    times = 2.0 * np.arange(len(bold))
    data = {"a": {"brain": TimeSeries(bold, times), "rating": TimeSeries(events > 0, times)}}
    response = Response.preset("bold") if family == "preset" else Response(getattr(msrm, family)())
    found = make(kind, response).fit(data).timing_report()["brain"]
    assert 4 <= found["peak_delay"] <= 8
    assert found["supported"]


@BOTH
def test_sherlocks_segments_are_matched(kind):
    voxels = np.load(shared_file("sherlock.npz"))["voxels"]
    times = 1.5 * np.arange(voxels.shape[1])
    first, second = (
        {p: {run: {"brain": TimeSeries(x[rows], times[rows])}} for p, x in enumerate(voxels)}
        for run, rows in enumerate((slice(946), slice(946, None)))
    )
    model = make(kind, features=10).fit(first)
    infer = model.infer_latent if kind == "r" else model.transform
    paths = [infer({p: runs}, times=times[946:])[p][1].values for p, runs in second.items()]
    print(f"{kind} matches {(share := scenes.matched_segments(np.array(paths))):.1%}")
    assert share >= 0.18


@BOTH
@pytest.mark.parametrize(("start", "lag"), [(-10, 4), (0, 12), (30, 4), (38, 41)])
def test_a_lag_is_found_far_from_its_start(kind, start, lag):
    model = make(kind, Response(Gaussian(0.2, start), "shared"))
    found = model.fit(scenes.restless_study(msrm, 1, lag=lag)).timing_report()["brain"]
    assert found["lag"] == pytest.approx(lag, abs=0.4)
    assert found["at_bounds"] == []
    assert found["supported"]


@BOTH
def test_bounds_that_are_given_hold(kind):
    response = Response(Gaussian(lag=-6), "shared", bounds={"lag": (-8, -5)})
    with pytest.warns(UserWarning, match="do not support"):
        model = make(kind, response).fit(scenes.restless_study(msrm, 1))
    assert -8 <= model.timing_report()["brain"]["lag"] <= -5


@BOTH
def test_an_echo_is_reported_as_a_rival(kind):
    rng, times = np.random.default_rng(0), 1.5 * np.arange(500)
    cause = scenes.red_noise(rng, (500, 1), 0.3)
    effect = np.roll(cause, 2) + 0.9 * np.roll(cause, 8)
    data = {
        person: {
            name: TimeSeries(values + rng.normal(size=(500, 1)), times)
            for name, values in (("rating", cause), ("brain", effect))
        }
        for person in range(3)
    }
    model = make(kind, Response.lag_only(Gaussian(0.5), pooling="shared")).fit(data)
    found = model.timing_report()["brain"]
    both = found["lag"], found["rivals"][0]["relative_peak_delay"]
    assert sorted(both) == pytest.approx([3, 12], abs=0.5)
    assert found["rivals"][0]["excess"] > 0


def test_the_noises_timescale_is_learned():
    rng = np.random.default_rng(0)
    data = scenes.film(msrm, 600, 6)
    for runs in data.values():
        series = runs["r0"]["ratings"]
        noise = 3 * scenes.red_noise(rng, series.values.shape, np.exp(-1.2 / 5))
        runs["r0"]["ratings"] = TimeSeries(series.values + noise, series.times)
    model = scenes.film_gp(msrm, noise_timescales={"physiology": 0.7}).fit(data)
    assert model.noise_timescales_["ratings"] == pytest.approx(4, abs=1)
    assert model.noise_timescales_["brain"] < 0.6
    assert model.noise_timescales_["physiology"] == 0.7


@BOTH
def test_predictions_are_in_the_original_features(kind, tmp_path):
    train, test = halves(scenes.restless_study(msrm, 2, features=40, duration=960))
    truth = test["p0"]["later"]["brain"]
    model = make(kind, LEARNED).fit(train)
    assert 2 <= model.n_components_["p0"]["brain"] <= 40
    found = predict(model, test, truth.times)
    mean = train["p0"]["film"]["brain"].values.mean(axis=0)
    assert np.mean((found.values - truth.values) ** 2) < np.mean((mean - truth.values) ** 2)
    if kind == "gp":
        low, high = found.interval(0.95)
        assert np.mean((low < truth.values) & (truth.values < high)) == pytest.approx(
            0.95, abs=0.02
        )
    model.save(tmp_path / "model.h5")
    again = msrm.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(predict(again, test, truth.times).values, found.values)
    holed = predict(model, scenes.with_holes(msrm, test, 0.05), truth.times)
    assert np.std(holed.values - found.values) < 0.25 * np.std(found.values - found.values.mean(0))


@BOTH
def test_a_newcomers_own_noise_is_whitened_too(kind):
    train, test = halves(scenes.restless_study(msrm, 3, people=5, duration=960))
    group = {name: runs for name, runs in train.items() if name != "p4"}
    model, times = make(kind, LEARNED).fit(group), np.arange(500.0, 940)
    brains = {name: {"later": {"brain": runs["later"]["brain"]}} for name, runs in test.items()}
    newcomer = {"p4": train["p4"]}
    if kind == "r":
        infer = model.calibrate(newcomer, reference="training").infer_latent
        known = model.infer_latent
    else:
        infer, known = model.calibrate(newcomer).transform, model.transform
    own, other = (
        each({name: brains[name]}, times=times)[name]["later"].values[:, 0]
        for each, name in ((infer, "p4"), (known, "p1"))
    )
    assert np.corrcoef(own, other)[0, 1] > 0.6


@BOTH
@pytest.mark.parametrize("features", [4, 30])
def test_constant_and_missing_features_are_set_aside_and_named(kind, features):
    data = scenes.restless_study(msrm, 4, features=features, duration=960)
    clean, _ = halves(data)
    own = data["p0"]["film"]
    values = np.insert(own["brain"].values, [0, 2], [7.0, np.nan], axis=1)
    own["brain"] = TimeSeries(values, own["brain"].times, np.isfinite(values))
    still = data["p1"]["film"]["rating"]
    data["p1"]["film"]["rating"] = TimeSeries(0 * still.values, still.times)
    del clean["p1"]["film"]["rating"]
    train, test = halves(data)
    with pytest.warns(UserWarning, match="set aside") as told:
        model = make(kind, LEARNED).fit(train)
    assert "'p0', modality 'brain', what is never observed was set aside: feature 3." in str(
        told[1].message
    )
    assert model.set_aside_ == {
        "p0": {"brain": {"constant": [0], "unobserved": [3]}},
        "p1": {"rating": {"constant": [0], "unobserved": []}},
    }
    wanted = make(kind, LEARNED).fit(clean).timing_report()["brain"]["lag"]
    assert model.timing_report()["brain"]["lag"] == pytest.approx(wanted, abs=1e-4)
    found = predict(model, test, [600.0]).values[0]
    assert found[0] == pytest.approx(7)
    assert np.flatnonzero(np.isnan(found)).tolist() == [3]


def test_the_gradient_and_the_draws_are_in_the_original_features():
    data = scenes.restless_study(msrm, 5, people=2, features=20, duration=120)
    model = make("gp", LEARNED, inference="posterior", sampler=SamplerConfig(2, 60, 60))
    with pytest.warns(Warning, match="R-hat"):
        model.fit(data)
    problem, x = model.problem_, model.parameter_draws_[1, -1]
    assert model.n_components_
    assert problem.objective(model.map_parameters_) == pytest.approx(model.objective_, rel=1e-10)
    assert problem.nll(x) == pytest.approx(-model.log_likelihood_draws_[1, -1], rel=1e-10)
    offsets = problem.arrays(x)[1]
    assert offsets[:20] == pytest.approx(data["p0"]["film"]["brain"].values.mean(axis=0), abs=25)
    step = 1e-6 * np.random.default_rng(0).normal(size=len(x))
    change = (problem.objective(x + step) - problem.objective(x - step)) / 2
    assert problem.value_gradient(x)[1] @ step == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "peak"), [("bold", 5), ("skin_conductance", 2.83), ("pupil", 0.93), ("rating", 2)]
)
def test_a_preset_starts_at_the_usual_peak(name, peak):
    assert Response.preset(name).initial_kernel().peak_delay == pytest.approx(peak, abs=0.01)
    with pytest.raises(ValueError, match=name):
        Response.preset("eeg")


def test_regions_have_lags_of_their_own():
    early, late = (scenes.restless_study(msrm, 6, lag=lag, features=8) for lag in (3, 6))
    for name, runs in early.items():
        both = np.hstack([x[name]["film"]["brain"].values for x in (early, late)])
        runs["film"]["brain"] = TimeSeries(both, runs["film"]["brain"].times)
    names = ["V1"] * 8 + ["PFC"] * 8
    found = msrm.timing_by_region(early, "brain", names, responses={"brain": LEARNED})
    assert {x: row["lag"] for x, row in found.items()} == pytest.approx(
        {"V1": 3, "PFC": 6}, abs=0.4
    )
    with pytest.raises(ValueError, match="each feature"):
        msrm.timing_by_region(early, "brain", names[1:])


@long
def test_lag_intervals_cover_the_truth():
    studies = (scenes.restless_study(msrm, seed) for seed in range(200))
    rows = [make("gp", LEARNED).fit(data).timing_report()["brain"] for data in studies]
    covered = np.mean([abs(row["lag"] - 4) < 1.96 * row["standard_error"] for row in rows])
    print(f"The intervals cover {covered:.1%}.")
    assert 0.9 <= covered <= 0.98


@long
@BOTH
@pytest.mark.filterwarnings("ignore")
def test_unrelated_pairs_are_seldom_supported(kind):
    studies = (scenes.restless_study(msrm, seed, related=False) for seed in range(200))
    reports = (make(kind, LEARNED).fit(data).timing_report for data in studies)
    rows = [(x() if kind == "r" else x(errors=None))["brain"] for x in reports]
    print(f"{kind} supports {(share := np.mean([row['supported'] for row in rows])):.1%}")
    assert share <= 0.08
