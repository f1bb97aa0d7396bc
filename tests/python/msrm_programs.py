"""Programs written once, to run under both packages. Each returns named arrays.

As a script: msrm_programs.py FOLDER PROGRAM..., under multimodalsrm.
"""

import importlib
import sys
import warnings
from pathlib import Path

import msrm_scenes as scenes
import numpy as np


def sine_run(api, rng, gains, modalities, duration, noise, path):
    run = {}
    for name, (kernel, step) in modalities.items():
        times = np.arange(0, duration + 1e-9, step)
        clock = np.arange(-20, duration + 20, scenes.FINE_STEP)
        signal = scenes.filtered(clock, path(clock)[None], kernel, times)
        values = signal * gains[name] + noise * rng.normal(size=(len(times), len(gains[name])))
        run[name] = api.TimeSeries(values, times)
    return run


def r_example(api, folder):
    rng = np.random.default_rng(4)
    modalities = {"brain": (api.Gaussian(0.3, 0.6), 0.5), "rating": (api.Identity(), 1.0)}
    gains = {
        "a": {"brain": [1.0, -0.6], "rating": [0.8]},
        "b": {"brain": [0.7, 1.2], "rating": [1.1]},
        "new": {"brain": [-0.9, 0.5], "rating": [0.6]},
    }

    def record(participants, runs):
        def path(run):
            return lambda t: np.sin(2 * np.pi * t / 8 + run) + 0.3 * np.cos(2 * np.pi * t / 3)

        return {
            name: {
                f"run-{i}": sine_run(api, rng, gains[name], modalities, 24, 0.02, path(i))
                for i in runs
            }
            for name in participants
        }

    responses = {
        "brain": api.Response(
            api.Gaussian(0.3), "shared", fixed={"width": 0.3}, bounds={"lag": (-1.5, 1.5)}
        ),
        "rating": api.Response(api.Identity(), estimate=False),
    }
    model = api.MultimodalSRM(
        features=1,
        latent_dt=0.5,
        responses=responses,
        init="hybrid",
        n_init=2,
        tol=1e-6,
        random_state=0,
    ).fit(record("ab", [1, 2]))
    third = record("ab", [3])
    both = model.predict(third, targets={"a": ["brain"]}, source="both")["a"]["run-3"]["brain"]
    calibrated = model.calibrate(record(["a", "b", "new"], [4]))
    fifth = record(["new"], [5])
    within = calibrated.predict(fifth, targets={"new": ["brain"]})["new"]["run-5"]["brain"]
    return {
        "both": both.values / third["a"]["run-3"]["brain"].values.std(axis=0),
        "within": within.values / fifth["new"]["run-5"]["brain"].values.std(axis=0),
        "lag": model.kernel("brain", level="group").parameters["lag"],
    }


def gp_example(api, folder):
    b = scenes.bayesian(api)
    workflow = importlib.import_module(f"{b.__name__}.workflow")
    rng = np.random.default_rng(5)
    modalities = {"reference": (api.Identity(), 0.8), "signal": (api.Gaussian(0.3, 0.5), 1.0)}
    gains = {
        "a": {"reference": [1.0], "signal": [0.8]},
        "b": {"reference": [0.9], "signal": [-1.1]},
        "new": {"reference": [0.7], "signal": [1.2]},
    }

    def record(run, participants="ab"):
        return {
            name: {
                run: sine_run(
                    api, rng, gains[name], modalities, 16, 0.1, lambda t: np.sin(t * np.pi / 4)
                )
            }
            for name in participants
        }

    signal = api.Response(
        api.Gaussian(0.3, 0.4), "shared", fixed={"width": 0.3}, bounds={"lag": (-0.2, 1)}
    )
    model = b.BayesianMultimodalSRM(
        priors=b.BayesianPriors(
            b.Prior.lognormal(np.log(0.02), 0.7),
            1.0,
            0.3,
            {"signal": {"lag": b.Prior.normal(0.4, 0.3)}},
        ),
        responses={"signal": signal},
        length_scale=2.0,
        anchor=("a", "reference", 0),
        inference="map",
        linear_algebra="grouped",
        search=b.SearchConfig(starts=1, maxiter=500),
        random_state=31,
    ).fit(record("train"))
    test, times = record("test"), [4.0, 8.0, 12.0]
    spread = test["b"]["test"]["signal"].values.std()

    def predict(model, mode):
        given = model.condition(test, targets={"b": ["signal"]}, mode=mode)
        return given.predict(times=times, include_noise=True)["b"]["test"]["signal"]

    workflow.save_model(folder / "map", model)
    frozen, reloaded = (
        predict(model, "frozen"),
        predict(workflow.load_model(folder / "map")[0], "frozen"),
    )
    np.testing.assert_allclose(reloaded.values, frozen.values, rtol=0, atol=1e-12)
    newcomer = model.calibrate(
        record("train", ["new"]), random_state=0, search=b.SearchConfig(starts=1)
    )
    workflow.save_model(folder / "calibration", newcomer)
    workflow.save_results(folder / "results", {("b", "test", "signal"): frozen})
    return {
        "mean": frozen.values / spread,
        "std": frozen.std / spread,
        "interval": np.array(frozen.interval(0.9)) / spread,
        "joint": predict(model, "joint").values / spread,
        "objective": model.objective_,
        "parameters": model.map_parameters_,
        "own path": model.transform(test, times=times)["a"]["test"].values,
        "newcomer": newcomer.map_parameters_,
        "newcomer's objective": newcomer.objective_,
        "newcomer's path": newcomer.transform(record("test", ["new"]), times=times)["new"][
            "test"
        ].values,
    }


