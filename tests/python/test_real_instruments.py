"""Fits with the default options, of thick specimens and through imperfect instruments."""

import dataclasses
import re

import numpy as np
import oracle
import pytest
from assay.ssb import SSB, Fit, load_result
from conftest import assert_refused, run_assay, run_json
from instrument_sets import cached, widened

SMALL = {"scan_shape": "48x48", "scan_step": 0.4, "detector_shape": "48x48", "disk_radius": 15}
MOS2 = SMALL | {"specimen": "mos2", "semiangle": 28, "rotation": 40, "dose": 20000}
DEFOCUS = {"C10_nm": -4}


def mos2(**options):
    return cached(**{"aberrations": DEFOCUS} | MOS2 | options)


def fitted(scan, **options):
    return SSB(scan.counts, *scan.calibration).find_aberrations(**options)


def assert_measured(fit, name, truth, precision):
    values = vars(fit) | fit.aberrations
    assert abs(values[name] - truth) <= 2.5 * fit.errors[name]
    assert fit.errors[name] <= precision


def assert_only_defocus(fit, truth, precision):
    assert_measured(fit, "C10_nm", truth["aberrations"]["C10_nm"], precision)
    assert fit.aberrations["C12_nm"] <= 3 * fit.errors["C12_nm"]
    assert not any(list(fit.aberrations.values())[3:])
    assert oracle.angle_between(fit.rotation_deg, truth["rotation_deg"]) <= 1.5
    assert fit.transposed == truth["transposed"]


def test_the_demo_has_coma_and_nothing_higher():
    optics = {"C10_nm": -8, "C12_nm": 2, "phi12_deg": 30, "C21_nm": 60, "phi21_deg": 50}
    fit = fitted(cached(aberrations=optics, rotation=133))
    for name, value in optics.items():
        assert_measured(fit, name, value, abs(value) / 10)
    higher = [name for name in fit.aberrations if re.match("C[345]", name)]
    assert not any(fit.aberrations[name] for name in higher)
    assert all(fit.upper_bounds[name] > 0 for name in higher)
    assert (fit.trusted_order, fit.warnings) == (5, [])


@pytest.mark.parametrize(
    ("fault", "name"),
    [({"focal_spread": 4}, "focal_spread_nm"), ({"detector_blur": 0.8}, "detector_blur_px")],
)
def test_the_instrument_is_measured_and_leaves_the_defocus_alone(fault, name):
    scan, (size,) = mos2(**fault), fault.values()
    fit = fitted(scan)
    assert_only_defocus(fit, scan.truth, 0.25)
    assert_measured(fit, name, size, size / 2 + 0.2)
    assert vars(fit)[name] == pytest.approx(size, rel=0.15)
    assert fit.warnings == []
    held = fitted(scan, **{name: size})
    assert vars(held)[name] == size
    assert name not in held.errors


def test_absorption_is_measured():
    clear, absorbing = (fitted(mos2(specimen="glass", absorption=ratio)) for ratio in (0, 0.2))
    assert absorbing.amplitude_contrast - clear.amplitude_contrast == pytest.approx(0.2, abs=0.04)
    assert_measured(absorbing, "C10_nm", -4, 0.2)


@pytest.mark.parametrize("factor", [1.15, 1.4])
def test_oblong_pixels_are_not_astigmatism(factor):
    scan = mos2()
    result = SSB(widened(scan.counts, factor), *scan.calibration).reconstruct()
    assert result.calibration.ellipticity == pytest.approx(factor - 1, abs=0.01)
    assert abs(result.calibration.ellipse_azimuth_deg) < 2
    assert oracle.wavefront_error(result.fit.aberrations, DEFOCUS, 200, 28) < 0.05
    assert result.warnings == []


def test_a_dark_offset_is_taken_away():
    scan = mos2()
    plain, raised = (SSB(scan.counts + n, *scan.calibration).reconstruct() for n in (0, 20))
    assert plain.calibration.dark_offset == 0
    assert raised.calibration.dark_offset == pytest.approx(20, abs=0.5)
    assert np.std(raised.phase - plain.phase) < 0.05 * np.std(plain.phase)


