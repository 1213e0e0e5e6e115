"""Values of a batch under a saved result: other spellings, unseen values, and the columns that `predict` adds."""

import csv
import io
import json

import pandas as pd
import pytest
from support import ROOT, SAMPLES, run_cli, run_cli_json

import rsr
from rsr.pipeline.unseen_values import MIN_CONCLUSIVE_ROWS
from rsr.preprocessing.values.seen_values import MAX_SEEN_VALUES

ALGORITHMS = ["compact", "reduct"]
AMOUNTS = {"100": "small", "200": "small", "500": "small", "1000": "big", "2000": "big"}
CODES = {"01": "a", "02": "b", "10": "b", "11": "b"}
COLORS = {"red": "a", "green": "b", "blue": "b"}

# Per case: the class of each training cell, and the equivalent training cell of each batch cell.
SPELLINGS = {
    "currency": (AMOUNTS, {"$2000": "2000", "$100": "100", "2,000.00 €": "2000", "CHF 1'000": "1000"}),
    "unit": (AMOUNTS, {"2000 kg": "2000", "100 kg": "100"}),
    "accounting": ({"-5": "a", "0": "b", "5": "b"}, {"(5)": "-5", "5-": "-5", "$5": "5"}),
    "bits for booleans": ({"True": "a", "False": "b"}, {"1": "True", "0": "False", "1.0": "True", "t": "True"}),
    "booleans for bits": ({"1": "a", "0": "b"}, {"True": "1", "FALSE": "0"}),
    "booleans for answers": ({"Yes": "a", "No": "b"}, {"true": "Yes", "F": "No"}),
    "letters for answers": ({"Y": "a", "N": "b"}, {"yes": "Y", "false": "N"}),
    "answers for letters": ({"yes": "a", "no": "b"}, {"Y": "yes", "n": "no"}),
    "zero padding": (CODES, {"1": "01", "2": "02", "1.0": "01", "010": "10"}),
    "currency labels": (
        {"$5.50": "a", "$20.00": "b", "$1,000": "c"},
        {"5.5": "$5.50", "$20": "$20.00", "1000": "$1,000"},
    ),
    "comma labels": ({"1,5 kg": "a", "2 kg": "b"}, {"1.5": "1,5 kg", "2.0 kg": "2 kg"}),
}


def format_csv(rows):
    stream = io.StringIO()
    csv.writer(stream).writerows(rows)
    return stream.getvalue()


@pytest.fixture
def write_training(write):
    return lambda classes: write(format_csv([("x", "y"), *list(classes.items()) * 20]), "training.csv")


@pytest.fixture
def write_batch(write):
    return lambda cells: write(format_csv([("x",), *zip(cells, strict=True)]), "batch.csv")


@pytest.fixture
def train_rules(write, write_training):
    def save_rules(classes, **options):
        return write(rsr.rules(write_training(classes), **options).to_json(), "rules.json")

    return save_rules


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("case", SPELLINGS)
def test_predict_reads_other_spellings(train_rules, write_batch, case, algorithm):
    classes, equivalents = SPELLINGS[case]
    cells = [*equivalents, *classes]
    result = rsr.predict(train_rules(classes, algorithm=algorithm), write_batch(cells))
    assert result.predictions == [classes[equivalents.get(cell, cell)] for cell in cells]
    assert (result.unseen, result.unmatched) == ({"x": 0}, [])
    assert any("spelled differently" in note for note in result.notes)


@pytest.mark.parametrize("case", SPELLINGS)
def test_check_apply_and_track_read_other_spellings(write, write_training, tmp_path, case):
    classes, equivalents = SPELLINGS[case]
    training = write_training(classes)
    rows = [(cell, classes[equivalent]) for cell, equivalent in equivalents.items()]
    saved = json.loads(rsr.reduce(training).to_json())

    # Each cell contradicts its training spelling, which is a conflict only if both are one value.
    for cell, equivalent in equivalents.items():
        conflicting = write(
            format_csv([("x", "y"), (cell, "other"), (equivalent, classes[equivalent])]), "conflict.csv"
        )
        assert rsr.check(conflicting, result=saved).dependency == 0

    batch = write(format_csv([("x", "y"), *rows]), "batch.csv")
    assert rsr.apply(saved, batch, tmp_path / "out.csv").unseen == {"x": 0}
    assert pd.read_csv(tmp_path / "out.csv", dtype=str)["x"].tolist() == list(equivalents)

    tracker = rsr.Tracker.init(tmp_path / "state", training)
    assert tracker.remove_rows(batch).table.rows == 20 * len(classes) - len(rows)


@pytest.mark.parametrize(
    ("classes", "cell"),
    [(AMOUNTS, "100 k"), (AMOUNTS, "100 Mio"), (CODES, "1 kg"), ({"1 day": "a", "2 weeks": "b"}, "2")],
)
def test_significant_suffix_makes_value_unseen(train_rules, write_batch, classes, cell):
    assert rsr.predict(train_rules(classes), write_batch([cell])).unseen == {"x": 1}


