import os
import pickle
import runpy
import subprocess
import sys
from functools import partial

import pytest
from assay import density
from conftest import ROOT

torch = pytest.importorskip("torch", reason="`make test-torch` runs these among the peers")

import density_peers as peers  # noqa: E402

LEVELS = (2, 3, 4)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


def leaves(*tensors, dtype=torch.float32):
    return [x.detach().to(dtype).requires_grad_() for x in tensors]


def assert_close(actual, expected, of_largest):
    assert (actual - expected).abs().max() <= of_largest * expected.abs().max()


def check_against_autograd(ours, theirs, inputs):
    exact = leaves(*inputs, dtype=torch.float64)
    expected = torch.view_as_real(theirs(*exact))
    cotangents = torch.randn_like(expected), torch.randn_like(expected[:, -1])
    wanted = torch.autograd.grad((expected, expected[:, -1]), exact, cotangents)
    for device, dtype, error in (("reference", torch.float64, 1e-12), ("cpu", torch.float32, 5e-6)):
        given = leaves(*inputs, dtype=dtype)
        results = ours(*given, return_carry=True, device=device)
        assert_close(results[0], expected, error)
        grads = torch.autograd.grad(results, given, [g.to(dtype) for g in cotangents])
        for grad, exact_grad in zip(grads, wanted, strict=True):
            assert_close(grad, exact_grad, error)


def hermitian_part(pairs):
    matrices = torch.view_as_complex(pairs)
    return (matrices + matrices.mH) / 2


@pytest.mark.parametrize("shape", [(2, 9, 21), (2, 270, 1)])
@pytest.mark.parametrize("hermitian", [False, True])
@pytest.mark.parametrize("n", LEVELS)
def test_scan_matches_autograd_in_complex128(n, hermitian, shape):
    used = hermitian_part if hermitian else torch.view_as_complex
    a, c = torch.randn(2, *shape, n, n, 2)
    check_against_autograd(
        lambda *inputs, **options: density.scan(*inputs, hermitian=hermitian, **options),
        lambda a, c, carry: peers.scan(torch.view_as_complex(a), used(c), used(carry)),
        [0.55 / n**0.5 * a, c, torch.randn_like(c[:, 0])],
    )


@pytest.mark.parametrize("shape", [(2, 9, 21), (2, 270, 1)])
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("n", LEVELS)
def test_layer_matches_autograd_in_complex128(n, fused, shape):
    module = density.DensityLayer(11, shape[2], n)
    carry = torch.randn(shape[0], shape[2], n, n, 2) / n
    check_against_autograd(
        lambda *inputs, **options: density.layer(*inputs, levels=n, fused=fused, **options),
        lambda x, weight, bias, carry: peers.layer(x, weight, bias, hermitian_part(carry)),
        [torch.randn(*shape[:2], 11), module.weight, module.bias, carry],
    )


