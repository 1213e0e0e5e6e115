"""No result depends on how the input is divided into files and byte ranges."""

import csv
import random
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rsr
from rsr.base.options import FileOptions
from rsr.io.concatenation import read_file_set
from rsr.io.read import read_raw_table
from rsr.io.sources import byte_ranges
from rsr.io.sources.inputs import find_input
from rsr.io.splits import list_splits

HEADER = "part,amount,d\n"
ROW_COUNT = 600
# The value of each cell, by its text in the file.
CELL_VALUES = {
    "bolt": "bolt",
    '5" nail': '5" nail',
    '"two\nlines"': "two\nlines",
    '"x,1,y\nx,2,y\n"': "x,1,y\nx,2,y\n",
    '"\n""quoted"",\n"': '\n"quoted",\n',
    '"a, b"': "a, b",
    '""': "",
}


class GeneratedTable(NamedTuple):
    records: list[str]  # The text of each row, with any blank line or repeated header above it.
    rows: list[tuple[str, str, str]]
    row_numbers: list[int]
    footer: str
    line_end: str


@st.composite
def generate_tables(draw):
    rng = random.Random(draw(st.integers(0, 1 << 30)))
    frequent_cells = ["bolt", *draw(st.sets(st.sampled_from(list(CELL_VALUES)), min_size=1).map(sorted))]
    cells = ["bolt"] * 5 + rng.choices(frequent_cells, k=ROW_COUNT - 5)
    cells[rng.randrange(ROW_COUNT)] = '5" nail'
    line_end = draw(st.sampled_from(["\n", "\r\n"]))
    table = GeneratedTable([], [], [], draw(st.sampled_from(["", "Source: census\n", "Source: census,,\n"])), line_end)
    row_number = 1
    for cell in cells:
        amount, decision = str(rng.randrange(1, 4)), rng.choice("xy")
        prefix = rng.choices(["", "\n", HEADER], [50, 1, 1])[0] if table.rows else ""
        row_number += prefix == HEADER
        table.records.append(f"{prefix}{cell},{amount},{decision}\n")
        table.rows.append((CELL_VALUES[cell].replace("\n", line_end), amount, decision))
        table.row_numbers.append(row_number)
        row_number += 1
    return table


def write_layouts(table, has_totals=False):
    """Yield `table` in 1, 2 and 12 files, as its directory and the path and first line of each record's row."""
    for file_count in (1, 2, 12):
        with tempfile.TemporaryDirectory() as directory:
            locations = []
            for start, end in pairwise(range(0, ROW_COUNT + 1, ROW_COUNT // file_count)):
                path = Path(directory, f"{start}.csv")
                text = HEADER
                for record in table.records[start:end]:
                    locations.append((str(path), text.count("\n") + 1 + record.startswith(("\n", HEADER))))
                    text += record
                if has_totals:
                    text += f"Total,{sum(int(row[1]) for row in table.rows[start:end])},\n"
                path.write_text(text + table.footer, newline=table.line_end)
            yield directory, locations


def list_split_sizes(directory):
    """Return the values of `split_bytes` for one, a few and many byte ranges in each file of `directory`."""
    return [sys.maxsize, 14_000, 1] if len(list(Path(directory).iterdir())) < 12 else [sys.maxsize]


@pytest.fixture(autouse=True)
def small_scan_blocks(monkeypatch):
    monkeypatch.setattr(byte_ranges, "_BLOCK_BYTES", 16)


@settings(max_examples=15)
@given(generate_tables(), st.booleans(), st.integers(0, ROW_COUNT - 1))
def test_cells_and_row_locations_do_not_depend_on_the_splits(table, has_totals, row_index):
    for directory, locations in write_layouts(table, has_totals):
        raw_tables = [read_file_set(directory, FileOptions(), split_bytes=size) for size in list_split_sizes(directory)]
        if locations[0][0] == locations[-1][0]:
            raw_tables.append(read_raw_table(locations[0][0], FileOptions()))
        for raw in raw_tables:
            assert list(zip(*(column.expand_cells().to_pylist() for column in raw.columns), strict=True)) == table.rows
            assert (raw.source_rows + 1).tolist() == table.row_numbers
            assert raw.file_options.has_footer == (has_totals or bool(table.footer))
            error = raw.create_error("cause", "fix", row_index)
            assert (error.path, error.line) == locations[row_index]


@settings(max_examples=15)
@given(generate_tables(), st.integers(20, ROW_COUNT - 2), st.sampled_from(["nut,1,x,extra\n", '"nut,1,x\n']))
def test_malformed_row_is_located_whatever_the_splits(table, row_index, malformed_record):
    table.records[row_index] = malformed_record
    for directory, locations in write_layouts(table):
        for split_bytes in list_split_sizes(directory):
            with pytest.raises(rsr.InputError, match=r"found \d fields?|not closed") as caught:
                read_file_set(directory, FileOptions(header=True, delimiter=","), split_bytes=split_bytes)
            assert (caught.value.path, caught.value.line) == locations[row_index]


def test_split_sizes_give_one_two_and_many_ranges(write):
    files = find_input(write(HEADER + "bolt,1,x\n" * ROW_COUNT), FileOptions()).files

    def count_splits(split_bytes):
        return len(list_splits(files, FileOptions(), None, split_bytes, lambda task, items: list(map(task, items))))

    assert list(map(count_splits, list_split_sizes(Path(files[0].path).parent))) == [1, 2, 11]


def test_skipped_line_with_an_unclosed_quote_does_not_move_the_boundaries(write):
    path = write(HEADER + '"a remark\n' + 'bolt,1,"\nx"\n' * ROW_COUNT)
    assert read_file_set(str(path), FileOptions(skip_rows=2), split_bytes=1).row_count == ROW_COUNT


@given(st.text('a, "\n', max_size=12), st.sampled_from(",; "))
def test_quote_state_is_that_of_the_csv_module(text, delimiter):
    *_, last_record = csv.reader(f"{text}\nend".splitlines(True), delimiter=delimiter, skipinitialspace=True)
    assert byte_ranges.is_quote_open(f"{text}\n".encode(), delimiter) == (last_record != ["end"])
