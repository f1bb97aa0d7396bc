"""Against the qwen4_exp modules of transformers, whose weights and gains are drawn at random."""

import copy
from itertools import pairwise

import numpy as np
import pytest
from assay import ple

REASON = "`make test-torch` runs these among the peers"
torch = pytest.importorskip("torch", reason=REASON)
transformers = pytest.importorskip("transformers", reason=REASON)

from transformers.models.qwen4_exp import modeling_qwen4_exp as qwen  # noqa: E402

EOS, T, H, N = 248044, 23, 4, 2560
ONE_PLUS = {"convention": "one_plus"}
DEVICES = ("cpu", "reference")


def configure(**changes):
    settings = {
        "hidden_size": N,
        "ple_layer_ids": [2],
        "eos_token_id": EOS,
        "ngram_vocab_size_base": 500,
        "num_experts": 16,
        "moe_intermediate_size": 32,
        "shared_expert_intermediate_size": 32,
    }
    return transformers.Qwen4ExpTextConfig(**settings | changes)


def randomised(module):
    for weight in module.parameters():
        weight.normal_(0, 0.3 if weight.ndim == 1 else weight.shape[-1] ** -0.5)
    return module.eval()


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def layer():
    torch.manual_seed(1)
    with torch.no_grad():
        return randomised(qwen.Qwen4ExpTextPLELayer(configure(), 1, 0))


def random_ids(*shape, among=(0, 11, 9707, EOS, 248319)):
    return torch.tensor(among)[torch.randint(len(among), shape)]


def assert_close(actual, expected, of_largest=1e-6):
    assert actual.dtype == expected.dtype
    assert (actual.flatten() - expected.flatten()).abs().max() <= of_largest * expected.abs().max()


def seen_by(module, name):
    """The input and output of a submodule's next call."""
    seen = []

    def note(_, given, result):
        seen.extend([given[0], result])
        hook.remove()

    hook = module.get_submodule(name).register_forward_hook(note)
    return seen


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("order", "index"), [(3, 0), (2, 1), (5, 2)])
def test_hash_and_gather(order, index, device):
    config = configure(ngram_size=order, seed=77)
    module, ids = qwen.Qwen4ExpTextNGramEmbedding(config, N, 1, index), random_ids(1, 200)
    seen = seen_by(module, "ngram_embedding")
    expected = module(ids, None)
    constants = ple.NgramHash.derive(order=order, layer=index, seed=77, smallest_modulus=500)
    rows = ple.ngram_rows(ids[0], constants, device=device)
    assert torch.equal(rows, seen[0][0])
    assert torch.equal(ple.gather(module.ngram_embedding.weight, rows, device=device), expected[0])


@pytest.mark.parametrize("device", DEVICES)
def test_combine_write_norm_and_mix(device):
    moe = randomised(qwen.Qwen4ExpTextSparseMoeBlock(configure()))
    read = randomised(qwen.Qwen4ExpTextGatedResidual(configure()))
    residual, gains = torch.randn(T, H, N), read.hc_norm.weight.view(H, N)
    names = ("hc_norm", "input_mix_weight_up", "block_inject_weight")
    norm, up, inject = (seen_by(read, name) for name in names)
    x, _, write_weights = read(residual.flatten(1))
    assert_close(ple.grouped_norm(residual, gains, device=device, **ONE_PLUS), norm[1])
    assert_close(ple.mix(up[1].view(T, H, N), norm[1].view(T, H, N), device=device), x)

    _, weights, chosen = moe.gate(x)
    alone = [moe.experts(x, torch.full((T, 1), e), torch.ones(T, 1)) for e in range(16)]
    slots = chosen * T + torch.arange(T)[:, None]
    experts = torch.cat(alone), slots, weights, moe.shared_expert(x), moe.shared_expert_gate(x)
    block = moe(x[None])[0]
    assert_close(ple.moe_combine(*experts, device=device), block)
    written = residual + block[:, None] * write_weights[..., None]
    assert_close(ple.write(residual, block, inject[1], device=device), written)
    fused = ple.combine_write_norm(*experts, residual, inject[1], gains, device=device, **ONE_PLUS)
    assert_close(fused[0], written)
    assert_close(fused[1], read.hc_norm(written.flatten(1)))


@pytest.mark.parametrize("shortcut", [False, True])
@pytest.mark.parametrize("device", DEVICES)
def test_gate_conv_and_step(layer, device, shortcut):
    residual, ids = torch.randn(T, H, N), random_ids(1, T)
    names = ("norm_key", "norm_query", "norm_conv", "value_proj")
    key, query, conv, value = (seen_by(layer, name) for name in names)
    added = layer(residual.view(1, T, -1), ids, None).view(T, H, N)
    p = (key[1] * query[1]).view(T, H, N).sum(-1) / N**0.5
    assert p.abs().min() > 1e-3

    gains = ple.GateGains(*(getattr(layer, n).weight.view(H, N) for n in names[:3]), **ONE_PLUS)
    inputs, weight = (residual, key[0].view(T, H, N), value[1][0], gains), layer.conv1d.weight
    weight, on = weight.view(H, N, 4), {"device": device}
    gated, normed, _ = ple.gate(*inputs, shortcut=shortcut, **on)
    assert_close(gated, conv[0])
    assert_close(normed, conv[1])
    assert_close(ple.conv_residual(None, gated, normed, weight, **on), added)
    assert_close(ple.step(*inputs, weight, shortcut=shortcut, **on), residual + added)


