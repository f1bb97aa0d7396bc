"""Many scans, spread over a Dask cluster."""

import json
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import assay
from assay import _core
from assay._arguments import whole
from assay._fields import build
from assay._warnings import Warner

# Reading is partly serial, so a few scans at once beat one scan on every core.
_CORES_FOR_A_WORKER = 4
_BYTES_FOR_A_WORKER = 8 << 30

# A worker may have many threads, and a job with no limits counts on every core and all memory.
_whole_machine = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    """What became of one scan. It has either a `summary`, as `--json` prints it, or an `error`."""

    job: ClassVar[str]  # the class in assay._jobs that runs it

    input: Path
    output: Path
    summary: dict[str, Any] | None = field(default=None, repr=False)
    error: str | None = None
    skipped: bool = False  # an earlier run had finished it
    _trusted_order: int = field(default=0, repr=False, compare=False)

    def _saved(self) -> Path:
        if self.error is not None:
            raise ValueError(f"{self.input} has no result: {self.error}")
        return self.output


_Outcome = TypeVar("_Outcome", bound=Outcome)


def run_series(
    kind: type[_Outcome],
    paths: Iterable[str | PathLike[str]],
    output: str | PathLike[str],
    client: Any,
    workers: int | None,
    options: dict[str, Any],
) -> list[_Outcome]:
    from assay import _jobs

    if isinstance(paths, str | PathLike):
        raise TypeError("paths must be several paths, such as a list.")
    if client is not None and workers is not None:
        raise ValueError("Give a client or a number of workers, but not both.")
    inputs = [Path(path).absolute() for path in paths]
    dataset = options.pop("dataset", None)
    if options["optics"] is not None:
        options["optics"] = Path(options["optics"]).absolute()
    for_jobs = dict(options)
    assay.io._take_load_options(for_jobs)
    plan = _jobs.Series(build(getattr(_jobs, kind.job), for_jobs), inputs, Path(output).absolute())
    waiting = deque(zip(inputs, plan.outputs, strict=True))
    if not waiting:
        return []

    outcomes: list[_Outcome] = []
    with open_cluster(client, workers, len(inputs)) as (connection, share):
        task = partial(_run_one, kind=kind, dataset=dataset, options=share | options)
        while waiting and plan.awaits_optics:
            (outcome,) = _spread(connection, kind, task, [waiting.popleft()])
            plan.note_finished(len(outcomes), outcome._trusted_order)
            outcomes.append(outcome)
        if plan.found_optics:
            task = partial(task, options=share | options | {"optics": plan.found_optics})
        outcomes += _spread(connection, kind, task, waiting)
    found = [(each.input, each.summary["warnings"]) for each in outcomes if each.summary]
    Warner()(f"{path}: {text}" for path, texts in found for text in texts)
    return outcomes


def _run_one(
    scan: tuple[Path, Path], *, kind: type[_Outcome], dataset: str | None, options: dict[str, Any]
) -> _Outcome:
    from assay import _jobs

    path, output = scan
    options = dict(options)
    loading = assay.io._take_load_options(options)
    loading["memory_bytes"] = options.get("memory_bytes")
    with warnings.catch_warnings(action="ignore"):  # the summary has them
        opened = assay.io.load(path, options.get("scan_shape"), dataset=dataset, **loading)
    has_share = options.get("threads") or options.get("memory_bytes")
    with opened, nullcontext() if has_share else _whole_machine:
        job = build(getattr(_jobs, kind.job), options)
        summary, skipped, order = _jobs.run_in_series(job, opened.counts._frames, output)
    return kind(path, output, json.loads(summary), skipped=skipped, _trusted_order=order)


@contextmanager
def open_cluster(
    client: Any, workers: int | None, scans: int
) -> Iterator[tuple[Any, dict[str, int]]]:
    """A client, and the options that give each of its workers a share of this machine."""
    if client is not None:
        yield client, {}
        return
    try:
        from distributed import Client, LocalCluster
    except ImportError as error:
        raise ImportError("This needs Dask: pip install distributed") from error
    cores, memory = _core.count_threads(), _core.available_memory()
    usual = max(1, min(cores // _CORES_FOR_A_WORKER, memory // _BYTES_FOR_A_WORKER))
    count = min(scans, usual if workers is None else whole("workers", workers))
    if count < 1:
        raise ValueError(f"There cannot be {workers} workers.")
    # Each job keeps to its own memory limit, so Dask need not restart it for nearing one.
    with (
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as local,
    ):
        yield local, {"threads": max(1, cores // count), "memory_bytes": memory * 4 // 5 // count}


def _spread(
    client: Any,
    kind: type[_Outcome],
    task: Callable[..., _Outcome],
    scans: Sequence[tuple[Path, Path]],
) -> list[_Outcome]:
    """Dask blames every task that a lost worker had, so each blamed scan is tried again alone."""
    from distributed import KilledWorker

    outcomes = []
    for scan, result in zip(scans, _attempt(client, task, scans), strict=True):
        if isinstance(result, KilledWorker):
            (result,) = _attempt(client, task, [scan])
        if isinstance(result, Exception):
            result = kind(*scan, error=str(result) or repr(result))
        outcomes.append(result)
    return outcomes


def _attempt(
    client: Any, task: Callable[..., _Outcome], scans: Sequence[tuple[Path, Path]]
) -> list[_Outcome | Exception]:
    """All are handed over at once, since an adaptive cluster grows with the work that it sees."""
    futures = [client.submit(partial(task, scan), key=f"scan-{uuid.uuid4().hex}") for scan in scans]
    results: list[_Outcome | Exception] = []
    try:
        for future in futures:
            try:
                results.append(future.result())
            except Exception as error:
                results.append(error)
    finally:
        if unfinished := futures[len(results) :]:
            client.cancel(unfinished)
    return results
