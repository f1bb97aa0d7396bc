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
from assay._handover import Handover, make_handover
from assay._plots import Panel, about_centre, draw, from_corner, probe_panel

_WIDEST_TRANSFORM = 1024


def _native(holder: Record, kind: type[Declared]) -> Any:
    return build(kind, {name: getattr(holder, name) for name in declarations(kind)})


@record(_ssb.Calibration)
class Calibration(Record):
    """What was given or measured before any fit."""


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a fit remembers of its scan."""

    calibration: Calibration
    detector_shape: tuple[int, int]  # before binning
    bin: int
    counts: float  # in a pattern


@record(_ssb.Fit)
class Fit(Record):
    """The probe's optics, and how far they can be trusted. `options` are those of the search.

    To reconstruct with known optics, make one: `Fit({"C10_nm": -50}, rotation_deg=12)`.
    A fit whose optics were edited counts as made this way.
    """

    options: dict[str, Any] = field(default_factory=dict, repr=False)
    # The optics that the checks were made on, so that an edited fit does not inherit them.
    _checked: object = field(default=None, repr=False, compare=False)

    _origin: Origin | None = field(default=None, repr=False, compare=False)

    def to(self, tool: str) -> Handover:
        """The optics, probe and positions for ptyrad, phaser, py4dstem, quantem or abtem."""
        origin = self._require_origin()
        calibration = _native(origin.calibration, _ssb.Calibration)
        scan = origin.detector_shape, origin.bin, origin.counts
        return make_handover(_ssb.hand_over(_native(self, _ssb.Optics), calibration, *scan, tool))

    @property
    def probe(self) -> NDArray[np.complex64]:
        """The wave at the specimen, centred and in the scan's axes. Its squares add up to one."""
        wave: NDArray[np.complex64] = self.to("abtem").probe[0]
        return wave

    @property
    def probe_pixel_size_A(self) -> float:
        return self.to("abtem").pixel_size_A[0]

    def plot(self) -> Any:
        """A matplotlib figure of the wavefront and the probe."""
        return draw(
            [self._wavefront_panel(), probe_panel(self.probe[None], self.probe_pixel_size_A)]
        )

    def __repr__(self) -> str:
        return f"<ssb.Fit: {self._in_brief()}{count_warnings(self.warnings)}>"

    def _in_brief(self) -> str:
        terms = (
            f"{name} {self.aberrations.get(f'{name}_nm', 0):.3g} nm" for name in ("C10", "C12")
        )
        axes = f"rotation {self.rotation_deg:.1f}°{', transposed' if self.transposed else ''}"
        return f"{', '.join(terms)}, {axes}, trusted order {self.trusted_order}"

    def _wavefront_panel(self) -> Panel:
        calibration = self._require_origin().calibration
        chi = _ssb.wavefront(
            _native(self, _ssb.Optics), _native(calibration, _ssb.Calibration), 256
        )
        extent = about_centre(calibration.semiangle_mrad)
        return Panel("Wavefront (rad)", chi, extent, ("mrad", "mrad"), signed=True)

    def _require_origin(self) -> Origin:
        if self._origin is None:
            raise ValueError(
                "A fit that was made by hand has no calibration, so use the `fit` of its result."
            )
        return self._origin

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

    @property
    def probe(self) -> NDArray[np.complex64]:
        """That of its `fit`, on pixels of `fit.probe_pixel_size_A`."""
        return self.fit.probe

    def to(self, tool: str) -> Handover:
        """As `Fit.to`."""
        return self.fit.to(tool)

    def export(self, path: str | PathLike[str], to: str, *, force: bool = False) -> list[Path]:
        """Writes what `assay export` does, and returns the paths."""
        from assay import _jobs

        return _jobs.export_result(self._as_earlier(), to, path, False, force, self._inputs)

    def plot(self) -> Any:
        """A matplotlib figure of the phase, its transform and the wavefront."""
        whole, phase = self._as_earlier(), np.asarray(self.phase)
        height = np.hypot(*self.calibration.scan_matrix_A[::2]) / self.upsampling_factor
        spectrum, reach = whole.transform(_WIDEST_TRANSFORM)
        down = len(spectrum) / (2 * min(len(phase), _WIDEST_TRANSFORM) * height)
        return draw(
            [
                Panel(whole.quantity, phase, from_corner(phase, height, self.pixel_size_A)),
                Panel("Transform (log)", spectrum, (-reach, reach, down, -down), ("1/Å", "1/Å")),
                self.fit._wavefront_panel(),
            ]
        )

    def __repr__(self) -> str:
        rows, columns = self.phase.shape
        image = f"{rows} x {columns} pixels of {self.pixel_size_A:.3g} Å"
        return f"<ssb.Result: {image}, {self.fit._in_brief()}{count_warnings(self.warnings)}>"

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


def count_warnings(warnings: list[str]) -> str:
    return f", {len(warnings)} warning{'s' * (len(warnings) > 1)}" if warnings else ""


def framed(page: str) -> str:
    """A frame keeps the page's style sheet from restyling a notebook."""
    text = html.escape(page)
    return f'<iframe sandbox srcdoc="{text}" style="width:100%;height:60rem;border:0"></iframe>'


def make_fit(found: _ssb.Fit, origin: Origin) -> Fit:
    fit = Fit(**read(found), options=read(found.options), _origin=origin)
    return dataclasses.replace(fit, _checked=_native(fit, _ssb.Optics).values())


def make_result(
    found: _ssb.Result,
    inputs: list[Path],
    convert: Callable[[NDArray[np.float32]], NDArray[np.float32]] = np.asarray,
) -> Result:
    values = read(found)
    images = {name: convert(each) for name, each in values.items() if isinstance(each, np.ndarray)}
    calibration, summary = Calibration(**read(found.calibration)), json.loads(found.json)
    detector, counts = (
        tuple(summary["source"]["detector_shape"]),
        float(values["mean_pattern"].sum()),
    )
    return Result(
        **values | images,
        fit=make_fit(found.fit, Origin(calibration, detector, summary["given"]["bin"], counts)),
        calibration=calibration,
        summary=summary,
        _record=found,
        _inputs=inputs,
    )
