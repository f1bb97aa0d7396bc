"""The imaging methods, and the controls of the scan and of the image."""

import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import oracle
import pytest
import tifffile
import weak_scenes as weak
from assay.ssb import SSB, Fit
from conftest import CALIBRATION, assert_refused, require, run_assay, run_json, simulate

METHODS = [
    "phase_of_mean",
    "mean_phase",
    "phase",
    "complex",
    "obf",
    "matched",
    "parallax",
    "icom",
    "wdd",
]
OPTICS = {"C10_nm": -5, "C12_nm": 1, "phi12_deg": 20, "C21_nm": 30, "phi21_deg": 50}
PHASE, LOG_AMPLITUDE = weak.glass(64, 0.01), weak.glass(64, 0.005, seed=1)
RADII = abs(weak.frequencies(64))
PASSBAND = (RADII > 0.3) & (RADII < 1.4)
EXACT = {"detector_step_mrad": 1000 * weak.WAVELENGTH_A / 16, "center_px": (20, 20)}


def band(image, within=PASSBAND):
    return np.fft.fft2(image)[within]


def gain(image, truth, within=PASSBAND):
    return np.vdot(band(truth, within), band(image, within)).real / np.sum(
        abs(band(truth, within)) ** 2
    )


def correlation(a, b):
    return np.sqrt(max(gain(a, b), 0) * max(gain(b, a), 0))


def through_focused_probe(image):
    half = np.minimum(RADII * weak.WAVELENGTH_A / 0.05, 1)
    transfer = (np.arccos(half) - half * np.sqrt(1 - half**2)) * 2 / np.pi
    return np.fft.ifft2(np.fft.fft2(image) * transfer).real


@pytest.fixture(scope="module")
def fractions():
    return weak.scan(PHASE, OPTICS)


@pytest.fixture(scope="module")
def engine(fractions):
    return SSB(fractions, *weak.CALIBRATION, **EXACT)


