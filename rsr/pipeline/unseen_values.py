"""Detection of values in a batch that did not occur in the training table of a saved result."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rsr.base.errors import InputError
from rsr.base.formatting import format_count, format_list, quote_value
from rsr.base.options import ColumnSelectors
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io.column_names import ColumnResolver
from rsr.pipeline.batch import Batch
from rsr.preprocessing.values.column import ColumnNote, ParsedColumn
from rsr.preprocessing.values.seen_values import count_unseen_values, format_respelling_notes
from rsr.serialization.table import SavedTable

# Fingerprints are saved only where a new row is unseen with a probability of at most 1/2, so this many rows are all
# unseen by chance in fewer than 1 of 1,000 batches.
MIN_CONCLUSIVE_ROWS = 10
_MAX_EXAMPLES = 3


class UnseenReport(NamedTuple):
    row_counts: dict[str, int | None]  # None if the result does not record the column's values
    notes: list[str]


class UnseenValueCounter:
    """Counts the unseen values of `column_names` over the chunks of a batch. `may_change` exempts columns."""

    def __init__(self, saved: SavedTable, column_names: Sequence[str], may_change: ColumnSelectors) -> None:
        exempt_indices = ColumnResolver(saved.names, "the saved result").resolve_columns(may_change)
        self._exempt_names = {saved.names[index] for index in exempt_indices}
        self._column_names = column_names
        self._value_counts: dict[str, Counter[str]] = {}  # Lacks the columns whose values are not recorded.
        self._non_missing_counts = Counter[str]()
        self._column_notes: dict[str, ColumnNote] = {}

    def count_chunk(self, batch: Batch) -> None:
        parse_leniently = partial(batch.parse_column_without_fill, lenient=True)
        columns = map_in_threads(parse_leniently, self._column_names, should_parallelize(batch.raw.row_count))
        for name, column in zip(self._column_names, columns, strict=True):
            count_by_value = count_unseen_values(column, batch.saved.seen_values.get(name))
            if count_by_value is not None:
                self._value_counts.setdefault(name, Counter()).update(count_by_value)
                self._non_missing_counts[name] += _count_non_missing_rows(column, batch.raw.row_count)
            if column.note:
                self._column_notes.setdefault(name, column.note)

    def build_report(self, batch: Batch) -> UnseenReport:
        """Return each column's number of rows with an unseen value, and notes. `batch` is any of the chunks.

        Raise InputError if a column has at least MIN_CONCLUSIVE_ROWS non-missing rows and all are unseen, unless it
        holds dates or is exempt.
        """
        row_counts: dict[str, int | None] = dict.fromkeys(self._column_names)
        descriptions = []
        for name, count_by_value in self._value_counts.items():
            row_count = row_counts[name] = count_by_value.total()
            if not row_count:
                continue
            examples = _format_most_frequent(count_by_value)
            is_exempt = name in self._exempt_names or batch.get_encoding(name).kind == "date"
            if row_count == self._non_missing_counts[name] and row_count >= MIN_CONCLUSIVE_ROWS and not is_exempt:
                cause = f"column {quote_value(name)} has only values that were not seen in training ({examples})"
                fix = f"Check its spelling and unit. If new values are expected, pass --may-change {quote_value(name)}."
                raise InputError(cause, fix, batch.raw.source)
            descriptions.append(f"{name} in {format_count(row_count, 'row')} ({examples})")

        notes = format_respelling_notes(map(self._column_notes.get, self._column_names))
        if descriptions:
            notes.append(f"Values not seen in training: {format_list(descriptions)}.")
        unrecorded_names = [
            name for name, count in row_counts.items() if count is None and name not in batch.saved.seen_values
        ]
        if unrecorded_names:
            notes.append(
                f"This result does not record the training values of {format_list(unrecorded_names)}, so unseen values "
                "are not counted there. Save a new one with reduce, select or rules."
            )
        return UnseenReport(row_counts, notes)


def _count_non_missing_rows(column: ParsedColumn, row_count: int) -> int:
    is_missing = column.flag_missing_rows()
    return row_count if is_missing is None else row_count - int(is_missing.sum())


def _format_most_frequent(count_by_value: dict[str, int]) -> str:
    values = sorted(count_by_value, key=lambda value: -count_by_value[value])
    return format_list([quote_value(value) for value in values], _MAX_EXAMPLES)
