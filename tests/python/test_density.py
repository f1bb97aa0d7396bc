import math
import os
import signal
import threading

import numpy as np
import pytest
from assay import density
from numpy.testing import assert_allclose, assert_array_equal

LEVELS = (2, 3, 4)
# Full vectors; a remnant; chunks of time, with steps left over and without.
SHAPES = [(2, 5, 16), (3, 7, 11), (1, 300, 3), (2, 256, 1)]
EXACT = {"device": "reference"}


def as_complex(pairs):
    return pairs[..., 0].astype(float) + 1j * pairs[..., 1]


def as_pairs(values, dtype=np.float32):
    return np.ascontiguousarray(np.stack([values.real, values.imag], -1), dtype)


def adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


def normal(random, *shape, dtype=np.float32):
    return random.normal(size=shape).astype(dtype)


def controls(random, shape, n, scale=1.0, dtype=np.float32):
    z = scale * normal(random, *shape, density.count_controls(n), dtype=dtype)
    z[..., 0] += 3
    return z


def random_state(random, shape, n, dtype=np.float32):
    root = as_complex(normal(random, shape[0], shape[2], n, n, 2))
    state = root @ adjoint(root)
    return as_pairs(state / np.trace(state, axis1=-2, axis2=-1)[..., None, None], dtype)


def steps(random, shape, n, dtype=np.float32):
    """Neither unitary nor Hermitian."""
    a, c = (normal(random, *shape, n, n, 2, dtype=dtype) for _ in range(2))
    return a * (0.55 / math.sqrt(n)), c


def assert_close(actual, expected, of_largest):
    assert_allclose(actual, expected, rtol=0, atol=of_largest * np.abs(expected).max())


@pytest.mark.parametrize(
    ("dtype", "device", "error"), [(np.float64, "reference", 1e-9), (np.float32, "cpu", 3e-7)]
)
def test_known_answers(dtype, device, error):
    s, p = np.ogrid[:2, :15]
    z = (((7 * s + 3 * p) % 11 - 5) / 4).astype(dtype).reshape(1, 2, 1, 15)
    carry = as_pairs(np.diag([0.5, 0.3, 0.2]), dtype)[None, None]
    states = density.controlled_scan(z, carry, device=device)
    expected = [
        *(0.449974461, -0.099305315 + 0.067177860j, 0.296191457 + 0.135384058j),
        *(0.249634594, -0.064921721 - 0.066228016j, 0.300390945),
    ]
    assert_allclose(as_complex(states)[0, 1, 0][np.triu_indices(3)], expected, rtol=0, atol=error)
    loss = np.zeros_like(states)
    loss[..., 0, 0, 0] = loss[..., 0, 1, 1] = 1
    assert (loss * states).sum() == pytest.approx(0.490276932, abs=error)
    grad, _ = density.controlled_scan_backward(z, states, loss, carry, device=device)
    expected = [
        *(0.058828451, -0.023533887, 0.019578117, -0.005126599, 0.018919747),
        *(0.036778636, -0.043298831, 0.004772461, -0.000500360, 0.266755992),
        *(-0.107943438, 0.145502006, -0.035966516, -0.021057741, 0.245200420),
    ]
    assert_allclose(grad[0, 0, 0], expected, rtol=0, atol=error)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", LEVELS)
def test_scan_is_the_recurrence(n, shape, device):
    random = np.random.default_rng(0)
    a, c = steps(random, shape, n)
    carry = normal(random, shape[0], shape[2], n, n, 2)
    states, last = density.scan(a, c, carry, return_carry=True, device=device)
    assert states.dtype == np.float32
    state, expected = as_complex(carry), []
    for step, added in zip(*(as_complex(x).swapaxes(0, 1) for x in (a, c)), strict=True):
        state = step @ state @ adjoint(step) + added
        expected.append(state)
    assert_close(as_complex(states), np.stack(expected, 1), 2e-6)
    assert_array_equal(last, states[:, -1])


def differences(loss, x):
    grad = np.empty_like(x)
    for i in np.ndindex(x.shape):
        kept = x[i]
        x[i] = kept + 1e-6
        above = loss()
        x[i] = kept - 1e-6
        grad[i] = (above - loss()) / 2e-6
        x[i] = kept
    return grad


