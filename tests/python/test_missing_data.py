"""Data that are missing or invalid are never read as counts."""

import assay
import h5py
import hdf5plugin
import numpy as np
import pytest
import writers
from assay.ssb import SSB

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SHAPE = (56, 64)


def reconstruct(data, **options):
    return SSB(data, 200, 25, 0.25, scan_shape=SHAPE, **options).reconstruct()


@pytest.fixture(scope="module")
def frames(small):
    return small.counts.reshape(-1, 32, 36)


@pytest.mark.parametrize(
    ("dtype", "marker", "options"),
    [
        ("u1", 255, {}),
        ("u2", 65535, {}),
        ("u2", 150, {}),
        ("u4", 2**32 - 1, {}),
        ("u4", 150, {"bin": 2}),
        ("u2", 150, {"clean": False}),
    ],
)
def test_marked_values_carry_no_signal(frames, tmp_path, dtype, marker, options):
    assert frames.max() < 149
    marked = np.random.default_rng(0).random(frames.shape) < 0.005 * (frames > 20)
    spoilt = np.where(marked, marker, frames.astype(dtype)).astype(dtype)
    path = writers.dectris(tmp_path / "a_master.h5", spoilt, saturation=149)
    result, sound = reconstruct(path, **options), reconstruct(frames, **options)
    zeroed = reconstruct(np.where(marked, 0, frames), **options)
    # A binned pixel is replaced whole, so its sound parts are lost too.
    share = 0.4 * options.get("bin", 1)
    assert np.var(result.phase - sound.phase) < share * np.var(zeroed.phase - sound.phase)
    np.testing.assert_allclose(result.mean_pattern, sound.mean_pattern, rtol=0.005, atol=0.01)
    if not options:
        assert result.warnings[0].startswith(f"{marked.sum()} values were")


@pytest.mark.parametrize("clean", [True, False])
@pytest.mark.parametrize("chunks", [(1, 32, 36), (64, 16, 36)])
@pytest.mark.parametrize("fill", [{"fillvalue": 40}, {"fill_time": "never"}])
def test_frames_that_were_never_written_are_lost(frames, tmp_path, fill, chunks, clean):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        data = file.create_dataset(
            "a", frames.shape, "u2", chunks=chunks, **fill, **hdf5plugin.Bitshuffle()
        )
        data[:640], data[704:3200] = frames[:640], frames[704:3200]
    marked = frames.copy()
    marked[640:704] = marked[3200:] = 65535
    result = reconstruct(tmp_path / "a.h5", clean=clean)
    assert result.warnings[0].startswith("448 of the 3584 frames were never written")
    assert result.calibration.bad_frames == 448
    np.testing.assert_array_equal(result.phase, reconstruct(marked, clean=clean).phase)
    assert (assay.io.load(tmp_path / "a.h5").counts[3200:] == fill.get("fillvalue", 0)).all()
    assert (
        reconstruct(tmp_path / "a.h5", region=(8, 30, 4, 60), clean=False).calibration.bad_frames
        == 56
    )


def test_they_are_lost_to_a_second_scan_of_the_file_too(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (6, 4, 4), "u2", chunks=(1, 4, 4))[3:] = 1
    first = assay.io.load(tmp_path / "a.h5")
    for _ in range(2):
        assert first.counts[:, 0, 0].tolist() == [0, 0, 0, 1, 1, 1]
    assert assay.io.load(tmp_path / "a.h5").warnings == first.warnings


def write_virtual(path, parts, shape):
    layout = h5py.VirtualLayout(shape, "u2")
    for place, file, dataset in parts:
        layout[place] = h5py.VirtualSource(file, dataset, np.empty(shape, "u1")[place].shape)
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset("scan", layout)
    return path


SLABS, TILES = (np.s_[:4], np.s_[4:]), (np.s_[:, :3], np.s_[:, 3:])
STACK = np.arange(1, 8 * 6 * 5 + 1, dtype="u2").reshape(8, 6, 5)


@pytest.mark.parametrize("places", [SLABS, TILES, (np.s_[::2], np.s_[1::2])])
def test_a_virtual_dataset_with_a_damaged_source_is_refused(tmp_path, places):
    def load(*second):
        (tmp_path / "v.h5").unlink(missing_ok=True)
        with h5py.File(tmp_path / "v.h5", "w") as file:
            file["link"] = h5py.ExternalLink("gone.h5", "a")
        parts = [(places[0], "0.h5", "a"), (places[1], *second)]
        return assay.io.load(write_virtual(tmp_path / "v.h5", parts, STACK.shape), dataset="scan")

    for number, place in enumerate(places):
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file["a"] = STACK[place]
    with load("1.h5", "a") as scan:
        np.testing.assert_array_equal(scan.counts, STACK)
    (tmp_path / "cut.h5").write_bytes((tmp_path / "1.h5").read_bytes()[:-20])
    (tmp_path / "empty.h5").touch()
    for source, phrase in [
        (("cut.h5", "a"), "cut.h5 is cut off"),
        (("empty.h5", "a"), "empty.h5, which is empty"),
        (("1.h5", "b"), "has no dataset b"),
        ((".", "link"), "gone.h5, which is missing"),
    ]:
        with pytest.raises(ValueError, match=phrase):
            load(*source)


def test_what_a_virtual_dataset_leaves_out_is_lost(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["short"], file["half"] = STACK[2:5], STACK[:, :3]
    scan = assay.io.load(
        write_virtual(tmp_path / "v.h5", [(np.s_[2:6], "a.h5", "short")], STACK.shape)
    )
    np.testing.assert_array_equal(scan.counts[2:5], STACK[2:5])
    assert scan.warnings[0].startswith("5 of the 8 frames were never written")
    scan = assay.io.load(
        write_virtual(tmp_path / "w.h5", [(TILES[0], "a.h5", "half")], STACK.shape)
    )
    assert scan.flagged_pixels == tuple((row, column) for row in (3, 4, 5) for column in range(5))
