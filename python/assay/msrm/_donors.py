"""Which streams a prediction may draw on."""

from assay import _msrm
from assay.msrm._data import Data, Nested, Targets, normalize, target_pairs
from assay.msrm._wire import Name, label

SOURCES = _msrm.SOURCES


def target_labels(targets: Targets | None) -> list[tuple[str, str]]:
    return [] if targets is None else [(label(p), label(m)) for p, m in target_pairs(targets)]


class Donors:
    """The library's rule, for names of any type."""

    def __init__(self, targets: Targets | None, source: str) -> None:
        self._native = _msrm.Donors(target_labels(targets), str(source))

    def draws_on(self, participant: Name, predicted: Name) -> bool:
        return self._native.draws_on(label(participant), label(predicted))

    def choose(self, data: Nested, predicted: Name) -> Data:
        return normalize(
            data, lambda p, _, m: self._native.admits(label(p), label(m), label(predicted))
        )


def without_targets(data: Nested, targets: Targets | None) -> Data:
    return Donors(targets, "both").choose(data, None)
