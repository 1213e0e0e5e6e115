"""On Dask, each option gives the local result or is rejected. The profile has only a sample of columns `x` and `n`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_support import assert_same_as_local, write_csv

import rsr
from rsr.cluster import backend, sampling, scheduling
from rsr.cluster.reading import remote_table
from rsr.commands.check import result_check
from rsr.preprocessing import dataset_sample

ROW_COUNT = 5000
MISSING_DECISION_COUNT = 20  # These are the first rows.


@pytest.fixture(autouse=True)
def small_chunks(client, monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 56_000)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.choice(["q", "p", "r"], ROW_COUNT), "n": range(ROW_COUNT)})
    frame["x"] = rng.lognormal(0, 2, ROW_COUNT).round(6)
    frame.loc[[3000, 4500], "x"] = [999_999, -1]
    frame["age"] = np.where(rng.random(ROW_COUNT) < 0.02, 9999, rng.integers(18, 90, ROW_COUNT))
    frame["count"] = rng.choice([0, 1, 2.5, 40], ROW_COUNT) * np.where(frame["x"] > 3, 10, 1)
    frame["y"] = rng.choice(["no", "yes"], ROW_COUNT)
    frame["d"] = np.where(frame["x"] > 1, frame["a"], "low")
    frame.loc[rng.random(ROW_COUNT) < 0.01, "d"] = "rare"
    frame.loc[frame.index < MISSING_DECISION_COUNT, "d"] = None
    return frame


@pytest.fixture(scope="module")
def table_path(frame, tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("options"), frame)


def test_defaults_use_quantile_bins_and_ignore_the_row_counter(table_path):
    result = assert_same_as_local(rsr.reduce, table_path)
    assert result.table.ignored == ["n"]
    assert any("near the quantiles" in note and "x, age" in note for note in result.notes)
    assert result.gate_baseline.rows == ROW_COUNT - MISSING_DECISION_COUNT


@pytest.mark.parametrize(
    "options",
    [
        {"na": ["x=999999", "x=-1", "age=9999"], "binning": "width"},
        {"na": "3=999999", "missing": "drop"},
        {"cuts": {"x": [1, 10], "age": [40]}},
        {"decision": ["d", "y", "x"]},
        {"decision": "x", "ignore": "d"},
        {"weight": "count"},
    ],
    ids=str,
)
def test_read_options_match_local(table_path, options):
    assert_same_as_local(rsr.reduce, table_path, method="entropy", **options)


@pytest.mark.parametrize(("options", "is_counter_key"), [({}, True), ({"weight": "count", "ignore": "n"}, False)])
def test_key_search_uses_unbinned_high_cardinality_columns(frame, tmp_path, options, is_counter_key):
    path = write_csv(tmp_path, frame.drop(columns="x"))
    result = assert_same_as_local(rsr.reduce, path, no_decision=True, **options)
    assert (result.reduct == ["n"]) == is_counter_key
    assert result.table.bins == {}


def test_decimal_commas_match_local(frame, tmp_path):
    result = assert_same_as_local(rsr.core, write_csv(tmp_path, frame, sep=";", decimal=","))
    assert max(result.table.bins["x"]) > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"no_decision": True}, "has too many distinct values"),
        ({"missing": "mode"}, "drop --missing mode"),
        ({"binning": "frequency"}, "drop --binning frequency"),
        ({"weight": "n"}, "Round the weights"),
        ({"weight": "count", "missing": "mode"}, "requires --backend local"),
        ({"weight": "count", "binning": "frequency"}, "requires --backend local"),
    ],
    ids=str,
)
def test_options_that_need_all_distinct_values_are_rejected(table_path, monkeypatch, options, message):
    monkeypatch.setattr(remote_table, "_MAX_PROFILE_ENTRIES", 4000)
    with pytest.raises(rsr.RsrError, match=message):
        rsr.core(table_path, backend="dask", **options)


def test_check_reads_a_headerless_batch_with_the_saved_layout(frame, tmp_path):
    labelled_rows = frame[MISSING_DECISION_COUNT:]
    path = write_csv(tmp_path, labelled_rows, header=False)
    saved_result = assert_same_as_local(rsr.reduce, path, header=False, na="c3=999999")
    assert assert_same_as_local(rsr.check, path, result=saved_result).ok

    reversed_decisions = labelled_rows["d"].to_numpy()[::-1]
    path = write_csv(tmp_path, labelled_rows.assign(d=reversed_decisions), header=False)
    assert not assert_same_as_local(rsr.check, path, result=saved_result).ok


@pytest.mark.parametrize(
    "options",
    [{"seed": 3, "group": "n"}, {"decision": "x", "k": 2, "weight": "count"}, {"decision": "x", "cuts": "x=1"}],
    ids=str,
)
def test_select_draws_the_local_sample(table_path, monkeypatch, options):
    monkeypatch.setattr(sampling, "MAX_SELECTION_SAMPLE_ROWS", 300)
    monkeypatch.setattr(dataset_sample, "MAX_SELECTION_SAMPLE_ROWS", 300)
    result = assert_same_as_local(rsr.select, table_path, **options)
    assert 290 <= result.rows_used < 350


def test_select_accepts_a_partitioned_frame(frame, tmp_path):
    subset = frame[MISSING_DECISION_COUNT:].head(200)[["a", "x", "y", "d"]]
    result = assert_same_as_local(rsr.select, dd.from_pandas(subset, 3), subset, k=2)

    output_path = tmp_path / "out.csv"
    rsr.select(dd.from_pandas(subset, 2), k=2, output=output_path)
    expected = subset[[*result.selected, "d"]].reset_index(drop=True)
    assert pd.read_csv(output_path).equals(expected)
    with pytest.raises(rsr.UsageError, match="several decisions"):
        rsr.select(dd.from_pandas(subset, 3), ["y", "d"])


def test_check_finds_new_decisions_outside_the_batch_sample(write, monkeypatch):
    saved_result = rsr.reduce(write("a,b,d\n" + "p,1,x\nq,1,y\np,2,y\nq,2,x\n" * 100, "reference.csv"))
    rows = ["p,1,x", "q,1,y", "q,1,", "p,2,y"] * 1000
    rows[1:4000:400] = ["q,2,y"] * 10
    monkeypatch.setattr(result_check, "MAX_BASELINE_ROWS", 50)
    monkeypatch.setattr(backend, "MAX_BASELINE_ROWS", 50)
    result = assert_same_as_local(rsr.check, write("\n".join(["A,B,d", *rows])), result=saved_result)
    assert not result.ok
    assert "a new decision: 2, 402, 802, 1202, 1602, 2002, 2402, 2802 and 2 more." in " ".join(result.notes)
