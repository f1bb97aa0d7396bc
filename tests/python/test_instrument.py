"""The simulator's instrument, each fault against what it means."""

import numpy as np
import pytest
from conftest import assert_refused, run_assay, simulate
from scipy import ndimage

EXACT = {"specimen": "mos2", "dose": 0, "rotation": 40, "scan_shape": "3x4", "scan_step": 0.5}
DEFOCUS = {"C10_nm": -2}


def patterns(folder, aberrations=DEFOCUS, **options):
    return np.array(simulate(folder, aberrations=aberrations, **EXACT | options).counts, float)


def mismatch(found, expected):
    """As a share of what changes from one position to the next."""
    return np.std(found - expected) / np.std(expected - expected.mean((0, 1)))


def test_focal_spread_is_a_mean_over_defocus(tmp_path):
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    series = [patterns(tmp_path, {"C10_nm": -2 + 2 * node}) for node in nodes]
    expected = np.average(series, 0, weights)
    assert mismatch(patterns(tmp_path, focal_spread=2), expected) < 0.02
    assert mismatch(patterns(tmp_path), expected) > 0.3


def test_source_size_is_a_mean_over_positions(tmp_path):
    fine = {"scan_shape": "21x21", "scan_step": 0.2}
    sharp, rms_in_steps = patterns(tmp_path, **fine), 0.8 / 2.3548 / 0.2
    expected = ndimage.gaussian_filter(sharp, (rms_in_steps, rms_in_steps, 0, 0))[7:14, 7:14]
    assert mismatch(patterns(tmp_path, source_size=0.8, **fine)[7:14, 7:14], expected) < 0.02
    assert mismatch(sharp[7:14, 7:14], expected) > 0.3


def test_an_incoherent_beam_leaves_vacuum_as_it_is(tmp_path):
    vacuum = {"specimen": "vacuum", "descan": (1, -2)}
    mixed = patterns(tmp_path, source_size=0.6, focal_spread=2, **vacuum)
    np.testing.assert_allclose(mixed, patterns(tmp_path, **vacuum), atol=1e-8)


def test_detector_blur_is_scipys(tmp_path):
    shape = {"detector_shape": "48x56"}
    expected = ndimage.gaussian_filter(
        patterns(tmp_path, **shape), (0, 0, 0.8, 0.8), mode="nearest"
    )
    np.testing.assert_allclose(patterns(tmp_path, detector_blur=0.8, **shape), expected, atol=1e-9)


@pytest.mark.parametrize("specimen", [{}, {"specimen": "silicon", "thickness": 4}])
def test_an_oval_disk_is_the_round_one_stretched(tmp_path, specimen):
    options = specimen | {"detector_shape": "96x96", "disk_radius": 30, "transpose": "yes"}
    oval = patterns(tmp_path, ellipticity=0.15, ellipse_azimuth=25, **options)
    turn = np.exp(1j * np.radians(25))
    rows, columns = np.indices((96, 96)) - 48
    along = (rows + 1j * columns) / turn
    source = (along.real / np.sqrt(1.15) + 1j * along.imag * np.sqrt(1.15)) * turn
    np.testing.assert_array_less(oval[..., abs(source) > 31.5].mean((0, 1)), oval.max() / 10)
    inside = source[abs(source) < 26]
    round_disk = patterns(tmp_path, **options).reshape(12, 96, 96)
    places = 48 + inside.real, 48 + inside.imag
    expected = np.reshape([ndimage.map_coordinates(x, places) for x in round_disk], (3, 4, -1))
    # Splines miss the sharp edges of the diffracted disks by a few percent.
    assert mismatch(oval[..., abs(source) < 26], expected) < 0.05
    assert mismatch(round_disk[:, abs(source) < 26].reshape(3, 4, -1), expected) > 0.15


def test_drift_moves_the_specimen_evenly_in_time(tmp_path):
    row = {"scan_shape": "1x9"}
    # The specimen follows the probe at half its speed, which halves the step.
    drifting = patterns(tmp_path, drift=(0, 2), **row)
    assert mismatch(drifting[:, ::2], patterns(tmp_path, **row)[:, :5]) < 1e-3


def test_jitter_displaces_each_row_as_the_truth_says(tmp_path):
    scan = simulate(tmp_path, aberrations=DEFOCUS, **EXACT, line_jitter=0.3)
    jittered, shift = np.array(scan.counts, float), np.array(scan.truth["row_shifts_A"][-1])
    # A drift that displaces the last position just as much.
    last = patterns(tmp_path, drift=-shift)[-1, -1]
    np.testing.assert_allclose(jittered[-1, -1], last, atol=1e-3 * last.max())
    tall = simulate(tmp_path, specimen="vacuum", scan_shape="400x1", line_jitter=0.3)
    assert np.std(tall.truth["row_shifts_A"]) == pytest.approx(0.3, rel=0.1)


def test_the_dark_offset_is_added_before_clipping(tmp_path):
    plain = patterns(tmp_path, dose=20000)
    faulty = patterns(tmp_path, dose=20000, dark_offset=5, clip=25)
    assert plain.max() > 25
    np.testing.assert_array_equal(faulty, np.minimum(plain + 5, 25))


def test_gold_is_a_ball_in_vacuum(tmp_path):
    scan = simulate(tmp_path, specimen="gold", diameter=3, scan_shape="3x3", scan_step=25, dose=0)
    assert np.linalg.norm(scan.atoms - (25, 25, 0), axis=1).max() == pytest.approx(15, abs=0.8)
    assert len(scan.atoms) == pytest.approx(4 / 4.078**3 * 4 / 3 * np.pi * 15**3, rel=0.06)
    in_disk = scan.counts[..., np.hypot(*(np.indices((64, 64)) - 32)) < 21].sum(-1)
    assert in_disk[0, 0] == pytest.approx(1, abs=1e-3)
    assert in_disk[1, 1] < 0.98


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--source-size", -1), "source size"),
        (("--source-size", 10), "coherent probes"),
        (("--focal-spread", "nan"), "focal"),
        (("--ellipticity", 2), "ellipticity"),
        (("--dose", 0, "--clip", 10), "dose"),
        (("--specimen", "gold", "--thickness", 3), "diameter"),
    ],
)
def test_an_impossible_instrument_is_refused(tmp_path, options, cause):
    assert_refused(run_assay("simulate", "-o", tmp_path / "a.npy", *options), cause)
