"""The neighbourhood, tolerance and fuzzy relations against a comparison of all pairs of rows."""

from fractions import Fraction
from functools import cache
from statistics import stdev

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    EXAMPLES,
    RAW_OPTIONS,
    build_frame,
    format_column_names,
    generate_tables,
    parse_column_indices,
    run_cli,
    run_cli_json,
)

import rsr
from rsr.base.options import MethodParameters
from rsr.pipeline.backend import LOCAL_BACKEND
from rsr.roughsets import measures
from rsr.roughsets.engine import close_pairs, cover, fuzzy, neighbour_search
from rsr.roughsets.reducers import fuzzy as fuzzy_reducer

HYBRID_PATH = EXAMPLES / "hybrid.csv"
INCOMPLETE_TABLES = generate_tables(4, 12, cells=st.sampled_from(["0", "0.1", "0.3", "0.4", "1", "*", "?"]))


def build_reference_relation(rows, nominal_columns, radius, level):
    """Return the predicate `related(row, other, columns)` according to the published definition."""

    @cache
    def is_close(column, value, other):
        if column in nominal_columns:
            return value == other
        numbers = [Fraction(cell) for cell in list_known_cells(column)]
        return abs(Fraction(value) - Fraction(other)) <= Fraction(str(radius)) * (max(numbers) - min(numbers))

    @cache
    def list_known_cells(column):
        return [row[column] for row in rows if row[column] not in "*?"]

    @cache
    def compute_close_fraction(column, value):
        known_cells = list_known_cells(column)
        return Fraction(sum(is_close(column, value, cell) for cell in known_cells), len(known_cells))

    @cache
    def accepts_value(column, value, other):
        known_cells = list_known_cells(column)
        if value == "?" or (value, other) == ("*", "?") or not known_cells:
            return True
        if other == "?":
            return False
        if value == other == "*":
            return sum(compute_close_fraction(column, cell) for cell in known_cells) / len(known_cells) >= level
        if "*" in (value, other):
            return compute_close_fraction(column, other if value == "*" else value) >= level
        return is_close(column, value, other)

    return lambda row, other, columns: all(accepts_value(column, row[column], other[column]) for column in columns)


def is_equal_or_missing(row, other, columns):
    return all(row[column] == other[column] or "?" in (row[column], other[column]) for column in columns)


def create_neighbourhoods(table, **parameters):
    return LOCAL_BACKEND.encode_dataset(
        table, "neighbourhood", MethodParameters(**parameters)
    ).problem.initial_granulation


def join_digits(row_numbers):
    return "".join(map(str, row_numbers))


def format_neighbours(granulation):
    """Return the one-based neighbours of each of the six rows, separated by spaces."""
    tolerances = [granulation.space.tolerances[attribute] for attribute in granulation.attributes]
    rows = np.arange(6)
    masks = [np.all([tolerance.accepts_rows(np.full(6, row), rows) for tolerance in tolerances], 0) for row in rows]
    return " ".join(join_digits(rows[mask | (rows == row)] + 1) for row, mask in enumerate(masks))


@pytest.mark.parametrize(
    ("columns", "level", "neighbours", "no_rows", "yes_rows", "reduct"),
    [
        ([1, 2, 3, 4], 0, "1 2 3 245 5 136", ("1", "146"), ("235", "23456"), "a1a2a4"),
        ([1, 2, 3, 4, 5, 6], 0, "1 2 3 4 5 16", ("146", "146"), ("235", "235"), "a3a5"),
        ([2, 3, 4], 0, "12 12 3 245 5 1356", ("", "1246"), ("35", "123456"), "a2a4"),
        ([1, 2, 3, 4], 0.5, "1 2 3 24 5 16", ("16", "146"), ("235", "2345"), "a1a2"),
    ],
)
def test_hybrid_table_neighbours_approximations_and_reduct(columns, level, neighbours, no_rows, yes_rows, reduct):
    table = rsr.read_table(HYBRID_PATH, only=columns, nominal=[column for column in columns if column in (1, 2, 5)])
    parameters = {"radius": 0.3, "scale": False, "lambda_nominal": level, "lambda_numeric": level}
    refined = create_neighbourhoods(table, **parameters).add_attributes(range(len(columns)))
    assert format_neighbours(refined) == neighbours
    description = rsr.describe(table, rows=True, **parameters)
    assert {
        label: (join_digits(approximation.lower_rows), join_digits(approximation.upper_rows))
        for label, approximation in description.classes.items()
    } == {"N": no_rows, "Y": yes_rows}
    assert description.accuracy == len(no_rows[0] + yes_rows[0]) / len(no_rows[1] + yes_rows[1])
    assert "".join(rsr.reduce(table, method="neighbourhood", **parameters).reduct) == reduct


