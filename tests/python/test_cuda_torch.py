"""Tensors on a GPU. Without one, what can be is rehearsed on the CPU."""

from functools import partial

import numpy as np
import pytest
from assay import density, ple

torch = pytest.importorskip("torch", reason="PyTorch is absent; run `make test-torch`")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="there is no GPU")


def draw(*shapes):
    random = torch.Generator().manual_seed(1)
    return [torch.randn(shape, generator=random) for shape in shapes]


def run_step(arrays, device):
    residual, key, value, gains, weight, history = arrays
    gains = ple.GateGains(*gains, convention="one_plus")
    return ple.step(residual, key, value, gains, weight, history, device=device)


def step_arrays():
    return draw((5, 4, 64), (5, 4, 64), (5, 64), (3, 4, 64), (4, 64, 4), (1, 9, 4, 64))


def test_the_layers_gradients_match_the_reference():
    def run(place, device):
        leaves = [x.to(place).requires_grad_() for x in draw((2, 40, 7), (45, 7), (45,))]
        states = density.layer(*leaves, device=device)
        return [x.cpu() for x in (states, *torch.autograd.grad(states.square().sum(), leaves))]

    torch.testing.assert_close(run(DEVICE, DEVICE), run("cpu", "reference"), atol=1e-3, rtol=1e-3)


def test_the_module_runs_where_its_weights_are():
    layer, (features,) = density.DensityLayer(7, 3), draw((2, 5, 7))
    expected = layer(features)
    states = layer.to(DEVICE)(features.to(DEVICE))
    assert states.device.type == DEVICE
    torch.testing.assert_close(states.cpu(), expected, atol=1e-5, rtol=0)


def test_lists_and_the_default_constants_go_with_the_ids():
    ids = torch.arange(100, 109)
    rows = ple.ngram_rows(ids.to(DEVICE), starts=[0, 4, 9], device=DEVICE)
    assert torch.equal(rows.cpu(), ple.ngram_rows(ids, starts=[0, 4, 9]))


def test_a_step_moves_its_history_in_place():
    expected, given = step_arrays(), [x.to(DEVICE) for x in step_arrays()]
    result = run_step(given, DEVICE).cpu()
    torch.testing.assert_close(result, run_step(expected, "reference"), atol=1e-4, rtol=0)
    torch.testing.assert_close(given[-1].cpu(), expected[-1], atol=1e-4, rtol=0)


@needs_gpu
def test_a_step_can_be_captured_and_replayed():
    eager, captured = ([x.cuda() for x in step_arrays()] for _ in range(2))
    expected = [run_step(eager, "cuda") for _ in range(2)]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run_step(captured, "cuda")
    for wanted in expected:
        graph.replay()
        assert torch.equal(result, wanted)


@needs_gpu
def test_a_kernel_waits_for_the_work_before_it_on_its_stream():
    (controls,) = draw((2, 9, 3, 15))
    given, late = controls.cuda(), torch.zeros(controls.shape, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        states = density.controlled_scan(late.copy_(given), device="cuda").cpu()
    torch.testing.assert_close(states, density.controlled_scan(controls), atol=1e-5, rtol=0)


@needs_gpu
def test_cupy_in_gives_cupy_out():
    cupy = pytest.importorskip("cupy")
    controls = draw((2, 9, 3, 15))[0].numpy()
    with cupy.cuda.Stream(non_blocking=True):
        states = density.controlled_scan(cupy.asarray(controls), device="cuda").get()
        rows = ple.ngram_rows(cupy.arange(9), device="cuda").get()
    np.testing.assert_allclose(states, density.controlled_scan(controls), atol=1e-5)
    np.testing.assert_array_equal(rows, ple.ngram_rows(np.arange(9)))


@needs_gpu
def test_tensors_in_the_wrong_place_are_refused():
    (controls,) = draw((2, 9, 3, 15))
    with pytest.raises(ValueError, match="unless the device is 'cuda'"):
        density.controlled_scan(controls.cuda())
    with pytest.raises(ValueError, match="must be in the memory of GPU"):
        density.controlled_scan(controls, device="cuda")


@pytest.mark.parametrize("cut", [1, 19, 32, 45])
def test_splitting_time_changes_no_bit(cut):
    z, cotangent = (x.to(DEVICE) for x in draw((2, 70, 5, 15), (2, 70, 5, 3, 3, 2)))
    on = {"device": DEVICE}
    whole = density.controlled_scan(z, **on)
    early, middle = density.controlled_scan(z[:, :cut], return_carry=True, **on)
    late = density.controlled_scan(z[:, cut:], middle, **on)
    assert torch.equal(torch.cat([early, late], 1), whole)
    back = partial(density.controlled_scan_backward, **on)
    grad_late, passed = back(z[:, cut:], late, cotangent[:, cut:], middle)
    grad_early, _ = back(z[:, :cut], early, cotangent[:, :cut], grad_carry_out=passed)
    assert torch.equal(torch.cat([grad_early, grad_late], 1), back(z, whole, cotangent)[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rows_give_the_same_bits_wherever_they_start(dtype):
    def run(offset):
        def place(x):
            moved = torch.empty(x.numel() + offset, dtype=dtype, device=DEVICE)[offset:]
            return moved.view(x.shape).copy_(x)

        shapes = (99, 4, 64), (99, 4, 64), (99, 64), (3, 4, 64), (4, 64, 4), (1, 9, 4, 64)
        arrays = [place(x) for x in draw(*shapes)]
        return run_step(arrays, DEVICE), arrays[-1]

    torch.testing.assert_close(run(0), run(1), atol=0, rtol=0)


@torch.no_grad()
def test_stand_ins_leave_the_table_on_the_cpu():
    scenes = pytest.importorskip("qwen_scenes", reason="it needs transformers")
    stock, ids = scenes.random_model(scenes.TINY), torch.randint(49, (2, 12))
    expected = stock(ids).logits
    ours = ple.nn.stand_in(stock).to(DEVICE)
    ours.model.layers[1].ple.ple_embedding.ngram_embedding.cpu()
    torch.testing.assert_close(ours(ids.to(DEVICE)).logits.cpu(), expected, atol=1e-3, rtol=0)
