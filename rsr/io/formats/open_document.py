"""A scan of an OpenDocument workbook before calamine loads it, which expands the repeated cells of every sheet."""

import zipfile
from collections import defaultdict
from xml.parsers import expat

from rsr.io.formats.workbook_limits import validate_expanded_size

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # the zero-based row and column of its first and last cell

_CELL_TAGS = ("table:table-cell", "table:covered-table-cell")
_CONTENT_ATTRIBUTES = ("office:value-type", "office:value", "office:string-value", "table:formula")


def scan_open_document(archive: zipfile.ZipFile, source_name: str) -> dict[str, list[CellRange]]:
    """Return the merged ranges in `archive` by sheet title. Raise InputError if its cells exceed the limits."""
    scanner = _ContentScanner(source_name)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = scanner.start_element
    parser.CharacterDataHandler = lambda text: scanner.add_text(len(text))
    with archive.open("content.xml") as stream:
        parser.ParseFile(stream)
    scanner.validate_size()
    return scanner.merged_ranges


class _ContentScanner:
    """Counts the cells and the text of all sheets, as they are after the expansion of repeated rows and columns."""

    def __init__(self, source_name: str) -> None:
        self.merged_ranges: dict[str, list[CellRange]] = defaultdict(list)
        self._source_name = source_name
        self._stored_count = 0
        self._text_length = 0
        self._title = ""
        self._sheet_sizes: list[tuple[int, int]] = [(0, 0)]  # rows and columns, from A1 to the last value
        self._rows = range(0)  # covered by the current row element
        self._columns = range(0)  # covered by the current cell element
        self._copy_count = 0  # of the current cell element; 0 if it is empty

    def start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _CELL_TAGS:
            self._start_cell(attributes)
        elif tag == "table:table-row":
            self._rows = _advance_range(self._rows, _parse_count(attributes, "table:number-rows-repeated"))
            self._columns = range(0)
        elif tag == "text:s":  # a run of spaces
            self.add_text(_parse_count(attributes, "text:c"))
        elif tag == "table:table":
            self._title = attributes.get("table:name", "")
            self._sheet_sizes.append((0, 0))
            self._rows = range(0)

    def _start_cell(self, attributes: dict[str, str]) -> None:
        self._columns = _advance_range(self._columns, _parse_count(attributes, "table:number-columns-repeated"))
        if attributes.keys().isdisjoint(_CONTENT_ATTRIBUTES):
            self._copy_count = 0
            return
        self._copy_count = len(self._rows) * len(self._columns)
        self._stored_count += 1
        self._sheet_sizes[-1] = self._rows.stop, max(self._sheet_sizes[-1][1], self._columns.stop)
        self.add_text(len(attributes.get("office:string-value", "")) + len(attributes.get("table:formula", "")))
        row_span = _parse_count(attributes, "table:number-rows-spanned")
        column_span = _parse_count(attributes, "table:number-columns-spanned")
        if row_span * column_span > 1:
            top, left = self._rows.start, self._columns.start
            self.merged_ranges[self._title].append(((top, left), (top + row_span - 1, left + column_span - 1)))

    def add_text(self, length: int) -> None:
        self._text_length += length * self._copy_count

    def validate_size(self) -> None:
        cell_count = sum(row_count * column_count for row_count, column_count in self._sheet_sizes)
        validate_expanded_size(cell_count, self._stored_count, self._text_length, self._source_name)


def _advance_range(previous: range, count: int) -> range:
    return range(previous.stop, previous.stop + count)


def _parse_count(attributes: dict[str, str], name: str) -> int:
    """Return the attribute `name`, by default 1. Raise ExpatError unless it is a natural number of up to 18 digits."""
    text = attributes.get(name)
    if text is None:
        return 1
    if not text.isdecimal() or len(text) > 18:
        raise expat.ExpatError(f"{name} is {text[:40]!r}")
    return int(text)
