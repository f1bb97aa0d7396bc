"""Random inputs for the ple kernels."""

from types import SimpleNamespace

import ml_dtypes
import numpy as np
from assay import ple

BFLOAT16 = ml_dtypes.bfloat16
TYPES = (np.float32, BFLOAT16)


def scene(tokens, dtype=np.float32, *, streams=4, width=77, experts=10, taps=4, slots=1, seed=0):
    random = np.random.default_rng(seed)

    def draw(*shape, scale=1):
        return (scale * random.standard_normal(shape, np.float32)).astype(dtype)

    return SimpleNamespace(
        rows=draw(tokens * experts + 3, width),
        slots=random.permutation(tokens * experts).reshape(tokens, experts).astype(np.int32),
        weights=draw(tokens, experts, scale=0.3),
        shared=draw(tokens, width),
        shared_gate=draw(tokens),
        residual=draw(tokens, streams, width),
        logits=draw(tokens, streams, scale=4),
        key=draw(tokens, streams, width),
        value=draw(tokens, width),
        gains=draw(3, streams, width, scale=0.3),
        conv_weight=draw(streams, width, taps, scale=0.5),
        history=draw(slots, 3 * (taps - 1), streams, width),
    )


def experts(x):
    return x.rows, x.slots, x.weights, x.shared, x.shared_gate


def gating(x, tokens=slice(None)):
    return x.key[tokens], x.value[tokens], ple.GateGains(*x.gains, convention="one_plus")


def step(x, history=None, tokens=slice(None), **options):
    return ple.step(x.residual[tokens], *gating(x, tokens), x.conv_weight, history, **options)


def assert_same_bits(actual, expected):
    if isinstance(expected, np.ndarray):
        actual, expected = [actual], [expected]
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert ours.tobytes() == theirs.tobytes()