@pytest.mark.parametrize("step", [1, 2])
def test_phase_gives_true_radians_even_where_the_scan_aliases(fractions, step):
    ssb = SSB(fractions[::step, ::step], 200, 25, step * weak.STEP_A, **EXACT)
    phase = ssb.reconstruct(Fit(OPTICS), step, method="phase", damping=1e-4).phase
    nyquist = np.indices((64, 64)) % (64 // step) == 32 // step  # those axes are left at zero
    for ring in range(3, 15):
        within = (np.floor(10 * RADII) == ring) & ~nyquist.any(0)
        assert gain(phase, PHASE, within) == pytest.approx(1, abs=0.1)


def test_complex_tells_phase_from_absorption():
    ssb = SSB(weak.scan(PHASE, OPTICS, log_amplitude=LOG_AMPLITUDE), *weak.CALIBRATION, **EXACT)
    result = ssb.reconstruct(Fit(OPTICS), method="complex", damping=1e-4)
    for image, truth in ((result.phase, PHASE), (np.log(result.amplitude), LOG_AMPLITUDE)):
        assert gain(image, truth) == pytest.approx(1, abs=0.05)
        assert correlation(image, truth) > 0.99


@pytest.mark.parametrize("method", [name for name in METHODS if name != "icom"])
def test_each_method_corrects_the_aberrations(engine, method):
    result = engine.reconstruct(Fit(OPTICS), method=method)
    assert correlation(result.phase, PHASE) > (0.75 if method == "parallax" else 0.9)
    assert correlation(engine.reconstruct(Fit(), method=method).phase, PHASE) < 0.85
    assert (result.amplitude is not None) == (method in ("complex", "wdd"))
    assert result.summary["method"] == method


def test_icom_has_the_transfer_of_the_apertures_overlap():
    ssb = SSB(weak.scan(PHASE, {}), *weak.CALIBRATION, **EXACT)
    expected = through_focused_probe(PHASE)
    image = ssb.reconstruct(Fit(), method="icom").phase
    assert correlation(image, expected) > 0.99
    assert gain(image, expected) == pytest.approx(1, abs=0.03)


def test_the_loss_is_lowest_at_the_true_optics_and_the_same_at_every_factor(engine):
    losses = [engine.reconstruct(Fit(OPTICS), f, method="mean_phase").loss for f in (1, 2, 3, 4, 8)]
    assert len(set(losses)) == 1
    assert losses[0] < engine.reconstruct(Fit({"C10_nm": -3}), method="mean_phase").loss


@pytest.mark.parametrize("method", METHODS)
def test_neither_threads_nor_memory_change_the_bits(fractions, method):
    tight = SSB(fractions, *weak.CALIBRATION, threads=1, memory_bytes=6e7)
    images = [
        ssb.reconstruct(Fit(OPTICS), method=method).phase
        for ssb in (tight, SSB(fractions, *weak.CALIBRATION))
    ]
    np.testing.assert_array_equal(*images)


@pytest.mark.parametrize(
    ("kernels", "C10_nm", "older"),
    [
        ({"ssb": "phase_of_mean", "obf": "obf", "parallax": "parallax", "wdd": "wdd"}, -5, None),
        ({"icom": "icom"}, 0, None),
        ({"mf": "matched"}, -5, "quantem-0.1.9"),
    ],
)
def test_the_methods_agree_with_quantems(kernels, C10_nm, older, peer_python, tmp_path):
    optics, scan = OPTICS if C10_nm else {}, tmp_path / "scan.npy"
    np.save(scan, weak.scan(PHASE, optics))
    folder = require(peer_python.parents[1] / older, "run `make peers`") if older else ""
    arguments = [scan, EXACT["detector_step_mrad"], 10 * C10_nm, *kernels]
    subprocess.run(
        [peer_python, Path(__file__).with_name("quantem_images.py"), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(folder)},
        check=True,
    )
    ssb, theirs = SSB(scan, *weak.CALIBRATION, **EXACT), np.load(tmp_path / "scan.npz")
    for kernel, method in kernels.items():
        ours = ssb.reconstruct(Fit({"C10_nm": C10_nm}), method=method).phase
        assert correlation(ours, theirs[kernel]) > 0.995, kernel


def test_the_resolution_follows_the_dose(fractions):
    sharp, faint = (
        SSB(counts, *weak.CALIBRATION).reconstruct(Fit(OPTICS))
        for counts in (weak.counted(fractions, 1e7), weak.counted(fractions, 2e4))
    )
    assert 0.5 <= sharp.resolution_A < 0.6 < faint.resolution_A < 1.5
    assert max(sharp.ring_correlation["correlation"]) > 0.99
    vacuum = weak.counted(np.broadcast_to(fractions.mean((0, 1)), fractions.shape), 1e4)
    assert SSB(vacuum, *weak.CALIBRATION).reconstruct(Fit(OPTICS)).resolution_A is None


def test_the_virtual_images_add_up_to_each_frame(small):
    result = SSB(small.path, 200, 25, 0.25).reconstruct(Fit())
    np.testing.assert_allclose(result.bright_field + result.dark_field, small.counts.sum((2, 3)))
    assert oracle.phase_at_atoms(result.dark_field, 0.25, small.atoms) > 0.2


def test_the_filters(engine):
    plain = engine.reconstruct(Fit(OPTICS)).phase
    filtered = engine.reconstruct(Fit(OPTICS), lowpass_inv_A=1, highpass_inv_A=0.25).phase
    for radius, expected in [(0.125, 0), (0.25, 0.5), (0.625, 1), (1, 0.5), (1.5, 0)]:
        assert gain(filtered, plain, radius == RADII) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_the_taper_is_a_window_on_the_scan(fractions, device):
    part = fractions[:20, :24]
    inside = [np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5 for n in part.shape[:2]]
    window = np.outer(*(np.sin(np.pi / 2 * np.minimum(x / 5, 1)) ** 2 for x in inside))
    faded = part.mean((0, 1)) + window[..., None, None] * (part - part.mean((0, 1)))
    images = [
        SSB(data, *weak.CALIBRATION, taper_px=taper, device=device, clean=False, **EXACT)
        .reconstruct(Fit(OPTICS))
        .phase
        for data, taper in ((part, 5), (faded, 0))
    ]
    np.testing.assert_allclose(*images, atol=2e-5)


@pytest.mark.parametrize("region", [(5, 45, 0, 64), (3, 50, 10, 51)])
def test_a_region_equals_the_cropped_scan(small, region):
    cropped = small.counts[slice(*region[:2]), slice(*region[2:])]
    whole = SSB(small.path, 200, 25, 0.25, region=region).reconstruct()
    np.testing.assert_array_equal(whole.phase, SSB(cropped, 200, 25, 0.25).reconstruct().phase)
    assert not any("overrules" in text for text in whole.warnings)


@pytest.mark.parametrize("name", ["mask.npy", "mask.csv"])
def test_masked_pixels_count_for_nothing(small, tmp_path, name):
    counts = small.counts
    mask = np.zeros(counts.shape[2:], bool)
    mask[len(mask) // 2 :, 17:22] = True
    np.save(tmp_path / "mask.npy", mask)
    np.savetxt(tmp_path / "mask.csv", mask, "%d", ",")
    counts[..., mask] = counts[::-1, ::-1][..., mask]
    np.save(tmp_path / "spoilt.npy", counts)
    options = ("--mask", tmp_path / name, "-o", tmp_path / "r.h5")
    clean, spoilt = (
        run_json("ssb", scan, *CALIBRATION, *options)
        for scan in (small.path, tmp_path / "spoilt.npy")
    )
    assert spoilt["aberrations"] == clean["aberrations"]
    assert oracle.wavefront_error(clean["aberrations"], small.truth["aberrations"]) < 0.1
    in_python = SSB(counts, 200, 25, 0.25, mask=mask).calibration
    assert in_python.disk_pixels == clean["calibration"]["disk_pixels"]
    with h5py.File(tmp_path / "r.h5") as result:
        np.testing.assert_array_equal(result["mask"], mask)
        assert result["bright_field"].shape == counts.shape[:2]
        assert result["ring_correlation/correlation"][()].max() > 0.9


@pytest.mark.parametrize(
    ("step", "C10_nm", "phrase"),
    [(2, 0, "scan step is larger"), (1, -70, "detector is too coarse")],
)
def test_coarse_sampling_draws_a_warning_that_says_what_would_do(tmp_path, step, C10_nm, phrase):
    options = {"specimen": "glass", "scan_shape": "32x32", "scan_step": step, "dose": 1e5}
    scan = simulate(tmp_path, aberrations={"C10_nm": C10_nm}, **options)
    ssb = SSB(scan.path, 200, 25, step)
    fit = ssb.find_aberrations("none", aberrations={"C10_nm": C10_nm})
    assert any(phrase in text and "would do" in text for text in ssb.reconstruct(fit).warnings)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--region 0,10,0", "4 whole numbers"),
        ("--region 0,99,0,10", "not within the scan"),
        ("--damping 0.3 --upsample 30 --scan-step=9", "aliases"),
        ("--scan-step=1,2,3", "a matrix's four"),
        ("--scan-step=1,2,2,4", "nearly parallel"),
        ("--taper 40", "taper"),
        ("--method obf --damping 0.1", "has no damping"),
        ("--method phase --damping 0", "damping"),
        ("--lowpass 0.2 --highpass 0.5", "nothing is left"),
        ("--mask absent.npy", "absent.npy"),
    ],
)
def test_refusals(small, tmp_path, options, phrase):
    given = CALIBRATION[:4] if "--scan-step" in options else CALIBRATION
    done = run_assay("ssb", small.path, *given, *options.split(), "-o", tmp_path / "r.h5")
    assert_refused(done, phrase)


