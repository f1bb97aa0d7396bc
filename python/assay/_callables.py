"""Python callables as the sides of a plan."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from assay import _qualify, _values

Work = Callable[..., object]

current_run: ContextVar[_qualify.Run | None] = ContextVar("current_run", default=None)


def identify(work: Work) -> tuple[str, list[Path]]:
    """A callable's name, and the source file or extension that defines it."""
    while isinstance(work, functools.partial):
        work = work.func
    defined = inspect.unwrap(work) if inspect.isroutine(work) else type(work)
    name = getattr(work, "__qualname__", getattr(work, "__name__", type(work).__qualname__))
    code = getattr(defined, "__code__", None)
    if name.endswith("<lambda>") and code:
        name += f" at line {code.co_firstlineno}"
    file = code.co_filename if code else getattr(inspect.getmodule(defined), "__file__", None)
    return name, [Path(file)] if file and Path(file).is_file() else []


class Arguments:
    """One size's arguments, and copies of them that together pass the cache."""

    def __init__(self, make: Callable[[int], tuple[Any, ...]], rotate: bool) -> None:
        self._make = make
        self._rotate = rotate
        self._original: tuple[Any, ...] = ()
        self._arrays: _values.RawArrays = {}
        self._copies: list[tuple[Any, ...]] = []
        self._written_to = False

    def set_up(self, size: int) -> _values.RawArrays:
        self._copies = []
        self._written_to = False
        self._original = self._make(size)
        self._arrays = _values.inputs_of(self._original)
        return self._arrays

    def _for_timing(self, run: _qualify.Run) -> tuple[Any, ...]:
        if self._copies and not self._written_to:
            return self._copies[run.turn % len(self._copies)]
        start = run.now()
        # Work done in place, such as a sort, needs its original input every time.
        size = sum(max(raw[2].size, 512) for raw in self._arrays.values())
        rotated = self._rotate and size and not self._written_to
        count = _qualify.copies_past_cache(size) if rotated else 1
        self._copies = [_values.copy_arrays(self._original) for _ in range(count)]
        run.exclude_seconds(run.now() - start)
        return self._copies[0]

    def _call_gated(self, work: Work, run: _qualify.Run) -> None:
        start = run.now()
        arguments = _values.copy_arrays(self._original)
        run.exclude_seconds(run.now() - start)
        result = work(*arguments)
        start = run.now()
        written = {
            name: raw
            for name, raw in _values.inputs_of(arguments).items()
            if not _values.same(raw, self._arrays.get(name))
        }
        self._written_to |= bool(written)
        run.output(_values.outputs_of(result))
        run.output(written)
        run.exclude_seconds(run.now() - start)

    def call(self, work: Work, gated: bool, run: _qualify.Run) -> None:
        token = current_run.set(run)
        try:
            if run.gated and gated:
                self._call_gated(work, run)
            else:
                work(*self._for_timing(run))
        finally:
            current_run.reset(token)
