"""Writes quantem's images of a scan beside it. It runs among the peers.

python quantem_images.py SCAN DETECTOR_STEP_MRAD C10_A KERNEL...
"""

import sys
from pathlib import Path

import numpy as np
from quantem.core.datastructures import Dataset4dstem
from quantem.diffractive_imaging import DirectPtychography


def images(scan, pixel, C10_A, kernels):
    dataset = Dataset4dstem.from_array(
        np.load(scan), sampling=(0.25, 0.25, pixel, pixel), units=("A", "A", "mrad", "mrad")
    )
    engine = DirectPtychography.from_dataset4d(
        dataset,
        energy=200e3,
        semiangle_cutoff=25,
        rotation_angle=0,
        aberration_coefs={"C10": C10_A},
        verbose=False,
    )
    return {
        name: engine.reconstruct(deconvolution_kernel=name, max_batch_size=16).obj
        for name in kernels
    }


if __name__ == "__main__":
    scan, pixel, C10_A, *kernels = sys.argv[1:]
    np.savez(Path(scan).with_suffix(".npz"), **images(scan, float(pixel), float(C10_A), kernels))