def test_hybrid_table_after_adding_and_removing_attributes():
    table = rsr.read_table(HYBRID_PATH, nominal="a1,a2,a5")
    original = create_neighbourhoods(table, radius=0.3, scale=False).add_attributes(range(4))
    finer = original.add_attributes([4, 5])
    coarser = original.remove_attributes([0])
    assert (format_neighbours(finer), join_digits(finer.rows + 1)) == ("1 2 3 4 5 16", "")
    assert (format_neighbours(coarser), join_digits(coarser.rows + 1)) == ("12 12 3 245 5 1356", "1246")


@given(INCOMPLETE_TABLES, st.sampled_from([0, 0.1, 0.3]), st.sampled_from([0, 0.25, 0.5]), st.data())
def test_approximations_updates_and_reducts_match_oracle(rows, radius, level, data):
    nominal_columns, selected, removed = (data.draw(st.sampled_from(oracle.list_subsets(rows))) for _ in range(3))
    related = build_reference_relation(rows, nominal_columns, radius, level)
    table = rsr.read_table(build_frame(rows), "d", nominal=format_column_names(nominal_columns))
    parameters = {"radius": radius, "lambda_nominal": level, "lambda_numeric": level}

    neighbour_classes = [{row[-1]} | {other[-1] for other in rows if related(row, other, selected)} for row in rows]
    description = rsr.describe(table, attributes=format_column_names(selected), rows=True, **parameters)
    for label, approximation in description.classes.items():
        assert approximation.lower_rows == [
            n for n, labels in enumerate(neighbour_classes, 1) if labels == {int(label)}
        ]
        assert approximation.upper_rows == [n for n, labels in enumerate(neighbour_classes, 1) if int(label) in labels]
    updated = create_neighbourhoods(table, **parameters).add_attributes(sorted(selected)).remove_attributes(removed)
    positive_rows = sorted(set(range(len(rows))) - set(updated.rows))
    assert positive_rows == oracle.find_positive_rows(rows, selected - removed, related)

    result = rsr.reduce(table, method="neighbourhood", **parameters)
    expected_reducts = oracle.find_reducts(rows, related=related)
    assert parse_column_indices(result.reduct) in expected_reducts
    assert (
        parse_column_indices(result.core)
        == parse_column_indices(rsr.core(table, **parameters).core)
        == oracle.find_core(rows, related)
    )
    assert result.lower_bound <= min(map(len, expected_reducts))
    check_result = rsr.check(table, reduct=format_column_names(selected), **parameters)
    assert check_result.ok == (selected in oracle.find_sufficient_sets(rows, related=related))


@pytest.mark.parametrize("level", [0, 0.25])
def test_search_tree_finds_every_neighbour(monkeypatch, level):
    monkeypatch.setattr(neighbour_search, "_MAX_LEAF_ROWS", 70)
    monkeypatch.setattr(neighbour_search, "_SPLIT_SAMPLE_ROWS", 16)
    rng = np.random.default_rng(0)
    cells = rng.choice([*map(str, range(12)), "*", "?"], (400, 5), p=[0.08] * 12 + [0.02] * 2)
    rows = [(*row, int(label)) for row, label in zip(cells.tolist(), rng.integers(0, 3, 400), strict=True)]
    related = build_reference_relation(rows, {4}, 0.1, level)
    table = rsr.read_table(build_frame(rows), nominal="a4")
    initial = create_neighbourhoods(table, lambda_nominal=level, lambda_numeric=level)
    for selected in ([0, 1], [4, 2, 3]):
        expected = [400 - oracle.count_positive_rows(rows, [*selected, candidate], related) for candidate in range(5)]
        scores = initial.add_attributes(selected).score_candidates(measures.count_boundary_rows, range(5))
        assert scores.tolist() == expected
        assert [initial.add_attributes([*selected, candidate]).boundary_weight for candidate in range(5)] == expected


