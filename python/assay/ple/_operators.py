"""The kernels as the stand-ins call them: in any floating type, and opaque to torch.compile."""

import functools
import itertools
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from assay import ple
from assay._tensors import Array
from assay.ple._tables import width_of

Function = TypeVar("Function", bound=Callable[..., Any])

# With more rows than these, arithmetic binds a product, and PyTorch's packing of the matrix pays.
_MOST_ROWS = {torch.float32: 64, torch.float16: 64, torch.bfloat16: 16}
_STORED = (torch.float32, torch.bfloat16)


class MappedTable:
    """An operator takes no arrays of NumPy's, so it names a table by this number."""

    known: ClassVar[weakref.WeakValueDictionary[int, "MappedTable"]] = weakref.WeakValueDictionary()

    def __init__(self, array: Array) -> None:
        self.array, self.number = array, id(self)
        self.known[self.number] = self

    def __deepcopy__(self, _: object) -> "MappedTable":
        return self

    def __reduce__(self) -> str:
        raise TypeError("A model with a mapped table cannot be pickled. Save its state_dict.")


def _operator(trace: Callable[..., Any]) -> Callable[[Function], Function]:
    """`trace` gives empty results. PyTorch's dispatch is slow, so only its compiler goes by it."""

    def define(function: Function) -> Any:
        name = f"assay::ple_{function.__name__}"
        operator = torch.library.custom_op(name, function, mutates_args=())
        operator.register_fake(trace)

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            return (operator if torch.compiler.is_compiling() else function)(*arguments)

        return call

    return define


def _like(x: Tensor, *_: object) -> Tensor:
    return x.new_empty(x.shape)


