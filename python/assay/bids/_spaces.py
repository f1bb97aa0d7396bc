"""The voxels or vertices that are analysed, and the files and pictures that hold their values."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from matplotlib.figure import Figure
from nibabel.cifti2 import cifti2_axes
from numpy.typing import NDArray

from assay.bids._files import inherited, reading
from assay.bids._options import Options
from assay.bids._study import CIFTI, Run

Array = NDArray[Any]
_VALUES_AT_ONCE = 1 << 24
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}


def _load(path: Path, **options: bool) -> Any:
    return nibabel.load(path, **options)


def _whole_numbers(values: Array) -> Array:
    if (values != np.round(values)).any() or values.min() < 0:
        raise ValueError("an atlas must hold the whole numbers of its regions.")
    return values.astype(np.int32)


@dataclass
class Volume:
    """NIfTI files on one grid."""

    affine: Array
    inside: Array
    extension = ".nii.gz"
    label_extension = ".nii.gz"

    @classmethod
    def whole(cls, path: Path) -> "Volume":
        image = _load(path)
        return cls(image.affine, np.ones(image.shape[:3], bool))

    def read_map(self, path: Path) -> Array:
        from nilearn.image import resample_img

        image = _load(path)
        if not isinstance(image, nibabel.Nifti1Pair) or np.prod(image.shape[3:]) != 1:
            raise ValueError("it must be one NIfTI volume, since the scans are volumes.")
        values = np.nan_to_num(image.get_fdata().reshape(image.shape[:3]))
        image = nibabel.Nifti1Image(values, image.affine)
        moved = resample_img(image, self.affine, self.inside.shape, "nearest")
        return np.asarray(moved.dataobj)[self.inside]

    def read_scan(self, path: Path) -> tuple[Array, float | None]:
        """Place by time, and the seconds between volumes if the header has them."""
        image = _load(path, keep_file_open=True, mmap=False)
        if image.ndim != 4:
            raise ValueError(f"a scan has four dimensions, and this has {image.ndim}.")
        if image.shape[:3] != self.inside.shape or not np.allclose(
            image.affine, self.affine, 0, 1e-3
        ):
            raise ValueError("it is not on the first scan's grid; choose a standard --space.")
        values = np.empty((self.inside.sum(), image.shape[3]), np.float32)
        count = max(1, _VALUES_AT_ONCE // self.inside.size)
        for first in range(0, image.shape[3], count):
            values[:, first : first + count] = image.dataobj[..., first : first + count][
                self.inside
            ]
        unit = _SECONDS.get(image.header.get_xyzt_units()[1])
        return values, unit and unit * float(image.header.get_zooms()[3])

    def _image(self, values: Array, outside: float) -> Any:
        full = np.full(self.inside.shape + values.shape[1:], outside, values.dtype)
        full[self.inside] = values
        image: Any = nibabel.Nifti1Image(full, self.affine)
        image.header.set_xyzt_units("mm")
        return image

    def write(self, path: Path, values: Array, outside: float = 0) -> None:
        self._image(values.astype(np.float32), outside).to_filename(path)

    def write_labels(self, path: Path, labels: Array) -> None:
        self._image(labels.astype(np.int32), 0).to_filename(path)

    def draw(self, values: Array, background: Array, **style: Any) -> Figure:
        from nilearn.plotting import plot_img

        figure = Figure(figsize=(11, 2.6))
        places = nibabel.affines.apply_affine(self.affine, np.argwhere(self.inside))
        heights = np.unique(np.quantile(places[:, 2], np.linspace(0.08, 0.92, 6), method="nearest"))
        with warnings.catch_warnings(action="ignore"):  # of maps that are empty in places
            display = plot_img(
                self._image(background, 0),
                heights,
                display_mode="z",
                figure=figure,
                cmap="gray",
                vmin=0,
                vmax=1.3 * background.max(),
                colorbar=False,
                black_bg=True,
                annotate=True,
            )
            if np.isfinite(values).any():
                shown = np.where(values == 0, 1e-6, np.nan_to_num(values)).astype(np.float32)
                display.add_overlay(
                    self._image(shown, 0),
                    threshold=1e-9,
                    colorbar=True,
                    cbar_tick_format="%.2g",
                    **style,
                )
        return figure


@dataclass
class Grayordinates:
    """CIFTI files with one set of vertices and voxels."""

    axis: Any
    inside: Array
    surfaces: Path  # a participant's folder, which may hold the meshes
    extension = ".dscalar.nii"
    label_extension = ".dlabel.nii"

    @classmethod
    def whole(cls, path: Path, root: Path) -> "Grayordinates":
        axis = cls._axis_of(_load(path))
        return cls(axis, np.ones(len(axis), bool), root / path.relative_to(root).parts[0])

    @staticmethod
    def _axis_of(image: Any) -> Any:
        axis = image.header.get_axis(1) if isinstance(image, nibabel.Cifti2Image) else None
        if not isinstance(axis, cifti2_axes.BrainModelAxis):
            raise ValueError("it must be a dense CIFTI file, since the scans are.")
        return axis

    def read_map(self, path: Path) -> Array:
        """An atlas often has the medial wall and no subcortex, so places are matched one by one."""

        def places(axis: Any) -> Any:
            return zip(axis.name, axis.vertex, map(tuple, axis.voxel), strict=True)

        image = _load(path)
        axis = self._axis_of(image)
        if any(self.axis.nvertices.get(name, n) != n for name, n in axis.nvertices.items()):
            raise ValueError("its surfaces do not have the scans' number of vertices.")
        known = dict(zip(places(axis), np.nan_to_num(image.dataobj[0]), strict=True))
        return np.array([known.get(place, 0) for place in places(self.axis)])[self.inside]

    def read_scan(self, path: Path) -> tuple[Array, float | None]:
        image = _load(path, mmap=False)
        if self._axis_of(image) != self.axis:
            raise ValueError("it does not have the first scan's vertices and voxels.")
        values = np.asarray(image.dataobj, np.float32).T[self.inside]
        return values, getattr(image.header.get_axis(0), "step", None)

    def _save(self, path: Path, values: Array, rows: Any, intent: str) -> None:
        image: Any = nibabel.Cifti2Image(values.astype(np.float32), (rows, self.axis[self.inside]))
        image.nifti_header.set_intent(intent)
        image.to_filename(path)

    def write(self, path: Path, values: Array, outside: float = 0) -> None:
        maps = np.atleast_2d(values.T)
        rows = cifti2_axes.ScalarAxis([str(k + 1) for k in range(len(maps))])
        self._save(path, maps, rows, "ConnDenseScalar")

    def write_labels(self, path: Path, labels: Array) -> None:
        from matplotlib import colormaps

        table = {int(k): (str(k), colormaps["tab20"](k % 20)) for k in np.unique(labels)}
        rows = cifti2_axes.LabelAxis(["regions"], [table | {0: ("none", (0, 0, 0, 0))}])
        self._save(path, labels[None], rows, "ConnDenseLabel")

    def _points(self, name: str, part: Any) -> Array | None:
        """Where a structure's places lie, in millimetres, if that is known."""
        if name not in part.nvertices:
            return np.asarray(nibabel.affines.apply_affine(part.affine, part.voxel))
        side = name.rpartition("_")[2][0]
        for path in sorted(self.surfaces.rglob(f"*hemi-{side}*fsLR*midthickness.surf.gii")):
            with reading(path):
                points = np.asarray(_load(path).agg_data("pointset"))
            if len(points) == part.nvertices[name]:
                return np.asarray(points[part.vertex])
        return None

    def draw(self, values: Array, background: Array, **style: Any) -> Figure:
        """Each side from outside and from within; or, with no meshes, the values in their order."""
        figure = Figure(figsize=(11, 2.6), layout="constrained")
        parts = self.axis[self.inside].iter_structures()
        found = [self._points(name, part) for name, _, part in parts]
        located = [points for points in found if points is not None]
        if len(located) < len(found):
            panels = figure.subplots()
            shown = panels.scatter(np.arange(len(values)), values, 2, values, **style)
            panels.set(xlabel="Grayordinate")
        else:
            points, panels = np.concatenate(located), figure.subplots(1, 4)
            for panel, side, facing in zip(panels, (-1, -1, 1, 1), (-1, 1, -1, 1), strict=True):
                own = np.flatnonzero(side * points[:, 0] >= 0)
                own = own[np.argsort(facing * points[own, 0])]
                across, up = facing * points[own, 1], points[own, 2]
                panel.scatter(across, up, 4, "0.85")
                shown = panel.scatter(across, up, 4, values[own], **style)
                panel.set_aspect("equal")
                panel.set_axis_off()
        figure.colorbar(shown, ax=panels)
        return figure


