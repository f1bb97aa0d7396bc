"""The GP model's objective against the dense form, and its predictions against plain NumPy."""

import msrm_programs as programs
import msrm_scenes as scenes
import numpy as np
import pytest
from assay import msrm
from assay.msrm import Gaussian, Response, TimeSeries

# With nothing learned beforehand, the model is just what each test states.
PLAIN = scenes.as_multimodalsrm(msrm)


def assert_forms_agree(problem, x, of_largest=None):
    value, gradient = problem.value_gradient(x, "dense")
    kinds = np.array([name[0] for name in problem.names])
    for form in ("banded", "grouped"):
        found = problem.evaluate(x, form)
        assert found["objective"] == pytest.approx(value, abs=1e-6, rel=1e-7)
        for kind in set(kinds):
            own, wanted = found["gradient"][kinds == kind], gradient[kinds == kind]
            limits = {"atol": 1e-6, "rtol": 1e-7}
            if of_largest:
                limits = {"atol": of_largest * np.abs(wanted).max(), "rtol": 0}
            np.testing.assert_allclose(own, wanted, **limits, err_msg=f"{form}, {kind}")


@pytest.mark.parametrize("variant", programs.gp_variants(msrm))
def test_forms_agree_for_every_option(variant):
    responses, options = programs.gp_variants(msrm)[variant]
    data = programs.small_film(msrm, duration=110 if variant == "bateman" else 30)
    problem = scenes.gp(PLAIN, responses, **options).problem(scenes.with_holes(msrm, data))
    assert_forms_agree(problem, scenes.plausible_point(problem))


def test_forms_agree_with_baselines_correlated_noise_and_several_factors():
    options = {"run_baseline_sd": {"brain": 0.5, "ratings": 2}, "noise_timescales": {"ratings": 3}}
    data = scenes.film(msrm, 25, 2, 2, runs=2, censored=0.1)
    problem = scenes.film_gp(PLAIN, edge_observations="include", **options).problem(data)
    assert_forms_agree(problem, scenes.plausible_point(problem))


def test_forms_agree_on_two_thousand_observations():
    problem = scenes.film_gp(PLAIN).problem(scenes.film(msrm, 68, 4, 2, censored=0.05))
    assert 1700 < sum(problem._native.observations()) <= 2000
    assert_forms_agree(problem, scenes.plausible_point(problem))


@pytest.mark.parametrize("variance", [0.3, 1e-3, 1e-6])
@pytest.mark.parametrize(
    "stress", ["none", "rank one", "zero", "bounds", "tied", "nearly tied", "gap"]
)
def test_forms_agree_at_stress_points(stress, variance):
    data = scenes.film(msrm, 36, 3, 2)
    data = {name: data[name] for name in ("p0", "p1")}
    own = data["p1"]["r0"]
    for name, series in own.items():
        shift = {"nearly tied": 1e-9, "gap": 500.0 * (series.times > 20)}.get(stress, 0)
        times = np.arange(len(series.times)) * 1.2 if stress == "tied" else series.times + shift
        own[name] = TimeSeries(series.values, times)
    problem = scenes.film_gp(PLAIN).problem(data)
    x = scenes.plausible_point(problem)
    loadings, _, noise, _, _ = problem.arrays(x)
    noise[:] = variance
    if stress == "rank one":
        loadings[:] = loadings[:, :1] * [0.6, -1.0, 0.3]
    if stress == "zero":
        loadings[:] = 0
    if stress == "bounds":
        x[-4:] = np.array(problem.bounds[-4:])[range(4), [0, 1, 1, 0]] + [1e-9, -1e-9, -1e-9, 1e-9]
    assert_forms_agree(problem, x, 1e-7 if variance == 1e-6 else None)
    assert (problem.evaluate(x)["fallbacks"] > 0) or stress in ("none", "bounds")


@pytest.mark.parametrize("length_scale", [0.3, 0.21, 0.2, 0.02])
def test_forms_agree_where_a_response_is_far_wider_than_the_length_scale(length_scale):
    model = scenes.film_gp(PLAIN, length_scale=length_scale)
    problem = model.problem(scenes.film(msrm, 60, 2, 2))
    assert_forms_agree(problem, scenes.plausible_point(problem))


