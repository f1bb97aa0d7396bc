"""The formats that other packages read: DM and MRC by RosettaSciIO, and Zarr."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from assay import _core
from assay._lazy import Source

_CHUNK_BYTES = "16MiB"


def open_foreign(path: Path, format: str, dataset: str | None) -> Source:
    package = "zarr" if format == "zarr" else "rosettasciio"
    if dataset and format == "mrc":
        raise ValueError(f"{path} is an MRC file, so it has no datasets.")
    try:
        source = {"dm": _open_dm, "mrc": _open_mrc, "zarr": _open_zarr}[format](path, dataset)
    except ImportError as error:
        raise ImportError(f"Reading {path.name} needs: pip install {package}") from error
    except (_Refusal, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{package} cannot read {path}: {error!r}.") from error
    source.format, source.files = format, [path, *source.files]
    return source


class _Refusal(ValueError):
    pass


def _choose(arrays: dict[str, Any], path: Path, dataset: str | None) -> str:
    if dataset:
        if dataset.strip("/") not in arrays:
            raise _Refusal(f"{path} has no dataset {dataset}; it has {', '.join(arrays)}.")
        return dataset.strip("/")
    for rank in (4, 3):
        names = [name for name, array in arrays.items() if len(array.shape) == rank]
        if len(names) > 1:
            raise _Refusal(f"{path} holds several scans, so name one dataset: {', '.join(names)}.")
        if names:
            return names[0]
    raise _Refusal(f"{path} holds no array with 3 or 4 dimensions.")


def _find(tree: Any, *keys: str) -> Any:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def positive(value: Any, scale: float = 1) -> float | None:
    return (
        float(value) * scale if isinstance(value, int | float | np.number) and value > 0 else None
    )


def _open_dm(path: Path, dataset: str | None) -> Source:
    reader = importlib.import_module("rsciio.digitalmicrograph")
    images = dict(enumerate(reader.file_reader(str(path), lazy=True, chunks=_CHUNK_BYTES)))
    name = _choose({str(number): image["data"] for number, image in images.items()}, path, dataset)
    image = images[int(name)]
    tags = _find(image, "original_metadata", "ImageList", "TagGroup0", "ImageTags")
    axes = [(float(axis["scale"]), str(axis.get("units") or "")) for axis in image["axes"]]
    source = Source(image["data"], dataset=name, axes=axes)
    source.voltage_kV = positive(_find(tags, "Microscope Info", "Voltage"), 1e-3)
    conditions = _find(tags, "EELS", "Experimental Conditions")
    source.semiangle_mrad = positive(_find(conditions, "Convergence semi-angle (mrad)"))
    if len(axes) == 4 and all(unit.endswith("m") and "/" not in unit for _, unit in axes):
        source.step_doubt = "All four axes are lengths, so the camera did not know the optics."
    if len(axes) != 4 or _core.detector_comes_first(axes[::-1]):
        return source
    # Where the units do not tell, the detector's axes come first unless a tag says otherwise.
    swapped = _find(tags, "Meta Data", "Data Order Swapped") == 1
    if _core.detector_comes_first(axes) or not swapped:
        source.array, source.axes = source.array.transpose(2, 3, 0, 1), axes[2:] + axes[:2]
        source.warnings.append(
            "The units show that the detector's axes come first, so they were swapped."
            if _core.detector_comes_first(axes)
            else "The axes have no units, so the detector's are taken to be first."
        )
    return source


def _open_mrc(path: Path, dataset: str | None) -> Source:
    reader = importlib.import_module("rsciio.mrc")

    def read(shape: tuple[int, int] | None) -> Any:
        options = {"metadata_file": None, "navigation_shape": shape, "chunks": _CHUNK_BYTES}
        return reader.file_reader(str(path), lazy=True, **options)[0]["data"]

    source = Source(read(None))
    sidecar = path.with_name(path.stem.removesuffix("_movie") + "_info.txt")
    if not sidecar.is_file():
        return source
    source.files.append(sidecar)
    # Direct Electron's notes. RosettaSciIO would reorder the frames by them, and drop their scales.
    lines = (line.partition("=") for line in sidecar.read_text("utf-8-sig").splitlines())
    notes = {key.strip(): value.strip() for key, _, value in lines}
    region = "ROI " if notes.get("Scan - ROI Enable") == "Enable" else ""
    rows, columns = (int(notes.get(f"Scan - {region}Size {axis}", 0)) for axis in "YX")
    if notes.get("Scan - Type", "Raster") != "Raster":
        source.warnings.append("The scan is no raster, so its frames are left in the file's order.")
    elif rows * columns == len(source.array):
        source.array = read((columns, rows))
        steps = [(f"Specimen Pixel Size {axis} (nanometers)", "nm") for axis in "YX"]
        steps += [(f"Diffraction Pixel Size {axis}", "1/nm") for axis in "YX"]
        source.axes = [(max(0.0, float(notes.get(key, 0))), unit) for key, unit in steps]
    return source


def _open_zarr(path: Path, dataset: str | None) -> Source:
    zarr = importlib.import_module("zarr")
    store = (
        zarr.storage.LocalStore(path) if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
    )
    root = zarr.open(store, mode="r")
    if isinstance(root, zarr.Array):
        return Source(root)
    nodes = dict(sorted(root.members(max_depth=4), key=lambda member: member[0]))
    arrays = {name: node for name, node in nodes.items() if isinstance(node, zarr.Array)}
    name = _choose(arrays, path, dataset)
    source = Source(arrays[name], dataset=name)

    def attributes(sibling: str) -> dict[str, Any]:
        node = nodes.get(str(Path(name).parent / sibling))
        return {} if node is None else dict(node.attrs)

    if (steps := arrays.get(str(Path(name).with_name("_sampling")))) is not None:  # quantem
        units = attributes("_units")
        source.axes = [(float(step), str(units.get(str(i)))) for i, step in enumerate(steps[:])]
    elif attributes("axis-0"):  # HyperSpy
        axes = [attributes(f"axis-{i}") for i in range(len(source.array.shape))]
        source.axes = [(float(axis.get("scale", 0)), str(axis.get("units"))) for axis in axes]
        instrument = "metadata/Acquisition_instrument"
        microscope = attributes(f"{instrument}/SEM") | attributes(f"{instrument}/TEM")
        source.voltage_kV = positive(microscope.get("beam_energy"))
        source.semiangle_mrad = positive(microscope.get("convergence_angle"))
    elif name.startswith("array"):
        _read_abtem(dict(root.attrs), name.removeprefix("array"), source)
    return source


def _untagged(value: Any) -> Any:
    return value["_value"] if isinstance(value, dict) and "_value" in value else value


def _read_abtem(attributes: dict[str, Any], number: str, source: Source) -> None:
    if notes := attributes.get(f"metadata{number}"):
        axes = [_find(notes, "axes", f"axis_{i}") or {} for i in range(len(source.array.shape))]
    elif arguments := attributes.get(f"kwargs{number}"):  # as earlier versions of 1.0 have it
        notes = arguments.get("metadata", {})
        detector = {"units": "1/Å", "fftshift": arguments.get("fftshift")}
        steps = _untagged(arguments.get("sampling", ()))
        axes = [*arguments["ensemble_axes_metadata"], *(detector | {"sampling": x} for x in steps)]
    else:
        return
    source.axes = [(float(axis.get("sampling", 0)), str(axis.get("units"))) for axis in axes]
    source.voltage_kV = positive(notes.get("energy"), 1e-3)
    source.semiangle_mrad = positive(notes.get("semiangle_cutoff"))
    if axes[-1].get("fftshift") is False:
        source.array = Centred(source.array)
        source.warnings.append("The patterns have zero frequency in a corner, and were centred.")


class Centred:
    """Is sliced along the scan's axes alone."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self.shape, self.dtype = array.shape, array.dtype
        self.chunks = getattr(array, "chunks", None)

    def __getitem__(self, index: Any) -> Any:
        return np.fft.fftshift(self._array[index], axes=(-2, -1))
