"""A table with frequency weights gives the same result as the table with each row repeated."""

import numpy as np
import pandas as pd
import pytest
from support import run_cli, run_cli_json

import rsr
from rsr.roughsets.methods import METHODS

PARTITION_METHODS = [name for name, method in METHODS.items() if method.relation == "partition"]
COMPARED_FIELDS = (
    "reduct",
    "core",
    "dependency",
    "full_dependency",
    "chance_dependency",
    "minimum",
    "lower_bound",
    "significance",
)


def create_equivalent_tables(seed, has_continuous_columns=False):
    """Return a table with the weight column `n`, and the same table with each row repeated `n` times."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(0, 3, (50, 6)), columns=list("abcefg"))
    if has_continuous_columns:
        table["skewed"] = np.exp(random.normal(0, 3, 50)).round(3)
        table["uniform"] = random.random(50).round(3)
        table.loc[random.random(50) < 0.2, "b"] = None
    table["n"] = random.choice([0, 1, 2, 5, 30], 50)
    table["d"] = np.where(random.random(50) < 0.2, 2, table.a % 2)
    return table, table.loc[table.index.repeat(table.n)].drop(columns="n")


def assert_same_reduction(weighted_table, repeated_table, **options):
    actual = rsr.reduce(weighted_table, "d", weight="n", **options)
    expected = rsr.reduce(repeated_table, "d", **options)
    assert actual.table.bins == expected.table.bins
    for field in COMPARED_FIELDS:
        assert getattr(actual, field) == getattr(expected, field), field


def get_plausibilities(description):
    return [approximation.plausibility for approximation in description.classes.values()]


@pytest.mark.parametrize("method", PARTITION_METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_method_treats_weights_as_repeated_rows(method, seed):
    options = {"epsilon": 0.2} if seed % 2 and METHODS[method].has_parameter("epsilon") else {}
    assert_same_reduction(*create_equivalent_tables(seed), method=method, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"binning": "frequency"}, {"binning": "mdl"}, {"binning": "discernibility"}, {"missing": "mode"}],
    ids=str,
)
@pytest.mark.parametrize("seed", range(3))
def test_binning_and_imputation_treat_weights_as_repeated_rows(options, seed):
    assert_same_reduction(*create_equivalent_tables(seed, has_continuous_columns=True), **options)


def test_core_reducts_and_describe_treat_weights_as_repeated_rows():
    weighted_table, repeated_table = create_equivalent_tables(0)
    assert rsr.core(weighted_table, weight="n").significance == rsr.core(repeated_table).significance
    assert rsr.reducts(weighted_table, weight="n").reducts == rsr.reducts(repeated_table).reducts
    actual = rsr.describe(weighted_table, weight="n", attributes=["a", "b", "c"])
    expected = rsr.describe(repeated_table, attributes=["a", "b", "c"])
    assert (actual.dependency, actual.accuracy) == (expected.dependency, expected.accuracy)
    assert get_plausibilities(actual) == get_plausibilities(expected)


def test_compare_excludes_weight_column_from_candidates():
    weighted_table, _ = create_equivalent_tables(0)
    assert rsr.compare(weighted_table, methods="entropy", weight="n", cv=2).table.attributes == list("abcefg")


def test_fractional_weights_are_not_treated_as_counts():
    table = {"a": list(range(20)), "w": [0.25, 0.75] * 10, "d": [0, 0, 1, 1] * 5}
    assert rsr.reduce(table, weight="w", keep_ids=True).chance_dependency == 1


def test_output_file_includes_weights_and_omits_zero_weight_rows(write, tmp_path):
    path = write("a,b,n,d\n0,0,7,p\n1,0,3,q\n1,1,0,p\n")
    assert run_cli_json("reduce", path, "--weight", "n", "-o", tmp_path / "small.csv")["reduct"] == ["a"]
    assert (tmp_path / "small.csv").read_text() == "a,n,d\n0,7,p\n1,3,q\n"


def test_total_weight_above_expansion_limit_is_rejected(write):
    result = run_cli("reduce", write("a,n,d\n0,9000000,p\n1,3,q\n"), "--weight", "n", "-m", "daar")
    assert result.exit_code == 3
    assert "9,000,003" in result.stderr
