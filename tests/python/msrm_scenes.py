"""Simulated recordings and models, for either package: `api` is assay.msrm or multimodalsrm."""

import importlib
from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

FINE_STEP = 0.02


def bayesian(api):
    return getattr(api, "bayesian", None) or importlib.import_module(f"{api.__name__}.bayesian")


def as_multimodalsrm(api):
    """assay.msrm, with estimators that have multimodalsrm's defaults."""

    def changed(module, name, **more):
        estimator = partial(getattr(module, name), defaults="multimodalsrm")
        return SimpleNamespace(**vars(module) | {name: estimator} | more)

    return changed(api, "MultimodalSRM", bayesian=changed(api.bayesian, "BayesianMultimodalSRM"))


def matern_path(rng, duration, factors, length_scale=3.0):
    """On a fine clock that reaches well past both ends."""
    clock = np.arange(-120, duration + 60, FINE_STEP)
    omega = 2 * np.pi * np.fft.rfftfreq(len(clock), FINE_STEP)
    rate = np.sqrt(3) / length_scale
    gain = np.sqrt(4 * rate**3 / FINE_STEP) / (rate**2 + omega**2)
    white = np.fft.rfft(rng.normal(size=(factors, len(clock))))
    return clock, np.fft.irfft(gain * white, len(clock))


def filtered(clock, path, kernel, times):
    if type(kernel).__name__ != "Identity":
        lags = np.fft.fftfreq(len(clock)) * len(clock) * FINE_STEP
        path = np.fft.irfft(np.fft.rfft(path) * np.fft.rfft(kernel(lags)), len(clock)) * FINE_STEP
    return np.column_stack([np.interp(times, clock, row) for row in path])


def recording(api, modalities, *, duration, factors=2, runs=1, noise=0.3, censored=0.0, seed=0):
    """`modalities` maps each name to its kernel, time step, features and participants."""
    rng = np.random.default_rng(seed)
    paths = [matern_path(rng, duration, factors) for _ in range(runs)]
    data = {}
    for name, (kernel, step, features, participants) in modalities.items():
        times = np.arange(0, duration, step)
        signals = [filtered(*path, kernel, times) for path in paths]
        for participant in range(participants):
            loadings = rng.normal(size=(factors, features)) / np.sqrt(factors)
            offsets = 0.3 * rng.normal(size=features)
            for run, signal in enumerate(signals):
                values = (
                    signal @ loadings + offsets + noise * rng.normal(size=(len(times), features))
                )
                kept = np.repeat(rng.random((len(times), 1)) >= censored, features, axis=1)
                runs_of = data.setdefault(f"p{participant}", {})
                runs_of.setdefault(f"r{run}", {})[name] = api.TimeSeries(values, times, kept)
    return data


def film(api, duration=454, brain_features=3600, brain_participants=4, **options):
    """By default, an eighth of a recording: shape E."""
    modalities = {
        "brain": (api.Gaussian(1.2, 4.5), 1.8, brain_features, brain_participants),
        "ratings": (api.Identity(), 1.2, 5, 5),
        "physiology": (api.Gaussian(0.8, 2.5), 1.5, 2, 5),
    }
    return recording(api, modalities, duration=duration, factors=3, noise=0.7, **options)


def shape_f(api):
    return film(api, 503, 100, 5)


def film_responses(api):
    return {
        "brain": api.Response(api.Gaussian(1.0, 4.0), pooling="shared"),
        "ratings": api.Response(api.Identity(), pooling="shared", estimate=False),
        "physiology": api.Response(api.Gaussian(1.0, 2.0), pooling="shared"),
    }


def film_r(api, **options):
    return api.MultimodalSRM(
        3, latent_dt=0.9, responses=film_responses(api), random_state=0, **options
    )


