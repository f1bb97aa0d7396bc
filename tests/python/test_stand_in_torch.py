"""`stand_in` on whole models, as users load and call them."""

import copy
from collections import Counter

import pytest
from assay import ple

REASON = "`make test-torch` runs these among the peers"
torch = pytest.importorskip("torch", reason=REASON)
pytest.importorskip("transformers", reason=REASON)

from qwen_scenes import TINY, random_model, twin  # noqa: E402

TABLE = "model.layers.1.ple.ple_embedding.ngram_embedding"
IDS = torch.randint(49, (2, 12), generator=torch.Generator().manual_seed(0))
MASK = (torch.arange(12) >= torch.tensor([[3], [0]])).long()
# Layer 1 starts with PLE and layer 3 is the last, so two of the four can hand a norm on.
CALLS = {"write_norm": 4, "combine_write_norm": 2, "moe_combine": 2, "step": 1, "ngram_rows": 1}


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def stock():
    return random_model(TINY)


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()
    for name in CALLS:

        def counted(*given, name=name, kernel=getattr(ple, name), **options):  # noqa: B008
            counts[name] += 1
            return kernel(*given, **options)

        monkeypatch.setattr(ple, name, counted)
    return counts


def logits(model):
    return model(IDS, attention_mask=MASK).logits[MASK == 1].float()


def tokens(model, **options):
    return model.generate(IDS, attention_mask=MASK, max_new_tokens=12, pad_token_id=49, **options)


def assert_close(actual, expected, of_largest=1e-5):
    assert (actual - expected).abs().max() <= of_largest * expected.abs().max()


def test_the_same_tokens_come_from_fused_kernels(stock, calls):
    ours = ple.nn.stand_in(ple.nn.stand_in(twin(stock)))
    assert_close(logits(ours), logits(stock))
    assert calls == CALLS
    assert torch.equal(tokens(ours), tokens(stock))
    assert torch.equal(tokens(copy.deepcopy(ours), num_beams=2), tokens(stock, num_beams=2))
    long = torch.randint(49, (9, 50))  # so that some experts get too many rows for assay's product
    assert_close(ours(long).logits, stock(long).logits, 1e-4)


@pytest.mark.parametrize(("dtype", "error"), [(torch.bfloat16, 0.2), (torch.float16, 0.03)])
@pytest.mark.parametrize("autocast", [False, True])
def test_sixteen_bits(dtype, error, autocast, calls):
    stock = random_model(TINY | {"num_experts_per_tok": 16})  # so that no choice can tip
    expected = logits(stock)
    ours = ple.nn.stand_in(stock if autocast else stock.to(dtype))
    with torch.autocast("cpu", dtype, enabled=autocast):
        assert_close(logits(ours), expected, error)
        assert calls == CALLS
        assert tokens(ours).shape[1] > IDS.shape[1]


def test_offloaded_layers_run_the_kernels(stock, calls, tmp_path):
    stock.save_pretrained(tmp_path)
    rest = ("model.embed_tokens", "model.hyper_connection_mixer", "model.rotary_emb", "lm_head")
    places = dict.fromkeys(rest, "cpu") | {f"model.layers.{i}": "disk" for i in range(4)}
    loaded = type(stock).from_pretrained(tmp_path, device_map=places, offload_folder=tmp_path / "o")
    ours = ple.nn.stand_in(loaded)
    assert_close(logits(ours), logits(stock))
    assert calls == CALLS
    assert torch.equal(tokens(ours), tokens(stock))
    assert all(weight.is_meta for weight in ours.model.layers.parameters())


def test_the_table_is_mapped_from_a_checkpoints_shards(stock, tmp_path):
    stock.save_pretrained(tmp_path, max_shard_size="100KB")
    table = ple.map_table(tmp_path, name="*ngram_embedding.weight")
    assert len(table.parts) == TINY["split_ngram_parts"]
    ours = copy.deepcopy(stock)
    ours.get_submodule(TABLE).to("meta")
    assert torch.equal(tokens(ple.nn.stand_in(ours, table=table)), tokens(stock))
    with pytest.raises(ValueError, match="needs a table of"):
        ple.nn.stand_in(ours, table=table.parts[0])


def test_no_graph_break_is_added(stock):
    def breaks(model):
        torch.compiler.reset()
        return torch._dynamo.explain(model)(IDS, use_cache=False).graph_break_count

    ours = ple.nn.stand_in(twin(stock))
    assert breaks(ours) <= breaks(stock)
    x = torch.randn(2, 12, 256)
    layer, given = ours.model.layers[1], {"position_embeddings": None, "ple_input_ids": IDS}
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_close(compiled(x, **given), stock.model.layers[1](x, **given))


def test_hooks_see_and_change_what_they_did(stock):
    ours = ple.nn.stand_in(twin(stock))
    results = []
    for model in (ours, stock):
        model.model.layers[1].register_forward_hook(lambda _, __, y: y.mul_(-2))
        model.model.layers[2].mlp.register_forward_hook(lambda _, __, y: 3 * y)
        with torch.inference_mode():
            hooked = logits(model)
            found = model(IDS, output_hidden_states=True, output_router_logits=True)
        results.append([hooked, *found.hidden_states, *found.router_logits])
    for pair in zip(*results, strict=True):
        assert_close(*pair)


def test_it_never_does_nothing_silently(stock):
    with pytest.raises(ValueError, match="Linear has no module of qwen4_exp"):
        ple.nn.stand_in(torch.nn.Linear(2, 2))
    ours = twin(stock)
    ours.model.layers[0].mlp.experts.forward = stock.model.layers[0].mlp.experts.forward.__call__
    with pytest.warns(UserWarning, match="2 modules, such as model.layers.0.mlp, have code"):
        ple.nn.stand_in(ours)
    assert_close(logits(ours), logits(stock))
    with torch.enable_grad(), pytest.warns(UserWarning, match="compute no gradients"):
        logits(ours).sum().backward()
    assert ours.model.layers[2].mlp.experts.down_proj.grad.any()
