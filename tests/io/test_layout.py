"""Layout detection: titles, extra headers, totals and footers are skipped, or an error says how to skip them."""

import gzip
from itertools import product

import pandas as pd
import pytest
import xlsxwriter
from support import run_cli, run_cli_json

import rsr
from rsr.base.options import FileOptions
from rsr.io.raw_table import SavedLayout
from rsr.io.read import read_raw_table

HEADER = ["site", "size", "colour", "ok"]
ROWS = [
    [site, size, colour, "yes" if (site == "north") == (size == "small") else "no"]
    for site, size, colour in product(["north", "south"], ["small", "large"], ["red", "blue", "green"])
]
EXPECTED_CELLS = {name: [row[index] for row in ROWS] for index, name in enumerate(HEADER)}
QUESTIONS = ["Where is it?", "How big is it?", "Which colour?", "Did it work?"]
IMPORT_IDS = [f'"{{""ImportId"":""QID{number}""}}"' for number in range(4)]


def format_rows(*rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def read_cells_and_notes(path, saved_layout=None, keep_blank_rows=False, **options):
    """Return the cell texts of `path` by column name, and its notes as one string."""
    table = read_raw_table(path, FileOptions(**options), saved_layout, keep_blank_rows)
    cells = {column.name: column.expand_cells(column.strings).to_pylist() for column in table.columns}
    return cells, " ".join(table.notes)


def read_cells(path, *arguments, **options):
    cells, _ = read_cells_and_notes(path, *arguments, **options)
    return cells


@pytest.fixture
def write_workbook(tmp_path):
    """Return a function that writes `rows` at the cell `origin`, merges `merged_ranges`, and returns the path."""

    def write_rows(rows, merged_ranges=(), origin=(0, 0)):
        path = tmp_path / "book.xlsx"
        top, left = origin
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for row_index, cells in enumerate(rows):
                sheet.write_row(top + row_index, left, cells)
            for row, column, last_row, last_column in merged_ranges:
                sheet.merge_range(top + row, left + column, top + last_row, left + last_column, rows[row][column])
        return path

    return write_rows


TABLE_TEXT = format_rows(HEADER, *ROWS)
NUMBERED_ROWS = [[str(number), *row] for number, row in enumerate(ROWS, 1)]
QUOTED_ROWS = [
    [f'"{cell}"' for cell in row] for row in [HEADER, *([f"car {row[0]}", *row[1:]] for row in NUMBERED_ROWS)]
]
LAYOUT_CASES = {
    "footer": (TABLE_TEXT + "\nSource: regional office\n", "1 line below"),
    "footer with commas": (TABLE_TEXT + "Source: office, 2024\nConfidential\n\n", "2 lines below"),
    "padded footers": (TABLE_TEXT + ",,,\nSource: regional office,,,\nPage 1 of 1,,,\n", "2 lines below"),
    "a sentence": (TABLE_TEXT + "All figures are provisional\n", "1 line below"),
    "psql": (TABLE_TEXT.replace(",", "|") + "(12 rows)\n", "1 line below"),
    "totals and a footer": (TABLE_TEXT + "Total,12,,\n* estimated values\n", "'Total'"),
    "footer in an irregular file": (TABLE_TEXT.replace(",red", ', "red"') + "# end of export\n", "1 line below"),
    "Qualtrics": (format_rows(HEADER, QUESTIONS, IMPORT_IDS, *ROWS), "questions"),
    "Orange": (format_rows(HEADER, "dddd", ["", "", "", "class"], *ROWS, delimiter="\t"), "Orange"),
    "R with tabs": (format_rows(HEADER, *NUMBERED_ROWS, delimiter="\t"), "row names"),
    "R with commas": (format_rows(*QUOTED_ROWS), "row names"),
    "R by default": (format_rows(*QUOTED_ROWS, delimiter=" "), "row names"),
}


@pytest.mark.parametrize("case", LAYOUT_CASES)
def test_non_data_lines_are_skipped_with_note(write, case):
    content, expected_note = LAYOUT_CASES[case]
    cells, notes = read_cells_and_notes(write(content))
    assert cells == EXPECTED_CELLS
    assert expected_note in notes


def test_footer_is_detected_after_many_blocks(write):
    path = write(format_rows(HEADER) + format_rows(*ROWS) * 20_000 + "\nSource: regional office\n")
    cells, notes = read_cells_and_notes(path)
    assert len(cells["ok"]) == 240_000
    assert "1 line below" in notes


def test_orange_header_declares_decision_and_meta_columns(write):
    rows = [HEADER[::-1], "dddd", ["class", "meta", "", ""], *(row[::-1] for row in ROWS)]
    path = write(format_rows(*rows, delimiter="\t"), "t.tab")
    table = rsr.core(path).table
    assert (table.decision, table.attributes) == ("ok", ["size", "site"])


@pytest.mark.parametrize("last_line", ["north,,,", "New York,,,", "#f00,,,"])
def test_row_with_one_value_is_not_a_footer(write, last_line):
    assert len(read_cells(write(TABLE_TEXT + last_line))["site"]) == 13


@pytest.mark.parametrize("last_line", ["nor", "north,small", "Salt Lake City"])
def test_truncated_file_is_an_error(write, last_line):
    with pytest.raises(rsr.InputError, match=r"(?s)line 14: found.*--skip-rows 14"):
        read_cells(write(TABLE_TEXT + last_line))


@pytest.mark.parametrize(
    ("extra_rows", "skip_rows"), [([QUESTIONS], "2"), ([QUESTIONS, ["place", "class", "hue", "flag"]], "2,3")]
)
def test_second_header_error_names_lines_to_skip(write, write_workbook, extra_rows, skip_rows):
    rows = [HEADER, *extra_rows, *ROWS, *ROWS]
    for path in (write(format_rows(*rows)), write_workbook(rows)):
        with pytest.raises(rsr.InputError, match=rf"(?s)line 2: .*second header.*--skip-rows {skip_rows}\."):
            read_cells(path)
        assert read_cells(path, skip_rows=skip_rows) == {name: cells * 2 for name, cells in EXPECTED_CELLS.items()}
        assert read_cells(path, header=True)["site"][0] == QUESTIONS[0]


def test_units_row_error_names_line_to_skip(write):
    path = write("name,mass,d\n,kg,\n" + "".join(f"x,{mass},y\n" for mass in range(9)))
    assert "--skip-rows 2." in run_cli("core", path).stderr


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("skip_rows", ["1,3-4,-1", [1, 3, 4, 17], ["-1", "1,3", 4], [-17, -15, -14, -1]])
def test_skip_rows_uses_file_line_numbers(write, write_workbook, line_ending, skip_rows):
    rows = [list("wxyz"), HEADER, [], list("1234"), *ROWS, list("abcd")]
    content = (format_rows(*rows) + "\n").replace("\n", line_ending)
    for path in (write(content), write(gzip.compress(content.encode()), "t.csv.gz"), write_workbook(rows)):
        assert read_cells_and_notes(path, skip_rows=skip_rows) == (EXPECTED_CELLS, "")
    assert read_cells_and_notes(write(content.encode("utf-16")), skip_rows=skip_rows, encoding="utf-16") == (
        EXPECTED_CELLS,
        "",
    )


def test_skip_rows_applies_across_blocks(write):
    path = write("n,d\n" + "".join(f"{line},some label\n" for line in range(2, 300_001)))
    numbers = read_cells(path, skip_rows=[2, 150_000, -2])["n"]
    assert set(map(str, range(2, 300_001))).difference(numbers) == {"2", "150000", "299999"}


def test_error_line_numbers_include_skipped_lines(write):
    csv_path = write("a,d\nx\n1,y\nx\nx\n1,y\n2,n\n")
    assert "line 5: found 1 field" in run_cli("core", csv_path, "--skip-rows", "2,4").stderr
    arff_path = write("junk\n@attribute a {p}\n@attribute d {k}\n@data\np,k\nq,k\n", "t.arff")
    assert "line 6: 'q'" in run_cli("core", arff_path, "--skip-rows", "1").stderr
    assert run_cli_json("core", arff_path, "--skip-rows", "1", "--skip-rows", "-1")["table"]["rows"] == 1


@pytest.mark.parametrize(("skip_rows", "expected_status"), [("0", 2), ("x", 2), ("3-2", 2), ("14", 3), ("-14", 3)])
def test_invalid_skip_rows_is_rejected(write, skip_rows, expected_status):
    result = run_cli("core", write(TABLE_TEXT), "--skip-rows", skip_rows)
    assert result.exit_code == expected_status
    assert "--skip-rows" in result.stderr


def test_skip_rows_is_rejected_for_in_memory_table():
    with pytest.raises(rsr.UsageError, match="--skip-rows"):
        rsr.core(EXPECTED_CELLS, skip_rows=1)


def test_saved_skip_rows_apply_only_to_batch_with_similar_lines(write):
    original_path = write(format_rows(HEADER, QUESTIONS, *ROWS, ["as", "of", "1", "May"]))
    original = read_raw_table(original_path, FileOptions(skip_rows="2,-1"))
    saved_layout = SavedLayout(original.file_options, original.names)

    similar_path = write(format_rows(HEADER, QUESTIONS, *ROWS, ["as", "of", "20", "May"]), "similar.csv")
    cells, notes = read_cells_and_notes(similar_path, saved_layout, keep_blank_rows=True)
    assert cells == EXPECTED_CELLS
    assert "Skipped lines 2, -1" in notes
    assert len(read_cells(similar_path, saved_layout, keep_blank_rows=True, skip_rows="none")["ok"]) == 14

    cells, notes = read_cells_and_notes(write(TABLE_TEXT, "clean.csv"), saved_layout, keep_blank_rows=True)
    assert cells == EXPECTED_CELLS
    assert "Did not skip lines 2, -1" in notes


@pytest.mark.parametrize("index", [["site"], ["site", "size"]])
def test_merged_pandas_index_cells_are_filled(tmp_path, index):
    pd.DataFrame(EXPECTED_CELLS).set_index([*index, "colour"]).to_excel(tmp_path / "t.xlsx", engine="xlsxwriter")
    assert read_cells(tmp_path / "t.xlsx") == EXPECTED_CELLS


@pytest.mark.parametrize("origin", [(0, 0), (2, 1)])
def test_two_row_header_is_read_between_merged_title_and_footer(write_workbook, origin):
    rows = [["Sites"], ["site", "Product", "", "ok"], ["", "size", "colour", ""], *ROWS, ["Source: our office"]]
    merged_ranges = [(0, 0, 0, 3), (1, 0, 2, 0), (1, 1, 1, 2), (1, 3, 2, 3), (15, 0, 15, 3)]
    assert read_cells(write_workbook(rows, merged_ranges, origin)) == EXPECTED_CELLS


def test_duplicate_names_are_prefixed_with_header_group(tmp_path):
    columns = pd.MultiIndex.from_product([["before", "after"], ["low", "high"]])
    rows = [[index, index % 2, index % 3, index % 4] for index in range(12)]
    frame = pd.DataFrame(rows, pd.Index(EXPECTED_CELLS["colour"], name="hue"), columns)
    frame.to_excel(tmp_path / "t.xlsx", engine="xlsxwriter")
    cells = read_cells(tmp_path / "t.xlsx")
    assert list(cells) == ["hue", "before low", "before high", "after low", "after high"]
    assert cells["hue"] == EXPECTED_CELLS["colour"]


def test_merged_cell_fills_all_its_columns(write_workbook):
    path = write_workbook([["a", "b", "d"], [1, 2, "y"], [3, "", "n"], [4, 5, "y"]], [(2, 0, 2, 1)])
    assert read_cells(path)["b"] == ["2", "3", "5"]


def test_removing_totals_row_preserves_stored_type(write_workbook):
    table = read_raw_table(write_workbook([["n", "m"], [1, 2], [3, 4], [5, 6], ["Total", 12]]), FileOptions())
    assert [column.stored_kind for column in table.columns] == ["number", "number"]


OPERATIONS_TEXT = "operation,arity,cached\nmin,1,1\nmax,2,1\nmean,1,0\ncount,2,0\nmedian,1,1\nfirst,2,1\nlast,1,0\n"


@pytest.mark.parametrize(
    ("last_row", "expected_row_count"),
    [("sum,3,0", 8), ("Total,7,0", 8), ("sum,10,4", 7), ("Total,10,", 7), ("Total,10,0.57", 7), ("Total,,", 7)],
)
def test_totals_row_requires_matching_column_sums(write, last_row, expected_row_count):
    cells, notes = read_cells_and_notes(write(OPERATIONS_TEXT + last_row))
    assert len(cells["operation"]) == expected_row_count
    assert ("as data; --skip-rows" in notes) == (expected_row_count == 8)


@pytest.mark.parametrize(
    ("amounts", "total"),
    [(["1.200,50", "300,25", "NA"], "1.500,75"), (["$1,200", "$300", "$5"], "$1,505"), (["1.4", "2.4", "3.4"], "7")],
)
def test_totals_row_is_detected_for_formatted_amounts(write, amounts, total):
    rows = [["item", "amount"], *zip("abc", amounts, strict=True), ["Total", total]]
    assert read_cells(write(format_rows(*rows, delimiter=";")))["amount"] == amounts


@pytest.mark.parametrize(
    ("rows", "last_row", "is_total"),
    [
        (["x,1,2", "y,2,3", "x,1,4"], "-,4,9", True),
        (["x,1,2", "y,2,3", "x,1,4"], "n/a,NA,9", True),
        (["x,1:30,2", "y,2:00,3", "x,0:15,4"], ",3:45,9", True),
        (["x,y,17%"] * 6, ",,100%", True),
        (["5,0,0", "2,0,3", "1,0,0"], "8,0,3", True),
        (["5,1.5,20%", "2,2.5,30%", "1,2,10%"], "8,2,20%", True),
        (["x,y,5 €", "x,y,3 €", "x,y,4 €"], ",,12 €", True),
        (["x,y,$5", "x,y,3", "x,y,4"], ",,$12", True),
        (["5,1.5,20%", "2,2.5,30%", "2,2,10%"], "3,2,20%", False),
        (["x,a,1", "y,b,1", "x,b,0"], "y,a,2", False),
    ],
)
def test_totals_row_allows_placeholders_means_and_rounding(write, rows, last_row, is_total):
    lines = ["item,u,v,w", *(f"item {index},{row}" for index, row in enumerate(rows)), f"Total,{last_row}"]
    assert len(read_cells(write("\n".join(lines)))["item"]) == len(rows) + (not is_total)


def test_repeated_first_row_is_data_only_in_nominal_columns(write):
    cells = read_cells(write("fiction,hardcover\n" * 5 + "poetry,paperback\n" * 9))
    assert cells["c1"] == ["fiction"] * 5 + ["poetry"] * 9
    with pytest.raises(rsr.InputError, match="--skip-rows 2,3"):
        read_cells(write("genre,pages\n" * 3 + "poetry,80\n" * 9))


def test_padded_title_above_unique_labels_is_skipped(write):
    names = ["place", "water", "peak"]
    rows = [[f"{prefix} {letter}" for prefix in ("town", "river", "hill")] for letter in "abcdefgh"]
    assert list(read_cells(write(format_rows(["Report", "", ""], names, *rows)))) == names


def test_skip_rows_none_keeps_totals_footers_and_repeated_headers(write):
    path = write(OPERATIONS_TEXT + "operation,arity,cached\nTotal,10,4\nSource: the manual,,\n")
    assert len(read_cells(path)["arity"]) == 7
    assert len(read_cells(path, skip_rows="none")["arity"]) == 10


@pytest.mark.parametrize(
    "content",
    [
        "message,action\nError: timeout,page\nok,ignore\nError: disk full,\n",
        "message,host,action\nstarted,,\nok,a,ignore\nError: disk full,,\n",
        "message,host,action\nError: disk full,b,page\nok,a,ignore\nError: disk full,,\n",
    ],
)
def test_last_row_shaped_like_data_is_not_a_footer(write, content):
    assert read_cells(write(content))["message"][-1] == "Error: disk full"


def test_row_equal_to_header_is_data_if_all_names_are_values(write):
    cells = read_cells(write("milk,eggs\nnone,eggs\nmilk,eggs\nmilk,none\n"), header=True)
    assert cells == {"milk": ["none", "milk", "milk"], "eggs": ["eggs", "eggs", "none"]}


def test_header_is_detected_when_some_names_are_values(write):
    rows = list(product([("smoker", "ill"), ("non-smoker", "well")], ["male", "female"])) * 15
    result = rsr.reduce(
        write("smoker,male,outcome\n" + format_rows(*([habit, sex, state] for (habit, state), sex in rows)))
    )
    assert (result.reduct, result.table.rows) == (["smoker"], 60)
    assert any("--no-header" in note for note in result.notes)


def test_ambiguous_header_is_an_error(write):
    path = write(format_rows(["north", "small", "red", "ok"], *ROWS))
    with pytest.raises(rsr.InputError, match="--header or --no-header"):
        read_cells(path)
    assert len(read_cells(path, header=True)["north"]) == 12
    assert len(read_cells(path, header=False)["c1"]) == 13


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("comments", ["", "# exported\n# by a, b; c, d; e\n#\n"])
@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [("#channel", ["#dev", "#ops", "#dev", "dm"] * 15), ("#", [f"#{number}" for number in range(1001, 1061)])],
)
def test_rows_that_start_with_a_hash_are_data(write, delimiter, comments, header, name, values):
    rows = [[value, *row[1:3]] for value, row in zip(values, ROWS * 5, strict=True)]
    cells = read_cells(
        write(comments + format_rows([name, "size", "colour"], *rows, delimiter=delimiter)), header=header
    )
    assert cells[name] == values


