"""Value normalization, type inference, missing-value policies and identifier detection."""

import datetime as dt
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, get_binned_labels, run_cli, run_cli_json

import rsr
from rsr.preprocessing.values import scanner


@pytest.fixture(params=["scalar", "vectorized"])
def column_reader(request, monkeypatch):
    """A function that reads `cells` as a one-attribute dataset, using the scalar or the vectorized scanner."""
    if request.param == "vectorized":
        monkeypatch.setattr(scanner, "_VECTORIZED_TABLE_ENTRIES", 0)
        monkeypatch.setattr(scanner, "_VECTORIZED_COLUMN_ENTRIES", 0)

    def read_column(cells, name="x", **options):
        return rsr.read_table({name: list(map(str, cells)), "d": ["k"] * len(cells)}, **options)

    return read_column


def get_canonical_codes(dataset):
    """Return the codes of the first attribute, renumbered in order of first occurrence."""
    return pd.factorize(dataset.binned.codes[0])[0].tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "1.0", "1e0", " +1 ", "2"], [0, 0, 0, 0, 1]),
        (["007", "7", "7.0"], [0, 1, 1]),
        (["12345678901234567890", "12345678901234567891"], [0, 1]),
        (["Yes", "yes", "YES", "No", "no"], [0, 0, 0, 1, 1]),
        (["caf\u00e9", "cafe\u0301"], [0, 0]),
        (["a", "A", "Aa", "AA"], [0, 1, 2, 3]),
        (["NA", "", "EU", "?", "None"], [0, 1, 2, 1, 3]),
        (["1", "NA", "", "n/a", "NaN", "null", "#N/A", "?", "2"], [0, 1, 1, 1, 1, 1, 1, 1, 2]),
        (["2", "3", "5more", "3"], [0, 1, 2, 1]),
        (["1", "*", "?"], [0, 1, 2]),
        (["1-", "1", "(1)"], [0, 1, 2]),
    ],
)
def test_equivalent_cells_share_a_code(column_reader, cells, expected):
    assert get_canonical_codes(column_reader(cells, keep_ids=True)) == expected


def test_case_sensitive_and_na_options_change_equivalence(column_reader):
    assert get_canonical_codes(column_reader(["Yes", "yes"], case_sensitive=True)) == [0, 1]
    assert get_canonical_codes(column_reader(["-", "", "-999", "-999.0", "4"], na=["-", "-999"])) == [0, 0, 0, 0, 1]


def test_na_is_missing_in_nominal_column_if_numeric_column_uses_it(write):
    table = write("count,region,d\n1,NA,x\nNA,EU,y\n2,None,NA\n3,None,x\n")
    assert get_binned_labels(rsr.read_table(table))["region"] == [None, "EU", "None"]


def test_value_on_a_cut_is_binned_by_decimal_arithmetic(column_reader):
    assert get_canonical_codes(column_reader([0, 0.1, 0.2, 0.3], bins=3)) == [0, 0, 1, 2]
    assert rsr.core(column_reader([0, 1, 2.00004], bins=2)).table.bins == {"x": [1.00002]}


@given(st.lists(st.integers(-300, 300), min_size=9, max_size=30, unique=True), st.integers(2, 8))
def test_equal_width_bins_match_exact_arithmetic(hundredths, bin_count):
    bin_width = Fraction(max(hundredths) - min(hundredths), bin_count)
    exact_cuts = [min(hundredths) + index * bin_width for index in range(1, bin_count)]
    expected = [sum(value > cut for cut in exact_cuts) for value in hundredths]
    table = {"x": [value / 100 for value in hundredths], "d": [0] * len(hundredths)}
    dataset = rsr.read_table(table, bins=bin_count, keep_ids=True)
    assert dataset.binned.codes[0].tolist() == expected


@pytest.mark.parametrize("binning", ["width", "frequency"])
def test_binning_preserves_binary_column(column_reader, binning):
    assert get_canonical_codes(column_reader([0] * 50 + [1], bins=2, binning=binning))[-2:] == [0, 1]


