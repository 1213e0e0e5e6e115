"""Classification of a row as header or data, by its log odds given the rows below it."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from rsr.io.literals.dates import parse_date
from rsr.io.literals.missing_tokens import ALWAYS_MISSING_TOKENS, is_missing_token
from rsr.io.literals.numbers import parse_number

type TextRow = Sequence[str]

_SAMPLED_COLUMNS_PER_END = 100
_MAX_NUMERIC_LENGTH = 1000
_MIN_EVIDENCE_ROWS = 5
_PRIOR_LOG_ODDS = math.log(3)  # Most files have a header.
_SECOND_HEADER_LOG_ODDS = 7
_CORRELATED_NAME_LOG_ODDS = 2
_MAX_NEW_LABEL_LOG_ODDS = 3
_AMBIGUITY_LOG_ODDS = 3


def is_likely_header(row: TextRow, below: Sequence[TextRow], min_log_odds: float = 0) -> bool:
    """Return whether the log odds that `row` is the header of the rows `below` exceed `min_log_odds`."""
    indices = _sample_column_indices(row)
    other_rows = [other for other in below if other != row]  # A header may be repeated.
    # A sorted table of labels starts with a run of equal rows, which may hold all occurrences of their values.
    starts_equal_run = list(below[:2]) == [row, row]
    if other_rows and (
        not starts_equal_run or any(_is_numeric_column(_count_cells(other_rows, index)) for index in indices)
    ):
        below = other_rows
    if not below:
        return min_log_odds == 0 and all(_parse_numeric_cell(cell.strip()) is None for cell in row)
    log_odds = _PRIOR_LOG_ODDS
    numbers = []
    labels = []
    recurring_count = 0
    for index in indices:
        cell = row[index].strip()
        if _is_missing_cell(cell):
            if cell == "?" or (cell and cell in _count_cells(below, index)):
                log_odds -= 2
        elif (number := _parse_numeric_cell(cell)) is not None:
            numbers.append(number)
        else:
            labels.append(cell)
            cell_counts = _count_cells(below, index)
            log_odds += _score_label(cell, cell_counts)
            recurring_count += len(cell) > 1 and cell in cell_counts
    are_pandas_default_names = not labels and len(numbers) > 3 and numbers == list(range(len(numbers)))
    if are_pandas_default_names:
        return True
    if not numbers:  # If one column name is also a value of that column, others often are too.
        log_odds += _CORRELATED_NAME_LOG_ODDS * max(0, recurring_count - 1)
    duplicate_count = len(labels) - len(set(labels))
    return log_odds + _score_numbers(numbers, bool(labels)) - 1.5 * duplicate_count > min_log_odds


def has_data_values(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Return whether `row` has only numbers, or a label that also occurs in its column `below`."""
    below = [other for other in below if other != row]
    cells = {index: row[index].strip() for index in _sample_column_indices(row)}
    if all(_parse_numeric_cell(cell) is not None for cell in cells.values()):
        return True
    return any(len(cell) > 1 and cell in _count_cells(below, index) for index, cell in cells.items())


def is_ambiguous_header(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Return whether `row`, though more likely data, has only labels, one of them improbable in its column `below`."""
    cells = {index: row[index].strip() for index in _sample_column_indices(row)}
    if any(_is_missing_cell(cell) or _parse_numeric_cell(cell) is not None for cell in cells.values()):
        return False
    scores = (_score_label(cell, _count_cells(below, index)) for index, cell in cells.items())
    has_new_label = any(score >= _MAX_NEW_LABEL_LOG_ODDS for score in scores)
    return has_new_label and is_likely_header(row, below, min_log_odds=-_AMBIGUITY_LOG_ODDS)


def is_likely_second_header(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Return whether `row` resembles questions or units: only labels, none of which recurs in its column `below`."""
    if len(below) < _MIN_EVIDENCE_ROWS:
        return False
    scores = []
    numeric_flags = []
    for index in _sample_column_indices(row):
        cell = row[index].strip()
        if not _is_missing_cell(cell):
            cell_counts = _count_cells(below, index)
            if cell in cell_counts or _parse_numeric_cell(cell) is not None:
                return False
            scores.append(_score_label(cell, cell_counts))
            numeric_flags.append(_is_numeric_column(cell_counts))
    if scores and all(numeric_flags):
        return True
    has_evidence = any(numeric_flags) or len(below) >= 2 * _MIN_EVIDENCE_ROWS
    return has_evidence and sum(scores) > _SECOND_HEADER_LOG_ODDS


def _sample_column_indices(row: TextRow) -> list[int]:
    """Return the first and the last `_SAMPLED_COLUMNS_PER_END` indices of `row`."""
    indices = list(range(len(row)))
    del indices[_SAMPLED_COLUMNS_PER_END:-_SAMPLED_COLUMNS_PER_END]
    return indices


def _count_cells(rows: Sequence[TextRow], column_index: int) -> Counter[str]:
    return Counter(row[column_index].strip() for row in rows if column_index < len(row))


def _parse_numeric_cell(cell: str) -> float | None:
    """Return the value of `cell` as a number or a date under any convention, or None if it is neither."""
    if len(cell) > _MAX_NUMERIC_LENGTH:
        return None
    number = parse_number(cell) or parse_number(cell, True)
    if number:
        return number.value
    seconds = parse_date(cell)
    return parse_date(cell, True) if seconds is None else seconds


def _is_missing_cell(cell: str) -> bool:
    return cell in ALWAYS_MISSING_TOKENS or cell == "*" or (len(cell) < 16 and is_missing_token(cell))


def _is_numeric_column(cell_counts: Counter[str]) -> bool:
    present_cells = [cell for cell in cell_counts if not _is_missing_cell(cell)]
    return bool(present_cells) and all(_parse_numeric_cell(cell) is not None for cell in present_cells[:20])


def _score_label(cell: str, cell_counts: Counter[str]) -> float:
    """Return the log odds that `cell` is the name, not a value, of a column with `cell_counts`."""
    row_count = cell_counts.total()
    if cell in cell_counts:
        return -0.7 if len(cell) == 1 else -3  # A one-letter name is often also a value.
    if _is_numeric_column(cell_counts):
        return math.log(20 * (row_count + 5))
    # Good-Turing estimate of the probability that a row has a new label.
    singleton_count = sum(count == 1 for count in cell_counts.values())
    return min(_MAX_NEW_LABEL_LOG_ODDS, -math.log((singleton_count + 0.5) / (row_count + 0.5))) if row_count else 0


def _score_numbers(numbers: list[float], has_labels: bool) -> float:
    """Return the log odds that `numbers` are column names: negative, less so for a series, and 0 for years."""
    allows_fractions = len(numbers) > 5
    is_series = len(numbers) > 1 and all(
        left < right and (left % 1 == 0 or allows_fractions) for left, right in pairwise(numbers)
    )
    if not is_series:
        return -3 * len(numbers)
    are_years = numbers[0] >= 1900 and numbers[-1] <= 2100
    return 0 if are_years and has_labels else -3
