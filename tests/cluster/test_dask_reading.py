"""Irregular and typed files, read in many splits. Dask must give the local result or the local error."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask_support import LOANS_PATH, assert_same_as_local

import rsr
from rsr.cluster import scheduling

HEADER, *DATA_LINES = LOANS_PATH.read_text().splitlines()


@pytest.fixture(autouse=True)
def small_chunks(client, monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 15_000)


def join_lines(*lines):
    return "\n".join(lines) + "\n"


def test_skip_rows_applies_to_first_middle_and_last_splits(write):
    lines = ["Loans, 2024", HEADER, "units," * 10, *DATA_LINES[:400], "a remark", *DATA_LINES[400:], "1,2", ""]
    path = write(join_lines(*lines))
    assert assert_same_as_local(rsr.reduce, path, skip_rows=[1, 3, 404, -1]).table.rows == 600
    with pytest.raises(rsr.InputError, match="line 404: found 1 field"):
        rsr.core(path, backend="dask", skip_rows=[1, 3, -1])


def test_skip_rows_is_rejected_for_parquet(tmp_path):
    path = tmp_path / "table.parquet"
    pd.read_csv(LOANS_PATH).to_parquet(path)
    with pytest.raises(rsr.UsageError, match="a Parquet file has no lines"):
        rsr.core(path, backend="dask", skip_rows=[2])


@pytest.mark.parametrize("footer", ["Source: the bank", "Source: the bank" + "," * 10, "Total" + "," * 10])
def test_footer_is_dropped(write, footer):
    path = write(join_lines(HEADER, *DATA_LINES, footer))
    assert assert_same_as_local(rsr.core, path).table.rows == 600


@pytest.mark.parametrize(("total", "expected_row_count"), [(18_000, 6000), (3, 6001), (9000, 6001)])
def test_totals_row_is_verified_across_all_splits(write, total, expected_row_count):
    lines = ["p,3,0", "q,3,1"] * 3000
    path = write(join_lines("kind,amount,d", *lines, f"Total,{total},1", "Source: the bank,,"))
    assert assert_same_as_local(rsr.reduce, path).table.rows == expected_row_count


def test_row_numbers_match_local_after_repeated_headers_and_missing_decisions(write):
    line_without_decision = DATA_LINES[0].rpartition(",")[0] + ","
    lines = [line for data_line in DATA_LINES for line in (HEADER, line_without_decision, data_line)]
    path = write(join_lines(*lines))
    check_result = assert_same_as_local(rsr.check, path, reduct="income,history")
    assert np.max(check_result.conflicts) > 3
    reduction = assert_same_as_local(rsr.reduce, path, explain=True)
    assert reduction.witness_cells
    assert np.max(reduction.proof) > 600


@pytest.fixture
def typed_table():
    codes = np.random.default_rng(0).integers(0, 3, (8, 400))
    columns = {
        "flag": pa.array(codes[0] == 0),
        "price": pa.array([decimal.Decimal("1.125") * code for code in codes[1].tolist()]),
        "time": pa.array([datetime.time(9, code) for code in codes[2]]),
        "duration": pa.array(codes[3] * 1500, pa.duration("ms")),
        "version": pa.array(["3.1", "3.10", None]).take(codes[4]),
        "grade": pa.array(["b", "a", "c"]).take(codes[5]).dictionary_encode(),
        "ratio": pa.array(codes[6] / 10, pa.float32()),
        "tags": pa.array([[code] for code in codes[7]]),
        "d": (codes[:7] == 0).sum(axis=0) % 2,
    }
    return pa.table(columns)


def test_parquet_output_preserves_column_types(typed_table, tmp_path):
    input_path = tmp_path / "table.parquet"
    output_path = tmp_path / "out.parquet"
    pq.write_table(typed_table, input_path, row_group_size=90)
    required_columns = typed_table.column_names[:7]
    assert_same_as_local(rsr.reduce, input_path, require=required_columns)

    rsr.reduce(input_path, require=required_columns, backend="dask", output=output_path)
    actual = pq.read_table(output_path)
    expected = pq.read_table(input_path).drop_columns("tags")
    assert actual.schema.types == expected.schema.types
    assert actual.to_pylist() == expected.to_pylist()


def test_column_types_are_unified_across_files(tmp_path):
    parts = [
        {"n": [1, 2], "note": pa.nulls(2, pa.float64()), "code": [1, 2], "d": ["x", "y"]},
        {"n": [2.0, None], "note": ["p", "q"], "code": ["1", "A"], "d": ["z", "y"]},
    ]
    for index, columns in enumerate(parts):
        pq.write_table(pa.table(columns), tmp_path / f"{index}.parquet")
    combined = {"n": [1, 2, 2, None], "note": [None, None, "p", "q"], "code": list("121A"), "d": list("xyzy")}
    combined_path = tmp_path / "_combined.parquet"  # The underscore excludes it from the directory's table.
    pq.write_table(pa.table(combined), combined_path)
    assert assert_same_as_local(rsr.check, tmp_path, combined_path, reduct="n").conflicts == [[2, 3]]


@pytest.mark.parametrize("text", ['n,d\n"1,5",x\n"1.250,5",y\n', "n;d\n1,5;x\n2;y\n"])
def test_csv_output_matches_local(write, tmp_path, text):
    path = write(text)
    rsr.reduce(path, output=tmp_path / "local.csv")
    rsr.reduce(path, output=tmp_path / "dask.csv", backend="dask")
    assert (tmp_path / "dask.csv").read_text() == (tmp_path / "local.csv").read_text()


def test_standard_output_matches_local(capsysbinary):
    rsr.reduce(LOANS_PATH, output="-")
    expected = capsysbinary.readouterr().out
    rsr.reduce(LOANS_PATH, output="-", backend="dask")
    assert capsysbinary.readouterr().out == expected
    assert expected.count(b"\n") == 601


def test_stray_quote_before_quoted_line_breaks_matches_local(write):
    records = ['"first line\nsecond, line\nthird",x', '"a\nb",y'] * 1500
    path = write(join_lines("part,d", "bolt,x", '5" nail,y', *records))
    assert assert_same_as_local(rsr.reduce, path).table.rows == 3002


def test_directory_matches_local(tmp_path):
    for year, lines in ((2023, DATA_LINES[:400]), (2024, DATA_LINES[400:])):
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}/0.csv").write_text(join_lines(HEADER, *lines, "Source: the bank" + "," * 10))
    assert assert_same_as_local(rsr.reduce, tmp_path, explain=True).table.rows == 600
