"""Many scans, spread over a Dask cluster."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from assay import _series
from assay.ptycho._engine import listed
from assay.ptycho._results import Result, load_result


class Outcome(_series.Outcome):
    """What became of one scan: a `summary`, as `assay ptycho --json` prints it, or an `error`."""

    job = "PtychoJob"

    def load(self) -> Result:
        return load_result(self._saved())


def series(
    paths: Iterable[str | PathLike[str]],
    output: str | PathLike[str] = "ptycho-results",
    *,
    client: Any = None,
    workers: int | None = None,
    optics: str | PathLike[str] | None = None,
    **options: Any,
) -> list[Outcome]:
    """Reconstructs each scan into the folder `output`, as `assay.ssb.series` does.

    `options` are those of `Ptychography` and its `reconstruct`, and `refit` and those of
    `SSB.find_aberrations` for the first fit. A rerun continues the scans that are unfinished.
    """
    given = listed(options) | {"optics": optics}
    return _series.run_series(Outcome, paths, output, client, workers, given)
