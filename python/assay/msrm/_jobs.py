"""The jobs of `assay msrm`, from file to file."""

import json
import warnings
from os import PathLike
from pathlib import Path

from assay import _msrm_jobs
from assay._arguments import number, text, whole
from assay.msrm._data import Targets
from assay.msrm._donors import target_labels
from assay.msrm._wire import Tree


def _bytes(memory_bytes: float | None) -> int:
    return int(number("memory_bytes", memory_bytes) or 0)


def _outcome(printed: str) -> Tree:
    found: Tree = json.loads(printed)
    for warning in found["warnings"]:
        warnings.warn(warning, stacklevel=3)
    return found


def fit_manifest(
    manifest: str | PathLike[str],
    output: str | PathLike[str],
    *,
    device: str = "auto",
    threads: int = 0,
    memory_bytes: int | None = None,
    force: bool = False,
) -> Tree:
    """Fits the model that a manifest describes, and saves it with a report beside it.

    Returns what `assay msrm fit --json` prints. `assay.msrm.load` opens the model.
    """
    where = whole("threads", threads), text("device", device)
    return _outcome(
        _msrm_jobs.fit(Path(manifest), Path(output), where, _bytes(memory_bytes), force)
    )


def predict_manifest(
    model: str | PathLike[str],
    manifest: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    targets: Targets | None = None,
    source: str = "both",
    step_s: float | None = None,
    threads: int = 0,
    memory_bytes: int | None = None,
    force: bool = False,
) -> Tree:
    """Writes a CSV file for each target in each run of a manifest, or else for the shared path.

    Returns what `assay msrm predict --json` prints.
    """
    return _outcome(
        _msrm_jobs.predict(
            Path(model),
            Path(manifest),
            Path(folder),
            target_labels(targets),
            text("source", source),
            number("step_s", step_s),
            whole("threads", threads),
            _bytes(memory_bytes),
            force,
        )
    )
