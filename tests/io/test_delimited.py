"""Delimited text: each dialect variant gives the canonical table, and malformed input gives an error with a line."""

import bz2
import csv
import gzip
import lzma
import os
import random

import pandas as pd
import pytest
from support import get_binned_labels, run_cli, run_cli_json

import rsr
from rsr.base.options import FileOptions
from rsr.io.formats import block_parser, dialect, sheets, typed_sources
from rsr.io.read import read_raw_table
from rsr.io.sources.inputs import FileSource, find_input

CANONICAL_TEXT = "city,size,d\nŁódź,1.5,yes\nOslo,2,no\nOslo,1234.5,yes\nRome,2,no\n"
EXPECTED_LABELS = {"city": ["Łódź", "Oslo", "Oslo", "Rome"], "size": ["1.5", "2", "1234.5", "2"]}
VARIANTS = {
    "semicolons": CANONICAL_TEXT.replace(",", ";"),
    "tabs": CANONICAL_TEXT.replace(",", "\t"),
    "pipes": CANONICAL_TEXT.replace(",", "|"),
    "one space": CANONICAL_TEXT.replace(",", " "),
    "runs of spaces": CANONICAL_TEXT.replace(",", "   ").replace("\n", " \n  "),
    "sep directive": "sep=:\n" + CANONICAL_TEXT.replace(",", ":"),
    "crlf": CANONICAL_TEXT.replace("\n", "\r\n"),
    "cr": CANONICAL_TEXT.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CANONICAL_TEXT,
    "no final newline": CANONICAL_TEXT.strip(),
    "decimal commas": CANONICAL_TEXT.replace(",", ";").replace(".", ","),
    "thousands periods": CANONICAL_TEXT.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CANONICAL_TEXT.replace("1234.5", '"1,234.5"'),
    "spaces around cells": CANONICAL_TEXT.replace(",", " , "),
    "space before quotes": CANONICAL_TEXT.replace(",2,", ', "2", '),
    "blank rows": CANONICAL_TEXT.replace("no\n", "no\n\n,,\n   \n"),
    "delimiter-only rows": CANONICAL_TEXT + ",,\n,,\n",
    "trailing delimiters": CANONICAL_TEXT.replace("\n", ",\n"),
    "trailing delimiter in the header": CANONICAL_TEXT.replace(",d\n", ",d,\n"),
    "trailing delimiters in the rows": CANONICAL_TEXT.replace("\n", ",\n").replace(",d,", ",d"),
    "title": "Cities, by size\n\n" + CANONICAL_TEXT,
    "padded title": "Cities,,\n,,\n" + CANONICAL_TEXT,
    "comments": "# exported\n# a, b, c, d, e\n" + CANONICAL_TEXT,
    "concatenated files": CANONICAL_TEXT.replace("Rome", "city,size,d\nRome"),
    "totals": CANONICAL_TEXT + "Total,1240,\n",
    "exponent notation": CANONICAL_TEXT.replace("Rome,2,", "Rome,2.0e0,"),
    "mixed-case labels": CANONICAL_TEXT.replace("Oslo,1234.5,yes", "OSLO,1234.5,Yes"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_canonical_table(write, variant):
    dataset = rsr.read_table(write(VARIANTS[variant]))
    assert get_binned_labels(dataset) == EXPECTED_LABELS
    assert (dataset.binned.decision.name, dataset.binned.classes.tolist()) == ("d", [0, 1, 0, 1])


@pytest.mark.parametrize(("name", "codec"), [("t.CSV.GZ", gzip), ("t.csv.bz2", bz2), ("t.data.xz", lzma)])
def test_compressed_file_is_read_unless_truncated(write, name, codec):
    compressed = codec.compress(CANONICAL_TEXT.encode())
    assert get_binned_labels(rsr.read_table(write(compressed, name))) == EXPECTED_LABELS
    with pytest.raises(rsr.InputError, match="cannot be decompressed"):
        rsr.read_table(write(compressed[:-9], name))


def test_table_is_read_from_standard_input():
    assert run_cli_json("reduce", "-", stdin=CANONICAL_TEXT.encode())["reduct"] == ["size"]


def test_non_utf8_file_requires_encoding_option(write):
    path = write(CANONICAL_TEXT.encode("cp1250"))
    with pytest.raises(rsr.InputError, match=r"(?s)line 2.*--encoding"):
        rsr.read_table(path)
    assert get_binned_labels(rsr.read_table(path, encoding="cp1250")) == EXPECTED_LABELS
    utf16_path = write(CANONICAL_TEXT.encode("utf-16"))
    assert get_binned_labels(rsr.read_table(utf16_path, encoding="utf-16")) == EXPECTED_LABELS


def test_quoted_cells_contain_delimiters_quotes_and_newlines(write):
    path = write('a,d\n"x,\ny",1\n"say ""hi""",2\n5" nail,1\n')
    assert get_binned_labels(rsr.read_table(path)) == {"a": ["x,\ny", 'say "hi"', '5" nail']}


@pytest.mark.parametrize(
    ("text", "has_header"),
    [
        ("1,2,yes\n2,2,no\n3,1,yes\n", False),
        ("red,big,yes\nred,small,no\nblue,big,yes\n", False),
        ("1.5,2.5,0.5,rare\n" + "1.25,3.5,0.7,common\n" * 50, False),
        ("colour,size,ok\nred,big,yes\nred,small,no\n", True),
        ("a,b,c,class\n" + "a,b,c,x\nb,c,a,y\nc,a,b,x\n" * 4, True),
        ("2019,2020,2021,trend\n5,7,9,up\n9,7,5,down\n1,2,3,up\n", True),
        ("0,1,2,3\n5,7,9,0\n9,7,5,1\n", True),
    ],
)
def test_header_is_detected_and_can_be_overridden(write, text, has_header):
    document = run_cli_json("core", write(text))
    assert document["table"]["rows"] == text.count("\n") - has_header
    assert any("--header" in note for note in document["notes"]) != has_header
    overridden = run_cli_json("core", write(text), "-d", 1, "--no-header" if has_header else "--header")
    assert overridden["table"]["rows"] == text.count("\n") - (not has_header)


def test_duplicate_column_name_gets_suffix(write):
    document = run_cli_json("reduce", write("a,a,d\n0,0,x\n0,1,y\n"))
    assert (document["table"]["attributes"], document["reduct"]) == (["a", "a_2"], ["a_2"])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a,b,d\n1,2,x\n1,2,3,y\n1,2,x\n", "line 3: found 4 fields, but the header has 3"),
        ('a,b,d\n\n"1\n1",2,x\n1,y\n1,2,x\n', "line 5: found 2 fields"),
        ("a,b,d\n1,2,x\n1,2,y\n1,2\n", "line 4: found 2 fields"),
        ("a,d\n1,2,x\n1,3,y\n", "line 2: found 3 fields"),
        ("1,2\n1,2,3\n4,5,6\n7,8,9\n", "line 2: found 3 fields"),
        ('a,b,d\n1,2,x\n1,2,"y\n3,4,x\n5,6,y\n', "line 3: a quoted cell opens here"),
        ('a,b,d\n1,2,"y\n3,4,x\n5,6,"x\n7,8,x\n', "line 2: a quoted cell opens here"),
        ("", "the file is empty"),
        ("a,b,d\n", "no data rows"),
        ("a\n1\n2\n", "only one column"),
        ("a,d\n1,\n2,?\n", "every row has no decision"),
    ],
)
def test_malformed_file_error_names_line_and_cause(write, text, expected_message):
    result = run_cli("reduce", write(text))
    assert result.exit_code == 3
    assert expected_message in result.stderr


