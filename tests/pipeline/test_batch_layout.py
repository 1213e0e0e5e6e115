"""A batch is read with the layout of the training table, even if it is too short for layout detection."""

import json

import pytest
import xlsxwriter
from support import run_cli, run_cli_json

import rsr
from rsr.base.options import FileOptions
from rsr.io.raw_table import SavedLayout
from rsr.io.read import read_raw_table

HEADERLESS = "red,big,yes\nred,small,no\nblue,big,yes\n"
CITIES = "city,d\nNew York,y\nSan Jose,n\n"
BRANDS = "brand,n,class\nTotal,1,y\nShell,2,n\nTotal,2,y\nEsso,1,n\n"
YEARS = "2022,2023,trend\n5,7,up\n9,7,down\n1,2,up\n"


def get_cells(table):
    return {column.name: column.expand_cells(column.strings).to_pylist() for column in table.columns}


def read_saved_layout(path, **options):
    table = read_raw_table(path, FileOptions(**options))
    return SavedLayout(table.file_options, table.names)


@pytest.mark.parametrize(
    ("training", "batch", "expected"),
    [
        (HEADERLESS, "green,big\n", {"c1": ["green"], "c2": ["big"]}),
        (HEADERLESS, "green,\n", {"c1": ["green"], "c2": [""]}),
        (HEADERLESS, ",\n", {"c1": [""], "c2": [""]}),
        (HEADERLESS, ",\n,\nred,big\n", {"c1": ["", "", "red"], "c2": ["", "", "big"]}),
        (HEADERLESS, "#f00,big\n#0f0,big\n", {"c1": ["#f00", "#0f0"], "c2": ["big", "big"]}),
        (HEADERLESS, "green;big\n", {"c1": ["green"], "c2": ["big"]}),
        (HEADERLESS, "c2,c3\nbig,yes\n", {"c2": ["big"], "c3": ["yes"]}),
        ("1,5;y\n2,5;n\n1,5;y\n", "2,5\n", {"c1": ["2,5"]}),
        (CITIES, "city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        (CITIES, "city\nNew York\n\nSan Jose\n", {"city": ["New York", "", "San Jose"]}),
        (CITIES, "city;d\nNew York;y\n", {"city": ["New York"], "d": ["y"]}),
        (CITIES, "Export of today\n\nCity\nNew York\n", {"City": ["New York"]}),
        (YEARS, "2022,2023\n5,7\n", {"2022": ["5"], "2023": ["7"]}),
        (BRANDS, "brand,n\nShell,1\n,\nTotal,1\n", {"brand": ["Shell", "", "Total"], "n": ["1", "", "1"]}),
        (BRANDS, 'brand,n\n\n "Shell",1\n,\n\n', {"brand": ["Shell", ""], "n": ["1", ""]}),
    ],
)
def test_batch_keeps_saved_layout_and_all_rows(write, training, batch, expected):
    saved_layout = read_saved_layout(write(training))
    assert (
        get_cells(read_raw_table(write(batch, "batch.csv"), FileOptions(), saved_layout, keep_blank_rows=True))
        == expected
    )


def test_saved_names_identify_header(write):
    saved_layout = SavedLayout(FileOptions(), ["2022", "2023"])
    assert read_raw_table(write("2022,2023\n5,7\n"), FileOptions(), saved_layout).names == ["2022", "2023"]


def test_saved_encoding_applies_unless_overridden(write):
    saved_layout = read_saved_layout(write("city,d\nŁódź,y\n".encode("cp1250")), encoding="cp1250")
    for encoding, override in (("cp1250", None), ("utf-8", "utf-8")):
        batch = write("city\nŁódź\n".encode(encoding), "batch.csv")
        assert get_cells(read_raw_table(batch, FileOptions(encoding=override), saved_layout)) == {"city": ["Łódź"]}


def test_saved_sheet_is_read_if_present(tmp_path):
    def write_workbook(name, **sheets):
        with xlsxwriter.Workbook(tmp_path / name) as workbook:
            for title, cell in sheets.items():
                sheet = workbook.add_worksheet(title)
                for row_index, cells in enumerate([["a", "d"], [cell, "y"], [], [cell, "n"]]):
                    sheet.write_row(row_index, 0, cells)
        return tmp_path / name

    saved_layout = read_saved_layout(write_workbook("training.xlsx", Old="x", New="y"), sheet=2)
    table = read_raw_table(
        write_workbook("both.xlsx", Old="old", New="new"), FileOptions(), saved_layout, keep_blank_rows=True
    )
    assert [cell or "" for cell in get_cells(table)["a"]] == ["new", "", "new"]
    assert get_cells(read_raw_table(write_workbook("other.xlsx", May="may"), FileOptions(), saved_layout))["a"] == [
        "may",
        "may",
    ]


MESSAGES = "message,action\n" + "Error: disk full,page\nok,ignore\nWarning: slow query,ticket\n" * 20
SALES = "brand,n,class\n" + "Shell,1,0\nEsso,2,1\nTotal,3,1\nAral,1,0\n" * 10


def predict_batch(write, training, batch, **options):
    rules = json.loads(rsr.rules(write(training), **options).to_json())
    return rsr.predict(rules, write(batch, "batch.csv")).predictions


def test_predict_keeps_rows_that_resemble_footers(write):
    batch = "message,action\nok,ignore\nWarning: slow query,\nok,\nError: disk full,\n"
    assert predict_batch(write, MESSAGES, batch) == ["ignore", "ticket", "ignore", "page"]


def test_predict_keeps_a_row_that_equals_the_header(write):
    training = "milk,eggs,y\n" + "milk,eggs,cake\nnone,eggs,no\nmilk,none,no\nnone,none,no\n" * 20
    assert predict_batch(write, training, "milk,eggs\nnone,eggs\nmilk,eggs\nmilk,none\n", header=True) == [
        "no",
        "cake",
        "no",
    ]


def test_predict_drops_repeated_header_in_numeric_column(write):
    assert predict_batch(write, SALES, "brand,n\nShell,1\nbrand,n\nEsso,2\n") == ["0", "1"]


@pytest.mark.parametrize(("training_footer", "row_count"), [("", 3), ("Total,70,20\n", 2)])
def test_totals_row_is_dropped_only_if_training_table_had_footer(write, tmp_path, training_footer, row_count):
    batch = "brand,n,class\nShell,1,0\nEsso,2,1\nTotal,3,1\n"
    assert len(predict_batch(write, SALES + training_footer, batch)) == row_count
    training_path, batch_path = write(SALES + training_footer), write(batch, "batch.csv")
    result_path, state_path = tmp_path / "result.json", tmp_path / "state.rsr"
    result_path.write_text(rsr.reduce(training_path).to_json())
    assert run_cli_json("check", batch_path, "--result", result_path)["table"]["rows"] == row_count
    assert run_cli_json("apply", result_path, batch_path, "-o", tmp_path / "out.csv")["table"]["rows"] == row_count
    assert run_cli("track", "init", state_path, training_path).exit_code == 0
    assert run_cli_json("track", "update", state_path, "--add-rows", batch_path)["table"]["rows"] == 40 + row_count
