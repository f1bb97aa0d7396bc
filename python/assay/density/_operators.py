"""The kernels as PyTorch operators, torch.ops.assay.density_*, with their gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from assay import _density, _gpu, _torch
from assay.density._outputs import OUTPUTS

Gradients = tuple[Tensor | None, ...]
Call = Callable[..., Any]  # runs the kernel that its first argument names

_COTANGENTS = "Tensor? carry, Tensor states, Tensor? grad_states, Tensor? grad_carry_out"
_ARGUMENTS = {
    "scan": "Tensor a, Tensor c, Tensor? carry, bool hermitian",
    "scan_backward": f"Tensor a, {_COTANGENTS}, bool hermitian",
    "project": "Tensor features, Tensor weight, Tensor? bias, int levels",
    "project_backward": "Tensor features, Tensor weight, Tensor grad_controls, bool[] wanted",
    "controlled_scan": "Tensor controls, Tensor? carry",
    "controlled_scan_backward": f"Tensor controls, {_COTANGENTS}",
    "controller": "Tensor controls",
    "controller_backward": "Tensor controls, Tensor grad_a, Tensor grad_c",
}
_RESULTS = {
    "scan": "(Tensor, Tensor)",
    "scan_backward": "(Tensor, Tensor, Tensor)",
    "project": "Tensor",
    "project_backward": "Tensor[]",
    "controlled_scan": "(Tensor, Tensor)",
    "controlled_scan_backward": "(Tensor, Tensor)",
    "controller": "(Tensor, Tensor)",
    "controller_backward": "Tensor",
}


def _define(kernel: str) -> Any:
    names = [argument.split()[1] for argument in _ARGUMENTS[kernel].split(",")]

    def packed(outputs: list[Tensor]) -> Any:
        if _RESULTS[kernel] == "Tensor":
            return outputs[0]
        return outputs if _RESULTS[kernel] == "Tensor[]" else tuple(outputs)

    def run(*values: Any) -> Any:
        *values_of_names, backend, threads = values
        given = dict(zip(names, values_of_names, strict=True))
        first = values[0]
        empty = partial(_gpu.empty, first) if first.is_cuda else _torch.empty
        outputs = {name: empty(*kind) for name, kind in OUTPUTS[kernel](**given).items()}
        exported = {name: _torch.export(value) for name, value in (given | outputs).items()}
        exported["openmp"] = _torch.OPENMP
        exported["gpu"] = _gpu.place(first) if first.is_cuda else None
        getattr(_density, kernel)(backend, threads or torch.get_num_threads(), exported)
        return packed(list(outputs.values()))

    def trace(*values: Any) -> Any:
        kinds = OUTPUTS[kernel](**dict(zip(names, values, strict=False))).values()
        return packed([values[0].new_empty(shape, dtype=getattr(torch, t)) for shape, t in kinds])

    schema = f"({_ARGUMENTS[kernel]}, str backend, int threads) -> {_RESULTS[kernel]}"
    operator = torch.library.custom_op(
        f"assay::density_{kernel}",
        run,
        mutates_args=(),
        device_types=("cpu", "cuda"),
        schema=schema,
    )
    operator.register_fake(trace)
    return operator


OPERATORS = {kernel: _define(kernel) for kernel in _ARGUMENTS}


def _dense(grad: Tensor | None) -> Tensor | None:
    return None if grad is None else grad.contiguous()


def _save_scan(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    a, _, carry, *ctx.options = inputs
    ctx.save_for_backward(a, carry, output[0])
    ctx.set_materialize_grads(False)


def _scan_backward(call: Call, ctx: Any, *grads: Tensor | None) -> Gradients:
    a, carry, states = ctx.saved_tensors
    grad_a, grad_c, grad_carry = call(
        "scan_backward", a, carry, states, *map(_dense, grads), *ctx.options
    )
    return grad_a, grad_c, None if carry is None else grad_carry, None, None, None


def _save_controlled_scan(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    controls, carry, *ctx.options = inputs
    ctx.save_for_backward(controls, carry, output[0])
    ctx.set_materialize_grads(False)


def _controlled_scan_backward(call: Call, ctx: Any, *grads: Tensor | None) -> Gradients:
    controls, carry, states = ctx.saved_tensors
    grad_controls, grad_carry = call(
        "controlled_scan_backward", controls, carry, states, *map(_dense, grads), *ctx.options
    )
    return grad_controls, None if carry is None else grad_carry, None, None


def _save_project(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    features, weight, _, _, *ctx.options = inputs
    ctx.save_for_backward(features, weight)


def _project_backward(call: Call, ctx: Any, grad: Tensor) -> Gradients:
    wanted = list(ctx.needs_input_grad[:3])
    grads = iter(call("project_backward", *ctx.saved_tensors, _dense(grad), wanted, *ctx.options))
    return *(next(grads) if needed else None for needed in wanted), None, None, None


def _save_controller(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    controls, *ctx.options = inputs
    ctx.save_for_backward(controls)


def _controller_backward(call: Call, ctx: Any, *grads: Tensor) -> Gradients:
    grad = call("controller_backward", *ctx.saved_tensors, *map(_dense, grads), *ctx.options)
    return grad, None, None


def _call_operator(kernel: str, *arguments: Any) -> Any:
    return OPERATORS[kernel](*arguments)


# What each kernel saves, and its gradients from that.
GRADIENTS: dict[str, tuple[Any, Callable[..., Gradients]]] = {
    "scan": (_save_scan, _scan_backward),
    "project": (_save_project, _project_backward),
    "controller": (_save_controller, _controller_backward),
    "controlled_scan": (_save_controlled_scan, _controlled_scan_backward),
}
for _kernel, (_save, _gradients) in GRADIENTS.items():
    OPERATORS[_kernel].register_autograd(partial(_gradients, _call_operator), setup_context=_save)
