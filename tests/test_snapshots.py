"""Snapshots of every command's output on the sample tables.

`snapshots/data/` holds JSON documents and written tables, without messages: a refactoring must not change it.
`snapshots/text/` holds terminal output and messages, and `snapshots/help/` each `--help`: rewording changes those.

`RSR_UPDATE_SNAPSHOTS=1 pytest tests/test_snapshots.py` rewrites the files.
"""

import json
import math
import os
import re
import shutil
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import click
import pytest
from support import EXAMPLES, ROOT, SAMPLES, run_cli

from rsr.cli import cli
from rsr.roughsets.methods import METHODS

SNAPSHOT_DIRECTORY = ROOT / "tests/snapshots"
SHOULD_UPDATE = os.environ.get("RSR_UPDATE_SNAPSHOTS") == "1"
MESSAGE_KEYS = {"notes", "stopped", "no_proof", "error", "reason"}
MAX_LINE_LENGTH = 160
FLOAT_DECIMALS = 6
FLOAT_TOLERANCE = 1e-5
# These values are large and nearly identical across cases, so only cases with `is_complete` include them.
LARGE_VALUE_KEYS = ("gate_baseline", "reading", "encodings")


class SnapshotCase(NamedTuple):
    command: str
    exit_status: int = 0
    is_complete: bool = False


CASES = {
    "reduce": SnapshotCase("reduce loans.csv", is_complete=True),
    "reduce-explain": SnapshotCase("reduce cultures.csv --explain"),
    "reduce-cost": SnapshotCase("reduce cultures.csv --cost test-prices.csv --require lactose"),
    "reduce-keys": SnapshotCase("reduce faults.arff --no-decision"),
    "reduce-weight": SnapshotCase("reduce uncertain.csv --weight weight --ignore mu"),
    "reduce-epsilon": SnapshotCase("reduce loans.csv --epsilon 0.4"),
    "reduce-mdl": SnapshotCase("reduce loans.csv --binning mdl"),
    "reduce-missing-any": SnapshotCase("reduce hybrid.csv --missing any"),
    "reduce-output": SnapshotCase("reduce faults.arff -o output.csv"),
    "reduce-uncertain": SnapshotCase("reduce uncertain.csv -m uncertain --weight weight --certainty mu --explain"),
    "reduce-neighbourhood": SnapshotCase("reduce hybrid.csv -m neighbourhood --radius 0.2"),
    **{
        f"reduce-{method}": SnapshotCase(f"reduce car.csv -m {method} --explain")
        for method in METHODS
        if method not in ("minimum", "uncertain", "neighbourhood")
    },
    "select": SnapshotCase("select churn-new.csv", is_complete=True),
    "select-regression": SnapshotCase("select churn-new.csv -d months -k 2 --require region"),
    "select-weight-group": SnapshotCase("select churn-new.csv --weight devices --group age"),
    "core": SnapshotCase("core loans.csv"),
    "core-neighbourhood": SnapshotCase("core hybrid.csv --radius 0.2"),
    "compare": SnapshotCase("compare car.csv --methods minimum,backward,entropy"),
    "compare-cv": SnapshotCase("compare loans.csv --methods minimum,select --cv 2"),
    "compare-tables": SnapshotCase("compare car.csv faults.arff --methods minimum,daar --no-decision"),
    "reducts": SnapshotCase("reducts faults.arff"),
    "reducts-count": SnapshotCase("reducts cultures.csv --count --max-size 6"),
    "reducts-cost": SnapshotCase("reducts cultures.csv --cost test-prices.csv --limit 3"),
    "reducts-row": SnapshotCase("reducts car.csv --row 7"),
    "reducts-keys": SnapshotCase("reducts faults.arff --no-decision"),
    "describe": SnapshotCase("describe loans.csv --attributes income,history"),
    "describe-matrix": SnapshotCase("describe inconsistent.csv --rows --matrix"),
    "rules": SnapshotCase("rules churn-new.csv", is_complete=True),
    "rules-sql": SnapshotCase("rules loans.csv --max-rules 4 -o output.sql"),
    "rules-reduct": SnapshotCase("rules faults.arff --algorithm reduct -o output.csv"),
    "rules-lem2": SnapshotCase("rules faults.arff --algorithm lem2"),
    "rules-uncertain": SnapshotCase("rules uncertain.csv --algorithm uncertain --weight weight --certainty mu"),
    "predict": SnapshotCase("predict rules.json loans-new.csv -o output.csv"),
    "predict-lem2": SnapshotCase("predict lem2.json loans-new.csv"),
    "apply": SnapshotCase("apply reduce.json loans-new.csv -o output.csv"),
    "apply-binned": SnapshotCase("apply reduce.json loans-new.csv --binned -o output.csv"),
    "check-reduct": SnapshotCase("check loans.csv --reduct income,history,employment,collateral --minimal"),
    "check-reduct-failed": SnapshotCase("check loans.csv --reduct income,history", exit_status=1),
    "check-result-reduce": SnapshotCase("check loans-new.csv --result reduce.json"),
    "check-result-select": SnapshotCase("check loans-new.csv --result select.json"),
    "check-result-rules": SnapshotCase("check loans-new.csv --result rules.json"),
    "check-result-failed": SnapshotCase("check loans-inverted.csv --result reduce.json", exit_status=1),
    "track-init": SnapshotCase("track init new.rsr faults.arff", is_complete=True),
    "track-show": SnapshotCase("track show loans.rsr"),
    "track-add-rows": SnapshotCase("track update loans.rsr --add-rows loans-new.csv"),
    "track-remove-rows": SnapshotCase("track update loans.rsr --remove-rows loans-head.csv"),
    "track-add-columns": SnapshotCase("track update faults.rsr --add-columns vibration.csv"),
    "track-remove-columns": SnapshotCase("track update loans.rsr --remove-columns history"),
}
SAVED_RESULTS = {
    "reduce.json": "reduce loans.csv",
    "select.json": "select loans.csv",
    "rules.json": "rules loans.csv",
    "lem2.json": "rules loans.csv --algorithm lem2",
}


