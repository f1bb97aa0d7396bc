"""A scan that is ready to be fitted and imaged."""

import sys
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import assay
from assay import _core, _gpu, _ssb
from assay._arguments import as_array, is_tensor
from assay._counts import Counts
from assay._fields import build, read, takes
from assay._lazy import Source, is_lazy, lazy_frames
from assay._objects import source_of
from assay._warnings import Warner
from assay.ssb._results import Calibration, Fit, Origin, Result, make_fit, make_result


class SSB:
    """A scan that has been read and cleaned, ready to be fitted and imaged.

    `data` is a path, a scan from `assay.io.load`, a NumPy or PyTorch array, or a lazy one such as
    Dask's, Zarr's or h5py's. Its axes are (scan row, scan column, detector row, detector column).
    It may also be a scan of py4DSTEM, quantem, HyperSpy or abTEM, whose calibration is then used.
    A 3D stack of frames needs `scan_shape`. A path also takes the options of `assay.io.load`.
    Values given here win over a file's own, and over what would be measured.

    `optics` is an earlier result, or its file, whose calibration stands in for what is not given;
    see `refit`.

    Later calls read `data` again if `memory_bytes` cannot hold the disk's pixels, and a patch of it
    to settle a thick specimen's rotation.
    """

    @takes(_ssb.Settings)
    def __init__(
        self,
        data: "str | PathLike[str] | assay.io.Scan | Counts | ArrayLike",
        voltage_kV: float | None = None,
        semiangle_mrad: float | None = None,
        scan_step_A: float | ArrayLike | None = None,
        *,
        scan_shape: tuple[int, int] | None = None,
        dataset: str | None = None,
        optics: "Result | assay.ptycho.Result | str | PathLike[str] | None" = None,
        **options: Any,
    ) -> None:
        """Reads and cleans the scan."""
        self._warn = Warner(getattr(getattr(data, "counts", data), "_warned", ()))
        if isinstance(data, str | PathLike):
            loading, memory = assay.io._take_load_options(options), options.get("memory_bytes")
            data = Counts(assay.io._open(data, scan_shape, dataset, loading, memory), None)
        elif dataset is not None:
            raise ValueError("A dataset can be named only when the data are given as a path.")
        # Images are given back as the kind of array that came.
        self._convert = sys.modules["torch"].from_dlpack if is_tensor(data) else np.asarray
        counts = getattr(data, "counts", data)
        if isinstance(counts, Counts):
            frames = counts._frames
            scan_shape = counts._scan_shape if scan_shape is None else scan_shape
        elif (source := source_of(data)) is not None:
            frames = lazy_frames(source)
        elif _gpu.holds(data):
            frames = lazy_frames(Source(_gpu.OnHost(data)))
        elif is_lazy(data) and not is_tensor(data):
            frames = lazy_frames(Source(data))
        else:
            frames = _core.view_array(as_array(data))
        self._inputs = frames.info.files
        options.update(voltage_kV=voltage_kV, semiangle_mrad=semiangle_mrad)
        options.update(scan_step_A=scan_step_A, scan_shape=scan_shape)
        settings = build(_ssb.Settings, options)
        if isinstance(optics, str | PathLike):
            from assay import _jobs

            self._earlier: _ssb.Result | None = _jobs.load_optics(optics)
        elif optics is None or hasattr(optics, "_as_earlier"):
            self._earlier = None if optics is None else optics._as_earlier()
        else:
            raise TypeError(f"optics must be a result or its path, not {type(optics).__name__}.")
        if self._earlier is not None:
            settings = _ssb.reuse_calibration(self._earlier, frames, settings)
        self._engine = _ssb.SSB(frames, settings)
        counts = float(self._engine.mean_pattern().sum())
        self._origin = Origin(
            self.calibration, frames.info.detector_shape, settings.values()["bin"], counts
        )
        self._warn(self._engine.warnings)

    @property
    def calibration(self) -> Calibration:
        return Calibration(**read(self._engine.calibration))

    @property
    def mean_pattern(self) -> NDArray[np.float32]:
        pattern: NDArray[np.float32] = self._convert(self._engine.mean_pattern())
        return pattern

    @takes(_ssb.SearchOptions)
    def find_aberrations(
        self, search: str = "standard", tilt: bool | None = None, **options: Any
    ) -> Fit:
        """Fits the optics with no starting values. A value given here is held fixed."""
        given = build(_ssb.SearchOptions, {"search": search, "tilt": tilt, **options})
        fit = self._fit(given)
        self._warn(fit.warnings)
        return fit

    def refit(self, what: str = "none", tilt: bool | None = None) -> Fit:
        """The earlier result's `optics`, checked against this scan, with `what` fitted again."""
        if self._earlier is None:
            raise ValueError("Only an SSB that was given optics can refit them.")
        options = _ssb.reuse_optics(self._earlier, what, build(_ssb.SearchOptions, {"tilt": tilt}))
        fit = self._fit(options)
        self._warn(fit.warnings)
        return fit

    @takes(_ssb.Imaging)
    def reconstruct(
        self, fit: Fit | None = None, upsampling_factor: int | str = "auto", **options: Any
    ) -> Result:
        """Makes the corrected phase image. The default fit is `optics`, or else a standard one."""
        imaging = build(_ssb.Imaging, {"upsampling_factor": upsampling_factor, **options})
        if fit is None:
            search = build(_ssb.SearchOptions, {})
            if self._earlier is not None:
                search = _ssb.reuse_optics(self._earlier, "none", search)
            fit = self._fit(search)
        elif not isinstance(fit, Fit):
            raise TypeError(f"The fit must be an assay.ssb.Fit, not {type(fit).__name__}.")
        record = self._engine.reconstruct(fit._for_engine(), imaging)
        result = make_result(record, self._inputs, self._convert)
        self._warn(result.warnings)
        return result

    def _fit(self, search: _ssb.SearchOptions) -> Fit:
        return make_fit(
            self._engine.settle_rivals(self._engine.find_aberrations(search)), self._origin
        )
