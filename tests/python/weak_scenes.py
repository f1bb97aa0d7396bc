"""Scans of periodic specimens whose true phase is known, by multislice in NumPy.

They are at 200 kV and 25 mrad, and the specimen has one pixel for each scan position.
"""

import numpy as np
import oracle
from scipy import fft

STEP_A = 0.25
CALIBRATION = (200, 25, STEP_A)
WAVELENGTH_A = oracle.wavelength(200)


def frequencies(side, step_A=STEP_A):
    axis = fft.fftfreq(side, step_A)
    return axis[:, None] + 1j * axis


def atoms(positions, side, rms):
    """Gaussians 0.25 angstroms wide, at `positions` in pixels."""
    axis = -2j * np.pi * fft.fftfreq(side)
    spectrum = np.exp(np.outer(axis, positions[:, 0])) @ np.exp(np.outer(positions[:, 1], axis))
    phase = fft.ifft2(spectrum * np.exp(-2 * (np.pi * 0.25 * abs(frequencies(side))) ** 2)).real
    return (phase - phase.mean()) * rms / phase.std()


def glass(side, rms, seed=0):
    count = round(0.3 * (side * STEP_A) ** 2)
    return atoms(np.random.default_rng(seed).uniform(0, side, (count, 2)), side, rms)


def crystal(side, rms):
    cell = np.array([[5, 2], [-1, 6]])  # its reciprocal vectors, in bins
    points = np.indices((32, 32)).reshape(2, -1).T @ np.linalg.inv(cell).T % 1
    lattice = np.unique(points.round(9) % 1, axis=0) * side
    return atoms(np.concatenate([lattice, lattice + np.array([3.1, 4.3])]), side, rms)


def scan(phase, aberrations, *, log_amplitude=0, depth_nm=0, tilt_mrad=(0, 0), binned=1, shading=1):
    """Fractions of the beam, on a detector of 40 x 40 pixels for every 64 of the side."""
    side, layers = len(phase), max(1, round(2 * depth_nm))
    k = frequencies(side)
    aperture = shading * np.sqrt(
        np.clip((0.025 / WAVELENGTH_A - abs(k)) * side * STEP_A + 0.5, 0, 1)
    )
    depths = 10 * depth_nm * ((np.arange(layers) + 0.5) / layers - 0.5)
    fresnel = -np.pi * WAVELENGTH_A * abs(k) ** 2
    probe = aperture * np.exp(1j * (depths[0] * fresnel - oracle.chi(aberrations, k, 200)))
    step = np.exp(10j * depth_nm / layers * fresnel).astype(np.complex64)
    shift = -2e-3j * np.pi * (k.real * tilt_mrad[0] + k.imag * tilt_mrad[1])
    displaced = [fft.ifft2(fft.fft2(phase) * np.exp(z * shift)).real for z in depths]
    slices = np.exp((log_amplitude + 1j * np.array(displaced)) / layers).astype(np.complex64)

    kept = np.arange(-side * 5 // 16, side * 5 // 16)
    ramps = np.exp(-2j * np.pi * np.outer(np.arange(side), fft.fftfreq(side)))
    probes = (ramps[:, None, :] * probe / np.linalg.norm(aperture)).astype(np.complex64)
    rows = []
    for ramp in ramps.astype(np.complex64):
        waves = probes * ramp[:, None]
        for transmission in slices:
            waves = fft.fft2(fft.ifft2(waves) * transmission) * step
        patterns = abs(waves[:, kept[:, None], kept]) ** 2
        rows.append(patterns.reshape(side, -1, binned, len(kept) // binned, binned).sum((2, 4)))
    return np.array(rows)


def counted(fractions, electrons, seed=0):
    return np.random.default_rng(seed).poisson(electrons * fractions).astype(np.uint16)
