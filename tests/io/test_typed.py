"""Typed values are equal in every container, are never parsed from their text, and keep their type on output."""

import datetime as dt
import random
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook
from scipy import sparse
from support import get_binned_labels

import rsr

ROW_COUNT = 60
START_TIME = dt.datetime(2024, 1, 1)
# For each value type: a function from an integer to a value.
VALUE_FACTORIES = {
    "few integers": lambda number: number % 4,
    "integers": lambda number: 37 * (number % 40) - 500,
    "floats": lambda number: number % 40 / 8 + 0.125,
    "decimals": lambda number: Decimal(number % 40 * 125) / 100 + Decimal("0.00"),
    "booleans": lambda number: number % 3 == 0,
    "labels": lambda number: ["Łódź", "a, b", "x"][number % 3],
    "codes": lambda number: ["007", "7", "08"][number % 3],
    "dates": lambda number: START_TIME.date() + dt.timedelta(days=9 * (number % 40)),
    "timestamps": lambda number: START_TIME + dt.timedelta(minutes=1001 * (number % 40)),
    "times": lambda number: dt.time(number % 40 // 2, number % 2 * 30, 15),
    "durations": lambda number: dt.timedelta(seconds=4001 * (number % 40)),
}
EXCEL_FORMATS = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm", dt.time: "hh:mm:ss", dt.timedelta: "[h]:mm:ss"}


def build_columns(kind, has_missing):
    """Return a table whose column x has values of `kind`, including None if `has_missing` is set."""
    numbers = random.Random(1).sample(range(ROW_COUNT), ROW_COUNT)
    return {
        "x": [None if has_missing and number % 17 == 3 else VALUE_FACTORIES[kind](number) for number in numbers],
        "y": [number % 2 for number in numbers],
        "d": ["p" if number % 40 < 20 else "q" for number in numbers],
    }


def format_csv_cell(cell):
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).lower()
        case dt.timedelta():
            return f"{cell // dt.timedelta(hours=1)}:{cell.seconds // 60 % 60:02}:{cell.seconds % 60:02}"
    return f'"{cell}"'


def write_csv(columns, directory):
    path = directory / "t.csv"
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(format_csv_cell, row)) + "\n" for row in rows), "utf-8")
    return path


def write_parquet(columns, directory):
    pq.write_table(pa.table(columns), directory / "t.parquet", row_group_size=25)
    return directory / "t.parquet"


