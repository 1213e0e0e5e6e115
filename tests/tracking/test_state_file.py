"""Format upgrades, corruption, concurrency and crash recovery of state files."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import ROOT, SAMPLES, run_cli, run_cli_json

import rsr
from rsr.tracking import operations, store

LOANS_PATH = SAMPLES / "loans.csv"
NEW_LOANS_PATH = SAMPLES / "loans-new.csv"
FORMATS_DIRECTORY = ROOT / "tests/formats"

# Kills itself at the SQL statement whose index or text is argv[2].
# With a one-page cache, SQLite writes to the database file long before the commit.
INTERRUPTED_UPDATE_SCRIPT = """
import itertools, os, signal, sqlite3, sys, rsr
original_connect = sqlite3.connect
statement_indices = itertools.count()
def kill_at_statement(sql):
    if sys.argv[2] in (str(next(statement_indices)), sql):
        os.kill(os.getpid(), signal.SIGKILL)
def connect_with_trace(*arguments, **options):
    connection = original_connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 1")
    connection.set_trace_callback(kill_at_statement)
    return connection
sqlite3.connect = connect_with_trace
rsr.Tracker(sys.argv[1]).remove_columns("history")
"""


def run_interrupted_update(state_path, statement="COMMIT"):
    process = subprocess.run([sys.executable, "-c", INTERRUPTED_UPDATE_SCRIPT, state_path, statement])
    assert process.returncode == -signal.SIGKILL


@pytest.fixture
def state_path(tmp_path):
    return shutil.copy(FORMATS_DIRECTORY / "state-1.rsr", tmp_path / "state")


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_version_retains_all_rows(version, tmp_path):
    state_path = shutil.copy(FORMATS_DIRECTORY / f"state-{version}.rsr", tmp_path / "state")
    result = run_cli_json("track", "show", state_path)
    assert (result["table"]["rows"], result["reduct"]) == (640, ["income", "history", "employment", "collateral"])
    assert not run_cli_json("track", "update", state_path, "--remove-rows", NEW_LOANS_PATH)["full_pass"]
    assert run_cli_json("track", "update", state_path, "--remove-rows", LOANS_PATH)["table"]["rows"] == 0


def test_show_is_read_only_and_update_writes_format_2(state_path):
    original_content = state_path.read_bytes()
    original_result = run_cli_json("track", "show", state_path)
    assert state_path.read_bytes() == original_content
    rsr.Tracker(state_path).add_rows(NEW_LOANS_PATH)
    rsr.Tracker(state_path).remove_rows(NEW_LOANS_PATH)
    with closing(sqlite3.connect(state_path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)
    assert run_cli_json("track", "show", state_path) | {"timings": 0} == original_result | {"timings": 0}


@pytest.mark.parametrize("variant", ["any-fresh", "any-wrong"])
def test_format_1_result_is_corrected_under_missing_any(variant, tmp_path):
    """Both states began as x,p,yes / y,q,no / x,r,yes with the reduct a. "any-wrong" kept it after adding ?,s,no."""
    tracker = rsr.Tracker(shutil.copy(FORMATS_DIRECTORY / f"state-1-{variant}.rsr", tmp_path))
    if variant == "any-fresh":
        assert (tracker.show().reduct, tracker.result.minimum, tracker.result.notes) == (["a"], True, [])
        tracker.add_rows({"a": [None], "b": ["s"], "d": ["no"]})
    else:
        assert "earlier rsr" in tracker.show().notes[0]
    assert (tracker.result.reduct, tracker.result.core, tracker.result.dependency) == (["b"], ["b"], 1)
    assert tracker.add_columns({"shape": ["round", None, "square", "round"]}).reduct == ["b"]
    assert tracker.show().notes == []


@pytest.mark.parametrize(("last_cell", "is_minimum_expected"), [(1.5, True), (None, False)])
def test_upgrade_discards_lower_bound_if_binned_cell_is_missing(last_cell, is_minimum_expected, tmp_path, monkeypatch):
    """The decision is the XOR of two columns. Each has a copy, so the core is empty and proves no bound."""
    numbers, labels = [1.5, 1.5, 8.5, 8.5, 1.5], list("pqpqp")
    table = {"a": numbers, "a_copy": [*numbers[:-1], last_cell], "b": labels, "b_copy": labels, "d": list("nyynn")}
    tracker = rsr.Tracker.init(tmp_path / "state", table, missing="any", cuts={"a": [5], "a_copy": [5]})
    assert (tracker.result.minimum, tracker.result.lower_bound) == (True, 2)
    monkeypatch.setattr(operations, "FORMAT_VERSION", store.FORMAT_VERSION + 1)  # Forces the upgrade.
    assert bool(tracker.show().minimum) is is_minimum_expected


@pytest.mark.parametrize("version", [1, 2])
def test_infinite_mode_is_restored(version, tmp_path, write):
    state_path = tmp_path / "state"
    if version == 1:
        shutil.copy(FORMATS_DIRECTORY / "state-1-inf.rsr", state_path)
    else:
        run_cli_json("track", "init", state_path, write("ratio,class\ninf,y\ninf,y\n1,n\n2,n\n"), "--missing", "mode")
    assert run_cli_json("track", "show", state_path)["reduct"] == ["ratio"]
    assert rsr.Tracker(state_path).add_rows({"ratio": [None], "class": ["n"]}).dependency == 2 / 5


@pytest.mark.parametrize("file_name", ["file:state?mode=ro#x", "100% b\u00e4r", ":memory:"])
def test_file_name_is_not_interpreted_as_uri(file_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert rsr.Tracker.init(file_name, LOANS_PATH).add_rows(NEW_LOANS_PATH).table.rows == 640
    assert [path.name for path in tmp_path.iterdir()] == [file_name]


@pytest.mark.parametrize(("footer", "expected"), [("", False), ("\nSource: survey of 2024\n", True)])
def test_state_stores_has_footer(write, tmp_path, footer, expected):
    rows = "".join(f"{index % 3},{index % 5},{index % 3 == 0}\n" for index in range(30))
    rsr.Tracker.init(tmp_path / "state.rsr", write(f"a,b,d\n{rows}{footer}"))
    reading = rsr.Tracker(tmp_path / "state.rsr").show().reading
    assert reading["has_footer"] is expected
    assert "has_footer" not in reading["layout"]


def test_init_does_not_overwrite(state_path):
    original_content = state_path.read_bytes()
    assert run_cli("track", "init", state_path, LOANS_PATH).exit_code == 3
    assert state_path.read_bytes() == original_content


def test_corrupt_file_is_rejected(state_path, write):
    valid_content = state_path.read_bytes()
    for content in (b"", b"text", valid_content[:5000], valid_content.replace(b"collateral", b"collaterax")):
        result = run_cli("track", "update", write(content, "invalid"), "--add-rows", NEW_LOANS_PATH)
        assert result.exit_code == 3
        assert "the file is corrupt" in result.stderr


def test_newer_format_is_rejected(state_path):
    with closing(sqlite3.connect(state_path)) as connection:
        connection.execute("PRAGMA user_version = 3")
    assert "Upgrade rsr" in run_cli("track", "show", state_path).stderr


def test_concurrent_updates_are_serialized(state_path):
    command = [sys.executable, "-m", "rsr", "track", "update", state_path, "--add-rows", NEW_LOANS_PATH]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert run_cli_json("track", "show", state_path)["table"]["rows"] == 760


def test_update_fails_after_lock_timeout(state_path, monkeypatch):
    rsr.Tracker(state_path).add_rows(NEW_LOANS_PATH)  # A writable store must be in the current format.
    monkeypatch.setattr(store, "_LOCK_TIMEOUT_SECONDS", 0)
    with store.open_store(state_path, is_writable=True):
        assert "another update" in run_cli("track", "update", state_path, "--add-rows", NEW_LOANS_PATH).stderr


@pytest.mark.parametrize("statement", ["3", "8", "20", "40", "COMMIT"])
def test_interrupted_update_is_rolled_back(state_path, statement):
    run_interrupted_update(state_path, statement)
    assert "history" in run_cli_json("track", "show", state_path)["reduct"]
    assert run_cli_json("track", "update", state_path, "--remove-rows", LOANS_PATH)["table"]["rows"] == 40


def test_update_is_rolled_back_on_full_disk(state_path):
    def limit_file_size():
        file_size = state_path.stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))

    command = [sys.executable, "-m", "rsr", "track", "update", state_path, "--add-rows", LOANS_PATH]
    process = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert process.returncode == 3
    assert "Nothing was changed" in process.stderr
    assert run_cli_json("track", "show", state_path)["table"]["rows"] == 640


def test_init_rejects_journal_of_deleted_state(state_path):
    run_interrupted_update(state_path)
    state_path.unlink()
    result = run_cli("track", "init", state_path, NEW_LOANS_PATH)
    assert result.exit_code == 3
    assert "state-journal" in result.stderr
    assert not state_path.exists()
    Path(f"{state_path}-journal").unlink()
    assert run_cli_json("track", "init", state_path, NEW_LOANS_PATH)["table"]["rows"] == 40


@pytest.mark.parametrize("replacement", ["other state", "older backup"])
def test_journal_is_not_replayed_into_replaced_file(replacement, tmp_path):
    state_path = tmp_path / "state"
    replacement_path = tmp_path / "replacement"
    tracker = rsr.Tracker.init(state_path, LOANS_PATH)
    if replacement == "other state":
        # The update gives both files the same change counter.
        rsr.Tracker.init(replacement_path, NEW_LOANS_PATH).add_rows(NEW_LOANS_PATH)
    else:
        shutil.copy(state_path, replacement_path)
    tracker.add_rows(NEW_LOANS_PATH)
    run_interrupted_update(state_path)
    interrupted_content = state_path.read_bytes()
    shutil.copy(replacement_path, state_path)
    result = run_cli("track", "show", state_path)
    assert result.exit_code == 3
    assert "state-journal" in result.stderr
    assert state_path.read_bytes() == replacement_path.read_bytes()
    state_path.write_bytes(interrupted_content)
    assert tracker.show().table.rows == 640
    assert "history" in tracker.result.reduct
