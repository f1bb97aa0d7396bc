from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from assay._values import RawArrays

class Unavailable(Exception): ...

class Run:
    turn: int
    gated: bool
    def now(self) -> float: ...
    def add_seconds(self, stage: str, seconds: float, /) -> None: ...
    def exclude_seconds(self, seconds: float, /) -> None: ...
    def ran_on(self, backend: str, /) -> None: ...
    def fell_back(self, why: str, /) -> None: ...
    def output(self, arrays: RawArrays, /) -> None: ...

class Side:
    def __init__(
        self,
        name: str,
        work: Callable[[Run], None],
        files: Sequence[Path],
        flags: str,
        backend: str,
        /,
    ) -> None: ...

class Plan:
    def __init__(
        self,
        baseline: Side,
        candidate: Side,
        set_up: Callable[[int], RawArrays],
        gate: str,
        gates: Mapping[str, str],
        /,
    ) -> None: ...
    name: str
    sizes: list[int]
    input_files: list[Path]
    needs_output: bool
    gate_every_run: bool
    stage: str
    pairs: int
    min_effect: float
    min_sample_s: float
    timeout_s: float
    seed: int

class Record:
    @staticmethod
    def from_json(text: str, /) -> Record: ...
    def json(self) -> str: ...
    def table(self) -> str: ...
    def markdown(self) -> str: ...
    def html(self) -> str: ...
    def save(self, folder: str | PathLike[str], stem: str, /) -> list[Path]: ...
    def verify(self) -> list[str]: ...

def load(file: str | PathLike[str], /) -> Record: ...
def prepare_folder(folder: str | PathLike[str], /) -> None: ...
def copies_past_cache(bytes: int, /) -> int: ...
def freeze(plan: Plan, /) -> str: ...
def run_plan(
    plan: Plan,
    frozen: str | None,
    timed: bool,
    clock: Callable[[], float] | None,
    on_interrupt: Callable[[Record], None],
    /,
) -> Record: ...
