"""Predicts patterns from a result's own arrays, in NumPy, for scans that are not rotated."""

import numpy as np
import oracle
from scipy import ndimage


def frequencies(side, pixel):
    return np.meshgrid(*[np.fft.fftfreq(side, pixel)] * 2, indexing="ij")


def predict(probe, slices, pixel, place, calibration, shape, spacing_A=0.0, tilt_mrad=(0, 0)):
    """The pattern of a probe's modes at `place`, after complex `slices`."""
    wavelength, side = oracle.wavelength(calibration.voltage_kV), probe.shape[-1]
    whole = np.rint(np.divide(place, pixel)).astype(int)
    rest, (top, left) = place - whole * pixel, whole - side // 2
    rows, columns = frequencies(side, pixel)
    onwards = np.exp(-2j * np.pi * (rows * rest[0] + columns * rest[1]))
    for each in slices[:, top : top + side, left : left + side]:
        probe = np.fft.ifft2(np.fft.fft2(probe) * onwards) * each
        sideways = (rows * tilt_mrad[0] + columns * tilt_mrad[1]) / 1000
        onwards = np.exp(
            1j * np.pi * spacing_A * (2 * sideways - wavelength * (rows**2 + columns**2))
        )
    step = calibration.detector_step_mrad / 1000 / wavelength
    angles = [step * (np.arange(n) - c) for n, c in zip(shape, calibration.center_px, strict=True)]
    down, across = (
        np.exp(-2j * np.pi * pixel * np.outer(each, np.arange(side)))
        * (abs(each) < 0.5 / pixel)[:, None]
        for each in angles
    )
    return (np.abs(down @ probe @ across.T) ** 2).sum(axis=0)


def direct_model(result):
    calibration, fit, pixel = result.calibration, result.fit, result.pixel_size_A
    wavelength = oracle.wavelength(calibration.voltage_kV)
    step = calibration.detector_step_mrad / 1000 / wavelength
    rows, columns = frequencies(round(1 / step / pixel), pixel)
    inside = calibration.semiangle_mrad / 1000 / wavelength - np.hypot(rows, columns)
    wavefront = oracle.chi(fit.aberrations, rows + 1j * columns, calibration.voltage_kV)
    spectrum = np.sqrt(np.clip(inside / step + 0.5, 0, 1)) * np.exp(-1j * wavefront)
    slices = np.exp((1j - fit.amplitude_contrast) * result.phase)[None]
    return np.fft.fftshift(np.fft.ifft2(spectrum))[None], slices, pixel


def errors(counts, direct, multislice):
    """How much of the held-out patterns' variation each result misses, away from the scan's edges.

    Each gets the best scale, and the right mean pattern.
    """
    calibration, shape = direct.calibration, counts.shape[2:]
    amplitude = multislice.amplitude ** (1 / len(multislice.slices))
    stack = amplitude * np.exp(1j * multislice.slices)
    raster = calibration.scan_step_A * np.indices(counts.shape[:2]).reshape(2, -1).T
    margin = 0.55 * multislice.probe.shape[-1] * multislice.pixel_size_A
    inside = np.all((raster > margin) & (raster < raster[-1] - margin), axis=1)
    frames = [frame for frame in multislice.held_out if inside[frame]]
    measured = counts.reshape(-1, *shape)[frames].astype(float)
    weight = 1 / np.sqrt(measured.mean(axis=0) + 0.01 * measured.max())
    depth = (10 * multislice.slice_thickness_nm, multislice.tilt_mrad)
    models = [
        (direct_model(direct), raster, (), direct.fit.detector_blur_px),
        (
            (multislice.probe, stack, multislice.pixel_size_A),
            multislice.positions,
            depth,
            multislice.detector_blur_px,
        ),
    ]
    missed = []
    for model, places, depth, blur in models:
        patterns = np.array(
            [predict(*model, places[i], calibration, shape, *depth) for i in frames]
        )
        patterns = ndimage.gaussian_filter(patterns, (0, blur, blur))
        ours, theirs = ((each - each.mean(axis=0)) * weight for each in (patterns, measured))
        missed.append(1 - np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] ** 2)
    return missed