Space = Volume | Grayordinates


def _common_mask(space: Space, runs: list[Run], root: Path) -> Array:
    """What at least half of fMRIPrep's own masks hold."""
    votes, count = np.zeros(space.inside.sum()), 0
    for run in runs:
        found = inherited(root, run.entities | {"desc": "brain"}, "desc-brain_mask.nii*")
        if found:
            with reading(found[-1]):
                votes += space.read_map(found[-1]) != 0
            count += 1
    if count == 0:
        raise ValueError(f"{root} has no brain masks for these scans; give a --mask or an --atlas.")
    return 2 * votes >= count


def choose_places(runs: list[Run], options: Options) -> tuple[Space, Array | None]:
    """The space, and the atlas's label of each place in it."""
    first, root = runs[0].bold, options.derivatives
    with reading(first):
        is_cifti = first.name.endswith(CIFTI)
        space: Space = Grayordinates.whole(first, root) if is_cifti else Volume.whole(first)
    chosen, labels = np.ones(space.inside.sum(), bool), None
    if options.atlas is not None:
        with reading(options.atlas):
            labels = _whole_numbers(space.read_map(options.atlas))
            chosen = labels > 0
            if not chosen.any():
                raise ValueError("none of its regions lies within the scans.")
    if options.mask is not None:
        with reading(options.mask):
            chosen = space.read_map(options.mask) != 0
            if not chosen.any() or (labels is not None and not labels[chosen].any()):
                raise ValueError("it holds no place of the scans, or none of the atlas.")
    elif labels is None and not is_cifti:
        chosen = _common_mask(space, runs, root)
    space.inside = chosen.reshape(space.inside.shape)
    return space, None if labels is None else labels[chosen]
