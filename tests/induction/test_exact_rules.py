"""Rule induction, prediction, and the use of saved results on new tables."""

import csv
import json

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    EXAMPLES,
    RAW_OPTIONS,
    ROOT,
    SAMPLES,
    build_frame,
    generate_tables,
    get_binned_labels,
    run_cli,
    run_cli_json,
)

import rsr
from rsr.induction.exact import lem2

LOANS = SAMPLES / "loans.csv"
NEW_LOANS = SAMPLES / "loans-new.csv"


def satisfies_conditions(conditions, row):
    """Return whether `row` satisfies `conditions`, which map a0, a1, ... to a label or a list of labels."""
    return all(
        str(row[int(name[1:])]) in ([labels] if isinstance(labels, str) else labels)
        for name, labels in conditions.items()
    )


def read_csv_rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def assert_minimal_and_complete(result, rows):
    """Assert that `result` covers `rows`, is correct on their positive region, and has only minimal certain rules."""
    prediction = rsr.predict(result, build_frame(rows))
    positive_indices = oracle.find_positive_rows(rows, range(oracle.count_attributes(rows)))
    for index in positive_indices:
        assert prediction.predictions[index] == str(rows[index][-1])
    assert prediction.coverage == 1
    for rule in (rule for rule in result.rules if rule.certain):
        for dropped_name in rule.conditions:
            remaining = {name: labels for name, labels in rule.conditions.items() if name != dropped_name}
            assert any(str(row[-1]) != rule.decision for row in rows if satisfies_conditions(remaining, row))


@pytest.mark.parametrize("algorithm", ["reduct", "lem2"])
@given(generate_tables(max_rows=20))
def test_rules_reproduce_positive_region_with_minimal_conditions(algorithm, rows):
    assert_minimal_and_complete(rsr.rules(build_frame(rows), "d", algorithm, **RAW_OPTIONS), rows)


@pytest.mark.parametrize("algorithm", ["reduct", "lem2", "uncertain"])
@given(generate_tables(max_rows=20))
def test_support_and_confidence_match_recount(algorithm, rows):
    rules = rsr.rules(build_frame(rows), "d", algorithm, **RAW_OPTIONS).rules
    if oracle.find_positive_rows(rows, range(oracle.count_attributes(rows))):
        assert rules
        # The reduct of `uncertain` may merge a consistent block into a mixed one that still meets its threshold.
        assert algorithm == "uncertain" or any(rule.certain for rule in rules)
    for rule in rules:
        decisions = [str(row[-1]) for row in rows if satisfies_conditions(rule.conditions, row)]
        assert rule.support == decisions.count(rule.decision) > 0
        assert (rule.confidence, rule.certain) == (rule.support / len(decisions), rule.support == len(decisions))


@given(generate_tables(3, 25, cells=st.sampled_from([0, 0.5, 1, 2, 3.5, 7, None])))
def test_interval_rules_reproduce_positive_region(rows):
    table = rsr.read_table(build_frame(rows), "d", bins=4, keep_ids=True)
    predictions = rsr.predict(rsr.rules(table, algorithm="reduct"), build_frame(rows)).predictions
    binned_rows = list(zip(*get_binned_labels(table).values(), (row[-1] for row in rows), strict=True))
    for index in oracle.find_positive_rows(binned_rows, range(oracle.count_attributes(binned_rows))):
        assert predictions[index] == str(rows[index][-1])
    for label, approximation in rsr.describe(table, rows=True).classes.items():
        assert all(predictions[row_number - 1] == label for row_number in approximation.lower_rows)


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (
            "rules",
            {},
            [
                ({"a3": "3", "a4": ["2", "3"]}, "3"),
                ({"a3": "3", "a4": "1"}, "2"),
                ({"a3": "2", "a4": "2"}, "2"),
                ({"a3": "4", "a4": "3"}, "4"),
            ],
        ),
        ("six", {}, [({"a": "2"}, "1"), ({"a": ["0", "1"], "b": "0"}, "0")]),
        ("uncertain", {"weight": "weight", "certainty": "mu"}, [({"a2": "1"}, "1")]),
    ],
)
def test_uncertain_rules_match_wang_examples(table, options, expected):
    rules = rsr.rules(EXAMPLES / f"{table}.csv", algorithm="uncertain", **options).rules
    assert [(rule.conditions, rule.decision) for rule in rules] == expected


@pytest.mark.parametrize("algorithm", ["reduct", "lem2"])
@given(generate_tables(3, 40))
def test_rules_predict_majority_class_of_each_block_and_report_lift(algorithm, rows):
    rules = rsr.rules(build_frame(rows), "d", algorithm, **RAW_OPTIONS)
    for row, predicted in zip(rows, rsr.predict(rules, build_frame(rows)).predictions, strict=True):
        block_decisions = [str(other[-1]) for other in rows if other[:-1] == row[:-1]]
        assert block_decisions.count(predicted) == max(map(block_decisions.count, block_decisions))
    for rule in rules.rules:
        class_fraction = [str(row[-1]) for row in rows].count(rule.decision) / len(rows)
        assert rule.lift == pytest.approx(rule.confidence / class_fraction)


