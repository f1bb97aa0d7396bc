"""The n-gram table, mapped from a checkpoint and never read whole."""

import importlib
import json
import mmap
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from assay import _tensors
from assay._arguments import text, whole
from assay._tensors import Array

QUANTISED_VALUES, QUANTISED_BYTES = 32, 18
_KINDS = {"F32": "float32", "BF16": "bfloat16", "IQ4_NL": "iq4_nl"}
_LONGEST_HEADER = 100_000_000  # as in safetensors itself


@dataclass(frozen=True, eq=False)
class ShardedTable:
    """A table whose rows are those of its parts, one part after another."""

    parts: tuple[Array, ...]

    ndim = 2

    @property
    def dtype(self) -> object:
        return self.parts[0].dtype

    @property
    def shape(self) -> tuple[int, int]:
        return sum(map(len, self.parts)), self.parts[0].shape[1]

    def pick(self, rows: Array) -> tuple[Array, Array]:
        """A table of just these rows, and their places in it."""
        wanted, places = np.unique(rows, return_inverse=True)
        starts = np.cumsum([0, *map(len, self.parts)])
        if wanted.size and not 0 <= wanted[0] <= wanted[-1] < starts[-1]:
            raise ValueError(f"rows must be from 0 to {starts[-1] - 1}, the last in the table.")
        cuts = np.searchsorted(wanted, starts)
        picked = [
            self.parts[i][wanted[cuts[i] : cuts[i + 1]] - starts[i]]
            for i in np.flatnonzero(np.diff(cuts))
        ]
        return np.concatenate([self.parts[0][:0], *picked]), places.reshape(rows.shape)


@dataclass(frozen=True)
class _Stored:
    path: Path
    kind: str  # as its format spells it
    shape: list[int]
    offset: int


def width_of(table: Array) -> int:
    """The values in a row, which for IQ4_NL are more than its bytes."""
    columns: int = table.shape[1]
    quantised = _tensors.type_name(table) == "uint8"
    return columns // QUANTISED_BYTES * QUANTISED_VALUES if quantised else columns


def _list_safetensors(path: Path) -> dict[str, _Stored]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > _LONGEST_HEADER:
            raise ValueError("it has no header of either")
        header = json.loads(file.read(length))
    return {
        name: _Stored(path, x["dtype"], x["shape"], 8 + length + x["data_offsets"][0])
        for name, x in header.items()
        if name != "__metadata__"
    }


def _list_gguf(path: Path) -> dict[str, _Stored]:
    try:
        gguf = importlib.import_module("gguf")
    except ImportError as error:
        raise ImportError(f"Finding a tensor in {path} needs `pip install gguf`.") from error
    return {
        x.name: _Stored(path, x.tensor_type.name, x.shape[::-1].tolist(), int(x.data_offset))
        for x in gguf.GGUFReader(path).tensors
    }


def _list_tensors(path: Path) -> dict[str, _Stored]:
    if path.is_dir():
        files = sorted(x for x in path.iterdir() if x.suffix.lower() in (".safetensors", ".gguf"))
        return {name: x for file in files for name, x in _list_tensors(file).items()}
    with path.open("rb") as file:
        is_gguf = file.read(4) == b"GGUF"
    try:
        return _list_gguf(path) if is_gguf else _list_safetensors(path)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a whole safetensors or GGUF file: {error}.") from error


