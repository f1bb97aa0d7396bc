"""What the two estimators have in common."""

import secrets
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path

import numpy as np

from assay import _io, _msrm
from assay._arguments import text
from assay.msrm._sklearn import BaseEstimator, ConvergenceWarning, NotFittedError
from assay.msrm._wire import Name, Names, Tree, Where, pack, unpack

Seed = int | np.random.RandomState | np.random.Generator | None


def to_seed(random_state: Seed) -> int:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    if random_state is None:
        return secrets.randbits(32)
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**32:
        raise ValueError(f"The random_state must be from 0 to 2**32 - 1, not {random_state!r}.")
    return int(random_state)


def warn_unless(converged: bool, message: str) -> None:
    if not converged:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def warn_of(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        warnings.warn(sentence, stacklevel=3)


def set_aside_in(preparations: Iterable[Tree], names: Names) -> dict[Name, dict[Name, Tree]]:
    found: dict[Name, dict[Name, Tree]] = {}
    for own in preparations:
        if own["constant"] or own["unobserved"]:
            found.setdefault(names[own["participant"]], {})[names[own["modality"]]] = {
                key: own[key] for key in ("constant", "unobserved")
            }
    return found


def components_in(preparations: Iterable[Tree], names: Names) -> dict[Name, dict[Name, int]]:
    found: dict[Name, dict[Name, int]] = {}
    for own in preparations:
        if own["components"]:
            count = len(own["components"]["covariance"])
            found.setdefault(names[own["participant"]], {})[names[own["modality"]]] = count
    return found


def save_file(
    path: str | PathLike[str], kind: str, model: Tree, names: Names, extras: Tree, force: bool
) -> None:
    """`extras` is what only Python needs of a model, and its "columns"."""
    python: Tree = extras | {"literal_names": names.to_literals()}
    columns = [
        {"participant": participant, "modality": modality, "names": own}
        for (participant, modality), own in python.pop("columns").items()
    ]
    tree = {"kind": kind, "model": model, "columns": columns, "python": python}
    _io.save_archive(Path(path), pack(tree), force)


@contextmanager
def load_file(path: str | PathLike[str]) -> Iterator[tuple[str, Tree, Names, Tree]]:
    """Gives what `save_file` took. A part that proves to be missing is put down to the file."""
    try:
        text, arrays = _io.load_archive(Path(path))
        tree = unpack((_msrm.upgrade(text), arrays))
        extras = tree.get("python", {})
        extras["columns"] = {
            (own["participant"], own["modality"]): tuple(own["names"])
            for own in tree.get("columns", ())
        }
        yield (
            tree["kind"],
            tree["model"],
            Names.from_literals(extras.get("literal_names", ())),
            extras,
        )
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error!r}.") from error


class Estimator(BaseEstimator):
    _names: Names
    threads: int
    device: str

    @property
    def _where(self) -> Where:
        return self.threads, text("device", self.device)

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _require_fit(self) -> None:
        if not hasattr(self, "configuration_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
