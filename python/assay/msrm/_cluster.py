"""Independent tasks, here or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

Result = TypeVar("Result")
# A distributed.Client. That package is optional, so it is never imported.
Client: TypeAlias = Any


def run_tasks(
    client: Client | None,
    task: Callable[[Any, Any], Result],
    shared: object,
    items: Iterable[object],
) -> list[Result]:
    """Calls task(shared, item) for each item. `shared` goes to each worker only once."""
    if client is None:
        return [task(shared, item) for item in items]
    # Scattered data would be lost with their worker. A task's result is made again.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        remote = client.submit(_itself, _Opaque(shared), pure=False)
    futures = [client.submit(_call, task, remote, _Opaque(item), pure=False) for item in items]
    try:
        return [future.result() for future in futures]
    finally:
        client.cancel(futures)


class _Opaque:
    """Keeps Dask from reading nested dicts and tuples as parts of its own graph."""

    def __init__(self, value: object) -> None:
        self.value = value


def _itself(shared: _Opaque) -> _Opaque:
    return shared


def _call(task: Callable[[Any, Any], Result], shared: _Opaque, item: _Opaque) -> Result:
    return task(shared.value, item.value)
