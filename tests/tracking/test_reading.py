"""A batch is parsed like the initial table, regardless of its other rows."""

import numpy as np
import pytest
from support import run_cli_json

import rsr


def get_metrics(result):
    return result.table.rows, result.core, result.dependency, result.chance_dependency


@pytest.mark.parametrize("batch_size", [1, 3, 40])
def test_result_is_independent_of_batch_size(batch_size, tmp_path, write):
    """Many cells are ambiguous in isolation: 12.000, 03/04/2024, NA, 0 and YES."""
    generator = np.random.default_rng(0)
    lines = []
    for index in range(120):
        income = int(generator.integers(10, 90))
        cents = ",50" if index % 5 == 0 else ""
        day = generator.integers(1, 29 if index < 60 else 13)
        month = generator.integers(1, 13)
        region = generator.choice(["NA", "EU", "AS"])
        code = generator.choice(["0", "1", "2", "unknown"])
        paid = generator.choice(["yes", "YES"]) if (income > 50) == (month > 6) else "no"
        lines.append(f"{income}.000{cents};{day:02}/{month:02}/2024;{region};{code};{paid}")
    options = {"na": ["unknown", "code=0"], "cuts": {"income": [30_000, 50_500], "since": ["2024-06-30"]}}

    def write_table(data_lines):
        return write("\n".join(["income;since;region;code;paid", *data_lines]) + "\n")

    tracker = rsr.Tracker.init(tmp_path / "state", write_table(lines[:80]), **options)
    for start in range(80, 120, batch_size):
        tracker.add_rows(write_table(lines[start : start + batch_size]))
    assert tracker.result.reduct == ["income", "since"]
    assert get_metrics(tracker.result) == get_metrics(rsr.reduce(write_table(lines), **options))
    assert tracker.remove_rows(write_table(lines)).table.rows == 0


def test_multiple_decisions_are_tracked_incrementally(tmp_path):
    cells = np.random.default_rng(0).integers(0, 3, (400, 4))
    cells[:200, 1] %= 2  # The later rows introduce new classes.
    table = dict(zip("abce", cells.T, strict=True)) | {"y1": cells[:, 0] % 2, "y2": cells[:, 1]}

    def slice_rows(start, end):
        return {name: column[start:end] for name, column in table.items()}

    tracker = rsr.Tracker.init(tmp_path / "state", slice_rows(0, 200), ["y2", "y1"])
    for start in range(200, 400, 50):
        tracker.add_rows(slice_rows(start, start + 50))
    result = tracker.remove_rows(slice_rows(0, 3))
    assert (result.reduct, result.table.decisions, result.full_pass) == (["a", "b"], ["y1", "y2"], False)
    assert get_metrics(result) == get_metrics(rsr.reduce(slice_rows(3, 400), ["y2", "y1"]))
    assert rsr.check(slice_rows(0, 100), result=result).ok
    with pytest.raises(rsr.InputError, match="decision column 'y1' cannot be removed"):
        tracker.remove_columns("y1")


def test_headerless_batch_matches_remaining_columns_by_position(tmp_path, write):
    tracker = rsr.Tracker.init(tmp_path / "state", write("1,5,1,0\n2,5,2,1\n1,6,2,1\n"), header=False)
    tracker.remove_columns("c2")
    assert tracker.add_rows(write("1,2,0\n")).dependency == 2 / 4


def test_added_columns_accept_cuts_and_missing_tokens(tmp_path, write):
    state_path = tmp_path / "state"
    run_cli_json("track", "init", state_path, write("a,d\nx,p\nx,q\nx,q\nx,r\n"))
    options = ["--cuts", "age=40", "--na", "age=-1"]
    result = run_cli_json("track", "update", state_path, "--add-columns", write("age\n20\n50\n60\n-1\n"), *options)
    assert (result["table"]["bins"], result["dependency"]) == ({"age": [40]}, 1)
    result = run_cli_json("track", "update", state_path, "--add-rows", write("a,age,d\nx,-1,r\nx,39,p\n"))
    assert result["dependency"] == 1


def test_tracked_key_can_contain_identifier_column(tmp_path):
    orders = {"order_id": list(range(1000, 1100)), "city": ["x", "y"] * 50}
    tracker = rsr.Tracker.init(tmp_path / "state", orders, no_decision=True)
    assert tracker.add_rows({"order_id": [5000], "city": ["x"]}).reduct == ["order_id"]
    assert tracker.add_rows({"order_id": [5000], "city": ["y"]}).reduct == ["order_id", "city"]
