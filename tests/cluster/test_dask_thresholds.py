"""Dask finds the thresholds of a local run. The client has only a sample of the column `income`."""

import numpy as np
import pandas as pd
import pytest
from dask_support import assert_same_as_local, write_csv

import rsr
from rsr.cluster import scheduling

ROW_COUNT = 5000


@pytest.fixture(autouse=True)
def small_chunks(client, monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 56_000)


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(1, 90, ROW_COUNT), "income": rng.lognormal(10, 1, ROW_COUNT)})
    frame["plan"] = rng.choice(["basic", "pro"], ROW_COUNT)
    frame.loc[rng.random(ROW_COUNT) < 0.02, "income"] = np.nan
    frame["adult"] = frame["age"] >= 18
    frame["offer"] = (frame["age"] > 30) & (frame["income"] > 17_500) & (frame["plan"] == "pro")
    frame["fee"] = frame["age"] * 1.5 + (np.arange(ROW_COUNT) == 0)
    frame["count"] = rng.integers(1, 9, ROW_COUNT)
    frame["wealthy"] = frame["income"] > 41_000
    return write_csv(tmp_path_factory.mktemp("thresholds"), frame.sort_values("offer"))


@pytest.mark.parametrize(
    ("decision", "expected"),
    [("adult", ["age"]), ("offer", ["age", "income", "plan"]), ("adult,offer", ["age", "income", "plan"])],
)
def test_reduct_has_only_the_columns_of_the_rule(table_path, decision, expected):
    result = assert_same_as_local(rsr.reduce, table_path, decision=decision, only="age,income,plan")
    assert (result.reduct, result.dependency) == (expected, 1)


@pytest.mark.parametrize("options", [{"weight": "count"}, {"missing": "drop"}], ids=str)
def test_threshold_is_found_with_weighted_or_dropped_rows(table_path, options):
    result = assert_same_as_local(rsr.reduce, table_path, decision="wealthy", only="age,income,plan", **options)
    assert result.reduct == ["income"]
    assert 41_000 in result.table.bins["income"]


def test_baseline_of_select_is_not_exact(table_path):
    result = assert_same_as_local(rsr.select, table_path, decision="adult", only="age,income,plan")
    assert result.selected == ["age"]
    assert result.gate_baseline.exact is None


def test_check_compares_the_values_of_a_numeric_decision(table_path):
    result = assert_same_as_local(rsr.check, table_path, decision="fee", reduct="age", nominal="age", min_dependency=1)
    assert not result.ok
    assert "fee" not in result.table.bins
