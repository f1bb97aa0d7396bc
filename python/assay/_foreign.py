"""The formats that other packages read: DM and MRC by RosettaSciIO, and Zarr."""

import importlib
from pathlib import Path
from typing import Any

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


def _positive(value: Any, scale: float = 1) -> float | None:
    return value * scale if isinstance(value, int | float) and value > 0 else None


def _open_dm(path: Path, dataset: str | None) -> Source:
    reader = importlib.import_module("rsciio.digitalmicrograph")
    images = dict(enumerate(reader.file_reader(str(path), lazy=True, chunks=_CHUNK_BYTES)))
    name = _choose({str(number): image["data"] for number, image in images.items()}, path, dataset)
    image = images[int(name)]
    tags = _find(image, "original_metadata", "ImageList", "TagGroup0", "ImageTags")
    axes = [(float(axis["scale"]), str(axis.get("units") or "")) for axis in image["axes"]]
    source = Source(image["data"], dataset=name, axes=axes)
    source.voltage_kV = _positive(_find(tags, "Microscope Info", "Voltage"), 1e-3)
    if len(axes) != 4 or _core.detector_comes_first(axes[::-1]):
        return source
    # Where the units do not tell, the detector's axes come first unless a tag says otherwise.
    swapped = _find(tags, "Meta Data", "Data Order Swapped") == 1
    if _core.detector_comes_first(axes) or not swapped:
        source.array, source.axes = source.array.transpose(2, 3, 0, 1), axes[2:] + axes[:2]
    if not _core.detector_comes_first(axes) and not swapped:
        source.warnings.append("The axes have no units, so the detector's are taken to be first.")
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
        microscope = attributes("metadata/Acquisition_instrument/TEM")
        source.voltage_kV = _positive(microscope.get("beam_energy"))
        source.semiangle_mrad = _positive(microscope.get("convergence_angle"))
    return source