def test_operators_pass_pytorchs_own_checks():
    a, c, z = leaves(*torch.randn(2, 2, 3, 5, 3, 3, 2), torch.randn(2, 3, 5, 15))
    x, weight, bias = leaves(torch.randn(2, 3, 7), torch.randn(75, 7), torch.randn(75))
    (carry,) = leaves(c[:, 0].contiguous())
    density.scan(a, c)
    for kernel, arguments in [
        ("scan", (a, c, carry, False)),
        ("scan", (a, c, None, True)),
        ("controlled_scan", (z, carry)),
        ("controller", (z,)),
        ("project", (x, weight, bias, 3)),
        ("project", (x.detach(), weight, None, 3)),
    ]:
        operator = getattr(torch.ops.assay, f"density_{kernel}").default
        assert set(torch.library.opcheck(operator, (*arguments, "auto", 0)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("options", [{}, {"fused": False}, {"storage": torch.bfloat16}], ids=str)
def test_a_model_compiles_with_no_graph_break(options):
    model = torch.nn.Sequential(
        torch.nn.Linear(4, 6), density.DensityLayer(6, 5, **options), torch.nn.Flatten(2)
    )
    compiled = torch.compile(model, fullgraph=True)
    for steps in (7, 12):  # the second length compiles again, for any length
        x = torch.randn(3, steps, 4)
        eager, traced = (
            torch.autograd.grad(run(x).square().sum(), model.parameters())
            for run in (model, compiled)
        )
        for ours, theirs in zip(traced, eager, strict=True):
            assert_close(ours, theirs, 2e-2 if "storage" in options else 1e-5)


FIRST_USE_IS_COMPILED = """
import assay, torch
a = torch.rand(1, 3, 2, 2, 2, 2, requires_grad=True)
run = torch.compile(lambda a: assay.density.scan(a, a).sum(), fullgraph=True, backend="aot_eager")
run(a).backward()
print(torch.equal(a.grad, torch.autograd.grad(assay.density.scan(a, a).sum(), a)[0]))
"""
WITHOUT_TORCH = """
import sys, numpy, assay
assay.density.scan(*numpy.ones((2, 1, 1, 1, 2, 2, 2), "f4"))
print("torch" not in sys.modules)
"""


@pytest.mark.parametrize("program", [FIRST_USE_IS_COMPILED, WITHOUT_TORCH], ids=["first", "none"])
def test_in_a_fresh_process(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr


@pytest.mark.parametrize(("storage", "error"), [(torch.float16, 4e-3), (torch.bfloat16, 3.2e-2)])
def test_narrow_storage(storage, error):
    full, narrow = density.DensityLayer(40, 8), density.DensityLayer(40, 8, storage=storage)
    narrow.load_state_dict(full.state_dict())
    x = torch.randn(2, 50, 40)
    states = narrow(x)
    assert states.dtype == torch.float32
    assert 0 < (states - full(x)).abs().max() < error
    states.square().sum().backward()
    assert narrow.weight.grad.dtype == torch.float32
    assert (full.to(storage)(x) - states).abs().max() < error


def test_the_module_takes_what_other_layers_give():
    module, x = density.DensityLayer(6, 5), torch.randn(2, 6, 9)
    assert torch.equal(module(x.mT), module(x.mT.contiguous()))
    with torch.autocast("cpu"):
        assert module(torch.nn.Linear(9, 6)(x)).dtype == torch.float32
    with torch.inference_mode():
        early, carry = module(x.mT[:, :4], return_carry=True)
        assert torch.equal(torch.cat([early, module(x.mT[:, 4:], carry)], 1), module(x.mT))


def test_no_steps_pass_the_carry_and_its_gradient_through():
    (carry,) = leaves(torch.eye(3)[..., None] * torch.tensor([1, 0]).expand(2, 5, 1, 1, 2))
    module = density.DensityLayer(6, 5)
    states, last = module(torch.empty(2, 0, 6), carry, return_carry=True)
    assert states.shape == (2, 0, 5, 3, 3, 2)
    last.backward(carry.detach())
    assert torch.equal(carry.grad, carry)
    assert not module.weight.grad.any()


def test_errors_name_the_argument():
    a = torch.zeros(2, 4, 5, 3, 3, 2)
    for c, message in [
        (a.to("meta"), "c must be on the CPU or a CUDA GPU, not on meta"),
        (a.numpy(), "c must be a PyTorch tensor, as a is"),
        (a.double(), "c must be float32, not float64"),
        (a.to_sparse(), "c must be a dense tensor"),
        (a.transpose(3, 4), "c must be contiguous"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            density.scan(a, c)
    with pytest.raises(ValueError, match=r"features must have the shape \[B, T, 6\]"):
        density.DensityLayer(6, 5)(torch.zeros(2, 3, 7))


def test_a_second_derivative_is_refused():
    (z,) = leaves(torch.randn(1, 2, 1, 8))
    (grad,) = torch.autograd.grad(density.controlled_scan(z).square().sum(), z, create_graph=True)
    with pytest.raises(RuntimeError, match="density_controlled_scan_backward"):
        grad.sum().backward()


def test_the_example_learns_to_remember(tmp_path):
    command = [sys.executable, ROOT / "examples/density/recall.py", tmp_path / "loss.png"]
    environment = {**os.environ, "MPLCONFIGDIR": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    with_memory, without = (float(line.split()[-1][:-1]) for line in done.stdout.splitlines()[:2])
    assert with_memory > 95
    assert without < 25
    assert (tmp_path / "loss.png").stat().st_size > 0


def exact_and_tangents(inputs):
    return [tuple(make(x).double() for x in inputs) for make in (torch.detach, torch.randn_like)]


def check_jvp(ours, theirs, inputs):
    exact, tangents = exact_and_tangents(inputs)
    expected = torch.view_as_real(torch.func.jvp(theirs, exact, tangents)[1])
    for device, dtype, error in (("reference", torch.float64, 1e-12), ("cpu", torch.float32, 2e-5)):
        given = [tuple(x.to(dtype) for x in part) for part in (exact, tangents)]
        _, (states, carry) = torch.func.jvp(partial(ours, return_carry=True, device=device), *given)
        assert_close(states, expected, error)
        assert_close(carry, expected[:, -1], error)


@pytest.mark.parametrize("hermitian", [False, True])
def test_the_scans_tangents_match_complex128(hermitian):
    used = hermitian_part if hermitian else torch.view_as_complex
    a, c = torch.randn(2, 2, 6, 5, 3, 3, 2)
    check_jvp(
        partial(density.scan, hermitian=hermitian),
        lambda a, c, carry: peers.scan(torch.view_as_complex(a), used(c), used(carry)),
        [0.3 * a, c, torch.randn_like(c[:, 0])],
    )


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("n", LEVELS)
def test_the_layers_tangents_match_complex128(n, fused):
    module = density.DensityLayer(11, 5, n)
    check_jvp(
        partial(density.layer, levels=n, fused=fused),
        lambda x, weight, bias, carry: peers.layer(x, weight, bias, hermitian_part(carry)),
        [torch.randn(2, 6, 11), module.weight, module.bias, torch.randn(2, 5, n, n, 2) / n],
    )


def test_every_way_to_a_derivative_agrees():
    layer, x = density.DensityLayer(4, 2), torch.randn(1, 3, 4, requires_grad=True)
    tangent, forward_ad = torch.randn_like(x), torch.autograd.forward_ad

    def loss(x):
        return layer(x).square().sum()

    (expected,) = torch.autograd.grad(loss(x), x)
    x = x.detach()
    for transform in (torch.func.grad, torch.func.jacrev, torch.func.jacfwd):
        assert_close(transform(loss)(x), expected, 1e-4)
    assert_close(torch.vmap(torch.func.grad(loss))(torch.stack([2 * x, x]))[1], expected, 1e-6)
    with forward_ad.dual_level():
        slope = forward_ad.unpack_dual(loss(forward_ad.make_dual(x, tangent))).tangent
    assert_close(slope, (expected * tangent).sum(), 1e-4)
    compiled = torch.compile(
        lambda x: torch.func.jvp(loss, (x,), (tangent,))[1], backend="aot_eager"
    )
    assert_close(compiled(x), slope, 1e-4)
    for first in (torch.func.jacrev, torch.func.jacfwd):
        with pytest.raises(RuntimeError, match="second derivative"):
            torch.func.jacfwd(first(loss))(x)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("storage", [None, torch.float16])
def test_a_masked_step_changes_nothing(fused, storage):
    module = density.DensityLayer(5, 6, fused=fused, storage=storage)
    x, mask = torch.randn(1, 9, 5), torch.tensor([[0, 1, 1, 0, 0, 1, 1, 1, 0]]) > 0
    padded = x.where(mask[..., None], torch.nan).requires_grad_()
    states, carry = module(padded, mask=mask, return_carry=True)
    alone, last = module(x[mask][None], return_carry=True)
    assert torch.equal(states[mask], alone[0])
    assert torch.equal(states[0, 4], states[0, 2])
    grads = torch.autograd.grad(carry[..., 0, 1, :].sum(), [module.weight, padded])
    (expected,) = torch.autograd.grad(last[..., 0, 1, :].sum(), module.weight)
    torch.testing.assert_close(grads[0], expected, atol=1e-3 if storage else 1e-6, rtol=0)
    assert not grads[1][~mask].any()
    with pytest.raises(ValueError, match=r"mask must hold booleans of the shape \[1, 9\]"):
        module(x, mask=mask.T)


def test_a_layer_can_be_built_and_traced_on_meta():
    with torch.device("meta"):
        module, x = density.DensityLayer(5, 2), torch.empty(4, 6, 5)
    states = module(x, mask=x[..., 0] > 0)
    states.sum().backward()
    assert (states.shape, module.weight.grad.shape) == ((4, 6, 2, 3, 3, 2), (30, 5))
    module.to_empty(device="cpu").reset_parameters()
    assert module.starts_pure


def test_stored_weights_keep_the_start_that_they_were_trained_from():
    first, x = density.DensityLayer(5, 6), torch.randn(2, 7, 5)
    second = torch.nn.Sequential(density.DensityLayer(5, 6))
    second.load_state_dict({"0.weight": first.weight, "0.bias": first.bias})
    from_mixed = density.layer(x, first.weight, first.bias)
    assert torch.equal(second(x), from_mixed)
    second[0].load_state_dict(first.state_dict())
    assert torch.equal(second(x), first(x))
    assert not torch.equal(first(x), from_mixed)
    del first.starts_pure
    assert torch.equal(pickle.loads(pickle.dumps(first))(x), from_mixed)


def test_the_default_start_learns_to_keep_and_to_forget():
    example = runpy.run_path(str(ROOT / "examples/density/beside_a_gru.py"))

    def accuracy(task, seed):
        torch.manual_seed(seed)
        return example["accuracy_after_training"](example["Model"](gru=False), example[task])[-1]

    assert sum(accuracy("permutations", seed) >= 0.95 for seed in range(5)) >= 4
    assert accuracy("recall", 0) >= 0.99
