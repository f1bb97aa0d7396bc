"""BIDS's names, sidecars and tables."""

import csv
import io
import json
import math
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

_UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    csv.Error,
    zlib.error,
    ImageFileError,
    HeaderDataError,
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong."""
    try:
        yield
    except _UNREADABLE as error:
        raise ValueError(f"{path}: {error}") from error


def entities_of(path: Path) -> dict[str, str]:
    """Runs are numbers, so run-1 is run-01."""
    pairs = (part.split("-", 1) for part in path.name.split(".")[0].split("_") if "-" in part)
    return {key: str(int(x)) if key == "run" and x.isdecimal() else x for key, x in pairs}


def inherited(root: Path, entities: Mapping[str, str], ending: str, *free: str) -> list[Path]:
    """The files that apply to a run, the most general first. Entities in `free` may be any."""
    folders = [root, root / f"sub-{entities['sub']}"]
    if "ses" in entities:
        folders.append(folders[-1] / f"ses-{entities['ses']}")
    folders.append(folders[-1] / "func")
    return [
        path
        for folder in folders
        for path in sorted(folder.glob(f"*{ending}"), key=lambda own: len(entities_of(own)))
        if not path.name.startswith(".")
        and all(key in free or entities.get(key) == x for key, x in entities_of(path).items())
    ]


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        found = json.loads(path.read_bytes())
        if not isinstance(found, dict):
            raise ValueError("it must hold a JSON object.")
        return found


def sidecar(root: Path, entities: Mapping[str, str], suffix: str) -> dict[str, Any]:
    paths = inherited(root, entities, f"{suffix}.json")
    return {key: value for path in paths for key, value in read_json(path).items()}


def number_in(fields: Mapping[str, Any], key: str, default: float | None = None) -> float:
    value = fields.get(key, default)
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"its sidecar needs a number for {key}.")
    return float(value)


def read_table(path: Path, column: str = "") -> pd.DataFrame:
    """As text, with its columns' names in lower case. Its header is the first row with `column`."""
    lines = path.read_text("utf-8-sig").split("\n")
    has_column = re.compile(rf'(^|[\t,;])[" ]*{column}[" ]*($|[\t,;])', re.IGNORECASE).search
    filled = [i for i, line in enumerate(lines) if line.strip("\t,; ")] or [0]
    first = next((i for i in filled if column and has_column(lines[i])), filled[0])
    separator = max("\t,;", key=lines[first].count)
    text = io.StringIO("\n".join(lines[first:]))
    table = pd.read_csv(text, sep=separator, dtype=str, keep_default_na=False, index_col=False)
    if separator == ";":  # as spreadsheets save where the decimal mark is a comma
        table = table.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
    return table.rename(columns=lambda name: "_".join(name.lower().split())).fillna("")


def numbers(column: "pd.Series[Any]") -> NDArray[np.float64]:
    """With NaN where a cell is empty or n/a."""
    values = np.array(pd.to_numeric(column, errors="coerce"), float)
    odd = column[~np.isfinite(values)].dropna().astype(str).str.strip()
    odd = odd[~odd.str.lower().isin(["", "n/a", "na", "nan"])]
    if len(odd):
        raise ValueError(f"its column {column.name} has {odd.iloc[0]!r}, which is not a number.")
    return values
