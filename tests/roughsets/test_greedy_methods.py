"""The core and the four basic methods, against brute force and published results."""

import oracle
import pytest
from hypothesis import given
from support import (
    CORNER_CASES,
    EXAMPLES,
    PUBLIC_DATA,
    RAW_OPTIONS,
    build_frame,
    format_car_letters,
    generate_tables,
    needs_public_data,
    parse_column_indices,
)

import rsr
from rsr.roughsets.reducers import Finding, entropy

BASIC_METHODS = ["positive-region", "backward", "entropy", "discernibility"]


def compute_expected_reduct(method, rows):
    def score_positive_region(rows, columns):
        return -oracle.count_positive_rows(rows, columns)

    if method == "backward":
        attributes = range(oracle.count_attributes(rows))
        removal_order = sorted(attributes, key=lambda index: score_positive_region(rows, set(attributes) - {index}))
        return oracle.prune_attributes(rows, attributes, removal_order)
    if method == "positive-region":
        return oracle.find_greedy_reduct(rows, score_positive_region, oracle.find_core(rows))
    compute_score = oracle.compute_conditional_entropy if method == "entropy" else oracle.count_unmet_entries
    return oracle.find_greedy_reduct(rows, compute_score)


@pytest.mark.parametrize("method", BASIC_METHODS)
@given(generate_tables())
def test_method_matches_its_definition(method, rows):
    result = rsr.reduce(build_frame(rows), "d", method, **RAW_OPTIONS)
    reduct = parse_column_indices(result.reduct)
    assert reduct in oracle.find_reducts(rows)
    assert reduct == compute_expected_reduct(method, rows)
    assert result.is_reduct
    assert result.dependency == result.full_dependency == oracle.count_positive_rows(rows, reduct) / len(rows)


@pytest.mark.parametrize("method", [*BASIC_METHODS, "minimum"])
@pytest.mark.parametrize("rows", CORNER_CASES)
def test_xor_one_row_one_class_and_identical_rows(method, rows):
    assert parse_column_indices(rsr.reduce(build_frame(rows), "d", method).reduct) in oracle.find_reducts(rows)


@pytest.mark.parametrize("method", BASIC_METHODS)
@given(generate_tables())
def test_reduct_without_a_decision_is_a_minimal_key(method, rows):
    result = rsr.reduce(build_frame(rows), method=method, no_decision=True, **RAW_OPTIONS)
    reduct = {len(rows[0]) - 1 if name == "d" else int(name[1:]) for name in result.reduct}
    assert reduct in oracle.find_reducts(oracle.append_identity_decision(rows))


@given(generate_tables())
def test_core_and_significance_match_oracle(rows):
    result = rsr.core(build_frame(rows), "d", **RAW_OPTIONS)
    attributes = set(range(oracle.count_attributes(rows)))
    assert parse_column_indices(result.core) == oracle.find_core(rows)
    assert result.dependency == oracle.count_positive_rows(rows, oracle.find_core(rows)) / len(rows)
    for attribute in attributes:
        loss = oracle.count_positive_rows(rows, attributes) - oracle.count_positive_rows(rows, attributes - {attribute})
        assert result.significance[f"a{attribute}"] == loss / len(rows)


@pytest.mark.parametrize(
    ("table_name", "method", "expected"),
    [
        ("six", "positive-region", "ab"),
        ("six", "backward", "ac"),
        ("greedy", "positive-region", "bc"),
        ("inconsistent", "entropy", "a"),
        ("inconsistent", "discernibility", "a"),
    ],
)
def test_worked_examples(table_name, method, expected):
    assert "".join(rsr.reduce(EXAMPLES / f"{table_name}.csv", method=method).reduct) == expected


def test_zhangs_car_table():
    result = rsr.reduce(EXAMPLES / "car.csv", method="positive-region", explain=True)
    assert (format_car_letters(result.core), format_car_letters(result.reduct)) == ("DI", "ADEI")
    assert [round(step.dependency * 21) for step in result.steps[1:]] == [5, 13, 21]
    assert format_car_letters(rsr.reduce(EXAMPLES / "car.csv", method="backward").reduct) == "BDFGI"


def test_entropy_steps_on_the_car_table():
    steps = rsr.reduce(EXAMPLES / "car.csv", method="entropy", explain=True).steps
    assert format_car_letters([step.attribute for step in steps]) == "IAED"
    assert [step.score for step in steps] == pytest.approx([0.6827, 0.2365, 0.1545, 0], abs=5e-5)


@needs_public_data
@pytest.mark.parametrize(
    ("file_name", "forward_reduct", "backward_reduct"),
    [
        ("bupa.csv", [1, 2, 5], [3, 4, 5]),
        ("glass.data", [1], [6, 8, 10]),
        ("ionosphere.csv", [4, 18, 24], [30, 33, 34]),
    ],
)
def test_zhangs_uci_results(file_name, forward_reduct, backward_reduct):
    for method, expected in (("positive-region", forward_reduct), ("backward", backward_reduct)):
        result = rsr.reduce(PUBLIC_DATA / "tables" / file_name, method=method, **RAW_OPTIONS)
        assert [result.table.attributes.index(name) + 1 for name in result.reduct] == expected
        assert result.core == []


@pytest.mark.parametrize(("attributes", "dependency"), [((0,), 0.5), ((0, 1, 2), 2 / 3)])
def test_insufficient_or_redundant_finding_is_not_reported_as_a_reduct(monkeypatch, attributes, dependency):
    monkeypatch.setattr(entropy, "find_reduct", lambda _: Finding(attributes, ""))
    result = rsr.reduce(EXAMPLES / "six.csv", method="entropy")
    assert (result.is_reduct, result.minimum, result.dependency) == (False, False, dependency)
