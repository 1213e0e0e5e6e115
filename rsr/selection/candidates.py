"""Ranking of the candidate columns for the next step of forward selection."""

import math
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.selection.bins import BinnedColumns, sample_evenly_spaced_rows
from rsr.selection.fitting import FittedModel, ModelFitter
from rsr.selection.screening import ScreeningScores, screen_columns

# Margins in nats by which a column's -log p must exceed the chance threshold for the column to be significant.
FIRST_COLUMN_MARGIN = 3
LATER_COLUMN_MARGIN = 2
_BENJAMINI_HOCHBERG_MARGIN = 1.5
_CLASS_DEPENDENCE_MARGIN = 10  # Wider, as no model confirms the result of `find_class_dependent_columns`.

_POOL_SIZE = 24  # Number of top candidates that are rescreened between two full scans.
_MAX_SHORTLIST_ROWS = 5000  # Bounds the cost of prescreening a wide table.
_AVERAGED_TEST_COUNT = 3  # A candidate's gain is the mean of this many of its best tests.
_MAX_CONTRASTS = 5  # Multiclass residuals are projected onto this many contrasts.
_PRIOR_ROW_COUNT = 15  # Weight, in rows, of a column's univariate gain as a prior for its conditional gain.


class RankedCandidates(NamedTuple):
    """Candidate columns, best first."""

    columns: list[int]
    gains: FloatArray  # Fractions of the null model's squared error.
    is_significant: BoolArray  # The association with the target exceeds that of the best random column.


