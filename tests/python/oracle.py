"""The method's formulas in NumPy and physical units, sharing nothing with the engine."""

import numpy as np

TERMS = [(n, m) for n in range(1, 6) for m in range((n + 1) % 2, n + 2, 2)]


def wavelength(voltage_kV):
    return 12.398419843 / np.sqrt(voltage_kV * (2 * 510.99895 + voltage_kV))


def chi(aberrations, u, voltage_kV):
    """`u` is row + 1j * column, in 1/angstrom."""
    lam = wavelength(voltage_kV)
    total = np.zeros(np.shape(u))
    for n, m in TERMS:
        if size := 10 * aberrations.get(f"C{n}{m}_nm", 0):
            azimuth = np.angle(u) - np.radians(aberrations.get(f"phi{n}{m}_deg", 0))
            total += size * (lam * np.abs(u)) ** (n + 1) / (n + 1) * np.cos(m * azimuth)
    return 2 * np.pi / lam * total


def nm_per_edge_radian(order, voltage_kV=200, semiangle_mrad=25):
    edge = (semiangle_mrad / 1000) ** (order + 1)
    return (order + 1) * wavelength(voltage_kV) / (20 * np.pi * edge)


def wavefront_error(a, b, voltage_kV=200, semiangle_mrad=25):
    axis = np.linspace(-1, 1, 129)
    u = (axis[:, None] + 1j * axis).ravel()
    u = u[np.abs(u) <= 1] * semiangle_mrad / 1000 / wavelength(voltage_kV)
    difference = chi(a, u, voltage_kV) - chi(b, u, voltage_kV)
    plane = np.stack([np.ones(u.size), u.real, u.imag], axis=1)
    return np.std(difference - plane @ np.linalg.lstsq(plane, difference)[0])


def angle_between(a_deg, b_deg):
    return abs((a_deg - b_deg + 180) % 360 - 180)


def phase_of_mean(counts, calibration, fit, factor):
    """Inserts zeros between the scan positions, and corrects each pixel on the whole fine grid."""
    lam = wavelength(calibration.voltage_kV)
    semiangle = calibration.semiangle_mrad / 1000
    step = calibration.detector_step_mrad / 1000

    def probe(u):
        aperture = np.clip((semiangle - lam * np.abs(u)) / step + 0.5, 0, 1)
        return aperture * np.exp(-1j * chi(fit.aberrations, u, calibration.voltage_kV))

    shape = (factor * counts.shape[0], factor * counts.shape[1])
    rows, columns = (np.fft.fftfreq(size, calibration.scan_step_A / factor) for size in shape)
    q = rows[:, None] + 1j * columns
    total = np.zeros(shape, complex)
    level = 0.0
    for pixel in np.ndindex(counts.shape[2:]):
        row, column = np.subtract(pixel, calibration.center_px)
        if np.hypot(row, column) * step > semiangle:
            continue
        k = complex(column, row) if fit.transposed else complex(row, column)
        k *= np.exp(1j * np.radians(fit.rotation_deg)) * step / lam
        spread = np.zeros(shape)
        spread[::factor, ::factor] = counts[(..., *pixel)]
        gamma = probe(k - q) * np.conj(probe(k)) - np.conj(probe(k + q)) * probe(k)
        total += np.fft.fft2(spread) * np.conj(gamma) / np.maximum(np.abs(gamma), 1e-3)
        level += spread.sum()
    total[:: counts.shape[0], :: counts.shape[1]] = 0
    total[0, 0] = level
    return np.angle(np.fft.ifft2(total))


def phase_at_atoms(phase, pixel_size_A, atoms):
    """The mean phase on the atoms within the image, in standard deviations of the image."""
    index = np.rint(atoms[:, :2] / pixel_size_A).astype(int)
    index = index[np.all((index >= 0) & (index < phase.shape), axis=1)]
    return (phase[tuple(index.T)].mean() - phase.mean()) / phase.std()


ATOMIC_NUMBERS = {"C": 6, "O": 8, "Si": 14, "S": 16, "Ti": 22, "Sr": 38, "Mo": 42, "Au": 79}


def true_phase(scan, result, blur=None):
    """The simulator's atoms, in Moliere's approximation, projected onto the grid of `result`."""
    truth, pixel = scan.truth, result.pixel_size_A
    lam = wavelength(truth["voltage_kV"])
    # The simulator widens its atoms to suit its grid, which has a pixel of at most this.
    grid = lam * 1000 / truth["semiangle_mrad"] / 4.8
    blur = blur or max(0.08, 0.45 * grid)
    margin = round(4 / pixel)
    side = len(result.phase) + 2 * margin
    axis = np.fft.fftfreq(side, pixel)
    squared = axis[:, None] ** 2 + axis**2
    places = scan.atoms[:, :2] + margin * pixel
    inside = np.all((places > 0) & (places < side * pixel), axis=1)
    spectrum = np.zeros((side, side), complex)
    for symbol in set(scan.symbols):
        number = ATOMIC_NUMBERS[symbol]
        screening = 2 * np.pi * 0.8853 * 0.529177 / number ** (1 / 3)
        terms = ((0.35, 0.3), (0.55, 1.2), (0.10, 6.0))
        factor = sum(weight / (squared + (decay / screening) ** 2) for weight, decay in terms)
        own = places[inside & (np.array(scan.symbols) == symbol)]
        rows, columns = (np.exp(-2j * np.pi * np.outer(axis, each)) for each in own.T)
        spectrum += number / (2 * np.pi**2 * 0.529177) * factor * (rows @ columns.T)
    spectrum *= (1 + truth["voltage_kV"] / 511) * lam * np.exp(-2 * (np.pi * blur) ** 2 * squared)
    return np.fft.ifft2(spectrum).real[margin:-margin, margin:-margin] / pixel**2


def share_of_phase(image, truth, pixel_size_A, bands_inv_A):
    """The slope of `image` against `truth` in each band, away from the edges."""
    window = np.outer(*(np.hanning(side) for side in image.shape))
    ours, true = (np.fft.fft2((each - each.mean()) * window) for each in (image, truth))
    rows, columns = (np.fft.fftfreq(side, pixel_size_A) for side in image.shape)
    radius = np.hypot(rows[:, None], columns)
    masks = [(radius >= low) & (radius < high) for low, high in bands_inv_A]
    return [np.vdot(true[m], ours[m]).real / np.vdot(true[m], true[m]).real for m in masks]
