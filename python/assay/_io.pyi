from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from assay._core import Frames, PhaseRecord

def load(path: str | PathLike[str], dataset: str, /) -> Frames: ...
def save_result(
    path: str | PathLike[str], record: PhaseRecord, inputs: Sequence[Path], /
) -> list[Path]: ...