def small_film(api, kernel=None, runs=2, duration=40, **options):
    modalities = {
        "brain": (kernel or api.Gaussian(0.6, 1.5), 1.5, 4, 4),
        "rating": (api.Identity(), 1.2, 2, 4),
    }
    return scenes.recording(api, modalities, duration=duration, runs=runs, **options)


def r_variants(api):
    gaussian = api.Gaussian(0.6, 1.0)
    priors = {"lag_prior": api.Normal(1.2, 3.0), "prior": api.KernelPrior({"width": 0.7}, 0.1)}
    sampled = api.SampledKernel([0.0, 1.0, 2.5, 4.0], [0.0, 1.0, 0.4, -0.1])
    return {
        "partial": (api.Response(gaussian, pooling_strength=0.3, **priors), {"n_init": 2}),
        "none": (
            api.Response(gaussian, "none", **priors),
            {"init": "spectral", "balance_scale": False},
        ),
        "gamma": (
            api.Response.lag_only(api.Gamma(3, 0.3), pooling="shared"),
            {"gap_threshold": 2.0},
        ),
        "double": (api.Response(api.DoubleGamma(4, 0.2, 8, 0.2), estimate=False), {}),
        "bateman": (api.Response(api.BatemanSCR(0.5, 1.0), "shared"), {"latent_dt": 1.5}),
        "sampled": (api.Response(sampled), {"loading_penalty_scaling": "feature"}),
        "population": (
            api.Response(gaussian, "shared"),
            {"latent_pooling": "population", "latent_strength": 0.5},
        ),
        "neighborhood": (api.Response(gaussian, "shared"), {"latent_pooling": "neighborhood"}),
        "components": (
            api.Response(gaussian, "shared"),
            {
                "latent_pooling": "components",
                "init": "hybrid",
                "modality_weights": {"brain": 0.7, "rating": 0.3},
            },
        ),
    }


def r_options(api, folder):
    """A few iterations of each variant, then everything that can be done with the fit."""
    results = {}
    affinity = {"p0": {"p1": 2.0}, "p1": {"p0": 2.0}, "p2": {}}
    for name, (brain, options) in r_variants(api).items():
        data = scenes.with_holes(
            api, small_film(api, runs=3, duration=130 if name == "bateman" else 40, censored=0.05)
        )
        group = {key: runs for key, runs in data.items() if key != "p3"}
        responses = {"brain": brain, "rating": api.Response(api.Identity())}
        settings = {"latent_dt": 0.7, "responses": responses, "max_iter": 4, "random_state": 3}
        model = api.MultimodalSRM(2, **settings | options)
        model.fit(scenes.only_runs(group, "r0", "r1"), affinity=affinity)
        results[f"{name}: history"] = model.objective_history_
        results[f"{name}: kernel"] = list(model.subject_kernels_["p1"]["brain"].parameters.values())
        results[f"{name}: training path"] = model.training_latents_["p1"]["r1"].values
        new = scenes.only_runs(group, "r2")
        results[f"{name}: path"] = model.infer_latent(new)["p2"]["r2"].values
        found = model.predict(new, targets={"p0": ["brain"]}, source="across")
        results[f"{name}: prediction"] = found["p0"]["r2"]["brain"].values
        edges = {"p3": {"p0": 1.0}} if name in ("neighborhood", "components") else None
        joined = model.calibrate(
            {"p3": {"r0": data["p3"]["r0"]}}, reference="training", affinity=edges
        )
        results[f"{name}: newcomer"] = joined.loadings_["p3"]["brain"]
    return results


