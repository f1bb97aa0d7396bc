from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay._core import Frames
from assay._ssb import _Declared

class LoadOptions(_Declared): ...

def load(
    path: Path,
    dataset: str,
    scan_shape: tuple[int, int] | None,
    options: LoadOptions,
    memory_bytes: int,
    /,
) -> Frames: ...
def sum_scans(scans: list[Frames], scan_shape: tuple[int, int] | None, /) -> Frames: ...
def python_format(path: Path, /) -> str: ...
def load_table(
    path: Path,
    columns: Sequence[str] | None,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    empty_rows: str,
    /,
) -> tuple[list[str], NDArray[np.float64]]: ...
def save_archive(
    path: Path, packed: tuple[str, dict[str, NDArray[Any]]], force: bool, /
) -> None: ...
def load_archive(path: Path, /) -> tuple[str, dict[str, NDArray[Any]]]: ...