def test_clipping_is_named():
    scan = mos2()
    result = SSB(np.minimum(scan.counts, 31), *scan.calibration).reconstruct()
    in_disk = scan.counts[..., scan.counts.mean((0, 1)) > 14]
    assert result.calibration.clipped_share == pytest.approx(np.mean(in_disk >= 31), abs=0.03)
    assert "clipped at 31 counts, which makes the phase too small" in result.warnings[0]
    assert result.quantitative_band_inv_A is None


def test_silicon_gets_its_depth_unless_that_is_forbidden():
    scan = cached(specimen="silicon", thickness=10, aberrations={"C10_nm": -5}, dose=1e4, **SMALL)
    fit = fitted(scan)
    assert_only_defocus(fit, scan.truth, 0.7)
    assert fit.depth_spread_nm == pytest.approx(10, rel=0.25)
    assert fitted(scan, tilt=False).depth_spread_nm == 0


def test_two_nanometres_of_a_strong_crystal_need_no_instrument():
    scan = cached(thickness=2, aberrations={"C10_nm": -5}, dose=1e4, **SMALL)
    fit = fitted(scan)
    assert_only_defocus(fit, scan.truth, 0.1)
    assert fit.focal_spread_nm == fit.detector_blur_px == 0


WIDE = {"scan_shape": "48x48", "scan_step": 0.4}
THICK = [
    {"thickness": 16, "tilt": (4, 0), "rotation": 27, "aberrations": DEFOCUS, "dose": 1e4} | SMALL,
    {"thickness": 10, "aberrations": {"C10_nm": -10}, "dose": 1e4, "disk_radius": 12} | WIDE,
    {"thickness": 15, "voltage": 300, "semiangle": 21.4, "aberrations": {"C10_nm": 22.4}}
    | {"rotation": 40, "dose": 1500, **WIDE},
]


@pytest.mark.parametrize("options", THICK)
def test_a_thick_crystal_is_right_or_says_what_it_cannot_tell(options):
    scan = cached(**options)
    result = SSB(scan.counts, *scan.calibration).reconstruct()
    fit, truth = result.fit, scan.truth
    if fit.rotation_resolved:
        assert_measured(fit, "C10_nm", truth["aberrations"]["C10_nm"], 3)
        assert oracle.angle_between(fit.rotation_deg, truth["rotation_deg"]) < 5
        assert not fit.transposed
    else:
        turns = np.array([fit.rotation_deg, *fit.rivals["rotation_deg"]])
        mirrored = np.array([fit.transposed, *fit.rivals["transposed"]], bool)
        assert np.any((oracle.angle_between(turns, truth["rotation_deg"]) < 5) & ~mirrored)
    assert fit.detector_blur_px == 0
    assert any("too thick" in text for text in result.warnings)
    assert (result.quantitative_band_inv_A, result.resolution_A) == (None, None)


@pytest.mark.parametrize("descan", [0, 1])
def test_a_particle_in_vacuum_is_not_descan_and_is_too_strong(descan):
    shape = SMALL | {"scan_shape": "64x64", "descan": (descan, 0)}
    scan = cached(specimen="gold", aberrations=DEFOCUS, rotation=70, **shape)
    result = SSB(scan.counts, *scan.calibration).reconstruct()
    assert result.calibration.descan_px == pytest.approx(descan, abs=0.15)
    assert_only_defocus(result.fit, scan.truth, 0.3)
    assert "too strongly" in result.warnings[0]


def test_a_wrong_semiangle_is_named_with_both_remedies():
    fit = SSB(mos2().counts, 200, 22, 0.4).find_aberrations()
    pattern = r"step is ([\d.]+) .* semiangle is ([\d.]+) mrad.* would be (-[\d.]+) nm"
    step, semiangle, defocus = map(float, re.search(pattern, fit.warnings[0]).groups())
    assert (step, semiangle) == pytest.approx((0.4 * 28 / 22, 28), rel=0.015)
    assert defocus == pytest.approx(-4, abs=0.25)


