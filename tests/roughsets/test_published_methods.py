"""The remaining partition methods: their worked examples, their counterexamples, and the claims in their results."""

from collections import Counter
from fractions import Fraction
from functools import partial
from itertools import product
from math import exp, prod

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CORNER_CASES,
    EXAMPLES,
    RAW_OPTIONS,
    build_frame,
    format_car_letters,
    format_column_names,
    generate_tables,
    parse_column_indices,
    run_cli,
    run_cli_json,
)

import rsr
from rsr.roughsets.methods import METHODS
from rsr.roughsets.reducers.evidence import fuse_evidence

ALPHA_P = Fraction("0.3")
ALPHA_N = Fraction("0.6")


def reduce_example(table_name, method, **options):
    """Return the reduct of an example table as one string."""
    reduct = rsr.reduce(EXAMPLES / f"{table_name}.csv", method=method, **options).reduct
    return format_car_letters(reduct) if table_name == "car" else "".join(reduct)


def compute_uncertain_dependency(rows, columns, weights=None, certainties=None):
    weights = weights or [1] * len(rows)
    certainties = certainties or [1] * len(rows)
    classified_weight = 0
    for row, row_weight in zip(rows, weights, strict=True):
        block = [index for index, other in enumerate(rows) if oracle.is_indiscernible(row, other, columns)]
        block_weight = sum(weights[index] for index in block)
        beliefs = Counter()
        for index in block:
            beliefs[rows[index][-1]] += weights[index] * Fraction(str(certainties[index]))
        is_positive = 1 - max(beliefs.values()) / block_weight <= ALPHA_P
        classified_weight += row_weight * (is_positive or beliefs.total() / block_weight <= ALPHA_N)
    return Fraction(classified_weight, sum(weights))


def meets_goal(result, rows, columns):
    """Return whether `columns` have the property that `result.preserves` names."""
    attributes = range(oracle.count_attributes(rows))
    count_positive = partial(oracle.count_positive_rows, rows)
    sum_squares = partial(oracle.sum_squared_block_sizes, rows)
    match result.preserves:
        case "positive-region":
            return count_positive(columns) == count_positive(attributes)
        case "approximate-positive-region":
            return count_positive(columns) >= Fraction(3, 4) * count_positive(attributes)
        case "granularity":
            return sum_squares([*columns, -1]) == sum_squares([*attributes, -1])
        case "distinct-rows":
            return sum_squares(columns) == sum_squares(attributes)
        case "uncertain-dependency":
            return compute_uncertain_dependency(rows, columns) == compute_uncertain_dependency(rows, attributes)
        case "kept-rows":
            kept_rows = [row for number, row in enumerate(rows, 1) if number not in result.details["rows_left_out"]]
            return oracle.count_positive_rows(kept_rows, columns) == len(kept_rows)
    pytest.fail(f"unknown value of preserves: {result.preserves!r}")


PARTITION_METHODS = [name for name, method in METHODS.items() if method.relation == "partition"]
METHOD_CASES = [(name, {}) for name in PARTITION_METHODS]
METHOD_CASES += [(name, {"epsilon": 0.25}) for name in PARTITION_METHODS if "epsilon" in METHODS[name].parameters]
METHOD_CASES += [("granularity", {"as_published": True}), ("evidence", {"as_published": True})]


@pytest.mark.parametrize(("method", "options"), METHOD_CASES, ids=str)
@given(generate_tables() | st.sampled_from(CORNER_CASES))
def test_result_claims_match_oracle(method, options, rows):
    result = rsr.reduce(build_frame(rows), "d", method, explain=True, **options, **RAW_OPTIONS)
    selected = parse_column_indices(result.reduct)
    accepted_sets = [subset for subset in oracle.list_subsets(rows) if meets_goal(result, rows, subset)]
    is_irreducible = not any(selected - {attribute} in accepted_sets for attribute in selected)
    min_size = min(map(len, accepted_sets))
    assert result.dependency == oracle.count_positive_rows(rows, selected) / len(rows)
    assert result.is_reduct == (selected in accepted_sets and is_irreducible)
    assert selected in accepted_sets or method in ("threshold", "daar")
    assert result.is_reduct or method in ("threshold", "daar", "uncertain") or "as_published" in options
    assert not result.minimum or len(selected) == min_size
    assert result.lower_bound <= min_size
    assert result.minimum == (result.is_reduct and result.lower_bound == len(selected))
    assert (result.dependency < result.full_dependency) == any("is lost" in note for note in result.notes)


