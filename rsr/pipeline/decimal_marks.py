"""Detection of an ambiguous decimal mark whose evidence is in different chunks of a batch."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
lazy import pyarrow.compute as pc

from rsr.base.errors import InputError
from rsr.io.literals.numbers import AMBIGUOUS_NUMBER_PATTERN
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.values.column import NumericColumn
from rsr.preprocessing.values.conventions import find_entries
from rsr.preprocessing.values.numeric_parsing import create_ambiguous_number_error


class DecimalMarkValidator:
    """Rejects a cell such as 1,500 if any chunk of its column contradicts the saved decimal mark, as 2,5 does."""

    def __init__(self) -> None:
        self._contradicted_names: set[str] = set()
        self._error_factories: dict[str, Callable[[], InputError]] = {}  # Deferred: locating a line reads the file.

    def validate_chunk(self, raw: RawTable, column: RawColumn, parsed: NumericColumn) -> None:
        """Raise AmbiguousValueError if `column` of `raw` and its earlier chunks have both kinds of cell."""
        if parsed.encoding.kind != "numeric" or column.entries.type != pa.string() or column.declared_type:
            return
        name = column.name
        if parsed.has_other_mark:
            self._contradicted_names.add(name)
        if name not in self._error_factories and (entry_indices := _find_ambiguous_entries(column)):
            self._error_factories[name] = partial(create_ambiguous_number_error, raw, column, entry_indices)
        if name in self._contradicted_names and name in self._error_factories:
            raise self._error_factories[name]()


def _find_ambiguous_entries(column: RawColumn) -> list[int]:
    """Return the indices of the entries such as 1,500. Arrow first tests for one, which is faster than `re`."""
    has_match = pc.any(pc.match_substring_regex(column.entries, f"^{AMBIGUOUS_NUMBER_PATTERN.pattern}$")).as_py()
    return find_entries(column, AMBIGUOUS_NUMBER_PATTERN.fullmatch) if has_match else []