def write_xlsx(columns, directory):
    with xlsxwriter.Workbook(directory / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        formats = {kind: workbook.add_format({"num_format": pattern}) for kind, pattern in EXCEL_FORMATS.items()}
        for column_index, (name, cells) in enumerate(columns.items()):
            for row_index, cell in enumerate([name, *cells]):
                sheet.write(row_index, column_index, cell, formats.get(type(cell)))
    return directory / "t.xlsx"


CONTAINERS = {
    "parquet": write_parquet,
    "xlsx": write_xlsx,
    "pandas": lambda columns, _: pd.DataFrame(columns),
    "pandas with Arrow types": lambda columns, _: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas objects": lambda columns, _: pd.DataFrame(columns, dtype=object),
    "polars": lambda columns, _: pl.DataFrame(columns),
    "arrow": lambda columns, _: pa.concat_tables([pa.table(columns)[:7], pa.table(columns)[7:]]),
    "lists": lambda columns, _: columns,
}


def summarize_reduction(table):
    result = rsr.reduce(table)
    labels = get_binned_labels(rsr.read_table(table))
    return {"labels": labels, "bins": result.table.bins, "reduct": result.reduct, "dependency": result.dependency}


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("kind", VALUE_FACTORIES)
def test_every_container_gives_same_result_as_csv(tmp_path, kind, has_missing):
    columns = build_columns(kind, has_missing)
    expected = summarize_reduction(write_csv(columns, tmp_path))
    # The column is a candidate attribute, and is binned if it has many values.
    assert 2 <= len(set(expected["labels"]["x"])) < 12
    for name, create_container in CONTAINERS.items():
        assert summarize_reduction(create_container(columns, tmp_path)) == expected, name


@pytest.mark.parametrize("suffix", ["csv", "arff", "parquet", "xlsx"])
@pytest.mark.parametrize("kind", VALUE_FACTORIES)
def test_typed_cells_round_trip_through_every_format(tmp_path, kind, suffix):
    table = pa.table(build_columns(kind, has_missing=True))
    rsr.reduce(table, require=["x", "y"], output=tmp_path / f"out.{suffix}")
    actual_codes = rsr.read_table(tmp_path / f"out.{suffix}").binned.codes[0]
    expected_codes = rsr.read_table(table).binned.codes[0]
    assert pd.factorize(actual_codes)[0].tolist() == pd.factorize(expected_codes)[0].tolist()


def test_parquet_to_parquet_keeps_every_type(tmp_path):
    columns = {kind: build_columns(kind, has_missing=True)["x"] for kind in VALUE_FACTORIES}
    columns["digits"] = ["1", "2"] * 30
    columns["float32"] = pa.array([0.1, 0.3] * 30, pa.float32())
    columns["zoned"] = pa.array([1, 2] * 30, pa.timestamp("ms", "Europe/Oslo"))
    columns["sizes"] = pa.DictionaryArray.from_arrays(pa.array([2, 0] * 30, "int32"), ["S", "M", "L"], ordered=True)
    columns["d"] = [True, False] * 30
    source = write_parquet(columns, tmp_path)
    rsr.reduce(source, require=list(columns)[:-1], output=tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").schema == pq.read_table(source).schema
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == pq.read_table(source).to_pydict()


def test_xlsx_output_uses_text_only_for_unrepresentable_values(tmp_path):
    cells = [
        True,
        1.5,
        "12",
        "<r>x</r>",
        START_TIME.date(),
        START_TIME.replace(hour=5),
        dt.time(1, 2),
        dt.timedelta(hours=30),
    ]
    text_by_value = {2**60 + 1: str(2**60 + 1), dt.date(1850, 1, 1): "1850-01-01"}
    columns = {f"c{index}": [cell] * 2 for index, cell in enumerate([*cells, *text_by_value])}
    rsr.reduce({**columns, "d": ["p", "q"]}, require=list(columns), output=tmp_path / "out.xlsx")
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1] == [*cells, *text_by_value.values(), "p"]


def test_prediction_output_keeps_nested_columns(tmp_path):
    table = pa.table({"a": [0, 1], "tags": [["x"], ["y", "z"]], "d": ["p", "q"]})
    rsr.predict(rsr.rules(table), table, output=tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["tags"] == table["tags"]


def test_decimal_comma_does_not_apply_to_typed_numbers(tmp_path):
    columns = {"typed": [1.125, 2, 1.375], "text": ["0,50", "1,5", "2,25"], "both": [1.125, "2,5", 3], "d": list("pqp")}
    expected = {"typed": ["1.125", "2", "1.375"], "text": ["0.5", "1.5", "2.25"], "both": ["1.125", "2.5", "3"]}
    path = write_xlsx(columns, tmp_path)
    assert get_binned_labels(rsr.read_table(path)) == get_binned_labels(rsr.read_table(columns)) == expected
    rsr.reduce(path, require=list(expected), output=tmp_path / "out.csv")
    assert get_binned_labels(rsr.read_table(tmp_path / "out.csv")) == expected


@pytest.mark.parametrize("container", [*CONTAINERS, "categories"])
def test_version_strings_are_not_merged_as_numbers(tmp_path, container):
    columns = {"version": ["3.1", "3.10", "3.9"] * 2, "crash": ["no", "yes", "no"] * 2}
    if container == "categories":
        table = pd.DataFrame(columns, dtype="category")
    else:
        table = CONTAINERS[container](columns, tmp_path)
    assert rsr.reduce(table).dependency == rsr.reduce(table, nominal="version").dependency == 1


def test_durations_are_independent_of_unit():
    classes = ["short"] * 40 + ["long"] * 40

    def build_table(unit, ticks_per_second):
        durations = pa.array([seconds * ticks_per_second for seconds in range(80)], pa.duration(unit))
        return pa.table({"t": durations, "d": classes})

    seconds_table = build_table("s", 1)
    expected = get_binned_labels(rsr.read_table(seconds_table))
    assert get_binned_labels(rsr.read_table(build_table("ns", 10**9))) == expected
    assert rsr.predict(rsr.rules(build_table("us", 10**6)), seconds_table).predictions == classes


def test_int96_timestamps_are_read_up_to_year_9999(tmp_path):
    table = pa.table(
        {"t": [dt.datetime(9999, 12, 31), START_TIME], "last": [dt.datetime.max, START_TIME], "d": ["p", "q"]}
    )
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    labels = get_binned_labels(rsr.read_table(tmp_path / "t.parquet"))
    assert labels["t"] == ["9999-12-31", "2024-01-01"]
    assert labels["last"][0].startswith("9999-12-31 23:59:59")


def test_decimals_beyond_float_precision_stay_distinct():
    table = pa.table(
        {"x": pa.array([Decimal(10**20 + offset) for offset in (1, 2, 1)], pa.decimal128(38, 0)), "d": list("pqp")}
    )
    assert rsr.reduce(table).dependency == 1


def build_chunked_dictionary():
    chunks = [pa.array(["a", None]).dictionary_encode(), pa.array(["b", None]).dictionary_encode("encode")]
    return pa.chunked_array(chunks)


LABELS = ["a", None, "b", None]
SPECIAL_COLUMNS = {
    "pandas.cut": (pd.cut([1, np.nan, 7, 7], [0, 5, 10]), ["(0, 5]", None, "(5, 10]", "(5, 10]"]),
    "pandas periods": (
        pd.Series(["2024Q1", None, "2024Q2", None], dtype="period[Q]"),
        ["2024Q1", None, "2024Q2", None],
    ),
    "pandas sparse": (pd.arrays.SparseArray([0, 0, 5, 0]), ["0", "0", "5", "0"]),
    "Polars Categorical": (pl.Series(LABELS, dtype=pl.Categorical), LABELS),
    "Polars Enum": (pl.Series(LABELS, dtype=pl.Enum(["b", "c", "a"])), LABELS),
    "chunked dictionaries": (build_chunked_dictionary(), LABELS),
    "invalid UTF-8": (pa.array([b"\xe9", b"\xe8", None, b"a"]).view(pa.string()), ["\\xe9", "\\xe8", None, "a"]),
    "lone surrogates": (["\udc80", "\udc81", "a", "a"], ["\\udc80", "\\udc81", "a", "a"]),
    "UUIDs": (pa.array([bytes(16)] * 4, pa.uuid()), [str(uuid.UUID(int=0))] * 4),
    "only nulls": (pa.nulls(4), [None] * 4),
    "masked integers": (np.ma.array([1, 2, 3, 1], mask=[0, 1, 0, 0]), ["1", None, "3", "1"]),
    "masked floats": (np.ma.array([1.5, 2, 3, 1], mask=[0, 1, 0, 0]), ["1.5", None, "3", "1"]),
    "masked text": (np.ma.array(list("axby"), mask=[0, 1, 0, 1]), LABELS),
    "big-endian integers": (np.array([1, 2, 1000, 1], ">i4"), ["1", "2", "1000", "1"]),
    "big-endian floats": (np.array([1.5, 2, 3, 1], ">f8"), ["1.5", "2", "3", "1"]),
    "booleans among numbers": ([True, 1, 2, 1], ["true", "1", "2", "1"]),
    "dates among times": (
        [START_TIME.date(), START_TIME.replace(hour=5), None, pd.Timestamp(START_TIME)],
        ["2024-01-01", "2024-01-01 05:00:00", None, "2024-01-01"],
    ),
}


@pytest.mark.parametrize("case", SPECIAL_COLUMNS)
def test_special_column_type_gives_expected_labels(case):
    cells, expected = SPECIAL_COLUMNS[case]
    assert get_binned_labels(rsr.read_table({"x": cells, "d": [0, 1, 0, 1]}, keep_ids=True)) == {"x": expected}


def test_polars_categories_are_read_from_frame_and_parquet(tmp_path):
    frame = pl.DataFrame(
        {"x": SPECIAL_COLUMNS["Polars Enum"][0], "y": SPECIAL_COLUMNS["Polars Categorical"][0], "d": [0, 1, 0, 1]}
    )
    frame.write_parquet(tmp_path / "t.parquet")
    for table in (frame, tmp_path / "t.parquet"):
        assert get_binned_labels(rsr.read_table(table)) == {"x": LABELS, "y": LABELS}


def test_interval_column_can_be_the_decision():
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "band": pd.qcut([1, 2, 3, 4], 2)})
    result = rsr.reduce(frame)
    assert (result.table.decision, result.reduct) == ("band", ["a"])


