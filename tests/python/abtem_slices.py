"""Sends a saved reconstruction's probe through its slices with abTEM. Runs among the peers."""

import sys

import abtem
import h5py
import numpy as np


def main(path, output):
    with h5py.File(path) as file:
        found = dict(file.attrs)
        slices, probe = file["slices"][()], file["probe"][()]
        place = file["positions"][found["shown_frame"]] / found["pixel_size_A"]
        energy = 1000 * file["calibration"].attrs["voltage_kV"]
    side, whole = probe.shape[-1], np.rint(place).astype(int)
    top, left = whole - side // 2
    window = slices[:, top : top + side, left : left + side]
    # Finer pixels keep abTEM's band limit clear of the detector.
    wide = np.fft.fftshift(np.fft.fft2(np.exp(1j * window)), axes=(1, 2))
    frequencies = np.fft.fftfreq(side)
    ramp = np.exp(-2j * np.pi * np.add.outer(*np.outer(place - whole, frequencies)))
    beam = np.fft.fftshift(np.fft.fft2(probe) * ramp, axes=(1, 2))

    def refine(spectra):
        padded = np.pad(spectra, ((0, 0), *[(side // 2, side // 2)] * 2))
        return 4 * np.fft.ifft2(np.fft.ifftshift(padded, axes=(1, 2))).astype(np.complex64)

    sampling, spacing = found["pixel_size_A"] / 2, 10 * found["slice_thickness_nm"]
    phases = np.angle(refine(wide)) / abtem.core.energy.energy2sigma(energy)
    potential = abtem.PotentialArray(phases.astype(np.float32), spacing, sampling=sampling)
    # The slices follow the specimen's tilt, so in them the beam leans the other way.
    tilt = dict(zip(("base_tilt_x", "base_tilt_y"), -found["tilt_mrad"], strict=True))
    pattern = 0
    for mode in refine(beam):
        waves = abtem.Waves(mode, energy=energy, sampling=sampling, metadata=tilt)
        pattern += np.abs(np.fft.fft2(waves.multislice(potential).array) / (4 * side)) ** 2
    np.save(output, np.fft.fftshift(pattern))


if __name__ == "__main__":
    main(*sys.argv[1:])
