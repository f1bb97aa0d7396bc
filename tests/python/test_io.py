import json
import shutil
import subprocess
import sys

import assay
import h5py
import hdf5plugin
import numpy as np
import pytest
from conftest import simulate

TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "g"]
COMPRESSIONS = {
    "none": {},
    "gzip": {"compression": "gzip", "shuffle": True},
    "checksum": {"compression": "gzip", "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "lz4": hdf5plugin.LZ4(nbytes=512),
    "bitshuffle": hdf5plugin.Bitshuffle(),
    "bitshuffle-zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "bitshuffle-alone": hdf5plugin.Bitshuffle(cname="none"),
    "small-blocks": hdf5plugin.Bitshuffle(nelems=64),
}


def ramp(dtype="u2", shape=(3, 4, 19, 23)):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


def write(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


def read(path, **options):
    return np.asarray(assay.io.load(path, **options).counts)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", TYPES)
def test_every_type(tmp_path, code, order):
    counts = ramp(order + code)
    np.save(tmp_path / "c.npy", counts)
    np.save(tmp_path / "f.npy", np.asfortranarray(counts))
    paths = [tmp_path / "c.npy", tmp_path / "f.npy", write(tmp_path / "a.h5", counts=counts)]
    for path in paths:
        found = read(path)
        assert found.dtype in ([np.uint8, np.int8] if code == "?" else [np.dtype(code)])
        np.testing.assert_array_equal(found, counts)


@pytest.mark.parametrize("chunks", [(1, 1, 19, 23), (1, 3, 19, 23), (2, 2, 8, 16)])
@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_every_compression_with_no_plugin(tmp_path, compression, chunks):
    for code in ("u1", "u2", ">u2", "u4", "f2", "f8"):
        counts = ramp(code)
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.create_dataset("a/b", data=counts, chunks=chunks, **COMPRESSIONS[compression])
        np.testing.assert_array_equal(read(tmp_path / "a.h5"), counts)


def test_unwritten_chunks_hold_the_fill_value(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        options = {"chunks": (1, 4, 4), "fillvalue": 7, **hdf5plugin.Bitshuffle()}
        file.create_dataset("a", (3, 4, 4), "u2", **options)[1] = 2
    assert read(tmp_path / "a.h5")[:, 0, 0].tolist() == [7, 2, 7]


def test_an_unknown_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=ramp(), **hdf5plugin.Zstd())
    with pytest.raises(ValueError, match="filter 32015"):
        assay.io.load(tmp_path / "a.h5")


def test_a_damaged_chunk_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        data = file.create_dataset("a", data=ramp(), chunks=(1, 1, 19, 23), **hdf5plugin.LZ4())
        data.id.write_direct_chunk((1, 2, 0, 0), b"\xff" * 40)
    with pytest.raises(ValueError, match="damaged at frame 6"):
        read(tmp_path / "a.h5")


def test_an_error_on_a_thread_that_lives_on_leaves_the_exit_silent(tmp_path):
    (tmp_path / "a.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    program = """if True:
        import threading, assay
        failed = threading.Event()
        def load():
            try:
                assay.io.load("a.h5")
            except ValueError as error:
                print(error)
            failed.set()
            threading.Event().wait()
        threading.Thread(target=load, daemon=True).start()
        failed.wait()"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert done.stdout.startswith("Cannot open")
    assert done.stderr == ""


def test_the_scan_is_found_among_other_datasets(tmp_path):
    others = {"image": np.zeros((4, 4)), "probes": np.zeros((2, 4, 4)), "note": "text"}
    path = write(tmp_path / "a.h5", **others, **{"x/y": ramp(), "alias": h5py.SoftLink("/x/y")})
    assert assay.io.load(path).dataset == "/x/y"
    assert read(path, dataset="probes").shape == (2, 4, 4)

    with pytest.raises(ValueError, match="/one, /two"):
        assay.io.load(write(tmp_path / "b.h5", one=ramp(), two=ramp()))
    with pytest.raises(ValueError, match="no dataset"):
        assay.io.load(write(tmp_path / "c.h5", image=np.zeros((4, 4))))


def test_external_and_virtual_data_are_followed_or_missed_aloud(tmp_path):
    source = write(tmp_path / "source.h5", a=ramp())
    linked = write(tmp_path / "linked.h5", scan=h5py.ExternalLink("source.h5", "a"))
    layout = h5py.VirtualLayout(ramp().shape, "u2")
    layout[...] = h5py.VirtualSource("source.h5", "a", ramp().shape)
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file.create_virtual_dataset("scan", layout)
    for path in (linked, tmp_path / "virtual.h5"):
        np.testing.assert_array_equal(read(path), ramp())
        assert source in assay.io.load(path).files
    source.unlink()
    for path in (linked, tmp_path / "virtual.h5"):
        with pytest.raises(ValueError, match=r"source\.h5, which is missing"):
            assay.io.load(path)


def test_a_stack_stays_a_stack_until_it_is_given_a_shape(tmp_path):
    counts = ramp(shape=(16, 5, 6))
    np.save(tmp_path / "a.npy", counts)
    assert assay.io.load(tmp_path / "a.npy").counts.shape == (16, 5, 6)
    np.testing.assert_array_equal(
        read(tmp_path / "a.npy", scan_shape=(2, 8)), counts.reshape(2, 8, 5, 6)
    )
    with pytest.raises(ValueError, match="needs 15 frames"):
        assay.io.load(tmp_path / "a.npy", (3, 5))


@pytest.mark.parametrize("dtype", ["c8", "O", "U3", [("a", "u2")]])
def test_npy_of_other_things_is_refused(tmp_path, dtype):
    np.save(tmp_path / "a.npy", np.zeros((2, 2, 2), dtype))
    with pytest.raises(ValueError, match=r"integers or real floats|records"):
        assay.io.load(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1],
        np.s_[-1, 2],
        np.s_[1, 2, 3, 4],
        np.s_[::-2, 1:],
        np.s_[..., 5],
        np.s_[2:2],
        np.s_[:, 1, ..., 3:9:2],
        np.s_[[2, 0, 2]],
        np.s_[[0, 1], :, [3, 4]],
        np.s_[None, 1, ..., None],
        np.s_[:, :, np.eye(19, 23, dtype=bool)],
        (),
    ],
)
def test_counts_index_as_numpy_does(tmp_path, key):
    np.save(tmp_path / "a.npy", ramp())
    counts = assay.io.load(tmp_path / "a.npy").counts
    np.testing.assert_array_equal(counts[key], ramp()[key], strict=True)
    with pytest.raises(IndexError):
        counts[3]


def test_simulated_arina_files_open_in_h5py(tmp_path):
    options = {"scan_shape": "3x5", "detector_shape": "21x19", "voltage": 300, "scan_step": 0.4}
    expected = simulate(tmp_path, **options).counts
    master = simulate(tmp_path, "a_master.h5", **options).path
    with h5py.File(master, "a") as file:
        np.testing.assert_array_equal(file["entry/data/data_000001"], expected.reshape(15, 21, 19))
        file["entry/instrument/detector/detectorSpecific/pixel_mask"][4, 7] = 8
    scan = assay.io.load(master)
    np.testing.assert_array_equal(scan.counts, expected)
    assert (scan.voltage_kV, scan.flagged_pixels) == (300, ((4, 7),))
    assert scan.scan_step_A == pytest.approx(0.4)


def test_real_arina_calibration(shared_data, tmp_path):
    scan = assay.io.load(shared_data / "arina/test_00_master.h5")
    assert (scan.counts.shape, scan.counts.dtype) == ((4, 4, 192, 192), np.uint32)
    assert scan.voltage_kV == 300
    assert scan.scan_step_A == pytest.approx(1.3915206)

    for name in ("test_00_master.h5", "test_00_data_000001.h5"):
        shutil.copy(shared_data / "arina" / name, tmp_path)
    alone = assay.io.load(tmp_path / "test_00_master.h5")
    assert (alone.counts.shape, alone.voltage_kV, alone.scan_step_A) == ((16, 192, 192), 300, None)

    with pytest.raises(ValueError, match=r"microprobe_01_data_000001\.h5 is missing"):
        assay.io.load(shared_data / "arina/missing-data-file/au_145mm_68kx_microprobe_01_master.h5")


def test_public_files_read_to_their_checksums(shared_data):
    checked = 0
    for entry in json.loads((shared_data / "manifest.json").read_text())["files"]:
        for array in entry.get("arrays", []):
            if array.get("reader") != "h5py+hdf5plugin" or len(array["shape"]) not in (3, 4):
                continue
            master = entry["file"].endswith("_master.h5")
            counts = read(shared_data / entry["file"], dataset=None if master else array["dataset"])
            assert list(counts.shape) == array["shape"], entry["file"]
            whole = counts.dtype.kind != "f"
            flat = counts.ravel().astype(np.uint64 if whole else float)
            weighted = flat @ np.arange(1, flat.size + 1, dtype=flat.dtype)
            expected = array["weighted_sum"]
            assert weighted == (int(expected) if whole else pytest.approx(expected, rel=1e-9))
            checked += 1
    assert checked >= 12