def test_where_p_is_near_zero_the_gate_differs_by_at_most_5e_4(layer):
    residual, ids = torch.randn(1, T, H * N), random_ids(1, T)
    norms = (layer.norm_key, layer.norm_query, layer.norm_conv)
    gains = ple.GateGains(*(norm.weight.view(H, N) for norm in norms), **ONE_PLUS)
    key = layer.key_proj(layer.ple_embedding(ids, None))
    along = (layer.norm_key(key) * (1 + layer.norm_query.weight)).view(T, H, N)
    streams = residual.view(T, H, N)
    streams -= along * (along * streams).sum(-1, True) / along.square().sum(-1, True)
    conv, value = seen_by(layer, "norm_conv"), seen_by(layer, "value_proj")
    layer(residual, ids, None)
    theirs = conv[0].view(T, H, N)[..., 0] / value[1][0, :, :1]
    gates = ple.gate(streams, key.view(T, H, N), value[1][0], gains)[2]
    assert (theirs - 0.5).abs().max() < 1e-3
    assert (gates - theirs).abs().max() <= 5e-4 + 2e-7  # the jump, and the division just above


@pytest.mark.parametrize("record_past", [False, True])
def test_the_ple_module_shares_the_cache_of_transformers(layer, record_past):
    ours = ple.nn.PLELayer(configure(), 1, 0)
    ours.load_state_dict(layer.state_dict())
    residual, ids, mask = torch.randn(2, T, H * N), random_ids(2, T), torch.ones(2, T, dtype=bool)
    mask[1, :2] = False
    expected = layer(residual, ids, None, mask)
    assert_close(ours(residual, ids, None, mask), expected, 2e-6)
    cache = transformers.DynamicCache(config=configure())
    if record_past:
        cache.layers[1].activate_past_recording()
    for index, ends in enumerate(pairwise([0, 1, 3, 12, 13, T])):
        part, module = slice(*ends), layer if index == 3 and not record_past else ours
        result = module(residual[:, part], ids[:, part], cache, mask[:, part])
        assert_close(result, expected[:, part], 3e-6)  # the products differ with the chunk


def test_the_moe_module_drops_the_slot_that_a_router_marks():
    theirs = randomised(qwen.Qwen4ExpTextSparseMoeBlock(configure(hidden_size=64)))
    ours, x = ple.nn.stand_in(copy.deepcopy(theirs)), torch.randn(2, 5, 64)
    theirs.gate.register_forward_hook(lambda _, x, y: (y[0], y[1] * (y[2] > 3), y[2]))
    ours.gate.register_forward_hook(lambda _, x, y: (y[0], y[1], y[2].where(y[2] > 3, 16)))
    assert_close(ours(x), theirs(x))


def test_tensors_in_give_tensors_out_beside_numpy_state():
    residual, key = torch.randn(2, 300, H, N).bfloat16()
    gains = ple.GateGains(*torch.zeros(3, H, N), **ONE_PLUS)
    state = ple.State(dtype=torch.bfloat16)
    result, normed = ple.step(residual, key, key[:, 0], gains, torch.ones(H, N, 4), draft=True)
    assert (result.dtype, normed.dtype) == (torch.bfloat16, torch.bfloat16)
    state.commit(torch.arange(300), normed)
    assert np.array_equal(state.history[0].astype(np.float32), normed[-9:].float())


def test_errors_name_the_tensor():
    x, gains = torch.zeros(2, 4, 8), torch.zeros(4, 8)
    for bad, message in [
        (gains.to("meta"), "gains must be on the CPU or a CUDA GPU, not on meta"),
        (gains.to_sparse(), "gains must be a dense tensor"),
        (gains.half(), "gains must be float32 or bfloat16, not float16"),
        (gains.clone().requires_grad_(), "gains requires a gradient"),
    ]:
        with torch.enable_grad(), pytest.raises((ValueError, TypeError), match=message):
            ple.grouped_norm(x, bad, **ONE_PLUS)


@torch.enable_grad()
def test_autograd_learns_that_an_output_was_overwritten():
    residual, block, logits = torch.randn(2, H, 8), torch.ones(2, 8), torch.zeros(2, H)
    loss = (torch.ones(1, requires_grad=True) * residual).sum()
    ple.write(residual, block, logits, out=residual)
    assert (block._version, logits._version) == (0, 0)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    history = torch.zeros(1, 9, H, 8)
    ple.update_history(residual, history)
    assert history._version == 1
