"""The search and the sampler, here or on a cluster."""

import time
from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._cluster import Client, run_tasks
from assay.msrm._data import frozen
from assay.msrm._wire import BAYESIAN, Floats, Packed, Tree, pack_model, unpack_model
from assay.msrm.bayesian._problem import BayesianProblem

Progress = Callable[[Tree], object] | None


def _search(problem: BayesianProblem, start: int) -> list[Tree]:
    return list(unpack_model(problem._native.search([start], problem._where))["starts"])


def _sample(starts: Packed, problem: BayesianProblem, chain: int) -> list[Tree]:
    return list(unpack_model(problem._native.sample(starts, [chain], problem._where))["chains"])


def _search_on(client: Client, problem: BayesianProblem) -> Packed:
    parts = run_tasks(client, _search, problem, range(problem.settings["search"]["starts"]))
    return pack_model(BAYESIAN, {"starts": [start for part in parts for start in part]})


def _sample_on(client: Client, problem: BayesianProblem, starts: Packed) -> Packed:
    count = problem.settings["sampler"]["chains"]
    parts = run_tasks(client, partial(_sample, starts), problem, range(count))
    return pack_model(BAYESIAN, {"chains": [chain for part in parts for chain in part]})


def _report(progress: Progress, phase: str, seconds: float | None) -> None:
    if progress and seconds is None:
        progress({"phase": phase, "status": "started"})
    elif progress:
        progress({"phase": phase, "status": "completed", "elapsed_seconds": seconds})


def fit(
    problem: BayesianProblem, inference: str, client: Client | None, progress: Progress
) -> Tree:
    """The parts of a stored model that fitting makes."""
    packed = problem._native.fit(
        inference == "posterior",
        problem._where,
        None if client is None else partial(_search_on, client, problem),
        None if client is None else partial(_sample_on, client, problem),
        partial(_report, progress),
    )
    return fitted_parts(unpack_model(packed))


def fitted_parts(model: Tree) -> Tree:
    return {key: model[key] for key in ("starts", "chains", "verdict", "record", "lags")}


def calibrate(
    joint: BayesianProblem, group: BayesianProblem, x: Floats, progress: Progress
) -> tuple[list[Tree], dict[str, float]]:
    """The starts, and the time that they took."""
    _report(progress, "calibrate", None)
    began = time.perf_counter()
    packed = joint._native.calibrate(group._native, x, joint._where)
    seconds = time.perf_counter() - began
    _report(progress, "calibrate", seconds)
    return unpack_model(packed)["starts"], {"calibrate": seconds}


def describe_starts(problem: BayesianProblem, starts: list[Tree]) -> tuple[Tree, list[Tree]]:
    """The best, and all of them."""
    tolerance = problem.settings["search"]["physical_gradient_tolerance"]
    best, qualified = _msrm.judge_starts(pack_model(BAYESIAN, {"starts": starts}))
    described = [
        start
        | {
            "form": "banded",
            "boundary_parameters": [problem.names[i] for i in start["at_bounds"]],
            "meets_gradient_tolerance": start["physical_projected_gradient"] <= tolerance,
            "optimizer_success": start["physical_projected_gradient"] <= tolerance,
            "qualified": passed,
        }
        for start, passed in zip(starts, qualified, strict=True)
    ]
    return next(start for start in described if start["start"] == best), described


def describe_chains(chains: list[Tree], verdict: Tree) -> Tree:
    overall = verdict["overall"]
    return {
        "sampler": "gibbs",
        "passes": verdict["passes"],
        "max_rank_rhat": overall["r_hat"],
        "min_bulk_ess": overall["ess_bulk"],
        "min_tail_ess": overall["ess_tail"],
        "worst": verdict["worst"],
        "quantities": verdict["quantities"],
        "chains": len(chains),
        "draws": len(chains[0]["draws"]),
        "divergences": 0,
        "timing_acceptance": [chain["timing_acceptance"] for chain in chains],
    }


def diagnose(draws: ArrayLike) -> dict[str, float]:
    """The rank-normalised split R-hat, and the bulk and tail ESS, of a chain-by-draw array."""
    values = frozen(draws)
    if values.ndim != 2:
        raise ValueError("The draws must be chain by draw.")
    return dict(zip(("r_hat", "ess_bulk", "ess_tail"), _msrm.diagnose(values), strict=True))
