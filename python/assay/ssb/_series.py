"""Many scans, spread over a Dask cluster."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from assay import _series
from assay.ssb._results import Result, load_result


class Outcome(_series.Outcome):
    """What became of one scan. It has either a `summary`, as `assay ssb --json`, or an `error`."""

    job = "SsbJob"

    def load(self) -> Result:
        return load_result(self._saved())


def series(
    paths: Iterable[str | PathLike[str]],
    output: str | PathLike[str] = "ssb-results",
    *,
    client: Any = None,
    workers: int | None = None,
    optics: str | PathLike[str] | None = None,
    refit: str | None = None,
    **options: Any,
) -> list[Outcome]:
    """Reconstructs each scan into the folder `output`, and returns the outcomes in their order.

    `options` are those of `SSB`, `find_aberrations` and `reconstruct`. `refit` is "none" to keep
    the optics, "defocus" or "full". They come from the result file `optics`, or else from the first
    scan with a signal. By default given optics are kept, and without any each scan gets a full fit.

    Without a Dask `client`, `workers` processes are started here; a script then needs the usual
    `if __name__ == "__main__":`. A cluster's workers must all see the same files. A bad scan or a
    lost worker costs at most that scan, and a rerun skips the scans that are finished.
    """
    options.update(optics=optics, refit=refit)
    return _series.run_series(Outcome, paths, output, client, workers, options)
