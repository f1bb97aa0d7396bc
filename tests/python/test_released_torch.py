"""The released examples that need PyTorch."""

import pytest
from released_examples import EXAMPLES

pytest.importorskip("torch", reason="`make test-torch` runs these among the peers")


def test_the_density_layer():
    names = {}
    exec(EXAMPLES["density 1"], names)
    assert names["states"].shape == names["more"].shape == (32, 128, 64, 3, 3, 2)
