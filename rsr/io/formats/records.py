"""Record-by-record parsing of delimited text, and detection of the delimiter and of backslash escapes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rsr.io.formats.csv_parser import parse_lines
from rsr.io.formats.escapes import has_valid_quoting
from rsr.io.formats.layout import find_modal_width, find_saved_header, is_blank
from rsr.io.raw_table import SavedLayout
from rsr.io.sources.file import LineIterator

MIN_SAMPLE_RECORDS = 8  # takes precedence over `_SAMPLE_BYTES`
_MAX_SAMPLE_RECORDS = 200
_SAMPLE_BYTES = 1 << 17
_DELIMITER_SAMPLE_RECORDS = 50
_DELIMITERS = "\t;|,"  # The earlier one wins a tie, as it is less likely to occur inside a cell.


class DelimitedRecord(NamedTuple):
    cells: list[str]
    first_line: int
    last_line: int
    start_offset: int  # in bytes
    end_offset: int


def parse_records(
    data: bytes, delimiter: str, start_offset: int = 0, blank_width: int | None = None, has_escapes: bool = False
) -> Iterator[DelimitedRecord]:
    """Yield the records of `data` from `start_offset`. A blank one is skipped unless it has `blank_width` cells."""
    lines = LineIterator(data)
    while lines.offset < start_offset:
        next(lines)
    first_line = lines.line_number + 1
    offset = lines.offset
    normalized_lines = (line.replace("\t", " ").strip() + "\n" for line in lines) if delimiter == " " else lines
    for cells in parse_lines(normalized_lines, delimiter, has_escapes):
        if not is_blank(cells) or max(len(cells), 1) == blank_width:
            yield DelimitedRecord(cells or [""], first_line, lines.line_number, offset, lines.offset)
        first_line = lines.line_number + 1
        offset = lines.offset


def sample_records(
    data: bytes, delimiter: str, start_offset: int = 0, max_count: int = _MAX_SAMPLE_RECORDS, has_escapes: bool = False
) -> list[DelimitedRecord]:
    """Return the first `max_count` non-blank records of `data` from `start_offset`, or fewer if they are long."""
    sample: list[DelimitedRecord] = []
    for record in islice(parse_records(data, delimiter, start_offset, has_escapes=has_escapes), max_count):
        sample.append(record)
        if record.end_offset > _SAMPLE_BYTES and len(sample) >= MIN_SAMPLE_RECORDS:
            break
    return sample


def detect_escapes(data: bytes, delimiter: str) -> bool:
    r"""Return whether escapes leave fewer records of `data` malformed, and none that has a backslash.

    >>> detect_escapes(b'a,b\n"2\\" pipe",x\n', ","), detect_escapes(b'a,b\n"C:\\dir\\",x\n', ",")
    (True, False)
    """
    if delimiter == "\\" or b"\\" not in data or not re.search(rb'\\["\n%s]' % re.escape(delimiter).encode(), data):
        return False
    standard_faults = _list_malformed_records(data, delimiter, has_escapes=False)
    if not standard_faults:
        return False
    escaped_faults = _list_malformed_records(data, delimiter, has_escapes=True)
    return len(escaped_faults) < len(standard_faults) and not any(b"\\" in text for text in escaped_faults)


def allows_escapes(data: bytes, delimiter: str) -> bool:
    """Return whether escapes leave no record of `data` malformed that has a backslash."""
    escaped_faults = _list_malformed_records(data, delimiter, has_escapes=True)
    return delimiter != "\\" and not any(b"\\" in text for text in escaped_faults)


def _list_malformed_records(data: bytes, delimiter: str, has_escapes: bool) -> list[bytes]:
    """Return the text of each record in `data` that has invalid quoting or lacks the most frequent width."""
    texts_by_width = defaultdict[int, list[bytes]](list)
    malformed_texts: list[bytes] = []
    for record in parse_records(data, delimiter, has_escapes=has_escapes):
        text = data[record.start_offset : record.end_offset]
        is_valid = b'"' not in text or has_valid_quoting(text, delimiter, has_escapes)
        (texts_by_width[len(record.cells)] if is_valid else malformed_texts).append(text)
    for texts in sorted(texts_by_width.values(), key=len)[:-1]:
        malformed_texts += texts
    return malformed_texts


def _sample_rows(data: bytes, delimiter: str) -> list[list[str]]:
    has_escapes = detect_escapes(data[: data.rfind(b"\n", 0, _SAMPLE_BYTES) + 1], delimiter)
    return [record.cells for record in sample_records(data, delimiter, 0, _DELIMITER_SAMPLE_RECORDS, has_escapes)]


class _DelimiterScore(NamedTuple):
    """How well a delimiter splits the first records. A better score compares greater."""

    consistency: float  # fraction of the records with the modal width; 0 if that width is 1
    is_expected_tab: bool
    width: int


def detect_delimiter(data: bytes, default: str) -> str:
    """Return the delimiter that gives the most records of `data` one width above 1; `default` if none occurs."""

    def score_delimiter(delimiter: str) -> _DelimiterScore:
        rows = _sample_rows(data, delimiter)
        uncommented_rows = [row for row in rows if not row[0].startswith("#")]
        widths = list(map(len, uncommented_rows or rows)) or [1]
        width, row_count = Counter(reversed(widths)).most_common(1)[0]
        has_r_header = delimiter == " " and widths[0] == width - 1 and data.startswith(b'"')
        if has_r_header:
            row_count += 1
        return _DelimiterScore(row_count / len(widths) if width > 1 else 0, delimiter == default == "\t", width)

    head = data[:_SAMPLE_BYTES]
    scores = {delimiter: score_delimiter(delimiter) for delimiter in _DELIMITERS if delimiter.encode() in head}
    best = max(scores, key=scores.__getitem__, default=default)
    is_semicolon_tied = best == "," and ";" in scores and scores[";"].consistency >= scores[","].consistency
    if is_semicolon_tied and re.search(rb"\d,\d+;", head):
        return ";"  # The commas are decimal marks.
    if best in scores and scores[best].consistency:
        return best
    return " " if score_delimiter(" ").consistency > 0.9 else best


def detect_batch_delimiter(data: bytes, default: str, saved_layout: SavedLayout) -> str:
    """Return the delimiter of `saved_layout`, unless `data` clearly uses another."""
    saved = saved_layout.file_options.delimiter or default
    detected = detect_delimiter(data, default)
    samples = {delimiter: _sample_rows(data, delimiter) for delimiter in (saved, detected)}
    match_counts = {delimiter: find_saved_header(rows, saved_layout)[1] for delimiter, rows in samples.items()}
    if any(match_counts.values()):
        return max(match_counts, key=match_counts.__getitem__)
    if saved_layout.file_options.header is not False or not samples[saved]:
        return detected
    has_several_columns = find_modal_width(samples[saved]) > 1
    may_be_one_column = len(saved_layout.names) <= 2 and detected in " ,"  # as in "New York" or "1,5"
    return saved if has_several_columns or may_be_one_column else detected
