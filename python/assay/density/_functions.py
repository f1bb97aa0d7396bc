"""The public functions."""

from typing import Any

import numpy as np

from assay._arguments import flag, whole
from assay._tensors import Array
from assay.density._call import call, check
from assay.density._outputs import count_controls

GATE_BIAS = (2.0, 4.0)


def scan(
    a: Array,
    c: Array,
    carry: Array | None = None,
    *,
    hermitian: bool = False,
    return_carry: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """The state after each step, from `carry` or else I/N; with `return_carry`, the last one too.

    `hermitian` uses only the Hermitian parts of `c` and `carry`, which is faster.
    """
    arrays = {"a": a, "c": c, "carry": carry}
    result = call("scan", device, threads, arrays, hermitian=flag("hermitian", hermitian))
    return result if flag("return_carry", return_carry) else result[0]


def scan_backward(
    a: Array,
    states: Array,
    grad_states: Array | None,
    carry: Array | None = None,
    *,
    grad_carry_out: Array | None = None,
    hermitian: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, ...]:
    """The gradients of a, c and carry. `states` is what `scan` returned."""
    arrays = {"a": a, **_cotangents(carry, states, grad_states, grad_carry_out)}
    return call("scan_backward", device, threads, arrays, hermitian=flag("hermitian", hermitian))


def layer(
    features: Array,
    weight: Array,
    bias: Array | None = None,
    carry: Array | None = None,
    *,
    levels: int = 3,
    fused: bool = True,
    return_carry: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Density matrices steered by `features` [B, T, F]: `project`, then `controlled_scan`.

    With `fused=False`, `controller` stores A and C for `scan`: the baseline, with the same result.
    """
    check({"features": features, "weight": weight, "bias": bias, "carry": carry})
    where: dict[str, Any] = {"device": device, "threads": threads}
    controls = project(features, weight, bias, levels=levels, **where)
    return steer(controls, carry, fused=fused, return_carry=return_carry, **where)


def steer(
    controls: Array, carry: Array | None, *, fused: bool, return_carry: bool, **where: Any
) -> Any:
    """The part of `layer` that follows `project`."""
    if flag("fused", fused):
        return controlled_scan(controls, carry, return_carry=return_carry, **where)
    a, c = controller(controls, **where)
    return scan(a, c, carry, hermitian=True, return_carry=return_carry, **where)


def layer_backward(
    features: Array,
    weight: Array,
    bias: Array | None,
    states: Array,
    grad_states: Array | None,
    carry: Array | None = None,
    *,
    grad_carry_out: Array | None = None,
    levels: int = 3,
    fused: bool = True,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, ...]:
    """The gradients of features, weight, bias and carry.

    It computes the controls again. To spare that, keep them and call the two parts yourself.
    """
    where: dict[str, Any] = {"device": device, "threads": threads}
    controls = project(features, weight, bias, levels=levels, **where)
    if flag("fused", fused):
        grad_controls, grad_carry = controlled_scan_backward(
            controls, states, grad_states, carry, grad_carry_out=grad_carry_out, **where
        )
    else:
        a, _ = controller(controls, **where)
        grad_a, grad_c, grad_carry = scan_backward(
            a, states, grad_states, carry, grad_carry_out=grad_carry_out, hermitian=True, **where
        )
        grad_controls = controller_backward(controls, grad_a, grad_c, **where)
    return *project_backward(features, weight, grad_controls, **where), grad_carry


def project(
    features: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    levels: int = 3,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """The controls [B, T, G, P], from `weight` [G P, F] and float32 `bias` [G P].

    `features` and `weight` may both be float16 or bfloat16, and the controls then are too.
    """
    arrays = {"features": features, "weight": weight, "bias": bias}
    check(arrays)
    each = count_controls(check_levels(levels))
    if weight.shape[0] % each != 0:
        raise ValueError(
            f"weight must have {each} rows for each slot of {levels} levels, "
            f"but it has {weight.shape[0]}."
        )
    return call("project", device, threads, arrays, levels=int(levels))[0]


def project_backward(
    features: Array,
    weight: Array,
    grad_controls: Array,
    *,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, ...]:
    """The gradients of features, weight and bias."""
    arrays = {"features": features, "weight": weight, "grad_controls": grad_controls}
    return call("project_backward", device, threads, arrays, wanted=[True, True, True])


def controlled_scan(
    controls: Array,
    carry: Array | None = None,
    *,
    return_carry: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """`controller` and the Hermitian `scan` in one pass that never stores A or C."""
    result = call("controlled_scan", device, threads, {"controls": controls, "carry": carry})
    return result if flag("return_carry", return_carry) else result[0]


def controlled_scan_backward(
    controls: Array,
    states: Array,
    grad_states: Array | None,
    carry: Array | None = None,
    *,
    grad_carry_out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, ...]:
    """The gradients of controls and carry."""
    arrays = {"controls": controls, **_cotangents(carry, states, grad_states, grad_carry_out)}
    return call("controlled_scan_backward", device, threads, arrays)


def controller(
    controls: Array, *, device: str = "auto", threads: int | None = None
) -> tuple[Array, ...]:
    """The steps (a, c) that `controls` stand for. They keep a density matrix one."""
    return call("controller", device, threads, {"controls": controls})


def controller_backward(
    controls: Array,
    grad_a: Array,
    grad_c: Array,
    *,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """The gradient of controls."""
    arrays = {"controls": controls, "grad_a": grad_a, "grad_c": grad_c}
    return call("controller_backward", device, threads, arrays)[0]


def initial_parameters(
    features: int, slots: int, levels: int = 3, seed: int | np.random.Generator | None = None
) -> tuple[Array, Array]:
    """A weight and a bias to start training from, as NumPy arrays."""
    check_sizes(features, slots, levels)
    random = np.random.default_rng(seed)
    each = count_controls(levels)
    weight = random.normal(0, features**-0.5, (slots * each, features)).astype(np.float32)
    bias = np.zeros(slots * each, np.float32)
    bias[::each] = random.uniform(*GATE_BIAS, slots)
    return weight, bias


def check_levels(levels: int) -> int:
    if whole("levels", levels) not in (2, 3, 4):
        raise ValueError(f"levels must be 2, 3 or 4, not {levels}.")
    return int(levels)


def check_sizes(features: int, slots: int, levels: int) -> None:
    check_levels(levels)
    for name, size in (("features", features), ("slots", slots)):
        if whole(name, size) < 1:
            raise ValueError(f"{name} must be at least 1, not {size}.")


def _cotangents(
    carry: Array | None, states: Array, grad_states: Array | None, grad_carry_out: Array | None
) -> dict[str, Array]:
    return {
        "carry": carry,
        "states": states,
        "grad_states": grad_states,
        "grad_carry_out": grad_carry_out,
    }