def _find_parts(path: Path, name: str) -> list[_Stored]:
    tensors = _list_tensors(path)
    # transformers stores "x.weight" as "x.shard_0.weight" and onward.
    shard = re.compile(r"\.shard_(\d+)(?=\.weight$)")
    found = {key: x for key, x in tensors.items() if key == name or fnmatchcase(key, name)} or {
        key: x for key, x in tensors.items() if fnmatchcase(shard.sub("", key), name)
    }
    wholes = sorted({shard.sub("", key) for key in found})
    if len(wholes) != 1:
        likely = wholes or sorted({shard.sub("", key) for key in tensors if "emb" in key})
        hint = f" Did you mean one of {', '.join(likely[:8])}?" if likely else ""
        raise ValueError(f"{len(wholes)} tensors in {path} are named {name!r}.{hint}")
    numbered = {int(m[1]) if (m := shard.search(key)) else 0: x for key, x in found.items()}
    if missing := set(range(len(numbered))) - numbered.keys():
        raise ValueError(f"{path} lacks shard {min(missing)} of {wholes[0]}.")
    parts = [numbered[index] for index in range(len(numbered))]
    for part in parts:
        if part.kind not in _KINDS or len(part.shape) != 2:
            kinds = ", ".join(_KINDS)
            raise ValueError(
                f"{wholes[0]} must be a matrix of {kinds}, not {part.kind} {part.shape}."
            )
        if (part.kind, part.shape[1]) != (parts[0].kind, parts[0].shape[1]):
            raise ValueError(f"The shards of {wholes[0]} differ in their type or width.")
    return parts


def _map_file(path: str | os.PathLike[str]) -> mmap.mmap:
    with open(path, "rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if hasattr(mmap, "MADV_RANDOM"):  # only advice, which not every system takes
        mapped.madvise(mmap.MADV_RANDOM)  # reading ahead would fetch a thousand unwanted rows
    return mapped


def _map_rows(
    path: str | os.PathLike[str],
    kind: str | None,
    width: int,
    offset: int,
    rows: int | None,
    files: dict[object, mmap.mmap],
) -> Array:
    if kind not in _KINDS.values():
        raise ValueError(f'kind must be "float32", "bfloat16" or "iq4_nl", not {kind!r}.')
    if whole("width", width) < 1 or (kind == "iq4_nl" and width % QUANTISED_VALUES):
        raise ValueError(f"width must be positive, and for iq4_nl a multiple of 32, not {width}.")
    columns = width // QUANTISED_VALUES * QUANTISED_BYTES if kind == "iq4_nl" else width
    dtype = _tensors.numpy_type("uint8" if kind == "iq4_nl" else kind)
    row_bytes, size = columns * dtype.itemsize, os.path.getsize(path)
    if not 0 <= whole("offset", offset) < size:
        raise ValueError(f"offset is {offset}, but {path} has {size} bytes.")
    held, left = divmod(size - offset, row_bytes)
    if left if rows is None else not 0 < whole("rows", rows) <= held:
        wanted = "a whole number" if rows is None else rows
        raise ValueError(
            f"{path} holds {held} rows of {row_bytes} bytes and {left} bytes more, not {wanted}."
        )
    if path not in files:  # each map keeps a file open, and a table may have 512 shards
        files[path] = _map_file(path)
    return np.ndarray((rows or held, columns), dtype, files[path], offset)


def map_table(
    path: str | os.PathLike[str],
    kind: str | None = None,
    *,
    name: str | None = None,
    width: int = 160,
    offset: int = 0,
    rows: int | None = None,
) -> Array | ShardedTable:
    """Maps a table for `gather`, without reading it.

    `name` finds it in a safetensors or GGUF file, or a folder of them, and may have wildcards.
    Otherwise it is of the `kind` "float32", "bfloat16" or "iq4_nl", starts `offset` bytes into the
    file, and has `rows` rows or else fills the rest.
    """
    if name is None:
        return _map_rows(path, kind, width, offset, rows, {})
    if (kind, offset, rows) != (None, 0, None):
        raise ValueError("A table with a name takes its kind, offset and rows from its file.")
    files: dict[object, mmap.mmap] = {}
    parts = tuple(
        _map_rows(x.path, _KINDS[x.kind], x.shape[1], x.offset, x.shape[0], files)
        for x in _find_parts(Path(path), text("name", name))
        if x.shape[0] != 0
    )
    if not parts:
        raise ValueError(f"{name!r} in {path} has no rows.")
    return parts[0] if len(parts) == 1 else ShardedTable(parts)
