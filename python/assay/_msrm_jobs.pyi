from collections.abc import Sequence
from pathlib import Path

def fit(
    manifest: Path, output: Path, where: tuple[int, str], memory_bytes: int, force: bool, /
) -> str: ...
def predict(
    model: Path,
    manifest: Path,
    folder: Path,
    targets: Sequence[tuple[str, str]],
    source: str,
    step_s: float | None,
    threads: int,
    memory_bytes: int,
    force: bool,
    /,
) -> str: ...
