"""The sampler."""

import msrm_programs as programs
import msrm_scenes as scenes
import numpy as np
import pytest
from assay import msrm
from assay.msrm import Gaussian, Identity, Response, TimeSeries
from assay.msrm.bayesian import (
    BayesianMultimodalSRM,
    BayesianPriors,
    GaussianMixtureSeries,
    Prior,
    SamplerConfig,
    SearchConfig,
)
from scipy import special, stats

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

THINNED = 19


def draw_from_the_prior(rng, factors, baseline):
    """The true parameters, in the model's order, and data drawn from them."""
    lag, width, length = rng.uniform(0, 1.5), rng.uniform(0.3, 0.8), rng.uniform(1.5, 4)
    clock, path = scenes.matern_path(rng, 16, factors, length)
    w, b, v = rng.normal(size=(4, factors)), 0.5 * rng.normal(size=4), rng.lognormal(-1, 0.5, 2)
    run = {}
    for m, (name, kernel, step) in enumerate(
        [("rating", Identity(), 1.2), ("brain", Gaussian(width, lag), 1.5)]
    ):
        times, own = np.arange(0, 16, step), slice(2 * m, 2 * m + 2)
        values = scenes.filtered(clock, path, kernel, times) @ w[own].T + b[own]
        values += np.sqrt(v[m]) * rng.normal(size=values.shape) + baseline * m * rng.normal(size=2)
        run[name] = TimeSeries(values, times)
    return np.concatenate([w.ravel(), b, v, [width, lag, length]]), {"a": run}


def invariants(x, factors):
    w = x[..., : 4 * factors].reshape(*x.shape[:-1], 4, factors)
    products = np.einsum("...ik,...jk->...ij", w, w)[..., *np.tril_indices(4)]
    return np.concatenate([products, x[..., 4 * factors :]], axis=-1)


@pytest.mark.parametrize(
    ("factors", "baseline", "repeats"),
    [
        (2, 0.0, 100),
        pytest.param(2, 0.0, 800, marks=pytest.mark.long),
        pytest.param(1, 0.7, 500, marks=pytest.mark.long),
    ],
)
def test_simulation_based_calibration(factors, baseline, repeats):
    """Each true value's rank among the draws must be uniform."""
    bounds = {"width": (0.3, 0.8), "lag": (0, 1.5)}
    filters = {"brain": {name: Prior.uniform(*ends) for name, ends in bounds.items()}}
    model = BayesianMultimodalSRM(
        priors=BayesianPriors(Prior.lognormal(-1, 0.5), 1.0, 0.5, filters),
        features=factors,
        factor_anchors=[("a", "rating", f) for f in range(factors)] if factors > 1 else None,
        responses={"brain": Response(Gaussian(0.5, 0.7), "shared", bounds=bounds)},
        length_scale=Prior.uniform(1.5, 4),
        run_baseline_sd={"brain": baseline},
        edge_observations="include",
        defaults="multimodalsrm",
        search=SearchConfig(starts=1, maxiter=10),
        sampler=SamplerConfig(chains=1, warmup=120, draws=THINNED * 15),
    )
    rng = np.random.default_rng(repeats)
    ranks = []
    for seed in range(repeats):
        truth, data = draw_from_the_prior(rng, factors, baseline)
        draws = model.set_params(random_state=seed).fit(data).parameter_draws_[0, ::15]
        ranks.append((invariants(draws, factors) < invariants(truth, factors)).sum(axis=0))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 2, minlength=10)).pvalue > 0.01 / len(ranks[0])


def test_a_conditional_posterior_matches_quadrature():
    responses = {"brain": Response.lag_only(Gaussian(0.6, 1.0), pooling="shared")}
    options = {
        "inference": "posterior",
        "sample_blocks": ["filter"],
        "length_scale": 3,
        "sampler": SamplerConfig(draws=1500),
    }
    model = scenes.gp(msrm, responses, **options).fit(
        programs.small_film(msrm, runs=1, duration=20)
    )
    x, draws = model.map_parameters_, model.parameter_draws_
    assert (draws[..., :-1] == x[:-1]).all()
    lags = np.linspace(-1, 3, 801)
    weights = np.exp([model.objective_ - model.problem_.objective([*x[:-1], lag]) for lag in lags])
    mean = np.average(lags, weights=weights)
    sd = np.sqrt(np.average((lags - mean) ** 2, weights=weights))
    assert draws[..., -1].mean() == pytest.approx(mean, abs=0.07 * sd)
    assert draws[..., -1].std() == pytest.approx(sd, rel=0.05)
    assert model.log_likelihood_draws_[2, 7] == pytest.approx(-model.problem_.nll(draws[2, 7]))