@pytest.mark.parametrize(
    ("cells", "options", "is_binned"),
    [
        (range(32), {}, False),
        (range(33), {}, True),
        (np.arange(10) / 2, {}, False),
        (np.arange(11) / 2, {}, True),
        (range(99), {"nominal": "x"}, False),
        (range(99), {"bins": "none"}, False),
    ],
)
def test_binning_depends_on_distinct_count_and_options(column_reader, cells, options, is_binned):
    result = rsr.core(column_reader(list(cells) * 2, **options))
    assert ("x" in result.table.bins) == is_binned


def test_infinite_and_extreme_values_give_finite_cuts(column_reader):
    cells = [*np.linspace(0, 1, 20), "inf", "-inf", 1e308, -1e308]
    result = rsr.core(column_reader(cells, binning="width"))
    assert result.table.bins["x"][4] == 0
    assert "Infinity" not in result.to_json()
    assert rsr.core(column_reader(cells)).table.bins["x"][4] == 0.5


@pytest.mark.parametrize("template", ["${:,.2f}", "{:.2f} kg", "{:.2f}%", "{:_.2f}"])
def test_numbers_with_units_or_separators_are_numeric(column_reader, template):
    numbers = [index * 77.25 for index in range(40)]
    cells = [template.format(number).replace("_", "\u00a0") for number in numbers]
    assert get_canonical_codes(column_reader(cells)) == [index // 4 for index in range(40)]


def test_invalid_token_in_numeric_column_is_rejected_with_remedy(write):
    table = write("x,d\n" + "".join(f"{'about 3' if index == 20 else index / 7},{index % 2}\n" for index in range(40)))
    result = run_cli("reduce", table)
    assert result.exit_code == 3
    for fragment in ("line 22", "'about 3'", "--nominal"):
        assert fragment in result.stderr
    assert run_cli_json("reduce", table, "--nominal", "x")["reduct"] == ["x"]
    assert run_cli_json("reduce", table, "--ignore", "x")["reduct"] == []


DATES = [dt.date(2023, 1, 1) + dt.timedelta(index * index % 401) for index in range(60)]


@pytest.mark.parametrize(
    "date_format", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y 12:00 AM"]
)
def test_date_bins_are_independent_of_date_format(column_reader, date_format):
    expected = get_binned_labels(column_reader(DATES))
    assert len(set(expected["x"])) == 10
    assert get_binned_labels(column_reader([day.strftime(date_format) for day in DATES])) == expected


def test_ambiguous_dates_need_an_option_only_if_bins_depend_on_it(column_reader):
    days = [dt.date(2024, month, day) for month in range(1, 13) for day in range(1, 5)]
    cells = [day.strftime("%d/%m/%Y") for day in days]
    with pytest.raises(rsr.InputError, match="--dates"):
        column_reader(cells)
    assert get_binned_labels(column_reader(cells, dates="day-first")) == get_binned_labels(column_reader(days))
    assert get_canonical_codes(column_reader(cells[:3] * 2)) == [0, 1, 2] * 2


SPARSE_INTEGERS = [1000 + index * index * 37 % 9973 for index in range(50)]


@pytest.mark.parametrize(
    ("name", "cells", "is_identifier"),
    [
        ("x", range(1, 51), True),
        ("x", [f"p{number}" for number in SPARSE_INTEGERS], True),
        ("customer_id", SPARSE_INTEGERS, True),
        ("U", [f"x{index}" for index in range(1, 9)], True),
        ("x", [f"{number:08}" for number in SPARSE_INTEGERS], True),
        ("income", SPARSE_INTEGERS, False),
        ("income", sorted(SPARSE_INTEGERS), False),
        ("x", range(1001, 1051), True),
        ("index", [number / 7 for number in SPARSE_INTEGERS], False),
        ("colour", ["red", "green", "blue", "grey", "pink"], False),
        ("x", [1, 2, 3, 4], False),
        ("shop_id", [1, 2, 3] * 20, False),
    ],
)
def test_identifier_columns_are_excluded_unless_keep_ids(column_reader, name, cells, is_identifier):
    assert rsr.core(column_reader(list(cells), name)).table.ignored == [name] * is_identifier
    assert rsr.core(column_reader(list(cells), name, keep_ids=True)).table.ignored == []


def test_continuous_last_column_is_not_the_default_decision():
    table = {"kind": ["a", "b"] * 25, "price": SPARSE_INTEGERS}
    with pytest.raises(rsr.InputError, match=r"(?s)measurement.*likely: kind"):
        rsr.reduce(table)
    assert len(rsr.reduce(table, "price").table.bins["price"]) == 9
    assert rsr.describe(table).table.decision is None


def test_many_numbered_classes_are_not_binned():
    assert rsr.reduce({"a": [f"v{index}" for index in range(60)] * 3, "class": list(range(60)) * 3}).table.bins == {}
    with pytest.raises(rsr.InputError, match="measurement"):
        rsr.reduce({"a": [0, 1] * 90, "target": list(range(25, 85)) * 3})


def test_missing_policy_keeps_drops_or_imputes(write):
    table = write("a,b,d\nx,1,p\n,1,q\nx,?,p\ny,2,q\n")
    assert get_binned_labels(rsr.read_table(table)) == {"a": ["x", None, "x", "y"], "b": ["1", "1", None, "2"]}
    assert get_binned_labels(rsr.read_table(table, missing="drop")) == {"a": ["x", "y"], "b": ["1", "2"]}
    assert get_binned_labels(rsr.read_table(table, missing="mode")) == {
        "a": ["x", "x", "x", "y"],
        "b": ["1", "1", "1", "2"],
    }


@pytest.mark.parametrize(
    ("table", "note"),
    [
        ({"a": [0, 1, 0], "leak": [0, 1, 2], "d": [0, 1, 2]}, "alone determines the decision"),
        (
            {"rain": [index * index / 7 for index in range(40)], "b": [0] * 40, "d": [0] * 3 + [1] * 37},
            "'rain' alone determines the decision",
        ),
        ({"a": [0, 1], "d": [1, 1]}, "same decision"),
        ({"a": [0, 0], "d": [0, 1]}, "positive region of all attributes is empty"),
        ({"a": [index / 2 for index in range(40)], "d": [0, 1] * 20}, "lowers the dependency from 1.0000 to 0.0000"),
    ],
)
def test_suspicious_result_has_a_note(table, note):
    assert note in " ".join(rsr.reduce(table).notes)


@pytest.mark.parametrize(
    "convert_frame", [lambda frame: frame, pd.DataFrame.convert_dtypes, lambda frame: frame.astype(object)]
)
def test_dataframe_is_parsed_like_a_file(convert_frame):
    from_frame = rsr.read_table(convert_frame(pd.read_csv(SAMPLES / "loans.csv")))
    from_file = rsr.read_table(SAMPLES / "loans.csv")
    assert get_binned_labels(from_frame) == get_binned_labels(from_file)
    assert from_frame.excluded_columns == from_file.excluded_columns == {"id": "identifier"}


def test_dataframe_dtypes_are_converted_to_labels():
    frame = pd.DataFrame(
        {
            "small": np.array([-128, 127, 0], np.int8),
            "huge": np.array([2**63 + 1, 2**63 + 2, 2**63 + 1], np.uint64),
            "single": np.array([0.1, 0.3, np.nan], np.float32),
            "flag": [True, False, True],
            "when": pd.to_datetime(["2024-01-02", None, "2024-01-03"]),
            "category": pd.Categorical(["p", None, "q"], ["z", "q", "p"]),
            "mixed": [1, "one", None],
            "lists": [[1], [2], []],
            "d": [0, 1, 0],
        }
    )
    assert get_binned_labels(rsr.read_table(frame)) == {
        "small": ["-128", "127", "0"],
        "huge": [str(2**63 + 1), str(2**63 + 2), str(2**63 + 1)],
        "single": ["0.1", "0.3", None],
        "flag": ["true", "false", "true"],
        "when": ["2024-01-02", None, "2024-01-03"],
        "category": ["p", None, "q"],
        "mixed": ["1", "one", None],
    }
