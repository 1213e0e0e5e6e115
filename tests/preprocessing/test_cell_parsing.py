"""Common cell formats parse to the right value, or raise an error that names the cause."""

import datetime as dt
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from support import SAMPLES, get_binned_labels, run_cli, run_cli_json

import rsr

INCOMES_IN_THOUSANDS = list(range(12_300, 99_000, 2100))
INCOMES = [950, 0, *INCOMES_IN_THOUSANDS]
INCOMES_WITH_MILLION = [*INCOMES, 1_250_000]
VERSIONS = {"version": ["3.1", "3.9", "3.10", "3.11"] * 2, "crash": ["no", "no", "yes", "no"] * 2}
DURATIONS_IN_SECONDS = [1800 + index * index * 37 % 70_000 // 60 * 60 for index in range(50)]


def format_thousands(number, separator):
    return f"{number:,}".replace(",", separator)


def format_csv(columns, delimiter=","):
    """Return `columns` as CSV text, followed by a decision column `d`."""
    row_count = len(next(iter(columns.values())))
    frame = pd.DataFrame({**columns, "d": ["ab"[index % 2] for index in range(row_count)]}, dtype=object)
    return frame.to_csv(sep=delimiter, index=False)


def read_numbers(table, **options):
    """Return the parsed values of column `x` of `table`."""
    dataset = rsr.read_table(table, **options)
    return dataset.conditions[dataset.names.index("x")].row_values.tolist()


def read_labels(table, **options):
    return get_binned_labels(rsr.read_table(table, **options))


def convert_to_time(seconds):
    return (dt.datetime.min + dt.timedelta(seconds=seconds)).time()


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("separator", [",", ".", " ", "'", "\u202f"])
@pytest.mark.parametrize(
    "incomes", [INCOMES, INCOMES_IN_THOUSANDS, INCOMES_WITH_MILLION], ids=["with 950", "thousands", "with million"]
)
@pytest.mark.parametrize("template", ["{}", "{} €", "CHF {}"])
def test_thousands_separator_is_parsed_or_reported_as_ambiguous(write, delimiter, separator, incomes, template):
    cells = [template.format(format_thousands(income, separator)) for income in incomes]
    path = write(format_csv({"x": cells}, delimiter))
    if (delimiter, separator, incomes, template) == (",", ".", INCOMES_IN_THOUSANDS, "{}"):
        assert read_numbers(path) == [income / 1000 for income in incomes]  # Identical to the output of "%.3f".
        return
    try:
        assert read_numbers(path) == incomes
    except rsr.InputError as error:
        assert "--decimal" in str(error)
        assert separator in ".,"
        assert incomes is not INCOMES_WITH_MILLION
        assert read_numbers(path, decimal="comma" if separator == "." else "point") == incomes


def test_ambiguous_point_in_semicolon_file_is_resolved_by_another_column_or_rejected(write):
    incomes = [format_thousands(index * 1237 + 20_000, ".") for index in range(40)]
    assert read_numbers(write(format_csv({"x": incomes, "rate": ["0,5"] * 40}, ";")))[1] == 21_237
    assert read_numbers(write(format_csv({"x": incomes, "rate": ["0.5"] * 40}, ";")))[1] == 21.237
    result = run_cli("reduce", write(format_csv({"x": incomes}, ";")))
    assert result.exit_code == 3
    assert "line 2" in result.stderr
    assert "'20.000'" in result.stderr


def test_last_cell_can_determine_decimal_mark(write):
    cells = [f"{1 + index % 900}.{index % 997:03}" for index in range(30_000)]
    assert read_numbers(write(format_csv({"x": [*cells, "1.000.000"]}, "\t")))[1] == 2001
    assert read_numbers(write(format_csv({"x": [*cells, "0.5"]}, ";")))[1] == 2.001


def test_mixed_decimal_marks_are_accepted_unless_a_cell_is_ambiguous(write):
    cells = [f"{index}{',.'[index % 2]}5" for index in range(20)]
    assert read_numbers(write(format_csv({"x": cells}, ";"))) == [index + 0.5 for index in range(20)]
    with pytest.raises(rsr.InputError, match=r"'1\.250'"):
        rsr.read_table(write(format_csv({"x": [*cells, "1.250"]}, ";")))


def test_version_numbers_stay_distinct_if_declared_as_text(write, tmp_path):
    csv_path = write(pd.DataFrame(VERSIONS).to_csv(index=False))
    merged = rsr.reduce(csv_path)
    assert merged.dependency == 0.5
    assert "3.1 and 3.10 in version" in merged.notes[0]
    assert rsr.reduce(csv_path, nominal="version").dependency == 1

    pyarrow.parquet.write_table(pa.table(VERSIONS), tmp_path / "t.parquet")
    pd.DataFrame(VERSIONS).to_excel(tmp_path / "t.xlsx", index=False)
    for typed_table in (tmp_path / "t.parquet", tmp_path / "t.xlsx", pd.DataFrame(VERSIONS, dtype="category")):
        assert rsr.reduce(typed_table).dependency == 1


def test_equal_integers_in_nominal_column_share_a_label(write):
    assert read_labels(write("x,d\n25,a\n25.0,b\n25,a\n"), nominal="x") == {"x": ["25"] * 3}


@pytest.mark.parametrize(
    ("classes", "expected_row_count"),
    [
        (["yes", "no", "NA"], 2),
        (["YES", "NO", "NA"], 2),
        (["low", "high", "NaN"], 2),
        (["EU", "AS", "NA"], 3),
        (["some", "None", "N/A"], 3),
    ],
)
def test_missing_token_in_decision_depends_on_other_classes(write, classes, expected_row_count):
    path = write("a,d\n" + "".join(f"x,{label}\n" for label in classes))
    assert rsr.core(path).table.rows == expected_row_count
    assert rsr.core(path, nominal="d").table.rows == 3


def test_spreadsheet_error_values_in_csv_are_missing(write):
    assert read_labels(write("x,d\n1.5,a\n#DIV/0!,b\n#VALUE!,a\n\\N,b\n")) == {"x": ["1.5", None, None, None]}


def test_na_option_can_target_one_column(write):
    path = write("glucose,visits,d\n0,0,y\n0.0,1,n\n90,0,y\n")
    expected = {"glucose": [None, None, "90"], "visits": ["0", "1", "0"]}
    for na in ("glucose=0", ["1=0"], {"glucose": 0}, {"Glucose": [0, "-"]}):
        assert read_labels(path, na=na) == expected
    assert run_cli_json("core", path, "--na", "glucose=0", "--missing", "drop")["table"]["rows"] == 1
    with pytest.raises(rsr.InputError, match="Did you mean 'glucose'"):
        rsr.read_table(path, na="glucos=0")


def test_na_option_accepts_numbers_dates_and_text(write):
    path = write("n,day,w,d\n-99,9999-12-31,a=b,y\n1,2024-01-02,c,n\n")
    actual = read_labels(path, na=[-99, dt.date(9999, 12, 31), "a=b"])
    assert actual == {"n": [None, "1"], "day": [None, "2024-01-02"], "w": [None, "c"]}


def test_positional_na_option_refers_to_input_column_not_output_column(write, tmp_path):
    path = write("glucose,visits,d\n0,0,y\n0,1,n\n90,0,y\n")
    rsr.reduce(path, na="1=0", output=tmp_path / "out.arff")
    assert read_labels(tmp_path / "out.arff") == {"visits": ["0", "1", "0"]}


@pytest.mark.parametrize("row_count", [40, 150, 400])
@pytest.mark.parametrize("column_order", [["n", "shop", "d"], ["shop", "n", "d"]])
def test_row_counter_is_detected_after_random_split(row_count, column_order):
    columns = {
        "n": random.Random(row_count).sample(range(1, 2 * row_count), row_count),
        "shop": ["a", "b"] * (row_count // 2),
        "d": [0, 1] * (row_count // 2),
    }
    assert rsr.core({name: columns[name] for name in column_order}).table.ignored == ["n"]


def test_row_counter_is_detected_if_most_decisions_are_missing():
    decisions = [None if index % 13 else "yn"[index % 2] for index in range(160)]
    assert rsr.core({"n": range(1, 161), "shop": ["a", "b"] * 80, "d": decisions}).table.ignored == ["n"]


@pytest.mark.parametrize("seed", range(20))
def test_integer_measurements_are_not_row_counters(seed):
    generator = np.random.default_rng(seed)
    row_count = int(generator.integers(20, 120))
    table = {f"x{bound}": generator.integers(0, bound, row_count) for bound in (100, 1000, 3000, 50_000)}
    table |= {"dose": generator.permutation(row_count) * 5, "d": generator.integers(0, 2, row_count)}
    assert rsr.core(table).table.ignored == []


@pytest.mark.parametrize(
    "create_cell",
    [
        lambda seconds: f"{convert_to_time(seconds):%H:%M:%S}",
        lambda seconds: f"{convert_to_time(seconds):%H:%M}",
        lambda seconds: f"{convert_to_time(seconds):%I:%M %p}",
        lambda seconds: str(pd.Timedelta(seconds=seconds)),
        lambda seconds: f"{seconds // 60}:{seconds % 60:02}.0",
        lambda seconds: dt.timedelta(seconds=seconds),
        convert_to_time,
    ],
)
def test_times_and_durations_parse_to_seconds(create_cell):
    cells = list(map(create_cell, DURATIONS_IN_SECONDS))
    assert read_numbers({"x": cells, "d": [0, 1] * 25}) == DURATIONS_IN_SECONDS


def test_durations_may_omit_zero_hours():
    durations = [3000 + 37 * index for index in range(40)]
    cells = [str(dt.timedelta(seconds=seconds)).removeprefix("0:") for seconds in durations]
    assert cells[0] == "50:00"
    assert read_numbers({"x": cells, "d": [0, 1] * 20}) == durations


@pytest.mark.parametrize(("name", "is_nominal"), [("zip", True), ("Store ID", True), ("lines_of_code", False)])
def test_column_named_as_code_is_nominal_unless_cuts_are_given(name, is_nominal):
    codes = [10_000 + index * index * 97 % 80_000 for index in range(50)]
    table = {name: codes * 3, "d": [index % 3 for index in range(50)] * 3}
    assert (name not in rsr.core(table).table.bins) == is_nominal
    assert rsr.core(table, cuts={name: [50_000]}).table.bins == {name: [50_000]}


def test_type_inference_looks_beyond_leading_rows(write):
    dates = [str(dt.date(2020, 1, 1) + dt.timedelta(days)) for days in range(3000)]
    assert rsr.describe({"x": ["NA"] * 3000 + dates, "d": [0, 1] * 3000}).columns[0].kind == "date"
    tokens = [f"see note {index}" for index in range(70)]
    with pytest.raises(rsr.InputError, match="see note 0"):
        rsr.read_table(write(format_csv({"x": tokens + [index / 7 for index in range(2000)]})))


def test_date_order_is_inferred_from_excluded_rows_and_columns(write):
    ambiguous_dates = [f"{day:02}/{month:02}/2024" for month in range(1, 13) for day in range(1, 5)]
    expected = [
        dt.datetime(2024, month, day, tzinfo=dt.UTC).timestamp() for month in range(1, 13) for day in range(1, 5)
    ]
    assert read_numbers(write(format_csv({"x": ambiguous_dates})), dates="day-first") == expected
    assert read_numbers(write(format_csv({"x": ambiguous_dates}) + "25/03/2024,\n")) == expected
    assert read_numbers(write(format_csv({"x": ambiguous_dates, "end": ["25/03/2024"] * 48})), ignore="end") == expected


def test_integers_beyond_float_precision_stay_distinct_in_column_with_fraction(write):
    path = write(format_csv({"x": ["12345678901234567890", "12345678901234567891", "1.5"] * 2}))
    assert len(set(read_labels(path)["x"])) == 3


def test_cell_with_a_million_digits_is_a_label(write):
    """A backtracking regular expression would take hours on these cells."""
    cells = ["1" * 1_000_000 + "x", "1" * 1_000_000 + ".5,", "1-" * 500_000, "1"]
    assert len(set(read_labels(write(format_csv({"x": cells * 2})))["x"])) == 4


def test_column_option_accepts_pandas_index():
    frame = pd.read_csv(SAMPLES / "loans.csv")
    assert rsr.core(frame, ignore=frame.columns[:3]).table.ignored == ["id", "income", "age"]