@given(generate_tables(5, 10, cells=st.sampled_from(["0", "1", "2", "?"])))
def test_missing_any_reducts_match_oracle(rows):
    table = rsr.read_table(build_frame(rows), "d", missing="any")
    expected = oracle.find_reducts(rows, related=is_equal_or_missing)
    assert sorted(rsr.reducts(table).reducts) == sorted(map(format_column_names, expected))
    assert len(rsr.reduce(table).reduct) == min(map(len, expected))
    for method in ("minimum", "positive-region", "backward", "genetic"):
        result = rsr.reduce(table, method=method)
        assert parse_column_indices(result.reduct) in expected
        assert result.lower_bound <= min(map(len, expected))


@pytest.mark.parametrize("options", [{"missing": "any"}, {"method": "neighbourhood", "radius": 0}])
@pytest.mark.parametrize(
    "values", [[1e-10, 5e-10, 1e-10, 5e-10], [1, 1.0000000000000002, 1, 1.0000000000000002], [1, 2, 1e13, 2]]
)
def test_distinct_numbers_are_discernible_at_radius_zero(options, values):
    table = {"conc": values, "other": ["a", "a", "?", "a"], "d": ["y", "n", "y", "n"]}
    result = rsr.reduce(table, **options, **RAW_OPTIONS)
    assert (result.reduct, result.dependency) == (["conc"], 1)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_radius_is_independent_of_the_unit(unit):
    table = {"x": [float(f"{value * unit:.2e}") for value in (1.8, 2.1, 2.5)], "d": ["a", "b", "c"]}
    assert rsr.core(table, radius=float(f"{0.3 * unit:.2e}"), scale=False, **RAW_OPTIONS).full_dependency == 1 / 3


@pytest.mark.parametrize("max_entries", [0, 500, 10**6])
def test_tolerance_cover_finds_every_wildcard_match(monkeypatch, max_entries):
    monkeypatch.setattr(cover, "MAX_ENTRIES_PER_ROW", 0)
    monkeypatch.setattr(cover, "_MIN_ENTRY_LIMIT", max_entries)
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((200, 6)) < 0.12, "?", rng.integers(0, [2, 3, 5, 9, 40, 300], (200, 6)))
    rows = [(*row, int(label)) for row, label in zip(cells.tolist(), rng.integers(0, 2, 200), strict=True)]
    table = rsr.read_table(build_frame(rows), "d", missing="any", nominal=format_column_names(range(6)), keep_ids=True)
    initial = LOCAL_BACKEND.encode_dataset(table).problem.initial_granulation

    for selected in ([3, 4], [5, 2, 1], [0, 1, 2, 3, 4]):
        refined = initial.add_attributes(selected[:1]).add_attributes(selected[1:])
        expected = [200 - oracle.count_positive_rows(rows, [*selected, i], is_equal_or_missing) for i in range(6)]
        assert refined.score_candidates(measures.count_boundary_rows, range(6)).tolist() == expected
        assert [refined.add_attributes([candidate]).boundary_weight for candidate in range(6)] == expected
        for left, right in [*refined.find_conflicts(200).pairs, *refined.subsample_rows(2).find_conflicts(200).pairs]:
            assert is_equal_or_missing(rows[left], rows[right], selected)
            assert rows[left][-1] != rows[right][-1]


def test_partition_only_method_rejects_missing_any():
    result = run_cli("reduce", HYBRID_PATH, "--missing", "any", "-m", "entropy")
    assert result.exit_code == 2
    assert "positive-region" in result.stderr


def test_check_uses_the_radius_of_the_saved_result(write):
    options = ["--only", "1,2,3,4", "--nominal", "a1,a2,a5", "--radius", "0.3", "--no-scale"]
    result_path = write(run_cli("reduce", HYBRID_PATH, "-m", "neighbourhood", *options, "--json").stdout, "r.json")
    assert run_cli_json("check", HYBRID_PATH, "--result", result_path, "--ignore", "a5,a6")["dependency"] == 4 / 6


