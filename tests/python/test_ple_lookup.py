"""The n-gram hash and the table."""

import re

import numpy as np
import pytest
from assay import ple
from ple_scenes import BFLOAT16, TYPES, assert_same_bits

EOS = 248044
DEVICES = ("cpu", "reference")


def test_the_models_constants():
    constants = ple.NgramHash.derive()
    assert constants.multipliers.tolist() == [23703573157769, 20109073645365, 8052911324071]
    above = [3, 23, 33, 47, 59, 63, 69, 77, 81, 93, 107, 147, 153, 159, 161, 171]
    assert (constants.moduli - 20_000_000).tolist() == above
    assert constants.table_rows == 320_001_446


@pytest.mark.parametrize("kind", [list, np.int32, np.int64, np.uint32])
@pytest.mark.parametrize("device", DEVICES)
def test_known_rows(device, kind):
    rows = ple.ngram_rows(kind([9707, 0, EOS, 11, 248319]), device=device)
    assert (rows.shape, rows.dtype) == ((5, 16), np.int64)
    assert rows[:, [0, 7, 8, 15]].tolist() == [
        [16410909, 152932897, 169641436, 300984276],
        [15745768, 143156866, 160799514, 306122020],
        [16421076, 145766809, 179961091, 301209204],
        [13555483, 157274238, 173487882, 312653920],
        [3871487, 145547655, 163004153, 314451856],
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_an_eos_hides_what_came_before_it_but_not_from_itself(device):
    constants = ple.NgramHash.derive(order=5, heads_per_order=2)

    def last(*ids):
        return ple.ngram_rows(ids, constants, device=device)[-1].tolist()

    assert last(1, 2, EOS, 3, 4) == last(3, 4)
    assert last(1, 2, EOS) != last(3, 2, EOS)
    assert last(0, 4) != last(4)


def test_no_ids():
    assert ple.ngram_rows([]).shape == (0, 16)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": [1, 248320]}, "ids[1] is 248320, but there are 248320 ids"),
        ({"ids": [-1]}, "ids[0] is -1"),
        ({"ids": [1.5]}, "ids must hold integers"),
        ({"ids": np.uint64([2**63])}, "ids must hold integers that fit"),
        ({"ids": [[1]]}, "ids must have the shape [T]"),
        ({"context": [[1, -5]]}, "context[0, 1] is -5"),
        ({"context": [[1, 2, 3]]}, "context must have the shape [1, 2]"),
        ({"state_slots": [0]}, "state_slots is given, but context is missing"),
        ({"constants": ple.NgramHash([1, 2**62], [5], [0])}, "multipliers[1] must be from 0"),
        ({"constants": ple.NgramHash([1, 3], [0], [0])}, "moduli[0] cannot be 0"),
        ({"constants": ple.NgramHash([1, 3, 5], [7], [0])}, "moduli needs a multiple of 2"),
        ({"constants": ple.NgramHash([1, 3], [5], [0], 10)}, "eos is 248044, but there are 10"),
    ],
)
def test_hash_refusals(arguments, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        ple.ngram_rows(**{"ids": [1]} | arguments)


@pytest.mark.parametrize("device", DEVICES)
def test_a_quantised_block_with_known_values(device):
    codes = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
    block = [0x00, 0xB8, *(i + 16 * (15 - i) for i in range(16))]  # the scale is -0.5
    values = ple.gather(np.uint8([block]), [[0]], device=device)
    assert values[0].tolist() == [-0.5 * code for code in codes + codes[::-1]]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("device", DEVICES)
def test_a_quantised_table_matches_gguf(device, dtype):
    gguf = pytest.importorskip("gguf", reason="it is among the development tools")
    random = np.random.default_rng(0)
    blocks = random.integers(0, 256, (50, 5, 18), np.uint8)
    scales = random.standard_normal((50, 5, 1)) * 10.0 ** random.integers(-7, 3, (50, 5, 1))
    blocks[..., :2] = scales.astype("<f2").view(np.uint8)
    table, rows = blocks.reshape(50, 90), random.integers(0, 50, (9, 16))
    expected = gguf.dequantize(table, gguf.GGMLQuantizationType.IQ4_NL)[rows].reshape(9, 2560)
    out = ple.gather(table, rows, out=np.empty((9, 2560), dtype), device=device)
    assert_same_bits(out, expected.astype(dtype))


@pytest.mark.parametrize("width", [1, 7, 160])
@pytest.mark.parametrize("result", TYPES)
@pytest.mark.parametrize("stored", TYPES)
def test_gather_copies_and_converts(stored, result, width):
    random = np.random.default_rng(0)
    table, rows = (
        random.standard_normal((30, width)).astype(stored),
        random.integers(0, 30, (200, 16)),
    )
    out = ple.gather(table, rows, out=np.empty((200, 16 * width), result))
    assert_same_bits(out, table[rows].reshape(200, -1).astype(result))


@pytest.mark.parametrize(
    ("kind", "row", "value"),
    [
        ("float32", np.full(160, 3, np.float32), 3),
        ("bfloat16", np.full(160, 3, BFLOAT16), 3),
        ("iq4_nl", np.uint8([0x00, 0x40, *[0x99] * 16] * 5), 26),
    ],
)
def test_the_whole_table_as_a_mapped_file(tmp_path, kind, row, value):
    path, header = tmp_path / "table", 96
    rows = ple.ngram_rows([9707])
    with path.open("wb") as file:  # sparse, so it takes no room
        file.truncate(header + 320_001_536 * row.nbytes)
        file.seek(header + rows[0, 15] * row.nbytes)
        file.write(row.tobytes())
    table = ple.map_table(path, kind, offset=header)
    assert len(table) == 320_001_536
    assert ple.gather(table, rows)[0].tolist() == [0] * 2400 + [value] * 160


def test_table_refusals(tmp_path):
    path, out = tmp_path / "table", np.full((2, 160), 7, np.float32)
    path.write_bytes(bytes(200))
    table = ple.map_table(path, "iq4_nl", rows=2)
    for call, message in [
        (lambda: ple.map_table(path, "iq4_nl"), "2 rows of 90 bytes and 20 bytes more"),
        (lambda: ple.map_table(path, "iq4_nl", rows=3), "not 3"),
        (lambda: ple.map_table(path, "iq4_nl", offset=200), "offset is 200"),
        (lambda: ple.map_table(path, "q4_0"), "kind must be"),
        (lambda: ple.gather(table, [[0], [2]], out=out), "rows[1, 0] is 2, but there are 2 rows"),
        (lambda: ple.gather(table, [[0], [-1]], out=out), "rows[1, 0] is -1"),
        (lambda: ple.gather(table[:, :80], [[0]]), "a multiple of 18 bytes"),
    ]:
        with pytest.raises(ValueError, match=re.escape(message)):
            call()
    assert (out == 7).all()


def write_safetensors(path, tensors):
    safetensors = pytest.importorskip("safetensors.numpy", reason="it is a development tool")
    safetensors.save_file(tensors, path, {"format": "pt"})


@pytest.mark.parametrize("dtype", TYPES)
def test_a_table_is_found_by_name_in_safetensors(tmp_path, dtype):
    random = np.random.default_rng(0)
    table, rows = random.standard_normal((50, 7)).astype(dtype), random.integers(0, 50, (9, 16))
    shards = {f"a.shard_{i}.weight": x for i, x in enumerate(np.array_split(table, 12))}
    write_safetensors(tmp_path / "1.safetensors", dict(list(shards.items())[:5]) | {"emb": table})
    write_safetensors(tmp_path / "2.safetensors", dict(list(shards.items())[5:]))
    for path, name in [(tmp_path / "1.safetensors", "emb"), (tmp_path, "a.weight")]:
        mapped = ple.map_table(path, name=name)
        assert_same_bits(ple.gather(mapped, rows), ple.gather(table, rows))
    with pytest.raises(ValueError, match="rows must be from 0 to 49"):
        ple.gather(mapped, rows + 50)
    (tmp_path / "text").write_text("Not a checkpoint.")
    for path, name, phrase in [
        (tmp_path, "b", "0 tensors .* Did you mean one of emb"),
        (tmp_path, "*", "2 tensors"),
        (tmp_path / "2.safetensors", "a.weight", "lacks shard 0"),
        (tmp_path / "text", "a", "not a whole safetensors or GGUF file"),
    ]:
        with pytest.raises(ValueError, match=phrase):
            ple.map_table(path, name=name)


def test_a_table_is_found_by_name_in_gguf(tmp_path):
    gguf = pytest.importorskip("gguf", reason="it is among the development tools")
    blocks = np.random.default_rng(0).integers(0, 64, (50, 90), np.uint8)
    plain = np.arange(21, dtype=np.float32).reshape(7, 3)
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "qwen4exp")
    writer.add_tensor("plain", plain)
    writer.add_tensor("half", plain.astype(np.float16))
    writer.add_tensor("blocks", blocks, raw_dtype=gguf.GGMLQuantizationType.IQ4_NL)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert np.array_equal(ple.map_table(tmp_path / "model.gguf", name="plain"), plain)
    assert np.array_equal(ple.map_table(tmp_path, name="blocks"), blocks)
    with pytest.raises(ValueError, match="not F16"):
        ple.map_table(tmp_path, name="half")
