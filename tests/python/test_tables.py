"""Tables as people save them."""

import gzip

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
        gzip.compress(GERMAN.encode(), mtime=0),
        "Unnamed: 0,time,a,b\n" + "".join(f"{7 - i},{row}\n" for i, row in enumerate(ROWS.split())),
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
        ("2.020,79;-0,078\n2.020;1,5\n", {}, [[2020.79, -0.078], [2020, 1.5]]),
        ('a,b\n"2,020.79",-0.078\n"2,020",1.5\n', {}, [[2020.79, -0.078], [2020, 1.5]]),
        ("a;b\n1\u202f234,5;1'000\n-1 234 567;2\n", {}, [[1234.5, 1000], [-1234567, 2]]),
        ("a\n2.020,79\n999,5\n999\n", {}, [[2020.79], [999.5], [999]]),
        ("a;b\n1.234;987\n", {"decimal": ","}, [[1234, 987]]),
        ("time,450,500.5\n" + ROWS, {}, VALUES),
        ("a,b,c\n" + ROWS + ",,\n\n", {}, VALUES),
        ("a,b,c\n\n,,\n" + ROWS, {"empty_rows": "skip"}, VALUES),
        (",,\n" + ROWS, {"empty_rows": "keep"}, [[np.nan] * 3, *VALUES]),
        ('a\n\n1.5\n""\n2.5\n', {"empty_rows": "keep"}, [[np.nan], [1.5], [np.nan], [2.5]]),
        ("1.5,,3\n2.5,,4\n", {}, [[1.5, np.nan, 3], [2.5, np.nan, 4]]),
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
        ("a;b\n1;1.23.4,5\n2;2,5\n", "1.23.4,5"),
        ("a;b\n1,5;2.500\n", "one decimal mark"),
        ("a;b\n1.234;987\n2.500;1.020\n", "thousands"),
        ("a\n1.234\n987\n", "thousands"),
        ("2.020,79\n1.999,50\n", "two columns, or one"),
        ("x\n1 234,5\n2 345,5\n", "two columns, or one"),
        ("a,b\n1,$1.50\n2,$2.25\n", r"column 'b' .* line 2 has '\$1.50'"),
        ("a;b\n1;2 mV\n2;3 mV\n", "line 2 has '2 mV'"),
        ("a,b\n1,2 mV\n2,3 mV\n", "line 2 has '2 mV'"),
        ("#DIV/0!,1.5,-2\n" + ROWS, "column 1 .* line 1 has '#DIV/0!'"),
        ("#WERT!\n1.5\n2.5\n", "line 1 has '#WERT!'"),
        ("1.5x\n1.5\n2.5\n", "line 1 has '1.5x'"),
        ("a,b,c\n-,-,-\n" + ROWS, "line 2 has '-'"),
        ("oops,1.5,-2\n" + ROWS, "Line 1 .* 'oops', may be a header"),
        ("a,b,c\nlost,lost,lost\n" + ROWS, "Line 2 .* 'lost', may be a header"),
        ("1,,3\n,lost,\n" + ROWS, "Line 2 .* 'lost', may be a header"),
        ("a,b,c\n,,\n,,\n" + ROWS, "empty rows, on lines 2, 3"),
        ("a\n1.5\n\n2.5\n", "empty rows, on line 3"),
        ("a,b,c\n" + ROWS + "\n" + ROWS, "Line 5 .* is blank"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut off"),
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
