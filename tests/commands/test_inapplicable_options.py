"""An option that cannot take effect is rejected instead of ignored."""

import numpy as np
import pandas as pd
import pytest
from support import run_cli

import rsr

TABLE = {"a": [0, 0, 1, 1] * 5, "b": [0, 1, 0, 1] * 5, "y": ["no", "no", "yes", "yes"] * 5}


@pytest.fixture
def table_paths(tmp_path):
    paths = {name: tmp_path / f"table.{name}" for name in ("csv", "arff", "parquet", "xlsx")}
    for path in paths.values():
        rsr.reduce(TABLE, require=["a", "b"], output=path)
    return paths


@pytest.fixture
def tracker(tmp_path):
    return rsr.Tracker.init(tmp_path / "state.rsr", TABLE)


@pytest.mark.parametrize(
    ("function", "option"),
    [
        (rsr.reduce, "group"),
        (rsr.select, "epsilon"),
        (rsr.core, "seed"),
        (rsr.describe, "time_limit"),
        (rsr.reducts, "epsilon"),
        (rsr.iter_reducts, "seed"),
        (rsr.rules, "radius"),
        (rsr.compare, "workers"),
        (rsr.read_table, "weight"),
    ],
)
def test_option_of_another_function_is_rejected(function, option):
    with pytest.raises(rsr.UsageError, match=rf"rsr\.{function.__name__}\(\) does not accept the option '{option}'"):
        function(TABLE, **{option: 1})


def test_option_of_another_function_may_be_none():
    assert rsr.reduce(TABLE, group=None).reduct == ["a"]


def test_internal_field_is_not_an_option():
    with pytest.raises(TypeError, match="unknown option 'skipped_checksums'"):
        rsr.reduce(TABLE, skipped_checksums=[1])


def test_batch_functions_reject_column_options(tracker, tmp_path):
    with pytest.raises(rsr.UsageError, match="'decision'"):
        rsr.predict(rsr.rules(TABLE), TABLE, decision="b")
    with pytest.raises(rsr.UsageError, match="'bins'"):
        rsr.apply(rsr.reduce(TABLE), TABLE, tmp_path / "output.csv", bins=2)
    with pytest.raises(rsr.UsageError, match="'nominal'"):
        tracker.add_rows(TABLE, nominal="a")
    assert tracker.show().table.rows == 20


@pytest.mark.parametrize("function", [rsr.reduce, rsr.describe, rsr.read_table])
@pytest.mark.parametrize(
    ("option", "value"),
    [("sheet", 2), ("delimiter", ";"), ("encoding", "latin-1"), ("format", "tsv"), ("header", False), ("skip_rows", 2)],
)
def test_layout_of_dataset_cannot_change(table_paths, function, option, value):
    dataset = rsr.read_table(table_paths["csv"])
    with pytest.raises(rsr.UsageError, match=f"Pass {option} to read_table"):
        function(dataset, **{option: value})


def test_layout_of_dataset_cannot_change_in_batch(table_paths, tracker):
    dataset = rsr.read_table(table_paths["csv"])
    with pytest.raises(rsr.UsageError, match="Pass delimiter to read_table"):
        rsr.predict(rsr.rules(TABLE), dataset, delimiter=";")
    with pytest.raises(rsr.UsageError, match="Pass sheet to read_table"):
        tracker.add_columns(dataset, sheet=2)


def test_dataset_accepts_its_own_layout_and_new_column_options(table_paths):
    dataset = rsr.read_table(table_paths["csv"], skip_rows=[2, 3])
    result = rsr.reduce(dataset, "a", skip_rows="2-3", delimiter=",", header=True)
    assert (result.table.rows, result.reduct) == (18, ["y"])


@pytest.mark.parametrize(
    ("table", "option", "value"),
    [
        (TABLE, "sheet", 1),
        (TABLE, "encoding", "latin-1"),
        (pd.DataFrame(TABLE), "delimiter", ";"),
        (pd.DataFrame(TABLE), "format", "csv"),
        (pd.DataFrame(TABLE), "header", False),
        (np.eye(3), "header", True),
    ],
)
def test_table_in_memory_rejects_file_options(table, option, value):
    with pytest.raises(rsr.UsageError, match=f"{option} .*does not apply to a table in memory"):
        rsr.reduce(table, **{option: value})


@pytest.mark.parametrize(
    ("file_format", "arguments"),
    [
        ("arff", ["--delimiter", ";"]),
        ("arff", ["--no-header"]),
        ("parquet", ["--delimiter", ";"]),
        ("parquet", ["--encoding", "latin-1"]),
        ("parquet", ["--no-header"]),
        ("xlsx", ["--delimiter", ";"]),
        ("xlsx", ["--encoding", "latin-1"]),
    ],
)
def test_format_rejects_options_of_other_formats(table_paths, tmp_path, file_format, arguments):
    rsr.rules(TABLE, output=tmp_path / "rules.json")
    for command in (["reduce"], ["predict", tmp_path / "rules.json"]):
        result = run_cli(*command, table_paths[file_format], *arguments)
        assert result.exit_code == 2
        assert result.stderr.startswith(f"Error: {arguments[0]} ")
        assert f"is read as {file_format}" in result.stderr


def test_dask_rejects_options_of_other_formats(table_paths, client):
    options = {"backend": "dask", "scheduler": client.scheduler.address, "delimiter": ","}
    assert rsr.reduce(table_paths["csv"], **options).reduct == ["a"]
    with pytest.raises(rsr.UsageError, match="is read as parquet"):
        rsr.reduce(table_paths["parquet"], **options)


@pytest.mark.parametrize("function", [rsr.reduce, rsr.read_table])
def test_binning_without_bins_is_rejected(function):
    with pytest.raises(rsr.UsageError, match="--binning mdl has no effect with --bins none"):
        function(TABLE, bins="none", binning="mdl")


@pytest.mark.parametrize(
    ("change", "arguments"),
    [
        ("--remove-columns", ["--nominal", "nosuch"]),
        ("--remove-columns", ["--delimiter", ";"]),
        ("--remove-columns", ["--no-header"]),
        ("--add-rows", ["--nominal", "a"]),
        ("--remove-rows", ["--cuts", "a=0"]),
    ],
)
def test_track_update_rejects_options_of_other_changes(tracker, table_paths, change, arguments):
    state_before = tracker.state.read_bytes()
    operand = "b" if change == "--remove-columns" else table_paths["csv"]
    result = run_cli("track", "update", tracker.state, change, operand, *arguments)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: {arguments[0]} ")
    assert tracker.state.read_bytes() == state_before
