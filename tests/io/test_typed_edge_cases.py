"""Typed values that a naive conversion would drop, merge or truncate are kept, or are refused with their cause."""

import datetime as dt
import subprocess
import sys
import uuid
import zipfile
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook
from support import get_binned_labels, run_cli

import rsr
from rsr.io.formats import workbook_writer
from rsr.io.formats.typed_sources import read_parquet
from rsr.io.sources.file import Source

CLASSES = ["p", "q"] * 20


def write_parquet(table, directory):
    pq.write_table(pa.table(table), directory / "t.parquet", row_group_size=15)
    return directory / "t.parquet"


FRAME_CONTAINERS = {
    "pandas": lambda frame, _: frame,
    "arrow": lambda frame, _: pa.table(frame),
    "parquet": write_parquet,
}


@pytest.mark.parametrize("container", FRAME_CONTAINERS)
def test_named_index_is_a_candidate_but_not_the_decision(tmp_path, container):
    frame = pd.DataFrame({"a": [0, 1] * 20, "site": "x", "b": [0, 0, 1, 1] * 10, "d": CLASSES, "w": 2})
    table = FRAME_CONTAINERS[container](frame.set_index(["a", "site"], append=True), tmp_path)
    result = rsr.reduce(table, weight="w")
    assert (result.table.decision, result.table.attributes, result.reduct) == ("d", ["b", "a", "site"], ["a"])
    assert rsr.reduce(table, decision=1).table.decision == "b"
    assert rsr.reduce(table, decision="a", ignore="w").reduct == ["d"]


@pytest.mark.parametrize("container", FRAME_CONTAINERS)
@pytest.mark.parametrize("index", [pd.RangeIndex(200, 81, -3), pd.Index([f"k{number}" for number in range(40)])])
def test_prediction_output_keeps_named_index(tmp_path, container, index):
    frame = pd.DataFrame({"a": [0, 1] * 20, "d": CLASSES}, index.rename("order_id"))
    table = FRAME_CONTAINERS[container](frame, tmp_path)
    rsr.predict(rsr.rules(table), table, output=tmp_path / "out.parquet")
    output = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert (output["order_id"], output["predicted"]) == (list(index), CLASSES)


@pytest.mark.parametrize("container", FRAME_CONTAINERS)
@pytest.mark.parametrize("name", [None, "a", "__null_dask_index__"])
@pytest.mark.parametrize("index", [pd.RangeIndex(4), pd.Index([7, 3, 9, 1])])
def test_index_without_its_own_name_is_no_column(tmp_path, container, name, index):
    frame = pd.DataFrame({"a": [0, 1, 0, 1], "d": CLASSES[:4]}, index.rename(name))
    table = FRAME_CONTAINERS[container](frame, tmp_path)
    assert get_binned_labels(rsr.read_table(table, keep_ids=True)) == {"a": list("0101")}


def test_short_counter_in_index_is_an_identifier():
    frame = pd.DataFrame({"a": [0, 1] * 4, "d": CLASSES[:8]}, pd.RangeIndex(8, name="visit"))
    assert rsr.reduce(frame).table.ignored == ["visit"]


def test_state_without_the_index_accepts_indexed_batches(tmp_path):
    frame = pd.DataFrame({"a": [0, 1] * 20, "d": CLASSES}, pd.Index([5, 6] * 20, name="site"))
    tracker = rsr.Tracker.init(tmp_path / "state.rsr", frame.reset_index(drop=True))
    assert tracker.add_rows(frame).table.rows == 80
    assert tracker.remove_rows(frame).table.rows == 40
    assert tracker.add_columns(frame[["a"]].add_suffix("2")).table.attributes == ["a", "a2"]


def test_index_is_not_the_decision_of_hive_partitions(tmp_path):
    (tmp_path / "year=2024").mkdir()
    frame = pd.DataFrame({"a": [0, 1] * 20, "d": CLASSES}, pd.Index([5, 5, 6, 6] * 10, name="site"))
    write_parquet(frame, tmp_path / "year=2024")
    result = rsr.reduce(tmp_path)
    assert (result.table.decision, result.table.attributes) == ("d", ["a", "site", "year"])


