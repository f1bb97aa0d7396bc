"""How often the default fit is right, over the sets of `instrument_sets`."""

from itertools import count, islice

import numpy as np
import oracle
import pytest
from assay.ssb import SSB
from instrument_sets import highest_order, orders_in, thick_scan, thin_scan

pytestmark = pytest.mark.long


def fit_all(scans, size):
    for scan in islice(scans, size):
        yield scan.truth, SSB(scan.counts, *scan.calibration).reconstruct()


def is_turned_rightly(fit, truth):
    turn = oracle.angle_between(fit.rotation_deg, truth["rotation_deg"])
    return fit.transposed == truth["transposed"] and turn < 10


def covers(fit, truth, name):
    off = abs(fit.aberrations[name] - truth["aberrations"][name])
    if name.startswith("phi"):
        period = 360 / int(name[4])
        off = min(off % period, -off % period)
    return off <= 1.96 * fit.errors[name]


# The faintest specimens hold too little signal to fix a dozen or more coefficients to 0.05 rad.
@pytest.mark.parametrize(("orders", "size", "limit"), [((1, 2), 200, 0.05), ((3, 5), 60, 0.1)])
def test_thin_scans(orders, size, limit):
    scans = (scan for scan in map(thin_scan, count()) if highest_order(scan) in orders)
    errors, covered, invented, doubted = [], [], [], []
    for truth, result in fit_all(scans, size):
        fit, beam = result.fit, (truth["voltage_kV"], truth["semiangle_mrad"])
        errors.append(oracle.wavefront_error(fit.aberrations, truth["aberrations"], *beam))
        covered += [covers(fit, truth, name) for name in fit.aberrations if name in fit.errors]
        invented.append(not orders_in(fit.aberrations) <= orders_in(truth["aberrations"]))
        if errors[-1] <= 0.05:
            doubted.append(bool(result.warnings))
    within = np.mean(np.less_equal(errors, 0.05))
    print(
        f"median {np.median(errors):.3f} rad, within 0.05: {within:.3f}, covered "
        f"{np.mean(covered):.3f}, absent orders {sum(invented)}, warned {sum(doubted)}"
    )
    assert np.median(errors) <= 0.6 * limit
    assert 0.90 <= np.mean(covered) <= 0.99
    assert np.mean(invented) <= 0.02
    assert np.mean(doubted) <= 0.1
    assert np.mean(np.less_equal(errors, limit)) >= 0.95


def test_thick_crystals():
    resolved = [
        (t, r.fit) for t, r in fit_all(map(thick_scan, count()), 60) if r.fit.rotation_resolved
    ]
    wrong = sum(not is_turned_rightly(fit, truth) for truth, fit in resolved)
    covered = np.mean([covers(fit, truth, "C10_nm") for truth, fit in resolved])
    print(f"resolved {len(resolved)}, wrongly {wrong}, C10 covered {covered:.2f}")
    assert wrong <= 1
    assert len(resolved) - wrong >= 57
    assert covered >= 0.85


@pytest.mark.parametrize(("semiangle", "step"), [(1, 1), (1.08, 1), (1, 0.92)])
def test_a_calibration_that_is_off_draws_a_warning(semiangle, step):
    warned = 0
    for scan in map(thin_scan, range(100)):
        given = np.multiply(scan.calibration, (1, semiangle, step))
        warnings = SSB(scan.counts, *given).find_aberrations().warnings
        warned += any("not fit the data" in text for text in warnings)
    print(f"warned in {warned} of 100")
    assert warned <= 5 if semiangle == step else warned >= 95
