"""`rsr select`, and the commands that use its result."""

import json

import pytest
from support import SAMPLES, run_cli, run_cli_json

import rsr

CHURN = SAMPLES / "churn.csv"
INFORMATIVE_COLUMNS = {"contract", "support_calls", "monthly_fee", "months"}


@pytest.fixture(scope="module")
def saved_selection(tmp_path_factory):
    directory = tmp_path_factory.mktemp("select")
    selection = run_cli_json("select", CHURN, "-o", directory / "small.csv")
    (directory / "selection.json").write_text(json.dumps(selection))
    return directory, selection


def test_json_has_selection_and_scores(saved_selection):
    _, selection = saved_selection
    assert set(selection["selected"]) == INFORMATIVE_COLUMNS
    assert selection["metric"] == "accuracy"
    assert selection["score"] > selection["full_score"] - 0.01 > selection["baseline"] + 0.1
    assert selection["balanced"]["baseline"] == 0.5
    assert selection["stand_ins"] == {"months": ["invoices"]}


def test_apply_output_equals_select_output(saved_selection):
    directory, selection = saved_selection
    assert run_cli("apply", directory / "selection.json", CHURN, "-o", directory / "applied.csv").exit_code == 0
    expected_csv = (directory / "small.csv").read_text()
    assert expected_csv.splitlines()[0].split(",") == [*selection["selected"], "churned"]
    assert (directory / "applied.csv").read_text() == expected_csv


def test_terminal_and_report_escape_column_names(write, tmp_path):
    table = write("<script>x</script>,$a_{$ \x07,d\n" + "0,0,p\n0,1,q\n1,0,q\n1,1,q\n" * 20)
    stdout = run_cli("select", table, "--report", tmp_path / "r.html").stdout
    assert "0.750 by always guessing 'q'" in stdout
    assert "\x07" not in stdout
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count('src="data:image/svg') == 2


def test_empty_selection_warning_comes_first(write, tmp_path):
    result = run_cli("select", write("a,d\n" + "0,p\n0,q\n1,p\n1,q\n" * 20), "--report", tmp_path / "r.html")
    assert (result.exit_code, result.stdout[:19]) == (0, "Nothing is selected")
    assert "Nothing is selected" in (tmp_path / "r.html").read_text()


def test_frame_rows_are_in_ranking_order():
    result = rsr.select({"a": [0, 1] * 50, "b": [0, 0, 1, 1] * 25, "y": list("ppqq") * 25})
    assert result.to_frame()[["attribute", "selected", "score"]].to_numpy().tolist() == [
        ["b", True, 1],
        ["a", False, 1],
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-k", 0], 2, "at least 1"),
        (["-k", 99], 3, "more than the 14"),
        (["-k", 1, "--require", "months,region"], 2, "less than the 2 columns of --require"),
        (["--require", "churned"], 3, "it is the decision"),
        (["--group", "contract"], 3, "3 groups"),
        (["--no-decision"], 2, "drop --no-decision"),
        (["--bins", 4], 2, "drop --bins"),
        (["--missing", "any"], 2, "drop --missing any"),
    ],
)
def test_invalid_options_are_rejected(arguments, status, message):
    result = run_cli("select", CHURN, *arguments)
    assert result.exit_code == status
    assert message in result.stderr