def gp(api, responses, *, starts=1, noise=0.3, **options):
    """A MAP model with a broad prior on everything that `responses` learns."""
    b = bayesian(api)
    filters = {
        name: {
            key: b.Prior.normal(response.kernel.parameters[key], 2.0 if key == "lag" else 0.5)
            for key in response.free_parameters
        }
        for name, response in responses.items()
    }
    settings = {
        "priors": b.BayesianPriors(b.Prior.lognormal(np.log(noise), 1.0), filters=filters),
        "responses": responses,
        "inference": "map",
        "linear_algebra": "grouped",
        "max_observations": 10**9,
        "search": b.SearchConfig(starts=starts),
    }
    return b.BayesianMultimodalSRM(**settings | options)


def film_gp(api, **options):
    anchors = [("p0", "ratings", f) for f in range(3)]
    return gp(api, film_responses(api), features=3, factor_anchors=anchors, **options)


def plausible_point(problem, seed=0):
    """Parameters that are in no way special, and within every bound."""
    rng = np.random.default_rng(seed)
    x = np.array(problem.initial)
    for i, name in enumerate(problem.names):
        if name[0] in ("loading", "offset"):
            x[i] = rng.normal(scale=0.5)
        else:
            x[i] *= 1 + 0.04 * rng.normal()
    if problem.features == 1:
        anchor = problem.indices["loading", *problem.anchor]
        x[anchor] = abs(x[anchor])
    return x


def only_runs(data, *runs):
    return {name: {run: own[run] for run in runs} for name, own in data.items()}


def with_holes(api, data, share=0.1, seed=0):
    """Masks single values, and fills them with NaN."""
    rng = np.random.default_rng(seed)
    for runs in data.values():
        for modalities in runs.values():
            for name, series in modalities.items():
                mask = series.mask & (rng.random(series.mask.shape) >= share)
                modalities[name] = api.TimeSeries(
                    np.where(mask, series.values, np.nan), series.times, mask
                )
    return data


def red_noise(rng, shape, correlation):
    """Of unit variance, and correlated along the first axis."""
    white = rng.normal(size=shape)
    white[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], white, axis=0)


def restless_study(api, seed, *, related=True, lag=4.0, people=4, features=24, duration=480):
    """A brain's noise is a mixture of timescales, and most of it is common to a person's features.

    Neither the path nor any noise is of the kind that the GP assumes.
    """
    rng = np.random.default_rng(seed)
    clock = np.arange(-60, duration + 60, FINE_STEP)

    def path():
        slow = gaussian_filter1d(red_noise(rng, len(clock), np.exp(-FINE_STEP / 4)), 40)
        return slow[None] / slow.std()

    shown, seen = path(), path()
    scans, clicks = np.arange(0, duration, 1.5), np.arange(0, duration, 1.0)
    brain = filtered(clock, shown if related else seen, api.Gaussian(1.5, lag), scans)
    rated = filtered(clock, shown, api.Identity(), clicks)
    data = {}
    for person in range(people):
        own = np.column_stack([red_noise(rng, len(scans), x) for x in (0.95, 0.8, 0.6)])
        own = gaussian_filter1d(own, 0.7, axis=0) @ rng.normal(0.5, 1, (3, features))
        shape = len(scans), features
        noise = own + red_noise(rng, shape, 0.7) + 0.7 * rng.normal(size=shape)
        values = 0.5 * brain / brain.std() * rng.normal(0.5, 1, features) + noise
        ratings = rated + red_noise(rng, rated.shape, 0.9) + 0.2 * rng.normal(size=rated.shape)
        data[f"p{person}"] = {
            "film": {
                "brain": api.TimeSeries(1000 + 10 * values, scans),
                "rating": api.TimeSeries(ratings, clicks),
            }
        }
    return data


def matched_segments(paths, window=6):
    """The share of windows of a person's path that best match the same window of the others' sum.

    Windows that overlap the right one are no rivals.
    """
    segments = np.lib.stride_tricks.sliding_window_view(paths, window, axis=1)
    segments = segments.reshape(*segments.shape[:2], -1)
    starts = np.arange(segments.shape[1])
    gaps = abs(starts[:, None] - starts)
    hits = []
    for own in segments:
        scores = np.corrcoef(own, segments.sum(axis=0) - own)[: len(own), len(own) :]
        hits.append(np.where((gaps > 0) & (gaps < window), -2, scores).argmax(axis=1) == starts)
    return np.mean(hits)
