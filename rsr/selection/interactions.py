"""Detection of pairwise interactions, which a search that adds one column at a time cannot find."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.selection.bins import BinnedColumns, compute_contrasts, sample_evenly_spaced_rows
from rsr.selection.screening import bound_negative_log_p

_MAX_MULTIPLICATIONS = 6e9  # Work budget of one search: about 0.1 s.
_MAX_CONTRAST_DEGREE = 3  # Contrasts per column, if the budget allows.
_MIN_SAMPLE_ROWS = 500  # To meet the budget, columns are dropped before the sample shrinks below this size.
_OVERHEAD_ROWS = 500  # Fixed cost per pair of contrasts, expressed in rows.


class PairInteraction(NamedTuple):
    first: int
    second: int
    significance: float  # -log p, Bonferroni-corrected for the number of pairs.


def find_strongest_interaction(
    columns: BinnedColumns, selected_count: int, residuals: FloatArray, weights: FloatArray | None
) -> PairInteraction | None:
    """Return the two `columns` whose product correlates most with `residuals`; None if there is no pair to test.

    One matrix product tests all pairs, except those within the first `selected_count` columns. With more columns,
    it uses fewer contrasts and rows. Of thousands of columns, only the leading ones are tested.
    """
    budget = _MAX_MULTIPLICATIONS / len(residuals)
    column_count = min(len(columns.bin_counts), int(np.sqrt(budget / (_MIN_SAMPLE_ROWS + _OVERHEAD_ROWS))))
    if column_count <= max(selected_count, 1):
        return None
    pair_budget = budget / column_count**2
    row_count = min(residuals.shape[1], int(pair_budget) - _OVERHEAD_ROWS)
    degree = int(np.clip(np.sqrt(pair_budget / (row_count + _OVERHEAD_ROWS)), 1, _MAX_CONTRAST_DEGREE))
    rows = sample_evenly_spaced_rows(residuals.shape[1], row_count)
    contrasts = compute_contrasts(columns.take_columns(range(column_count)).take_rows(rows), degree)
    flat_contrasts = contrasts.reshape(-1, row_count)

    squares = np.zeros((len(flat_contrasts), len(flat_contrasts)), np.float32)
    for residual in residuals[:, rows] * (1 if weights is None else weights[rows]):
        normalized = (residual / (np.linalg.norm(residual) + 1e-12)).astype(np.float32)
        products = (flat_contrasts * normalized) @ flat_contrasts.T
        squares += np.square(products, out=products)
    chi_squares = squares.reshape(degree, column_count, degree, -1).sum(axis=(0, 2)) if degree > 1 else squares
    np.fill_diagonal(chi_squares, 0)
    chi_squares[:selected_count, :selected_count] = 0
    contrast_counts = contrasts.any(axis=2).sum(axis=0, dtype=np.float32)
    degrees_of_freedom = np.maximum(np.outer(contrast_counts, contrast_counts * len(residuals)), 1)
    significance = bound_negative_log_p(chi_squares / degrees_of_freedom, degrees_of_freedom)
    first, second = np.unravel_index(significance.argmax(), significance.shape)
    pair_count = column_count * (column_count - 1) / 2
    return PairInteraction(int(first), int(second), float(significance[first, second] - np.log(pair_count)))


def build_crossed_columns(columns: BinnedColumns, pairs: Sequence[tuple[int, int]]) -> BinnedColumns:
    """Return a nominal column of bin combinations for each of `pairs`, so that one split can use both columns."""
    first, second = (columns.take_columns(indices) for indices in zip(*pairs, strict=True))
    codes = first.codes * second.bin_counts[:, None] + second.codes
    return BinnedColumns(codes, first.bin_counts * second.bin_counts, np.ones(len(pairs), bool))