def check_differences(forward, backward, inputs, random):
    """Of the reference in float64, and then of the tuned kernels on the same values."""
    states, last = forward(*inputs, **EXACT)
    cotangents = [random.normal(size=x.shape) for x in (states, last)]

    def loss():
        results = forward(*inputs, **EXACT)
        return sum((x * g).sum() for x, g in zip(results, cotangents, strict=True))

    exact = backward(*inputs, states, *cotangents, **EXACT)
    tuned = backward(*(x.astype(np.float32) for x in (*inputs, states, *cotangents)))
    for x, grad, single in zip(inputs, exact, tuned, strict=True):
        expected = differences(loss, x)
        assert_close(grad, expected, 2e-8)
        assert_close(single, expected, 3e-6)


@pytest.mark.parametrize("hermitian", [False, True])
@pytest.mark.parametrize("n", LEVELS)
def test_scan_gradients_match_finite_differences(n, hermitian):
    def forward(a, c, carry, **where):
        return density.scan(a, c, carry, hermitian=hermitian, return_carry=True, **where)

    def backward(a, _, carry, states, grad, last, **where):
        return density.scan_backward(
            a, states, grad, carry, grad_carry_out=last, hermitian=hermitian, **where
        )

    random = np.random.default_rng(1)
    inputs = [*steps(random, (2, 5, 2), n, float), normal(random, 2, 2, n, n, 2, dtype=float)]
    check_differences(forward, backward, inputs, random)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("n", LEVELS)
def test_layer_gradients_match_finite_differences(n, fused):
    def forward(*inputs, **where):
        return density.layer(*inputs, levels=n, fused=fused, return_carry=True, **where)

    def backward(x, weight, bias, carry, states, grad, last, **where):
        options = {"grad_carry_out": last, "levels": n, "fused": fused, **where}
        return density.layer_backward(x, weight, bias, states, grad, carry, **options)

    random = np.random.default_rng(2)
    parameters = (x.astype(float) for x in density.initial_parameters(3, 2, n, random))
    inputs = [random.normal(size=(2, 5, 3)), *parameters, random.normal(size=(2, 2, n, n, 2))]
    check_differences(forward, backward, inputs, random)


