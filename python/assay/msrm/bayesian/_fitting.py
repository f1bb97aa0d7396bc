"""The search and the sampler, here or on a cluster."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._cluster import Client, run_tasks
from assay.msrm._data import frozen
from assay.msrm._wire import BAYESIAN, Tree, pack_model, unpack_model
from assay.msrm.bayesian._problem import BayesianProblem

Progress = Callable[[Tree], object] | None
GRADIENT_GATE = 1e-3


def _search(problem: BayesianProblem, only: list[int]) -> list[Tree]:
    return list(unpack_model(problem._native.search(only, problem._where))["starts"])


def _sample(starts: list[Tree], problem: BayesianProblem, only: list[int]) -> list[Tree]:
    packed = pack_model(BAYESIAN, {"starts": starts})
    return list(unpack_model(problem._native.sample(packed, only, problem._where))["chains"])


def _spread(
    task: Callable[[BayesianProblem, list[int]], list[Tree]],
    problem: BayesianProblem,
    count: int,
    client: Client | None,
) -> list[Tree]:
    shares = [list(range(count))] if client is None else [[i] for i in range(count)]
    return [entry for part in run_tasks(client, task, problem, shares) for entry in part]


@contextmanager
def phase(name: str, seconds: dict[str, float], progress: Progress) -> Iterator[None]:
    if progress:
        progress({"phase": name, "status": "started"})
    start = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - start
    if progress:
        progress({"phase": name, "status": "finished", "elapsed_seconds": seconds[name]})


def fit(
    problem: BayesianProblem, inference: str, client: Client | None, progress: Progress
) -> Tree:
    """The parts of a stored model that fitting makes."""
    seconds: dict[str, float] = {}
    chains, verdict = [], None
    with phase("search", seconds, progress):
        starts = _spread(_search, problem, problem.settings["search"]["starts"], client)
    if inference == "posterior":
        with phase("sample", seconds, progress):
            chains = _spread(
                partial(_sample, starts), problem, problem.settings["sampler"]["chains"], client
            )
        with phase("diagnose", seconds, progress):
            packed = pack_model(BAYESIAN, {"chains": chains})
            verdict = unpack_model(problem._native.judge(packed, problem._threads))["verdict"]
    record = {
        "backend": "cuda" if problem._device == "cuda" else "cpu",
        "threads": _msrm.count_threads(problem._threads),
        "seconds": seconds,
    }
    return {"starts": starts, "chains": chains, "verdict": verdict, "record": record}


def describe_starts(problem: BayesianProblem, starts: list[Tree]) -> tuple[Tree, list[Tree]]:
    """The best, and all of them."""
    tolerance = problem.settings["search"]["physical_gradient_tolerance"]
    described = [
        start
        | {
            "form": "banded",
            "boundary_parameters": [problem.names[i] for i in start["at_bounds"]],
            "meets_gradient_tolerance": start["physical_projected_gradient"] <= tolerance,
            "optimizer_success": start["physical_projected_gradient"] <= tolerance,
            "qualified": start["physical_projected_gradient"] <= GRADIENT_GATE,
        }
        for start in starts
    ]
    best = _msrm.best_start(pack_model(BAYESIAN, {"starts": starts}))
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
