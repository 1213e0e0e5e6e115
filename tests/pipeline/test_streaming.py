"""`predict` and `apply` give the same result and output whether they read a batch whole or chunk by chunk."""

from pathlib import Path
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rsr
from rsr.io import streaming
from rsr.pipeline import batch

ROW_COUNT = 400
TRAINING = {"a": list("pq") * 20, "n": [1, 1, 2, 2] * 10, "w": [1, 2] * 20, "d": list("xyyx") * 10}


@pytest.fixture(autouse=True)
def chunk_row_counts(tmp_path, monkeypatch):
    """Stream every file in small splits. Return a list that receives the row count of each chunk that is parsed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streaming, "_SPLIT_BYTES", 64)
    monkeypatch.setattr(batch, "_MIN_STREAMED_BYTES", 0)
    row_counts = []
    create_batch = batch._create_batch

    def record_chunk(parser, *arguments):
        row_counts.append(parser.raw.row_count)
        return create_batch(parser, *arguments)

    monkeypatch.setattr(batch, "_create_batch", record_chunk)
    return row_counts


def build_frame():
    """Return a batch in which the last row has an unseen value, an unknown class and other types than those above."""
    frame = pd.DataFrame({name: cells * (ROW_COUNT // len(cells)) for name, cells in TRAINING.items()}).astype(str)
    frame["rule"] = frame["code"] = frame["ratio"] = "7"
    frame["late"] = ""
    frame.loc[ROW_COUNT - 1, ["a", "d", "code", "ratio", "late"]] = ["r", "z", "007", "0.5", "3"]
    return frame


def write_batch(frame, table):
    if table == "batch.parquet":
        frame.astype({"n": int, "a": "category"}).to_parquet(table, row_group_size=100)
    elif table == "batch.csv":
        frame.to_csv(table, index=False)
    else:
        for index, rows in enumerate([frame[:0], frame[:150], frame[150:], frame[:0]]):
            Path(table, f"part={index}").mkdir(parents=True)
            rows.to_csv(f"{table}/part={index}/0.csv.gz", index=False)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet"])
@pytest.mark.parametrize("table", ["batch.csv", "batch.parquet", "directory"])
@pytest.mark.parametrize("command", ["predict", "apply"])
def test_streamed_output_equals_the_output_of_the_whole_table(command, table, suffix, chunk_row_counts, monkeypatch):
    saved = rsr.rules(TRAINING, weight="w") if command == "predict" else rsr.reduce(TRAINING, weight="w")
    write_batch(build_frame(), table)
    output = f"out.{suffix}"

    def run_command():
        result = getattr(rsr, command)(saved, table, output=output).to_dict() | {"timings": None}
        if suffix != "parquet":
            return result, pd.read_csv(output, dtype=str, keep_default_na=False).to_dict()
        return result, pq.read_schema(output), pq.read_table(output).to_pydict()

    streamed = run_command()
    assert max(chunk_row_counts) < sum(chunk_row_counts) == ROW_COUNT
    assert streamed[0]["unseen"]["a"] == 1
    monkeypatch.setattr(batch, "_STREAMED_FORMATS", ())
    assert streamed == run_command()
    assert chunk_row_counts[-1] == ROW_COUNT


def test_last_chunk_determines_parquet_types_and_scores():
    write_batch(build_frame(), "batch.csv")
    result = rsr.predict(rsr.rules(TRAINING, ignore="w"), "batch.csv", output="out.parquet")
    assert result.accuracy == (ROW_COUNT - 1) / ROW_COUNT
    output = pq.read_table("out.parquet", columns=["input_rule", "code", "ratio", "late"])
    assert output.schema.types == [pa.int64(), pa.string(), pa.float64(), pa.int64()]
    assert [list(row.values()) for row in output.to_pylist()[-2:]] == [[7, "7", 7, None], [7, "007", 0.5, 3]]


def test_parquet_files_with_different_types_are_streamed():
    Path("t").mkdir()
    pq.write_table(pa.table({"a": ["p"], "n": [1], "x": [1], "tags": pa.nulls(1)}), "t/1.parquet")
    pq.write_table(pa.table({"a": ["q"], "n": [2.0], "x": ["A"], "tags": [[3]]}), "t/2.parquet")
    rsr.predict(rsr.rules(TRAINING, ignore="w"), "t", output="out.parquet")
    output = pq.read_table("out.parquet", columns=["n", "x", "tags", "predicted"])
    assert output.to_pydict() == {"n": [1, 2], "x": ["1", "A"], "tags": [None, [3]], "predicted": ["x", "x"]}


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "-"])
@pytest.mark.parametrize(("table", "location"), [("batch.csv", "line 401"), ("batch.parquet", "data row 400")])
def test_error_in_the_last_chunk_is_located_and_writes_nothing(table, location, output, capfd):
    saved = rsr.reduce({"x": [index / 7 for index in range(40)], "d": ["low"] * 20 + ["high"] * 20})
    frame = build_frame().assign(x=["1.5"] * (ROW_COUNT - 1) + ["broken"]).drop(columns="d")
    write_batch(frame, table)
    with pytest.raises(rsr.InputError, match=f"{table}, {location}: .*broken"):
        rsr.apply(saved, table, output, binned=True)
    assert [path.name for path in Path().iterdir()] == [table]
    assert not capfd.readouterr().out


def test_column_is_rejected_only_if_it_is_unseen_in_all_chunks():
    saved = rsr.reduce(TRAINING, ignore="w")
    frame = build_frame().assign(a="new")
    write_batch(frame, "batch.csv")
    with pytest.raises(rsr.InputError, match="only values that were not seen"):
        rsr.apply(saved, "batch.csv", "out.csv")
    assert not Path("out.csv").exists()
    frame.loc[0, "a"] = "p"
    write_batch(frame, "batch.csv")
    assert rsr.apply(saved, "batch.csv", "out.csv").unseen["a"] == ROW_COUNT - 1


def test_unnamed_column_with_a_late_value_is_kept():
    Path("batch.csv").write_text("a,,n,\n" + "p,,1,\n" * ROW_COUNT + "q,late,1,\n")
    rsr.predict(rsr.rules(TRAINING, ignore="w"), "batch.csv", output="out.csv")
    assert Path("out.csv").read_text().splitlines()[-1].startswith("q,late,1,yes,y,")


def test_sql_option_is_rejected_for_a_streamed_file():
    write_batch(build_frame(), "batch.csv")
    with pytest.raises(rsr.UsageError, match="--sql-table requires"):
        rsr.apply(rsr.reduce(TRAINING), "batch.csv", "out.csv", sql_table="orders")


@pytest.mark.parametrize(("ambiguous_name", "comma_name"), [("1.csv", "2.csv"), ("2.csv", "1.csv")])
def test_decimal_comma_in_another_chunk_makes_a_cell_ambiguous(ambiguous_name, comma_name):
    saved = rsr.rules({"x": [index / 7 for index in range(40)], "d": ["low"] * 20 + ["high"] * 20})
    Path("t").mkdir()
    Path("t", ambiguous_name).write_text('x,d\n1,low\n"1,500",low\n')
    Path("t", comma_name).write_text('x,d\n1,low\n"2,5",low\n')
    with pytest.raises(rsr.InputError, match=f"{ambiguous_name}, line 3: the mark in '1,500'"):
        rsr.predict(saved, "t", output="out.csv")
    assert not Path("out.csv").exists()
    assert rsr.predict(saved, "t", output="out.csv", decimal="comma").predictions == ["low"] * 4


def test_weights_are_not_read_with_a_different_decimal_mark_in_each_chunk():
    saved = rsr.rules(TRAINING, weight="w")
    write_batch(build_frame().assign(w=["1,500"] * (ROW_COUNT - 1) + ["2,5"]), "batch.csv")
    result = rsr.predict(saved, "batch.csv", output="out.csv")
    assert not result.weighted
    assert "the decimal mark of column 'w' is ambiguous" in " ".join(result.notes)
    weight_sum = 1.5 * (ROW_COUNT - 1)
    result = rsr.predict(saved, "batch.csv", output="out.csv", decimal="comma")
    assert result.accuracy == pytest.approx(weight_sum / (weight_sum + 2.5))


def test_uuid_is_written_as_its_text_if_another_file_stores_strings():
    Path("t").mkdir()
    for index, key in enumerate([UUID(int=1), "unknown"]):
        pq.write_table(pa.table({"a": ["p"], "n": [1], "key": [key]}), f"t/{index}.parquet")
    rsr.predict(rsr.rules(TRAINING, ignore="w"), "t", output="out.parquet")
    assert pq.read_table("out.parquet")["key"].to_pylist() == [str(UUID(int=1)), "unknown"]
