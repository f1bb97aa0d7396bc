"""A result that commit 6884c99 wrote."""

from pathlib import Path

import h5py
import numpy as np
from assay.ssb import SSB, load_result

RELEASED = Path(__file__).parent / "released/6884c99/ssb.h5"


def contents(path):
    found = {}

    def add(name, item):
        found.update({f"{name}@{key}": value for key, value in item.attrs.items()})
        if isinstance(item, h5py.Dataset):
            found[name] = item[()]

    with h5py.File(path) as file:
        add("", file)
        file.visititems(add)
    return found


def test_it_opens_whole(tmp_path):
    result = load_result(RELEASED)
    result.save(tmp_path / "again.h5")
    then, now = contents(RELEASED), contents(tmp_path / "again.h5")
    assert len(then) == 98
    for name, value in then.items():
        np.testing.assert_array_equal(now[name], value, name)
    np.testing.assert_array_equal(result.phase, then["phase"])
    assert result.fit.aberrations["C10_nm"] == then["aberrations@C10_nm"]


def test_its_optics_can_be_reused(small):
    earlier = load_result(RELEASED)
    assert SSB(small.path, optics=RELEASED).refit().aberrations == earlier.fit.aberrations
