"""Help, output streams, exit statuses, signals and imports of the command line."""

import os
import signal
import subprocess
import sys
import time

import click
import numpy as np
import pytest
from support import EXAMPLES, SAMPLES, run_cli, run_cli_json

import rsr
from rsr.base import documentation
from rsr.cli import cli

LOANS = SAMPLES / "loans.csv"
PROGRAM = [sys.executable, "-m", "rsr"]


def iterate_command_paths(group=cli, path=()):
    yield path
    for name, command in group.commands.items() if isinstance(group, click.Group) else ():
        yield from iterate_command_paths(command, (*path, name))


def generate_random_csv(row_count, column_count):
    cells = np.random.default_rng(0).integers(0, 2, (row_count, column_count)).astype(str)
    header = ",".join(f"column_{index}" for index in range(column_count))
    return "\n".join([header, *map(",".join, cells)])


@pytest.mark.parametrize("path", list(iterate_command_paths()), ids=" ".join)
def test_every_help_has_an_example(path):
    assert f"  rsr {' '.join(path)}" in run_cli(*path, "--help").stdout.partition("Example")[2]


def test_reduce_json_equals_library_result():
    actual = run_cli_json("reduce", LOANS)
    expected = rsr.reduce(LOANS).to_dict()
    assert {"load", "core", "reduce", "total"} <= actual["timings"].keys()
    assert actual | {"timings": None} == expected | {"timings": None}
    assert actual["reduct"] == ["income", "history", "employment", "collateral"]
    assert actual.items() >= {"schema_version": 2, "command": "reduce", "method": "minimum", "minimum": True}.items()


def test_normal_run_parses_no_source(monkeypatch):
    monkeypatch.setattr(documentation, "_parse_entries", pytest.fail)
    assert run_cli("reduce", LOANS, "--epsilon", 0.1).exit_code == 0


def test_shell_completion_imports_no_numpy():
    completion = {"_RSR_COMPLETE": "zsh_complete", "COMP_WORDS": "rsr reduce --eps", "COMP_CWORD": "2"}
    command = [sys.executable, "-X", "importtime", "-m", "rsr"]
    process = subprocess.run(command, env=os.environ | completion, capture_output=True, text=True)
    assert "--epsilon\nThe fraction of" in process.stdout
    assert "numpy" not in process.stderr


def test_notes_go_to_stderr_unless_quiet():
    result = run_cli("reduce", LOANS)
    assert "identifiers: id" in result.stderr
    assert "identifiers" not in result.stdout
    assert run_cli("reduce", LOANS, "--quiet").stderr == ""


def test_column_selectors_accept_names_positions_and_commas(write):
    table = write('"x,y",x,y,1,d\n0,0,0,0,p\n1,1,1,1,q\n')

    def get_candidates(*options):
        return run_cli_json("core", table, *options)["table"]["attributes"]

    assert get_candidates("--only", "x,y") == ["x,y"]
    assert get_candidates("--only", "y,2") == get_candidates("--only", "x", "--only", "y") == ["x", "y"]
    assert get_candidates("--ignore", "1") == ["x,y", "x", "y"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["reduce", "absent.csv"], 3, "absent.csv: cannot be read"),
        (["reduce", SAMPLES], 3, "the columns differ"),
        (["reduce", LOANS, "-d", "aproved"], 3, "Did you mean 'approved'?"),
        (["reduce", LOANS, "--require", "approved"], 3, "it is the decision"),
        (["reduce", LOANS, "-o", "absent/out.csv"], 3, "cannot be written"),
        (["reduce", LOANS, "-o", "out.doc"], 2, "which format"),
        (["reduce", LOANS, "--bins", "1"], 2, "--bins"),
        (["reduce", LOANS, "--epsilon", "nan"], 2, "--epsilon"),
        (["reduce", LOANS, "-m", "entropy", "--require", "age"], 2, "no use for --require"),
        (["reduce", LOANS, "-d", "age", "--no-decision"], 2, "not both"),
        (["compare", LOANS, "--methods", "best"], 2, "no method 'best'"),
        (["check", LOANS], 2, "exactly one of --reduct COLS and --result FILE"),
    ],
)
def test_invalid_arguments_set_exit_status_and_message(arguments, status, message):
    result = run_cli(*arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "command", [["reduce", "--explain"], ["core"], ["describe"], ["compare", "--methods", "entropy"]]
)
def test_wide_table_output_has_bounded_size(write, command):
    lines = run_cli(command[0], write(generate_random_csv(30, 5000)), *command[1:]).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert 4 < len(lines) < 130


@pytest.mark.parametrize("command", ["reduce", "core", "describe", "reducts", "compare"])
def test_markup_and_escape_codes_are_not_interpreted(write, command):
    output = run_cli(command, write("[red]x,\x1b[2Jy,d\n0,0,p\n0,1,q\n1,0,q\n")).output
    assert "[red]x" in output
    assert "\x1b" not in output


def test_compare_measures_each_method_against_the_minimum():
    actual = run_cli_json("compare", EXAMPLES / "car.csv", "--methods", "backward,minimum")
    assert [(row["method"], row["above_minimum"], row["is_reduct"]) for row in actual["results"]] == [
        ("backward", 1, True),
        ("minimum", 0, True),
    ]


def test_compare_continues_after_method_timeout():
    timeout_options = ["--probes", 10**10, "--significance", 0.9, "--time-limit", 0]
    timed_out, completed = run_cli_json("compare", EXAMPLES / "car.csv", "--methods", "daar,minimum", *timeout_options)[
        "results"
    ]
    assert "timed out" in timed_out["error"]
    assert completed["is_reduct"]


def test_ascii_locale_preserves_unicode_names(write):
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*PROGRAM, "reduce", write("żółw,Łódź\np,0\nq,1\n"), "-d", "żółw"]
    assert "Łódź" in subprocess.run(command, env=environment, capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize(("termination", "status"), [("close", 141), ("interrupt", 130)])
def test_broken_pipe_and_sigint_exit_without_message(write, termination, status):
    command = [*PROGRAM, "reducts", write(generate_random_csv(40, 90)), "--jsonl", "--time-limit", "30"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options
    ) as process:
        assert process.stdout.readline().startswith(b'["column_')
        if termination == "close":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            time.sleep(0.05)
            process.stdout.read()
        assert (process.wait(), process.stderr.read()) == (status, b"")


@pytest.mark.parametrize(("arguments", "excluded_module"), [(["--help"], "numpy"), (["reduce", LOANS], "pandas")])
def test_heavy_libraries_are_imported_only_when_needed(arguments, excluded_module):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments], capture_output=True, text=True, check=True
    )
    assert " click" in process.stderr
    assert f" {excluded_module}\n" not in process.stderr
