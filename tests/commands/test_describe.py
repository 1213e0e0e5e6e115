"""`describe`: class approximations, the discernibility matrix and column summaries."""

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLES, RAW_OPTIONS, SAMPLES, build_frame, format_column_names, generate_tables, run_cli_json

import rsr

LOANS = SAMPLES / "loans.csv"


@given(generate_tables(), st.data())
def test_approximations_match_definition(rows, data):
    attributes = data.draw(st.sampled_from(oracle.list_subsets(rows)))
    result = rsr.describe(build_frame(rows), "d", attributes=format_column_names(attributes), rows=True, **RAW_OPTIONS)
    block_classes = {
        row_number: {str(other[-1]) for other in rows if oracle.is_indiscernible(row, other, attributes)}
        for row_number, row in enumerate(rows, 1)
    }
    assert set(result.classes) == {str(row[-1]) for row in rows}
    for label, approximation in result.classes.items():
        assert approximation.lower_rows == [number for number, labels in block_classes.items() if labels == {label}]
        assert approximation.upper_rows == [number for number, labels in block_classes.items() if label in labels]


def test_description_matches_example_by_sun():
    result = run_cli_json("describe", EXAMPLES / "six.csv", "--rows", "--matrix")
    approximation = result["classes"]["1"]
    assert approximation["lower_rows"] == [1, 6]
    assert approximation["upper_rows"] == [1, 2, 3, 6]
    assert approximation["accuracy"] == 0.5
    assert (approximation["belief"], approximation["plausibility"]) == pytest.approx((1 / 3, 2 / 3))
    assert result["conflicts"] == [[2, 3]]
    entries = {frozenset(entry["attributes"]) for entry in result["matrix"]}
    assert sorted(map(sorted, oracle.find_minimal_sets(entries))) == [["a"], ["b", "c"]]


def test_car_matrix_has_eleven_minimal_entries():
    entries = {frozenset(entry.attributes) for entry in rsr.describe(EXAMPLES / "car.csv", matrix=True).matrix}
    assert len(oracle.find_minimal_sets(entries)) == 11


def test_matrix_omits_pairs_of_boundary_rows():
    matrix = rsr.describe(EXAMPLES / "inconsistent.csv", matrix=True).matrix
    assert matrix
    assert all(1 in entry.rows for entry in matrix)  # Row 1 is the entire positive region.


def test_column_summaries_report_role_type_and_counts():
    columns = {column.name: column for column in rsr.describe(LOANS, ignore="card").columns}
    missing_age_count = sum(line.split(",")[2] == "" for line in LOANS.read_text().splitlines())
    assert columns["id"].reason == "identifier"
    assert columns["card"].reason == "in --ignore"
    assert columns["approved"].role == "decision"
    assert (columns["age"].kind, columns["age"].missing, len(columns["age"].bins)) == ("numeric", missing_age_count, 9)
    assert (columns["region"].kind, columns["region"].distinct) == ("nominal", 4)


def test_many_classes_are_counted_but_row_listing_is_rejected():
    table = {"a": [index // 20_000 for index in range(40_000)], "d": [f"c{index // 2}" for index in range(40_000)]}
    approximations = rsr.describe(table, "d").classes.values()
    assert {(approximation.lower, approximation.upper) for approximation in approximations} == {(0, 20_000)}
    with pytest.raises(rsr.InputError, match="would list 400,000,000 row numbers"):
        rsr.describe(table, "d", rows=True)
