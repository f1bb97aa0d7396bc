from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from assay._core import Frames
from assay._ssb import ImageOptions, Result, SearchOptions, Settings

def load_result(path: str | PathLike[str], /) -> Result: ...
def report_html(result: Result, /) -> str: ...
def save_result(
    path: str | PathLike[str], result: Result, inputs: Sequence[Path], /
) -> list[Path]: ...
def name_results(inputs: Sequence[Path], folder: Path, /) -> list[Path]: ...
def run_in_series(
    frames: Frames,
    output: Path,
    settings: Settings,
    search: SearchOptions,
    upsampling_factor: int | None,
    image: ImageOptions,
    optics: Result | None,
    refit: str,
    /,
) -> tuple[str, bool]: ...
