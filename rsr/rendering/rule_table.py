"""Rules as aligned text. A Rich table is unsuitable because it wraps inside conditions."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from rsr.base.formatting import escape_control_characters
from rsr.rendering.page import RuleRow

_SEPARATOR = "  "
_MIN_PREMISE_WIDTH = 20


def format_rule_table(headers: Sequence[str], rules: Sequence[RuleRow], width: int) -> Text:
    """Return `rules` under `headers`, wrapped to `width` between conditions.

    A rule's cells are on the last line of its conditions, or on an extra line if the last condition is too long.
    """
    cells = [[header.removesuffix(">") for header in headers[1:]]]
    cells += [[escape_control_characters(cell) for cell in rule.cells] for rule in rules]
    header_line, *cell_lines = _align_columns(cells, [header.endswith(">") for header in headers[1:]])
    number_width = len(str(max((rule.number for rule in rules), default=0)))
    indent = " " * number_width + _SEPARATOR
    premise_width = max(width - len(indent) - len(_SEPARATOR) - cell_len(header_line), _MIN_PREMISE_WIDTH)
    premises = [_wrap_conditions(rule.conditions, premise_width) for rule in rules]
    lengths = [cell_len(line) for lines in premises for line in lines]
    premise_width = max([len(headers[0]), *(length for length in lengths if length <= premise_width)])

    titles = ["#".rjust(number_width), _pad_right(headers[0], premise_width), header_line]
    output_lines = [Text(_SEPARATOR.join(titles), "bold")]
    for rule, lines, cell_line in zip(rules, premises, cell_lines, strict=True):
        last_line = lines.pop() if cell_len(lines[-1]) <= premise_width else ""
        first_line, *continuation_lines = [*lines, _pad_right(last_line, premise_width) + _SEPARATOR + cell_line]
        output_lines.append(Text(str(rule.number).rjust(number_width) + _SEPARATOR + first_line))
        output_lines += [Text(indent + line) for line in continuation_lines]
        if rule.annotation:
            output_lines.append(Text(indent + escape_control_characters(rule.annotation), "italic"))
    return Text("\n").join(output_lines)


def _align_columns(rows: list[list[str]], numeric_flags: list[bool]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        _SEPARATOR.join(
            cell.rjust(width) if is_numeric else _pad_right(cell, width)
            for cell, width, is_numeric in zip(row, widths, numeric_flags, strict=True)
        )
        for row in rows
    ]


def _wrap_conditions(conditions: list[str], width: int) -> list[str]:
    """Return `conditions` joined by AND, in lines of at most `width` cells, without splitting a condition."""
    lines = [escape_control_characters(conditions[0])]
    for condition in conditions[1:]:
        phrase = "AND " + escape_control_characters(condition)
        if cell_len(lines[-1]) + 1 + cell_len(phrase) <= width:
            lines[-1] += " " + phrase
        else:
            lines.append(phrase)
    return lines


def _pad_right(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
