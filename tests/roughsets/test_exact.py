"""Compare `minimum`, `reducts` and `check` with a brute-force search over all attribute subsets."""

import json
from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    EXAMPLES,
    RAW_OPTIONS,
    SAMPLES,
    build_frame,
    format_car_letters,
    format_column_names,
    generate_tables,
    parse_column_indices,
    run_cli,
    run_cli_json,
)

import rsr
from rsr.roughsets.reducers import minimum
from rsr.roughsets.search import edge_lists, enumeration, lattice, transversals


def generate_rows(seed, row_count, column_count, value_count=2):
    cells = np.random.default_rng(seed).integers(0, value_count, (row_count, column_count + 1))
    return [tuple(row) for row in cells.tolist()]


def sum_entropies(rows, columns):
    return sum(oracle.compute_conditional_entropy(rows, [column]) for column in columns)


def list_expected_reducts(rows, max_size):
    return [reduct for reduct in oracle.find_reducts(rows) if max_size is None or len(reduct) <= max_size]


@given(generate_tables(8, 20), st.sampled_from(["0", "0", "0.1", "0.3", "0.5", "1"]), st.data())
def test_minimum_with_any_combination_of_cost_require_and_epsilon(rows, epsilon, data):
    columns = range(oracle.count_attributes(rows))
    required = data.draw(st.sets(st.sampled_from(columns), max_size=2))
    costs = data.draw(st.none() | st.tuples(*[st.sampled_from([0, 0.1, 0.2, 0.3, 1, 2.5, 40])] * len(columns)))
    cost_by_name = costs and dict(zip(format_column_names(columns), costs, strict=True))
    result = rsr.reduce(
        build_frame(rows),
        "d",
        require=format_column_names(required),
        cost=cost_by_name,
        epsilon=float(epsilon),
        **RAW_OPTIONS,
    )

    def compute_cost(attributes):
        return sum(Fraction(str(costs[attribute])) for attribute in attributes) if costs else len(attributes)

    feasible_sets = [
        subset for subset in oracle.find_sufficient_sets(rows, 1 - Fraction(epsilon)) if subset >= required
    ]
    min_cost = min(map(compute_cost, feasible_sets))
    assert parse_column_indices(result.reduct) in oracle.find_minimal_sets(feasible_sets)
    assert compute_cost(parse_column_indices(result.reduct)) == min_cost
    assert result.minimum
    assert result.is_reduct
    assert (result.details["cost_lower_bound"] if costs else result.lower_bound) == float(min_cost)


@pytest.mark.parametrize("seed", range(12))
def test_minimum_and_enumeration_where_greedy_search_is_suboptimal(seed):
    rows = generate_rows(seed, 26, 10)
    expected = oracle.find_reducts(rows)
    assert len(rsr.reduce(build_frame(rows), "d").reduct) == min(map(len, expected))
    assert sorted(rsr.reducts(build_frame(rows), "d").reducts) == sorted(map(format_column_names, expected))
    costs = np.random.default_rng(seed).integers(1, 30, 10).tolist()
    cheapest = rsr.reduce(build_frame(rows), "d", cost=dict(zip(format_column_names(range(10)), costs, strict=True)))
    assert cheapest.details["cost"] == min(sum(costs[attribute] for attribute in reduct) for reduct in expected)


@given(generate_tables(8, 12), st.data())
def test_minimum_breaks_ties_by_entropy(rows, data):
    required = data.draw(st.sets(st.sampled_from(range(oracle.count_attributes(rows))), max_size=1))
    feasible_sets = [subset for subset in oracle.find_sufficient_sets(rows) if subset >= required]
    smallest_sets = [subset for subset in feasible_sets if len(subset) == min(map(len, feasible_sets))]
    reduct = parse_column_indices(
        rsr.reduce(build_frame(rows), "d", require=format_column_names(required), **RAW_OPTIONS).reduct
    )
    assert reduct in smallest_sets
    assert sum_entropies(rows, reduct) <= min(sum_entropies(rows, subset) for subset in smallest_sets) + 1e-5


