"""`reduce --explain`: witnesses, substitutes and proofs, verified by brute force and by a MaxSAT solver."""

import random

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF
from sklearn import datasets
from support import (
    PUBLIC_DATA,
    RAW_OPTIONS,
    SAMPLES,
    build_frame,
    format_column_names,
    generate_tables,
    needs_public_data,
    parse_column_indices,
    run_cli,
    run_cli_json,
)

import rsr


def is_wildcard_match(row, other, columns):
    return all(row[column] == other[column] or None in (row[column], other[column]) for column in columns)


def is_conflicting_pair(rows, row_numbers, related):
    """Return whether the two 1-based `row_numbers` differ in decision and one is in the positive region."""
    positive_rows = oracle.find_positive_rows(rows, range(oracle.count_attributes(rows)), related)
    first, second = (number - 1 for number in row_numbers)
    return rows[first][-1] != rows[second][-1] and (first in positive_rows or second in positive_rows)


def find_discerning_columns(rows, row_numbers, related):
    """Return the indices of the attributes that discern the two 1-based `row_numbers`."""
    first, second = (rows[number - 1] for number in row_numbers)
    return {column for column in range(oracle.count_attributes(rows)) if not related(first, second, [column])}


def assert_valid_witnesses_and_substitutes(rows, result, min_fraction=1, related=oracle.is_indiscernible):
    reduct = parse_column_indices(result.reduct)
    unselected = set(range(oracle.count_attributes(rows))) - reduct
    sufficient_sets = oracle.find_sufficient_sets(rows, min_fraction, related)
    assert list(result.witnesses) == list(result.substitutes) == result.reduct
    for name, row_numbers in result.witnesses.items():
        (column,) = parse_column_indices([name])
        assert is_conflicting_pair(rows, row_numbers, related)
        assert find_discerning_columns(rows, row_numbers, related) & reduct == {column}
        expected_substitutes = [other for other in unselected if (reduct - {column}) | {other} in sufficient_sets]
        assert result.substitutes[name] == format_column_names(expected_substitutes)


def assert_valid_proof(rows, result, costs=None, required=frozenset(), related=oracle.is_indiscernible):
    """Assert that the cheapest superset of `required` that discerns every proof pair costs as much as the reduct."""

    def compute_cost(columns):
        return sum(costs[column] for column in columns) if costs else len(columns)

    assert all(is_conflicting_pair(rows, row_numbers, related) for row_numbers in result.proof)
    constraints = [find_discerning_columns(rows, row_numbers, related) for row_numbers in result.proof]
    hitting_sets = [
        subset
        for subset in oracle.list_subsets(rows)
        if subset >= required and all(subset & constraint for constraint in constraints)
    ]
    assert min(map(compute_cost, hitting_sets)) == compute_cost(parse_column_indices(result.reduct))


@given(generate_tables(), st.sampled_from(["minimum", "entropy", "backward"]))
def test_explanation_matches_oracle(rows, method):
    result = rsr.reduce(build_frame(rows), "d", method, explain=True, **RAW_OPTIONS)
    assert_valid_witnesses_and_substitutes(rows, result)
    displayed_columns = [*sorted(parse_column_indices(result.reduct)), -1]
    for name, row_numbers in result.witnesses.items():
        expected_cells = [[str(rows[number - 1][column]) for column in displayed_columns] for number in row_numbers]
        assert [list(row.values()) for row in result.witness_cells[name]] == expected_cells
    assert result.witness_cells.keys() == result.witnesses.keys()
    if result.minimum:
        assert_valid_proof(rows, result)
    else:
        assert result.proof is None
        assert "not proven" in result.no_proof


@given(generate_tables(), st.sampled_from([0, 0.25]))
def test_explanation_without_decision_matches_oracle(rows, epsilon):
    result = rsr.reduce(build_frame(rows), ignore="d", no_decision=True, epsilon=epsilon, explain=True, **RAW_OPTIONS)
    rows = oracle.append_identity_decision([row[:-1] for row in rows])
    assert_valid_witnesses_and_substitutes(rows, result, min_fraction=1 - epsilon)
    if not epsilon:
        assert_valid_proof(rows, result)


@given(generate_tables())
def test_explanation_with_epsilon_matches_oracle(rows):
    result = rsr.reduce(build_frame(rows), "d", epsilon=0.25, explain=True, **RAW_OPTIONS)
    assert_valid_witnesses_and_substitutes(rows, result, min_fraction=0.75)
    if result.proof is None:
        assert "no single pair" in result.no_proof
    else:  # The table is so small that epsilon allows no row to be lost.
        assert_valid_proof(rows, result)


@given(generate_tables(cells=st.sampled_from([0, 1, 2, None])))
def test_explanation_with_missing_wildcards_matches_oracle(rows):
    result = rsr.reduce(build_frame(rows), "d", missing="any", explain=True, **RAW_OPTIONS)
    assert_valid_witnesses_and_substitutes(rows, result, related=is_wildcard_match)
    assert_valid_proof(rows, result, related=is_wildcard_match)