@pytest.mark.parametrize("other_label", ["7 Elm", "unknown"])
def test_saved_number_formats_omit_label_text(write_training, other_label):
    assert "Baker" not in rsr.reduce(write_training({"12 Baker": "a", other_label: "b"})).to_json()


def test_track_rejects_ambiguous_number_after_delimiter_change(write, tmp_path):
    rows = "".join(f"{index * index * 25},5;{'ab'[index // 30]}\n" for index in range(60))
    tracker = rsr.Tracker.init(tmp_path / "state", write("x;y\n" + rows))
    with pytest.raises(rsr.InputError, match="--decimal"):
        tracker.add_rows(write("x,y\n12.125,b\n", "batch.csv"))


def test_typed_booleans_match_bits_and_case_sensitive_labels(train_rules):
    for classes in ({"1": "a", "0": "b"}, {"TRUE": "a", "FALSE": "b"}):
        assert rsr.predict(train_rules(classes, case_sensitive=True), {"x": [True, False]}).predictions == ["a", "b"]


def test_decision_in_another_spelling_is_scored(train_rules):
    rules = train_rules({"red": "True", "green": "False"})
    assert rsr.predict(rules, {"x": ["red", "green"], "y": [1, 0]}).accuracy == 1


def test_currency_among_continuous_numbers(train_rules, write_batch):
    rules = train_rules({str(number * 7): "big" if number >= 30 else "small" for number in range(60)}, keep_ids=True)
    result = rsr.predict(rules, write_batch(["$400.50", "$3"]))
    assert (result.predictions, result.unseen) == (["big", "small"], {"x": 0})


def test_zero_padding_is_restored_without_fingerprints(train_rules, write_batch):
    classes = {f"{number:05}": "ab"[number % 2] for number in range(MAX_SEEN_VALUES + 1)}
    result = rsr.predict(train_rules(classes, algorithm="reduct"), write_batch(["7", "12"]))
    assert (result.predictions, result.unmatched, result.unseen) == (["b", "a"], [], {"x": None})


@pytest.mark.parametrize(
    ("classes", "cell", "options"),
    [
        ({"007": "a", "7": "b", "008": "a"}, "8", {}),  # the padding is significant
        ({"3.1": "a", "3.2": "b"}, "3.10", {"nominal": "x"}),
        ({"yes": "a", "no": "b", "maybe": "b"}, "true", {}),
        ({"yes": "a", "no": "b"}, "1", {}),
        ({"1": "a", "0": "b"}, "yes", {}),
        ({"Yes": "a", "No": "b"}, "YES", {"case_sensitive": True}),
        ({"1": "a", "2": "b", "3": "b"}, "True", {}),
        ({"1": "a", "2": "b", "3": "b"}, "3-", {}),
        ({"11": "a", "12": "b"}, "12A", {}),
        ({"5%": "a", "10%": "b"}, "5", {}),
        ({"5 kg": "a", "10 kg": "b"}, "5 lb", {}),
        (AMOUNTS, "900 g", {}),
        (AMOUNTS, "300", {}),
    ],
)
def test_different_value_is_unseen(train_rules, write_batch, classes, cell, options):
    result = rsr.predict(train_rules(classes, **options), write_batch([cell, *classes]))
    assert (result.unseen, result.predictions[1:]) == ({"x": 1}, list(classes.values()))


@pytest.mark.parametrize("command", ["predict", "apply"])
def test_unseen_values_are_reported(train_rules, write_batch, tmp_path, command):
    batch = write_batch(["red", "pink", "?", "teal", "teal", "green"])
    arguments = command, train_rules(COLORS), batch, "-o", tmp_path / "out.csv"
    assert run_cli_json(*arguments)["unseen"] == {"x": 3}
    result = run_cli(*arguments)
    assert "x (3 rows)" in result.stdout
    assert "x in 3 rows ('teal', 'pink')" in result.stderr


@pytest.mark.parametrize("missing", ["value", "mode"])
@pytest.mark.parametrize("command", ["predict", "apply"])
def test_column_with_only_unseen_values_is_an_error(train_rules, write_batch, tmp_path, command, missing):
    rules = train_rules(COLORS, missing=missing)
    output = tmp_path / "out.csv"
    cells = ["?", *["rot"] * MIN_CONCLUSIVE_ROWS]
    result = run_cli(command, rules, write_batch(cells), "-o", output)
    assert (result.exit_code, output.exists()) == (3, False)
    assert "'rot'" in result.stderr
    assert "--may-change" in result.stderr
    assert run_cli(command, rules, write_batch(cells), "-o", output, "--may-change", "x").exit_code == 0
    assert run_cli(command, rules, write_batch(cells[:-1]), "-o", output).exit_code == 0
    assert run_cli(command, rules, write_batch([*cells, "red"]), "-o", output).exit_code == 0