@pytest.mark.parametrize("seed", range(4))
def test_minimum_breaks_ties_among_many_smallest_reducts(seed):
    rows = generate_rows(seed, 30, 24, value_count=3)
    selected = parse_column_indices(rsr.reduce(build_frame(rows), "d").reduct)
    smallest_sets = [
        parse_column_indices(reduct) for reduct in rsr.reducts(build_frame(rows), "d", max_size=len(selected)).reducts
    ]
    assert len(smallest_sets) > 3
    min_entropy = min(sum_entropies(rows, subset) for subset in smallest_sets)
    assert sum_entropies(rows, selected) == pytest.approx(min_entropy, abs=1e-5)


def test_minimum_finds_parity_columns_in_a_large_table():
    cells = np.random.default_rng(0).integers(0, 2, (100_000, 70))
    cells[:, -1] = cells[:, [3, 40, 66]].sum(axis=1) % 2
    result = rsr.reduce(cells)
    assert (result.reduct, result.minimum) == (["c4", "c41", "c67"], True)


@pytest.mark.parametrize("budget", [1, 3_000_000, 20_000_000])
def test_exhausted_budget_gives_a_reduct_and_a_valid_bound(monkeypatch, budget):
    table = build_frame(generate_rows(1, 150, 32))
    optimum = rsr.reduce(table, "d", time_limit=60)
    monkeypatch.setattr(minimum, "DEFAULT_BUDGET", budget)
    result, repeated = rsr.reduce(table, "d"), rsr.reduce(table, "d")
    assert optimum.minimum
    assert result.is_reduct
    assert not result.minimum
    assert result.lower_bound <= len(optimum.reduct) <= len(result.reduct)
    assert f"at least {result.lower_bound}" in " ".join(result.notes)
    assert (repeated.reduct, repeated.lower_bound) == (result.reduct, result.lower_bound)


@pytest.mark.parametrize("is_lazy", [False, True])
@given(generate_tables(8, 20), st.none() | st.integers(0, 4))
def test_reducts_lists_each_reduct_once(is_lazy, rows, max_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enumeration, "_MAX_PAIR_CELLS", -1 if is_lazy else 1 << 20)
        result = rsr.reducts(build_frame(rows), "d", max_size=max_size, **RAW_OPTIONS)
    expected = list_expected_reducts(rows, max_size)
    assert sorted(result.reducts) == sorted(map(format_column_names, expected))
    assert (result.count, result.complete) == (len(expected), True)
    columns = range(oracle.count_attributes(rows))
    assert result.frequency == {f"a{column}": sum(column in reduct for reduct in expected) for column in columns}


@pytest.mark.parametrize("max_seen_reducts", [0, 30, 10**6])
def test_lazy_constraints_match_the_full_matrix(monkeypatch, max_seen_reducts):
    table = build_frame(generate_rows(2, 120, 17, value_count=3))
    expected = rsr.reducts(table, "d").reducts
    monkeypatch.setattr(enumeration, "_MAX_PAIR_CELLS", -1)
    monkeypatch.setattr(enumeration, "_MAX_SEEN_REDUCTS", max_seen_reducts)
    assert len(expected) > 1000
    assert sorted(rsr.reducts(table, "d").reducts) == sorted(expected)


