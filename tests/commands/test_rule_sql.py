"""The exported SQL expression, evaluated by SQLite, gives the same predictions as `predict`."""

import csv
import random
import sqlite3
from contextlib import closing

import pytest

import rsr

COLUMN_NAMES = ['it\'s "x"', "a */ b; DROP TABLE t; --", "select", "when", "d"]
SPECIAL_LABELS = ["O'Brien", "x'); DROP TABLE t; --", 'say "no"', "back\\slash"]
EQUIVALENT_LABELS = ["Plain", "plain", " Plain"]
MISSING_LABELS = ["", "?"]
LABELS = [*SPECIAL_LABELS, *EQUIVALENT_LABELS, *MISSING_LABELS]
DECISIONS = ["it's", "' OR 1=1 --", "*/"]


def generate_rows(seed, missing_tokens):
    """Return rows whose decision depends on label sets, ranges and missing cells in a way that varies with `seed`."""
    generator = random.Random(seed)
    class_by_label = {label: generator.randrange(3) for label in SPECIAL_LABELS}
    class_by_label |= dict.fromkeys(EQUIVALENT_LABELS, 1)
    class_by_label |= dict.fromkeys(MISSING_LABELS, seed % 3)
    rows = []
    for _ in range(400):
        is_amount_missing = generator.random() < 0.2
        amount = generator.choice(missing_tokens) if is_amount_missing else round(generator.uniform(-50, 150), 1)
        label = generator.choice(LABELS)
        count = generator.choice([0, 1, 2, 3, 10, 20, ""])
        date = generator.choice(["", *(f"2024-{month:02}-{generator.randint(1, 28):02}" for month in range(1, 13))])
        if is_amount_missing and seed % 2:
            class_index = 2
        elif count in (2, 3, 10):
            class_index = class_by_label[label]
        else:
            is_amount_low = not is_amount_missing and amount < 30
            is_first_quarter = "" < date < "2024-04"
            class_index = is_amount_low + is_first_quarter
        rows.append([amount, label, count, date, DECISIONS[class_index]])
    return rows


def evaluate_in_sqlite(expression, rows, column_types):
    """Return the value of the SQL `expression` for each of `rows`, stored in columns of `column_types`."""
    columns = ", ".join(f"[{name}] {sql_type}" for name, sql_type in zip(COLUMN_NAMES, column_types, strict=True))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({columns})")
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
        return [prediction for (prediction,) in database.execute(f"SELECT {expression} FROM t ORDER BY rowid")]


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMN_NAMES, *rows])
    return path


@pytest.mark.parametrize(
    ("seed", "options"),
    [(0, {}), (1, {}), (2, {"missing": "mode"}), (3, {"na": "-99"}), (4, {"bins": 5}), (5, {"missing": "drop"})],
)
def test_sql_matches_predict_with_missing_cells_and_special_characters(tmp_path, seed, options):
    missing_tokens = ["", "?", "NA"]
    if "na" in options:
        missing_tokens.append(-99)
    training_path = write_csv(tmp_path / "training.csv", generate_rows(seed, missing_tokens))
    rules = rsr.rules(training_path, output=tmp_path / "rules.sql", **options)
    expression = (tmp_path / "rules.sql").read_text()
    assert len(rules.attributes) == 4

    rows = generate_rows(seed + 100, missing_tokens)
    rows += [[30, "unseen", *row[2:]] for row in rows[:50]]
    expected = rsr.predict(rules, write_csv(tmp_path / "batch.csv", rows)).predictions
    column_types = ["REAL", "TEXT", "INTEGER", "DATE", "TEXT"]
    rows_with_nulls = [[None if cell in missing_tokens else cell for cell in row] for row in rows]
    text_rows = [list(map(str, row)) for row in rows]
    assert evaluate_in_sqlite(expression, rows_with_nulls, column_types) == expected
    assert evaluate_in_sqlite(expression, rows, column_types) == expected
    assert evaluate_in_sqlite(expression, text_rows, ["TEXT"] * 5) == expected


def test_rule_list_without_conditions_is_valid_sql(tmp_path):
    rsr.rules({"a": ["p", "q"], "d": ["it's", "it's"]}, output=tmp_path / "rules.sql")
    assert evaluate_in_sqlite((tmp_path / "rules.sql").read_text(), [[None] * 5], [""] * 5) == ["it's"]


def test_sql_matches_booleans_stored_as_integers(tmp_path):
    rsr.rules({"when": [True, False], "d": ["p", "q"]}, output=tmp_path / "rules.sql")
    rows = [[0, 0, 0, flag, 0] for flag in (True, False)]
    assert evaluate_in_sqlite((tmp_path / "rules.sql").read_text(), rows, ["INTEGER"] * 5) == ["p", "q"]


def test_note_names_columns_with_non_sql_number_format(write, tmp_path):
    path = write("price;d\n" + "".join(f"{number},5;{number < 20}\n" for number in range(40)))
    notes = rsr.rules(path, output=tmp_path / "rules.sql", keep_ids=True).notes
    assert "For the SQL, the database must hold price as plain numbers." in notes
