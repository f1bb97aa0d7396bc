"""The library's warnings, as Python's."""

import warnings
from collections.abc import Iterable


class Warner:
    """Gives each warning once, at the line that called assay."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self._given = set(given)

    def __call__(self, texts: Iterable[str]) -> None:
        for text in texts:
            if text not in self._given:
                self._given.add(text)
                warnings.warn(text, stacklevel=3)
