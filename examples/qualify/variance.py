"""Two attempts at a quicker variance. docs/qualify.md tells the story."""

from collections.abc import Callable

import numpy as np
from assay import qualify
from numpy.typing import NDArray

Readings = NDArray[np.float32]


def readings(size: int) -> Readings:
    """Air pressure in hectopascals: a small spread about a large mean."""
    return np.random.default_rng(0).normal(1013, 5, size).astype(np.float32)


def baseline(x: Readings) -> float:
    return float(x.var())


def one_pass(x: Readings) -> float:
    return float(x @ x / x.size - x.mean() ** 2)


def centred(x: Readings) -> float:
    deviations = x - x.mean()
    return float(deviations @ deviations / x.size)


CANDIDATES = (one_pass, centred)


def plan_for(candidate: Callable[[Readings], float]) -> qualify.Plan:
    sizes = [100, 10_000, 1_000_000]
    return qualify.Plan(baseline, candidate, inputs=readings, sizes=sizes, gate="rtol=1e-4")


if __name__ == "__main__":
    for candidate in CANDIDATES:
        print(qualify.compare(plan_for(candidate), record="records"))
