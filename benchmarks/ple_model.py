"""Prints the table of `stand_in` for docs/performance.md, on a model of the real widths."""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from assay import ple
from qwen_scenes import random_model, twin

# One period of the real model's layers, with few enough experts and words to fit in memory.
REAL_WIDTHS = {
    "hidden_size": 2560,
    "ple_embed_dim": 2560,
    "vocab_size": 1000,
    "eos_token_id": 999,
    "num_hidden_layers": 4,
    "ple_layer_ids": [2],
    "ngram_vocab_size_base": 500,
    "moe_intermediate_size": 640,
    "shared_expert_intermediate_size": 640,
    "indexer_n_heads": 4,
    "indexer_kv_heads": 1,
    "indexer_head_dim": 256,
    "indexer_budget": 2048,
    "indexer_compress_ratio": 4,
}
DECODED = 6


class Stopwatch:
    """Times the layers, and the attention within them. Hooks would turn fusion off."""

    def __init__(self, model: Any) -> None:
        self.model, self.seconds = model, Counter[str]()
        for layer in model.model.layers:
            attention = getattr(layer, "linear_attn", None) or layer.self_attn
            layer.forward = self.timed("layers", layer.forward)
            attention.forward = self.timed("attention", attention.forward)
        self.call = self.timed("whole", model)

    def timed(self, name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def run(*given: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = work(*given, **options)
            self.seconds[name] += time.perf_counter() - start
            return result

        return run

    def lap(self, calls: int) -> tuple[float, float]:
        seconds, self.seconds = self.seconds, Counter()
        return seconds["whole"] / calls, (seconds["layers"] - seconds["attention"]) / calls

    def run(self, ids: torch.Tensor) -> list[tuple[float, float]]:
        cache = self.call(ids, use_cache=True).past_key_values
        prefill = self.lap(1)
        for step in range(DECODED):
            self.call(ids[:, step, None], past_key_values=cache, use_cache=True)
        return [prefill, self.lap(DECODED)]


@torch.no_grad()
def measure(dtype: str, options: argparse.Namespace) -> None:
    stock = random_model(REAL_WIDTHS | {"num_experts": options.experts}, getattr(torch, dtype))
    ours = Stopwatch(ple.nn.stand_in(twin(stock)))
    sides, ids = (Stopwatch(stock), ours), torch.randint(999, (1, options.tokens))
    turns = [[side.run(ids) for side in sides] for _ in range(options.pairs + 1)][1:]
    for index, phase in enumerate((f"Prefill of {options.tokens}", "Decoding")):
        pairs = [(theirs[index], own[index]) for theirs, own in turns]
        cells = [f"{1e3 * median(theirs[0] for theirs, _ in pairs):.0f} ms"]
        cells.append(f"{median(theirs[1] / theirs[0] for theirs, _ in pairs):.0%}")
        for part in (1, 0):
            ratios = sorted(theirs[part] / own[part] for theirs, own in pairs)
            cells.append(f"{median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})")
        print(f"| {phase}, {dtype} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--types", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--experts", type=int, default=128)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    print("| Work | Stock | Share of the replaced modules | Their speed-up | The model's |")
    for dtype in options.types:
        measure(dtype, options)


if __name__ == "__main__":
    main()
