"""A backslash is an escape character only in a file that is malformed otherwise."""

import csv

import pytest
from support import run_cli

import rsr
from rsr.base.options import FileOptions
from rsr.io.concatenation import read_file_set
from rsr.io.read import read_raw_table


def read_parts(path):
    """Return the cells of the first column, and whether a note reports escapes."""
    table = read_raw_table(path, FileOptions())
    assert table.names == ["part", "depot", "reorder"]
    return table.columns[0].expand_cells().to_pylist(), any("backslashes" in note for note in table.notes)


def build_text(cells, delimiter=",", padding=""):
    rows = [("part", "depot", "reorder"), *((cell, padding + '"north"', "yes") for cell in cells)]
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("padding", ["", " "], ids=["Arrow", "csv module"])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (r'"pipe 2\" steel"', 'pipe 2" steel'),
        (r'"pipe 2\", steel"', 'pipe 2", steel'),
        (r'"pipe 2\""', 'pipe 2"'),
        (r'"the \"long\" pipe"', 'the "long" pipe'),
        (r"pipe 2\, steel", "pipe 2, steel"),
        ("pipe\\\nsteel", "pipe\nsteel"),
    ],
)
def test_escapes_are_decoded(write, cell, expected, padding):
    text = build_text(["hose", cell, r"\N", r'"C:\\dir\\"', cell, "valve"], padding=padding)
    assert read_parts(write(text)) == (["hose", expected, r"\N", "C:\\dir\\", expected, "valve"], True)


@pytest.mark.parametrize("delimiter", [";", "\t", " "])
def test_delimiter_is_detected_despite_escapes(write, delimiter):
    text = build_text([r'"pipe 2\" of steel"', '"hose"'] * 3, delimiter)
    assert read_parts(write(text)) == (['pipe 2" of steel', "hose"] * 3, True)


@pytest.mark.parametrize("footer", ["", "Source: the inventory\n"])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('"C:\\dir\\"', "C:\\dir\\"),
        ("C:\\dir\\", "C:\\dir\\"),
        (r"\\server\share", r"\\server\share"),
        (r'"say \""hi\"""', r"say \"hi\""),
    ],
)
def test_backslashes_in_standard_text_are_literal(write, cell, expected, footer):
    assert read_parts(write(build_text([cell, "hose", cell]) + footer)) == ([expected, "hose", expected], False)


@pytest.mark.parametrize("row_index", [0, 150_000])
def test_escape_is_found_anywhere_in_a_large_file(write, row_index):
    cells = ["hose"] * 150_001
    cells[row_index] = r'"the \"long\" pipe"'
    parts, has_note = read_parts(write(build_text(cells)))
    assert (len(parts), parts[row_index], has_note) == (150_001, 'the "long" pipe', True)


def test_split_size_does_not_change_escaped_cells(write):
    path = write(build_text([r'"pipe 2\""', "pipe\\\nsteel"] * 500))
    table = read_file_set(str(path), FileOptions(), split_bytes=4000)
    assert table.columns[0].expand_cells().to_pylist() == ['pipe 2"', "pipe\nsteel"] * 500


def test_short_row_among_escapes_is_reported_at_its_line(write):
    with pytest.raises(rsr.InputError, match=r"line 4.*found 2 fields"):
        rsr.reduce(write(build_text([r'"pipe 2\", steel"'] * 2) + "hose,south\nvalve,south,no\n"))


ESCAPED_TABLE = "part,reorder\n" + '"2\\", pipe",no\n"a\\\\b",yes\nhose,no\n' * 10


@pytest.mark.parametrize(
    "rows", ['"a\\\\b",yes\nhose,no\n', '"a\\b",yes\n"C:\\dir\\",no\n'], ids=["escaped", "standard"]
)
def test_batch_is_read_with_saved_escapes_unless_malformed(write, tmp_path, rows):
    rsr.rules(write(ESCAPED_TABLE), output=tmp_path / "rules.json")
    result = run_cli("predict", tmp_path / "rules.json", write("part,reorder\n" + rows, "batch.csv"), "-o", "-")
    first_row = next(csv.DictReader(result.stdout.splitlines()))
    assert (first_row["part"], first_row["predicted"]) == ("a\\b", "yes")


def test_tracked_batch_is_read_with_saved_escapes(write, tmp_path):
    rsr.Tracker.init(tmp_path / "state.rsr", write(ESCAPED_TABLE))
    batch_path = write('part,reorder\n"a\\\\b",no\n', "batch.csv")
    assert rsr.Tracker(tmp_path / "state.rsr").add_rows(batch_path).dependency < 1


@pytest.mark.parametrize("cell", [r'"2\" pipe"', r"2\, steel", "pipe\\\nsteel"])
@pytest.mark.parametrize("row_index", [100_000, 149_999])
def test_late_escape_applies_to_all_splits(write, cell, row_index):
    cells = [r'"a\\b"'] * 150_000
    cells[row_index] = cell
    table = read_file_set(str(write(build_text(cells))), FileOptions(), split_bytes=1 << 20)
    assert (table.row_count, table.columns[0].expand_cells().to_pylist().count(r"a\b")) == (150_000, 149_999)