def test_earlier_optics_bring_the_step_that_they_measured():
    earlier = SSB(mos2().counts, 200, 28, 0.37).reconstruct()
    again = SSB(mos2().counts, optics=earlier).reconstruct()
    assert again.calibration.scan_step_A == pytest.approx(0.4, rel=0.015)
    assert again.warnings == []


@pytest.mark.parametrize("name", ["semiangle_mrad", "scan_step_A"])
def test_what_is_left_out_is_measured(name):
    given = {"voltage_kV": 200, "semiangle_mrad": 28, "scan_step_A": 0.4}
    result = SSB(mos2().counts, **given | {name: None}).reconstruct()
    assert getattr(result.calibration, name) == pytest.approx(given[name], rel=0.015)
    assert_measured(result.fit, "C10_nm", -4, 0.25)
    assert "was not given, and measures" in result.warnings[0]


def test_vacuum_cannot_stand_in_for_a_calibration(tmp_path):
    np.save(tmp_path / "a.npy", mos2(specimen="vacuum").counts)
    given = ("--voltage", 200, "--semiangle", 28, "-o", tmp_path / "r.h5")
    assert_refused(run_assay("ssb", tmp_path / "a.npy", *given), "not be measured", "--scan-step")


def test_an_exchanged_shape_is_noticed():
    stack = mos2(scan_shape="40x56").counts.reshape(-1, 48, 48)
    wrong = SSB(stack, 200, 28, 0.4, scan_shape=(56, 40)).reconstruct()
    assert "a scan as 40 x 56, and not as 56 x 40" in wrong.warnings[0]
    assert SSB(stack, 200, 28, 0.4, scan_shape=(40, 56)).reconstruct().warnings == []


def test_the_shear_of_a_drifting_scan_is_corrected():
    # In the time of a scan 19.2 angstroms long, the specimen moves 4% and 6% of that.
    fit = fitted(mos2(drift=(0.77, -1.15)))
    assert fit.scan_shear == pytest.approx((-0.04, 0.06), abs=0.012)
    assert oracle.wavefront_error(fit.aberrations, DEFOCUS, 200, 28) < 0.04
    assert fit.warnings == []


def test_a_defocus_that_rises_across_the_field():
    # Eight strips, each from a scan at its own defocus.
    scans = [mos2(aberrations={"C10_nm": -4 + 0.75 * (i - 3.5)}) for i in range(8)]
    counts = np.hstack([scan.counts[:, 6 * i : 6 * i + 6] for i, scan in enumerate(scans)])
    ssb = SSB(counts, 200, 28, 0.4)
    fit = ssb.find_aberrations()
    assert fit.defocus_slope == pytest.approx((0, 0.75 / 0.24), abs=0.5)
    assert_measured(fit, "C10_nm", -4, 0.3)
    sloped, level = (
        ssb.reconstruct(f) for f in (fit, dataclasses.replace(fit, defocus_slope=(0, 0)))
    )
    truth = oracle.true_phase(scans[0], sloped)
    scores = [np.corrcoef(each.phase.ravel(), truth.ravel())[0, 1] for each in (sloped, level)]
    assert scores[0] > scores[1] + 0.01


@pytest.mark.parametrize(("specimen", "drift"), [("glass", (5, -7)), ("mos2", (-3, 1))])
def test_repeated_scans_are_registered(tmp_path, specimen, drift):
    # Every other position of a finer scan, so that the drifts end in half a step.
    fine = {"specimen": specimen, "scan_shape": "96x96", "scan_step": 0.2, "dose": 5000}
    scan, paths = mos2(**fine), [tmp_path / "a.npy", tmp_path / "b.npy"]
    np.save(paths[0], scan.counts[:80:2, :80:2])
    np.save(paths[1], np.roll(scan.counts, drift, (0, 1))[:80:2, :80:2])
    given = ("--voltage", 200, "--semiangle", 28, "--scan-step", 0.4, "-o", tmp_path / "r.h5")
    source = run_json("ssb", *paths, "--sum", *given)["source"]
    found = source["drift_rows"][1], source["drift_columns"][1]
    assert found == pytest.approx(np.divide(drift, 2), abs=0.15)
    summed = load_result(tmp_path / "r.h5")
    assert summed.summary["source"] == source
    alone = SSB(paths[0], 200, 28, 0.4).reconstruct()
    truth, bands = oracle.true_phase(scan, alone), [(0.2, 0.8), (0.8, 1.3)]
    of_sum, of_one = (
        oracle.share_of_phase(each.phase, truth, each.pixel_size_A, bands)
        for each in (summed, alone)
    )
    assert of_sum == pytest.approx(of_one, abs=0.06)