def test_short_chains_fail_and_say_so():
    model = scenes.gp(msrm, {}, inference="posterior", sampler=SamplerConfig(warmup=5, draws=20))
    with pytest.warns(Warning, match="R-hat"):
        model.fit(programs.small_film(msrm, runs=1))
    assert not model.sampling_diagnostics_["passes"]
    assert set(model.sampling_diagnostics_["worst"]) == {
        "gp",
        "log_likelihood",
        "noise",
        "offset",
        "loading_products",
    }


def test_draws_are_reported_on_the_anchors_and_updates_refit():
    data = scenes.film(msrm, 40, 4, runs=2)
    model = scenes.film_gp(msrm, inference="posterior", sampler=SamplerConfig(2, 40, 10))
    group = {name: runs for name, runs in data.items() if name != "p4"}
    model.fit(scenes.only_runs(group, "r0"))
    first = model.problem_.keys.index(("p0", "ratings", 0))
    block = model.reported_parameter_draws()[1, 3, 3 * first : 3 * first + 9].reshape(3, 3)
    np.testing.assert_allclose(np.triu(block, 1), 0, atol=1e-12)
    assert (block.diagonal() > 0).all()
    assert not model.relative_lag_draws()["ratings"].any()

    larger = model.calibrate_posterior({"p4": {"r0": data["p4"]["r0"]}})
    assert larger.parameter_draws_.shape[2] == model.parameter_draws_.shape[2] + 7 * 4 + 2
    own = model.condition_participants({"p1": {"r1": data["p1"]["r1"]}})["p1"]
    assert own.infer_latent(times=[10.0])["r1"].component_means.shape == (20, 1, 3)


def test_a_fit_reports_each_phase_and_needs_anchors_for_several_factors():
    data, told = programs.small_film(msrm, runs=1), []
    model = scenes.gp(msrm, {}, inference="posterior", sampler=SamplerConfig(2, 5, 10))
    model.fit(data, progress=told.append)
    assert [(event["phase"], event["status"]) for event in told] == [
        (phase, status)
        for phase in ("search", "sample", "diagnose")
        for status in ("started", "completed")
    ]
    assert model.phase_seconds_ == {e["phase"]: e["elapsed_seconds"] for e in told[1::2]}
    assert model.configuration_["backend"] == "cpu"
    used = model.infer_latent(times=[10.0], max_draws=9)["r0"].metadata["parameter_draw_indices"]
    assert used == [[chain, draw] for chain in (0, 1) for draw in (0, 3, 6, 9)]
    with pytest.raises(ValueError, match="max_draws"):
        model.infer_latent(times=[10.0], max_draws=1)
    with pytest.raises(ZeroDivisionError):
        model.fit(data, progress=lambda _: 1 / 0)
    with pytest.raises(ValueError, match="factor_anchors"):
        model.set_params(features=2).fit(data)


def test_a_mixture_matches_numpy_and_scipy():
    rng = np.random.default_rng(0)
    means, sds = rng.normal(size=(7, 4, 3)), rng.uniform(0.1, 2, (7, 4, 3))
    valid = np.array([True, False, True, True])
    series = GaussianMixtureSeries(means, sds**2, np.arange(4.0), valid, {})
    values = rng.normal(size=(4, 3)) * [1, 10, 1000]  # the last density underflows
    low, high = series.interval(0.9)
    variance = (sds**2 + means**2).mean(axis=0) - means.mean(axis=0) ** 2
    for found, wanted in [
        (series.values, means.mean(axis=0)),
        (series.within_parameter_variance, (sds**2).mean(axis=0)),
        (series.between_parameter_variance, means.var(axis=0)),
        (series.variance, variance),
        (series.std, np.sqrt(variance)),
        (stats.norm.cdf(low, means, sds).mean(axis=0), np.full((4, 3), 0.05)),
        (stats.norm.cdf(high, means, sds).mean(axis=0), np.full((4, 3), 0.95)),
        (
            series.log_density(values),
            special.logsumexp(stats.norm.logpdf(values, means, sds), axis=0, b=1 / 7),
        ),
    ]:
        np.testing.assert_allclose(found[valid], wanted[valid], rtol=1e-11)
        assert np.isnan(found[~valid]).all()
    with pytest.raises(ValueError, match="probability"):
        series.interval(-0.5)
    with pytest.raises(ValueError, match="include_noise"):
        GaussianMixtureSeries(means, 0 * sds, np.arange(4.0), valid, {}).log_density(values)


@pytest.mark.long
def test_shape_f_passes_and_covers_the_truth():
    model = scenes.film_gp(msrm, inference="posterior").fit(scenes.shape_f(msrm))
    assert model.sampling_diagnostics_["passes"]
    timing = model.parameter_draws_[..., -5:-1]
    assert (
        np.abs(timing.mean(axis=(0, 1)) - [1.2, 4.5, 0.8, 2.5]) < 4 * timing.std(axis=(0, 1))
    ).all()
