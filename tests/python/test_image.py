"""Both backends against a zero-insertion construction in NumPy."""

import numpy as np
import oracle
import pytest
from assay.ssb import SSB, Fit, wavefront_error

STEP_A = 0.9
SCAN = (12, 9)
ALL_ORDERS = {
    name: value
    for n, m in oracle.TERMS
    for name, value in {
        f"C{n}{m}_nm": (1 + m / 4) * oracle.nm_per_edge_radian(n) * (-8 if n + m == 1 else 1),
        f"phi{n}{m}_deg": 17.0 * n + m,
    }.items()
    if m or name.startswith("C")
}
# chi is pi four bins along the rows, where the two sidebands then cancel.
CANCELLING_NM = 1 / (10 * oracle.wavelength(200) * (4 / (SCAN[0] * STEP_A)) ** 2)
FITS = {
    "aberrated": Fit(ALL_ORDERS, rotation_deg=-169, transposed=True),
    "perfect": Fit(),
    "cancelling": Fit({"C10_nm": CANCELLING_NM}, rotation_deg=31),
}


@pytest.fixture(scope="module")
def counts():
    rows, columns = np.indices((15, 16))
    disk = np.clip(5.3 - np.hypot(rows - 7.2, columns - 7.9), 0, 1)
    return np.random.default_rng(0).poisson(40 * disk, (*SCAN, *disk.shape))


@pytest.mark.parametrize("factor", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("optics", FITS)
def test_backends_match_zero_insertion(counts, optics, factor):
    for device in ("cpu", "reference"):
        ssb = SSB(counts, 200, 25, STEP_A, device=device)
        result = ssb.reconstruct(FITS[optics], factor, method="phase_of_mean")
        expected = oracle.phase_of_mean(counts, ssb.calibration, FITS[optics], factor)
        assert result.backend == device
        assert np.abs(expected).max() > 0.01
        np.testing.assert_allclose(result.phase, expected, rtol=0, atol=2e-5)


def test_a_simulated_crystal_matches_too(small):
    counts = small.counts[:24, :30]
    ssb = SSB(counts, 200, 25, 0.25)
    fit = Fit(small.truth["aberrations"], -169, True)
    expected = oracle.phase_of_mean(counts, ssb.calibration, fit, 2)
    found = ssb.reconstruct(fit, 2, method="phase_of_mean").phase
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize(("step_A", "factor"), [(0.16, 1), (0.373, 3), (0.5, 4), (1.0, 7)])
def test_automatic_factor_holds_every_frequency(counts, step_A, factor):
    result = SSB(counts, 300, 30, step_A).reconstruct(Fit())
    assert result.upsampling_factor == factor
    assert result.pixel_size_A == step_A / factor
    assert not any("upsampling" in text for text in result.warnings)


def test_automatic_factor_is_lowered_with_a_warning(counts):
    long_scan = np.tile(counts[:2], (1, 100, 1, 1))
    result = SSB(long_scan, 300, 30, 1.0).reconstruct(Fit())
    assert result.phase.shape == (8, 3600)
    assert any("4096" in text for text in result.warnings)


def test_wavefront_error_matches_the_oracle():
    expected = oracle.wavefront_error(ALL_ORDERS, {"C10_nm": -9})
    assert wavefront_error(ALL_ORDERS, {"C10_nm": -9}, 200, 25) == pytest.approx(expected, rel=5e-3)
