"""Looking at fitted responses and paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from assay import _msrm
from assay.msrm._data import Nested, checked_times, frozen, names_in, normalize, to_streams
from assay.msrm._kernels import Identity, Kernel
from assay.msrm._response import Response
from assay.msrm._wire import Flags, Floats, Name, Names, Tree, label

# Matplotlib's. That package is optional.
Axes: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class KernelEstimate:
    family: str
    parameters: dict[str, float]
    support: tuple[float, float]
    normalization: str
    reference: str | None
    fixed: dict[str, float]
    learned: tuple[str, ...]
    pooling: str
    level: str
    subject: Name
    modality: Name
    times: Floats | None
    values: Floats | None
    difference_from_group: Floats | None
    impulse_mass: float | None
    metadata: Tree

    @property
    def valid(self) -> Flags | None:
        return None if self.values is None else np.isfinite(self.values)


def describe_kernel(
    kernel: Kernel,
    group: Kernel | None,
    response: Response,
    subject: Name,
    modality: Name,
    times: ArrayLike | None,
) -> KernelEstimate:
    """With no subject, the kernel is the group's."""
    lags = None if times is None else checked_times(times)
    impulse = isinstance(kernel, Identity)
    values = difference = None
    if lags is not None and not impulse:
        values = frozen(kernel(lags)[:, None])
        if subject is not None and group is not None:
            difference = frozen(values - group(lags)[:, None])
    learned = response.free_parameters
    return KernelEstimate(
        **kernel.metadata,
        fixed={name: x for name, x in kernel.parameters.items() if name not in learned},
        learned=learned,
        pooling=response.pooling,
        level="group" if subject is None else "subject",
        subject=subject,
        modality=modality,
        times=lags,
        values=values,
        difference_from_group=difference,
        impulse_mass=1.0 if impulse else None,
        metadata=kernel.metadata
        | {"response": response.metadata, "support_envelope": response.support_envelope()},
    )


def peak_delay(kernel: Kernel) -> float:
    return kernel.peak_delay


def fixed_lag_modality(responses: Mapping[Name, Response]) -> Name | None:
    fixed = [name for name, response in responses.items() if "lag" not in response.free_parameters]
    return min(fixed, key=str, default=None)


def _verdict(verdicts: Sequence[Tree], own: str, reference: str) -> Tree:
    """A lag between two modalities holds if each one's that was learned does."""
    both = [x for x in verdicts if x["modality"] in (own, reference) and own != reference]
    rivals = [
        {
            "relative_peak_delay": rival["peak_delays"][own] - rival["peak_delays"][reference],
            "excess": rival["excess"],
        }
        for verdict in both
        for rival in verdict["rivals"]
        if {own, reference} <= rival["peak_delays"].keys()
    ]
    return {
        "supported": all(x["supported"] for x in both) if both else None,
        "p_value": max((x["p_value"] for x in both), default=None),
        "rivals": rivals,
    }


def timing_rows(
    kernels: Mapping[Name, Kernel],
    responses: Mapping[Name, Response],
    verdicts: Sequence[Tree],
    reference: Name | None,
) -> dict[Name, Tree]:
    if reference is None:
        reference = fixed_lag_modality({name: responses[name] for name in kernels})
    if reference is None:
        reference = next(iter(kernels))
    if reference not in kernels:
        raise ValueError(f"No response was fitted for the reference {reference!r}.")
    origin = kernels[reference]
    rows = {}
    for modality, kernel in kernels.items():
        lag, box = kernel.parameters.get("lag", 0.0), responses[modality].parameter_bounds()
        rows[modality] = {
            "reference": reference,
            "lag": lag,
            "peak_delay": kernel.peak_delay,
            "relative_lag": lag - origin.parameters.get("lag", 0.0),
            "relative_peak_delay": kernel.peak_delay - origin.peak_delay,
            "at_bounds": [
                name
                for name in responses[modality].free_parameters
                if np.isclose(kernel.parameters[name], box[name], rtol=1e-7, atol=1e-7).any()
            ],
        } | _verdict(verdicts, label(modality), label(reference))
    return rows


@dataclass(frozen=True)
class LagScan:
    """Each modality's delay in seconds, summing to zero. `doubt` says why not to trust them."""

    delays: dict[Name, float]
    prominence: float
    doubt: str | None


def scan_lags(data: Nested, max_lag: float = 15.0) -> LagScan:
    """Delays from the canonical correlations between modalities, with no model."""
    data = normalize(data)
    names = Names().including(names_in(data))
    delays, prominence, doubt = _msrm.scan_lags(to_streams(data), max_lag)
    return LagScan(
        {names[name]: delay for name, delay in delays.items()}, prominence, doubt or None
    )


def _axes(ax: Axes | None, **labels: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    ax.set_title(labels.pop("title"), parse_math=False)
    ax.set(**labels)
    return ax


def _legend(ax: Axes) -> None:
    for text in ax.legend(frameon=False).get_texts():
        text.set_parse_math(False)


def plot_kernels(
    modality: Name, own: Mapping[Name, Kernel], group: Kernel | None, ax: Axes | None
) -> Axes:
    curves: list[tuple[str, Kernel, Tree]] = [
        (str(name), kernel, {"alpha": 0.6}) for name, kernel in own.items()
    ]
    if group is not None:
        curves.append(("group", group, {"color": "black", "linewidth": 2}))
    if not curves:
        raise ValueError(f"There is no fitted response of {modality!r} to show.")
    ax = _axes(ax, xlabel="Lag (s)", ylabel="Response", title=str(modality))
    for name, kernel, style in curves:
        if isinstance(kernel, Identity):
            ax.plot([0, 0], [0, 1], marker="^", markevery=[1], label=name, **style)
        else:
            lags = np.linspace(*kernel.support, 600)
            ax.plot(lags, kernel(lags), label=name, **style)
    _legend(ax)
    return ax


def plot_path(
    run: Name, times: Floats, values: Floats, std: Floats | None, ax: Axes | None
) -> Axes:
    ax = _axes(ax, xlabel="Time (s)", ylabel="Latent path", title=str(run))
    for k, column in enumerate(values.T):
        (line,) = ax.plot(times, column, label=f"factor {k}")
        if std is not None:
            band = column - 2 * std[:, k], column + 2 * std[:, k]
            ax.fill_between(times, *band, color=line.get_color(), alpha=0.2, linewidth=0)
    _legend(ax)
    return ax
