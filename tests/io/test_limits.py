"""Oversized input is rejected early with an error that names the limit. Tests lower the limits to keep files small."""

import gzip
import lzma
import tracemalloc
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from scipy import sparse
from support import run_cli

import rsr
from rsr.io import arrow, limits

MEGABYTE = 1 << 20
MAX_PEAK_BYTES = 40 * MEGABYTE
ARFF_HEADER = b"@attribute a string\n@attribute d {k}\n@data\n"


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", MEGABYTE)
    monkeypatch.setattr(limits, "get_memory_limit", lambda: 200 * MEGABYTE)


def assert_rejected_early(table, expected_message, **options):
    """Assert that reducing `table` raises `expected_message` before it allocates `MAX_PEAK_BYTES`."""
    tracemalloc.start()
    try:
        with pytest.raises(rsr.InputError, match=expected_message):
            rsr.reduce(table, **options)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < MAX_PEAK_BYTES


@pytest.mark.parametrize(
    ("name", "compress", "prefix", "options"),
    [
        ("t.csv.gz", gzip.compress, b"a,d\n", {}),
        ("t.csv.xz", lzma.compress, b"a,d\n" + b"x,y\n" * 300_000, {}),
        ("t.csv.gz", gzip.compress, b"a,d\n", {"encoding": "cp1252"}),
        ("t.csv.gz", gzip.compress, b"a,d\n", {"skip_rows": -1}),
        ("t.arff.gz", gzip.compress, ARFF_HEADER, {}),
    ],
    ids=["csv", "late line", "cp1252", "skip last line", "arff"],
)
def test_oversized_line_in_compressed_file_is_rejected(write, monkeypatch, name, compress, prefix, options):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", MEGABYTE)
    path = write(compress(prefix) + compress(b"x" * MEGABYTE) * 1000, name)
    assert_rejected_early(path, "a line exceeds the limit of 1 MB", **options)


@pytest.mark.parametrize(("name", "prefix"), [("t.csv.gz", b"a,d\n"), ("t.arff.gz", ARFF_HEADER), ("t.xlsx.gz", b"")])
def test_decompressed_size_above_memory_limit_is_rejected(write, low_limits, name, prefix):
    path = write(gzip.compress(prefix) + gzip.compress(b"x,k\n" * MEGABYTE) * 1000, name)
    assert_rejected_early(path, "GB of memory or more, and the limit is 0.2 GB")


def test_standard_input_above_memory_limit_is_rejected(low_limits):
    result = run_cli("reduce", "-", stdin=b"x,k\n" * 14 * MEGABYTE)
    assert result.exit_code == 3
    assert "the limit is 0.2 GB" in result.stderr


def test_column_count_above_limit_is_rejected(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COLUMN_COUNT", 1000)
    assert_rejected_early(write("a," * 2000 + "\n" + "1," * 2000), "more than 1,000 columns")


def test_column_text_above_limit_is_rejected(write, monkeypatch):
    monkeypatch.setattr(arrow, "MAX_TEXT_BYTES", MEGABYTE)
    path = write("a,d\n" + "".join(f"{row:0100},k\n" for row in range(20_000)))
    assert_rejected_early(path, "bytes of text, which exceeds the limit")


def test_compressed_file_of_huge_cells_is_rejected_before_it_reaches_the_text_limit(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 12 * MEGABYTE)
    row = gzip.compress(b"x" * 3 * MEGABYTE + b",k\n")
    content = gzip.compress(b"a,d\n") + row * 300 + b"reading this far is another error" + row * 10_000
    with pytest.raises(rsr.InputError, match="bytes of text"):
        rsr.reduce(write(content, "t.csv.gz"))


def write_workbook(path, row_index, column_index, value):
    """Write a small table plus a bold cell with `value`, and a second sheet with a distant cell. Return `path`."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, cells in enumerate([["a", "d"], [1, "p"], [2, "q"]]):
            sheet.write_row(index, 0, cells)
        sheet.write(row_index, column_index, value, workbook.add_format({"bold": True}))
        other_sheet = workbook.add_worksheet("Other")
        other_sheet.write("A1", "x")
        other_sheet.write("XFD1000000", "distant")
    return path


def test_sheet_with_distant_cell_is_rejected(tmp_path):
    assert_rejected_early(write_workbook(tmp_path / "t.xlsx", 4999, 16383, "x"), "A1 to XFD5000.*5,000,000 empty cells")


def test_distant_cell_is_ignored_if_empty_or_on_another_sheet(tmp_path):
    assert rsr.reduce(write_workbook(tmp_path / "t.xlsx", 4999, 16383, None)).reduct == ["a"]


def test_oversized_workbook_cell_is_rejected(tmp_path, low_limits):
    with zipfile.ZipFile(write_workbook(tmp_path / "small.xlsx", 1, 1, "HUGE")) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name, content in parts.items():
            target.writestr(name, content.replace(b"HUGE", b"x" * 12 * MEGABYTE))
    assert_rejected_early(tmp_path / "t.xlsx", "a cell exceeds the limit of 1 MB")


def test_sparse_input_above_cell_limit_is_rejected(write):
    header = "".join(f"@attribute a{index} numeric\n" for index in range(20_000))
    with pytest.raises(rsr.InputError, match="the limit for this sparse table is 50,000 rows"):
        rsr.reduce(write(header + "@data\n" + "{}\n" * 500_000, "t.arff"))
    assert_rejected_early(sparse.coo_array((500_000, 20_000)), "the limit for this sparse table is 50,000 rows")


def test_oversized_parquet_file_reports_memory_limit(tmp_path, low_limits):
    zeros = np.zeros(4_000_000, np.int8)
    pq.write_table(pa.table({"a": zeros, "d": zeros}), tmp_path / "t.parquet")
    assert_rejected_early(tmp_path / "t.parquet", "the limit is 0.2 GB")


def test_repeated_parquet_strings_stay_dictionary_encoded(tmp_path):
    codes = pa.array(np.arange(50_000) % 2)
    texts = pa.DictionaryArray.from_arrays(codes, ["x" * 100_000, "y" * 100_000])  # 5 GB if expanded.
    pq.write_table(pa.table({"a": texts, "d": codes}), tmp_path / "t.parquet", store_schema=False)
    assert rsr.reduce(tmp_path / "t.parquet").reduct == ["a"]
