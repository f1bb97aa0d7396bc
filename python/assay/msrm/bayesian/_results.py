"""What the GP model predicts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._data import assign, blanked, checked_times, frozen
from assay.msrm._wire import Flags, Floats, Tree


@dataclass(frozen=True, eq=False)
class GaussianMixtureSeries:
    """An equal mixture with one normal for each parameter draw. Components are draw by time by
    factor or feature, and NaN where not valid."""

    component_means: Floats
    component_variances: Floats
    times: Floats
    valid: Flags
    metadata: Tree

    def __post_init__(self) -> None:
        valid = np.asarray(self.valid)
        means = blanked(self.component_means, valid, axis=1)
        variances = blanked(self.component_variances, valid, axis=1)
        times = checked_times(self.times)
        if means.ndim != 3 or variances.shape != means.shape or times.shape != valid.shape:
            raise ValueError("The means and variances must be draw by time by feature.")
        assign(
            self,
            component_means=means,
            component_variances=variances,
            times=times,
            valid=frozen(valid, bool),
        )

    @cached_property
    def values(self) -> Floats:
        return frozen(self.component_means.mean(axis=0))

    @cached_property
    def within_parameter_variance(self) -> Floats:
        return frozen(self.component_variances.mean(axis=0))

    @cached_property
    def between_parameter_variance(self) -> Floats:
        return frozen(self.component_means.var(axis=0))

    @cached_property
    def variance(self) -> Floats:
        return frozen(self.within_parameter_variance + self.between_parameter_variance)

    @cached_property
    def std(self) -> Floats:
        return frozen(np.sqrt(self.variance))

    def interval(self, probability: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval, from the mixture's own quantiles."""
        if not 0 < probability < 1:
            raise ValueError(f"The probability must lie between 0 and 1, not {probability!r}.")
        flat = len(self.component_means), self.values.size
        means, variances = (
            self.component_means.reshape(flat),
            self.component_variances.reshape(flat),
        )
        low, high = (
            _msrm.mixture_quantile(means, variances, (1 + side * probability) / 2).reshape(
                self.values.shape
            )
            for side in (-1, 1)
        )
        return low, high

    def log_density(self, values: ArrayLike) -> Floats:
        """Of each entry on its own."""
        if np.shape(values) != self.values.shape:
            raise ValueError(f"The values must have the shape {self.values.shape}.")
        variances = self.component_variances
        if (variances == 0).any():
            raise ValueError("A density needs positive variances; ask for include_noise.")
        terms = np.square(np.asarray(values) - self.component_means) / variances + np.log(
            2 * np.pi * variances
        )
        least = terms.min(axis=0)
        return frozen(np.log(np.exp((least - terms) / 2).mean(axis=0)) - least / 2)


@dataclass(frozen=True, eq=False)
class TrajectorySamples:
    """Whole paths: parameter draw by path draw by time by factor."""

    samples: Floats
    times: Floats
    valid: Flags
    metadata: Tree

    def __post_init__(self) -> None:
        samples = blanked(self.samples, np.asarray(self.valid), axis=2)
        assign(
            self, samples=samples, times=checked_times(self.times), valid=frozen(self.valid, bool)
        )
