"""What multislice ptychography finds."""

import json
from collections.abc import Callable
from dataclasses import field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay import _ptycho, _ssb
from assay._fields import Record, read, record
from assay._handover import Handover, make_handover
from assay._plots import Panel, draw, from_corner, probe_panel
from assay.ssb._results import Calibration, count_warnings, framed, inputs_of


@record(_ptycho.Result, eq=False)
class Result(Record):
    """A reconstruction. `summary` is what `assay ptycho --json` prints.

    `slices` and `probe` have the slice or the mode as their first axis. `misfits` has a value for
    each pass, and `held_out` lists the frames that were not fitted. The images are PyTorch tensors
    if the scan was one.
    """

    slices: NDArray[np.float32] = field(kw_only=True, repr=False)
    probe: NDArray[np.complex64] = field(kw_only=True, repr=False)
    misfits: list[float] = field(kw_only=True, repr=False)
    held_out: list[int] = field(kw_only=True, repr=False)
    calibration: Calibration = field(kw_only=True, repr=False)
    summary: dict[str, Any] = field(kw_only=True, repr=False)
    _record: _ptycho.Result = field(kw_only=True, repr=False)
    _inputs: list[Path] = field(kw_only=True, repr=False)

    @property
    def modes(self) -> int:
        return len(self.probe)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> list[Path]:
        """Writes the reconstruction as it was made, and returns the paths of its files.

        Those are the HDF5 file, a TIFF and a PNG of the phase, and a TIFF stack of the slices. The
        report goes beside them, as .html. Without `force`, only an earlier reconstruction's files
        are replaced.
        """
        from assay import _jobs

        return _jobs.save_result(path, self._record, self._inputs, force)

    def report(self) -> str:
        """One self-contained HTML page."""
        from assay import _jobs

        return _jobs.report_html(self._record)

    def plot(self) -> Any:
        """A matplotlib figure of the phase, a depth section through its peak, and the probe."""
        phase, slices, pixel = np.asarray(self.phase), np.asarray(self.slices), self.pixel_size_A
        row = int(phase.max(axis=1).argmax())
        extent = from_corner(phase, pixel, pixel)
        top = self.first_slice_nm - self.slice_thickness_nm / 2
        section = (*extent[:2], top + len(slices) * self.slice_thickness_nm, top)
        return draw(
            [
                Panel("Phase (rad)", phase, extent),
                Panel(
                    f"Section at {row * pixel:.1f} Å (rad)",
                    slices[:, row],
                    section,
                    ("Å", "nm deep"),
                ),
                probe_panel(np.asarray(self.probe), pixel),
            ]
        )

    def to(self, tool: str) -> Handover:
        """As `assay.ssb.Fit.to`, with the probe and the positions that were reconstructed."""
        return make_handover(self._record.hand_over(tool))

    def export(
        self, path: str | PathLike[str], to: str, *, slices: bool = False, force: bool = False
    ) -> list[Path]:
        """Writes what `assay export` does, and returns the paths."""
        from assay import _jobs

        return _jobs.export_result(self._record, to, path, slices, force, self._inputs)

    def __repr__(self) -> str:
        rows, columns = self.phase.shape
        image = (
            f"{rows} x {columns} pixels of {self.pixel_size_A:.3g} Å in {len(self.slices)} slices"
        )
        specimen = f"{self.thickness_nm:.1f} nm thick, misfit {self.misfit:.3g}"
        return f"<ptycho.Result: {image}, {specimen}{count_warnings(self.warnings)}>"

    def _as_earlier(self) -> _ssb.Result:
        return self._record.as_earlier()

    def _repr_html_(self) -> str:
        return framed(self.report())


def load_result(path: str | PathLike[str]) -> Result:
    """Reads a saved reconstruction."""
    from assay import _jobs

    found = _jobs.load_reconstruction(path)
    return make_result(found, inputs_of(found.json))


def make_result(
    found: _ptycho.Result, inputs: list[Path], convert: Callable[[Any], Any] = np.asarray
) -> Result:
    values = read(found) | {"slices": np.stack(found.slices), "probe": np.stack(found.probe)}
    images = {name: convert(each) for name, each in values.items() if isinstance(each, np.ndarray)}
    return Result(
        **values | images,
        misfits=found.misfits,
        held_out=found.held_out,
        calibration=Calibration(**read(found.calibration)),
        summary=json.loads(found.json),
        _record=found,
        _inputs=inputs,
    )