def test_the_dense_gradient_is_the_objectives():
    responses, options = programs.gp_variants(msrm)["length"]
    problem = scenes.gp(PLAIN, responses, **options).problem(
        programs.small_film(msrm, runs=1, duration=24)
    )
    x = scenes.plausible_point(problem)
    step = 1e-6 * np.random.default_rng(0).normal(size=len(x))
    change = (problem.objective(x + step, "dense") - problem.objective(x - step, "dense")) / 2
    assert problem.value_gradient(x, "dense")[1] @ step == pytest.approx(change, rel=1e-6)


def test_banded_is_grouped_on_shape_e_and_censoring_is_no_fallback():
    problem = scenes.film_gp(PLAIN).problem(scenes.film(msrm, censored=0.05))
    x = scenes.plausible_point(problem)
    banded, grouped = (problem.evaluate(x, form) for form in ("banded", "grouped"))
    assert banded["fallbacks"] == 0
    assert banded["objective"] == pytest.approx(grouped["objective"], abs=1e-6, rel=1e-12)
    np.testing.assert_allclose(banded["gradient"], grouped["gradient"], atol=1e-6, rtol=1e-7)


@pytest.mark.parametrize("factors", [1, 2, 5, 13])
def test_rounding_does_not_grow_along_a_run_with_strong_and_faint_modalities(factors):
    model = scenes.gp(PLAIN, scenes.film_responses(msrm), features=factors)
    problem = model.problem(scenes.film(msrm, 500 // (1 + factors // 3), 800))
    x = scenes.plausible_point(problem)
    problem.arrays(x)[0][[key[1] != "brain" for key in problem.keys]] *= 1e-3
    banded, grouped = (problem.value_gradient(x, form)[1] for form in ("banded", "grouped"))
    np.testing.assert_allclose(banded, grouped, atol=1e-6, rtol=1e-7)


def test_more_factors_than_the_data_has_still_qualify():
    model = scenes.gp(msrm, scenes.film_responses(msrm), features=5)
    assert model.fit(scenes.film(msrm, 200, 800)).qualified_


@pytest.mark.parametrize("seed", range(3))
def test_simulated_lags_are_recovered_and_qualified(seed):
    model = scenes.film_gp(msrm).fit(scenes.film(msrm, 300, 60, censored=0.05, seed=seed))
    assert model.qualified_
    assert np.abs(model.problem_.value_gradient(model.map_parameters_)[1][:-4]).max() <= 1e-3
    report = model.timing_report("ratings")
    for modality, lag in {"brain": 4.5, "physiology": 2.5}.items():
        assert 0 < report[modality]["standard_error"] < 0.06
        assert report[modality]["relative_lag"] == pytest.approx(lag, abs=0.15)


def test_an_unfinished_search_is_not_qualified():
    search = msrm.bayesian.SearchConfig(starts=1, maxiter=1)
    with pytest.warns(Warning, match="gradient tolerance"):
        assert not scenes.film_gp(msrm, search=search).fit(scenes.film(msrm, 60, 5)).qualified_


@pytest.mark.parametrize("name", ["dense", "grouped", "state_space", "spectral"])
def test_every_linear_algebra_runs_banded(name):
    model = scenes.gp(msrm, {}, linear_algebra=name).fit(programs.small_film(msrm, runs=1))
    assert (model.configuration_["linear_algebra"], model.configuration_["form"]) == (
        name,
        "banded",
    )


def convolved(kernels, first, second):
    """Of two lists of (modality, time), by brute force on a fine grid of lags."""
    lags = np.arange(-8, 10, 0.02)
    taps = {
        name: kernel(lags) * 0.02 if kernel else 1.0 * (abs(lags) < 0.01)
        for name, kernel in kernels.items()
    }
    offsets = 0.02 * np.arange(1 - len(lags), len(lags))
    mixed = {(a, b): np.correlate(taps[a], taps[b], "full") for a in taps for b in taps}

    def entry(a, s, b, t):
        scaled = np.abs(s - t - offsets) / np.sqrt(3)
        return mixed[a, b] @ ((1 + scaled) * np.exp(-scaled))

    return np.array([[entry(*one, *other) for other in second] for one in first])


def test_predictions_and_paths_are_the_gaussian_conditionals():
    data = programs.small_film(msrm, duration=18)
    responses = {"brain": Response(Gaussian(0.6, 1.5), "shared", estimate=False)}
    options = {"run_baseline_sd": {"rating": 0.4}, "noise_timescales": {"rating": 1.5}}
    model = scenes.gp(PLAIN, responses, features=2, edge_observations="include", **options)
    model.fit(scenes.only_runs(data, "r0"))
    donors = {"p1": {"r1": data["p1"]["r1"]}}
    given = model.condition(donors, targets={"p0": ["brain"]}, mode="frozen")

    w, b, v, _, _ = model.problem_.arrays(model.map_parameters_)
    keys, groups = model.problem_.keys, model.problem_.groups
    rows = [
        (name, t, keys.index(("p1", name, f)), v[groups.index(("p1", name))], y)
        for name, series in donors["p1"]["r1"].items()
        for t, values in zip(series.times, series.values, strict=True)
        for f, y in enumerate(values)
    ]
    names, times, index, noise, y = map(np.array, zip(*rows, strict=True))
    kernels = {"brain": Gaussian(0.6, 1.5), "rating": None}
    seen = list(zip(names, times, strict=True))
    gaps, rated = np.abs(times - times[:, None]), names == "rating"
    own = np.where(rated, noise * np.exp(-gaps / 1.5) + 0.4**2, noise * (gaps == 0))
    covariance = convolved(kernels, seen, seen) * (w[index] @ w[index].T) + own * (
        index == index[:, None]
    )

    def conditional(modality, query, weights):
        wanted = [(modality, t) for t in query]
        cross = convolved(kernels, wanted, seen) * (w[index] @ weights)
        gain = np.linalg.solve(covariance, cross.T).T
        return gain @ (y - b[index]), convolved(kernels, wanted, wanted) * (
            weights @ weights
        ) - gain @ cross.T

    query = np.linspace(1, 15, 141)
    found = given.predict(times=query, include_noise=True)["p0"]["r1"]["brain"]
    mean, spread = conditional("brain", query[::20], w[2])
    np.testing.assert_allclose(found.values[::20, 2], mean + b[2], atol=1e-5)
    np.testing.assert_allclose(found.variance[::20, 2], spread.diagonal() + v[0], atol=1e-5)

    query = np.array([2.0, 2.4, 9.1])
    mean, spread = conditional("rating", query, np.array([0.0, 1.0]))
    path = given.infer_latent(times=query)["r1"]
    np.testing.assert_allclose(
        [path.values[:, 1], path.variance[:, 1]], [mean, spread.diagonal()], atol=1e-5
    )
    draws = given.sample_latent(times=query, draws_per_parameter=20000, random_state=0)[
        "r1"
    ].samples[0, :, :, 1]
    np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.03 * np.sqrt(spread.max()))
    np.testing.assert_allclose(np.cov(draws.T), spread, atol=0.04 * spread.max())


def test_an_instantaneous_readout_is_a_ridge_regression():
    data = scenes.recording(msrm, {"rating": (msrm.Identity(), 1.0, 3, 2)}, duration=30, runs=2)
    model = scenes.gp(msrm, {}, features=2).fit(scenes.only_runs(data, "r0"))
    found = model.transform(
        scenes.only_runs(data, "r1"), times=[3.0, 3.5], readout="instantaneous"
    )["p0"]["r1"]
    w, b, v, _, _ = model.problem_.arrays(model.map_parameters_)
    y = data["p0"]["r1"]["rating"].values[3] - b[:3]
    np.testing.assert_allclose(
        found.values[0], np.linalg.solve(v[0] * np.eye(2) + w[:3].T @ w[:3], w[:3].T @ y)
    )
    assert found.valid.tolist() == [True, False]
