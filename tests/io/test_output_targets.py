"""Output targets: standard output, existing files and unwritable paths."""

import contextlib
import io
import os
import stat
import subprocess
import sys

import matplotlib
import pytest
from support import ROOT, SAMPLES, run_cli

import rsr

LOANS = SAMPLES / "loans.csv"
needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="needs a Unix shell and permissions")


def run_shell(command, directory):
    """Run `command` with `sh` in `directory`, with the function `rsr` and the variable LOANS defined."""
    script = f'rsr() {{ "{sys.executable}" -B -m rsr "$@"; }}; {command}'
    environment = os.environ | {"PYTHONPATH": str(ROOT), "LOANS": str(LOANS)}
    return subprocess.run(["sh", "-c", script], cwd=directory, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["reduce", "select", "apply", "predict"])
def test_dash_writes_only_csv_to_standard_output(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    saved_path = tmp_path / "saved.json"
    saved_path.write_text((rsr.rules if command == "predict" else rsr.reduce)(LOANS).to_json())
    arguments = [command, saved_path, LOANS] if command in ("apply", "predict") else [command, LOANS]
    file_result = run_cli(*arguments, "-o", "out.csv")
    stdout_result = run_cli(*arguments, "-o", "-")
    assert (stdout_result.exit_code, stdout_result.stderr) == (0, file_result.stderr)
    assert stdout_result.stdout == (tmp_path / "out.csv").read_text()
    assert not (tmp_path / "-").exists()
    json_result = run_cli(*arguments, "-o", "-", "--json")
    assert (json_result.exit_code, json_result.stdout) == (2, "")


def test_dash_in_library_writes_to_sys_stdout():
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        rsr.reduce({"a": ["é", "b"], "d": [0, 1]}, output="-")
    assert stdout.getvalue() == "a,d\né,0\nb,1\n"


@needs_unix
def test_broken_pipe_prints_no_error(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,d\n" + "x,k,p\ny,k,q\n" * 50_000)
    result = run_shell("rsr reduce - -o - < t.csv | head -n 2", tmp_path)
    assert (result.stdout, result.stderr) == ("a,d\nx,p\n", "")


@needs_unix
@pytest.mark.parametrize("mode", [0o664, 0o600, 0o666])
def test_replaced_file_keeps_its_mode(write, mode):
    output_path = write("old", "out.csv")
    output_path.chmod(mode)
    rsr.reduce(LOANS, output=output_path)
    assert stat.S_IMODE(output_path.stat().st_mode) == mode
    assert len(output_path.read_text().splitlines()) == 601


@needs_unix
def test_symlink_loop_is_an_input_error(tmp_path):
    loop = tmp_path / "loop.csv"
    loop.symlink_to(loop)
    for arguments in ([loop], [LOANS, "-o", loop], [LOANS, "-o", loop / "out.csv"]):
        result = run_cli("reduce", *arguments)
        assert result.exit_code == 3
        assert "symbolic links" in result.stderr


@needs_unix
@pytest.mark.parametrize("target", ["out.xlsx", "out.parquet", "out.csv"])
def test_file_size_limit_gives_error_and_no_partial_file(tmp_path, target):
    result = run_shell(f'ulimit -f 1; rsr reduce "$LOANS" -o {target}', tmp_path)
    assert result.returncode == 3
    assert len(result.stderr.splitlines()) == 2
    assert list(tmp_path.iterdir()) == []
    assert "cannot be written" in result.stderr


@needs_unix
def test_command_runs_with_closed_standard_streams(tmp_path):
    assert run_shell('rsr reduce "$LOANS" -o out.csv <&- >&- 2>&-', tmp_path).returncode == 0
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 601
    result = run_shell("rsr reduce - <&-", tmp_path)
    assert result.returncode == 3
    assert "is empty" in result.stderr


def test_report_ignores_matplotlib_rc_parameters(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "text.latex.preamble": r"\nonsense"}):
        assert run_cli("reduce", LOANS, "--report", tmp_path / "report.html").exit_code == 0
