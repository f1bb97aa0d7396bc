"""Other packages' scans in memory, with their calibration. None of the packages is imported."""

from typing import Any

import numpy as np

from assay._foreign import Centred, positive
from assay._lazy import Source


def source_of(data: object) -> Source | None:
    """None unless it is one of theirs, or of a class that is derived from one."""
    readers = {
        "py4DSTEM": _of_py4dstem,
        "quantem": _of_quantem,
        "hyperspy": _of_hyperspy,
        "abtem": _of_abtem,
    }
    for kind in type(data).__mro__:
        package = kind.__module__.partition(".")[0]
        if package not in readers:
            continue
        try:
            source = readers[package](data)
        except AttributeError as error:
            raise TypeError(
                f"A {type(data).__name__} of {package} is not a 4D-STEM scan."
            ) from error
        source.format = package.lower()
        return source
    return None


def _of_py4dstem(cube: Any) -> Source:
    known = cube.calibration
    scan = float(known.get_R_pixel_size()), str(known.get_R_pixel_units())
    detector = float(known.get_Q_pixel_size()), str(known.get_Q_pixel_units())
    source = Source(cube.data, axes=[scan, scan, detector, detector])
    source.semiangle_mrad = positive(known.get_convergence_semiangle_mrad())
    return source


def _of_quantem(dataset: Any) -> Source:
    axes = [
        (float(step), str(unit)) for step, unit in zip(dataset.sampling, dataset.units, strict=True)
    ]
    return Source(dataset.numpy(), axes=axes)


def _of_hyperspy(signal: Any) -> Source:
    manager = signal.axes_manager
    in_order = sorted(
        manager.navigation_axes + manager.signal_axes, key=lambda axis: axis.index_in_array
    )
    axes = [
        (float(getattr(axis, "scale", 0)), axis.units if isinstance(axis.units, str) else "")
        for axis in in_order
    ]
    source = Source(signal.data, axes=axes)
    instruments = signal.metadata.as_dictionary().get("Acquisition_instrument", {})
    microscope = instruments.get("SEM", {}) | instruments.get("TEM", {})
    source.voltage_kV = positive(microscope.get("beam_energy"))
    source.semiangle_mrad = positive(microscope.get("convergence_angle"))
    return source


def _of_abtem(patterns: Any) -> Source:
    is_centred = patterns.fftshift
    if len(patterns.shape) > 4:
        raise ValueError(
            "abTEM's patterns have more than a scan's axes, so average over the others."
        )
    # A lazy array would be simulated anew at each reading.
    values = np.asarray(patterns.to_cpu().array)
    axes = [
        (float(getattr(axis, "sampling", 0)), str(axis.units)) for axis in patterns.axes_metadata
    ]
    source = Source(values if is_centred else Centred(values), axes=axes)
    source.voltage_kV = positive(patterns.metadata.get("energy"), 1e-3)
    source.semiangle_mrad = positive(patterns.metadata.get("semiangle_cutoff"))
    return source