@pytest.mark.parametrize("method", [name for name in METHODS if not METHODS[name].needs_decision])
def test_methods_find_a_key_without_a_decision(method):
    assert rsr.reduce(EXAMPLES / "lost_region.csv", method=method, no_decision=True).reduct in (["a", "b"], ["b", "d"])


@pytest.mark.parametrize("method", ["granularity", "evidence"])
@pytest.mark.parametrize(
    ("table_name", "published_reduct", "positive_count", "default_reduct"),
    [
        ("six", "ab", 4, "ab"),
        ("lost_region", "b", 1, "a"),
        ("car", "ABDFGH", 19, "BDFGI"),
        ("inconsistent", "ab", 1, "a"),
    ],
)
def test_as_published_can_lose_positive_rows(method, table_name, published_reduct, positive_count, default_reduct):
    assert reduce_example(table_name, method, as_published=True) == published_reduct
    assert reduce_example(table_name, method) == default_reduct
    result = rsr.reduce(EXAMPLES / f"{table_name}.csv", method=method, as_published=True)
    assert round(result.dependency * result.table.rows) == positive_count


def test_evidence_scores_of_suns_table_and_of_an_irrelevant_column():
    evidence = run_cli_json("reduce", EXAMPLES / "six.csv", "-m", "evidence", "--explain")["details"]["evidence"]
    assert evidence["a"] == pytest.approx(
        {"rank": 1, "belief": 0.3279, "plausibility": 0.4644, "score": 0.3916}, abs=5e-5
    )
    assert evidence["b"] == pytest.approx(
        {"rank": 2, "belief": 0.2490, "plausibility": 0.3686, "score": 0.3042}, abs=5e-5
    )
    lines = run_cli("reduce", EXAMPLES / "lost_region.csv", "-m", "evidence", "--explain").stdout.splitlines()
    assert [(line.split()[1], line.split()[-1]) for line in lines[-2:]] == [("b", "0.8016"), ("a", "0.1984")]


@given(st.lists(st.tuples(st.floats(0, 3), st.floats(0, 3)), min_size=2, max_size=5))
def test_fusion_equals_dempsters_rule_over_all_subsets(entropies):
    attributes = frozenset(range(len(entropies)))
    sources = [
        [({i}, (1 - exp(-x)) * exp(-y)), (attributes - {i}, (1 - exp(-y)) * exp(-x)), (attributes, exp(-x - y))]
        for i, (x, y) in enumerate(entropies)
    ]
    masses = Counter()
    for combination in product(*sources):
        intersection = attributes.intersection(*(focal_set for focal_set, _ in combination))
        masses[intersection] += prod(mass for _, mass in combination)
    del masses[frozenset()]
    total_mass = masses.total()
    belief, plausibility, pignistic = fuse_evidence(*np.array(entropies).T)
    for attribute in attributes:
        supersets = {focal_set: mass / total_mass for focal_set, mass in masses.items() if attribute in focal_set}
        expected_pignistic = sum(mass / len(focal_set) for focal_set, mass in supersets.items())
        assert belief[attribute] == pytest.approx(masses[frozenset({attribute})] / total_mass, abs=1e-9)
        assert plausibility[attribute] == pytest.approx(sum(supersets.values()), abs=1e-9)
        assert pignistic[attribute] == pytest.approx(expected_pignistic, abs=1e-9)


def test_information_ignores_the_decision():
    assert (reduce_example("six", "information"), reduce_example("lost_region", "information")) == ("ab", "ab")


def test_uncertain_matches_wangs_example():
    result = rsr.reduce(EXAMPLES / "uncertain.csv", method="uncertain", weight="weight", certainty="mu")
    assert (result.table.attributes, result.reduct) == (["a1", "a2"], ["a2"])
    assert result.details["uncertain_dependency"] == pytest.approx(16 / 22)
    assert (reduce_example("six", "uncertain"), reduce_example("rules", "uncertain")) == ("ab", "a3a4")


def test_uncertain_can_lose_the_positive_region():
    result = rsr.reduce(EXAMPLES / "inconsistent.csv", method="uncertain", alpha_p=0.5)
    assert (result.reduct, result.dependency) == (["b"], 0)