@pytest.mark.parametrize("fast_path", ["lattice", "edge lists"])
@given(generate_tables(9, 24), st.none() | st.integers(0, 4), st.sampled_from([1, 6, 1001]))
def test_fast_path_lists_each_reduct_once(fast_path, rows, max_size, batch_limit):
    with pytest.MonkeyPatch.context() as patch:
        if fast_path == "lattice":
            patch.setattr(enumeration, "_LATTICE_PAIR_THRESHOLD", -1)
            patch.setattr(enumeration, "_LATTICE_REDUCT_THRESHOLD", -1)
            patch.setattr(lattice, "_PAIRS_PER_ROW", 0)
            patch.setattr(lattice, "_MIN_PAIR_LIMIT", batch_limit)
        else:
            patch.setattr(enumeration, "_EDGE_LIST_WORK_THRESHOLD", 0)
            patch.setattr(edge_lists, "_WORDS_PER_BATCH", batch_limit)
        result = rsr.reducts(build_frame(rows), "d", max_size=max_size, **RAW_OPTIONS)
    assert sorted(result.reducts) == sorted(map(format_column_names, list_expected_reducts(rows, max_size)))


@pytest.mark.parametrize(("row_count", "column_count", "value_count"), [(400, 18, 3), (12, 70, 4)])
def test_fast_paths_match_the_general_path_on_thousands_of_reducts(monkeypatch, row_count, column_count, value_count):
    table = build_frame(generate_rows(4, row_count, column_count, value_count))
    monkeypatch.setattr(enumeration, "_EDGE_LIST_WORK_THRESHOLD", 0)
    monkeypatch.setattr(lattice, "_MIN_PAIR_LIMIT", 1)
    fast_path_reducts = rsr.reducts(table, "d").reducts
    monkeypatch.setattr(lattice, "MAX_CANDIDATE_COUNT", 0)
    monkeypatch.setattr(edge_lists, "MAX_VERTEX_COUNT", 0)
    assert len(fast_path_reducts) > 1000
    assert sorted(fast_path_reducts) == sorted(rsr.reducts(table, "d").reducts)


@pytest.mark.parametrize("words_per_batch", [1, 1 << 18])
def test_reducts_with_more_than_64_attributes(monkeypatch, words_per_batch):
    monkeypatch.setattr(transversals, "_WORDS_PER_BATCH", words_per_batch)
    rows = generate_rows(3, 7, 70)
    sufficient_sets = [
        {i, j} for i in range(70) for j in range(i + 1) if oracle.count_positive_rows(rows, {i, j}) == len(rows)
    ]
    reducts = rsr.reducts(build_frame(rows), "d", max_size=2).reducts
    assert sufficient_sets
    assert sorted(reducts) == sorted(map(format_column_names, oracle.find_minimal_sets(sufficient_sets)))


@given(generate_tables())
def test_reducts_without_a_decision_are_minimal_keys(rows):
    table = build_frame([(*row, 0) for row in rows])
    expected = oracle.find_reducts(oracle.append_identity_decision(rows))
    options = {"no_decision": True, "ignore": "d", **RAW_OPTIONS}
    assert sorted(rsr.reducts(table, **options).reducts) == sorted(map(format_column_names, expected))
    assert len(rsr.reduce(table, **options).reduct) == min(map(len, expected))


