"""The kernels that look back along a sequence, and the state that they keep."""

from typing import Any

import numpy as np

from assay import _ple, _tensors
from assay._arguments import flag, whole
from assay._tensors import Array
from assay.ple._call import empty, indices, outputs, run, sequences, shape_of
from assay.ple._lookup import NgramHash, hash_or_default, update_context
from assay.ple._tokens import GateGains, gate_arguments


def step(
    residual: Array,
    key: Array,
    value: Array,
    gains: GateGains,
    conv_weight: Array,
    history: Array | None = None,
    *,
    starts: Any = None,
    state_slots: Any = None,
    accepted: Any = None,
    draft: bool = False,
    mask: Array | None = None,
    dilation: int = 3,
    shortcut: bool = False,
    add_residual: bool = True,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """The new residual: `gate`, `conv_residual` and `update_history` in one pass over memory.

    Sequence b is the tokens from `starts[b]` to `starts[b + 1]`, and keeps its history in slot
    `state_slots[b]`. With `draft` the history is left alone, and the result is (residual, normed):
    give `normed` to `update_history` once it is known how many tokens are accepted.
    """
    arrays, options = gate_arguments(residual, key, value, gains, mask, shortcut)
    (out,) = outputs((out,), 1, residual)
    if flag("draft", draft) and accepted is not None:
        raise ValueError("A draft commits nothing, so it cannot take accepted.")
    normed = empty(residual, residual.shape) if draft else None
    arrays |= {"conv_weight": conv_weight, "history": history}
    arrays |= {"residual_out": out, "normed": normed, **sequences(starts, state_slots, accepted)}
    if device == "cuda":
        arrays["workspace"] = empty(residual, (*residual.shape[:2], 2), "float32")
    options["add_residual"] = flag("add_residual", add_residual)
    run(_ple.step, arrays, device, threads, dilation=dilation, commit=not draft, **options)
    return (out, normed) if draft else out


def conv_residual(
    residual: Array | None,
    gated: Array,
    normed: Array,
    conv_weight: Array,
    history: Array | None = None,
    *,
    starts: Any = None,
    state_slots: Any = None,
    dilation: int = 3,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """residual + (gated + silu(conv(normed))), with the causal `conv_weight` [H, N, taps].

    `history` [slots, (taps - 1) x dilation, H, N] is only read. Without it every sequence is new.
    """
    if out is None:
        out = empty(gated, shape_of("gated", gated, "T, H, N"))
    arrays = {
        "residual": residual,
        "gated": gated,
        "normed": normed,
        "conv_weight": conv_weight,
        "history": history,
        "residual_out": out,
        **sequences(starts, state_slots),
    }
    run(_ple.conv_residual, arrays, device, threads, dilation=dilation)
    return out


def update_history(
    normed: Array,
    history: Array,
    *,
    starts: Any = None,
    state_slots: Any = None,
    accepted: Any = None,
    device: str = "auto",
    threads: int | None = None,
) -> None:
    """Moves each sequence's `history` past its first `accepted` tokens, or else past them all."""
    arrays = {"normed": normed, "history": history, **sequences(starts, state_slots, accepted)}
    run(_ple.update_history, arrays, device, threads)


class State:
    """The hash's `context` and the conv's `history` for `slots` sequences, all new at first.

    They are NumPy arrays, which the kernels also take beside PyTorch's tensors.
    """

    def __init__(
        self,
        slots: int = 1,
        streams: int = 4,
        width: int = 2560,
        dtype: Any = "float32",
        *,
        taps: int = 4,
        constants: NgramHash | None = None,
    ) -> None:
        for name, size in {
            "slots": slots,
            "streams": streams,
            "width": width,
            "taps": taps,
        }.items():
            if whole(name, size) < 1:
                raise ValueError(f"{name} must be at least 1, not {size}.")
        self.constants = hash_or_default(constants)
        order = len(self.constants.multipliers)  # which is the conv's dilation too
        self.context = np.empty((slots, order - 1), np.int64)
        shape = (slots, (taps - 1) * order, streams, width)
        self.history = _tensors.empty(shape, _tensors.numpy_type(dtype))
        self.reset()

    def reset(self, slots: Any = None) -> None:
        """Starts a new sequence in one slot, in several, or in all."""
        chosen: Any = slice(None) if slots is None else np.asarray(indices("slots", slots))
        if slots is not None and ((chosen < 0) | (chosen >= len(self.context))).any():
            raise ValueError(f"slots must be from 0 to {len(self.context) - 1}, not {slots}.")
        self.context[chosen] = self.constants.eos
        self.history[chosen] = 0

    def commit(
        self,
        ids: Any,
        normed: Array,
        *,
        starts: Any = None,
        state_slots: Any = None,
        accepted: Any = None,
    ) -> None:
        """Moves both parts past the accepted tokens of a draft or, on an error, neither."""
        where = {"starts": starts, "state_slots": state_slots, "accepted": accepted}
        context = self.context.copy()
        update_context(ids, context, vocabulary=self.constants.vocabulary, **where)
        if len(ids) != shape_of("normed", normed, "T, H, N")[0]:
            raise ValueError(f"ids has {len(ids)} tokens, but normed has {len(normed)}.")
        update_history(normed, self.history, **where)
        self.context[...] = context
