"""Search for the condition that best separates the rows that gain from a rule from those that lose."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray, get_code_dtype
from rsr.base.table import Attribute, DecisionTable
from rsr.induction.compact.conditions import EXTRA_LABEL_LENGTH, EncodedCondition, LabelSetCondition, RangeCondition
from rsr.preprocessing.binning import find_quantile_indices

# Bin edges of numeric columns. They are denser in the tails, where rare classes tend to lie.
_TAIL_QUANTILES = np.array([0.001, 0.004, 0.015])
_QUANTILES = np.concatenate([_TAIL_QUANTILES, np.arange(1, 24) / 24, 1 - _TAIL_QUANTILES[::-1]])
_MAX_LABEL_BINS = 256  # A column's rarer labels are pooled in one bin and never listed in a condition.
_MAX_UNPOOLED_LABELS = 12  # A column with more labels than this
_MIN_LABEL_ROWS = 5  # also pools those with fewer rows than this.
_POOLED_CODE = -1  # Represents the pooled labels.
_MAX_CONDITION_LABELS = 8  # Keeps conditions readable.
_COLUMN_SAMPLE_SIZE = 1500  # Gaining rows, and as many losing rows, that choose the column.
_CUT_SAMPLE_SIZE = 10_000  # The same for choosing the cut.

# Maps the total gain and the total loss of the rows that each condition matches to its score. Higher is better.
type ConditionScorer = Callable[[FloatArray, FloatArray], FloatArray]


class RowLossDeltas(NamedTuple):
    """Rows in random order, each with the absolute change in loss that a rule would cause."""

    rows: IntArray
    amounts: FloatArray

    def filter_rows(self, mask: BoolArray) -> RowLossDeltas:
        return RowLossDeltas(self.rows.compress(mask), self.amounts.compress(mask))

    def filter_by_table_mask(self, table_mask: BoolArray) -> RowLossDeltas:
        """Return the rows selected by `table_mask`, which has one entry per row of the whole table."""
        return self.filter_rows(table_mask.take(self.rows))

    def sample_rows(self, size: int) -> RowLossDeltas:
        """Return the first `size` rows, with their amounts scaled up to represent all rows."""
        if len(self.rows) <= size:
            return self
        return RowLossDeltas(self.rows[:size], self.amounts[:size] * (len(self.rows) / size))


class _BinSegment(NamedTuple):
    """Consecutive bins of one column. A condition matches a prefix or a suffix of a segment."""

    attribute: int
    first_bin: int
    codes: IntArray  # Per bin: its smallest code if numeric, otherwise its label's code or `_POOLED_CODE`.
    is_numeric: bool


class ConditionSearch:
    """Scores all conditions on `columns` (default: all) at once, from one histogram of coarsely binned cells."""

    def __init__(self, table: DecisionTable, columns: Sequence[int] | None = None) -> None:
        self.table = table
        self._segments: list[_BinSegment] = []
        self._bin_count = 0
        columns = range(len(table.attributes)) if columns is None else columns
        code_bins_by_column = [self._add_column(column) for column in columns]
        self._row_bins = np.empty((table.row_count, len(columns)), get_code_dtype(self._bin_count))
        for index, (column, code_bins) in enumerate(zip(columns, code_bins_by_column, strict=True)):
            self._row_bins[:, index] = code_bins.astype(self._row_bins.dtype).take(table.codes[column])

        lengths = np.array([len(segment.codes) for segment in self._segments], np.intp)
        self._segment_indices = np.repeat(np.arange(len(lengths)), lengths)  # Per bin, like the ends and starts.
        self._segment_ends = np.repeat(lengths.cumsum(), lengths)
        self._segment_starts = self._segment_ends - np.repeat(lengths, lengths)
        is_unordered = [not segment.is_numeric and len(segment.codes) > 2 for segment in self._segments]
        self._unordered_bins = np.flatnonzero(np.repeat(is_unordered, lengths))

    def _add_column(self, column: int) -> IntArray:
        """Add the segments of `column`, and return the bin of each of its codes."""
        attribute = self.table.attributes[column]
        counts = np.bincount(self.table.codes[column], minlength=attribute.value_count)
        code_bins = np.empty(attribute.value_count, np.intp)
        if attribute.numeric_code_count:
            min_codes = _find_quantile_codes(counts[: attribute.numeric_code_count])
            widths = np.diff(min_codes, append=attribute.numeric_code_count)
            code_bins[: attribute.numeric_code_count] = np.repeat(self._add_segment(column, min_codes, True), widths)
        if attribute.tokens:
            frequent = (
                attribute.numeric_code_count
                + np.argsort(-counts[attribute.numeric_code_count :], kind="stable")[:_MAX_LABEL_BINS]
            )
            if len(frequent) > _MAX_UNPOOLED_LABELS:
                frequent = frequent[counts[frequent] >= _MIN_LABEL_ROWS]
            has_rare_labels = len(frequent) < len(attribute.tokens)
            bins = self._add_segment(column, np.append(frequent, _POOLED_CODE) if has_rare_labels else frequent, False)
            code_bins[attribute.numeric_code_count :] = bins[-1]
            code_bins[frequent] = bins[: len(frequent)]
        return code_bins

    def _add_segment(self, column: int, codes: IntArray, is_numeric: bool) -> IntArray:
        self._segments.append(_BinSegment(column, self._bin_count, codes, is_numeric))
        self._bin_count += len(codes)
        return np.arange(self._bin_count - len(codes), self._bin_count)

    def filter_by_condition(self, condition: EncodedCondition, deltas: RowLossDeltas) -> RowLossDeltas:
        return deltas.filter_rows(condition.match_codes(self.table.codes[condition.attribute].take(deltas.rows)))

    def find_best_condition(
        self, row_gains: RowLossDeltas, row_losses: RowLossDeltas, scorer: ConditionScorer, penalty: float
    ) -> EncodedCondition | None:
        """Return the condition that maximizes `scorer` minus `penalty` per unit of length; None if none is valid."""
        if not (self._bin_count and len(row_gains.rows) and len(row_losses.rows)):
            return None
        histograms = np.array([self._build_histogram(row_gains), self._build_histogram(row_losses)])
        order = self._sort_bins(histograms, smoothing=float(row_gains.amounts[0] + row_losses.amounts[0]) / 2)
        histograms = histograms.take(order, axis=1)
        is_occupied: BoolArray = histograms[0] + histograms[1] > 0
        scores = scorer(*self._sum_prefixes_and_suffixes(histograms))
        if len(self._unordered_bins):
            self._penalize_label_sets(scores, is_occupied, penalty)
        is_suffix, best_bin = divmod(int(scores.argmax()), self._bin_count)
        if not np.isfinite(scores[is_suffix, best_bin]):
            return None

        segment = self._segments[self._segment_indices[best_bin]]
        if segment.is_numeric:
            return self._find_best_bound(segment.attribute, bool(is_suffix), row_gains, row_losses, scorer)
        bins = np.arange(self._segment_starts[best_bin], self._segment_ends[best_bin])
        bins = bins[is_occupied[bins]]
        codes = segment.codes[order[bins] - segment.first_bin]
        is_included = bins >= best_bin if is_suffix else bins <= best_bin
        return _build_label_condition(segment.attribute, codes[is_included].tolist(), codes[~is_included].tolist())

    def _sort_bins(self, histograms: FloatArray, smoothing: float) -> IntArray:
        """Return all bins, with each column's labels sorted by loss fraction so that its best label set is a prefix.

        `smoothing`, one row's amount, shrinks each fraction to the mean; otherwise the rarest labels would sort first.
        """
        order = np.arange(self._bin_count)
        bins = self._unordered_bins
        if len(bins):
            gains, losses = histograms.take(bins, axis=1)
            fractions = (losses + smoothing * histograms[1].sum() / histograms.sum()) / (gains + losses + smoothing)
            order[bins] = bins.take(np.lexsort((fractions, self._segment_indices.take(bins))))
        return order

    def _penalize_label_sets(self, scores: FloatArray, is_occupied: BoolArray, penalty: float) -> None:
        """Lower `scores` in place by `penalty` times the extra length of each label set or its shorter complement."""
        bins = self._unordered_bins
        prefix_sizes, suffix_sizes = self._sum_prefixes_and_suffixes(is_occupied[None])[0].take(bins, axis=1)
        label_counts = np.minimum(prefix_sizes, suffix_sizes - is_occupied.take(bins))
        penalties = penalty * EXTRA_LABEL_LENGTH * np.maximum(label_counts - 1, 0)
        penalties[label_counts > _MAX_CONDITION_LABELS] = np.inf
        scores[0, bins] -= penalties
        scores[1, bins] = -np.inf  # A suffix of the sorted labels is the worst set.

    def _build_histogram(self, deltas: RowLossDeltas) -> FloatArray:
        rows, amounts = deltas.sample_rows(_COLUMN_SAMPLE_SIZE)
        bins = self._row_bins.take(rows, axis=0)
        return np.bincount(bins.ravel(), amounts.repeat(bins.shape[1]), self._bin_count).astype(float, copy=False)

    def _sum_prefixes_and_suffixes(self, histograms: FloatArray | BoolArray) -> FloatArray:
        """Return each bin's inclusive prefix and suffix sums within its segment, with shape histograms x 2 x bins."""
        cumulative = np.zeros((len(histograms), self._bin_count + 1))
        histograms.cumsum(axis=1, out=cumulative[:, 1:])
        sums = np.empty((len(histograms), 2, self._bin_count))
        np.subtract(cumulative[:, 1:], cumulative.take(self._segment_starts, axis=1), out=sums[:, 0])
        np.subtract(cumulative.take(self._segment_ends, axis=1), cumulative[:, :-1], out=sums[:, 1])
        return sums

    def _find_best_bound(
        self, column: int, is_lower: bool, row_gains: RowLossDeltas, row_losses: RowLossDeltas, scorer: ConditionScorer
    ) -> RangeCondition | None:
        """Return the best lower or upper bound on the numeric `column`, midway between the two adjacent values."""
        attribute = self.table.attributes[column]
        samples = row_gains.sample_rows(_CUT_SAMPLE_SIZE), row_losses.sample_rows(_CUT_SAMPLE_SIZE)
        codes, gains, losses = self.accumulate_by_code(column, is_lower, *samples)
        if not len(codes):
            return None
        best_index = int(scorer(gains, losses).argmax())
        max_code = attribute.numeric_code_count - 1
        if best_index == len(codes) - 1:
            return RangeCondition(column, 0, max_code)
        code_above = _find_midpoint_code(attribute, *sorted(codes[best_index : best_index + 2].tolist()))
        return RangeCondition(column, code_above, max_code) if is_lower else RangeCondition(column, 0, code_above - 1)

    def accumulate_by_code(
        self, column: int, descending: bool, row_gains: RowLossDeltas, row_losses: RowLossDeltas
    ) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return the sorted numeric codes of `column` in these rows, and the cumulative gain and loss at each code."""
        attribute = self.table.attributes[column]
        codes = self.table.codes[column].take(np.concatenate([row_gains.rows, row_losses.rows]))
        if attribute.value_count > 8 * len(codes):  # Sorting the rows is faster than a pass over all codes.
            distinct, codes = np.unique(codes, return_inverse=True)
        else:
            distinct = np.arange(attribute.value_count)
        gains = np.bincount(codes[: len(row_gains.rows)], row_gains.amounts, len(distinct))
        losses = np.bincount(codes[len(row_gains.rows) :], row_losses.amounts, len(distinct))
        present = np.flatnonzero((gains + losses > 0) & (distinct < attribute.numeric_code_count))
        if descending:
            present = present[::-1]
        return distinct.take(present), gains.take(present).cumsum(dtype=float), losses.take(present).cumsum(dtype=float)


def _find_quantile_codes(code_counts: IntArray) -> IntArray:
    """Return the smallest code of each quantile bin of a numeric column with `code_counts` rows per code."""
    if len(code_counts) <= len(_QUANTILES):
        return np.arange(len(code_counts))
    quantile_codes = find_quantile_indices(code_counts, _QUANTILES)
    is_frequent = code_counts[quantile_codes] > code_counts.sum() / len(_QUANTILES)  # Such a value gets its own bin.
    edges = {0, *(quantile_codes + 1).tolist(), *quantile_codes[is_frequent].tolist()}
    return np.array(sorted(edges - {len(code_counts)}))


def _find_midpoint_code(attribute: Attribute, low_code: int, high_code: int) -> int:
    """Return the first code at or above the midpoint of the values of `low_code` and `high_code`."""
    if attribute.encoding.cuts is not None:
        return (low_code + high_code + 1) // 2
    midpoint = float(attribute.numbers[low_code]) / 2 + float(attribute.numbers[high_code]) / 2
    return min(max(int(attribute.numbers.searchsorted(midpoint)), low_code + 1), high_code)


def _build_label_condition(column: int, included: list[int], excluded: list[int]) -> LabelSetCondition | None:
    """Return the shorter of "in `included`" and "not in `excluded`". Codes in neither list join the unlisted side."""
    negated = _POOLED_CODE in included or (0 < len(excluded) < len(included) and _POOLED_CODE not in excluded)
    codes = excluded if negated else included
    return LabelSetCondition(column, frozenset(codes), negated) if codes else None