def test_car_table_has_seven_reducts():
    output = run_cli_json("reducts", EXAMPLES / "car.csv")
    expected = ["ABCDHI", "ABDFI", "ABDGI", "ADEI", "ADFGI", "BCDEFHI", "BDFGI"]
    assert sorted(map(format_car_letters, output["reducts"])) == expected
    lines = run_cli("reducts", EXAMPLES / "car.csv", "--jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == output["reducts"]
    assert "reducts" not in run_cli_json("reducts", EXAMPLES / "car.csv", "--count")


@pytest.mark.parametrize(("limit", "count", "is_complete"), [(6, 6, False), (7, 7, True), (8, 7, True)])
def test_complete_is_false_only_if_the_limit_truncates_the_list(limit, count, is_complete):
    output = run_cli_json("reducts", EXAMPLES / "car.csv", "--limit", limit)
    assert (output["count"], len(output["reducts"]), output["complete"]) == (count, count, is_complete)


def test_time_limit_truncates_the_list_with_exit_code_4():
    assert not run_cli_json("reducts", EXAMPLES / "car.csv", "--time-limit", 0, expected_status=4)["complete"]


@given(generate_tables(), st.data())
def test_check_matches_the_oracle_and_reports_real_conflicts(rows, data):
    subset = data.draw(st.sampled_from(oracle.list_subsets(rows)))
    result = rsr.check(build_frame(rows), "d", reduct=format_column_names(subset), **RAW_OPTIONS)
    assert result.ok == (subset in oracle.find_sufficient_sets(rows))
    assert rsr.check(build_frame(rows), "d", reduct=format_column_names(subset), minimal=True, **RAW_OPTIONS).ok == (
        subset in oracle.find_reducts(rows)
    )
    positive_count = oracle.count_positive_rows(rows, subset)
    redundant = {column for column in subset if oracle.count_positive_rows(rows, subset - {column}) == positive_count}
    assert parse_column_indices(result.redundant) == redundant
    assert bool(result.conflicts) != result.ok
    positive_region = oracle.find_positive_rows(rows, range(oracle.count_attributes(rows)))
    for left, right in result.conflicts:
        assert oracle.is_indiscernible(rows[left - 1], rows[right - 1], subset)
        assert rows[left - 1][-1] != rows[right - 1][-1]
        assert left - 1 in positive_region or right - 1 in positive_region


def test_min_dependency_is_compared_exactly():
    for min_dependency, expected_exit_code in ((0.5, 0), (0.5001, 1)):
        result = run_cli("check", EXAMPLES / "six.csv", "--reduct", "a", "--min-dependency", min_dependency)
        assert result.exit_code == expected_exit_code
    assert rsr.check(EXAMPLES / "six.csv", reduct="a,b", min_dependency=2 / 3).ok


def test_conflicts_use_the_row_numbers_of_the_file(write):
    table_path = write("a,b,d\n0,0,?\n0,0,x\n0,1,y\n")
    assert run_cli_json("check", table_path, "--reduct", "a", expected_status=1)["conflicts"] == [[2, 3]]


def test_check_reuses_the_cuts_of_a_saved_result(write):
    result_path = write(run_cli("reduce", SAMPLES / "loans.csv", "--json").stdout, "result.json")
    csv_text = (SAMPLES / "loans-new.csv").read_text() + "L9,900000,30,clean,salaried,no,east,web,car,gold,yes\n"
    output = run_cli_json("check", write(csv_text), "--result", result_path)
    assert output["table"]["bins"] == json.loads(result_path.read_text())["table"]["bins"]
    conflicting_row = "L10,800000,60,clean,salaried,no,west,web,car,gold,no\n"
    assert not run_cli_json("check", write(csv_text + conflicting_row), "--result", result_path, expected_status=1)[
        "ok"
    ]


@pytest.mark.parametrize(
    ("costs", "message"),
    [("a,1\nb,2\n", "no cost for c"), ("a,1\nb,-2\nc,1\n", "cost of 'b'"), ("a,1\nb,1\nc,1\ncc,1\n", "no column 'cc'")],
)
def test_invalid_cost_file_is_rejected(write, costs, message):
    result = run_cli("reduce", EXAMPLES / "six.csv", "--cost", write(costs))
    assert result.exit_code == 3
    assert message in result.stderr


def test_costs_are_read_from_a_file(write):
    output = run_cli_json("reduce", EXAMPLES / "six.csv", "--cost", write("attribute,cost\na,1\nb,5\nc,0.5\n"))
    assert (output["reduct"], output["details"]["cost"]) == (["a", "c"], 1.5)


def test_cost_just_above_the_greedy_bound_is_not_rounded_down_to_it():
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "copy": [0, 1, 2, 3], "d": [0, 1, 2, 3]}
    result = rsr.reduce(table, "d", cost={"a": 1, "b": 1, "copy": 2.5}, **RAW_OPTIONS)
    assert (result.reduct, result.details["cost"], result.minimum) == (["a", "b"], 2, True)
