"""Each participant's path from their own data alone."""

import hashlib
from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from assay.msrm._data import Data, Nested, checked_times, normalize, runs_in
from assay.msrm._wire import Floats, Name, label
from assay.msrm.bayesian._problem import BayesianProblem
from assay.msrm.bayesian._results import GaussianMixtureSeries

Times = ArrayLike | Mapping[Name, ArrayLike]
Latents = dict[Name, dict[Name, GaussianMixtureSeries]]


def queries(times: Times, runs: Sequence[Name]) -> dict[Name, Floats]:
    if times is None:
        raise ValueError("Give the times at which to read the model.")
    by_run = times if isinstance(times, Mapping) else dict.fromkeys(runs, times)
    if unknown := [run for run in by_run if run not in runs]:
        raise ValueError(f"There is no data to condition on in a run {unknown[0]!r}.")
    return {run: checked_times(own) for run, own in by_run.items()}


def require_new_runs(data: Data, trained: BayesianProblem) -> None:
    if not data:
        raise ValueError("No streams are left to condition on.")
    if seen := [run for run in runs_in(data) if run in trained.domains]:
        raise ValueError(f"The run {seen[0]!r} was trained on; a new run needs a new name.")


def fingerprint(parameters: Floats) -> str:
    return hashlib.sha256(parameters.tobytes()).hexdigest()


def transform(
    trained: BayesianProblem,
    x: Floats,
    data: Nested,
    times: Times,
    modalities: Sequence[Name] | None,
    readout: str,
    **notes: object,
) -> Latents:
    if readout not in ("gp", "instantaneous"):
        raise ValueError(f"The readout must be gp or instantaneous, not {readout!r}.")
    if modalities is not None and not set(modalities) <= set(trained.responses):
        raise ValueError("The modalities must be a list of fitted ones.")
    data = normalize(data, lambda _, __, modality: modalities is None or modality in modalities)
    require_new_runs(data, trained)
    wanted = queries(times, runs_in(data))
    results: Latents = {}
    for participant, runs in data.items():
        native = trained.with_data({participant: runs})._native
        for run in (run for run in wanted if run in runs):
            if readout == "gp":
                means, variances, valid = native.latent(
                    x[None], label(run), wanted[run], trained._threads
                )
            else:
                means, variances, valid = native.instantaneous_latent(x, label(run), wanted[run])
            metadata = notes | {
                "quantity": "unfiltered_shared_latent",
                "independent_subject_inference": True,
                "conditioning_subject": participant,
                "conditioning_run": run,
                "conditioning_modalities": list(runs[run]),
                "alignment_readout": readout,
            }
            series = GaussianMixtureSeries(means, variances, wanted[run], valid, metadata)
            results.setdefault(participant, {})[run] = series
    return results