def test_header_with_unnamed_index_is_not_a_title(write):
    path = write(",size,ok\n0,huge,maybe\n" + "".join(f"{index},small,yes\n" for index in range(1, 30)))
    assert list(read_cells(path)) == ["c1", "size", "ok"]


FIRST_TABLE = [["size", "n", "kind"], *(["SL"[index % 2], index % 4, "xy"[index % 2]] for index in range(20))]


@pytest.mark.parametrize("title", [[], [["Table 2"]]])
def test_second_table_is_not_appended(write, write_workbook, title):
    rows = [*FIRST_TABLE, [], *title, ["colour", "w", "ok"], *[["red", 1, "t"]] * 5]
    cells, notes = read_cells_and_notes(write_workbook(rows))
    assert cells["size"] == ["S", "L"] * 10
    assert "second table, from row 23" in notes
    assert len(read_cells(write_workbook(rows), skip_rows="none")["size"]) == len(rows) - 2
    line_range = f"23-{len(rows)}"
    with pytest.raises(rsr.InputError, match=rf"(?s)line 23: a second table.*--skip-rows {line_range}\."):
        read_cells(write(format_rows(*rows)))
    assert read_cells(write(format_rows(*rows)), skip_rows=line_range) == cells


def test_narrower_second_table_is_not_appended(write, write_workbook):
    first_table = [["name", "size", "ok"], *([f"item {index}", "SL"[index % 2], "yes"] for index in range(8))]
    rows = [*first_table, [], ["Code", "Meaning", ""], ["A", "first", ""], ["B", "second", ""]]
    assert read_cells(write_workbook(rows))["size"] == ["S", "L"] * 4
    with pytest.raises(rsr.InputError, match="--skip-rows 11-13"):
        read_cells(write(format_rows(*rows)))
    unlabelled_rows = [*first_table, [], ["item 8", "S", ""], ["item 9", "L", ""]]
    assert read_cells(write_workbook(unlabelled_rows))["size"] == ["S", "L"] * 5


def test_longer_second_table_in_sheet_is_an_error(write_workbook):
    path = write_workbook([*FIRST_TABLE, [], ["colour", "w", "ok"], *[["red", 1, "t"]] * 50])
    with pytest.raises(rsr.InputError, match="line 23: a second table"):
        read_cells(path)
    assert read_cells(path, skip_rows="1-21")["colour"] == ["red"] * 50


def test_second_header_above_similar_rows_is_an_error(write_workbook):
    path = write_workbook([*FIRST_TABLE, [], ["format", "count", "type"], *FIRST_TABLE[1:]])
    with pytest.raises(rsr.InputError, match="--skip-rows 23-43"):
        read_cells(path)
    assert len(read_cells(path, header=True)["size"]) == 41


@pytest.mark.parametrize("first_row", [["XL", 3, "z"], FIRST_TABLE[0]])
def test_rows_after_a_blank_row_continue_the_table(write, write_workbook, first_row):
    rows = [*FIRST_TABLE, [], first_row, *[["XL", 2, "z"]] * 5]
    for path in (write_workbook(rows), write(format_rows(*rows))):
        assert read_cells(path)["n"][-5:] == ["2"] * 5
