"""From an estimator's arguments to the engine's settings, and back."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from assay.msrm._base import to_seed
from assay.msrm._response import responses_from, responses_tree
from assay.msrm._wire import Name, Names, Tree, label
from assay.msrm.bayesian._config import (
    BayesianPriors,
    Prior,
    SamplerConfig,
    SearchConfig,
    SpectralConfig,
)

ALGEBRAS = ("dense", "grouped", "state_space", "spectral", "banded", "auto")
_SEARCH = "starts", "maxiter", "ftol", "gtol", "physical_gradient_tolerance"
_SAMPLER = "chains", "warmup", "draws", "start_objective_window", "start_jitter"
_PLAIN = (
    "inference",
    "linear_algebra",
    "max_observations",
    "covariance_tolerance",
    "state_space_gaussian",
    "edge_observations",
    "threads",
)
_CONFIGS: dict[str, Any] = {
    "search": SearchConfig,
    "sampler": SamplerConfig,
    "spectral": SpectralConfig,
}


def _feature(key: Sequence[Name]) -> Tree:
    if not isinstance(key, tuple | list) or len(key) != 3:
        raise ValueError(
            f"An anchor is a participant, a modality and a feature's index, not {key!r}."
        )
    return {"participant": label(key[0]), "modality": label(key[1]), "index": key[2]}


def _check(given: Tree) -> None:
    choices = {
        "inference": ("map", "posterior"),
        "linear_algebra": ALGEBRAS,
        "edge_observations": ("exclude", "include", "auto"),
    }
    for name, allowed in choices.items():
        if given[name] not in allowed and (name, given[name]) != ("edge_observations", None):
            raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {given[name]!r}.")
    if not isinstance(given["priors"], BayesianPriors | None):
        raise ValueError("The priors must be a BayesianPriors.")
    for name, kind in _CONFIGS.items():
        if not isinstance(given[name], kind | None):
            raise ValueError(f"{name} must be a {kind.__name__}.")
    if given["sample_blocks"] is not None and (
        given["inference"] != "posterior" or not given["sample_blocks"]
    ):
        raise ValueError("sample_blocks must name some blocks, and needs posterior inference.")


def search_settings(search: SearchConfig) -> Tree:
    return {name: getattr(search, name) for name in _SEARCH}


def to_settings(given: Tree) -> Tree:
    _check(given)
    search, sampler = given["search"] or SearchConfig(), given["sampler"] or SamplerConfig()
    length, edges, standardize = (
        given[name] for name in ("length_scale", "edge_observations", "standardize")
    )
    return {
        "priors": asdict(given["priors"] or BayesianPriors()),
        "features": given["features"],
        "responses": responses_tree(given["responses"] or {}),
        "length_scale": length.ppf(0.5) if isinstance(length, Prior) else length,
        "length_scale_prior": asdict(length) if isinstance(length, Prior) else None,
        "anchor": None if given["anchor"] is None else _feature(given["anchor"]),
        "factor_anchors": [_feature(key) for key in given["factor_anchors"] or ()],
        "run_baseline_sd": given["run_baseline_sd"] or {},
        "noise_timescales": given["noise_timescales"] or {},
        "response_quadrature_order": given["response_quadrature_order"],
        "edge_observations": "include" if edges == "auto" else edges,
        "search": search_settings(search),
        "sampler": {name: getattr(sampler, name) for name in _SAMPLER}
        | {"blocks": given["sample_blocks"] or []},
        "random_state": to_seed(given["random_state"]),
        "defaults": given["defaults"],
        "standardize": given["priors"] is None if standardize is None else standardize,
    }


def other_arguments(given: Tree) -> Tree:
    """Those that the engine's settings leave out."""
    reference = given["reference_modality"]
    return (
        {name: given[name] for name in _PLAIN}
        | {name: given[name] and asdict(given[name]) for name in _CONFIGS}
        | {"reference_modality": None if reference is None else label(reference)}
    )


def to_arguments(settings: Tree, others: Tree, names: Names) -> Tree:
    def named(by_modality: Tree) -> dict[Name, Any]:
        return {names[modality]: value for modality, value in by_modality.items()}

    def key(feature: Tree) -> tuple[Name, Name, int]:
        return names[feature["participant"]], names[feature["modality"]], feature["index"]

    priors, length = settings["priors"], settings["length_scale_prior"]
    filters = {
        m: {name: Prior(**x) for name, x in own.items()} for m, own in priors["filters"].items()
    }
    sampler = dict(settings["sampler"])
    blocks = sampler.pop("blocks")
    given = {
        "priors": BayesianPriors(
            Prior(**priors["noise"]), priors["loading_sd"], priors["offset_sd"], named(filters)
        ),
        "responses": responses_from(settings["responses"], names) or None,
        "length_scale": Prior(**length) if length else settings["length_scale"],
        "anchor": settings["anchor"] and key(settings["anchor"]),
        "factor_anchors": tuple(key(feature) for feature in settings["factor_anchors"]) or None,
        "run_baseline_sd": named(settings["run_baseline_sd"]) or None,
        "noise_timescales": named(settings["noise_timescales"]) or None,
        "sample_blocks": tuple(blocks) or None,
        "search": settings["search"],
        "sampler": sampler,
        **{
            name: settings[name]
            for name in (
                "features",
                "response_quadrature_order",
                "edge_observations",
                "random_state",
                "defaults",
                "standardize",
            )
        },
        **others,
    }
    if given.get("reference_modality") is not None:
        given["reference_modality"] = names[given["reference_modality"]]
    return given | {
        name: given.get(name) and kind(**given[name]) for name, kind in _CONFIGS.items()
    }