@pytest.mark.parametrize("algorithm", ["reduct", "lem2"])
def test_empty_positive_region_yields_possible_rules(algorithm):
    # Titanic passengers by sex and class: (died, survived).
    counts = {"f1": (3, 91), "f2": (6, 70), "f3": (72, 72), "m1": (77, 45), "m2": (91, 17), "m3": (300, 47)}
    rows = [(*key, survived) for key, pair in counts.items() for survived in (0, 1) for _ in range(pair[survived])]
    rules = [(rule.conditions, rule.decision) for rule in rsr.rules(build_frame(rows), "d", algorithm).rules]
    assert ({"a0": "f", "a1": "1"}, "1") in rules
    assert ({"a0": "m", "a1": "3"}, "0") in rules
    assert all(conditions for conditions, _ in rules)


@given(generate_tables(max_rows=30))
def test_partitioned_lem2_yields_minimal_complete_rules(rows):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(lem2, "_CELL_BUDGET", 0)
        monkeypatch.setattr(lem2, "_MAX_UNSPLIT_ROWS", 2)
        assert_minimal_and_complete(rsr.rules(build_frame(rows), "d", "lem2", **RAW_OPTIONS), rows)


def test_numeric_conditions_are_intervals():
    table = {"x": [step / 2 for step in range(41)], "d": ["low"] * 13 + ["high"] * 28}
    assert [(rule.conditions, rule.decision) for rule in rsr.rules(table, algorithm="reduct").rules] == [
        ({"x": "(6, inf)"}, "high"),
        ({"x": "(-inf, 6]"}, "low"),
    ]


def test_predict_matches_columns_by_name_and_handles_unseen_values(write, tmp_path):
    lines = [
        f"{step / 2},{colour},{'big' if step > 12 else colour}\n" for step in range(41) for colour in ("red", "blue")
    ]
    training_path = write("x,colour,d\n" + "".join(lines))
    assert run_cli("rules", training_path, "--algorithm", "reduct", "-o", tmp_path / "rules.json").exit_code == 0
    new_path = write("extra;colour;x\n1;RED;-5000\n2;green;1e9\n3;green;0,5\n4;blue;6\n", "new.csv")
    output = run_cli_json("predict", tmp_path / "rules.json", new_path, "-o", tmp_path / "out.csv")
    assert output["predictions"] == ["red", "big", "big", "blue"]
    assert (output["unmatched"], output["coverage"]) == ([3], 0.75)
    assert "accuracy" not in output
    assert (tmp_path / "out.csv").read_text().splitlines()[3] == "3;green;0,5;no;big;0,682927;"
    missing_column_result = run_cli(
        "predict", tmp_path / "rules.json", write("colour,y\nred,1\n", "missing-column.csv")
    )
    assert missing_column_result.exit_code == 3
    assert "no column 'x'" in missing_column_result.stderr


def test_accuracy_excludes_rows_without_decision():
    rules = rsr.rules({"a": ["p", "q"], "d": ["yes", "no"]})
    assert rsr.predict(rules, {"a": ["p", "p", "q", "q"], "d": ["YES", "no", "other", None]}).accuracy == 1 / 3


def test_prediction_reports_per_class_metrics():
    rules = rsr.rules({"a": ["p", "p", "q"], "d": ["yes", "yes", "no"]})
    result = rsr.predict(rules, {"a": list("ppppqq"), "d": ["yes", "yes", "yes", "no", "no", "yes"]})
    assert result.confusion == {"yes": {"yes": 3, "no": 1}, "no": {"yes": 1, "no": 1}}
    assert result.recall == result.precision == {"yes": 0.75, "no": 0.5}
    single_class_result = rsr.predict(rules, {"a": list("pppp"), "d": ["yes", "no", "no", "no"]})
    assert (single_class_result.recall, single_class_result.precision) == (
        {"yes": 1, "no": 0},
        {"yes": 0.25, "no": None},
    )
    assert (result.majority_accuracy, single_class_result.majority_accuracy) == (4 / 6, 1 / 4)


def test_winning_rule_matches_row_and_sets_probability():
    rows = [(0, 0, 0), (0, 0, 0), (0, 0, 1), (0, 1, 1), (1, 0, 2), (1, 1, 1)]
    rules = rsr.rules(build_frame(rows), "d", "lem2")
    result = rsr.predict(rules, build_frame(rows))
    applied_rules = [rules.rules[number - 1] for number in result.deciding_rules]
    assert all(satisfies_conditions(rule.conditions, row) for rule, row in zip(applied_rules, rows, strict=True))
    assert result.predictions == [rule.decision for rule in applied_rules]
    assert result.probabilities == [2 / 3] * 3 + [1] * 3


def test_rules_from_arff_predict_csv_rows(write):
    rules = rsr.rules(SAMPLES / "faults.arff")
    csv_path = write("noise, pressure, leak, temperature, shift\n?, low, yes, cool, night\n")
    assert rsr.predict(rules, csv_path).predictions == ["seal"]


