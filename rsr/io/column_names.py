"""Normalizes column names, and resolves the columns that a user specifies."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from numbers import Integral
lazy from difflib import get_close_matches

from rsr.base.errors import InputError
from rsr.base.formatting import format_list, quote_value
from rsr.base.options import ColumnSelector, ColumnSelectors


def normalize_column_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def deduplicate_names(raw_names: Sequence[str]) -> list[str]:
    """Return `raw_names` normalized, with a default for each empty name and a numeric suffix for each duplicate.

    >>> deduplicate_names(["a", " a", "", "a_2"])
    ['a', 'a_3', 'c3', 'a_2']
    """
    names = [normalize_column_name(name) or f"c{position}" for position, name in enumerate(raw_names, 1)]
    used_names = set(names)
    last_suffixes: dict[str, int] = {}
    for index, name in enumerate(names):
        if name in last_suffixes:
            suffixes = count(last_suffixes[name] + 1)
            last_suffixes[name] = next(suffix for suffix in suffixes if f"{name}_{suffix}" not in used_names)
            names[index] = f"{name}_{last_suffixes[name]}"
            used_names.add(names[index])
        last_suffixes.setdefault(name, 1)
    return names


class ColumnResolver:
    """Resolves names and 1-based positions to column indices. An exact name has priority, even with a comma."""

    def __init__(self, names: Sequence[str], source: str | None = None) -> None:
        self._names = names
        self._source = source
        self._indices = {name: index for index, name in enumerate(names)}

    def find_name(self, name: str) -> int | None:
        """Return the index of the column `name`, or else of its only case-insensitive match, or else None."""
        for spelling in (name, normalize_column_name(name)):
            if spelling in self._indices:
                return self._indices[spelling]
        matches = self._casefolded_indices.get(normalize_column_name(name).casefold(), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _casefolded_indices(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            indices.setdefault(name.casefold(), []).append(index)
        return indices

    def resolve_name(self, name: str) -> int:
        """Return the index of the column `name`. As in saved files, digits are a name and never a position."""
        if (index := self.find_name(name)) is None:
            raise self.create_unknown_column_error(name)
        return index

    def resolve_column(self, column: ColumnSelector) -> int:
        """Return the index of `column`, which is a name or a 1-based position."""
        text = str(column)
        if (index := self.find_name(text)) is not None:
            return index
        if text.strip().isdecimal() and 1 <= float(text) <= len(self._names):
            return int(text) - 1
        raise self.create_unknown_column_error(text)

    def resolve_columns(self, columns: ColumnSelectors | None) -> list[int]:
        """Return the distinct indices of `columns`, ascending. An item may be a comma-separated list."""
        if columns is None:
            return []
        indices = set()
        for item in [columns] if isinstance(columns, str | int | Integral) else columns:
            selectors = [item] if self.find_name(str(item)) is not None else str(item).split(",")
            indices |= {self.resolve_column(selector) for selector in selectors if str(selector).strip()}
        return sorted(indices)

    def create_unknown_column_error(self, name: str) -> InputError:
        """Return the error for the unknown column `name`, which suggests the closest match."""
        matches = get_close_matches(name, self._names, n=1, cutoff=0.5)
        suggestion = f"Did you mean {quote_value(matches[0])}? " if matches else ""
        fix = f"{suggestion}The columns are {format_list(self._names, 12)} (positions 1 to {len(self._names)})."
        return InputError(f"there is no column {quote_value(name)}", fix, self._source)
