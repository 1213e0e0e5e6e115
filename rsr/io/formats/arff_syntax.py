"""ARFF tokens, quoting and escape sequences, shared by the reader and the writer."""

import re

from rsr.base.errors import InputError

WHITESPACE = " \t\n\r\f\v"  # Other Unicode spaces are part of a value, and Weka writes them unquoted.
QUOTED_REGEX = r"""'(?:[^'\\\r\n]++|\\.)*+'|"(?:[^"\\\r\n]++|\\.)*+\""""
_UNQUOTED_REGEX = r"""[^\s,{}%'"][^\s,{}%]*+"""
VALUE_PATTERN = re.compile(f"{QUOTED_REGEX}|{_UNQUOTED_REGEX}", re.ASCII)
COMMENT_PATTERN = re.compile(rb"^[ \t]*%[^\r\n]*", re.MULTILINE)
ARFF_PREFIX_PATTERN = re.compile(rb"(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
_TOKEN_PATTERN = re.compile(rf"""{QUOTED_REGEX}|{_UNQUOTED_REGEX}|[{{}}]|%.*|['"]""", re.ASCII)
_CHARACTER_BY_ESCAPE = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "a": "\a", "v": "\v"}
_ESCAPE_TABLE = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def tokenize_line(line: str) -> list[str]:
    """Return the braces and the values (still quoted) in `line`. Commas and spaces are separators."""
    if line.isascii() and not ("'" in line or '"' in line or "%" in line):  # Several times faster than the pattern.
        return line.replace(",", " ").replace("{", " { ").replace("}", " } ").split()
    tokens = _TOKEN_PATTERN.findall(line)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if "'" in tokens or '"' in tokens:
        raise InputError("a quote is not closed", "Close it, and escape a quote inside a value with a backslash.")
    return tokens


def unquote_token(token: str) -> str:
    r"""Return `token` without its quotes and with escape sequences decoded.

    >>> unquote_token(r"'it\'s \101'")
    "it's A"
    """
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)", _decode_escape, token[1:-1]) if "\\" in token else token[1:-1]


def _decode_escape(match: re.Match[str]) -> str:
    return chr(int(match[1], 8)) if match[1][0] in "01234567" else _CHARACTER_BY_ESCAPE.get(match[1], match[1])


def quote_token(text: str) -> str:
    """Return `text` as an ARFF token, quoted and escaped if necessary."""
    is_safe_unquoted = re.fullmatch(r"[\w.+-]+", text, re.ASCII)
    return text if is_safe_unquoted else "'" + text.translate(_ESCAPE_TABLE) + "'"
