"""Optics for another package."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Handover(dict[str, Any]):
    """A package's settings, by its own names and in its own units and signs.

    `probe` has the mode first, and pixels of `pixel_size_A`. `positions` has a row for each frame.
    Both are in that package's axes. The page on exporting shows how each takes them.
    """

    probe: NDArray[np.complex64]
    positions: NDArray[np.float64]
    pixel_size_A: tuple[float, float]


def make_handover(made: tuple[Any, ...]) -> Handover:
    settings, *arrays, (height, width) = made
    handover = Handover(json.loads(settings))
    handover.probe, handover.positions = (
        np.frombuffer(values, dtype).reshape(shape).copy() for values, dtype, shape in arrays
    )
    handover.pixel_size_A = (height, width)
    return handover