@given(generate_tables(), st.data())
def test_proof_with_costs_and_required_columns_matches_oracle(rows, data):
    attribute_count = oracle.count_attributes(rows)
    costs = data.draw(st.lists(st.integers(0, 5), min_size=attribute_count, max_size=attribute_count))
    required = data.draw(st.sets(st.integers(0, attribute_count - 1), max_size=1))
    cost_by_name = dict(zip(format_column_names(range(attribute_count)), costs, strict=True))
    result = rsr.reduce(
        build_frame(rows), "d", cost=cost_by_name, require=format_column_names(required), explain=True, **RAW_OPTIONS
    )
    assert_valid_proof(rows, result, costs, required)
    assert result.details["costs"] == {name: cost_by_name[name] for name in result.reduct}
    assert result.details["saving"] == sum(costs) - result.details["cost"]


def compute_min_cost_with_maxsat(table, decision, proof, costs):
    """Return the minimum cost of a set of columns that discerns every pair in `proof`, without using rsr."""
    attribute_names = [name for name in table.columns if name != decision]
    is_positive = table.groupby(attribute_names)[decision].transform("nunique").to_numpy() == 1
    cells = table[attribute_names].to_numpy()
    formula = WCNF()
    for first, second in np.array(proof) - 1:
        assert table[decision][first] != table[decision][second]
        assert is_positive[first] or is_positive[second]
        formula.append((np.flatnonzero(cells[first] != cells[second]) + 1).tolist())
    for variable, name in enumerate(attribute_names, 1):
        formula.append([-variable], weight=costs[name] if costs else 1)
    with RC2(formula) as solver:
        solver.compute()
        return solver.cost


def reduce_and_verify_proof(table, decision, costs=None):
    """Return the reduction of `table`, after asserting that the MaxSAT solver confirms its minimum cost."""
    result = rsr.reduce(table, decision, cost=costs, explain=True, **RAW_OPTIONS)
    assert result.minimum
    reported_cost = result.details["cost"] if costs else len(result.reduct)
    assert reported_cost == compute_min_cost_with_maxsat(table, decision, result.proof, costs)
    return result


@pytest.mark.parametrize(("seed", "has_costs"), [(2, False), (3, True), (4, False)])
def test_maxsat_confirms_proof_for_random_table(seed, has_costs):
    """60 columns have 10^18 subsets, too many for the oracle."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame((generator.random((70, 60)) < 0.06).astype(int)).add_prefix("x")
    costs = {name: random.Random(f"{name}{seed}").randint(1, 9) for name in table.columns} if has_costs else None
    table["d"] = generator.integers(0, 3, len(table))
    conflicting_rows = table[:4].assign(d=3)
    table = pd.concat([table, conflicting_rows], ignore_index=True)
    assert len(reduce_and_verify_proof(table, "d", costs).reduct) > 12


def test_maxsat_confirms_proof_for_breast_cancer_table():
    table = datasets.load_breast_cancer(as_frame=True).frame
    table = table.apply(lambda cells: pd.cut(cells, 3, labels=False))
    assert len(reduce_and_verify_proof(table, "target").proof) < 200


@needs_public_data
@pytest.mark.parametrize(
    "name", ["audiology.arff", "soybean.arff", "mushroom.arff.gz", "kr-vs-kp.arff.gz", "vote.arff"]
)
def test_maxsat_confirms_proof_for_public_table(name, tmp_path):
    path = PUBLIC_DATA / "tables" / name
    rsr.reduce(path, require=rsr.read_table(path).names, output=tmp_path / "table.csv")  # Converts ARFF to CSV.
    table = pd.read_csv(tmp_path / "table.csv", dtype=str, keep_default_na=False)
    reduce_and_verify_proof(table, table.columns[-1])


def test_row_numbers_refer_to_input_file(write):
    path = write("a,b,d\n0,0,\n0,0,no\n0,1,no\n1,1,yes\n1,0,yes\n")  # Row 1 has no decision and is excluded.
    result = run_cli_json("reduce", path, "--explain")
    assert result["witnesses"] == {"a": [2, 4]}
    assert result["substitutes"] == {"a": []}
    assert result["witness_cells"] == {"a": [{"a": "0", "d": "no"}, {"a": "1", "d": "yes"}]}
    assert result["proof"] == [[3, 4]]


def test_explanation_is_in_report_but_printed_only_on_request(tmp_path):
    loans = SAMPLES / "loans.csv"
    assert "witnesses" not in run_cli_json("reduce", loans, "--report", tmp_path / "page.html")
    assert "Why each attribute is needed" in (tmp_path / "page.html").read_text()
    assert "Proof: these 4 pairs" in run_cli("reduce", loans, "--explain").stdout
    assert "There is no proof by pairs" in run_cli("reduce", loans, "--explain", "--epsilon", 0.3).stdout