@pytest.mark.parametrize("seed", range(12))
class TestInvariants:
    @pytest.fixture(autouse=True)
    def draw(self, seed):
        self.random = np.random.default_rng(seed)
        self.n = LEVELS[seed % 3]
        self.shape = SHAPES[seed % 4]
        self.z = controls(self.random, self.shape, self.n)
        self.carry = random_state(self.random, self.shape, self.n)

    def states(self, carry=None):
        return as_complex(density.controlled_scan(self.z, self.carry if carry is None else carry))

    @pytest.mark.parametrize("scale", [0.01, 1, 1000, 3e37])
    def test_states_are_density_matrices(self, scale):
        self.z = controls(self.random, self.shape, self.n, scale)
        states = self.states()
        assert_array_equal(states, adjoint(states))
        eigenvalues = np.linalg.eigvalsh(states)
        assert_allclose(eigenvalues.sum(-1), 1, atol=5e-6)
        assert eigenvalues.min() > -2e-6
        purity = (eigenvalues**2).sum(-1)
        assert 1 / self.n - 1e-5 < purity.min() <= purity.max() < 1 + 1e-5
        assert_allclose(
            states, as_complex(density.controlled_scan(self.z, self.carry, **EXACT)), atol=5e-6
        )

    def test_splitting_time_changes_nothing(self):
        z, cut = self.z, self.random.integers(self.shape[1] + 1)
        whole = density.controlled_scan(z, self.carry)
        cotangent = normal(self.random, *whole.shape)
        grad, grad_carry = density.controlled_scan_backward(z, whole, cotangent, self.carry)
        early, middle = density.controlled_scan(z[:, :cut], self.carry, return_carry=True)
        late = density.controlled_scan(z[:, cut:], middle)
        grad_late, carried = density.controlled_scan_backward(
            z[:, cut:], late, cotangent[:, cut:], middle
        )
        grad_early, carried = density.controlled_scan_backward(
            z[:, :cut], early, cotangent[:, :cut], self.carry, grad_carry_out=carried
        )
        error = 5e-6 if self.shape[1] >= 256 else 0  # chunks round differently
        assert_close(np.concatenate([early, late], 1), whole, error)
        assert_close(np.concatenate([grad_early, grad_late], 1), grad, error)
        assert_close(carried, grad_carry, error)

    def test_fused_is_the_controller_and_then_the_primitive(self):
        a, c = density.controller(self.z)
        for hermitian in (False, True):
            states = density.scan(a, c, self.carry, hermitian=hermitian)
            assert_allclose(as_complex(states), self.states(), rtol=0, atol=2e-6)

    def test_two_carries_approach_by_the_product_of_the_gates(self):
        other = random_state(self.random, self.shape, self.n)
        start = np.linalg.norm(as_complex(other - self.carry), axis=(-2, -1))[:, None]
        kept = np.cumprod(1 / (1 + np.exp(-self.z[..., 0].astype(float))), axis=1)
        apart = np.linalg.norm(self.states(other) - self.states(), axis=(-2, -1))
        assert_allclose(apart, start * kept, atol=2e-6)

    def test_an_open_gate_keeps_the_eigenvalues(self):
        self.z[..., 0] = 200
        drift = np.linalg.eigvalsh(self.states()) - np.linalg.eigvalsh(
            as_complex(self.carry)[:, None]
        )
        assert np.abs(drift).max() < 2e-5

    def test_a_shut_gate_leaves_the_prepared_state(self):
        self.z[..., 0] = -200
        v = as_complex(self.z[..., self.n**2 :].reshape(*self.shape, self.n, 1, 2))
        prepared = (v @ adjoint(v) + 0.01 * np.eye(self.n)) / (adjoint(v) @ v + 0.01 * self.n)
        assert_allclose(self.states(), prepared, atol=4e-7)
        states = as_pairs(self.states())
        assert np.isfinite(density.controlled_scan_backward(self.z, states, states)[0]).all()

    def test_zero_controls_go_halfway_to_the_mixed_state(self):
        self.z[:] = 0
        states = self.states()
        before = np.concatenate([as_complex(self.carry)[:, None], states[:, :-1]], 1)
        assert_allclose(states, before / 2 + np.eye(self.n) / (2 * self.n), atol=2e-7)

    def test_steps_compose(self):
        a, c = steps(self.random, (self.shape[0], 2, self.shape[2]), self.n)
        (a1, a2), (c1, c2) = (np.split(as_complex(x), 2, axis=1) for x in (a, c))
        composed = density.scan(as_pairs(a2 @ a1), as_pairs(a2 @ c1 @ adjoint(a2) + c2))
        assert_close(composed[:, 0], density.scan(a, c)[:, 1], 1e-6)


def training_step(x, weight, bias, carry, cotangent, n, **options):
    states = density.layer(x, weight, bias, carry, levels=n, **options)
    grads = density.layer_backward(x, weight, bias, states, cotangent, carry, levels=n, **options)
    return states, *grads


def layer_inputs(shape, features, n):
    random = np.random.default_rng(3)
    return (
        normal(random, *shape[:2], features),
        *density.initial_parameters(features, shape[2], n, random),
        random_state(random, shape, n),
        normal(random, *shape, n, n, 2),
    )


@pytest.mark.parametrize("n", [3, 4])
@pytest.mark.parametrize(
    "baseline", [{"fused": False}, pytest.param(EXACT, marks=pytest.mark.long)], ids=str
)
def test_the_fused_layer_at_full_size(n, baseline):
    inputs = layer_inputs((32, 128, 64), 1453, n)
    states, *grads = training_step(*inputs, n)
    expected, *expected_grads = training_step(*inputs, n, **baseline)
    assert np.abs(states - expected).max() <= 5e-6
    for grad, wanted in zip(grads, expected_grads, strict=True):
        assert np.abs(grad - wanted).max() <= 1e-5 * np.abs(wanted).max()