@given(generate_tables(), st.data())
def test_uncertain_preserves_its_dependency_with_weights_and_certainties(rows, data):
    weights = [data.draw(st.integers(1, 3)) for _ in rows]
    certainties = [data.draw(st.sampled_from([0, 0.35, 0.6, 0.7, 1])) for _ in rows]
    table = {"w": weights, "mu": certainties, **build_frame(rows)}
    result = rsr.reduce(table, "d", "uncertain", weight="w", certainty="mu", **RAW_OPTIONS)
    expected = compute_uncertain_dependency(rows, range(oracle.count_attributes(rows)), weights, certainties)
    assert compute_uncertain_dependency(rows, parse_column_indices(result.reduct), weights, certainties) == expected
    assert result.details["uncertain_dependency"] == pytest.approx(float(expected))


def test_certainty_range_error_includes_the_line_number():
    assert "line 2" in run_cli("reduce", EXAMPLES / "uncertain.csv", "-m", "uncertain", "--certainty", "weight").stderr


def test_genetic_finds_the_optimum_and_is_reproducible():
    assert (reduce_example("car", "genetic"), reduce_example("six", "genetic")) == ("ADEI", "ab")
    table = np.random.default_rng(0).integers(0, 2, (60, 30))
    reducts = [rsr.reduce(table, method="genetic", seed=seed, generations=5).reduct for seed in (1, 1, 2)]
    assert reducts[0] == reducts[1] != reducts[2]


def test_threshold_selection_and_validation_accuracy():
    result = rsr.reduce(EXAMPLES / "car.csv", method="threshold")
    assert (format_car_letters(result.reduct), result.dependency, result.is_reduct) == ("AI", 9 / 21, False)
    assert result.details == {"accuracy": 18 / 21, "full_accuracy": 11 / 21}
    assert reduce_example("car", "threshold", threshold=0.25) == "A"
    assert reduce_example("greedy", "threshold") == reduce_example("greedy", "threshold", threshold=0.25) == "a"


def create_noisy_table():
    """Return a table whose decision is a function of a2 and a7, with 10% random labels."""
    rng = np.random.default_rng(0)
    cells = rng.integers(0, 3, (3000, 21))
    cells[:, -1] = np.where(rng.random(3000) < 0.1, cells[:, -1], (cells[:, 2] + cells[:, 7]) // 2)
    return build_frame(cells.tolist())


def test_daar_stops_before_overfitting():
    assert rsr.reduce(create_noisy_table(), method="daar").reduct == format_column_names([2, 7])
    assert len(rsr.reduce(create_noisy_table(), method="entropy").reduct) > 8


@given(generate_tables(), st.sampled_from([0, 0.2, 0.5]), st.none() | st.integers(0, 2))
def test_bireduct_has_minimal_attributes_and_maximal_rows(rows, epsilon, max_attributes):
    result = rsr.reduce(
        build_frame(rows), "d", "bireduct", epsilon=epsilon, max_attributes=max_attributes, **RAW_OPTIONS
    )
    reduct = parse_column_indices(result.reduct)
    excluded_numbers = result.details["rows_left_out"]
    kept_rows = [row for number, row in enumerate(rows, 1) if number not in excluded_numbers]
    assert reduct in oracle.find_reducts(kept_rows)
    for number in excluded_numbers:
        assert oracle.count_positive_rows([*kept_rows, rows[number - 1]], reduct) <= len(kept_rows)
    assert max_attributes is None or len(reduct) <= max_attributes


def test_bireduct_excludes_noisy_rows_to_need_fewer_attributes():
    result = rsr.reduce(create_noisy_table(), method="bireduct", epsilon=0.1)
    assert result.reduct == format_column_names([2, 7])
    assert 0 < len(result.details["rows_left_out"]) <= 300


def test_compare_runs_compatible_methods_and_reports_incompatible_ones():
    assert [trial.method for trial in rsr.compare(EXAMPLES / "car.csv").results if not trial.error] == list(METHODS)
    incompatible, compatible = rsr.compare(EXAMPLES / "car.csv", no_decision=True, methods="daar,information").results
    assert "does not support --no-decision" in incompatible.error
    assert compatible.is_reduct
