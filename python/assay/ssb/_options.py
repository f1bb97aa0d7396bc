"""Checks keyword arguments, and turns them into the engine's options."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assay import _ssb
from assay._arguments import flag, number, real, text, whole

Search = Literal["standard", "broad", "primary", "none"]
Method = Literal[
    "phase_of_mean", "mean_phase", "phase", "complex", "obf", "matched", "parallax", "icom", "wdd"
]
Device = Literal["auto", "cpu", "cuda", "reference"]
Refit = Literal["none", "defocus", "full"]


def make_settings(
    voltage_kV: float | None = None,
    semiangle_mrad: float | None = None,
    scan_step_A: float | ArrayLike | None = None,
    scan_shape: tuple[int, int] | None = None,
    detector_step_mrad: float | None = None,
    center_px: tuple[float, float] | None = None,
    clean: bool = True,
    device: Device = "auto",
    threads: int | None = None,
    memory_bytes: int | None = None,
    region: tuple[int, int, int, int] | None = None,
    mask: ArrayLike | None = None,
    taper_px: int = 0,
    vacuum_probe: ArrayLike | None = None,
    bin: int = 1,
) -> _ssb.Settings:
    is_matrix = np.ndim(np.asarray(scan_step_A, object)) > 0
    return _ssb.make_settings(
        number("voltage_kV", voltage_kV),
        number("semiangle_mrad", semiangle_mrad),
        None if is_matrix else number("scan_step_A", scan_step_A),
        scan_shape,
        number("detector_step_mrad", detector_step_mrad),
        center_px,
        flag("clean", clean),
        device,
        whole("threads", threads or 0),
        int(number("memory_bytes", memory_bytes) or 0),
        several("region", region, 4, whole),
        None if mask is None else _as_mask(mask),
        whole("taper_px", taper_px),
        _as_matrix(scan_step_A) if is_matrix else None,
        None if vacuum_probe is None else _as_probe(vacuum_probe),
        whole("bin", bin),
    )


def make_search(
    search: Search = "standard",
    tilt: bool = False,
    rotation_deg: float | None = None,
    transposed: bool | None = None,
    aberrations: Mapping[str, float] | None = None,
    trials: int = 400,
    seed: int = 17,
    defocus_range_nm: tuple[float, float] | None = None,
    other_branch: bool = False,
) -> _ssb.SearchOptions:
    if not 0 <= whole("seed", seed) < 2**63:
        raise ValueError(f"The seed cannot be {seed}.")
    return _ssb.make_search(
        search,
        number("rotation_deg", rotation_deg),
        None if transposed is None else flag("transposed", transposed),
        dict(aberrations or {}),
        flag("tilt", tilt),
        whole("trials", trials),
        int(seed),
        several("defocus_range_nm", defocus_range_nm, 2, real),
        flag("other_branch", other_branch),
    )


def make_factor(upsampling_factor: int | Literal["auto"] = "auto") -> int | None:
    if not isinstance(upsampling_factor, str):
        return whole("upsampling_factor", upsampling_factor)
    if upsampling_factor != "auto":
        raise ValueError(
            f"The upsampling factor must be 'auto' or an integer, not {upsampling_factor!r}."
        )
    return None


def make_image(
    method: Method = "phase_of_mean",
    damping: float | None = None,
    lowpass_inv_A: float | None = None,
    highpass_inv_A: float | None = None,
) -> _ssb.ImageOptions:
    return _ssb.make_image(
        text("method", method),
        number("damping", damping),
        number("lowpass_inv_A", lowpass_inv_A),
        number("highpass_inv_A", highpass_inv_A),
    )


def several(
    name: str, values: Any, count: int, each: Callable[[str, object], Any]
) -> tuple[Any, ...] | None:
    if values is None:
        return None
    if np.shape(values) != (count,):
        raise ValueError(f"{name} must be {count} numbers, not {values!r}.")
    return tuple(each(name, value) for value in values)


def _as_mask(mask: Any) -> NDArray[np.uint8]:
    values = as_array(mask)
    if values.ndim != 2 or values.dtype.kind not in "buif" or np.isnan(values).any():
        raise ValueError("The mask must be a 2D array of booleans or numbers.")
    return np.ascontiguousarray(values != 0, np.uint8)


def _as_probe(probe: Any) -> NDArray[np.float32]:
    values = as_array(probe)
    if values.ndim != 2 or values.dtype.kind not in "buif":
        raise ValueError("The vacuum probe must be a 2D array of numbers.")
    return np.ascontiguousarray(values, np.float32)


def _as_matrix(steps: Any) -> tuple[float, ...]:
    values = np.reshape([real("scan_step_A", each) for each in np.ravel(steps)], np.shape(steps))
    if values.shape == (2,) and (values > 0).all():
        values = np.diag(values)
    if values.shape != (2, 2):
        raise ValueError("scan_step_A must be a number, two positive ones, or a 2 x 2 matrix.")
    return tuple(values.ravel().tolist())


def is_tensor(data: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def as_array(data: Any) -> NDArray[Any]:
    if not is_tensor(data):
        return np.asarray(data)
    if data.device.type != "cpu":
        raise ValueError(f"The scan must be on the CPU, not on {data.device}.")
    in_numpy = data.dtype != sys.modules["torch"].bfloat16
    return np.from_dlpack(data.detach() if in_numpy else data.detach().float())