def test_ambiguous_dates_in_new_table_require_dates_option():
    days = [f"2024-{month:02}-{day:02}" for month in range(1, 13) for day in (1, 10, 20)]
    rules = rsr.rules({"when": days, "d": ["early"] * 18 + ["late"] * 18})
    with pytest.raises(rsr.InputError, match="--dates"):
        rsr.predict(rules, {"when": ["01/12/2024"]})
    assert rsr.predict(rules, {"when": ["01/12/2024"]}, dates="day-first").predictions == ["late"]


def test_csv_output_escapes_spreadsheet_formulas(tmp_path):
    rsr.rules({"=1+1": ["=2", "x"], "d": ["=3", "@b"]}, algorithm="reduct", output=tmp_path / "rules.csv")
    rows = read_csv_rows(tmp_path / "rules.csv")
    assert [row[:2] for row in rows[1:]] == [["IF =1+1 = =2", "'=3"], ["IF =1+1 = x", "'@b"]]


def test_apply_writes_original_cells_or_saved_bins(write, tmp_path):
    saved_path = write(rsr.reduce(LOANS).to_json(), "r.json")
    new_path = write("collateral,employment,history,income,x\nno,salaried,late,0045000.50,1\nno,salaried,late,9e9,1\n")
    output_path = tmp_path / "out.csv"
    assert run_cli("apply", saved_path, new_path, "-o", output_path).exit_code == 0
    assert output_path.read_text().splitlines()[:2] == [
        "income,history,employment,collateral",
        "0045000.50,late,salaried,no",
    ]
    assert run_cli("apply", saved_path, new_path, "-o", output_path, "--binned").exit_code == 0
    assert [row[0] for row in read_csv_rows(output_path)] == ["income", "(40000, 50000]", "(100000, inf)"]


def run_on_new_loans(command, saved_path, output_directory):
    """Return the CLI result of `predict` or `apply` on `saved_path`, a result of `command` ("rules" or "reduce")."""
    if command == "rules":
        return run_cli("predict", saved_path, NEW_LOANS, "-o", output_directory / "out.csv")
    return run_cli("apply", saved_path, NEW_LOANS, "--binned", "-o", output_directory / "out.csv")


def test_format_1_rules_predict_training_decisions():
    saved_path = ROOT / "tests/formats/rules-1.json"
    expected = [row[-1] for row in read_csv_rows(LOANS)[1:]]
    assert run_cli_json("predict", saved_path, LOANS)["predictions"] == expected
    assert rsr.predict(saved_path, LOANS).accuracy == 1
    assert len(run_cli_json("predict", saved_path, NEW_LOANS)["predictions"]) == 40


def test_format_1_reduct_bins_new_rows(tmp_path):
    assert run_on_new_loans("reduce", ROOT / "tests/formats/reduce-1.json", tmp_path).exit_code == 0
    header, *output_rows = read_csv_rows(tmp_path / "out.csv")
    assert header == ["income", "history", "employment", "collateral", "approved"]
    input_rows = csv.DictReader(NEW_LOANS.read_text().splitlines())
    for input_row, (interval, *labels) in zip(input_rows, output_rows, strict=True):
        lower, upper = map(float, interval.strip("(])").split(","))
        assert lower < float(input_row["income"]) <= upper
        assert labels == [input_row[name] for name in header[1:]]


@pytest.mark.parametrize("command", ["rules", "reduce"])
def test_newer_truncated_or_foreign_file_is_rejected(write, tmp_path, command):
    text = (ROOT / f"tests/formats/{command}-1.json").read_text()
    newer_text = text.replace('"schema_version": 1', '"schema_version": 3')
    for content, expected_message in (
        (newer_text, "Upgrade rsr"),
        (text[:200], "truncated"),
        ("[1]", "not a result"),
        (b"\xff\0", "not JSON"),
    ):
        result = run_on_new_loans(command, write(content, "saved.json"), tmp_path)
        assert result.exit_code == 3
        assert expected_message in result.stderr


@pytest.mark.parametrize("command", ["rules", "reduce"])
@given(st.data())
def test_corrupt_file_yields_complete_output_or_input_error(tmp_path_factory, command, data):
    saved_result = json.loads((ROOT / f"tests/formats/{command}-1.json").read_text())
    container = saved_result
    while True:
        key = data.draw(st.sampled_from(list(container) if isinstance(container, dict) else range(len(container))))
        has_children = isinstance(container[key], dict | list) and len(container[key]) > 0
        if not has_children or data.draw(st.integers(0, 4)) == 0:
            break
        container = container[key]
    container[key] = data.draw(st.sampled_from([None, -1, 1e300, "x", "date", [], [[]], {}, {"a": 1}, True]))
    directory = tmp_path_factory.getbasetemp()
    saved_path = directory / "corrupt.json"
    saved_path.write_text(json.dumps(saved_result))
    output_path = directory / "out.csv"
    output_path.unlink(missing_ok=True)

    result = run_on_new_loans(command, saved_path, directory)
    if result.exit_code == 0:
        assert len(read_csv_rows(output_path)) == 41  # The header and the 40 new loans.
    else:
        assert result.exit_code == 3
        assert saved_path.name in result.stderr or NEW_LOANS.name in result.stderr
        assert not output_path.exists()
