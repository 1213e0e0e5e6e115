"""`compare` with cross-validation and with several tables."""

import json
import tracemalloc
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from support import SAMPLES, run_cli, run_cli_json

import rsr
from rsr.commands.compare import plots

LOANS = SAMPLES / "loans.csv"
CHURN = SAMPLES / "churn.csv"


def test_groups_are_not_split_across_folds():
    random = np.random.default_rng(0)
    patients = {name: random.integers(0, 8, 300) for name in "abcef"}
    patients |= {"patient": np.arange(300), "d": random.integers(0, 2, 300)}
    table = {name: cells.repeat(4) for name, cells in patients.items()}
    assert rsr.compare(table, methods="entropy", cv=4, ignore="patient").results[0].accuracy > 0.9
    grouped = rsr.compare(table, methods="entropy", cv=4, group="patient")
    assert grouped.results[0].accuracy == pytest.approx(0.5, abs=0.08)
    assert "patient" not in grouped.table.attributes
    with pytest.raises(rsr.InputError, match="exceeds the table's 8 groups"):
        rsr.compare(table, methods="entropy", cv=9, group="a")
    with pytest.raises(rsr.UsageError, match="requires --cv"):
        rsr.compare(table, group="patient")


def test_numeric_decision_is_scored_with_r2():
    random = np.random.default_rng(0)
    table = {name: random.integers(0, 4, 2000) for name in "abc"}
    table["y"] = table["a"] * 2 + random.normal(0, 5**0.5, 2000)  # Half of the variance is noise.
    result = rsr.compare(table, "y", methods="daar", cv=4)
    assert result.metric == "r2"
    assert result.full_accuracy == pytest.approx(0.5, abs=0.05)
    assert result.majority_accuracy == pytest.approx(0, abs=0.01)


def test_methods_at_or_below_majority_baseline_are_reported(tmp_path, monkeypatch):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.integers(0, 3, (90, 8)), columns=list("abcdefgh")).assign(y=random.random(90) < 0.3)
    table.to_csv(tmp_path / "noise.csv", index=False)
    arguments = ["compare", tmp_path / "noise.csv", "--methods", "minimum,daar", "--cv", 3]
    result = run_cli_json(*arguments)
    minimum, daar = result["results"]
    assert minimum["accuracy"] < result["majority_accuracy"] == daar["accuracy"]
    assert (minimum["beats_guessing"], daar["beats_guessing"]) == (False, False)

    captured_axes = []
    monkeypatch.setattr(plots, "_annotate_points", lambda axes, points: captured_axes.append(axes))
    output = " ".join(run_cli(*arguments, "--report", tmp_path / "page.html").stdout.split())
    assert (
        "Worse than the baseline on held-out rows: minimum. No better than the baseline on held-out rows: daar."
        in output
    )
    (axes,) = captured_axes
    assert set(axes.collections[0].get_offsets()[:, 1]) == {minimum["accuracy"], daar["accuracy"]}
    y_by_label = {line.get_label(): line.get_ydata()[0] for line in axes.lines}
    assert y_by_label["baseline"] == result["majority_accuracy"]


def test_peak_memory_is_bounded_with_many_classes():
    classes = np.arange(12_000) % 3000
    table = {"a": classes // 50, "b": classes % 50, "d": [f"c{code}" for code in classes]}
    rsr.compare(LOANS, methods="entropy", cv=2)  # Resolve lazy imports before tracing allocations.
    tracemalloc.start()
    try:
        result = rsr.compare(table, "d", methods="entropy", cv=2, nominal=["a", "b"])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.results[0].accuracy > 0.95
    assert peak_bytes < 30e6  # A float64 matrix of test rows by classes would take 144 MB.


@pytest.mark.parametrize(("name", "read_frame"), [("folds.csv", pd.read_csv), ("folds.parquet", pd.read_parquet)])
def test_output_has_one_row_per_table_method_and_fold(tmp_path, name, read_frame):
    options = ["--methods", "entropy,daar", "--cv", 3]
    result = run_cli_json("compare", LOANS, CHURN, *options, "-o", tmp_path / name)
    frame = read_frame(tmp_path / name)
    assert frame[["table", "method", "fold"]].values.tolist() == [
        [str(table), method, fold] for table in (LOANS, CHURN) for method in ("entropy", "daar") for fold in (1, 2, 3)
    ]
    churn_trial = run_cli_json("compare", CHURN, *options)["results"][0]
    assert fmean(frame.score[6:9]) == pytest.approx(churn_trial["accuracy"])
    assert result["tables"][str(CHURN)]["results"][0]["accuracy"] == churn_trial["accuracy"]
    assert json.loads(frame.reduct[6]) == churn_trial["folds"][0]["reduct"]


def test_dataframes_are_named_by_position():
    result = rsr.compare([pd.read_csv(LOANS), pd.read_csv(CHURN)], methods="entropy")
    frame = result.to_frame()
    assert frame["table"].tolist() == ["table 1", "table 2"]
    assert frame["size"][0] == 4
    assert "table 2" in result._repr_html_()


def test_output_cannot_overwrite_an_input_table(write):
    paths = [write("a,d\n0,p\n1,q\n", name) for name in ("one.csv", "two.csv")]
    result = run_cli("compare", *paths, "-o", paths[1])
    assert result.exit_code == 2
    assert "two.csv" in result.stderr
    assert paths[1].read_text() == "a,d\n0,p\n1,q\n"


def test_cross_validation_includes_select():
    assert rsr.compare(SAMPLES / "faults.arff", cv=2).results[-1].method == "select"
    minimum, select = rsr.compare(CHURN, methods="minimum,select", cv=3).results
    assert set(select.reduct) == set(rsr.select(CHURN).selected)
    assert len(select.reduct) < len(minimum.reduct)
    assert select.accuracy > minimum.accuracy - 0.01
    assert not select.is_reduct
    assert select.dependency < 1
