"""The scan as well as PyTorch and JAX can run it. Each backward pass starts from saved values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import density_peers
import jax
import jax.numpy as jnp
import torch

Passes = dict[str, Callable[[], Any]]
UNROLLED = 8


def product(x: Any, y: Any) -> Any:
    """Broadcast and summed, which compilers fuse and which beats tiny batched matrix products."""
    return sum(x[..., :, i, None] * y[..., None, i, :] for i in range(x.shape[-1]))


def step_in_pairs(a: Any, c: Any, state: Any, stack: Any) -> Any:
    re, im = a[..., 0], a[..., 1]
    half_re = product(re, state[..., 0]) - product(im, state[..., 1])
    half_im = product(re, state[..., 1]) + product(im, state[..., 0])
    parts = (
        product(half_re, re.mT) + product(half_im, im.mT),
        product(half_im, re.mT) - product(half_re, im.mT),
    )
    return stack(parts, -1) + c


def eager(a: torch.Tensor, c: torch.Tensor, carry: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(density_peers.scan(*map(torch.view_as_complex, (a, c, carry))))


compiled_step = torch.compile(partial(step_in_pairs, stack=torch.stack), dynamic=False)


def compiled(a: torch.Tensor, c: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
    states = []
    for step, added in zip(a.unbind(1), c.unbind(1), strict=True):
        state = compiled_step(step, added, state)
        states.append(state)
    return torch.stack(states, 1)


def in_pytorch(scan: Any, *arrays: Any) -> Passes:
    torch._functorch.config.donated_buffer = False  # the backward pass is run more than once
    *inputs, grad = map(torch.from_numpy, arrays)
    leaves = [x.detach().requires_grad_() for x in inputs]
    states = scan(*leaves)
    return {
        "forward": lambda: [scan(*inputs)],
        "backward": lambda: torch.autograd.grad(states, leaves, grad, retain_graph=True),
    }


def to_complex(pairs: Any) -> Any:
    return jax.lax.complex(pairs[..., 0], pairs[..., 1])


def to_pairs(values: Any) -> Any:
    return jnp.stack([values.real, values.imag], -1)


def evolve(a: Any, c: Any, state: Any) -> Any:
    return product(product(a, state), a.mT.conj()) + c


def looped(a: Any, c: Any, carry: Any, *, step: Any, unroll: int) -> Any:
    steps = a.swapaxes(0, 1), c.swapaxes(0, 1)
    _, states = jax.lax.scan(lambda state, x: (step(*x, state),) * 2, carry, steps, unroll=unroll)
    return states.swapaxes(0, 1)


def looped_in_complex(*pairs: Any, unroll: int) -> Any:
    return to_pairs(looped(*map(to_complex, pairs), step=evolve, unroll=unroll))


def associative(*pairs: Any) -> Any:
    a, c, carry = map(to_complex, pairs)
    c = c.at[:, 0].set(evolve(a[:, 0], c[:, 0], carry))

    def compose(early: Any, late: Any) -> Any:
        return product(late[0], early[0]), evolve(*late, early[1])

    return to_pairs(jax.lax.associative_scan(compose, (a, c), axis=1)[1])


def in_jax(scan: Any, *arrays: Any) -> Passes:
    *inputs, grad = map(jnp.asarray, arrays)
    forward = jax.jit(scan)
    pullback = jax.vjp(forward, *inputs)[1]
    backward = jax.jit(lambda pull, cotangent: pull(cotangent))
    return {
        "forward": lambda: [forward(*inputs).block_until_ready()],
        "backward": lambda: jax.block_until_ready(backward(pullback, grad)),
    }


RIVALS = {
    "eager PyTorch": partial(in_pytorch, eager),
    "torch.compile": partial(in_pytorch, compiled),
    "lax.scan": partial(in_jax, partial(looped_in_complex, unroll=1)),
    "lax.scan, unrolled": partial(in_jax, partial(looped_in_complex, unroll=UNROLLED)),
    "lax.scan, real pairs": partial(
        in_jax, partial(looped, step=partial(step_in_pairs, stack=jnp.stack), unroll=1)
    ),
    "associative_scan": partial(in_jax, associative),
}