def _two_like(x: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return _like(x), _like(x)


def _stored(x: Tensor) -> Tensor:
    return (x if x.dtype in _STORED else x.float()).contiguous()


def _as(like: Tensor, x: Tensor) -> Tensor:
    return x.to(like.dtype).contiguous()


def _on(x: Tensor) -> str:
    return "cuda" if x.is_cuda else "auto"


def _streams(x: Tensor, gains: Tensor) -> Tensor:
    return _stored(x).view(-1, *gains.shape)


def _back(like: Tensor, x: Tensor) -> Tensor:
    return x.to(like.dtype).view(like.shape)


def _starts(batch: int, length: int, device: torch.device) -> Tensor:
    return torch.arange(batch + 1, device=device) * length


@_operator(lambda x, weight: x.new_empty(*x.shape[:-1], len(weight)))
def linear(x: Tensor, weight: Tensor) -> Tensor:
    rows = x.reshape(-1, x.shape[-1])
    if len(rows) > _MOST_ROWS[weight.dtype]:
        return functional.linear(x, weight)
    result: Tensor = ple.linear(rows.float().contiguous(), weight[None])
    return result.to(x.dtype).view(*x.shape[:-1], len(weight))


@_operator(lambda rows, weights, _: rows.new_empty(len(rows), weights.shape[1]))
def linear_by_expert(rows: Tensor, weights: Tensor, experts: Tensor) -> Tensor:
    """`experts` rises. A row whose expert is past the last gets zeros."""
    result = rows.new_empty(len(rows), weights.shape[1])

    def multiply_few(first: int, end: int) -> None:
        if end > first:
            result[first:end] = ple.linear(rows[first:end].float(), weights, experts[first:end])

    first = end = 0
    for expert, own in itertools.groupby(experts.tolist()):
        count = len(list(own))
        if expert >= len(weights):
            result[end:] = 0
            break
        if count > _MOST_ROWS[weights.dtype]:
            multiply_few(first, end)
            first = end + count
            result[end:first] = functional.linear(
                rows[end:first].to(weights.dtype), weights[expert]
            )
        end += count
    multiply_few(first, end)
    return result


@_operator(_like)
def norm(x: Tensor, gains: Tensor, epsilon: float) -> Tensor:
    options: Any = {"convention": "one_plus", "epsilon": epsilon, "device": _on(x)}
    return _back(x, ple.grouped_norm(_streams(x, gains), _stored(gains), **options))


@_operator(lambda normed, _, width: normed.new_empty(*normed.shape[:-1], width))
def mix(normed: Tensor, logits: Tensor, width: int) -> Tensor:
    streams = _stored(normed).view(-1, normed.shape[-1] // width, width)
    mixed: Tensor = ple.mix(_as(streams, logits).view_as(streams), streams, device=_on(normed))
    return mixed.to(normed.dtype).view(*normed.shape[:-1], width)


def _experts(like: Tensor, experts: list[Tensor]) -> tuple[Tensor, ...]:
    rows, slots, weights, shared, shared_gate = experts
    return _as(like, rows), slots, _stored(weights), _as(like, shared), _stored(shared_gate)


@_operator(lambda experts: _like(experts[3]))
def combine(experts: list[Tensor]) -> Tensor:
    """Here and below, `experts` holds the first five arguments of `moe_combine`."""
    shared = experts[3]
    return _back(shared, ple.moe_combine(*_experts(_stored(shared), experts), device=_on(shared)))


@_operator(_like)
def write(x: Tensor, logits: Tensor, block: Tensor) -> Tensor:
    streams = _stored(x).view(-1, logits.shape[-1], block.shape[-1])
    given = _as(streams, block).flatten(0, -2), _stored(logits).flatten(0, -2)
    return _back(x, ple.write(streams, *given, device=_on(x)))


@_operator(_two_like)
def write_norm(
    x: Tensor, logits: Tensor, block: Tensor, gains: Tensor, epsilon: float
) -> tuple[Tensor, Tensor]:
    streams = _streams(x, gains)
    given = _as(streams, block).flatten(0, -2), _stored(logits).flatten(0, -2), _stored(gains)
    written, normed = ple.write_norm(
        streams, *given, convention="one_plus", epsilon=epsilon, device=_on(x)
    )
    return _back(x, written), _back(x, normed)


@_operator(_two_like)
def combine_write_norm(
    x: Tensor, logits: Tensor, experts: list[Tensor], gains: Tensor, epsilon: float
) -> tuple[Tensor, Tensor]:
    streams = _streams(x, gains)
    given = *_experts(streams, experts), streams, _stored(logits).flatten(0, -2), _stored(gains)
    written, normed = ple.combine_write_norm(
        *given, convention="one_plus", epsilon=epsilon, device=_on(x)
    )
    return _back(x, written), _back(x, normed)


@_operator(lambda ids, _, constants, *__: ids.new_empty(ids.numel(), len(constants[1])))
def ngram_rows(
    ids: Tensor, context: Tensor | None, constants: list[Tensor], vocabulary: int, eos: int
) -> Tensor:
    multipliers, moduli, offsets = constants
    rows: Tensor = ple.ngram_rows(
        ids.flatten(),
        ple.NgramHash(multipliers, moduli, offsets, vocabulary, eos),
        context=context,
        starts=_starts(len(ids), ids.shape[1], ids.device),
        device=_on(ids),
    )
    return rows


def _embeddings(rows: Tensor, width: int, dtype: torch.dtype) -> Tensor:
    return rows.new_empty(len(rows), rows.shape[1] * width, dtype=dtype)


@_operator(lambda rows, table: _embeddings(rows, table.shape[1], table.dtype))
def gather(rows: Tensor, table: Tensor) -> Tensor:
    if table.dtype not in _STORED:
        return table[rows].flatten(1)
    out = _embeddings(rows, table.shape[1], table.dtype)
    ple.gather(table, rows, out=out, device=_on(table))
    return out


@_operator(lambda rows, n: _embeddings(rows, width_of(MappedTable.known[n].array), torch.float32))
def gather_mapped(rows: Tensor, number: int) -> Tensor:
    return torch.from_numpy(ple.gather(MappedTable.known[number].array, rows.numpy()))


@_operator(_two_like)
def step(
    x: Tensor,
    key: Tensor,
    value: Tensor,
    gains: list[Tensor],
    epsilon: float,
    conv_weight: Tensor,
    dilation: int,
    history: Tensor | None,
    mask: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """What the PLE layer adds to `x`, and the rows for its history."""
    streams = _streams(x, gains[0])
    added, normed = ple.step(
        streams,
        _as(streams, key).view_as(streams),
        _as(streams, value).flatten(0, -2),
        ple.GateGains(*map(_stored, gains), convention="one_plus", epsilon=epsilon),
        _stored(conv_weight).view(*gains[0].shape, -1),
        None if history is None else _as(streams, history).unflatten(-1, gains[0].shape),
        starts=_starts(len(x), x.shape[1], x.device),
        mask=None if mask is None else mask.expand(x.shape[:2]).flatten() != 0,
        dilation=dilation,
        draft=True,
        add_residual=False,
        device=_on(x),
    )
    return _back(x, added), _back(x, normed)
