"""Scaling data for the GP model, which does not do so itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from assay import _msrm
from assay.msrm._data import (
    Data,
    Nested,
    Targets,
    TimeSeries,
    names_in,
    normalize,
    target_pairs,
    to_streams,
    walk,
)
from assay.msrm._wire import Floats, Name, Names, Tree, label
from assay.msrm.bayesian._results import GaussianMixtureSeries


def without_targets(data: Nested, targets: Targets | None) -> Data:
    pairs = [] if targets is None else target_pairs(targets)
    return normalize(data, lambda participant, _, modality: (participant, modality) not in pairs)


@dataclass
class TrainingStandardizer:
    """Each participant's and modality's "mean" and "scale", from the training data alone."""

    statistics: dict[tuple[Name, Name], dict[str, Floats]]

    @classmethod
    def fit(cls, training: Nested) -> Self:
        data = normalize(training)
        names = Names().including(names_in(data))
        found = _msrm.fit_standardizer(to_streams(data))
        return cls(
            {(names[p], names[m]): {"mean": mean, "scale": scale} for p, m, mean, scale in found}
        )

    def _of(self, participant: Name, modality: Name, features: int) -> tuple[Floats, Floats]:
        own = self.statistics.get((participant, modality))
        if own is None or len(own["mean"]) != features:
            raise ValueError(
                f"Nothing with {features} features was fitted for {modality!r} of {participant!r}."
            )
        return own["mean"], own["scale"]

    def transform(self, data: Nested, *, targets: Targets | None = None) -> Data:
        """Standardised, and without the targets."""
        result = without_targets(data, targets)
        for participant, run, modality, series in list(walk(result)):
            mean, scale = self._of(participant, modality, series.values.shape[-1])
            result[participant][run][modality] = TimeSeries(
                (series.values - mean) / scale, series.times, series.mask
            )
        return result

    def inverse_result(
        self, result: GaussianMixtureSeries, subject: Name, modality: Name
    ) -> GaussianMixtureSeries:
        mean, scale = self._of(subject, modality, result.values.shape[1])
        return replace(
            result,
            component_means=result.component_means * scale + mean,
            component_variances=result.component_variances * scale**2,
            metadata=result.metadata | {"units": "original_observation_units"},
        )

    def _stored(self) -> list[Tree]:
        return [
            {"participant": label(p), "modality": label(m), **own}
            for (p, m), own in self.statistics.items()
        ]

    @classmethod
    def _restore(cls, stored: Sequence[Tree], names: Names) -> Self:
        return cls(
            {
                (names[own["participant"]], names[own["modality"]]): {
                    key: own[key] for key in ("mean", "scale")
                }
                for own in stored
            }
        )
