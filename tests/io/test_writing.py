"""Written tables keep their original cells, round-trip through every format, and are replaced atomically."""

import csv
import datetime as dt
import shutil
import subprocess
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES, get_binned_labels, run_cli, run_cli_json

import rsr
from rsr.io import write as write_module

SUFFIXES = ["csv", "tsv", "csv.gz", "arff", "arff.xz", "parquet", "xlsx"]
SPECIAL_CELLS = [
    "007",
    "7",
    "a, b",
    'say "hi"',
    "it's",
    "=1+1",
    "Łódź",
    "50%",
    "{x}",
    "a\\b",
    "two\nlines",
    "a\tb",
    "x;y",
    "",
    "NA",
]
CELL_DOMAINS = st.sampled_from([SPECIAL_CELLS, ["1.50", "2", "-3e2", "?", ""], ["2024-01-31", "2023-05-01 10:30", ""]])


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=40)
@given(st.lists(CELL_DOMAINS, min_size=1, max_size=3), st.integers(2, 8), st.data())
def test_table_round_trips(tmp_path_factory, suffix, domains, row_count, data):
    names = ["plain", "with, comma", 'it\'s "quoted"']
    table = {
        name: [data.draw(st.sampled_from(domain)) for _ in range(row_count)]
        for name, domain in zip(names, domains, strict=False)
    }
    decisions = (["yes", "no"] * row_count)[:row_count]
    dataset = rsr.read_table({**table, "class": decisions}, keep_ids=True)
    path = tmp_path_factory.getbasetemp() / f"out.{suffix}"
    rsr.reduce(dataset, require=list(table), output=path)
    assert get_binned_labels(rsr.read_table(path, keep_ids=True)) == get_binned_labels(dataset)


def test_output_has_original_cells_and_decision_last(write, tmp_path):
    path = write("d,code,x,n\nyes,007,0,1.50\nno,7,0,1.50\nno,007,0,2e0\n")
    assert run_cli("reduce", path, "-d", "d", "-o", tmp_path / "out.csv").exit_code == 0
    assert (tmp_path / "out.csv").read_text() == "code,n,d\n007,1.50,yes\n7,1.50,no\n007,2e0,no\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_reducing_the_output_is_idempotent(tmp_path, suffix):
    first = run_cli_json("reduce", SAMPLES / "loans.csv", "-o", tmp_path / f"out.{suffix}")
    second = run_cli_json("reduce", tmp_path / f"out.{suffix}")
    assert second["table"]["attributes"] == second["reduct"] == first["reduct"]


def test_formulas_and_urls_are_written_to_workbook_as_strings(tmp_path):
    rsr.reduce({"=1+1": ["=2+2", "http://x"], "d": [0, 1]}, output=tmp_path / "out.xlsx")
    sheet_xml = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet_xml
    assert "<f>" not in sheet_xml
    assert "hyperlink" not in sheet_xml


@pytest.mark.skipif(not (shutil.which("java") and Path("/usr/share/java/weka.jar").exists()), reason="needs Weka")
def test_weka_reads_written_arff(tmp_path):
    table = {
        "a 'b'": SPECIAL_CELLS,
        "n": [1.5, None, 2] * 5,
        "t": [dt.datetime(2024, 1, index + 1, index) for index in range(15)],
        "d": [0, 1, 2] * 5,
    }
    rsr.reduce(table, require=[1, 2, 3], output=tmp_path / "out.arff")
    command = ["java", "-cp", "/usr/share/java/weka.jar", "weka.core.Instances", tmp_path / "out.arff"]
    assert "Num Instances:  15" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_input_file_is_never_overwritten(write, tmp_path):
    content = "a,b,d\n0,0,x\n1,0,y\n"
    input_path = write(content)
    link_path = tmp_path / "link.csv"
    link_path.symlink_to(input_path)
    for output_path in (input_path, link_path):
        assert run_cli("reduce", input_path, "-o", output_path).exit_code == 2
    assert input_path.read_text() == content


@pytest.mark.parametrize(
    ("error", "expected_status"), [(OSError(28, "No space left on device"), 3), (KeyboardInterrupt(), 130)]
)
def test_failed_write_preserves_existing_file(write, tmp_path, monkeypatch, error, expected_status):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(write_module, "write_rows", raise_error)
    output_path = write("old", "out.csv")
    assert run_cli("reduce", SAMPLES / "loans.csv", "-o", output_path).exit_code == expected_status
    assert list(tmp_path.iterdir()) == [output_path]
    assert output_path.read_text() == "old"


def test_data_sheet_is_detected_or_selected_by_name_or_number(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        workbook.add_worksheet("Cover").write(0, 0, "Loans, 2024")
        sheet = workbook.add_worksheet("Data")
        sheet.write(0, 1, "All applications")
        for row_index, row in enumerate(csv.reader((SAMPLES / "loans.csv").read_text().splitlines()), 2):
            sheet.write_row(row_index, 1, [int(cell) if cell.isdigit() else cell for cell in row])
    expected = get_binned_labels(rsr.read_table(SAMPLES / "loans.csv"))
    for sheet in (None, "Data", 2):
        assert get_binned_labels(rsr.read_table(tmp_path / "book.xlsx", sheet=sheet)) == expected
    with pytest.raises(rsr.InputError, match="Cover, Data"):
        rsr.read_table(tmp_path / "book.xlsx", sheet="Dta")


def test_stored_pandas_index_is_not_the_decision(tmp_path):
    pd.DataFrame({"a": [0, 1, 1], "d": ["x", "y", "y"]}, index=[7, 3, 9]).to_parquet(tmp_path / "t.parquet")
    assert rsr.reduce(tmp_path / "t.parquet").table.decision == "d"


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_wrong_file_extension_error_suggests_format_option(write, name):
    assert "--format" in run_cli("reduce", write("a,d\n1,2\n", name)).stderr
