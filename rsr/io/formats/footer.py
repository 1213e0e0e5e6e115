"""Detection of footer lines below a table, such as a source citation or a page number."""

import re
from collections.abc import Sequence

from rsr.base.formatting import format_count, quote_value
from rsr.io.formats.csv_parser import parse_lines

MAX_FOOTER_LINES = 50
_TAIL_BYTES = 1 << 16
_FOOTER_PATTERN = re.compile(
    r"(sources?|notes?|copyright|generated|exported|created|printed|downloaded|retrieved|end of)[: ].+"
    r"|page \d+.*|\(\d+ rows?\b.*|[^\W\d][\w ]*: .+|[#*©†]\S* .+|//.*",
    re.IGNORECASE,
)
_MIN_SENTENCE_WORDS = 4


def is_footer_text(text: str, allow_sentence: bool = True) -> bool:
    """Return whether `text` resembles a footer instead of a row's first cell. `allow_sentence` accepts any prose.

    >>> [is_footer_text(text) for text in ("Source: census", "Page 1 of 2", "All figures in euros", "Salt Lake City")]
    [True, True, True, False]
    """
    if _FOOTER_PATTERN.fullmatch(text.strip()):
        return True
    return allow_sentence and len(text.split()) >= _MIN_SENTENCE_WORDS


def format_footer_note(lines: Sequence[str]) -> str:
    return f"Skipped {format_count(len(lines), 'line')} below the table, starting with {quote_value(lines[0].strip())}."


def split_footer(text: bytes, delimiter: str, min_width: int) -> tuple[bytes, list[str]]:
    """Return the rows of `text` and its footer: the last lines below `min_width` cells that start with footer text.

    Any other short line is kept and causes an error, because the file may be truncated.
    """
    tail = text[-_TAIL_BYTES:].splitlines(keepends=True)
    if len(text) > _TAIL_BYTES:
        del tail[0]  # It may be a partial line.
    footer_start = len(tail)
    for index in reversed(range(len(tail))[-MAX_FOOTER_LINES:]):
        line = tail[index].decode().strip("\r\n")
        if not line.strip():
            continue
        cells = next(parse_lines([line], delimiter))
        if len(cells) >= min_width or line.count('"') % 2:
            break
        is_single_cell = len(cells) == 1
        is_detached_phrase = index > 0 and not tail[index - 1].strip() and " " in cells[0].strip()
        if is_footer_text(cells[0], allow_sentence=is_single_cell) or (is_single_cell and is_detached_phrase):
            footer_start = index
    footer_lines = tail[footer_start:]
    body = text[: len(text) - sum(map(len, footer_lines))]
    return body, [line.decode() for line in footer_lines if line.strip()]
