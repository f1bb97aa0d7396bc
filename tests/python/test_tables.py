"""Tables as people save them."""

import numpy as np
import pytest
from assay.io import load_table

VALUES = [[0, 1.5, -2], [0.5, 2.25, 1e-3], [1, 3, 4]]
ROWS = "0,1.5,-2\n0.5,2.25,1e-3\n1,3,4\n"
CLEAN = "time,a,b\n" + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, text, *columns, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return load_table(path, columns or None, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(";", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", ",\n"),
        "\n" + CLEAN.replace("\n", "\n,,\n\n"),
        "Ratings, second viewing\n\n" + CLEAN,
        "Film 2;;\nParticipant;12;\n;;\n" + GERMAN,
        "2024,,\n" + CLEAN,
        "time,a,b\ns,-,[mm]\n" + ROWS,
        "sep=;\n" + GERMAN,
        "# time a b\n" + ROWS.replace(",", " "),
        '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
        ",time,a,b\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS.split())),
        "time,a,b\n" + "".join(f"{i + 1},{row}\n" for i, row in enumerate(ROWS.split())),
        "time,a,b,who\n" + ROWS.replace("\n", ',"Smith, A; 2"\n').replace("-2", "\u22122"),
    ],
)
def test_every_spelling_reads_alike(tmp_path, text):
    table = read(tmp_path, text)
    assert table.names == ("time", "a", "b")
    np.testing.assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        (ROWS, {}, VALUES),
        ("A title\n" + ROWS, {}, VALUES),
        ("0,1,2\n0.5,1.5,2.5\n", {}, [[0.5, 1.5, 2.5]]),
        ("x\n1,5\n2\n2,25\n", {}, [[1.5], [2], [2.25]]),
        ("x\n1,5\n2,5\n", {"decimal": ","}, [[1.5], [2.5]]),
        ("a,b\n1,5\n2,5\n", {}, [[1, 5], [2, 5]]),
        ("a,b\n1,\nNA,2\n3,4\n", {}, [[1, np.nan], [np.nan, 2], [3, 4]]),
    ],
)
def test_harder_layouts(tmp_path, text, options, values):
    np.testing.assert_array_equal(read(tmp_path, text, **options).values, values)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        (CLEAN.replace("1.5", "1.5x"), "line 2 has '1.5x'"),
        (CLEAN + "2,3\n", "Line 5 .* 2 cells"),
        (CLEAN + '2,3,"4\n', "quot"),
        ("x\n1,5\n2,5\n", "decimal comma"),
        ("a;b\n1,5;2.5\n", "one decimal mark"),
        ('a,b\n"1,234",5\n"2,500",6\n', "thousands"),
        ("a;b\n1;1.234,5\n2;2.345,5\n", "1.234,5"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("a", "ä").encode("latin-1"), "UTF-8"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, text, phrase):
    with pytest.raises(ValueError, match=phrase):
        read(tmp_path, text)


def test_columns_go_by_name_in_any_case(tmp_path):
    np.testing.assert_array_equal(
        read(tmp_path, CLEAN, "B", "Time").values, np.array(VALUES)[:, [2, 0]]
    )
    with pytest.raises(ValueError, match="are time, a, b"):
        read(tmp_path, CLEAN, "c")


@pytest.mark.parametrize(
    "values", [np.float32(VALUES).T, np.arange(3, dtype=">i2"), np.eye(2, dtype=bool)]
)
def test_npy_files_are_tables(tmp_path, values):
    np.save(tmp_path / "table.npy", values)
    np.testing.assert_array_equal(
        load_table(tmp_path / "table.npy").values, values.reshape(len(values), -1)
    )
