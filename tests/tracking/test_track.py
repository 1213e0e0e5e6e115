"""The results, notes and errors of updates to a tracked table."""

import shutil

import numpy as np
import pytest
from support import EXAMPLES, ROOT, SAMPLES, run_cli, run_cli_json

import rsr
from rsr.tracking import repair

LOANS_PATH = SAMPLES / "loans.csv"
NEW_LOANS_PATH = SAMPLES / "loans-new.csv"


@pytest.fixture
def state_path(tmp_path):
    return shutil.copy(ROOT / "tests/formats/state-1.rsr", tmp_path / "state")


def test_row_updates_match_chen_and_wang_example(tmp_path):
    def build_row(a, b, c, d):
        return {"a": [a], "b": [b], "c": [c], "d": [d]}

    tracker = rsr.Tracker.init(tmp_path / "unchanged", EXAMPLES / "six.csv", method="information")
    assert tracker.result.reduct == ["a", "b"]
    assert tracker.add_rows(build_row(1, 2, 0, 0)).reduct == ["a", "b"]

    tracker = rsr.Tracker.init(tmp_path / "repaired", EXAMPLES / "six.csv", method="information")
    result = tracker.add_rows(build_row(1, 2, 1, 0))
    assert (result.reduct, result.came, result.caused_by, result.conflicts) == (["a", "b", "c"], ["c"], [1], [[2, 7]])
    result = tracker.remove_rows(build_row(1, 0, 1, 0))
    assert (result.reduct, result.went, result.caused_by) == (["a", "c"], ["b"], [1])


def test_column_updates_match_huang_example(write, tmp_path):
    rows = [line.split(",") for line in (EXAMPLES / "hybrid.csv").read_text().splitlines()]

    def write_columns(column_indices, file_name):
        return write("\n".join(",".join(row[index] for index in column_indices) for row in rows), file_name)

    initial_path = write_columns([0, 1, 2, 3, 6], "initial.csv")
    added_path = write_columns([4, 5], "added.csv")
    options = ["-m", "neighbourhood", "--radius", 0.3, "--no-scale", "--nominal", "a1,a2"]
    for file_name in ("add", "remove"):
        result = run_cli_json("track", "init", tmp_path / file_name, initial_path, *options)
        assert result["reduct"] == ["a1", "a2", "a4"]
    result = run_cli_json("track", "update", tmp_path / "add", "--add-columns", added_path, "--nominal", "a5")
    assert result["dependency"] == 1
    result = run_cli_json("track", "update", tmp_path / "remove", "--remove-columns", "a1")
    assert (result["reduct"], result["dependency"]) == (["a2", "a4"], 2 / 6)


def test_consistent_updates_of_large_table_need_no_full_pass(tmp_path):
    cells = np.random.default_rng(0).integers(0, 3, (22_000, 25))
    cells[:, -1] = cells[:, [1, 5, 9]].sum(axis=1) % 3
    tracker = rsr.Tracker.init(tmp_path / "state", cells[:20_000])
    result = tracker.add_rows(cells[20_000:])
    assert (result.full_pass, result.minimum) == (False, True)
    result = tracker.remove_rows(cells[:2000])
    assert (result.full_pass, result.minimum, result.reduct) == (False, False, ["c2", "c6", "c10"])


def test_new_labels_and_classes_widen_one_byte_codes(tmp_path):
    tracker = rsr.Tracker.init(tmp_path / "state", {"a": ["x", "y"], "b": [0, 0], "d": ["p", "q"]})
    batch = {
        "a": [f"label {index}" for index in range(300)],
        "b": [1] * 300,
        "d": [f"class {index}" for index in range(300)],
    }
    assert tracker.add_rows(batch).dependency == 1
    assert tracker.remove_rows(batch).table.rows == 2


def test_out_of_range_value_keeps_cuts_and_adds_note(state_path, write):
    expected_bins = run_cli_json("track", "show", state_path)["table"]["bins"]
    header = LOANS_PATH.read_text().partition("\n")[0]
    batch_path = write(f"{header}\nL0,9e9,30,clean,salaried,no,east,web,car,gold,yes\n")
    result = run_cli_json("track", "update", state_path, "--add-rows", batch_path)
    assert result["table"]["bins"] == expected_bins
    assert "income (1 row)" in result["notes"][0]


