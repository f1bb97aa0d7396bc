"""The kernels' values, their order of arithmetic, and their refusals."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from assay import ple
from ple_scenes import BFLOAT16, TYPES, assert_same_bits, experts, gating, scene, step

NORM = {"convention": "one_plus"}
SHAPES = [
    {"tokens": 0},
    {"tokens": 1, "width": 2560},
    {"tokens": 5, "width": 1, "streams": 1, "experts": 0, "taps": 1},
    {"tokens": 37, "width": 33, "streams": 3, "experts": 2, "taps": 5},
    {"tokens": 5, "width": 4200, "streams": 11},
    {"tokens": 230, "width": 2560},  # large enough to be written past the cache
]


def every_result(x, **on):
    block = ple.moe_combine(*experts(x), **on)
    written = ple.write(x.residual, block, x.logits, **on)
    gated, normed, gates = ple.gate(x.residual, *gating(x), **on)
    history = x.history.copy()
    ple.update_history(normed, history, **on)
    return {
        "block": block,
        "written": written,
        "norm": ple.grouped_norm(written, x.gains[0], **NORM, **on),
        "mixed": ple.mix(x.key, x.residual, **on),
        "gated": gated,
        "normed": normed,
        "gates": gates,
        "stepped": ple.conv_residual(x.residual, gated, normed, x.conv_weight, x.history, **on),
        "history": history,
    }


def widened(x):
    return SimpleNamespace(
        **{name: v if name == "slots" else v.astype(np.float64) for name, v in vars(x).items()}
    )


@pytest.mark.parametrize("shape", SHAPES[1:-1], ids=str)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (BFLOAT16, 2**-7)])
def test_against_the_float64_reference(shape, dtype, error):
    x = scene(dtype=dtype, **shape)
    exact = every_result(widened(x), device="reference")
    results = every_result(x) | {"shortcut": step(x, x.history.copy(), shortcut=True)}
    for name, result in results.items():
        expected = exact.get(name, exact["stepped"])
        assert result.dtype == (np.float32 if name == "gates" else dtype)
        worst = np.abs(result.astype(np.float64) - expected).max(initial=0)
        assert worst <= error * np.abs(expected).max(initial=0), name


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("device", "shape"),
    [*(("cpu", shape) for shape in SHAPES), ("reference", SHAPES[3])],
    ids=str,
)
def test_a_fused_kernel_equals_its_chain(device, shape, dtype, in_place):
    x = scene(dtype=dtype, **shape)
    x.slots[x.slots % 5 == 0] = -1
    chain = every_result(x, device=device, threads=1)
    written, block = chain["written"], chain["block"]
    gated = ple.gate(written, *gating(x), device=device, threads=1)

    def fused(kernel, before, *after, others=0, **options):
        residual = x.residual.copy()
        out = residual if in_place else None
        out = (out, *[None] * others) if others else out
        return kernel(*before, residual, *after, out=out, device=device, **options)

    for kernel, before, given in [("write", (), (block,)), ("combine_write", experts(x), ())]:
        norm, gate = getattr(ple, f"{kernel}_norm"), getattr(ple, f"{kernel}_gate")
        assert_same_bits(
            fused(norm, before, *given, x.logits, x.gains[0], others=1, **NORM),
            (written, chain["norm"]),
        )
        assert_same_bits(
            fused(gate, before, *given, x.logits, *gating(x), others=2), (written, *gated)
        )
    stepped = fused(ple.step, (), *gating(x), x.conv_weight, x.history)
    assert_same_bits((stepped, x.history), (chain["stepped"], chain["history"]))


@pytest.mark.parametrize("dtype", TYPES)
def test_a_tokens_bits_do_not_depend_on_the_run_or_the_batch(dtype):
    x = scene(70, dtype, width=2560)

    def run(part):
        rest = (x.slots, x.weights, x.shared, x.shared_gate, x.residual, x.logits)
        return ple.combine_write_norm(x.rows, *(v[part] for v in rest), x.gains[0], **NORM)

    whole = run(slice(None))
    for part in (slice(None), slice(1), slice(3, 11), slice(69, 70), slice(None, None, -3)):
        assert_same_bits(run(part), [result[part] for result in whole])


def test_the_experts_are_summed_in_slot_order_and_the_shared_term_last():
    rows = np.float32([[2**24], [1], [-(2**24)]])
    slots, ones = [[0, 1, 2], [0, 2, 1], [1, 0, 2]], np.ones((3, 3), np.float32)
    assert ple.moe_combine(rows, slots, ones)[:, 0].tolist() == [0, 1, 0]
    shared, logits = np.ones((3, 1), np.float32), np.zeros((3, 1), np.float32)
    assert ple.moe_combine(rows, slots, ones, shared, logits)[:, 0].tolist() == [0.5, 1.5, 0.5]


def test_the_gates_norm_is_the_grouped_norm():
    x = scene(9)
    gated, normed, gates = ple.gate(x.residual, *gating(x))
    assert_same_bits(gated, gates[..., None] * x.value[:, None])
    assert_same_bits(normed, ple.grouped_norm(gated, x.gains[2], **NORM))


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_the_one_in_one_plus_w_is_added_once(device):
    x = np.float32([[[3, -4]]])
    gains, on = np.float32([[0.5, 0]]), {"epsilon": 0, "device": device}
    unit = x[0, 0] / np.sqrt(12.5)
    direct = ple.grouped_norm(x, gains, convention="direct", **on)
    np.testing.assert_allclose(direct[0, 0], unit * [0.5, 0], rtol=2e-7)
    one_plus = ple.grouped_norm(x, gains, convention="one_plus", **on)
    np.testing.assert_allclose(one_plus[0, 0], unit * [1.5, 1], rtol=2e-7)

    y = scene(4)
    stored = ple.GateGains(*(1 + y.gains), convention="direct")
    np.testing.assert_allclose(
        ple.step(y.residual, y.key, y.value, stored, y.conv_weight, device=device),
        step(y, device=device),
        atol=2e-6,
    )


def test_one_is_added_to_bfloat16_gains_in_float32():
    gains = np.full((1, 40), 2**-10, BFLOAT16)
    normed = ple.grouped_norm(np.ones((1, 1, 40), np.float32), gains, epsilon=0, **NORM)
    assert (normed == 1 + 2**-10).all()


@pytest.mark.parametrize("shortcut", [False, True])
@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_the_gate_near_zero(device, shortcut):
    residual = np.float32([[[1, 0]]] * 3)
    key = np.float32([[[-1e-8, 1]], [[0, 1]], [[1e-8, 1]]])
    value = np.full((3, 2), 2e-3, np.float32)
    gains = ple.GateGains(*np.ones((3, 1, 2), np.float32), convention="direct")
    _, normed, gates = ple.gate(residual, key, value, gains, shortcut=shortcut, device=device)
    np.testing.assert_allclose(gates[:, 0], [0.49975, 0.5, 0.50025], atol=1e-7)
    np.testing.assert_allclose(normed[1], 0.5**0.5, rtol=1e-6)  # epsilon matters here


def test_extreme_logits_saturate_and_nan_spreads():
    logits = np.float32([-np.inf, -1e30, -100, 0, 100, 1e30, np.inf, np.nan])[None, None]
    mixed = ple.mix(logits, np.ones_like(logits))
    np.testing.assert_allclose(mixed[0], [0, 0, 0, 0.5, 1, 1, 1, np.nan], atol=1e-38)
    z = logits[..., 1:]
    silu = ple.conv_residual(None, np.zeros_like(z), z, np.ones((1, 7, 1), np.float32))
    np.testing.assert_allclose(silu[0, 0], [0, 0, 0, 100, 1e30, np.inf, np.nan], atol=1e-36)
    x = scene(3)
    x.key[1, 2, 5] = np.nan
    assert np.argwhere(np.isnan(ple.gate(x.residual, *gating(x))[2])).tolist() == [[1, 2]]


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("dtype", TYPES)
def test_dropped_slots_and_unused_rows_are_never_read(dtype, device):
    x = scene(6, dtype)
    dropped = x.slots % 3 == 0
    dropped[2] = True
    x.weights[dropped] = 0
    expected = ple.moe_combine(*experts(x), device=device)
    x.rows[x.slots[dropped]] = x.rows[-3:] = x.weights[dropped] = np.nan
    x.slots[dropped] = np.resize([-1, -(2**31)], dropped.sum())
    assert_same_bits(ple.moe_combine(*experts(x), device=device), expected)
    alone = x.shared[2].astype(float) / (1 + np.exp(-float(x.shared_gate[2])))
    np.testing.assert_allclose(expected[2].astype(float), alone, rtol=2**-8)


@pytest.mark.parametrize("dtype", TYPES)
def test_nothing_is_written_outside_an_output(dtype):
    x = scene(5, dtype, width=45)
    x.slots[:, ::2] = -1
    bands = np.full((2, 7, 4, 45), 7, dtype)
    out = tuple(bands[:, 1:-1])
    ple.combine_write_norm(*experts(x), x.residual, x.logits, x.gains[0], out=out, **NORM)
    step(x, out=out[0])
    assert (bands[:, [0, -1]] == 7).all()


def test_offsets_past_32_bits(tmp_path):
    def sparse(*shape):
        return np.memmap(tmp_path / str(shape), np.float32, "w+", shape=shape)

    x, far = scene(2, width=2560, slots=1), 2**32 // 2560 + 9
    rows, residual = sparse(far + 23, 2560), sparse(far // 4 + 1, 4, 2560)[:: far // 4]
    rows[far:], residual[:] = x.rows, x.residual
    rest = x.weights, x.shared, x.shared_gate
    assert_same_bits(
        ple.combine_write_norm(rows, x.slots + far, *rest, residual, x.logits, x.gains[0], **NORM),
        ple.combine_write_norm(*experts(x), x.residual, x.logits, x.gains[0], **NORM),
    )
    history = sparse(far // 36 + 2, 9, 4, 2560)
    history[-1] = x.history[0]
    assert_same_bits(step(x, history, state_slots=[len(history) - 1]), step(x, x.history))
    assert_same_bits(history[-1], x.history[0])


def test_the_outputs_of_merged_products_need_no_copy():
    x = scene(6)
    merged = np.concatenate([x.key.reshape(6, -1), x.value, x.logits], 1)
    key, value, logits = merged[:, :308].reshape(6, 4, 77), merged[:, 308:-4], merged[:, -4:]
    assert np.shares_memory(key, merged)
    assert_same_bits(
        ple.write_gate(x.residual, x.shared, logits, key, value, gating(x)[2]),
        ple.write_gate(x.residual, x.shared, x.logits, *gating(x)),
    )


REFUSALS = [
    ("slots", lambda v: np.where(v == v[2, 1], 43, v), "slots[2, 1] is 43, but there are 43 rows"),
    ("slots", lambda v: v.astype(np.float32), "slots must hold integers"),
    ("slots", lambda v: np.zeros((4, 257), np.int32), "at most 256 experts"),
    ("weights", lambda v: v[:, 1:], "weights must have the shape [4, 10], not [4, 9]"),
    ("rows", lambda v: v.astype(BFLOAT16), "rows must be float32, not bfloat16"),
    ("rows", lambda v: v.tolist(), "rows must be a NumPy array"),
    ("shared", lambda v: None, "shared is missing"),
    ("shared_gate", lambda v: None, "shared_gate is missing"),
    ("residual", lambda v: v.reshape(4, -1), "residual must have the shape [T, H, N]"),
    ("residual", lambda v: v.astype(np.float64), "residual must be float32 or bfloat16"),
    ("residual", lambda v: v[..., ::-1], "residual must be contiguous from axis 1"),
    ("logits", lambda v: v.astype(np.complex64), "logits cannot be of type complex64"),
    ("logits", lambda v: None, "logits is missing"),
    ("gains", lambda v: v.reshape(3, -1), "gains must have the shape [4, 77], not [308]"),
]


@pytest.mark.parametrize(("name", "spoil", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_a_bad_argument_is_named_before_anything_is_written(name, spoil, message):
    x = scene(4)
    out = tuple(np.full((2, 4, 4, 77), 7, np.float32))
    setattr(x, name, spoil(getattr(x, name)))
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        ple.combine_write_norm(*experts(x), x.residual, x.logits, x.gains[0], out=out, **NORM)
    assert (np.array(out) == 7).all()


def test_overlaps_and_bad_options_are_refused():
    x = scene(5)
    before = x.residual.copy()
    frozen = np.broadcast_to(x.key, x.key.shape)
    for options, message in [
        ({"out": (x.residual[1:], None)}, "residual_out overlaps residual"),
        ({"out": (None, x.residual[:4])}, "normed overlaps residual"),
        ({"out": (x.key[1:], x.key[:4])}, "normed overlaps residual_out"),
        ({"out": (frozen[:4], None)}, "residual_out .* is read-only"),
        ({"out": x.key[:4]}, "out must be a tuple of 2"),
        ({"convention": "gemma"}, 'convention must be "direct"'),
        ({"epsilon": -1}, "epsilon cannot be -1"),
        ({"epsilon": "small"}, "epsilon cannot be 'small'"),
        ({"device": "cuda"}, "no CUDA backend"),
        ({"device": 0}, "device must be a string"),
        ({"threads": -1}, "thread count"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            ple.write_norm(x.residual[:4], x.shared[:4], x.logits[:4], x.gains[0], **NORM | options)
    with pytest.raises(ValueError, match="residual_out overlaps key"):
        step(x, out=x.key)
    assert_same_bits(x.residual, before)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BFLOAT16])
def test_linear_multiplies_each_row_by_its_own_matrix(dtype):
    random = np.random.default_rng(0)
    x, choices = random.standard_normal((23, 700), np.float32), np.sort(random.integers(0, 4, 23))
    weights = random.standard_normal((4, 301, 700)).astype(dtype)
    expected = np.einsum("mk,mok->mo", x, weights.astype(float)[choices])
    found = ple.linear(x, weights, choices, threads=2)
    assert np.abs(found - expected).max() < 1e-6 * np.abs(expected).max()
    assert np.array_equal(ple.linear(x[-1:], weights[3:], threads=1), found[-1:])
    with pytest.raises(ValueError, match="is 4, but there are 4 matrices"):
        ple.linear(x, weights, choices + 1)