def test_unseen_dates_are_counted_without_error(train_rules, write_batch):
    rules = train_rules({"2024-01-01": "a", "2024-02-01": "b"})
    result = rsr.predict(rules, write_batch(["2024-03-01"] * 20))
    assert (result.unseen, set(result.predictions)) == ({"x": 20}, {"b"})


def test_new_number_in_binned_column_is_not_unseen(train_rules, write_batch):
    result = rsr.predict(train_rules(AMOUNTS, cuts={"x": [700]}, algorithm="reduct"), write_batch(["1500"] * 20))
    assert (result.unseen, set(result.predictions)) == ({"x": 0}, {"big"})


def test_result_keeps_only_fingerprints_of_used_columns():
    table = {"used": ["alpha", "beta"] * 20, "unused": ["gamma"] * 20 + ["delta"] * 20, "y": ["p", "q"] * 20}
    for result in (rsr.reduce(table), rsr.select(table)):
        seen_values = result.reading["seen_values"]
        assert (list(seen_values), len(seen_values["used"]["fingerprints"])) == (["used", "y"], 2)
        assert "alpha" not in result.to_json()


@pytest.mark.parametrize("is_key", [False, True])
def test_unique_values_are_neither_saved_nor_an_error(tmp_path, is_key):
    names = [f"person {index}" for index in range(40)]
    if is_key:
        saved = rsr.reduce({"name": names[:20] * 2, "visit": [1] * 20 + [2] * 20}, no_decision=True)
    else:
        saved = rsr.reduce({"name": names[:20], "y": [0, 1] * 10}, keep_ids=True)
    assert saved.reading["seen_values"]["name"]["fingerprints"] is None
    result = rsr.apply(saved, {"name": names[20:], "visit": [3] * 20}, tmp_path / "out.csv")
    assert (result.unseen["name"], result.notes) == (None, [])


def test_result_without_seen_values_adds_note(train_rules, write_batch):
    rules = json.loads(train_rules(COLORS).read_text())
    del rules["reading"]["seen_values"]
    result = rsr.predict(rules, write_batch(["red", *["rot"] * 20]))
    assert (result.predictions[0], result.unseen) == ("a", {"x": None})
    assert "does not record the training values of x" in result.notes[0]
    assert rsr.predict(ROOT / "tests/formats/rules-1.json", SAMPLES / "loans.csv").unseen["history"] is None


def test_added_columns_keep_their_names(train_rules, write):
    result = run_cli("predict", train_rules(COLORS), write("x,predicted,rule\nred,b,7\n", "batch.csv"), "-o", "-")
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert (row["predicted"], row["input_predicted"], row["input_rule"]) == ("a", "b", "7")
    assert "predicted to input_predicted" in result.stderr


def test_predicted_formula_is_escaped_in_delimited_output(train_rules, write_batch, tmp_path):
    classes = {"=1+1": "=2+2", "@x": "-1", "plain": "+"}
    rules = train_rules(classes)
    rows = list(csv.DictReader(io.StringIO(run_cli("predict", rules, write_batch(classes), "-o", "-").stdout)))
    assert [(row["x"], row["predicted"]) for row in rows] == [("=1+1", "'=2+2"), ("@x", "-1"), ("plain", "+")]
    rsr.predict(rules, write_batch(classes), output=tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["predicted"].tolist() == list(classes.values())


COUNTS = {"x": ["a", "a", "b", "b"], "y": ["yes", "no", "yes", "no"], "n": [900, 10, 30, 800]}


@pytest.mark.parametrize("scale", [1, 0.25])
def test_scores_use_the_weights_of_the_rules(scale):
    rules = rsr.rules(COUNTS, "y", weight="n")
    result = rsr.predict(rules, {**COUNTS, "n": [count * scale for count in COUNTS["n"]]})
    assert (result.weighted, result.accuracy, result.majority_accuracy) == (True, 1700 / 1740, 930 / 1740)
    assert (result.recall["yes"], result.precision["yes"]) == (900 / 930, 900 / 910)
    assert result.confusion["yes"] == {"yes": 900 * scale, "no": 30 * scale}


@pytest.mark.parametrize("weights", [{}, {"n": [900, None, 30, 800]}, {"n": [900, -1, 30, 800]}])
def test_scores_count_rows_without_valid_weights(weights):
    result = rsr.predict(rsr.rules(COUNTS, "y", weight="n"), {"x": COUNTS["x"], "y": COUNTS["y"], **weights})
    assert (result.weighted, result.accuracy) == (False, 0.5)
    assert "every row counts once" in result.notes[-1]


@pytest.mark.parametrize("option", [{"decision": "x"}, {"nominal": "x"}, {"bins": 3}])
def test_option_that_the_result_fixes_is_rejected(train_rules, tmp_path, option):
    rules = train_rules(COLORS)
    with pytest.raises(rsr.UsageError, match=min(option)):
        rsr.predict(rules, {"x": ["red"]}, **option)
    with pytest.raises(rsr.UsageError, match=min(option)):
        rsr.apply(rules, {"x": ["red"]}, tmp_path / "out.csv", **option)
