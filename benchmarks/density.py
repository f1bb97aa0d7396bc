"""Prints density's table for docs/performance.md, against PyTorch and JAX on the same cores."""

import argparse
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from assay import density
from density_rivals import RIVALS
from paired import HEADER, compare, side

BATCH, STEPS, SLOTS, FEATURES = 32, 128, 64, 1453
Work = Callable[[], object]


def quickest(works: dict[str, Work]) -> tuple[str, Work]:
    seconds = {name: min(timeit.repeat(work, number=1, repeat=3)) for name, work in works.items()}
    print(*(f"{name}: {s:.3g} s" for name, s in seconds.items()), sep="; ", file=sys.stderr)
    name = min(seconds, key=seconds.__getitem__)
    return name, works[name]


def primitive(options: argparse.Namespace, levels: int) -> None:
    random = np.random.default_rng(0)
    controls = random.standard_normal((BATCH, STEPS, SLOTS, density.count_controls(levels)), "f4")
    a, c = density.controller(controls)
    carry, grad = c[:, 0].copy(), random.standard_normal(a.shape, "f4")
    states = density.scan(a, c, carry)
    ours = {
        "forward": lambda: [density.scan(a, c, carry)],
        "backward": lambda: density.scan_backward(a, states, grad, carry),
    }
    rivals = {name: prepare(a, c, carry, grad) for name, prepare in RIVALS.items()}
    for way, own in ours.items():
        works = {name: passes[way] for name, passes in rivals.items()}
        for name, work in works.items():
            for theirs, expected in zip(work(), own(), strict=True):
                if np.abs(np.asarray(theirs) - expected).max() > 1e-4 * np.abs(expected).max():
                    raise SystemExit(f"{name} computes another {way} pass.")
        compare(options, f"Scan {way}, N = {levels}", side(*quickest(works)), side("assay", own))


def training_step(options: argparse.Namespace, levels: int) -> None:
    layer = density.DensityLayer(FEATURES, SLOTS, levels)
    features = torch.randn(BATCH, STEPS, FEATURES, requires_grad=True)
    grad = torch.randn(BATCH, STEPS, SLOTS, levels, levels, 2)
    x, weight = features.detach(), layer.weight.detach()
    rows = x.flatten(0, 1)
    z = density.project(x, weight, levels=levels)
    z_rows = z.view(len(rows), -1)
    outputs = [torch.empty_like(like) for like in (z_rows, rows, weight)]

    def pytorch_products() -> None:
        factors = ((rows, weight.T), (z_rows, weight), (z_rows.T, rows))
        for (left, right), out in zip(factors, outputs, strict=True):
            torch.mm(left, right, out=out)

    def own_products() -> None:
        density.project(x, weight, levels=levels)
        density.project_backward(x, weight, z)

    def step() -> None:
        torch.autograd.grad(layer(features), (features, *layer.parameters()), grad)

    for products in (side("its products", own_products), side("torch.mm", pytorch_products)):
        compare(options, f"Training step, N = {levels}", products, side("assay", step))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder for the records")
    parser.add_argument("--pairs", type=int, default=20)
    options = parser.parse_args()
    print(HEADER, flush=True)
    for work in (training_step, primitive):
        for levels in (3, 4):
            work(options, levels)


if __name__ == "__main__":
    main()
