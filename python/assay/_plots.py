"""Panels of images, drawn by matplotlib."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass
class Panel:
    title: str
    image: NDArray[Any]
    extent: tuple[float, float, float, float]  # left, right, bottom and top
    units: tuple[str, str] = ("Å", "Å")  # across and down
    signed: bool = False


def from_corner(
    image: NDArray[Any], height: float, width: float
) -> tuple[float, float, float, float]:
    """The extent with the first pixel's centre at zero."""
    return -width / 2, (image.shape[1] - 0.5) * width, (len(image) - 0.5) * height, -height / 2


def about_centre(reach: float) -> tuple[float, float, float, float]:
    return -reach, reach, reach, -reach


def probe_panel(modes: NDArray[Any], pixel_size_A: float) -> Panel:
    intensity = (np.abs(modes) ** 2).sum(axis=0)
    return Panel("Probe (intensity)", intensity, about_centre(len(intensity) * pixel_size_A / 2))


def draw(panels: list[Panel]) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("A plot needs matplotlib: pip install matplotlib") from error
    size = (4.4 * len(panels), 3.8)
    figure, all_axes = pyplot.subplots(1, len(panels), figsize=size, layout="constrained")
    for axes, panel in zip(all_axes, panels, strict=True):
        largest = float(np.nanmax(np.abs(panel.image))) or 1
        colours: dict[str, Any] = (
            {"cmap": "RdBu_r", "vmin": -largest, "vmax": largest}
            if panel.signed
            else {"cmap": "gray"}
        )
        aspect = "equal" if panel.units[0] == panel.units[1] else "auto"
        figure.colorbar(axes.imshow(panel.image, extent=panel.extent, aspect=aspect, **colours))
        axes.set(title=panel.title, xlabel=panel.units[0], ylabel=panel.units[1])
    return figure
