"""R-MSRM's options, and what both estimators promise."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import assay
import h5py
import msrm_programs as programs
import msrm_scenes as scenes
import numpy as np
import pytest
from assay import msrm
from assay.msrm import Gaussian, Identity, MultimodalSRM, Response, TimeSeries
from assay.msrm.bayesian import SamplerConfig, TrainingStandardizer, load_model, save_model
from scipy import integrate
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RESPONSES = {
    "brain": Response(Gaussian(0.6, 1.0), "shared"),
    "rating": Response(Identity(), "shared"),
}
TARGETS = {"p0": ["brain"]}


def r_model(**options):
    return MultimodalSRM(
        2, **{"latent_dt": 0.7, "responses": RESPONSES, "random_state": 0} | options
    )


def gp_model(**options):
    return scenes.gp(msrm, RESPONSES, **options)


def predicted(model, data, targets=TARGETS):
    ((participant, (modality,)),) = targets.items()
    if isinstance(model, MultimodalSRM):
        found = model.predict(data, targets=targets, source="both", times=[10.0, 20.0])
    else:
        found = model.condition(data, targets=targets, mode="frozen").predict(times=[10.0, 20.0])
    return next(iter(found[participant].values()))[modality].values


@pytest.fixture(scope="module")
def film():
    return programs.small_film(msrm, runs=3)


@pytest.mark.parametrize(
    "kernel",
    [
        Gaussian(0.7, 1),
        msrm.Gamma(2.5, 0.8, -1),
        msrm.DoubleGamma(),
        msrm.BatemanSCR(),
        msrm.BatemanSCR(30, 30),
        msrm.SampledKernel([0, 1, 3], [1, 2, -1]),
    ],
)
def test_kernels_have_unit_energy_and_their_peak(kernel):
    lags = np.linspace(*kernel.support, 200001)
    assert integrate.simpson(kernel(lags) ** 2, x=lags) == pytest.approx(1, abs=1e-8)
    assert kernel.peak_delay == pytest.approx(lags[kernel(lags).argmax()], abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "edge_observations": "include",
            "latent_ridge": 0.1,
            "latent_timescale": 2,
            "kernel_tol": 1e-4,
            "kernel_extrapolation": True,
            "response_penalty_scaling": "likelihood",
        },
        {"lag_init": "scan", "init": "spectral"},
    ],
)
def test_simulated_lags_are_recovered(options):
    model = scenes.film_r(msrm, **options).fit(scenes.film(msrm, 300, 40))
    assert model.converged_
    assert (np.diff(model.objective_history_) <= 0).all()
    report = model.timing_report()
    assert report["brain"]["relative_lag"] == pytest.approx(4.5, abs=0.15)
    assert report["physiology"]["relative_lag"] == pytest.approx(2.5, abs=0.15)


@pytest.mark.parametrize("make", [r_model, gp_model])
@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda x, t: (x, t[::-1]), "increasing"),
        (lambda x, t: (np.where(x > 0, np.nan, x), t), "mask it"),
        (lambda x, t: (x[:, :3], t), "3 features"),
        (lambda x, t: (x[:0], t[:0]), "empty"),
        (lambda x, t: (x, t, x > 99), "empty"),
        (lambda x, t: (x, t[1:]), "times"),
        (lambda x, t: (x[:, 0], t), "time by feature"),
    ],
)
def test_a_bad_stream_is_named(make, change, phrase):
    data = programs.small_film(msrm)
    series = data["p2"]["r1"]["brain"]
    data["p2"]["r1"]["brain"] = TimeSeries(*change(series.values, series.times))
    with pytest.raises(ValueError, match="participant 'p2', run 'r1', modality 'brain'") as error:
        make().fit(data)
    assert phrase in str(error.value)


@pytest.mark.parametrize(
    "options",
    [
        {"latent_dt": 0},
        {"latent_dt": 1e-9},
        {"tol": np.nan},
        {"init": "best"},
        {"n_init": 1.5},
        {"latent_pooling": "neighborhood"},
        {"modality_weights": {"brain": 1, "rating": 1}},
        {"responses": {}},
    ],
)
def test_bad_settings_are_refused(film, options):
    with pytest.raises(ValueError, match=r"\w+"):
        r_model(**options).fit(film)


@pytest.mark.parametrize("make", [r_model, gp_model])
def test_it_is_a_scikit_learn_estimator(make, film):
    train, test = msrm.split_runs(film, ["r2"])
    model = make()
    with pytest.raises(NotFittedError):
        predicted(model, test)
    wanted = predicted(model.fit(train), test)
    for same in (clone(model).set_params(threads=1).fit(train), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(predicted(same, test), wanted)


@pytest.mark.parametrize(
    "model",
    [
        r_model(latent_pooling="population"),
        gp_model(),
        gp_model(inference="posterior", sampler=SamplerConfig(2, 9, 9)),
    ],
)
def test_a_saved_model_predicts_the_same_under_numbered_names(model, film, tmp_path):
    numbered = {i: dict(enumerate(runs.values())) for i, runs in enumerate(film.values())}
    train, test = msrm.split_runs(numbered, [2])
    model.fit(train).save(tmp_path / "model.h5")
    loaded = msrm.load(tmp_path / "model.h5")
    assert loaded.timing_report() == model.timing_report()
    np.testing.assert_array_equal(
        predicted(loaded, test, {0: ["brain"]}), predicted(model, test, {0: ["brain"]})
    )


@pytest.mark.parametrize(("kind", "lag"), [("r", 1.077865), ("gp", 1.497643)])
def test_version_1_files_open(kind, lag, film):
    model = msrm.load(Path(__file__).with_name(f"msrm_{kind}_v1.h5"))
    assert model.timing_report()["brain"]["lag"] == pytest.approx(lag, abs=1e-6)
    assert np.isfinite(predicted(model, {"p1": {"new": film["p1"]["r1"]}})).all()


def test_standardizers_conditioning_and_calibration_are_saved(film, tmp_path):
    train, test = msrm.split_runs({name: film[name] for name in ("p0", "p1")}, ["r2"])
    scaler = TrainingStandardizer.fit(train)
    model = gp_model().fit(scaler.transform(train))
    given = model.condition(scaler.transform(test), targets=TARGETS, mode="frozen")
    save_model(tmp_path / "given", given, standardizer=scaler)
    with pytest.raises(FileExistsError):
        save_model(tmp_path / "given", given)
    one, other = (
        own.inverse_result(fitted.predict(times=[20.0])["p0"]["r2"]["brain"], "p0", "brain").values
        for fitted, own in ((given, scaler), load_model(tmp_path / "given"))
    )
    np.testing.assert_array_equal(one, other)
    newcomer = model.calibrate({"p3": {"r0": film["p3"]["r0"]}})
    newcomer.save(tmp_path / "newcomer.h5")
    np.testing.assert_array_equal(
        msrm.load(tmp_path / "newcomer.h5").map_parameters_, newcomer.map_parameters_
    )


def test_a_standardizer_scales_both_ways_and_leaves_checks_to_the_model(film):
    scaler = TrainingStandardizer.fit(film)
    seen = np.concatenate([run["brain"].values for run in film["p0"].values()])
    series = film["p0"]["r0"]["brain"]
    scaled = scaler.transform(film)["p0"]["r0"]["brain"].values
    np.testing.assert_allclose(scaled, (series.values - seen.mean(0)) / seen.std(0), atol=1e-12)
    unit = msrm.bayesian.GaussianMixtureSeries(
        scaled[None], np.ones_like(scaled)[None], series.times, np.ones(len(scaled), bool), {}
    )
    restored = scaler.inverse_result(unit, "p0", "brain")
    np.testing.assert_allclose(restored.values, series.values, atol=1e-12)
    np.testing.assert_allclose(restored.std[0], seen.std(0), rtol=1e-12)
    # A target that is still unknown may be all NaN, since conditioning drops it.
    unknown = {"p0": {"new": {"brain": TimeSeries(np.nan * scaled, series.times)}}}
    assert np.isnan(scaler.transform(unknown)["p0"]["new"]["brain"].values).all()


def test_other_files_are_neither_read_nor_replaced(film, tmp_path):
    model, path = r_model().fit(film), tmp_path / "model.h5"
    path.write_text("notes")
    for use in (model.save, msrm.load):
        with pytest.raises(ValueError, match=r"not an assay model|will not be replaced"):
            use(path)
    path.unlink()
    model.save(path)
    with h5py.File(path, "a") as file:
        del file["arrays/3"]
    with pytest.raises(ValueError, match="damaged"):
        msrm.load(path)
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(ValueError, match="version 3"):
        msrm.load(path)


def test_a_cluster_of_processes_gives_the_same_bits(film):
    from distributed import Client

    posterior = gp_model(inference="posterior", starts=2, sampler=SamplerConfig(3, 20, 10))
    candidates = {"plain": r_model(), "broken": r_model(tol=-1)}

    def run(client):
        chosen = msrm.select_model(candidates, film, targets=TARGETS, client=client)
        assert [row["eligible"] for row in chosen.summary] == [True, False]
        return [
            r_model(n_init=3).fit(film, client=client).loadings_["p1"]["brain"],
            clone(posterior).fit(film, client=client).parameter_draws_,
            [
                row["r2"]
                for row in msrm.cross_validate(
                    r_model(), film, targets=TARGETS, client=client
                ).scores
            ],
            chosen.summary[0]["score"],
        ]

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        assert os.getpid() not in client.run(os.getpid).values()
        np.testing.assert_equal(run(client), run(None))


NEW_RUNS = {"p1": ["r2"]}
NEWCOMER = {"p3": ["r0"]}


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there is a GPU")
@pytest.mark.parametrize(
    ("make", "method", "streams", "options"),
    [
        (r_model, "calibrate", NEWCOMER, {"reference": "training"}),
        (gp_model, "condition", NEW_RUNS, {"targets": TARGETS, "mode": "joint"}),
        (gp_model, "condition_participants", NEW_RUNS, {}),
        (gp_model, "calibrate", NEWCOMER, {}),
        (gp_model, "calibrate_posterior", NEWCOMER, {}),
        (gp_model, "timing_report", None, {"errors": "laplace"}),
        (gp_model, "timing_report", None, {"errors": "runs"}),
    ],
)
def test_every_refit_refuses_a_gpu_that_is_absent(film, make, method, streams, options):
    model = make().fit(scenes.only_runs({name: film[name] for name in ("p0", "p1")}, "r0", "r1"))
    data = streams and {name: {run: film[name][run] for run in streams[name]} for name in streams}
    call = getattr(model, method)
    assert call(data, **options)
    model.set_params(device="cuda")
    with pytest.raises(ValueError, match="no CUDA backend"):
        call(data, **options)


def test_a_problem_keeps_its_device_for_other_runs(film):
    train, test = msrm.split_runs(film, ["r2"])
    assert gp_model(device="cpu", threads=1).problem(train).with_data(test)._where == (1, "cpu")


def test_ctrl_c_stops_a_long_call(film):
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        gp_model(inference="posterior", sampler=SamplerConfig(warmup=10**8)).fit(film)


@pytest.mark.parametrize("make", [r_model, gp_model])
def test_plots_show_the_kernel_and_the_path(make, film):
    from matplotlib.figure import Figure

    model = make().fit(film)
    lags, heights = model.plot_kernels("brain", ax=Figure().subplots()).lines[-1].get_data()
    assert lags[heights.argmax()] == pytest.approx(model.timing_report()["brain"]["lag"], abs=0.02)
    assert len(model.plot_latents("r1", ax=Figure().subplots()).lines) == model.features


def test_errors_over_runs_are_of_the_size_of_laplaces():
    models = [gp_model(features=2).fit(programs.small_film(msrm, runs=8, seed=i)) for i in range(6)]
    laplace, runs = (
        np.mean([model.timing_report(errors=kind)["brain"]["standard_error"] for model in models])
        for kind in ("laplace", "runs")
    )
    assert 0.6 < runs / laplace < 1.6


def recordings(*runs):
    draw, times = np.random.default_rng(len(runs[0])), np.arange(20.0)

    def series():
        return msrm.TimeSeries(np.sin(times / 2)[:, None] + draw.normal(0, 0.3, (20, 1)), times)

    return {p: {run: {m: series() for m in "xy"} for run in runs} for p in "ab"}


def test_one_who_is_only_predicted_may_have_no_runs():
    model = msrm.MultimodalSRM(1, latent_dt=1, random_state=0).fit(recordings("r"))
    found = model.predict(recordings("new") | {"a": {}}, targets={"a": ["x"]}, source="across")
    assert found["a"]["new"]["x"].valid.all()


def test_transform_keeps_to_the_training_map_after_a_joint_condition(tmp_path):
    b = assay.msrm.bayesian
    priors = b.BayesianPriors(noise=b.Prior.lognormal(-1, 1))
    model = b.BayesianMultimodalSRM(priors=priors, inference="map").fit(recordings("r"))
    joint = model.condition(recordings("donors"), targets={"b": ["y"]})
    joint.save(tmp_path / "m.h5")
    first, *others = (
        each.transform(recordings("new"), times=np.arange(20.0))["a"]["new"].values
        for each in (model, joint, msrm.load(tmp_path / "m.h5"))
    )
    np.testing.assert_array_equal(others, [first, first])


WITHOUT_SKLEARN = """
import sys
sys.modules["sklearn"] = sys.modules["scipy"] = None
import numpy as np, pytest
from assay import msrm
from assay.msrm._sklearn import clone

model = msrm.MultimodalSRM(2, latent_dt=1).set_params(features=1)
with pytest.raises(ValueError, match="no parameter 'factors'"):
    model.set_params(factors=1)
with pytest.raises(ValueError, match="not fitted yet"):
    model.timing_report()
times = np.arange(40.0)
model.fit({"a": {"rating": msrm.TimeSeries(np.sin(times / 3)[:, None], times)}})
print(repr(clone(model)), model.converged_, hasattr(clone(model), "converged_"))
"""


def test_the_estimators_need_no_scikit_learn():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_SKLEARN], text=True)
    assert printed == "MultimodalSRM(features=1, latent_dt=1) True False\n"
