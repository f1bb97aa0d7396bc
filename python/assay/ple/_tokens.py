"""The kernels that treat each token alone."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from assay import _ple
from assay._arguments import flag
from assay._tensors import Array
from assay.ple._call import Arrays, Kernel, empty, indices, is_one_plus, outputs, run, shape_of

Out = Sequence[Array | None] | None


@dataclass(frozen=True, eq=False)
class GateGains:
    """The gains [H, N] of the PLE gate's three norms. `convention` is as in `grouped_norm`."""

    key: Array
    query: Array
    conv: Array
    _: KW_ONLY
    convention: str
    epsilon: float = 1e-6


def linear(
    inputs: Array,
    weights: Array,
    choices: Any = None,
    *,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """Each row of float32 `inputs` [M, K] times the transpose of one of `weights` [E, O, K].

    `choices` [M] says which, and by default it is the first. Neighbours that choose alike share one
    reading of their matrix. It is for a few dozen of those at most, and for the CPU.
    """
    if out is None:
        shape = shape_of("inputs", inputs, "M, K")[0], shape_of("weights", weights, "E, O, K")[1]
        out = empty(inputs, shape)
    arrays = {"inputs": inputs, "weights": weights, "choices": indices("choices", choices)}
    run(_ple.linear, arrays | {"outputs": out}, device, threads)
    return out


def moe_combine(
    rows: Array,
    slots: Array,
    weights: Array,
    shared: Array | None = None,
    shared_gate: Array | None = None,
    *,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """The block [T, N]: the sum of `weights` times `rows[slots]`, plus the gated shared expert.

    `rows` is [M, N], `slots` and `weights` are [T, K], and `shared_gate` holds T logits. A negative
    slot is dropped: neither its row nor its weight is read.
    """
    arrays = _experts(rows, slots, weights, shared, shared_gate)
    if out is None:
        tokens = shape_of("slots", arrays["slots"], "T, K")[0]
        out = empty(rows, (tokens, shape_of("rows", rows, "M, N")[1]))
    run(_ple.moe_combine, arrays | {"block": out}, device, threads)
    return out


def write(
    residual: Array,
    block: Array,
    logits: Array,
    *,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """`residual` [T, H, N] plus 2 sigmoid(`logits` [T, H] / H) times `block` [T, N]."""
    (out,) = outputs((out,), 1, residual)
    arrays = {"residual": residual, "block": block, "logits": logits, "residual_out": out}
    run(_ple.write, arrays, device, threads)
    return out


def grouped_norm(
    residual: Array,
    gains: Array,
    *,
    convention: str,
    epsilon: float = 1e-6,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """Each stream's RMS norm, times `gains` [H, N].

    `convention` is "direct" for gains as in GGUF files, or "one_plus" for those of transformers and
    vLLM, to which 1 must be added.
    """
    (out,) = outputs((out,), 1, residual)
    arrays = {"residual": residual, "gains": gains, "normed": out}
    one_plus = is_one_plus(convention)
    run(_ple.grouped_norm, arrays, device, threads, one_plus=one_plus, epsilon=epsilon)
    return out


def write_norm(
    residual: Array,
    block: Array,
    logits: Array,
    gains: Array,
    *,
    convention: str,
    epsilon: float = 1e-6,
    out: Out = None,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, Array]:
    """The results of `write` and then `grouped_norm`."""
    arrays = {"residual": residual, "block": block, "logits": logits, "gains": gains}
    return _write_norm(_ple.write_norm, arrays, convention, epsilon, out, device, threads)


def combine_write_norm(
    rows: Array,
    slots: Array,
    weights: Array,
    shared: Array | None,
    shared_gate: Array | None,
    residual: Array,
    logits: Array,
    gains: Array,
    *,
    convention: str,
    epsilon: float = 1e-6,
    out: Out = None,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, Array]:
    """`write_norm` of the block that `moe_combine` would give."""
    arrays = _experts(rows, slots, weights, shared, shared_gate)
    arrays |= {"residual": residual, "logits": logits, "gains": gains}
    return _write_norm(_ple.combine_write_norm, arrays, convention, epsilon, out, device, threads)


def mix(
    logits: Array,
    normed: Array,
    *,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """The mean over streams of sigmoid(`logits`) times `normed`, which are both [T, H, N]."""
    if out is None:
        tokens, _, width = shape_of("normed", normed, "T, H, N")
        out = empty(normed, (tokens, width))
    run(_ple.mix, {"logits": logits, "normed": normed, "mixed": out}, device, threads)
    return out


def gate(
    residual: Array,
    key: Array,
    value: Array,
    gains: GateGains,
    *,
    mask: Array | None = None,
    shortcut: bool = False,
    out: Out = None,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, ...]:
    """(gated, normed, gates): `value` [T, N] times each stream's gate, its norm, and the gates.

    `key` is [T, H, N]. The gates are 0 where `mask` [T] is false. `shortcut` takes one pass in
    place of three, which changes the last digits. `out` takes the first two results.
    """
    arrays, options = gate_arguments(residual, key, value, gains, mask, shortcut)
    return _gate(_ple.gate, arrays, options, out, device, threads)


def write_gate(
    residual: Array,
    block: Array,
    logits: Array,
    key: Array,
    value: Array,
    gains: GateGains,
    *,
    mask: Array | None = None,
    shortcut: bool = False,
    out: Out = None,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, ...]:
    """The results of `write` and then `gate`. `out` takes the first three."""
    arrays, options = gate_arguments(residual, key, value, gains, mask, shortcut)
    arrays |= {"block": block, "logits": logits}
    return _gate(_ple.write_gate, arrays, options, out, device, threads)


def combine_write_gate(
    rows: Array,
    slots: Array,
    weights: Array,
    shared: Array | None,
    shared_gate: Array | None,
    residual: Array,
    logits: Array,
    key: Array,
    value: Array,
    gains: GateGains,
    *,
    mask: Array | None = None,
    shortcut: bool = False,
    out: Out = None,
    device: str = "auto",
    threads: int | None = None,
) -> tuple[Array, ...]:
    """`write_gate` of the block that `moe_combine` would give."""
    arrays, options = gate_arguments(residual, key, value, gains, mask, shortcut)
    arrays |= _experts(rows, slots, weights, shared, shared_gate) | {"logits": logits}
    return _gate(_ple.combine_write_gate, arrays, options, out, device, threads)


def gate_arguments(
    residual: Array, key: Array, value: Array, gains: GateGains, mask: Array | None, shortcut: bool
) -> tuple[Arrays, dict[str, Any]]:
    if not isinstance(gains, GateGains):
        raise TypeError(f"gains must be a GateGains, not {type(gains).__name__}.")
    arrays = {
        "residual": residual,
        "key": key,
        "value": value,
        "key_gains": gains.key,
        "query_gains": gains.query,
        "conv_gains": gains.conv,
        "mask": mask,
    }
    return arrays, {
        "one_plus": is_one_plus(gains.convention),
        "epsilon": gains.epsilon,
        "shortcut": flag("shortcut", shortcut),
    }


def _experts(
    rows: Array, slots: Array, weights: Array, shared: Array | None, shared_gate: Array | None
) -> Arrays:
    if shared_gate is not None and getattr(shared_gate, "shape", ())[1:] == (1,):
        shared_gate = shared_gate[:, 0]  # as a linear layer gives it
    return {
        "rows": rows,
        "slots": indices("slots", slots),
        "weights": weights,
        "shared": shared,
        "shared_gate": shared_gate,
    }


def _write_norm(
    kernel: Kernel,
    arrays: Arrays,
    convention: str,
    epsilon: float,
    out: Out,
    device: str,
    threads: int | None,
) -> tuple[Array, Array]:
    arrays["residual_out"], arrays["normed"] = outputs(out, 2, arrays["residual"])
    run(kernel, arrays, device, threads, one_plus=is_one_plus(convention), epsilon=epsilon)
    return arrays["residual_out"], arrays["normed"]


def _gate(
    kernel: Kernel,
    arrays: Arrays,
    options: dict[str, Any],
    out: Out,
    device: str,
    threads: int | None,
) -> tuple[Array, ...]:
    residual = arrays["residual"]
    names = ("residual_out", "gated", "normed") if "logits" in arrays else ("gated", "normed")
    results = dict(zip(names, outputs(out, len(names), residual), strict=True))
    results["gates"] = empty(residual, residual.shape[:2], "float32")
    run(kernel, arrays | results, device, threads, **options)
    return tuple(results.values())