def test_a_mask_of_the_wrong_shape(small):
    with pytest.raises(ValueError, match="The mask is 3 x 4, but the detector"):
        SSB(small.path, 200, 25, 0.25, mask=np.zeros((3, 4)))


@pytest.mark.parametrize(
    ("steps", "resample"),
    [
        ("0.5,0.25", lambda scan: scan[::2]),
        ("0.25,0,0.25,0.25", lambda scan: np.array([np.roll(scan[i], -i, 0) for i in range(64)])),
        ("0,0.25,0.25,0", lambda scan: scan.swapaxes(0, 1)),
    ],
)
def test_any_scan_matrix_gives_the_same_optics(fractions, tmp_path, steps, resample):
    np.save(tmp_path / "scan.npy", resample(fractions))
    optics = ("--voltage", 200, "--semiangle", 25, "--scan-step", steps)
    found = run_json("ssb", tmp_path / "scan.npy", *optics, "-o", tmp_path / "r.h5")
    assert oracle.wavefront_error(found["aberrations"], OPTICS) < 0.05
    assert oracle.angle_between(found["rotation_deg"], 0) < 0.3
    assert not found["transposed"]

    matrix = np.reshape(found["calibration"]["scan_matrix_A"], (2, 2))
    image = SSB(resample(fractions), 200, 25, matrix, **EXACT).reconstruct(Fit(OPTICS), 2).phase
    square = SSB(fractions, *weak.CALIBRATION, **EXACT).reconstruct(Fit(OPTICS)).phase
    assert np.corrcoef(image[::2, ::2].ravel(), resample(square).ravel())[0, 1] > 0.95
    with tifffile.TiffFile(tmp_path / "r.tif") as file:
        per_nm = file.pages[0].resolution[::-1]
    expected = 10 * found["upsampling_factor"] / np.linalg.norm(matrix, axis=0)
    assert per_nm == pytest.approx(expected)


def test_a_vacuum_probe_accounts_for_a_patterned_aperture(tmp_path):
    k = weak.frequencies(64)
    shading = 1 - 0.7 * np.exp(-((abs(k - 0.3 + 0.2j) / 0.35) ** 2))
    turned = np.rot90(weak.scan(PHASE, OPTICS, shading=shading), axes=(2, 3))
    probe = np.rot90(weak.scan(0 * PHASE, OPTICS, shading=shading)[0, 0])
    plain = SSB(turned, *weak.CALIBRATION).find_aberrations()
    measured = SSB(turned, *weak.CALIBRATION, vacuum_probe=probe).find_aberrations()
    assert plain.explained < 0.97 < 0.99 < measured.explained
    assert oracle.wavefront_error(measured.aberrations, OPTICS) < 0.03

    np.save(tmp_path / "scan.npy", turned)
    np.save(tmp_path / "probe.npy", 7 * np.roll(probe, 1, 0) + 1e-4)
    options = ("--vacuum-probe", tmp_path / "probe.npy", "-o", tmp_path / "r.h5")
    found = run_json("ssb", tmp_path / "scan.npy", *CALIBRATION, *options)
    assert found["explained"] == pytest.approx(measured.explained, abs=1e-3)


@pytest.mark.parametrize(
    ("probe", "phrase"),
    [(np.ones((3, 4)), "is 3 x 4"), (np.zeros((32, 36)), "dark"), (np.nan, "finite")],
)
def test_a_useless_vacuum_probe(small, probe, phrase):
    probe = np.full((32, 36), probe) if np.isscalar(probe) else probe
    with pytest.raises(ValueError, match=phrase):
        SSB(small.path, 200, 25, 0.25, vacuum_probe=probe)