def test_range_index_follows_row_groups_and_is_dropped_if_outdated(tmp_path):
    table = pa.table(pd.DataFrame({"a": [0, 1] * 20, "d": CLASSES}, pd.RangeIndex(100, 140, name="key")))
    index_column = read_parquet(Source(write_parquet(table, tmp_path)), [2]).columns[-1]
    assert index_column.expand_cells().to_pylist() == list(range(130, 140))
    assert read_parquet(Source(write_parquet(table.slice(5), tmp_path))).names == ["a", "d"]


@pytest.mark.parametrize("metadata", [b"{bad", b"[]", b'{"index_columns": 5}', b'{"index_columns": ["\xff"]}'])
def test_invalid_pandas_metadata_is_ignored_with_a_note(tmp_path, metadata):
    table = pa.table({"a": [0, 1] * 20, "d": CLASSES}, metadata={"pandas": metadata})
    result = rsr.reduce(write_parquet(table, tmp_path))
    assert result.reduct == ["a"]
    assert "invalid pandas metadata" in result.notes[0]


EXTENSION_COLUMNS = {
    "interval": (pd.arrays.IntervalArray.from_tuples([(0, 5), (5, 9), None]), ["(0.0, 5.0]", "(5.0, 9.0]", None]),
    "period": (pd.array(["2020-01", "2020-02", None], "period[M]"), ["2020-01", "2020-02", None]),
    "uuid": (pa.array([bytes(16), b"\xff" * 16, None], pa.uuid()), [str(uuid.NIL), str(uuid.MAX), None]),
}


@pytest.mark.parametrize("kind", EXTENSION_COLUMNS)
def test_extension_column_is_read_and_written_in_a_new_process(tmp_path, kind):
    """A new process has not imported pandas, so Arrow does not know its types."""
    cells, texts = EXTENSION_COLUMNS[kind]
    row_indices = [2, 1, 0, 1] * 10
    source = write_parquet({"x": pa.array(cells).take(row_indices), "d": ["p", "q", "r", "q"] * 10}, tmp_path)
    for name in ("out.csv", "out.parquet"):
        command = [sys.executable, "-c", "from rsr.cli import main; main()", "reduce", source, "-o", tmp_path / name]
        subprocess.run(command, check=True, capture_output=True)
    assert pd.read_csv(tmp_path / "out.csv")["x"].fillna("").tolist() == [texts[index] or "" for index in row_indices]
    assert pq.read_table(tmp_path / "out.parquet").equals(pq.read_table(source))


