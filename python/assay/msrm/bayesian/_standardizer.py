"""Scaling data for the GP model, which does not do so itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from assay import _msrm
from assay.msrm._data import (
    Columns,
    Data,
    Nested,
    Targets,
    TimeSeries,
    arranged,
    columns_in,
    frozen,
    names_in,
    normalize,
    to_streams,
    walk,
)
from assay.msrm._donors import without_targets
from assay.msrm._wire import Floats, Name, Names, Tree, label
from assay.msrm.bayesian._results import GaussianMixtureSeries


@dataclass
class TrainingStandardizer:
    """Each participant's and modality's "mean" and "scale", from the training data alone."""

    statistics: dict[tuple[Name, Name], dict[str, Floats]]
    columns: Columns = field(default_factory=dict)

    @classmethod
    def fit(cls, training: Nested) -> Self:
        data = normalize(training)
        names = Names().including(names_in(data))
        found = _msrm.fit_standardizer(to_streams(data))
        return cls(
            {(names[p], names[m]): {"mean": mean, "scale": scale} for p, m, mean, scale in found},
            columns_in(data),
        )

    def _of(self, participant: Name, modality: Name, features: int) -> _msrm.Scaling:
        own = self.statistics.get((participant, modality))
        if own is None or len(own["mean"]) != features:
            raise ValueError(
                f"Nothing with {features} features was fitted for {modality!r} of {participant!r}."
            )
        mean, scale = frozen(own["mean"]), frozen(own["scale"])
        return _msrm.Scaling(label(participant), label(modality), mean, scale)

    def transform(self, data: Nested, *, targets: Targets | None = None) -> Data:
        """Standardised, and without the targets."""
        result = arranged(without_targets(data, targets), self.columns)
        for participant, run, modality, series in list(walk(result)):
            shape = series.values.shape
            scaled = self._of(participant, modality, shape[-1]).standardize(series.values.ravel())
            result[participant][run][modality] = TimeSeries(
                scaled.reshape(shape), series.times, series.mask, columns=series.columns
            )
        return result

    def inverse_result(
        self, result: GaussianMixtureSeries, subject: Name, modality: Name
    ) -> GaussianMixtureSeries:
        shape = result.component_means.shape
        means, variances = self._of(subject, modality, shape[-1]).unstandardize(
            result.component_means.ravel(), result.component_variances.ravel()
        )
        return replace(
            result,
            component_means=means.reshape(shape),
            component_variances=variances.reshape(shape),
            metadata=result.metadata | {"units": "original_observation_units"},
        )

    def _stored(self) -> list[Tree]:
        return [
            {"participant": label(p), "modality": label(m), **own}
            for (p, m), own in self.statistics.items()
        ]

    @classmethod
    def _restore(cls, stored: Sequence[Tree], names: Names, columns: Columns) -> Self:
        return cls(
            {
                (names[own["participant"]], names[own["modality"]]): {
                    key: own[key] for key in ("mean", "scale")
                }
                for own in stored
            },
            columns,
        )