def compute_fuzzy_dependency(rows, columns):
    """Return the fuzzy dependency by its definition. Column 0 is nominal."""

    def compute_similarity(column, value, other):
        if column == 0 or "?" in (value, other):
            return value == other
        numbers = [float(row[column]) for row in rows if row[column] != "?"]
        return 1 if value == other else max(0, 1 - abs(float(value) - float(other)) / stdev(numbers))

    def compute_implication(row, other):
        similarity = max(0, 1 + sum(compute_similarity(column, row[column], other[column]) - 1 for column in columns))
        return min(1, 1 - similarity + (row[-1] == other[-1]))

    return sum(min(compute_implication(row, other) for other in rows) for row in rows) / len(rows)


@pytest.mark.parametrize("max_pairs", [0, 10**6])
@given(generate_tables(4, 10, cells=st.sampled_from(["0", "0.1", "0.3", "0.4", "2", "?"])))
def test_fuzzy_reduct_matches_the_definition(max_pairs, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fuzzy, "_MAX_PAIRS", max_pairs)
        result = rsr.reduce(build_frame(rows), "d", "fuzzy", nominal="a0", **RAW_OPTIONS)
    reduct = parse_column_indices(result.reduct)
    full_dependency = compute_fuzzy_dependency(rows, range(oracle.count_attributes(rows)))
    assert result.is_reduct
    assert result.dependency == pytest.approx(full_dependency) == compute_fuzzy_dependency(rows, reduct)
    assert all(compute_fuzzy_dependency(rows, reduct - {attribute}) < full_dependency - 1e-9 for attribute in reduct)
    subsets_below_bound = [subset for subset in oracle.list_subsets(rows) if len(subset) == result.lower_bound - 1]
    assert all(compute_fuzzy_dependency(rows, subset) < full_dependency - 1e-9 for subset in subsets_below_bound)


@pytest.mark.parametrize(("dimension_count", "extent"), [(1, 300), (3, 4), (7, 1.2), (20, 0.22)])
def test_close_pairs_match_brute_force(monkeypatch, dimension_count, extent):
    monkeypatch.setattr(close_pairs, "_MAX_LEAF_POINTS", 100)
    rng = np.random.default_rng(0)
    queries, targets = (np.round(rng.random((count, dimension_count)) * extent - 7, 2) for count in (300, 700))
    batches = close_pairs.iterate_close_pairs(queries, targets)
    actual = [pair for left, right, _ in batches for pair in zip(left, right, strict=True)]
    expected = np.argwhere(np.abs(queries[:, None] - targets).sum(axis=2) < 1)
    assert len(expected) > 50
    assert sorted(actual) == list(map(tuple, expected))


@pytest.mark.parametrize("epsilon", [0, 0.2])
def test_fuzzy_reduct_started_on_a_sample_holds_for_all_rows(monkeypatch, epsilon):
    monkeypatch.setattr(fuzzy, "_LOWER_BOUND_ROWS", 40)
    monkeypatch.setattr(fuzzy_reducer, "_SAMPLE_ROWS", 40)
    rng = np.random.default_rng(0)
    cells = rng.random((400, 9))
    classes = rng.integers(0, 3, 400)
    differences = np.abs(cells[:, None] - cells) / cells.std(axis=0, ddof=1)

    def compute_dependency(columns):
        distances = differences[..., sorted(columns)].sum(axis=2)
        return np.where(classes[:, None] == classes, 1, np.minimum(distances, 1)).min(axis=1).mean()

    result = rsr.reduce(
        build_frame(list(zip(*cells.T, classes, strict=True))), "d", "fuzzy", epsilon=epsilon, **RAW_OPTIONS
    )
    reduct = parse_column_indices(result.reduct)
    min_dependency = (1 - epsilon) * compute_dependency(range(9)) - 1e-12
    assert result.is_reduct
    assert result.dependency == pytest.approx(compute_dependency(reduct))
    assert compute_dependency(reduct) >= min_dependency
    assert max(compute_dependency(reduct - {attribute}) for attribute in reduct) < min_dependency
