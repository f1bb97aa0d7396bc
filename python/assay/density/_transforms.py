"""The operators under forward mode and torch.func.

An operator's own registration covers neither, and would give tangents of zero.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from assay.density import _tangents
from assay.density._operators import GRADIENTS, OPERATORS


def apply(kernel: str, *arguments: Any) -> Any:
    if torch.compiler.is_compiling() and not torch._C._are_functorch_transforms_active():
        return OPERATORS[kernel](*arguments)
    return _apply_eagerly(kernel, *arguments)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _apply_eagerly(kernel: str, *arguments: Any) -> Any:
    # PyTorch would take a Function's tangent for a constant at the outer level.
    transforms = [level.key() for level in torch._C._functorch.get_interpreter_stack() or ()]
    if transforms.count(torch._C._functorch.TransformType.Jvp) > 1:
        raise RuntimeError("There is no second derivative in forward mode alone; use grad of jvp.")
    return _FUNCTIONS[kernel].apply(*arguments)


def _scan_of_tangents(source: Tensor, a: Tensor, d_carry: Tensor | None, *options: Any) -> Any:
    start = a.new_zeros(len(a), *a.shape[2:]) if d_carry is None else d_carry.contiguous()
    return apply("scan", a, source.contiguous(), start, *options)


def _scan(inputs: list[Any], states: Tensor, *tangents: Any) -> Any:
    a, _, carry, *options = inputs
    d_a, d_c, d_carry = tangents[:3]
    return _scan_of_tangents(
        _tangents.scan_source(a, carry, states, d_a, d_c), a, d_carry, *options
    )


def _controlled_scan(inputs: list[Any], states: Tensor, *tangents: Any) -> Any:
    controls, carry, *where = inputs
    d_controls, d_carry = tangents[:2]
    a, _ = apply("controller", controls, *where)
    d_a, d_c = (None, None) if d_controls is None else _tangents.controller(controls, d_controls)
    source = _tangents.scan_source(a, carry, states, d_a, d_c)
    return _scan_of_tangents(source, a, d_carry, True, *where)


_TANGENTS: dict[str, Callable[..., Any]] = {
    "scan": _scan,
    "controlled_scan": _controlled_scan,
    "project": lambda inputs, first, *d: _tangents.project(first, *inputs[:2], *d[:3]),
    "controller": lambda inputs, _, *d: _tangents.controller(inputs[0], d[0]),
}


def _define(kernel: str) -> Any:
    def refuse(*_: Any) -> Any:
        raise RuntimeError(
            f"There is no second derivative, which would need one of density_{kernel}."
        )

    save, gradients = GRADIENTS.get(kernel, (None, refuse))

    def forward(*arguments: Any) -> Any:
        result = OPERATORS[kernel](*arguments)
        return tuple(result) if isinstance(result, list) else result

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if save is None:
            return
        save(ctx, inputs, output)
        ctx.others = [None if isinstance(value, Tensor) else value for value in inputs]
        tensors = (value if isinstance(value, Tensor) else None for value in inputs)
        ctx.save_for_forward(output[0] if isinstance(output, tuple) else output, *tensors)

    def jvp(ctx: Any, *tangents: Any) -> Any:
        if kernel not in _TANGENTS:
            refuse()
        first, *tensors = ctx.saved_tensors
        inputs = [b if a is None else a for a, b in zip(tensors, ctx.others, strict=True)]
        return _TANGENTS[kernel](inputs, first, *tangents)

    def vmap(info: Any, axes: tuple[Any, ...], *arguments: Any) -> Any:
        def pick(i: int) -> list[Any]:
            pairs = zip(arguments, axes, strict=True)
            return [x.select(at, i).contiguous() if isinstance(at, int) else x for x, at in pairs]

        results = [apply(kernel, *pick(i)) for i in range(info.batch_size)]
        if isinstance(results[0], Tensor):
            return torch.stack(results), 0
        return tuple(map(torch.stack, zip(*results, strict=True))), 0

    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        return gradients(apply, ctx, *grads)

    methods: tuple[Any, ...] = forward, setup_context, backward, jvp, vmap
    members = {method.__name__: staticmethod(method) for method in methods}
    return type(f"density_{kernel}", (torch.autograd.Function,), members)


_FUNCTIONS = {kernel: _define(kernel) for kernel in OPERATORS}
