"""The targets of `--report`."""

import pytest
from support import run_cli

TABLE_TEXT = "a,b,y\n" + "p,r,no\np,s,no\nq,r,yes\nq,s,yes\n" * 10


@pytest.mark.parametrize("command", [["reduce"], ["select"], ["rules"], ["compare", "--methods", "entropy"]])
def test_dash_prints_only_the_report(write, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    result = run_cli(*command, write(TABLE_TEXT), "--report", "-")
    assert result.exit_code == 0
    assert result.stdout.lower().startswith("<!doctype html>")
    assert result.stdout.rstrip().endswith("</html>")
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.parametrize("arguments", [["--json"], ["-o", "-"]])
def test_dash_conflicts_with_other_standard_output(write, arguments):
    result = run_cli("reduce", write(TABLE_TEXT), "--report", "-", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")


def test_other_extension_is_rejected(write):
    result = run_cli("reduce", write(TABLE_TEXT), "--report", "report.pdf")
    assert result.exit_code == 2
    assert "--report must end in .html, or be - for standard output; got 'report.pdf'" in result.stderr
