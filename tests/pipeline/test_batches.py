"""A batch is parsed like the training table, and the value of a cell does not depend on the other rows."""

import csv
import datetime as dt
import io
import json
import random
from itertools import pairwise

import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import ROOT, SAMPLES, get_binned_labels, run_cli

import rsr


def format_german(number, decimals=0):
    return f"{number:,.{decimals}f}".translate(str.maketrans(",.", ".,"))


def create_date(index):
    return dt.date(2023, 1, 1) + dt.timedelta(index * 5)


# Each formats a number from 0 to 99 as a cell. In isolation, many of these cells are ambiguous.
CELL_FORMATTERS = {
    "amount": lambda n: format_german(n * 250 + n % 2 / 2, n % 2),
    "dose": lambda n: ["0,5", "1,5", "2", "1,250"][n // 25],
    "weight": lambda n: f"{format_german(n * 1.125, 3 if n else 1)} kg",
    "day_first": lambda n: f"{create_date(n):%d/%m/%Y}",
    "month_first": lambda n: f"{create_date(n):%m/%d/%Y}",
    "lap": lambda n: str(dt.timedelta(seconds=n * 50 + 1000)).removeprefix("0:"),
    "score": lambda n: {0: "NA", 1: "unknown", 2: "-1", 3: ""}.get(n % 11, str(n)),
    "level": lambda n: str(n // 25 - 1),
    "answer": lambda n: [["Yes", "yes", "YES"], ["No", "no", "no."], ["NA", "Total", "#1"]][n // 34][n % 3],
    "code": lambda n: ["007", "7", "12345678901234567890", "12345678901234567891"][n // 25],
    "version": lambda n: ["3.1", "3.10", "3.2", "3"][n // 25],
}
CONTINUOUS_KINDS = {"amount", "weight", "day_first", "month_first", "lap", "score"}


class BatchScenario:
    """A training table and a batch, with four random kinds of column from CELL_FORMATTERS and a random layout."""

    def __init__(self, seed, directory):
        self.rng = rng = random.Random(seed)
        self.directory = directory
        self.column_kinds = rng.sample(sorted(CELL_FORMATTERS), 4)
        self.delimiter = rng.choice(",;\t")
        self.has_header = rng.random() < 0.7
        self.encoding = rng.choice(["utf-8", "utf-16"])
        self.names = [*self.column_kinds, "class"] if self.has_header else ["c1", "c2", "c3", "c4", "c5"]
        name_by_kind = dict(zip(self.column_kinds, self.names, strict=False))
        self.continuous_names = [name for kind, name in name_by_kind.items() if kind in CONTINUOUS_KINDS]
        self.options = {
            "header": self.has_header,
            "delimiter": self.delimiter,
            "encoding": self.encoding,
            "na": ["unknown", f"{name_by_kind['score']}=-1"] if "score" in name_by_kind else ["unknown"],
            "nominal": [name_by_kind["version"]] if "version" in name_by_kind else [],
            "missing": rng.choice(["value", "mode"]),
            "case_sensitive": rng.random() < 0.3,
        }
        permutations = [rng.sample(range(100), 100) for _ in self.column_kinds]
        self.training_rows = [self._build_row(numbers) for numbers in zip(*permutations, strict=True)]
        new_rows = [self._build_row([rng.randrange(100) for _ in self.column_kinds]) for _ in range(10)]
        if "dose" in self.column_kinds:
            for row in new_rows[:3]:
                row[self.column_kinds.index("dose")] = rng.choice(["none given", "3,5", "?"])
        self.batch_rows = new_rows + self.training_rows[:2]
        self.batch_rows_with_blank = [*self.batch_rows[:5], [""] * 5, *self.batch_rows[5:]]

    def _build_row(self, numbers):
        cells = [CELL_FORMATTERS[kind](number) for kind, number in zip(self.column_kinds, numbers, strict=True)]
        return [*cells, "high" if sum(numbers) > 200 else "low"]

    def write_rows(self, rows):
        stream = io.StringIO()
        csv.writer(stream, delimiter=self.delimiter).writerows([self.names, *rows] if self.has_header else rows)
        path = self.directory / "batch.csv"
        path.write_bytes(stream.getvalue().encode(self.encoding))
        return path

    def split_rows(self, rows):
        """Return two partitions of `rows` into batches: into single rows, and at random indices."""
        bounds = [0, *sorted(self.rng.sample(range(1, len(rows)), 3)), len(rows)]
        return [[row] for row in rows], [rows[start:end] for start, end in pairwise(bounds)]


@pytest.fixture(params=range(12))
def scenario(request, tmp_path):
    return BatchScenario(request.param, tmp_path)


def round_trip_json(result):
    return json.loads(result.to_json())


def test_predict_is_independent_of_batch_boundaries(scenario):
    algorithm = scenario.rng.choice(["compact", "reduct"])
    training_path = scenario.write_rows(scenario.training_rows)
    rules = round_trip_json(rsr.rules(training_path, algorithm=algorithm, **scenario.options))

    def predict_rows(rows):
        result = rsr.predict(rules, scenario.write_rows(rows))
        return [(label, number in result.unmatched) for number, label in enumerate(result.predictions, 1)]

    # The classes are balanced, so a constant prediction, which would pass the rest of this test, gets about 50 right.
    training_predictions = predict_rows(scenario.training_rows)
    correct_count = sum(
        label == row[-1] for (label, _), row in zip(training_predictions, scenario.training_rows, strict=True)
    )
    assert correct_count >= 80

    rows = scenario.batch_rows_with_blank
    expected = predict_rows(rows)
    assert (len(expected), expected[-2:]) == (len(rows), training_predictions[:2])
    for batches in scenario.split_rows(rows):
        assert [prediction for batch in batches for prediction in predict_rows(batch)] == expected


def test_apply_writes_nominal_column_as_text_in_every_batch(write, tmp_path):
    saved = rsr.reduce(write("size,class\n" + "3,a\n2.5,b\nsmall,a\nlarge,b\n" * 3))
    for cells in (["3", "2.5"], ["3", "3"], ["3", "small"]):
        batch_path = write("size,class\n" + "".join(f"{cell},a\n" for cell in cells), "batch.csv")
        rsr.apply(saved, batch_path, tmp_path / "out.parquet")
        assert pq.read_table(tmp_path / "out.parquet")["size"].to_pylist() == cells


def test_apply_is_independent_of_batch_boundaries(scenario):
    dataset = rsr.read_table(scenario.write_rows(scenario.training_rows), **scenario.options)
    condition_names = scenario.names[:4]
    saved = round_trip_json(rsr.reduce(dataset, require=condition_names))
    assert list(saved["table"]["bins"]) == scenario.continuous_names
    output_path = scenario.directory / "out.parquet"

    def apply_to_rows(rows):
        rsr.apply(saved, scenario.write_rows(rows), output_path, binned=True)
        records = pq.read_table(output_path, columns=condition_names).to_pylist()
        return [{name: "" if cell is None else str(cell) for name, cell in record.items()} for record in records]

    rows = scenario.batch_rows_with_blank
    expected = apply_to_rows(rows)
    for index, name in enumerate(condition_names):
        cells = [record[name] for record in expected]
        if name in scenario.continuous_names:  # The batch ends with the first two training rows.
            assert cells[-2:] == [label or "" for label in get_binned_labels(dataset)[name][:2]]
        else:
            assert cells == [row[index] for row in rows]
    assert len(expected) == len(rows)
    for batches in scenario.split_rows(rows):
        assert [record for batch in batches for record in apply_to_rows(batch)] == expected


def test_track_is_independent_of_batch_boundaries(scenario):
    """Removing a row raises an error unless it is parsed as it was when it was added, in another batch."""
    training_path = scenario.write_rows(scenario.training_rows)
    tracker = rsr.Tracker.init(scenario.directory / "state", training_path, **scenario.options)
    initial_dependency = tracker.result.dependency
    single_row_batches, batches = scenario.split_rows(scenario.batch_rows)
    for batch in single_row_batches:
        tracker.add_rows(scenario.write_rows(batch))
    assert tracker.result.table.rows == 100 + len(scenario.batch_rows)
    tracker.remove_rows(scenario.write_rows(scenario.batch_rows))
    for batch in batches:
        tracker.add_rows(scenario.write_rows(batch))
    for batch in single_row_batches:
        tracker.remove_rows(scenario.write_rows(batch))
    assert (tracker.result.table.rows, tracker.result.dependency) == (100, initial_dependency)
    for row in scenario.training_rows[2:6]:
        tracker.remove_rows(scenario.write_rows([row]))
    assert tracker.result.table.rows == 96
    with pytest.raises(rsr.InputError):  # Only 96 of these 100 rows are left.
        tracker.remove_rows(scenario.write_rows(scenario.training_rows))


def test_check_parses_training_table_like_reduce(scenario):
    training_path = scenario.write_rows(scenario.training_rows)
    expected = rsr.reduce(training_path, binning=scenario.rng.choice([None, "mdl"]), **scenario.options)
    actual = rsr.check(training_path, result=round_trip_json(expected))
    assert (actual.table.rows, actual.table.attributes) == (100, scenario.names[:4])
    assert (actual.ok, actual.table, actual.full_dependency) == (True, expected.table, expected.full_dependency)


def train_rules(write, column_name, cells, delimiter=";"):
    """Return rules for one column, in which the first half of `cells` has the class `low` and the rest `high`."""
    lines = [f"{cell}{delimiter}{'high' if 2 * index >= len(cells) else 'low'}\n" for index, cell in enumerate(cells)]
    return rsr.rules(write(f"{column_name}{delimiter}class\n" + "".join(lines)), algorithm="reduct")


AMOUNTS = [format_german(index * 250 + 0.5, 2) for index in range(60)]


def test_saved_decimal_mark_applies_to_batch(write):
    rules = train_rules(write, "amount", AMOUNTS)
    assert rsr.predict(rules, write("amount;site\n12.000;x\n")).predictions == ["high"]
    assert rsr.predict(rules, write("amount;site\n12.000;x\n"), decimal="point").predictions == ["low"]
    assert rsr.predict(rules, write("amount,site\n12000.5,x\n1.5,x\n")).predictions == ["high", "low"]
    assert rsr.predict(rules, {"amount": [12.125]}).predictions == ["low"]
    for ambiguous_text in ("amount;site\n12.125;x\n1.5;x\n", "amount,site\n12.125,x\n"):
        with pytest.raises(rsr.InputError, match="--decimal"):
            rsr.predict(rules, write(ambiguous_text))


def test_ambiguous_number_without_saved_decimal_mark_is_rejected(write):
    rules = train_rules(write, "amount", [index**2 * 5 for index in range(60)])
    assert rsr.predict(rules, write("amount;site\n12000,5;x\n")).predictions == ["high"]
    with pytest.raises(rsr.InputError, match="--decimal"):
        rsr.predict(rules, write("amount;site\n12.000;x\n"))


def test_token_in_discrete_numeric_column_affects_only_its_row(write):
    rules = train_rules(write, "dose", ["0,5"] * 7 + ["1,5"] * 6)
    result = rsr.predict(rules, write("dose;x\n1,5;a\nunknown;a\n"))
    assert (result.predictions[0], result.unmatched) == ("high", [2])


@pytest.mark.parametrize(("unit", "cell"), [(" kg", "900 g"), ("%", "0.5"), ("", "12 kg")])
def test_different_unit_is_rejected(write, unit, cell):
    rules = train_rules(write, "x", [f"{index * 1.5}{unit}" for index in range(60)], ",")
    assert rsr.predict(rules, write(f"x\n80{unit}\n")).predictions == ["high"]
    with pytest.raises(rsr.InputError, match=f"(?s)line 2.*{unit.strip()}.*{cell}"):
        rsr.predict(rules, write(f"x\n{cell}\n"))


def test_date_order_is_saved_and_never_inferred_from_batch(write):
    day_first_rules = train_rules(write, "x", [f"{create_date(index):%d/%m/%Y}" for index in range(60)])
    assert rsr.predict(day_first_rules, write("x\n01/09/2023\n")).predictions == ["high"]
    with pytest.raises(rsr.InputError, match="day first"):
        rsr.predict(day_first_rules, write("x\n09/25/2023\n"))
    iso_rules = train_rules(write, "x", list(map(create_date, range(60))))
    batch = write("x\n01/09/2023\n25/01/2023\n")
    with pytest.raises(rsr.InputError, match="--dates"):
        rsr.predict(iso_rules, batch)
    assert rsr.predict(iso_rules, batch, dates="day-first").predictions == ["high", "low"]


def test_durations_are_independent_of_resolution(tmp_path):
    durations = pd.to_timedelta([index**2 for index in range(60)], "s")
    rules = rsr.rules(
        {"wait": durations.as_unit("us"), "class": [index >= 42 for index in range(60)]}, algorithm="reduct"
    )
    for batch in (durations[[1, 59]].as_unit("s"), durations[[1, 59]].as_unit("ns"), ["0:00:01", "0:58:01"]):
        assert rsr.predict(rules, {"wait": batch}).predictions == ["false", "true"]


def test_headerless_batch_may_omit_only_the_decision(write):
    rules = rsr.rules(write("yes,red,a,p\nno,blue,a,p\nyes,red,b,p\nno,blue,b,p\n"), 1, "reduct", header=False)
    assert rsr.predict(rules, write("blue,a,p\nred,a,p\n")).predictions == ["no", "yes"]
    with pytest.raises(rsr.InputError, match="cannot be matched"):
        rsr.predict(rules, write("blue,a\n"))


@pytest.mark.parametrize("suffix", ["csv", "arff", "parquet", "xlsx"])
def test_output_preserves_decimal_comma_values(write, tmp_path, suffix):
    rules = train_rules(write, "amount", AMOUNTS)
    result = rsr.reduce(tmp_path / "table.csv")
    rsr.apply(result, write("amount;class\n12.125;high\n", "new.csv"), tmp_path / f"out.{suffix}")
    rsr.predict(rules, tmp_path / "new.csv", output=tmp_path / f"predicted.{suffix}")
    for stem in ("out", "predicted"):
        assert rsr.predict(rules, tmp_path / f"{stem}.{suffix}").predictions == ["high"]


@pytest.mark.parametrize("extra_row", ["", "y,2,NA\n"])
def test_missing_tokens_apply_even_if_absent_from_training(write, extra_row):
    result = round_trip_json(rsr.reduce(write("a,n,d\nx,1,p\ny,n/a,q\n" + extra_row)))
    checked = rsr.check(write("a,n,d\nx,1,p\ny,2,q\nx,1,NA\nx,1,n/a\nx,1,NULL\n"), result=result)
    assert (checked.ok, checked.table.rows) == (True, 2)


def test_unbinned_numbers_use_saved_encoding(write, tmp_path):
    table = write("amount;class\n" + "".join(f"{cell};{'ab'[index // 30]}\n" for index, cell in enumerate(AMOUNTS)))
    for result in (rsr.select(table), rsr.rules(table)):
        rsr.apply(round_trip_json(result), write("amount\n12.000\n", "new.csv"), tmp_path / "out.arff")
        assert (tmp_path / "out.arff").read_text().endswith("@data\n12000\n")
        with pytest.raises(rsr.InputError, match="'much'"):
            rsr.apply(result, write("amount\nmuch\n", "new.csv"), tmp_path / "out.arff")


def test_saved_names_that_differ_in_case_stay_distinct():
    rules = rsr.rules({"A": [0, 1, 0, 1], "a": [0, 0, 1, 1], "d": [0, 1, 0, 1]}, algorithm="reduct")
    with pytest.raises(rsr.InputError, match="no column 'A'"):
        rsr.predict(rules, {"a": [0]})


def test_infinite_fill_value_is_saved(write):
    saved = round_trip_json(rsr.reduce(write("ratio,class\ninf,y\ninf,y\n1,n\n,y\n"), missing="mode"))
    # The first two rows conflict only if the missing cell is filled with infinity.
    batch_path = write("ratio,class\ninf,y\n,n\n1,n\n1,n\n", "batch.csv")
    assert rsr.check(batch_path, result=saved).dependency == 0.5


def test_format_1_infers_decimal_mark_and_unit_from_batch(write):
    loans = pd.read_csv(SAMPLES / "loans.csv")
    loans["income"] = [f"{format_german(income, 2)} €" for income in loans["income"]]
    assert rsr.predict(ROOT / "tests/formats/rules-1.json", write(loans.to_csv(sep=";", index=False))).accuracy == 1


@pytest.mark.parametrize("corrupt_value", [None, -1, "x", [], [[]], {"a": 1}, True])
def test_corrupt_reading_section_is_rejected_or_has_no_effect(write, tmp_path, corrupt_value):
    table_path = write("a,n,d\nx,1,p\ny,2,q\n")
    output_path = tmp_path / "out.arff"
    saved = round_trip_json(rsr.reduce(table_path))
    reading = saved["reading"]
    for section in (reading, reading["layout"], reading["options"], reading["columns"][1]):
        for key, original_value in list(section.items()):
            section[key] = corrupt_value
            output_path.unlink(missing_ok=True)
            result = run_cli("apply", write(json.dumps(saved), "saved.json"), table_path, "-o", output_path)
            section[key] = original_value
            if result.exit_code == 0:
                assert output_path.read_text().endswith("@data\nx,p\ny,q\n"), key
            else:
                assert (result.exit_code, output_path.exists()) == (3, False), key
                assert "saved.json" in result.stderr, key
