"""An xlsx cell whose value cannot be read is refused, instead of becoming missing, 0 or midnight."""

import datetime as dt
import zipfile

import pytest
import xlsxwriter
from support import get_binned_labels, run_cli

import rsr

CLASSES = ["p", "q"] * 2


def write_sheet(directory, first_column_xml, number_format="General"):
    """Return a workbook with the table x,d at B2. `first_column_xml` is the rest of each `<c r s` element of x."""
    path = directory / "t.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("B2", ["x", "d"])
        sheet.write_column("B3", [777] * len(first_column_xml), workbook.add_format({"num_format": number_format}))
        sheet.write_column("C3", CLASSES[: len(first_column_xml)])
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    for xml in first_column_xml:
        members["xl/worksheets/sheet1.xml"] = members["xl/worksheets/sheet1.xml"].replace("><v>777</v>", xml, 1)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize(
    "xml",
    ["><f>1+1</f><v />", "><f>1+1</f><v></v>", "><f>1+1</f>", ' t="str"><f>1+1</f>', "><f>1+1</f><v>0</v>"],
)
def test_formula_without_stored_result_is_refused_unless_skipped(tmp_path, xml):
    path = write_sheet(tmp_path, ["><v>1</v>", "><v>2</v>", "><v>1</v>", xml])
    result = run_cli("reduce", path)
    assert result.exit_code == 3
    assert "the formula in cell B6 has no stored result" in result.stderr
    assert get_binned_labels(rsr.read_table(path, skip_rows=[6])) == {"x": ["1", "2", "1"]}


def test_stored_formula_results_are_read(tmp_path):
    cells = ['><f t="shared" si="0">1-1</f><v>0</v>', '><f t="shared" si="0"/><v>2</v>', ' t="str"><f>""</f><v></v>']
    path = write_sheet(tmp_path, [*cells, ' t="e"><f>1/0</f><v>#DIV/0!</v>'])
    assert get_binned_labels(rsr.read_table(path)) == {"x": ["0", "2", None, None]}


@pytest.mark.parametrize("xml", ["><v>-36402</v>", "><v>-0.5</v>", "><f>B3-50000</f><v>-5000</v>"])
def test_date_before_the_epoch_is_refused(tmp_path, xml):
    with pytest.raises(rsr.InputError, match="cell B4 holds a date before"):
        rsr.read_table(write_sheet(tmp_path, ["><v>45000</v>", xml], "yyyy-mm-dd"))


def test_negative_numbers_beside_times_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "hh:mm"}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([["t", "x", "d"], [dt.time(6), -1, "p"], [dt.time(0), -2, "q"]]):
            sheet.write_row(index, 1, row)
    assert get_binned_labels(rsr.read_table(tmp_path / "t.xlsx")) == {"t": ["6:00:00", "0:00:00"], "x": ["-1", "-2"]}


@pytest.mark.parametrize("days", ["1e12", "-1e12", "2e9", "1e300"])
def test_duration_out_of_range_is_refused(tmp_path, days):
    with pytest.raises(rsr.InputError, match="out of range"):
        rsr.read_table(write_sheet(tmp_path, ["><v>1</v>", f"><v>{days}</v>"], "[h]:mm:ss"))
