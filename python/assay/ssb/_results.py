"""What SSB finds."""

import dataclasses
import html
import json
from collections.abc import Callable
from dataclasses import field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay import _ssb
from assay._fields import Declared, Record, build, declarations, read, record


def _native(holder: Record, kind: type[Declared]) -> Any:
    return build(kind, {name: getattr(holder, name) for name in declarations(kind)})


@record(_ssb.Calibration)
class Calibration(Record):
    """What was given or measured before any fit."""


@record(_ssb.Fit)
class Fit(Record):
    """The probe's optics, and how far they can be trusted. `options` are those of the search.

    To reconstruct with known optics, make one: `Fit({"C10_nm": -50}, rotation_deg=12)`.
    A fit whose optics were edited counts as made this way.
    """

    options: dict[str, Any] = field(default_factory=dict, repr=False)
    # The optics that the checks were made on, so that an edited fit does not inherit them.
    _checked: object = field(default=None, repr=False, compare=False)

    def _for_engine(self) -> _ssb.Optics | _ssb.Fit:
        optics: _ssb.Optics = _native(self, _ssb.Optics)
        return self._whole() if optics.values() == self._checked else optics

    def _whole(self) -> _ssb.Fit:
        fit: _ssb.Fit = _native(self, _ssb.Fit)
        fit.options = build(_ssb.SearchOptions, self.options)
        return fit


@record(_ssb.Result, eq=False)
class Result(Record):
    """A phase image, with its `fit` and `calibration`. `summary` is what `assay ssb --json` prints.

    The images are PyTorch tensors if the scan was one.
    """

    fit: Fit = field(kw_only=True)
    calibration: Calibration = field(kw_only=True, repr=False)
    summary: dict[str, Any] = field(kw_only=True, repr=False)
    _record: _ssb.Result = field(kw_only=True, repr=False)
    _inputs: list[Path] = field(kw_only=True, repr=False)

    def _as_earlier(self) -> _ssb.Result:
        """With whatever has been changed or replaced since it was made."""
        calibration = _native(self.calibration, _ssb.Calibration)
        return self._record.holding(_native(self, _ssb.Result), self.fit._whole(), calibration)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> list[Path]:
        """Writes an HDF5 result with a TIFF and a PNG beside it, and returns those three paths.

        The report goes beside them too, as .html. Without `force`, only an earlier result's files
        are replaced.
        """
        from assay import _jobs

        return _jobs.save_result(path, self._as_earlier(), self._inputs, force)

    def report(self) -> str:
        """One self-contained HTML page."""
        from assay import _jobs

        return _jobs.report_html(self._as_earlier())

    def _repr_html_(self) -> str:
        return framed(self.report())


def load_result(path: str | PathLike[str]) -> Result:
    """Reads a saved result, of this or any earlier release."""
    from assay import _jobs

    found = _jobs.load_result(path)
    return make_result(found, inputs_of(found.json))


def inputs_of(summary: str) -> list[Path]:
    source = json.loads(summary)["source"]["path"]
    return [Path(source)] if source else []


def framed(page: str) -> str:
    """A frame keeps the page's style sheet from restyling a notebook."""
    text = html.escape(page)
    return f'<iframe sandbox srcdoc="{text}" style="width:100%;height:60rem;border:0"></iframe>'


def make_fit(found: _ssb.Fit) -> Fit:
    fit = Fit(**read(found), options=read(found.options))
    return dataclasses.replace(fit, _checked=_native(fit, _ssb.Optics).values())


def make_result(
    found: _ssb.Result,
    inputs: list[Path],
    convert: Callable[[NDArray[np.float32]], NDArray[np.float32]] = np.asarray,
) -> Result:
    values = read(found)
    images = {name: convert(each) for name, each in values.items() if isinstance(each, np.ndarray)}
    return Result(
        **values | images,
        fit=make_fit(found.fit),
        calibration=Calibration(**read(found.calibration)),
        summary=json.loads(found.json),
        _record=found,
        _inputs=inputs,
    )
