"""Formatting of numbers, lists and user-supplied text for messages and views."""

import re
from collections.abc import Sequence

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MAX_QUOTED_LENGTH = 60


def escape_control_characters(text: str) -> str:
    """Return `text` with control and bidirectional formatting characters replaced by backslash escapes."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_spreadsheet_formula(cell: str) -> str:
    """Return `cell`, prefixed with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def format_count(number: int, noun: str) -> str:
    """Return `number` followed by the singular or plural of `noun`, as in "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(names: Sequence[object], max_items: int = 8) -> str:
    """Return the leading `names`, comma-separated, and the count of the rest, as in "a, b and 1 more"."""
    text = ", ".join(map(str, names[:max_items]))
    return text if len(names) <= max_items else f"{text} and {len(names) - max_items:,} more"


def quote_value(text: object) -> str:
    """Return `text` as a quoted string, truncated to `_MAX_QUOTED_LENGTH` characters."""
    text = str(text)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")


def format_fraction(value: float | None) -> str:
    """Return the fraction `value` with at least 4 decimals, or "-" for None. Only exactly 0 and 1 print as such."""
    return "-" if value is None else f"{value:.{_count_decimals(value, 4)}f}"


def format_percent(fraction: float | None) -> str:
    """Return `fraction` as a percentage, or "-" for None. Only exactly 0 and 1 print as 0% and 100%.

    >>> format_percent(0.8594), format_percent(0.99996), format_percent(1)
    ('85.9%', '99.996%', '100%')
    """
    if fraction is None:
        return "-"
    decimals = 0 if fraction in (0, 1) else _count_decimals(fraction, 3) - 2
    return f"{fraction:.{decimals}%}"


def _count_decimals(fraction: float, min_decimals: int) -> int:
    """Return the fewest decimals, from `min_decimals` up, at which `fraction` is not rounded to 0 or 1."""
    decimals = min_decimals
    while 0 < fraction < 1 and round(fraction, decimals) in (0, 1):
        decimals += 1
    return decimals


def format_distinct_fractions(*values: float) -> list[str]:
    """Return the fractions `values` with enough decimals to distinguish them from each other and from 0 and 1."""
    distinct_values = {0.0, 1.0, *values}
    for decimals in range(4, 18):
        if len({round(value, decimals) for value in distinct_values}) == len(distinct_values):
            return [f"{value:.{decimals}f}" for value in values]
    return [repr(value) for value in values]


def format_score(score: float | None, spread: float | None = None) -> str:
    """Return the accuracy or R² `score` with 3 decimals and an optional `spread`, or "-" for None.

    >>> format_score(-0.0001), format_score(0.85, 0.01)
    ('0.000', '0.850 ±0.010')
    """
    if score is None:
        return "-"
    return f"{score:z.3f}" if spread is None else f"{score:z.3f} ±{spread:.3f}"
