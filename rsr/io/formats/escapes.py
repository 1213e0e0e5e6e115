r"""Quoting in delimited text: the standard's doubled quotes, and the backslash escapes of MySQL and R.

A backslash escapes only a quote, the delimiter, a line break or a backslash. Any other is literal, as in `\N`.
"""

import re

_ESCAPE_PATTERN = re.compile(rb"\\.", re.DOTALL)


def has_valid_quoting(text: bytes, delimiter: str, has_escapes: bool = False) -> bool:
    """Return whether every cell in `text` that starts with a quote also ends with its closing quote."""
    terminators = rb"\r\n" + re.escape(delimiter).encode()
    padding = b"" if delimiter == " " else b" *+"
    cell = rb'%s(?:"(?:[^"]++|"")*+"%s|(?!")[^%s]*+)' % (padding, padding, terminators)
    return bool(re.fullmatch(rb"%s(?:[%s]%s)*+" % (cell, terminators, cell), mask_escapes(text, has_escapes)))


def mask_escapes(text: bytes, has_escapes: bool) -> bytes:
    """Return `text`; if `has_escapes`, with two ordinary characters in place of each escape sequence."""
    return _ESCAPE_PATTERN.sub(b"__", text) if has_escapes else text


def escape_literal_backslashes(text: bytes, delimiter: str) -> bytes:
    r"""Return `text` with its literal backslashes doubled, as Arrow and the `csv` module would drop them.

    >>> print(escape_literal_backslashes(rb"2\, a\\b,\N", ",").decode())
    2\, a\\b,\\N
    """
    return re.sub(rb'(\\[\\"\r\n%s])|(\\)' % re.escape(delimiter).encode(), rb"\1\2\2", text)
