"""Models of transformers' qwen4_exp with random weights."""

import copy

import torch
import transformers
from transformers.initialization import no_init_weights
from transformers.models.qwen4_exp import modeling_qwen4_exp as qwen

TINY = {
    "hidden_size": 64,
    "vocab_size": 50,
    "eos_token_id": 49,
    "num_hidden_layers": 4,
    "ple_layer_ids": [2],
    "ngram_vocab_size_base": 500,
    "split_ngram_parts": 12,
    "num_experts": 16,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 32,
    "num_attention_heads": 2,
    "head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "indexer_n_heads": 1,
    "indexer_kv_heads": 1,
    "indexer_head_dim": 16,
    "indexer_budget": 64,
    "indexer_compress_ratio": 2,
}


@torch.no_grad()
def random_model(settings, dtype=torch.float32):
    """The weights repeat one pool of numbers, since drawing a billion is slow."""
    with no_init_weights():
        config = transformers.Qwen4ExpTextConfig(**settings)
        model = qwen.Qwen4ExpForCausalLM._from_config(config, dtype=dtype)
    pool = torch.randn(1048573)
    for weight in model.parameters():
        scale = 0.3 if weight.ndim == 1 else weight.shape[-1] ** -0.5
        own = (scale * pool.roll(int(torch.randint(len(pool), ())))).to(dtype)
        for piece in weight.view(-1).split(len(own)):
            piece.copy_(own[: len(piece)])
    return model.eval()


def twin(model):
    """A copy that shares the weights."""
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
