"""Prints ple's table for docs/performance.md, against torch.compile on the same cores."""

import argparse
import ctypes
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from assay import ple
from paired import HEADER, compare, side
from torch import Tensor

H, N, K = 4, 2560, 10
ROTATED_BYTES = 2**29
TOKENS_IN_A_TIMING = 1024


def norm(x: Tensor, gains: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * (1 + gains)


def combine_write_norm(*arguments: Tensor) -> tuple[Tensor, Tensor]:
    rows, slots, weights, shared, shared_gate, residual, logits, gains = arguments
    block = sum(weights[:, k, None] * rows[slots[:, k]] for k in range(K))
    block = block + shared_gate.sigmoid()[:, None] * shared
    written = residual + 2 * (logits / H).sigmoid()[..., None] * block[:, None]
    return written, norm(written, gains)


def step(*arguments: Tensor) -> Tensor:
    """The taps are slices, which the compiler fuses, and the weights come tap by tap to suit it."""
    residual, key, value, gains, _, taps, history = arguments
    p = (norm(key, gains[0]) * norm(residual, gains[1])).sum(-1, keepdim=True) / N**0.5
    gated = (p.sign() * p.abs().clamp_min(1e-6).sqrt()).sigmoid() * value[:, None]
    rows = torch.cat([history[0], norm(gated, gains[2])])
    y = sum(taps[j] * rows[3 * j : 3 * j + len(key)] for j in range(4))
    history[0] = rows[-9:]
    return residual + (gated + torch.nn.functional.silu(y))


def own_combine_write_norm(*arguments: Tensor) -> Any:
    return ple.combine_write_norm(*arguments, convention="one_plus")


def own_step(residual: Tensor, key: Tensor, value: Tensor, *rest: Any) -> Any:
    gains, weight, _, history = rest
    return ple.step(residual, key, value, gains, weight, history)


def moe_inputs(t: int) -> list[Any]:
    shapes = [(t, K), (t, N), (t,), (t, H, N), (t, H), (H, N)]
    return [torch.randn(t * K, N), torch.randperm(t * K).view(t, K), *map(torch.randn, shapes)]


def step_inputs(t: int) -> list[Any]:
    weight = torch.randn(H, N, 4)
    streams = [torch.randn(t, H, N), torch.randn(t, H, N), torch.randn(t, N)]
    taps = weight.permute(2, 0, 1).contiguous()
    return [*streams, tuple(torch.randn(3, H, N)), weight, taps, torch.randn(1, 9, H, N)]


def measure(options: argparse.Namespace, name: str, tokens: int, *work: Callable[..., Any]) -> None:
    theirs, ours, draw = work
    torch.compiler.reset()
    theirs = torch.compile(theirs, dynamic=False, fullgraph=True)
    first = draw(tokens)
    size = sum(x.nbytes for x in first if isinstance(x, Tensor))
    copies = [first, *(draw(tokens) for _ in range(ROTATED_BYTES // size))]

    def own_form(x: Any) -> Any:
        return ple.GateGains(*x, convention="one_plus") if isinstance(x, tuple) else x

    pairs = [(copy, [own_form(x) for x in copy]) for copy in copies]
    expected = theirs(*(x.clone() if isinstance(x, Tensor) else x for x in first))
    torch.testing.assert_close(ours(*pairs[0][1]), expected, atol=1e-2, rtol=0)
    turns, calls = itertools.cycle(pairs), max(TOKENS_IN_A_TIMING // tokens, 2)

    def repeated(kernel: Callable[..., Any], form: int) -> Callable[[], None]:
        def run() -> None:
            for _ in range(calls):
                kernel(*next(turns)[form])

        return run

    sides = side("torch.compile", repeated(theirs, 0)), side("assay", repeated(ours, 1))
    compare(options, f"{name}, T = {tokens}", *sides, calls=calls)


def keep_freed_memory() -> None:
    """Both sides allocate their results. Otherwise page faults would dominate the large ones."""
    trim_threshold, mmap_max = -1, -4  # from malloc.h
    libc = ctypes.CDLL(None)
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, 2**31 - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder for the records")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 8, 64, 512, 2048])
    options = parser.parse_args()
    keep_freed_memory()
    print(HEADER, flush=True)
    for name, *work in (
        ("Combine + write + norm", combine_write_norm, own_combine_write_norm, moe_inputs),
        ("PLE step", step, own_step, step_inputs),
    ):
        for tokens in options.tokens:
            measure(options, name, tokens, *work)


if __name__ == "__main__":
    main()