@pytest.mark.parametrize(
    ("option", "edit_text", "expected_message"),
    [
        ("--remove-rows", lambda text: text + text.splitlines()[1], "line 42: this row is not in"),
        ("--remove-rows", lambda text: text.replace("L0602", "L9999"), "line 3: this row is not in"),
        ("--add-rows", lambda text: text.replace("card", "cart"), "lacks card and also has cart"),
        ("--add-columns", lambda text: text, "has 40 rows, but the state has 640"),
    ],
)
def test_invalid_update_leaves_state_unchanged(state_path, write, option, edit_text, expected_message):
    original_content = state_path.read_bytes()
    result = run_cli("track", "update", state_path, option, write(edit_text(NEW_LOANS_PATH.read_text())))
    assert result.exit_code == 3
    assert expected_message in result.stderr
    assert state_path.read_bytes() == original_content


def test_update_reports_previous_dependency_and_core(tmp_path, write):
    state_path = tmp_path / "state"
    assert "before" not in run_cli_json("track", "init", state_path, write("a,b,d\nx,p,yes\ny,p,no\ny,q,yes\n"))
    conflicting_path = write("a,b,d\ny,p,yes\n", "new.csv")
    output = run_cli("track", "update", state_path, "--add-rows", conflicting_path).stdout
    line_tokens = [line.split() for line in output.splitlines()]
    assert ["Dependency", "1.0000", "0.5000"] in line_tokens
    assert ["Core", "a,", "b", "a,", "b"] in line_tokens
    result = run_cli_json("track", "update", state_path, "--remove-rows", conflicting_path)
    assert result["before"] == {"rows": 4, "dependency": 0.5, "core": ["a", "b"], "reduct": ["a", "b"]}


def test_repeated_batch_is_detected_in_any_row_order(tmp_path, write):
    tracker = rsr.Tracker.init(tmp_path / "state", LOANS_PATH)
    header, *lines = NEW_LOANS_PATH.read_text().splitlines()
    assert not tracker.add_rows(NEW_LOANS_PATH).repeated
    result = tracker.add_rows(write("\n".join([header, *reversed(lines)])))
    assert (result.repeated, result.table.rows) == (True, 680)
    assert "added before" in result.notes[-1]
    assert not tracker.add_rows(write("\n".join([header, *lines[1:]]))).repeated
    assert not tracker.remove_rows(NEW_LOANS_PATH).repeated
    assert not tracker.add_rows(NEW_LOANS_PATH).repeated
    assert tracker.add_rows(LOANS_PATH).repeated


@pytest.mark.parametrize("options", [{}, {"method": "neighbourhood"}])
@pytest.mark.parametrize(
    "prune_incorrectly", [lambda _, attributes: tuple(attributes), lambda *_: ()], ids=["prune none", "prune all"]
)
def test_incorrect_repair_fails_verification(options, prune_incorrectly, tmp_path, monkeypatch):
    """The initial rows require a or b. The added row requires c or e, which makes a and b redundant."""
    table = {"a": [0, 1], "b": [0, 1], "c": [0, 1], "e": [0, 1], "d": ["p", "q"]}
    tracker = rsr.Tracker.init(tmp_path / "state", table, **options)
    assert tracker.result.reduct in (["a"], ["b"])
    monkeypatch.setattr(repair, "prune_attributes", prune_incorrectly)
    result = tracker.add_rows({"a": [0], "b": [0], "c": [1], "e": [1], "d": ["q"]})
    assert (result.is_reduct, result.minimum, tracker.show().is_reduct) == (False, False, False)


@pytest.mark.parametrize("method", ["minimum", "neighbourhood"])
def test_headline_warns_of_chance_dependency(method, tmp_path):
    cells = np.random.default_rng(0).integers(0, 3, (300, 20))
    tracker = rsr.Tracker.init(tmp_path / "state", cells[:299], method=method)
    assert tracker.result.chance_dependency == rsr.reduce(cells[:299], method=method).chance_dependency
    assert tracker.add_rows(cells[299:]).is_mostly_chance
    assert run_cli("track", "show", tracker.state).stdout.startswith("These columns are no evidence")