@pytest.mark.parametrize("shape", [(5, 130, 37), (1, 5000, 2), (1, 1, 70)])
def test_threads_change_no_bits(shape):
    inputs = layer_inputs(shape, 600, 3)
    results = (training_step(*inputs, 3, threads=count) for count in (1, None))
    for one, many in zip(*results, strict=True):
        assert_array_equal(one, many)


@pytest.mark.parametrize(
    ("rows", "slots", "features"), [(1, 1, 1), (7, 5, 257), (523, 35, 31), (6, 2, 1030), (3, 2, 0)]
)
def test_projection_at_awkward_sizes(rows, slots, features):
    random = np.random.default_rng(4)
    x = normal(random, 2, rows + 1, features + 3)[::-1, 1:, 3:]
    weight, bias = normal(random, slots * 15, features), normal(random, slots * 15)
    grad = normal(random, 2, rows, slots, 15)
    wide = grad.reshape(2, rows, -1).astype(float)
    results = density.project(x, weight, bias), *density.project_backward(x, weight, grad)
    expected = (
        (x.astype(float) @ weight.T + bias).reshape(grad.shape),
        wide @ weight,
        np.einsum("btp,btf->pf", wide, x),
        wide.sum((0, 1)),
    )
    for result, wanted in zip(results, expected, strict=True):
        assert_allclose(result, wanted, rtol=0, atol=2e-6 * np.abs(wanted).max(initial=0))


@pytest.mark.parametrize(("name", "error"), [("float16", 4e-3), ("bfloat16", 3.2e-2)])
def test_narrow_storage_keeps_float32_states_and_the_invariants(name, error):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name, name)
    x, weight, *rest = layer_inputs((2, 128, 21), 200, 3)
    narrow = x.astype(dtype), weight.astype(dtype)
    widened = density.project(*(value.astype(np.float32) for value in narrow), rest[0])
    assert_array_equal(density.project(*narrow, rest[0]), widened.astype(dtype))
    results = training_step(*narrow, *rest, 3)
    assert [str(r.dtype) for r in results] == ["float32", name, name, "float32", "float32"]
    assert_allclose(np.trace(as_complex(results[0]), axis1=-2, axis2=-1), 1, atol=5e-6)
    assert_allclose(results[0], training_step(x, weight, *rest, 3, **EXACT)[0], atol=error)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("shape", [(2, 0, 3), (0, 4, 3), (2, 4, 0), (0, 400, 1)])
def test_empty_axes(shape, device):
    random = np.random.default_rng(5)
    a, c = steps(random, shape, 3)
    carry = normal(random, shape[0], shape[2], 3, 3, 2)
    states, last = density.scan(a, c, carry, return_carry=True, device=device)
    assert states.shape == a.shape
    assert_array_equal(last, carry)
    grads = density.scan_backward(a, states, None, grad_carry_out=carry, device=device)
    assert_array_equal(grads[2], carry)
    x, weight = normal(random, *shape[:2], 5), normal(random, 15 * shape[2], 5)
    states, last = density.layer(x, weight, return_carry=True, device=device)
    assert_allclose(as_complex(last), np.broadcast_to(np.eye(3) / 3, last.shape[:-1]))
    for grad in density.layer_backward(x, weight, None, states, states, device=device):
        assert not grad.any()


@pytest.mark.parametrize("shape", SHAPES)
def test_batch_and_time_may_have_any_strides(shape):
    a, c = steps(np.random.default_rng(6), shape, 3)
    shared = np.broadcast_to(a[:1, :1], a.shape)
    time_major = np.ascontiguousarray(c.swapaxes(0, 1)).swapaxes(0, 1)[::-1, ::-1]
    assert_array_equal(
        density.scan(shared, time_major, c[:, -1]),
        density.scan(shared.copy(), time_major.copy(), c[:, -1].copy()),
    )


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_offsets_past_32_bits(tmp_path, device):
    a, c = steps(np.random.default_rng(7), (2, 2, 17), 2)
    sparse = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(2, 2, 2**31 + 1024))
    far = sparse[..., : a[0, 0].size].reshape(a.shape)
    far[:] = a
    assert far.strides[1] > 2**33
    assert_array_equal(density.scan(far, c, device=device), density.scan(a, c, device=device))
    (tmp_path / "sparse").unlink()