MATRIX = [[0, 2, 0], [3, 2, 1], [0, 0, 1], [3, 0, 0]]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("convert", [np.matrix, np.ma.array, sparse.csr_matrix, sparse.coo_array])
def test_dense_and_sparse_matrices_are_read(convert):
    assert get_binned_labels(rsr.read_table(convert(np.array(MATRIX)))) == {"c1": list("0303"), "c2": list("2200")}


def test_nested_mappings_are_aligned_by_row_key():
    frame = pd.DataFrame(MATRIX, columns=["a", "b", "d"])
    mapping = frame.to_dict() | {"b": frame["b"][::-1].to_dict()}
    assert get_binned_labels(rsr.read_table(mapping)) == {"a": list("0303"), "b": list("2200")}
    with pytest.raises(rsr.InputError, match="'a' is a str"):
        rsr.read_table({"a": "xy", "d": [0, 1]})


@pytest.mark.parametrize("convert", [pd.Index, pd.Series, np.array, set])
def test_list_options_accept_any_collection(convert):
    table = {"a": [1, -99, 2], "b": [0, 1, 0], "c": [0, 1, 1], "d": [0, 1, 0]}
    dataset = rsr.read_table(table, ignore=convert(["b", "c"]), na=convert([-99]))
    assert get_binned_labels(dataset) == {"a": ["1", None, "2"]}
    assert rsr.reduce(table, only=convert(["a", "c"]), require=convert(["a", "c"])).reduct == ["a", "c"]
