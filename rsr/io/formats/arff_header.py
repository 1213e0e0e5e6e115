"""Parsing of ARFF declarations, in the Weka and KEEL dialects."""

import re
from dataclasses import dataclass, field

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.io.formats.arff_dates import DatePattern
from rsr.io.formats.arff_syntax import QUOTED_REGEX, WHITESPACE, tokenize_line, unquote_token
from rsr.io.limits import validate_column_count
from rsr.io.raw_table import DeclaredType
from rsr.io.sources.file import LineIterator, Source

_DECLARATION_PATTERN = re.compile(r"@([a-zA-Z]+)\s*(.*)", re.DOTALL | re.ASCII)
_ATTRIBUTE_PATTERN = re.compile(rf"({QUOTED_REGEX}|[^\s{{'\"%][^\s{{]*)[\s,]*(\{{|[a-zA-Z]+)(.*)", re.DOTALL | re.ASCII)
_TYPE_BY_KEYWORD: dict[str, DeclaredType] = {
    **dict.fromkeys(("numeric", "real", "integer"), "numeric"),
    **dict.fromkeys(("string", "interval", "subset"), "label"),
    "date": "date",
    "relational": "nested",
}


@dataclass(frozen=True)
class ArffAttribute:
    name: str
    data_type: DeclaredType
    labels: tuple[str, ...] | None = None
    date_pattern: DatePattern | None = None


@dataclass
class ArffHeader:
    attributes: list[ArffAttribute] = field(default_factory=list)
    inputs: list[str] | None = None
    outputs: list[str] | None = None
    has_bracketed_values: bool = False  # KEEL intervals and subsets
    end_offset: int = 0  # byte offset of the line after @data


def read_header(source: Source, data: bytes) -> ArffHeader:
    """Return the header of `data`. An error gives the name of `source` and the line number."""
    lines = LineIterator(data)
    try:
        return _parse_header(lines)
    except InputError as error:
        raise source.create_error(error.cause, error.fix, max(lines.line_number, 1)) from None


def _parse_header(lines: LineIterator) -> ArffHeader:
    """Consume `lines` through @data, and return their declarations."""
    header = ArffHeader()
    nesting_depth = 0  # Attributes inside a relational attribute are not columns.
    for line in lines:
        text = line.lstrip().rstrip(WHITESPACE)
        if not text or text.startswith("%"):
            continue
        match = _DECLARATION_PATTERN.match(text)
        keyword, arguments = (match[1].lower(), match[2]) if match else ("", "")
        if keyword == "data":
            if not header.attributes or tokenize_line(arguments):
                fix = "Declare each column with @attribute, and put @data on a separate line."
                raise InputError("@data is misplaced", fix)
            header.end_offset = lines.offset
            return header
        if keyword == "attribute":
            attribute = _parse_attribute(arguments, lines, header)
            if not nesting_depth:
                header.attributes.append(attribute)
                validate_column_count(len(header.attributes))
            if attribute.data_type == "nested":
                nesting_depth += 1
        elif keyword == "end" and nesting_depth:
            nesting_depth -= 1
        elif keyword in ("inputs", "input"):
            header.inputs = [unquote_token(token) for token in tokenize_line(arguments)]
        elif keyword in ("outputs", "output"):
            header.outputs = [unquote_token(token) for token in tokenize_line(arguments)]
        elif keyword != "relation":
            cause = f"expected @relation, @attribute or @data, but found {quote_value(text)}"
            raise InputError(cause, "Start a comment with %. If the file is not ARFF, pass --format.")
    raise InputError("the file ends before @data", "Add @data and the rows after the declarations.")


def _parse_attribute(text: str, lines: LineIterator, header: ArffHeader) -> ArffAttribute:
    """Return the attribute that `text` declares, and record in `header` whether its values are bracketed."""
    match = _ATTRIBUTE_PATTERN.fullmatch(text)
    if not match or not (match[2] == "{" or match[2].lower() in _TYPE_BY_KEYWORD):
        fix = "Write @attribute NAME TYPE, with numeric, string, date or {labels}; quote a name with spaces."
        raise InputError(f"there is no attribute name and type in {quote_value(text)}", fix)
    name = unquote_token(match[1])
    keyword = match[2].lower()
    if keyword == "{":
        return ArffAttribute(name, "label", _parse_label_list(name, match[3], lines))
    if keyword == "date":
        arguments = tokenize_line(match[3])
        return ArffAttribute(name, "date", date_pattern=DatePattern(unquote_token(arguments[0]) if arguments else ""))
    if keyword in ("interval", "subset"):
        header.has_bracketed_values = True
    return ArffAttribute(name, _TYPE_BY_KEYWORD[keyword])


def _parse_label_list(attribute_name: str, text: str, lines: LineIterator) -> tuple[str, ...]:
    """Return the distinct labels of the list that starts in `text` and may continue in `lines`."""
    tokens = tokenize_line(text)
    line_tokens = tokens
    while "}" not in line_tokens:
        next_line = next(lines, "@")
        if next_line.lstrip().startswith("@"):
            raise InputError(f"the labels of {quote_value(attribute_name)} are not closed", "End the list with }.")
        line_tokens = tokenize_line(next_line)
        tokens += line_tokens
    return tuple(dict.fromkeys(map(unquote_token, tokens[: tokens.index("}")])))