def test_long_header_and_multi_megabyte_cell_are_read(write):
    names = [f"question {index}: " + "how much do you agree " * 20 + "?" for index in range(1000)]
    rows = [",".join([cell] + ["0"] * 999 + [label]) for cell, label in (("x" * 3_000_000, "a"), ("y", "b"))]
    assert rsr.reduce(write("\n".join([",".join([*names, "d"]), *rows]))).reduct == names[:1]


def test_file_larger_than_memory_is_rejected_before_reading(write):
    path = write("a,b,d\n" + "0,1,x\n" * 400_000)
    os.truncate(path, 1 << 40)  # A sparse file uses no disk space.
    with pytest.raises(rsr.InputError, match="--backend dask"):
        rsr.reduce(path)


@pytest.mark.parametrize("column_count", [6, 500])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("irregular_cell", ["0", "z", "10", "", "é", '"1"'])
def test_single_character_cells_are_parsed_across_blocks(write, monkeypatch, column_count, line_ending, irregular_cell):
    monkeypatch.setattr(dialect, "_HEAD_BYTES", 1000)
    monkeypatch.setattr(block_parser.DelimitedParser, "block_bytes", 40 * column_count)
    generator = random.Random(0)
    rows = [[*generator.choices("013?", k=column_count - 1), generator.choice(["yes", "no", ""])] for _ in range(120)]
    rows[100][2] = irregular_cell
    text = line_ending.join(map(",".join, [[f"a{index}" for index in range(column_count)], *rows]))
    table = read_raw_table(write(text), FileOptions())
    rows[100][2] = irregular_cell.strip('"')
    expected_columns = list(map(list, zip(*rows, strict=True)))
    assert [column.expand_cells().to_pylist() for column in table.columns] == expected_columns
    assert all(column.count_entries().all() for column in table.columns)


