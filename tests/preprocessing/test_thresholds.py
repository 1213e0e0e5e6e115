"""Cuts added to the default bins when thresholds determine the decision."""

import datetime as dt

import numpy as np
import pytest
from support import run_cli, run_cli_json

import rsr
from rsr.preprocessing import dataset
from rsr.preprocessing.binning import class_ranges


def create_table(row_count=1500, seed=0):
    random = np.random.default_rng(seed)
    return {
        "noise": random.exponential(1, row_count).round(2),
        "age": random.integers(1, 90, row_count),
        "income": random.lognormal(10, 0.7, row_count).round(2),
        "score": random.normal(0, 1, row_count),
        "noise2": random.uniform(0, 1, row_count),
        "plan": random.choice(["basic", "plus", "pro"], row_count),
    }


def get_added_cuts(table, **options):
    return rsr.read_table(table, decision="y", **options).thresholds


# Maps a name to the function that computes the decision and the expected reduct.
DECISION_RULES = {
    "threshold": (lambda table: table["age"] >= 18, ["age"]),
    "band": (lambda table: (table["age"] >= 18) & (table["age"] < 65), ["age"]),
    "tiers": (lambda table: np.searchsorted([12, 17, 64], table["age"]), ["age"]),
    "two bands": (lambda table: np.searchsorted([12, 17, 40, 64], table["age"]) % 2, ["age"]),
    "and": (lambda table: (table["age"] >= 18) & (table["income"] > 27_500), ["age", "income"]),
    "or": (lambda table: (table["age"] >= 65) | (table["income"] < 12_345), ["age", "income"]),
    "and of three": (
        lambda table: (table["age"] > 30) & (table["income"] > 17_500) & (table["score"] < 0.4),
        ["age", "income", "score"],
    ),
    "or of three": (
        lambda table: (table["age"] > 65) | (table["income"] > 47_500) | (table["score"] < -1),
        ["age", "income", "score"],
    ),
    "nested": (
        lambda table: (table["age"] > 30) & ((table["income"] > 37_500) | (table["score"] < 0)),
        ["age", "income", "score"],
    ),
    "quadrants": (lambda table: 2 * (table["age"] > 40) + (table["score"] > 0.25), ["age", "score"]),
    "threshold per label": (lambda table: table["age"] >= np.where(table["plan"] == "pro", 21, 50), ["age", "plan"]),
}


@pytest.mark.parametrize("row_count", [1500, 12_000])
@pytest.mark.parametrize("name", DECISION_RULES)
def test_default_reduct_has_only_the_columns_of_the_rule(name, row_count):
    compute_decision, expected = DECISION_RULES[name]
    table = create_table(row_count)
    result = rsr.reduce(table | {"y": compute_decision(table)})
    assert (result.reduct, result.dependency) == (expected, 1)


def test_cli_reports_the_added_cut_and_check_accepts_the_column(tmp_path):
    table = create_table()
    rows = [
        f"{age},{noise},{'adult' if age >= 18 else 'minor'}"
        for age, noise in zip(table["age"], table["score"], strict=True)
    ]
    path = tmp_path / "ages.csv"
    path.write_text("\n".join(["age,noise,y", *rows]))
    result = run_cli_json("reduce", path)
    assert result["reduct"] == ["age"]
    assert 17 in result["table"]["bins"]["age"]
    assert any("thresholds of the decision: age (17)" in note for note in result["notes"])
    assert run_cli("check", path, "--reduct", "age", "--min-dependency", "1").exit_code == 0


def test_cuts_are_round_numbers():
    table = create_table(4000)
    table["y"] = (table["income"] > 27_500) & (table["score"] <= 0.25)
    assert get_added_cuts(table) == {"income": (27_500,), "score": (0.25,)}


def test_date_is_cut_at_the_start_of_a_month():
    days = [dt.datetime(2023, 1, 2) + dt.timedelta(days=5 * index) for index in range(200)]
    table = {"day": days, "y": [day > dt.datetime(2024, 3, 1) for day in days]}
    assert get_added_cuts(table) == {"day": (dt.datetime(2024, 3, 1, tzinfo=dt.UTC).timestamp(),)}


def test_clock_time_alone_determines_the_hour():
    table = create_table(3000)
    random = np.random.default_rng(1)
    hours = random.integers(0, 24, 3000)
    table |= {"departure": 100 * hours + random.integers(0, 60, 3000), "y": hours}
    assert rsr.reduce(table).reduct == ["departure"]


def test_each_column_that_determines_the_decision_alone_is_a_reduct():
    table = create_table()
    table |= {"born": 2020 - table["age"], "y": table["age"] >= 18}
    assert get_added_cuts(table) == {"age": (17,), "born": (2002,)}


def test_correlated_column_gets_no_cut():
    table = create_table()
    table["proxy"] = table["age"] / 25 + table["score"]
    table["y"] = (table["age"] > 30) & (table["score"] > -0.25)
    assert list(get_added_cuts(table)) == ["age", "score"]


