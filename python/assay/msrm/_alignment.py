"""How alike participants are, each against the mean of the others."""

from collections.abc import Mapping

import numpy as np

from assay import _arguments, _msrm
from assay.msrm._data import DEFAULT_RUN, Stream, TimeSeries, to_streams
from assay.msrm._wire import Flags, Name, Tree
from assay.msrm.bayesian._results import GaussianMixtureSeries

Series = Mapping[Name, TimeSeries | GaussianMixtureSeries]
_FISHER_CLIP = 1e-12


def _prepare(series: Series) -> tuple[list[Stream], Tree]:
    if not isinstance(series, Mapping) or len(series) < 2:
        raise ValueError("This needs one run's series from two participants or more.")
    data = {}
    origins: set[tuple[object, ...]] = set()
    for participant, own in series.items():
        if isinstance(own, TimeSeries):
            origins.add(("raw",))
        elif (
            isinstance(own, GaussianMixtureSeries)
            and own.metadata.get("conditioning_subject") == participant
        ):
            keys = "conditioning_run", "training_reference_id", "alignment_readout"
            origins.add(("independent_training_MAP", *(own.metadata[key] for key in keys)))
            own = TimeSeries(own.values, own.times, np.isfinite(own.values))
        else:
            # A path inferred from everybody would agree with itself.
            raise ValueError(
                f"The series of {participant!r} must be a TimeSeries, or their own `transform`."
            )
        data[participant] = {DEFAULT_RUN: {"series": own}}
    if len(origins) > 1:
        raise ValueError("The series must all be raw, or all be from one run, model and readout.")
    streams = to_streams(data)
    times, features = streams[0][3].shape
    return streams, {
        "reference": "leave_one_subject_out_mean",
        "input_source": origins.pop()[0],
        "n_subjects": len(streams),
        "n_times": times,
        "n_features": features,
    }


def _common(streams: list[Stream]) -> Flags:
    common = np.ones(streams[0][3].shape, bool)
    for *_, mask in streams:
        common &= True if mask is None else mask
    return common


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def temporal_isc(series: Series) -> Tree:
    """Each feature's correlation over time. What is undefined is None, with a reason."""
    streams, result = _prepare(series)
    correlations = _msrm.temporal_isc(streams)
    counts = _common(streams).sum(axis=0)
    reasons = np.where(counts < 3, "insufficient_support", "constant_signal").tolist()
    fisher = np.arctanh(correlations.clip(_FISHER_CLIP - 1, 1 - _FISHER_CLIP))
    return result | {
        "metric": "temporal_isc",
        "n_common_valid_per_feature": counts.tolist(),
        "subjects": {
            participant: {
                "correlations": [_defined(r) for r in row],
                "reasons": [
                    why if np.isnan(r) else None for r, why in zip(row, reasons, strict=True)
                ],
            }
            for participant, row in zip(series, correlations, strict=True)
        },
        "mean_fisher_z_correlation_per_feature": [
            _defined(r) for r in np.tanh(fisher.mean(axis=0))
        ],
        "fisher_clip": _FISHER_CLIP,
    }


def _summarize(queries: list[Tree]) -> Tree:
    def mean(key: str) -> float | None:
        values = [query[key] for query in queries]
        return float(np.mean(values)) if values and None not in values else None

    reason = "undefined_queries" if queries else "no_valid_windows"
    return {
        "accuracy": mean("credit"),
        "chance": mean("chance"),
        "n_queries": len(queries),
        "n_scored_queries": sum(query["credit"] is not None for query in queries),
        "reason": reason if mean("credit") is None else None,
        "queries": queries,
    }


def time_segment_matching(series: Series, *, window_size: int, centering: str = "global") -> Tree:
    """How often a window's best match among the others' windows is the one at its own time."""
    if centering not in ("global", "feature"):
        raise ValueError(f"The centering must be global or feature, not {centering!r}.")
    streams, result = _prepare(series)
    window = _arguments.whole("window_size", window_size)
    starts, rivals, credits, ties = _msrm.time_segment_matching(
        streams, window, centering == "feature"
    )
    times = streams[0][4]

    def query(start: int, count: int, credit: float, tied: float) -> Tree:
        reason = "constant_signal" if count > 1 else "insufficient_candidates"
        return {
            "start_index": start,
            "start_time": float(times[start]),
            "n_candidates": count,
            "credit": _defined(credit),
            "chance": 1 / count if count > 1 else None,
            "n_ties": None if np.isnan(tied) else int(tied),
            "reason": reason if np.isnan(credit) else None,
        }

    return result | {
        "metric": "time_segment_matching" + ("_feature_centered" if centering == "feature" else ""),
        "window_size": window,
        "query_interval": float(times[1] - times[0]) if len(times) > 1 else None,
        "window_starts": starts,
        "n_common_valid_rows": int(_common(streams).all(axis=1).sum()),
        "n_excluded_windows": max(0, len(times) - window + 1) - len(starts),
        "subjects": {
            participant: _summarize(list(map(query, starts, rivals, credit, tied)))
            for participant, credit, tied in zip(series, credits, ties, strict=True)
        },
    }
