"""OpenDocument and Excel 97 workbooks."""

import zipfile
from datetime import date

import pytest
from support import EXAMPLES, run_cli_json

import rsr
from rsr.base.options import FileOptions
from rsr.io.read import read_raw_table

NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"' for prefix in ("office", "table", "text")
)


def format_cell(text, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


def format_row(*cells, repeat_count=1):
    content = "".join(cell if cell.startswith("<") else format_cell(cell) for cell in cells)
    return f'<table:table-row table:number-rows-repeated="{repeat_count}">{content}</table:table-row>'


def format_empty_cells(count):
    return f'<table:table-cell table:number-columns-repeated="{count}"/>'


def write_open_document(path, *sheets):
    """Write a workbook whose `sheets` are lists of rows in XML. Return `path`."""
    tables = "".join(
        f'<table:table table:name="Sheet{number}">{"".join(rows)}</table:table>'
        for number, rows in enumerate(sheets, 1)
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content {NAMESPACES}>{body}</office:document-content>")
    return path


def read_cells(path, **options):
    table = read_raw_table(path, FileOptions(**options))
    return {column.name: column.expand_cells().to_pylist() for column in table.columns}


def test_open_document_has_types_repeats_and_merged_cells(tmp_path):
    number = '<table:table-cell office:value-type="float" office:value="1.5"/>'
    day = '<table:table-cell office:value-type="date" office:date-value="2024-01-31"/>'
    rows = [
        format_row("zone", "mass", "day", format_empty_cells(16_381)),
        format_row(format_cell("north", 'table:number-rows-spanned="2"'), number, day),
        format_row("<table:covered-table-cell/>", number, day),
        format_row("south", number, day, repeat_count=2),
        format_row(format_empty_cells(16_384), repeat_count=1_048_571),  # LibreOffice pads a sheet that has styles.
    ]
    path = write_open_document(tmp_path / "t.ods", [format_row("Cover")], rows)
    expected = {"zone": ["north", "north", "south", "south"], "mass": [1.5] * 4, "day": [date(2024, 1, 31)] * 4}
    assert read_cells(path) == read_cells(path, sheet=2) == expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (format_row(format_cell("x", 'table:number-columns-repeated="90"'), repeat_count=10**6), "repeated cells"),
        (format_row(format_empty_cells(16_000), "x", repeat_count=1000), "repeated cells"),
        (format_row("x" * 10**7, repeat_count=10**6), "GB of memory"),
        (format_row(format_cell(f'<text:s text:c="{10**15}"/>')), "GB of memory"),
        (format_row("x", repeat_count=10**30), "number-rows-repeated"),
        (format_row("x", repeat_count=-1), "number-rows-repeated"),
        ("<table:table-row>", "cannot be read as a workbook"),
    ],
    ids=["values", "empty cells", "long text", "spaces", "huge count", "negative count", "malformed"],
)
def test_expansion_on_any_sheet_is_rejected_before_loading(tmp_path, row, expected):
    table = [format_row("a", "d"), format_row("x", "p"), format_row("y", "q")]
    with pytest.raises(rsr.InputError, match=expected):
        rsr.reduce(write_open_document(tmp_path / "t.ods", table, [row]))


def test_excel_97_workbook_is_read():
    path = EXAMPLES / "parcels.xls"  # written by xlwt; the cells `north` are merged
    assert read_cells(path) == {
        "zone": ["north", "north", "south", "south"],
        "mass": [1.5, 2, 1.5, 2],
        "day": [date(2024, 1, 31)] * 4,
        "late": [False, False, True, True],
    }
    assert run_cli_json("reduce", "-", stdin=path.read_bytes())["reduct"] == ["zone"]


def test_delimited_text_with_the_suffix_xls_is_read(write):
    assert read_cells(write("size\td\nbig\tp\nsmall\tq\n", "t.xls")) == {"size": ["big", "small"], "d": ["p", "q"]}


@pytest.mark.parametrize("content", [b"<html><table>\n<tr><td>a,b\n<tr><td>c,d\n", b"\xd0\xcf\x11\xe0" + bytes(600)])
def test_other_content_with_the_suffix_xls_is_rejected(write, content):
    with pytest.raises(rsr.InputError, match="a workbook"):
        rsr.reduce(write(content, "t.xls"))
