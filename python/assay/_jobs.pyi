from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from assay import _ptycho
from assay._core import Frames
from assay._ssb import Result, _Declared

def load_result(path: str | PathLike[str], /) -> Result: ...
def load_reconstruction(path: str | PathLike[str], /) -> _ptycho.Result: ...
def load_optics(path: str | PathLike[str], /) -> Result: ...
def report_html(result: Result | _ptycho.Result, /) -> str: ...
def save_result(
    path: str | PathLike[str],
    result: Result | _ptycho.Result,
    inputs: Sequence[Path],
    force: bool,
    /,
) -> list[Path]: ...
def export_result(
    result: Result | _ptycho.Result,
    to: str,
    path: str | PathLike[str],
    slices: bool,
    force: bool,
    inputs: Sequence[Path],
    /,
) -> list[Path]: ...

class SsbJob(_Declared): ...
class PtychoJob(_Declared): ...

class Series:
    outputs: list[Path]
    awaits_optics: bool
    found_optics: Path | None
    def __init__(
        self, job: SsbJob | PtychoJob, inputs: Sequence[Path], folder: Path, /
    ) -> None: ...
    def note_finished(self, scan: int, trusted_order: int, /) -> None: ...

def run_in_series(
    job: SsbJob | PtychoJob, frames: Frames, output: Path, /
) -> tuple[str, bool, int]: ...