def list_command_paths(command, path=()):
    """Return the arguments that name `command` and each of its subcommands."""
    subcommands = command.commands if isinstance(command, click.Group) else {}
    return [
        path,
        *(nested for name, child in subcommands.items() for nested in list_command_paths(child, (*path, name))),
    ]


HELP_ARGUMENTS = {"-".join(("rsr", *path)): (*path, "--help") for path in list_command_paths(cli)}


def run_command(command, exit_status=0):
    """Run `command` with a constant `perf_counter`, so that every duration in its output is 0."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(time, "perf_counter", lambda: 0.0)
        result = run_cli(*command.split())
    assert result.exit_code == exit_status, result.output
    return result


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """Return a directory with all inputs. Commands use relative paths, so their output is machine-independent."""
    directory = tmp_path_factory.mktemp("inputs")
    for path in (*SAMPLES.glob("*.csv"), *SAMPLES.glob("*.arff"), *EXAMPLES.glob("*.csv")):
        shutil.copy(path, directory)
    with chdir(directory):
        loan_lines = Path("loans.csv").read_text().splitlines(keepends=True)
        Path("loans-head.csv").write_text("".join(loan_lines[:21]))
        batch_text = Path("loans-new.csv").read_text()
        inverted_text = re.sub(r"(?m)(yes|no)$", lambda match: "no" if match[0] == "yes" else "yes", batch_text)
        Path("loans-inverted.csv").write_text(inverted_text)
        Path("vibration.csv").write_text("\n".join(["vibration", *"00000011100000"]))
        for file_name, command in SAVED_RESULTS.items():
            Path(file_name).write_text(run_command(f"{command} --json").stdout)
        run_command("track init loans.rsr loans.csv")
        run_command("track init faults.rsr faults.arff")
    return directory


def normalize_document(value, messages, path=""):
    """Return `value` with floats rounded. Messages are masked, and appended to `messages`."""
    key = path.rpartition(".")[2]
    if isinstance(value, dict):
        return {name: normalize_document(item, messages, f"{path}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [normalize_document(item, messages, path) for item in value]
    if isinstance(value, str) and key in MESSAGE_KEYS:
        messages.append(f"{path[1:]}: {value}\n")
        return "<message>"
    if isinstance(value, float):
        return round(value, FLOAT_DECIMALS)
    return value


def align_floats(actual, expected):
    """Return `actual` with each float replaced by the one in `expected`, if they differ only by rounding error."""
    match actual, expected:
        case float(), float() if math.isclose(actual, expected, abs_tol=FLOAT_TOLERANCE):
            return expected
        case dict(), dict():
            return {key: align_floats(item, expected.get(key)) for key, item in actual.items()}
        case list(), list() if len(actual) == len(expected):
            return list(map(align_floats, actual, expected, strict=True))
    return actual


def format_json(value, indent=""):
    """Return `value` as JSON, with a line for each item of a container that is longer than MAX_LINE_LENGTH."""
    text = json.dumps(value)
    is_nested_list = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    if len(text) <= MAX_LINE_LENGTH or not (isinstance(value, dict) or is_nested_list):
        return text
    item_indent = indent + " "
    if is_nested_list:
        return "[\n" + ",\n".join(item_indent + format_json(item, item_indent) for item in value) + f"\n{indent}]"
    lines = [f"{item_indent}{json.dumps(key)}: {format_json(item, item_indent)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def assert_snapshot(relative_path, actual):
    path = SNAPSHOT_DIRECTORY / relative_path
    if SHOULD_UPDATE:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(actual, encoding="utf-8", newline="\n")
    assert actual == path.read_text(encoding="utf-8"), f"{relative_path} differs; RSR_UPDATE_SNAPSHOTS=1 rewrites it"


class SnapshotOutput(NamedTuple):
    document: dict
    text: str
    output_table: str | None


@pytest.fixture(scope="module", params=CASES)
def case_name(request):
    return request.param


@pytest.fixture(scope="module")
def case_output(case_name, input_directory, tmp_path_factory):
    """Run the case with and without `--json`, each in its own copy of the inputs, because `track` modifies them."""
    case = CASES[case_name]
    directory = tmp_path_factory.mktemp(case_name)
    with chdir(shutil.copytree(input_directory, directory / "json")):
        document = json.loads(run_command(f"{case.command} --json", case.exit_status).stdout)
    with chdir(shutil.copytree(input_directory, directory / "text")):
        result = run_command(case.command, case.exit_status)
        output_files = {path.suffix: path.read_text(encoding="utf-8") for path in Path().glob("output.*")}

    messages = []
    document = normalize_document(document, messages)
    if not case.is_complete:
        document |= {key: "<omitted>" for key in LARGE_VALUE_KEYS if key in document}
    sections = {
        "stdout": result.stdout,
        "stderr": result.stderr,
        "other messages in JSON": "".join(
            line for line in messages if line.replace("notes:", "Note:", 1) not in result.stderr
        ),
        "output.sql": output_files.get(".sql"),  # Its comments are messages.
    }
    text = "".join(f"--- {title}\n{content}" for title, content in sections.items() if content)
    return SnapshotOutput(document, f"$ rsr {case.command}\n{text}", output_files.get(".csv"))


def test_data_matches_snapshot(case_name, case_output):
    path = SNAPSHOT_DIRECTORY / f"data/{case_name}.json"
    expected = json.loads(path.read_text(encoding="utf-8")) if path.exists() else None
    assert_snapshot(f"data/{case_name}.json", format_json(align_floats(case_output.document, expected)) + "\n")
    if "output.csv" in CASES[case_name].command:
        assert_snapshot(f"data/{case_name}.csv", case_output.output_table)


def test_text_matches_snapshot(case_name, case_output):
    assert_snapshot(f"text/{case_name}.txt", case_output.text)


@pytest.mark.parametrize("name", HELP_ARGUMENTS)
def test_help_matches_snapshot(name):
    assert_snapshot(f"help/{name}.txt", run_cli(*HELP_ARGUMENTS[name]).stdout)


def test_every_command_has_a_case():
    paths = [" ".join(path) + " " for path in list_command_paths(cli) if path]
    assert [path for path in paths if not any(case.command.startswith(path) for case in CASES.values())] == []


def test_no_snapshot_is_obsolete():
    names = {"data": CASES, "text": CASES, "help": HELP_ARGUMENTS}
    assert [path for path in SNAPSHOT_DIRECTORY.glob("*/*") if path.stem not in names[path.parent.name]] == []