def test_edited_optics_are_scored():
    scan = mos2()
    ssb = SSB(scan.counts, *scan.calibration)
    fit = ssb.find_aberrations()
    near, far = (
        ssb.reconstruct(dataclasses.replace(fit, aberrations={"C10_nm": value}))
        for value in (-4.1, -9)
    )
    assert near.fit.agreement > 1.5 * far.fit.agreement
    assert near.warnings == []
    assert "a wrong given value" in far.warnings[0]
    assert ssb.reconstruct(Fit(DEFOCUS, rotation_deg=130)).fit.trusted_order == 0


@pytest.mark.parametrize(
    "options",
    [
        {"specimen": "mos2"},
        {"specimen": "graphene", "voltage": 80, "semiangle": 31},
        {"specimen": "mos2", "focal_spread": 2, "detector_blur": 0.6, "dark_offset": 5},
    ],
)
def test_the_default_image_is_in_radians(options):
    scan = mos2(**options)
    result = SSB(scan.counts, *scan.calibration).reconstruct()
    radius = scan.truth["semiangle_mrad"] / 1000 / oracle.wavelength(scan.truth["voltage_kV"])
    bands = radius * np.array([(0.2, 0.6), (0.6, 1.05), (1.05, 1.5)])
    truth = oracle.true_phase(scan, result)
    shares = oracle.share_of_phase(result.phase, truth, result.pixel_size_A, bands)
    print("shares of the true phase", np.round(shares, 2), result.quantitative_band_inv_A)
    assert shares == pytest.approx([1, 1, 1], abs=0.1)
    low, high = result.quantitative_band_inv_A
    assert low < 0.6 * radius < 1.05 * radius < high


@pytest.mark.parametrize(
    "C10_nm", [-150, *(pytest.param(n, marks=pytest.mark.long) for n in (-50, -400))]
)
def test_no_method_beats_the_default_on_particles_in_ice(C10_nm):
    beam = {"voltage": 300, "semiangle": 7, "scan_step": 1.4, "dose": 20 * 1.4**2}
    shapes = {"scan_shape": "128x128", "detector_shape": "32x32", "disk_radius": 12}
    specimen = {"specimen": "particles", "thickness": 8, "diameter": 5, "rotation": 40}
    scan = cached(aberrations={"C10_nm": C10_nm}, **beam, **shapes, **specimen)
    ssb = SSB(scan.counts, *scan.calibration)
    fit = ssb.find_aberrations(rotation_deg=40, transposed=False)
    default = ssb.reconstruct(fit)
    truth = oracle.true_phase(scan, default).ravel()
    methods = ["phase_of_mean", "mean_phase", "obf", "matched", "parallax", "icom", "wdd"]
    others = {name: ssb.reconstruct(fit, method=name) for name in methods}
    others |= {
        name: ssb.reconstruct(fit, method=name, damping=0.3) for name in ("phase", "complex")
    }
    scores = {
        name: np.corrcoef(each.phase.ravel(), truth)[0, 1]
        for name, each in (others | {"default": default}).items()
    }
    print({name: f"{score:.3f}" for name, score in scores.items()})
    assert max(scores, key=scores.get) == "default"


@pytest.mark.parametrize(
    ("alias", "method"), [("ssb", "phase_of_mean"), ("acbf", "phase_of_mean"), ("tcbf", "parallax")]
)
def test_other_names_of_methods(alias, method):
    ssb, fit = SSB(mos2().counts, 200, 28, 0.4), Fit(DEFOCUS, rotation_deg=40)
    named, usual = (ssb.reconstruct(fit, method=name) for name in (alias, method))
    assert named.method == method
    np.testing.assert_array_equal(named.phase, usual.phase)