@pytest.mark.parametrize("entry", [0, 1, 5, 14])
def test_nan_spreads_along_its_own_chain_alone(entry):
    z = controls(np.random.default_rng(8), (2, 4, 16), 3)
    z[1, 2, 7, entry] = np.nan
    spoiled = np.isnan(density.controlled_scan(z)).any((-3, -2, -1))
    assert np.argwhere(spoiled).tolist() == [[1, 2, 7], [1, 3, 7]]


def test_ctrl_c_ends_a_long_call():
    z = np.broadcast_to(np.ones((1, 1, 64, 24), np.float32), (4096, 128, 64, 24))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        density.controlled_scan(z, **EXACT)
    assert caught.traceback[-1].name == "call"


A = np.zeros((2, 4, 5, 3, 3, 2), np.float32)
X, W = np.zeros((2, 4, 7), np.float32), np.zeros((75, 7), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: density.scan(A.tolist(), A), "a must be a NumPy array or a PyTorch tensor"),
        (lambda: density.scan(A, None), "c must be a NumPy array, as a is"),
        (lambda: density.scan(A[0], A), r"a must have the shape \[B, T, G, N, N, 2\]"),
        (lambda: density.scan(A, A[:, 1:]), r"c must have the shape \[2, 4, 5, 3, 3, 2\], not"),
        (lambda: density.scan(A, A, A[0]), r"carry must have the shape \[2, 5, 3, 3, 2\]"),
        (lambda: density.scan(A, A, np.zeros((), "f4")), "carry cannot have 0 axes"),
        (lambda: density.scan(A[..., :1, :1, :], A), "a must hold matrices of 2, 3 or 4 rows"),
        (lambda: density.scan(A.astype(float), A), "a must be float32, not float64"),
        (lambda: density.scan(A, A.astype("f2")), "c must be float32, not float16"),
        (lambda: density.scan(A.astype("c8"), A), "a cannot be of type complex64; view it as"),
        (lambda: density.scan(A, A.astype(">f4")), "c cannot be of type >f4"),
        (lambda: density.scan(A.swapaxes(3, 4), A), "a must be contiguous from axis 2 on"),
        (lambda: density.scan(A, A, device="cuda"), "no CUDA backend"),
        (lambda: density.scan(A, A, device="gpu"), "device must be auto, cpu"),
        (lambda: density.scan(A, A, threads=-1), "thread count"),
        (lambda: density.scan(A, A, threads=2**40), "threads must be"),
        (lambda: density.scan(A, A, hermitian="no"), "hermitian must be True or False"),
        (lambda: density.scan_backward(A, A, A[1:]), "grad_states must have the shape"),
        (lambda: density.controlled_scan(X[..., None]), "controls must have 8, 15 or 24 entries"),
        (lambda: density.layer(X, W[:, 1:]), r"weight must have the shape \[75, 7\]"),
        (lambda: density.layer(X, W, levels=4), "weight must have 24 rows for each slot"),
        (lambda: density.layer(X, W, levels=5), "levels must be 2, 3 or 4"),
        (lambda: density.layer(X, W, W[0]), r"bias must have the shape \[75\]"),
        (lambda: density.layer(X.astype("f2"), W), "weight must be float16, not float32"),
        (lambda: density.layer(X.astype("i4"), W), "features must be float32 or float16 or"),
        (lambda: density.layer(X[..., ::-1], W), "features must be contiguous from axis 2"),
        (lambda: density.initial_parameters(0, 4), "features must be at least 1"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_large_results_memory_is_used_again_only_once_every_view_is_gone():
    a = np.ones((1, 300, 256, 2, 2, 2), np.float32)
    view = density.scan(0 * a, a)[0, -1]
    address = view.ctypes.data
    other = density.scan(0 * a, 2 * a)
    assert (view == 1).all()
    assert other[0, -1].ctypes.data != address
    del view
    assert density.scan(0 * a, a)[0, -1].ctypes.data == address
