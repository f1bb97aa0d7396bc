"""A scan that is ready to be reconstructed."""

from functools import partial
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from assay import _ptycho, _ssb
from assay._fields import build, takes
from assay.ptycho._results import Result, load_result, make_result
from assay.ssb import SSB, Fit


def listed(options: dict[str, Any]) -> dict[str, Any]:
    """With `hold` as a list, if it was one text such as "probe,tilt"."""
    hold = options.get("hold")
    return options | {"hold": [hold]} if isinstance(hold, str) else options


class Ptychography:
    """A scan that has been read and cleaned, ready for multislice ptychography.

    The arguments are those of `assay.ssb.SSB`. `data` is read again by `reconstruct`, so it must
    stay open and unchanged.
    """

    @takes(_ssb.Settings)
    def __init__(
        self,
        data: Any,
        voltage_kV: float | None = None,
        semiangle_mrad: float | None = None,
        scan_step_A: float | ArrayLike | None = None,
        **options: Any,
    ) -> None:
        """Reads and cleans the scan."""
        self._read = partial(SSB, data, voltage_kV, semiangle_mrad, scan_step_A, **options)
        direct = self._read()
        self.calibration = direct.calibration
        self.interrupted: Result | None = None  # what Ctrl-C left of the last `reconstruct`
        self._scan = _ptycho.Scan(direct._engine)
        self._inputs, self._warn, self._convert = direct._inputs, direct._warn, direct._convert
        self._own_start: _ssb.Fit | _ssb.Result | None = direct._earlier
        self._direct = None if direct._earlier else direct._engine

    @takes(_ptycho.Options)
    def reconstruct(
        self,
        fit: Fit | None = None,
        *,
        resume: Result | str | PathLike[str] | None = None,
        **options: Any,
    ) -> Result:
        """Starts from `fit`, or else from `optics` or from a fit of its own.

        `resume` is an earlier result, or its file, that is continued to the bits of an unbroken
        run. It needs the same options, but for `passes`, `time_limit_s` and `resolution`. After
        Ctrl-C, such a result is in `interrupted`.
        """
        given = build(_ptycho.Options, listed(options))
        start = self._find_start(fit, resume)
        self._direct = None  # the run needs its memory
        run = self._scan.begin(start, given)
        try:
            run.run()
        except KeyboardInterrupt:
            self.interrupted = make_result(run.result(), self._inputs, self._convert)
            raise
        result = make_result(run.result(), self._inputs, self._convert)
        self._warn(result.warnings)
        return result

    def _find_start(
        self, fit: object, resume: object
    ) -> _ssb.Fit | _ssb.Optics | _ssb.Result | _ptycho.Result:
        if isinstance(resume, str | PathLike):
            resume = load_result(resume)
        if isinstance(resume, Result):
            return resume._record
        if resume is not None:
            raise TypeError(f"resume must be a result or its path, not {type(resume).__name__}.")
        if isinstance(fit, Fit):
            return fit._for_engine()
        if fit is not None:
            raise TypeError(f"The fit must be an assay.ssb.Fit, not {type(fit).__name__}.")
        if self._own_start is None:
            direct = self._direct or self._read()._engine
            self._own_start = direct.find_aberrations(build(_ssb.SearchOptions, {}))
        return self._own_start
