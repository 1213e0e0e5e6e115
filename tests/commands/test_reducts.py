"""`reducts` with required columns, costs and `--row`, verified by brute force."""

from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    RAW_OPTIONS,
    SAMPLES,
    build_frame,
    format_column_names,
    generate_tables,
    parse_column_indices,
    run_cli,
    run_cli_json,
)

import rsr
from rsr.roughsets.search import cost_order, enumeration

COSTS = st.sampled_from([0, 0.1, 0.2, 0.3, 1, 1, 7, 1 / 3, 1e-9, 1e15])


def sort_sets(sets):
    return sorted(map(sorted, sets))


@given(generate_tables(), st.data())
def test_reducts_are_minimal_supersets_of_required_columns(rows, data):
    required = data.draw(st.sets(st.integers(0, oracle.count_attributes(rows) - 1), max_size=2))
    expected = oracle.find_minimal_sets([subset for subset in oracle.find_sufficient_sets(rows) if subset >= required])
    result = rsr.reducts(build_frame(rows), "d", require=format_column_names(required), **RAW_OPTIONS)
    assert sort_sets(map(parse_column_indices, result.reducts)) == sort_sets(expected)


@given(generate_tables(max_columns=7), st.data(), st.none() | st.integers(1, 4), st.none() | st.integers(0, 4))
def test_reducts_are_sorted_by_cost(rows, data, limit, max_size):
    attribute_count = oracle.count_attributes(rows)
    costs = data.draw(st.lists(COSTS, min_size=attribute_count, max_size=attribute_count))

    def compute_cost(columns):
        return sum(Fraction(str(costs[column])) for column in columns)

    reducts = [reduct for reduct in oracle.find_reducts(rows) if max_size is None or len(reduct) <= max_size]
    expected = sorted(reducts, key=lambda reduct: (compute_cost(reduct), len(reduct), sorted(reduct)))[:limit]
    cost_by_name = dict(zip(format_column_names(range(attribute_count)), costs, strict=True))
    result = rsr.reducts(build_frame(rows), "d", cost=cost_by_name, limit=limit, max_size=max_size, **RAW_OPTIONS)
    assert list(map(parse_column_indices, result.reducts)) == expected
    assert result.costs == [float(compute_cost(reduct)) for reduct in expected]
    assert result.complete == (len(expected) == len(reducts))


@pytest.mark.parametrize("seed", range(6))
def test_cost_order_holds_with_lazily_generated_constraints(seed, monkeypatch):
    random = np.random.default_rng(seed)
    table = build_frame(random.integers(0, 3, (30, 15)).tolist())
    costs = dict(zip(format_column_names(range(14)), random.integers(10, 12 + 5 * seed, 14).tolist(), strict=True))
    expected_costs = sorted(sum(map(costs.get, reduct)) for reduct in rsr.reducts(table, "d").reducts)
    monkeypatch.setattr(cost_order, "_MAX_SURPLUS_REDUCTS", 0)
    monkeypatch.setattr(enumeration, "_MAX_PAIR_CELLS", 0)
    for limit in (5, 100, None):
        result = rsr.reducts(table, "d", cost=costs, limit=limit)
        assert result.costs == expected_costs[:limit]
        assert len(set(map(tuple, result.reducts))) == result.count


@given(generate_tables(cells=st.sampled_from([0, 1, 2, None])), st.data(), st.sampled_from(["value", "any"]))
def test_local_reducts_match_oracle(rows, data, missing):
    def is_related(row, other, columns):
        if missing == "any":
            columns = [column for column in columns if None not in (row[column], other[column])]
        return oracle.is_indiscernible(row, other, columns)

    row_index = data.draw(st.integers(0, len(rows) - 1))
    sufficient_sets = [
        subset
        for subset in oracle.list_subsets(rows)
        if row_index in oracle.find_positive_rows(rows, subset, is_related)
    ]
    result = rsr.reducts(build_frame(rows), "d", row=row_index + 1, missing=missing, **RAW_OPTIONS)
    assert sort_sets(map(parse_column_indices, result.reducts)) == sort_sets(oracle.find_minimal_sets(sufficient_sets))
    assert any("has no local reduct" in note for note in result.notes) == (not sufficient_sets)


def test_row_number_refers_to_input_file(write):
    path = write("a,b,d\n0,0,\n0,0,no\n0,1,yes\n1,1,yes\n")
    assert run_cli_json("reducts", path, "--row", 4)["reducts"] == [["a"], ["b"]]
    assert "--row 1 is an excluded row" in run_cli("reducts", path, "--row", 1).stderr
    assert "--row 5 is out of range" in run_cli("reducts", path, "--row", 5).stderr


def test_cli_lists_costs_in_ascending_order():
    arguments = ["reducts", SAMPLES / "loans.csv", "--cost", SAMPLES / "costs.csv", "--row", 1, "--limit", 3]
    result = run_cli_json(*arguments)
    assert result["costs"] == sorted(result["costs"])
    assert len(result["costs"]) == len(result["reducts"]) == 3
    assert run_cli(*arguments).stdout.split(maxsplit=1)[0] == f"{result['costs'][0]:g}"