@pytest.mark.parametrize("irregular_cell", ["plain", '5" nail'])
def test_multiline_cells_are_parsed_across_blocks(write, monkeypatch, irregular_cell):
    monkeypatch.setattr(block_parser.DelimitedParser, "block_bytes", 10_000)
    notes = [irregular_cell, *(f"line {row}\nx,y\n" * (row % 3) for row in range(5000))]
    text = f"note,d\n{irregular_cell},k\n" + "".join(f'"{note}",k\n' for note in notes[1:])
    assert read_raw_table(write(text), FileOptions()).columns[0].expand_cells().to_pylist() == notes
    with pytest.raises(rsr.InputError, match="a quoted cell opens here"):
        read_raw_table(write(text + '"open,k\n"next",k\n'), FileOptions())


def test_reader_ignores_and_preserves_csv_field_size_limit(write):
    original_limit = csv.field_size_limit(10)
    try:
        table = read_raw_table(write(f"a,d\n{'x' * 200_000},y\nz,n\nSource: regional office\n"), FileOptions())
        assert (table.row_count, csv.field_size_limit()) == (2, 10)
    finally:
        csv.field_size_limit(original_limit)


def raise_key_error(*_):
    raise KeyError("bug")


def test_reader_bug_is_not_reported_as_corrupt_file(tmp_path, monkeypatch):
    frame = pd.DataFrame({"a": [1, 2, 3], "d": list("yny")})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", engine="xlsxwriter")
    monkeypatch.setattr(typed_sources, "_convert_arrow_columns", raise_key_error)
    monkeypatch.setattr(sheets, "_build_sheet_grid", raise_key_error)
    for name in ("t.parquet", "t.xlsx"):
        with pytest.raises(KeyError, match="bug"):
            read_raw_table(tmp_path / name, FileOptions())
    (file,) = find_input(tmp_path / "t.parquet", FileOptions()).files
    with pytest.raises(KeyError, match="bug"):
        typed_sources.read_parquet(FileSource(file))


@pytest.mark.parametrize(("name", "codec"), [("t.csv.gz", gzip), ("t.csv.bz2", bz2), ("t.csv.xz", lzma)])
def test_corrupt_compressed_data_is_an_input_error(write, name, codec):
    with pytest.raises(rsr.InputError, match="cannot be decompressed"):
        rsr.read_table(write(codec.compress(CANONICAL_TEXT.encode())[:10] + b"\xff" * 60, name))