class CandidateScreener:
    def __init__(self, fitter: ModelFitter) -> None:
        self._fitter = fitter
        self._rows = fitter.rows
        self._pool: IntArray = np.arange(self._rows.column_count)
        null_residuals = fitter.compute_residuals(fitter.null_model, _MAX_CONTRASTS)
        self._null_error = float(self._rows.target.apply_weights(np.square(null_residuals)).sum()) + 1e-30
        self.chance_threshold = math.log(self._rows.column_count)  # -log p of the best of as many random columns.
        self._univariate_scores = self._score_columns(fitter.null_model, self._pool)
        self.univariate_gains = self._univariate_scores.gains
        self.latest_gains = self.univariate_gains.copy()  # Conditional on the model at each column's last screening.
        self._is_univariate_significant = self._find_discoveries(self._univariate_scores.significance)

    def _find_discoveries(self, significance: FloatArray) -> BoolArray:
        """Return the mask of the columns whose `significance` (-log p) passes the Benjamini-Hochberg procedure."""
        descending = np.sort(significance)[::-1]
        if descending[0] <= self.chance_threshold + FIRST_COLUMN_MARGIN:
            return np.zeros(len(significance), bool)
        thresholds = self.chance_threshold - np.log(np.arange(1, len(significance) + 1)) + _BENJAMINI_HOCHBERG_MARGIN
        return significance >= float(descending[descending > thresholds].min())

    def rank_candidates(self, fit: FittedModel, allowed_columns: list[int] | None = None) -> RankedCandidates:
        """Return `allowed_columns`, or columns not in `fit`, by gain. Significant positive gains come first."""
        model_size = len(fit.columns)
        is_full_scan_due = model_size & (model_size - 1) == 0  # At zero and at each power of two.
        columns = np.setdiff1d(self._pool, fit.columns)
        if allowed_columns is not None:
            columns = np.array(allowed_columns)
        elif is_full_scan_due or len(columns) < _POOL_SIZE / 2:
            columns = np.setdiff1d(np.arange(self._rows.column_count), fit.columns)
            if model_size and len(columns) > 3 * _POOL_SIZE and len(self._pool) <= _POOL_SIZE:
                columns = self._build_shortlist(fit, columns)
        if model_size:
            gains, significance = self._score_columns(fit, columns)
        else:
            gains, significance = (scores[columns] for scores in self._univariate_scores)
        self.latest_gains[columns] = gains

        prior_gains = np.maximum(self.univariate_gains[columns], 0) * (1 - self._fitter.compute_r2(fit))
        gains = gains + prior_gains * _PRIOR_ROW_COUNT / self._rows.row_count
        threshold = self.chance_threshold + (LATER_COLUMN_MARGIN if model_size else FIRST_COLUMN_MARGIN)
        is_significant = self._is_univariate_significant[columns] | (significance > threshold)
        order = np.lexsort((-gains, ~(is_significant & (gains > 0))))
        self._pool = columns[order[:_POOL_SIZE]]
        return RankedCandidates(columns[order].tolist(), gains[order], is_significant[order])

    def find_class_dependent_columns(self) -> list[int]:
        """Return the columns whose distribution depends significantly on the class, most significant first.

        Screening uses only a few class contrasts at a time, which has too little power with hundreds of classes.
        This test predicts each column from the class instead, and so uses all classes at once.
        """
        target = self._rows.target
        if target.output_count <= _MAX_CONTRASTS + 1:
            return []
        class_column = BinnedColumns(target.values[None], np.array([target.output_count]), np.ones(1, bool))
        single_block = np.zeros(self._rows.row_count, np.intp)
        coarse = self._rows.bins.coarse
        significance = np.zeros(self._rows.column_count)
        for column, (codes, bin_count) in enumerate(zip(coarse.codes, coarse.bin_counts, strict=True)):
            one_hot = np.array(codes == np.arange(bin_count)[:, None], np.float32)
            one_hot -= one_hot.mean(axis=1, keepdims=True)
            scores = screen_columns(class_column, single_block, one_hot, target.weights)
            significance[column] = scores.significance[0] / self._rows.compute_design_effect(one_hot)
        threshold = self.chance_threshold + _CLASS_DEPENDENCE_MARGIN
        return [int(column) for column in np.argsort(-significance, kind="stable") if significance[column] > threshold]

    def _build_shortlist(self, fit: FittedModel, columns: IntArray) -> IntArray:
        """Return the best `_POOL_SIZE` of `columns` by two tests on a row sample, united with the current pool."""
        rows = sample_evenly_spaced_rows(self._rows.row_count, _MAX_SHORTLIST_ROWS)
        residuals = self._fitter.compute_residuals(fit, _MAX_CONTRASTS)[:, rows]
        weights = self._rows.target.take_rows(rows).weights
        gains_by_test = [
            screen_columns(bins.take_columns(columns).take_rows(rows), blocks[rows], residuals, weights).gains
            for bins, blocks in self._build_tests(fit)[:2]
        ]
        gains = np.mean(gains_by_test, axis=0)
        self.latest_gains[columns] = gains * self._rows.row_count / len(rows) / self._null_error
        best_columns = columns[np.argsort(-gains, kind="stable")[:_POOL_SIZE]]
        return np.union1d(best_columns, np.setdiff1d(self._pool, fit.columns))

    def _build_tests(self, fit: FittedModel) -> list[tuple[BinnedColumns, IntArray]]:
        """Return (bins, blocks) pairs. Blocks are all rows or the tree nodes of `fit`; deeper ones get coarser bins."""
        bins = self._rows.bins
        single_block: IntArray = np.zeros(self._rows.row_count, np.intp)
        if not fit.columns:  # Deduplicate: the resolutions coincide if all columns have few values.
            distinct = {int(columns.bin_counts.sum()): columns for columns in (bins.fine, bins.medium, bins.coarse)}
            return [(columns, single_block) for columns in distinct.values()]
        codes = self._rows.build_inputs(fit.columns, fit.pairs).codes
        depth = self._fitter.depth
        return [
            (bins.fine, single_block),
            (bins.coarse, fit.model.partition_rows(codes, 1, depth - 1)),
            (bins.coarse, single_block),
            (bins.medium, fit.model.partition_rows(codes, 0, max(depth - 3, 1))),
            (bins.coarsest, fit.model.partition_rows(codes, 2, depth)),
            (bins.coarse, fit.model.partition_rows(codes, 0, depth)),
        ]

    def _score_columns(self, fit: FittedModel, columns: IntArray) -> ScreeningScores:
        weights = self._rows.target.weights
        residuals = self._fitter.compute_residuals(fit, _MAX_CONTRASTS)
        tests = self._build_tests(fit)
        scores = [screen_columns(bins.take_columns(columns), blocks, residuals, weights) for bins, blocks in tests]
        best_gains = np.sort([score.gains for score in scores], axis=0)[-(_AVERAGED_TEST_COUNT if fit.columns else 1) :]
        significance: FloatArray = np.max([score.significance for score in scores], axis=0)
        design_effect = self._rows.compute_design_effect(residuals)
        return ScreeningScores(best_gains.mean(axis=0) / self._null_error, significance / design_effect)
