"""Prints the CUDA backends' table: against PyTorch, a copy of as many bytes, and the CPU."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import density_peers
import torch
from assay import density, ple
from assay.ssb import SSB
from paired import HEADER, compare, side
from torch import Tensor

import ple as rivals

Work = Callable[[], object]
CALLS = 20
WAVELENGTH_A, SEMIANGLE, STEP_A, DEFOCUS_A = 0.0196875, 0.03, 0.25, -60.0


def replayed(options: argparse.Namespace, work: Work) -> Work:
    """In a graph, so that Python's own time does not count."""
    if options.rehearse:
        return lambda: [work() for _ in range(CALLS)]
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(CALLS):
            work()
    return lambda: (graph.replay(), torch.cuda.synchronize())


def against(options: argparse.Namespace, name: str, own: Work, peers: dict[str, Work]) -> None:
    ours = side("assay", replayed(options, own))
    for peer, work in peers.items():
        compare(options, f"{name}, beside {peer}", side(peer, replayed(options, work)), ours, CALLS)


def copy_moving(size: int) -> Work:
    """`size` is the bytes read plus the bytes written."""
    return partial(Tensor.copy_, *torch.empty(2, size // 2, dtype=torch.uint8))


def scans(options: argparse.Namespace) -> None:
    shape = (2, 8, 4) if options.rehearse else (32, 128, 64)
    on = {"device": options.device}
    a, c = density.controller(torch.randn(*shape, density.count_controls(3)), **on)
    carry, grad = c[:, 0].clone(), torch.randn_like(a)
    states = density.scan(a, c, carry, **on)

    def in_pytorch(*inputs: Tensor) -> Tensor:
        return torch.view_as_real(density_peers.scan(*map(torch.view_as_complex, inputs)))

    def both_ways(scan: Callable[..., Tensor]) -> object:
        leaves = [x.detach().requires_grad_() for x in (a, c, carry)]
        return torch.autograd.grad(scan(*leaves), leaves, grad)

    own = partial(density.scan, **on)
    torch.testing.assert_close(both_ways(own), both_ways(in_pytorch), atol=1e-3, rtol=1e-3)
    peers = {"PyTorch": partial(in_pytorch, a, c, carry), "a copy": copy_moving(3 * a.nbytes)}
    against(options, "Scan forward", partial(own, a, c, carry), peers)
    backward = partial(density.scan_backward, a, states, grad, carry, **on)
    against(options, "Scan backward", backward, {"a copy": copy_moving(5 * a.nbytes)})
    peers = {"PyTorch": partial(both_ways, in_pytorch)}
    against(options, "Scan both ways", partial(both_ways, own), peers)


def fused(options: argparse.Namespace) -> None:
    for tokens in (8,) if options.rehearse else (1, 2048):
        fused_at(options, tokens)


def fused_at(options: argparse.Namespace, tokens: int) -> None:
    def measure(name: str, own: Work, theirs: Callable[..., Any], given: Any, rows: int) -> None:
        peers = {
            "torch.compile": partial(torch.compile(theirs, dynamic=False), *given),
            "a copy": copy_moving(rows * tokens * rivals.N * 4),
        }
        against(options, f"{name}, T = {tokens}", own, peers)

    on = {"device": options.device}
    given = rivals.moe_inputs(tokens)
    own = partial(ple.combine_write_norm, *given, convention="one_plus", **on)
    rows = rivals.K + 1 + 3 * rivals.H
    measure("Combine + write + norm", own, rivals.combine_write_norm, given, rows)
    *streams, gains, weight, _, history = given = rivals.step_inputs(tokens)
    gains = ple.GateGains(*gains, convention="one_plus")
    own = partial(ple.step, *streams, gains, weight, history, **on)
    measure("PLE step", own, rivals.step, given, 3 * rivals.H + 1)


def weak_scan(positions: int, radius: int) -> Tensor:
    """Counts from a random weak phase object, out of focus."""
    q = torch.fft.fftfreq(positions, STEP_A)
    q = torch.stack(torch.meshgrid(q, q, indexing="ij"), -1)
    specimen = torch.fft.fft2(0.15 * torch.randn(positions, positions))
    edge = SEMIANGLE / WAVELENGTH_A

    def probe(k: Tensor) -> Tensor:
        squared = k.square().sum(-1)
        aperture = ((edge - squared.sqrt()) * radius / edge + 0.5).clamp(0, 1)
        return aperture * torch.exp(-1j * torch.pi * WAVELENGTH_A * DEFOCUS_A * squared)

    axis = torch.arange(-radius - 4, radius + 4) * edge / radius
    counts = torch.empty(positions, positions, len(axis), len(axis), dtype=torch.uint8)
    for row, along in enumerate(axis):
        k = torch.stack([along.expand_as(axis), axis], -1)[:, None, None]
        overlap = probe(k).conj() * probe(k - q) - probe(k) * probe(k + q).conj()
        signal = probe(k).abs().square() + torch.fft.ifft2(1j * overlap * specimen).real
        counts[:, :, row] = torch.poisson(20 * signal.clamp(0)).permute(1, 2, 0)
    return counts


def whole_ssb(options: argparse.Namespace) -> None:
    counts = weak_scan(*((64, 10) if options.rehearse else (512, 53)))
    engines = [
        SSB(counts, 300, 1000 * SEMIANGLE, STEP_A, device=device)
        for device in ("cpu", options.device)
    ]
    fits = [engine.find_aberrations() for engine in engines]
    for fit in fits:
        if abs(abs(fit.aberrations["C10_nm"]) - abs(DEFOCUS_A) / 10) > 0.3:
            raise SystemExit(f"The fit is wrong: {fit}")
    for name, work in {
        "Blind SSB fit": SSB.find_aberrations,
        "Its 3x image": partial(SSB.reconstruct, fit=fits[0], upsampling_factor=3),
    }.items():
        on_cpu, on_gpu = (partial(work, engine) for engine in engines)
        compare(options, name, side("the CPU", on_cpu), side("assay", on_gpu))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {"ssb": whole_ssb, "density": scans, "ple": fused}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, required=True, help="a folder for the records")
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--rehearse", action="store_true", help="small sizes, on the CPU")
    options = parser.parse_args()
    options.device = "cpu" if options.rehearse else "cuda"
    torch.manual_seed(0)
    torch.set_default_device(options.device)
    print(HEADER, flush=True)
    parts[options.part](options)


if __name__ == "__main__":
    main()