def evaluation(api, folder):
    data = small_film(api, runs=3)
    responses = {
        "brain": api.Response(api.Gaussian(0.6, 1.5), estimate=False),
        "rating": api.Response(api.Identity()),
    }
    models = {
        f"k{k}": api.MultimodalSRM(
            k, latent_dt=1.0, responses=responses, init="spectral", random_state=0
        )
        for k in (1, 2)
    }
    request = {
        "targets": {"p0": ["brain"], "p1": ["rating"]},
        "evaluation_weights": {"brain": 0.8, "rating": 0.2},
    }

    def table(rows):
        return [[row[key] for key in ("correlation", "r2", "mse")] for row in rows]

    scores = api.cross_validate(models["k2"], data, **request)
    nested = api.nested_cross_validate(models, data, sources=["both"], **request)
    series = {
        name: runs["r0"]["brain"] for name, runs in scenes.with_holes(api, data, 0.01).items()
    }
    results = {
        "scores": table(scores.scores),
        "summary": table(scores.summary),
        "nested": table(nested.scores + nested.summary),
        "selection": [row["score"] for own in nested.selections for row in own.summary],
        "isc": api.temporal_isc(series)["mean_fisher_z_correlation_per_feature"],
    }
    for centering in ("global", "feature"):
        matched = api.time_segment_matching(series, window_size=3, centering=centering)["subjects"]
        results[centering] = [[own["accuracy"], own["chance"]] for own in matched.values()]
    return results


def gp_variants(api):
    def shared(kernel, **options):
        return {"brain": api.Response(kernel, "shared", **options)}

    gaussian = shared(api.Gaussian(0.6, 1.0))
    length = scenes.bayesian(api).Prior.lognormal(1.0, 0.5).bounded(1.0, 8.0)
    narrow = {"peak_scale": (0.18, 0.22), "undershoot_scale": (0.25, 0.35)}
    rule = {"features": 2, "response_quadrature_order": 8}
    return {
        "length": (gaussian, {"features": 2, "length_scale": length}),
        "baseline": (gaussian, {"run_baseline_sd": {"brain": 0.5}}),
        "correlated": (gaussian, {"features": 2, "noise_timescales": {"brain": 2.0}}),
        "gamma": (shared(api.Gamma(3.0, 0.3, 0.5)), rule | {"length_scale": length}),
        "double": (shared(api.DoubleGamma(4, 0.2, 8, 0.3, 0.2, 0.5), bounds=narrow), rule),
        "bateman": (shared(api.BatemanSCR(0.9, 1.0, 0.5)), rule),
    }


def upstream_problem(model, data):
    """multimodalsrm makes its problem only on the way to a fit."""

    class Prepared(type(model)):
        def _fit_problem(self, **_):
            raise StopIteration

    shell = Prepared(**model.get_params(deep=False))
    try:
        shell.fit(data)
    except StopIteration:
        return shell.problem_
    raise AssertionError("the fit went ahead")


def problem_of(model, data):
    return model.problem(data) if hasattr(model, "problem") else upstream_problem(model, data)


def at_a_point(problem):
    value, gradient = problem.value_gradient(scenes.plausible_point(problem))
    return np.concatenate([[value], gradient])


def gp_options(api, folder):
    results = {}
    for name, (responses, options) in gp_variants(api).items():
        data = scenes.with_holes(
            api, small_film(api, runs=1, duration=110 if name == "bateman" else 30)
        )
        model = scenes.gp(api, responses, linear_algebra="dense", **options)
        results[name] = at_a_point(problem_of(model, {key: data[key] for key in ("p0", "p1")}))
    return results


def shape_e(api, folder):
    return {"gradient": at_a_point(problem_of(scenes.film_gp(api), scenes.film(api)))}


def diagnostics(api, folder):
    rng = np.random.default_rng(6)
    results = {}
    for chains, draws, memory in [
        (4, 500, 0.0),
        (2, 301, 0.9),
        (3, 1000, -0.6),
        (4, 200, 0.999),
        (2, 9, 0.3),
    ]:
        x = rng.standard_t(3, size=(chains, draws))
        for i in range(1, draws):
            x[:, i] += memory * x[:, i - 1]
        for kind, values in {
            "plain": x,
            "apart": x * np.arange(1, chains + 1)[:, None],
            "tied": x.round(),
        }.items():
            if api.__name__ == "multimodalsrm":
                import arviz

                found = [
                    arviz.rhat(values),
                    arviz.ess(values, method="bulk"),
                    arviz.ess(values, method="tail", prob=(0.05, 0.95)),
                ]
            else:
                found = list(api.bayesian.diagnose(values).values())
            results[f"{kind} {chains} x {draws}"] = np.array(found, float)
    return results


if __name__ == "__main__":
    import multimodalsrm

    warnings.simplefilter("ignore")
    for program in sys.argv[2:]:
        np.savez(Path(sys.argv[1], program), **globals()[program](multimodalsrm, Path(sys.argv[1])))