def test_missing_cells_with_any_decision_do_not_hide_a_threshold():
    table = create_table()
    table["y"] = table["age"] >= 18
    table["age"] = np.where(table["noise2"] < 0.1, np.nan, table["age"])
    assert get_added_cuts(table) == {"age": (17,)}


def test_infinite_values_lie_beyond_the_thresholds():
    table = create_table()
    table["score"][:40] = [np.inf, -np.inf] * 20
    table["y"] = (table["score"] > 0.25) & (table["age"] > 30)
    assert rsr.reduce(table).reduct == ["age", "score"]


@pytest.mark.parametrize("row_count", [15, 40, 200, 2000])
def test_noise_gets_no_cut(row_count):
    for seed in range(30):
        table = create_table(row_count, seed)
        random = np.random.default_rng([seed, 1])
        for decision in (random.integers(0, 2, row_count), random.integers(0, 5, row_count), np.arange(row_count) < 2):
            assert get_added_cuts(table | {"y": decision}) == {}


@pytest.mark.parametrize("row_count", [15, 40])
def test_duplicated_or_weighted_noise_gets_no_cut(row_count):
    for seed in range(15):
        table = create_table(row_count, seed)
        table["noise"][row_count // 4 :] = np.nan
        for decision in (np.random.default_rng([seed, 1]).integers(0, 2, row_count), np.arange(row_count) < 2):
            table["y"] = decision
            assert get_added_cuts({name: np.tile(column, 30) for name, column in table.items()}) == {}
            weighted = rsr.reduce(table | {"n": np.full(row_count, 30)}, "y", weight="n")
            assert not any("Added cuts" in note for note in weighted.notes)


def test_threshold_is_cut_in_duplicated_or_weighted_rows():
    ages = np.arange(1, 61)
    assert get_added_cuts({"age": np.tile(ages, 200), "y": np.tile(ages, 200) >= 18}) == {"age": (17,)}
    table = {"age": ages + 0.5, "y": ages >= 18, "n": np.full(60, 200)}
    assert 18 in rsr.reduce(table, "y", weight="n").table.bins["age"]


def test_rows_that_differ_in_another_column_are_separate_evidence():
    table = create_table()
    assert get_added_cuts(table | {"y": table["age"] == 89}) == {"age": (88,)}


def test_mislabelled_row_adds_no_cut():
    table = create_table()
    table["y"] = table["score"] > 0.25
    table["y"][np.abs(table["score"] - 1).argmin()] = False
    assert get_added_cuts(table) == {"score": (0.25,)}


@pytest.mark.parametrize("options", [{"bins": 10}, {"binning": "width"}], ids=str)
def test_explicit_bins_stay_equal_width(options):
    table = create_table()
    result = rsr.core(table | {"y": table["age"] >= 18}, **options)
    assert result.table.bins["age"] == pytest.approx(np.linspace(1, 89, 11)[1:-1])


@pytest.mark.parametrize("name", DECISION_RULES)
def test_cuts_are_independent_of_row_order_chunking_and_screening(name, monkeypatch):
    table = create_table(9000)
    compute_decision, _ = DECISION_RULES[name]
    table["y"] = compute_decision(table)
    expected = get_added_cuts(table)
    assert expected
    monkeypatch.setattr(class_ranges, "_MIN_CHUNK_ROWS", 700)
    monkeypatch.setattr(class_ranges, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(dataset, "SCREENING_ROWS", 9000)
    order = np.lexsort((table["age"], table["y"]))
    assert get_added_cuts({name: column[order] for name, column in table.items()}) == expected


def test_long_table_of_noise_is_rejected_by_screening_sample(monkeypatch):
    monkeypatch.setattr(dataset, "ThresholdSearch", lambda *_: pytest.fail("the search read all rows"))
    table = create_table(30_000)
    assert get_added_cuts(table | {"y": np.random.default_rng(1).random(30_000) < 0.01}) == {}


def test_training_rows_alone_determine_the_cut():
    table = create_table()
    table["y"] = table["age"] > 23
    training_rows = np.flatnonzero(~np.isin(table["age"], [20, 21, 24, 25, 26]))
    full_dataset = rsr.read_table(table)
    assert full_dataset.thresholds == {"age": (23,)}
    assert full_dataset.take_rows(training_rows).thresholds == {"age": (25,)}


def test_check_accepts_a_row_between_the_fitted_and_the_true_threshold():
    table = create_table()
    batch = create_table(20_000, seed=1)
    for columns in (table, batch):
        columns["y"] = columns["income"] > 23_456.78
    reduction = rsr.reduce(table)
    assert reduction.reduct == ["income"]
    result = rsr.check(batch, result=reduction)
    assert result.ok
    assert result.dependency < 1
