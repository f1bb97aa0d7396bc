"""Decides whether a candidate is right, and whether it is faster.

    plan = Plan(baseline, candidate, inputs=make_inputs, sizes=[1, 512], gate="rtol=1e-6")
    print(compare(plan))

A bad plan raises `ValueError` or `TypeError`. A side that goes wrong is recorded, not raised.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from assay import _qualify
from assay._arguments import flag, real, text, whole
from assay._callables import Arguments, Work, current_run, identify
from assay._qualify import Unavailable

__all__ = [
    "Manifest",
    "Plan",
    "Record",
    "Side",
    "Unavailable",
    "check",
    "compare",
    "fell_back",
    "freeze",
    "load",
    "ran_on",
    "stage",
]

Location = str | PathLike[str]


@dataclass
class Side:
    """A callable, with more about it than can be found by looking.

    `files` are sources and binaries to freeze beside the file that defines it; a folder means all
    in it. With `backend`, every run must say that it used it, by calling `ran_on`.
    """

    run: Work
    name: str = ""
    _: KW_ONLY
    files: Sequence[Location] = ()
    flags: str = ""
    backend: str = ""


@dataclass
class Plan:
    """What is compared, and what would count as right and as faster.

    Each side is called with `inputs`: a tuple of arguments, a single one, or a function that makes
    either from the size. With no `inputs` it gets the size, or nothing if there are no sizes.

    Whatever a side returns is gated, through any tuples, lists, dicts and dataclasses, and so is
    any array among its arguments that it changes. `gates` gives the outputs that match a glob a
    gate of their own. With `gate=None` only time is compared.
    """

    baseline: Work | Side
    candidate: Work | Side
    _: KW_ONLY
    inputs: Any = None
    sizes: Sequence[int] = ()
    gate: str | None = "bitwise"
    gates: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    input_files: Sequence[Location] = ()
    gate_every_run: bool = False
    rotate: bool = True
    stage: str = "whole"
    pairs: int = 20
    min_effect: float = 0.02
    min_sample_s: float = 0.005
    timeout_s: float = 600
    seed: int = 1


@dataclass(frozen=True)
class Manifest:
    """A plan as it stood when it was frozen. Keep `json` to use it another day."""

    json: str = field(repr=False)


class Record:
    """What a comparison found. `summary` is all of it, as the JSON holds it."""

    def __init__(self, record: _qualify.Record) -> None:
        self.summary: dict[str, Any] = json.loads(record.json())
        # JSON has put right any text that was not UTF-8.
        self._record = _qualify.Record.from_json(record.json())
        self.verdict: str = self.summary["verdict"]
        self.reason: str = self.summary["reason"]
        self.ratio: float | None = self.summary["ratio"]
        interval = self.summary["interval"]
        self.interval: tuple[float, float] | None = interval and tuple(interval)
        self.cases: list[dict[str, Any]] = self.summary["cases"]
        self.warnings: list[str] = self.summary["warnings"]
        self.interrupted: bool = self.summary["interrupted"]

    def json(self) -> str:
        return self._record.json()

    def table(self) -> str:
        return self._record.table()

    def markdown(self) -> str:
        return self._record.markdown()

    def html(self) -> str:
        return self._record.html()

    def save(self, folder: Location, stem: str = "record") -> list[Path]:
        """Writes the JSON, Markdown and HTML files. An earlier record is never replaced."""
        return self._record.save(folder, stem)

    def verify(self) -> list[str]:
        """One sentence for each hashed file that has changed since."""
        return self._record.verify()

    def __str__(self) -> str:
        return self.table() + "".join(f"Warning: {warning}\n" for warning in self.warnings)

    def __repr__(self) -> str:
        return f"Record(verdict={self.verdict!r}, ratio={self.ratio}, interval={self.interval})"


def _paths(name: str, locations: Sequence[Location]) -> list[Path]:
    if isinstance(locations, str | PathLike):
        raise TypeError(f"{name} must be a list of paths, not one path.")
    return [Path(location) for location in locations]


def _side(role: str, given: Work | Side, call: Callable[..., None], gated: bool) -> _qualify.Side:
    side = given if isinstance(given, Side) else Side(given)
    if not callable(side.run):
        raise TypeError(f"The {role} must be callable, not {side.run!r}.")
    name, files = identify(side.run)
    return _qualify.Side(
        text("name", side.name) or name,
        partial(call, side.run, gated),
        files + _paths("files", side.files),
        text("flags", side.flags),
        text("backend", side.backend),
    )


def _native(plan: Plan) -> _qualify.Plan:
    if not isinstance(plan, Plan):
        raise TypeError(f"The plan must be an assay.qualify.Plan, not {type(plan).__name__}.")
    sizes = [whole("Each size", size) for size in plan.sizes]
    inputs = plan.inputs

    def make(size: int) -> tuple[Any, ...]:
        own = (size,) if sizes else ()
        made = own if inputs is None else inputs(*own) if callable(inputs) else inputs
        return made if type(made) is tuple else (made,)

    gated = plan.gate is not None
    if plan.gates and not gated:
        raise ValueError("gates needs a gate for the other outputs too, not None.")
    if whole("seed", plan.seed) < 0:
        raise ValueError(f"The seed cannot be {plan.seed}.")
    arguments = Arguments(make, flag("rotate", plan.rotate))
    native = _qualify.Plan(
        _side("baseline", plan.baseline, arguments.call, gated),
        _side("candidate", plan.candidate, arguments.call, gated),
        arguments.set_up,
        text("gate", plan.gate) if gated else "bitwise",
        {text("Each glob", glob): text("Each gate", gate) for glob, gate in plan.gates.items()},
    )
    native.name = text("name", plan.name)
    native.sizes = sizes
    native.input_files = _paths("input_files", plan.input_files)
    native.needs_output = gated
    native.gate_every_run = flag("gate_every_run", plan.gate_every_run)
    native.stage = text("stage", plan.stage)
    native.pairs = whole("pairs", plan.pairs)
    native.min_effect = real("min_effect", plan.min_effect)
    native.min_sample_s = real("min_sample_s", plan.min_sample_s)
    native.timeout_s = real("timeout_s", plan.timeout_s)
    native.seed = int(plan.seed)
    return native


def _run(
    plan: Plan,
    frozen: Manifest | None,
    timed: bool,
    clock: Callable[[], float] | None,
    folder: Location | None,
) -> Record:
    native = _native(plan)
    if frozen is not None and not isinstance(frozen, Manifest):
        raise TypeError(f"frozen must come from freeze, not be a {type(frozen).__name__}.")
    if clock is not None and not callable(clock):
        raise TypeError(f"The clock must be callable, not {clock!r}.")
    if folder is not None:
        _qualify.prepare_folder(folder)
    kept: list[Record] = []

    def keep(record: _qualify.Record) -> None:
        kept.append(Record(record))
        if folder is not None:
            kept[0].save(folder)

    try:
        keep(_qualify.run_plan(native, frozen.json if frozen else None, timed, clock, keep))
    except BaseException as error:
        if kept:
            vars(error)["record"] = kept[0]
        raise
    return kept[0]


def freeze(plan: Plan) -> Manifest:
    """Hashes the plan, its files and the machine."""
    return Manifest(_qualify.freeze(_native(plan)))


def compare(
    plan: Plan,
    frozen: Manifest | None = None,
    *,
    clock: Callable[[], float] | None = None,
    record: Location | None = None,
) -> Record:
    """Gates, calibrates, pairs and decides, and saves the record if given a folder.

    Whatever differs from `frozen` disqualifies; by default the plan is frozen now. On Ctrl-C the
    record so far is saved too, and is the `record` attribute of the `KeyboardInterrupt`.
    """
    return _run(plan, frozen, True, clock, record)


def check(plan: Plan, frozen: Manifest | None = None, *, record: Location | None = None) -> Record:
    """The gates alone. The verdict is "passed" if they hold."""
    return _run(plan, frozen, False, None, record)


def load(file: Location) -> Record:
    """Opens a saved record's JSON file."""
    return Record(_qualify.load(file))


# The rest are for a side to call. Outside a comparison they do nothing.


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Times a block apart, as a stage such as "preparation", "transfer" or "kernel"."""
    run = current_run.get()
    start = run.now() if run else 0
    yield
    if run:
        run.add_seconds(name, run.now() - start)


def ran_on(backend: str) -> None:
    if run := current_run.get():
        run.ran_on(backend)


def fell_back(why: str = "") -> None:
    """Declares a fallback, which disqualifies."""
    if run := current_run.get():
        run.fell_back(why)
