"""Attribute costs, from a mapping or from a file with a name and a cost in each row."""

import os
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from rsr.base.errors import InputError
from rsr.base.formatting import format_list, quote_value
from rsr.base.options import FileOptions
from rsr.io.column_names import ColumnResolver
from rsr.io.literals.numbers import parse_number
from rsr.io.read import read_raw_table

_MAX_COST = 1e301  # Exclusive. A sum of smaller costs does not overflow a float.
_COST_FIX = "In --cost, give each candidate attribute one row: its name, and a cost of 0 or more."


def read_costs(
    costs: str | os.PathLike[str] | Mapping[str, float], column_names: Sequence[str], candidate_names: Sequence[str]
) -> list[Fraction]:
    """Return the cost of each of `candidate_names`. The names in `costs` are resolved against `column_names`.

    There is no default cost, because an attribute that was omitted by mistake would appear cheap.
    """
    if isinstance(costs, str | os.PathLike):
        source = os.fspath(costs)
        rows = _read_cost_rows(costs)
    else:
        source = "the costs"
        rows = [(str(name), str(cost)) for name, cost in costs.items()]
    resolver = ColumnResolver(column_names, source)
    cost_by_name: dict[str, Fraction] = {}
    for name, text in rows:
        cost = _parse_exact_cost(text)
        if cost is None:
            raise InputError(f"the cost of {quote_value(name)} is invalid: {quote_value(text)}", _COST_FIX, source)
        column_name = column_names[resolver.resolve_column(name)]
        if cost_by_name.setdefault(column_name, cost) != cost:
            raise InputError(f"{quote_value(name)} has two different costs", _COST_FIX, source)
    if missing_names := [name for name in candidate_names if name not in cost_by_name]:
        raise InputError(f"there is no cost for {format_list(missing_names)}", _COST_FIX, source)
    return [cost_by_name[name] for name in candidate_names]


def _parse_exact_cost(text: str) -> Fraction | None:
    """Return `text` without float rounding, or None if it is not a number, is negative, or does not fit a float."""
    number = parse_number(text) or parse_number(text, decimal_comma=True)
    if not number or not 0 <= number.value < _MAX_COST:
        return None
    try:
        exact_value = Decimal(text)
    except InvalidOperation:
        exact_value = Decimal(str(number.value))
    underflows = number.value == 0 and exact_value != 0
    return None if underflows else Fraction(exact_value)


def _read_cost_rows(path: str | os.PathLike[str]) -> list[tuple[str, str]]:
    """Return the name and the cost text of each row. The first row is a header if its cost has no digit."""
    table = read_raw_table(path, FileOptions(header=False))
    if len(table.columns) < 2:
        raise table.create_error("there is only one column", _COST_FIX)
    names, costs = (column.expand_cells(column.strings).to_pylist() for column in table.columns[:2])
    rows = []
    for name, cost in zip(names, costs, strict=True):
        text = cost or ""
        if table.decimal_comma and (number := parse_number(text, decimal_comma=True)):
            text = str(number.value)
        rows.append((name or "", text))
    _, first_cost = rows[0]
    has_header = not any(character.isdigit() for character in first_cost)
    return rows[1:] if has_header else rows
