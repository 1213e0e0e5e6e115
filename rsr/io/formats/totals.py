"""Detection of a totals row: a last row labelled as one, whose numbers are the sums of their columns."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.io.literals.missing_tokens import is_missing_token
from rsr.io.literals.numbers import CURRENCY_PATTERN, parse_number, scan_numbers
from rsr.io.raw_table import RawColumn

TOTALS_LABEL_PATTERN = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_MAX_CHECKED_COLUMNS = 20
_MIN_VECTORIZED_ENTRIES = 1000
_RELATIVE_TOLERANCE = 0.03  # The addends may be rounded after they were summed: six times 17% totals 100%.
_CONCLUSIVE_ADDEND_COUNT = 10  # A data row does not equal the sum of this many others by chance.


class TotalsCandidate(NamedTuple):
    label: str
    cells: dict[int, str]  # by column index, without the label and placeholders


def parse_totals_candidate(cells: Iterable[str]) -> TotalsCandidate | None:
    """Return a candidate if the non-empty `cells` are a totals label, alone or followed by at least one number."""
    non_empty = ((index, cell) for index, cell in enumerate(cells) if cell)
    _, label = next(non_empty, (0, ""))
    if not TOTALS_LABEL_PATTERN.fullmatch(label):
        return None
    # A placeholder such as `-` or `n/a` marks a column that has no sum.
    values = [(index, cell) for index, cell in non_empty if any(map(str.isalnum, cell)) and not is_missing_token(cell)]
    if values and not any(parse_number(cell) or parse_number(cell, True) for _, cell in values):
        return None
    return TotalsCandidate(label, dict(values[:_MAX_CHECKED_COLUMNS]))


def compute_column_sums(columns: Sequence[RawColumn], candidate: TotalsCandidate, row_count: int) -> FloatArray:
    """Return (sum, non-zero addend count, row count) of the first `row_count` rows, additive across chunks.

    The array has one such triple for each cell of `candidate` and each decimal mark: point, then comma.
    """
    sums = np.zeros((len(candidate.cells), 2, 3))
    for column_sums, (index, cell) in zip(sums, candidate.cells.items(), strict=True):
        column = columns[index]
        for decimal_comma in (False, True):
            if (total := parse_number(cell, decimal_comma)) is None:
                continue
            numbers = column.get_stored_numbers() if column.stored_kind else None
            if numbers is None:
                vectorized = len(column.entries) >= _MIN_VECTORIZED_ENTRIES
                # Financial tables often show the currency only in the first row and in the total.
                unit = total.unit.strip()
                currency = unit if CURRENCY_PATTERN.fullmatch(unit) else None
                numbers = scan_numbers(column, decimal_comma, currency, (), vectorized).numbers
            addends = column.expand_to_rows(np.where(np.isfinite(numbers), numbers, 0))[:row_count]
            column_sums[int(decimal_comma)] = addends.sum(), np.count_nonzero(addends), row_count
    return sums


def is_confirmed_by_sums(candidate: TotalsCandidate, sums: FloatArray) -> bool:
    """Return whether `sums` confirm at least as many `candidate` cells as they contradict, or one over many rows."""
    match_count = mismatch_count = 0
    for cell, column_sums in zip(candidate.cells.values(), sums.tolist(), strict=True):
        counts = [_count_matching_addends(cell, bool(index), *column_sums[index]) for index in (0, 1)]
        addend_count = max((count for count in counts if count is not None), default=None)
        if addend_count is None:
            mismatch_count += 1
        elif addend_count >= _CONCLUSIVE_ADDEND_COUNT:
            return True
        else:
            match_count += addend_count >= 2
    return match_count >= max(1, mismatch_count)


def _count_matching_addends(
    cell: str, decimal_comma: bool, total: float, addend_count: float, row_count: float
) -> int | None:
    """Return the number of rows that `cell` is the total of, 0 if it is their mean, or None if it is neither.

    The total of a label column is its row count.
    """
    number = parse_number(cell, decimal_comma)
    if number is None or not row_count:
        return None
    if not addend_count and number.value == row_count:
        return int(row_count)
    is_rounded_total = abs(total) >= 2 and number.value.is_integer() and abs(number.value - total) <= 0.5
    if is_rounded_total or math.isclose(number.value, total, rel_tol=_RELATIVE_TOLERANCE):
        return int(addend_count)
    return 0 if math.isclose(number.value, total / row_count, rel_tol=_RELATIVE_TOLERANCE) else None