def test_uuids_stay_aligned_when_rows_are_dropped(tmp_path):
    keys = [uuid.UUID(int=number) for number in range(3000)]
    table = {"key": pa.array(keys, pa.uuid()), "d": [None, "p", "q"] * 1000}
    rsr.reduce(table, require="key", output=tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["key"].to_pylist() == [key for key in keys if key.int % 3]


@pytest.mark.parametrize("frequency", ["D", "M", "Q", "Y"])
def test_rules_on_period_ordinals_keep_their_meaning(frequency):
    """rsr 0.2.0 read the periods of a Parquet file as their ordinals."""
    periods = pd.period_range("2000-01-01", periods=40, freq=frequency)
    classes = ["early"] * 20 + ["late"] * 20
    table = pd.DataFrame({"x": periods, "d": classes})
    assert rsr.predict(rsr.rules(table.assign(x=periods.asi8), require="x"), table).predictions == classes
    assert rsr.predict(rsr.rules(table, require="x"), table).predictions == classes


CLOSE_VALUE_FACTORIES = {
    "nanoseconds": lambda steps: pa.array([1_700_000_000 * 10**9 + step for step in steps], pa.timestamp("ns")),
    "250 nanoseconds": lambda steps: pa.array([17 * 10**17 + 250 * step for step in steps], pa.timestamp("ns")),
    "durations": lambda steps: pa.array([10**18 + step for step in steps], pa.duration("ns")),
    "decimals": lambda steps: pa.array([Decimal(f"1.{step:030}") for step in steps], pa.decimal128(38, 30)),
}


@pytest.mark.parametrize("kind", CLOSE_VALUE_FACTORIES)
def test_values_closer_than_float_precision_stay_distinct(kind):
    create_cells = CLOSE_VALUE_FACTORIES[kind]
    table = pa.table({"x": create_cells([0, 1] * 20), "d": CLASSES})
    assert rsr.reduce(table).dependency == 1
    assert rsr.predict(rsr.rules(table), table).predictions == CLASSES
    keyed_table = pa.table({"x": create_cells(range(400)), "y": CLASSES * 10})
    assert rsr.reduce(keyed_table, no_decision=True).reduct == ["x"]


def test_continuous_timestamps_are_binned_despite_close_values():
    ticks = [17 * 10**17 + 10**12 * (number // 2) + number % 2 for number in range(80)]
    table = pa.table({"x": pa.array(ticks, pa.timestamp("ns")), "d": ["p"] * 40 + ["q"] * 40})
    assert "x" in rsr.reduce(table).table.bins
    assert len(set(get_binned_labels(rsr.read_table(table, bins="none", keep_ids=True))["x"])) == 80


def test_unknown_time_zone_is_written_as_utc(tmp_path):
    table = pa.table({"x": pa.array([0, 1500], pa.timestamp("ms", "Mars/Base")), "d": ["p", "q"]})
    result = run_cli("reduce", write_parquet(table, tmp_path), "-o", "-")
    assert result.stdout == "x,d\n1970-01-01 00:00:00Z,p\n1970-01-01 00:00:01.5Z,q\n"


@pytest.mark.parametrize(
    ("exact", "inexact", "text"),
    [
        (dt.datetime(2024, 1, 1, 0, 0, 0, 1000), dt.datetime(2024, 1, 1, 0, 0, 0, 1001), "2024-01-01 00:00:00.001001"),
        (dt.time(1, 2, 3, 1000), dt.time(1, 2, 3, 1100), "01:02:03.0011"),
        (dt.timedelta(milliseconds=1), dt.timedelta(microseconds=1001), "0:00:00.001001"),
        (Decimal("1.5"), Decimal("1.50000000000000000001"), "1.50000000000000000001"),
    ],
)
def test_xlsx_output_uses_text_beyond_the_precision_of_a_sheet(tmp_path, exact, inexact, text):
    rsr.reduce({"x": [exact, inexact], "d": ["p", "q"]}, output=tmp_path / "out.xlsx")
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1:] == [[exact, "p"], [text, "q"]]


def test_xlsx_cell_limit_counts_utf16_code_units(tmp_path):
    longest_text = "😀" * 16_383 + "a"
    rsr.reduce({"x": [longest_text, "b"], "d": ["p", "q"]}, output=tmp_path / "out.xlsx")
    with pytest.raises(rsr.InputError, match=r"32,767 characters.*'x' has 32,768"):
        rsr.reduce({"x": ["😀" * 16_384, "b"], "d": ["p", "q"]}, output=tmp_path / "out.xlsx")
    assert get_binned_labels(rsr.read_table(tmp_path / "out.xlsx")) == {"x": [longest_text, "b"]}


def test_oversized_sheet_is_refused_before_it_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writer, "_MAX_XML_BYTES", 100_000)
    monkeypatch.delattr(xlsxwriter, "Workbook")
    with pytest.raises(rsr.InputError, match="2 GB"):
        rsr.reduce({"x": ["a" * 3000, "b" * 3000] * 20, "d": CLASSES}, output=tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_sheet_that_exceeds_the_zip_limit_by_its_markup_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100_000)
    with pytest.raises(rsr.InputError, match="2 GB"):
        rsr.reduce({"x": ["&" * 1000, "<" * 1000] * 20, "d": CLASSES}, output=tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
