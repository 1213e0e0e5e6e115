"""Fits small block-by-class count tables that capture the relation between the columns and the decision.

A table need not predict accurately, only significantly, so that the loss of its relation is detectable.
Each is fitted to half of the rows, and kept only if it is significant on the other half.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.drift.baseline import (
    MAX_COUNT_TABLE_SPLITS,
    MAX_PROFILE_CUTS,
    ColumnProfile,
    CountTable,
    LevelSplit,
    RelationStrength,
)
from rsr.drift.columns import round_significant_digits
from rsr.drift.significance import PredictionFit, estimate_class_probabilities

_SEGMENT_COUNT = 32  # The halves alternate by segment, so that adjacent rows, which are often similar, stay together.
_SPLIT_LEVELS = MAX_PROFILE_CUTS + 2  # The split search pools all higher levels into the last of these.
_MIN_ROWS_PER_BLOCK = 8
_MAX_CANDIDATE_COLUMNS = 16
_MAX_SINGLE_COLUMN_TABLES = 6
_TOP_COLUMN_COUNT = 3  # These columns are tried even if no split uses them, as is common with many labels.
_MIN_LOG_RATIO = 6.0  # Pure noise reaches this in about 1 of 1,000 tables.
_MIN_COMPONENT_CORRELATION = 0.2  # A column or class with a weaker relation gets no check of its own.


def assign_blocks(column: str | None, splits: Sequence[LevelSplit], levels: Mapping[str, IntArray]) -> IntArray:
    """Return each row's block in the table of `column`, or of `splits` if it is None. `levels` is keyed by name."""
    if column is not None:
        return levels[column]
    blocks: IntArray = np.zeros(len(levels[splits[0].column]), np.uint8)
    for split in splits:
        outcomes = _evaluate_split(split, levels[split.column])
        blocks = 2 * blocks + outcomes
    return blocks


def count_classes_per_block(blocks: IntArray, block_count: int, classes: IntArray, class_count: int) -> IntArray:
    """Return the `block_count` x `class_count` contingency table of `blocks` and `classes`."""
    block_offsets: IntArray = blocks.astype(np.intp) * class_count
    cells: IntArray = block_offsets + classes
    counts: IntArray = np.bincount(cells, minlength=block_count * class_count)
    return counts.reshape(block_count, class_count)


def collapse_one_vs_rest(counts: IntArray, class_level: int | None) -> IntArray:
    """Return the block-by-class `counts` as two columns, `class_level` and the rest; unchanged if it is None."""
    if class_level is None:
        return counts
    class_counts: IntArray = counts[:, class_level]
    other_counts: IntArray = counts.sum(axis=1) - class_counts
    return np.stack([class_counts, other_counts], axis=1)


def _evaluate_split(split: LevelSplit, levels: IntArray) -> IntArray:
    """Return 1 for each of `levels` within the range of `split`, and 0 for the others."""
    is_in_range: BoolArray = (levels >= split.first) & (levels <= split.last)
    return is_in_range.view(np.uint8)


@dataclass(frozen=True, eq=False)
class _CandidateTable:
    """A count table of the training half of the rows, with the corresponding counts of the held-out half."""

    column: str | None
    splits: list[LevelSplit]
    counts: IntArray
    holdout_counts: IntArray

    def measure_relation(self, class_level: int | None = None) -> tuple[float, RelationStrength | None]:
        """Return the held-out log-likelihood ratio for `class_level`, and the relation's strength if significant."""
        probabilities = estimate_class_probabilities(collapse_one_vs_rest(self.counts, class_level))
        fit = PredictionFit.create_from_counts(probabilities, collapse_one_vs_rest(self.holdout_counts, class_level))
        correlation = fit.correlation
        if correlation <= 0:
            return 0, None
        retention = min(correlation / fit.expected_correlation, 1)
        log_ratio = fit.compute_log_likelihood_ratio(retention, 0)
        if log_ratio < _MIN_LOG_RATIO:
            return log_ratio, None
        # The estimate lies about sqrt(2 * log_ratio) standard errors above 0. Subtract two of them.
        reliability = retention * (1 - 2 / math.sqrt(2 * log_ratio))
        return log_ratio, RelationStrength(
            class_level=class_level,
            correlation=round_significant_digits(correlation),
            reliability=round_significant_digits(reliability),
        )

    def build_count_table(self, strengths: list[RelationStrength]) -> CountTable:
        return CountTable(column=self.column, splits=self.splits, counts=self.counts.tolist(), strengths=strengths)


def fit_count_tables(
    profiles: Sequence[ColumnProfile], levels: Mapping[str, IntArray], classes: IntArray, class_count: int
) -> list[CountTable]:
    """Return the table that best predicts `classes` from `levels`, then the tables of strong single columns."""
    row_count = len(classes)
    if row_count < 2 * _MIN_ROWS_PER_BLOCK or not profiles:
        return []
    segments: IntArray = np.arange(row_count) * min(_SEGMENT_COUNT, row_count) // row_count
    halves: IntArray = segments % 2

    def build_candidate(column: str | None, splits: list[LevelSplit], block_count: int) -> _CandidateTable:
        blocks = assign_blocks(column, splits, levels) + halves * block_count
        counts = count_classes_per_block(blocks, 2 * block_count, classes, class_count)
        return _CandidateTable(column, splits, counts[:block_count], counts[block_count:])

    column_tables = [build_candidate(profile.name, [], profile.level_count) for profile in profiles]
    ranked = sorted(column_tables, key=lambda table: -_compute_error_reduction(table.counts))[:_MAX_CANDIDATE_COLUMNS]
    ranked_names = {table.column for table in ranked}
    split_profiles = [profile for profile in profiles if profile.name in ranked_names]
    training_rows = np.flatnonzero(halves == 0)
    training_levels = np.stack([levels[profile.name].take(training_rows) for profile in split_profiles])
    splits = list(_SplitSearch(split_profiles, training_levels, classes.take(training_rows), class_count).find_splits())

    split_names = {split.column for split in splits}
    candidates = [table for rank, table in enumerate(ranked) if table.column in split_names or rank < _TOP_COLUMN_COUNT]
    candidates = candidates[:_MAX_SINGLE_COLUMN_TABLES]
    if splits:
        candidates += _iterate_split_prefixes(build_candidate(None, splits, 2 ** len(splits)))
    tables = _select_tables(candidates)
    return tables if len(profiles) > 1 else tables[:1]


def _select_tables(candidates: Sequence[_CandidateTable]) -> list[CountTable]:
    """Return the most significant of `candidates` and the strong single-column ones; none if none is significant."""
    relations = {candidate: candidate.measure_relation() for candidate in candidates}
    best = max(candidates, key=lambda candidate: relations[candidate][0])
    _, overall_strength = relations.pop(best)
    if overall_strength is None:
        return []
    class_levels = np.flatnonzero(best.counts.any(axis=0)).tolist()
    class_strengths = [best.measure_relation(level)[1] for level in class_levels] if len(class_levels) > 2 else []
    strong_classes = [strength for strength in class_strengths if strength and _is_strong(strength)]
    tables = [best.build_count_table([overall_strength, *strong_classes])]
    for candidate, (_, strength) in relations.items():
        if candidate.column and strength and _is_strong(strength):
            tables.append(candidate.build_count_table([strength]))
    return tables


def _is_strong(strength: RelationStrength) -> bool:
    return strength.correlation >= _MIN_COMPONENT_CORRELATION


def _iterate_split_prefixes(table: _CandidateTable) -> Iterator[_CandidateTable]:
    """Yield `table`, then the table of each shorter non-empty prefix of its splits."""
    while table.splits:
        yield table
        counts = table.counts[::2] + table.counts[1::2]
        holdout_counts = table.holdout_counts[::2] + table.holdout_counts[1::2]
        table = replace(table, splits=table.splits[:-1], counts=counts, holdout_counts=holdout_counts)


def _compute_error_reduction(counts: IntArray) -> float:
    """Return the squared error that the blocks of `counts` remove, minus that expected of as many random blocks."""
    block_sizes: IntArray = counts.sum(axis=1)
    class_fractions: FloatArray = counts.sum(axis=0) / block_sizes.sum()
    expected_counts: FloatArray = np.outer(block_sizes, class_fractions)
    residuals: FloatArray = counts - expected_counts
    squared_residuals: FloatArray = (residuals**2).sum(axis=1)
    divisors: IntArray = np.maximum(block_sizes, 1)
    reduction = float((squared_residuals / divisors).sum())
    gini_impurity = 1 - float(class_fractions @ class_fractions)
    return reduction - (int(np.count_nonzero(block_sizes)) - 1) * gini_impurity


class _SplitSearch:
    """Greedily grows an oblivious tree: each split applies to all blocks, and removes the most squared error."""

    def __init__(
        self, profiles: Sequence[ColumnProfile], levels: IntArray, classes: IntArray, class_count: int
    ) -> None:
        self._profiles = profiles
        self._levels: IntArray = np.minimum(levels, _SPLIT_LEVELS - 1)  # columns x rows
        used_classes = np.flatnonzero(np.bincount(classes, minlength=class_count))
        self._classes: IntArray = used_classes.searchsorted(classes)
        self._class_fractions: FloatArray = np.bincount(self._classes) / len(classes)
        self._is_numeric: BoolArray = np.array([profile.labels is None for profile in profiles])

    def find_splits(self) -> Iterator[LevelSplit]:
        row_count = len(self._classes)
        max_depth = min(MAX_COUNT_TABLE_SPLITS, int(math.log2(row_count / _MIN_ROWS_PER_BLOCK)) + 1)
        blocks: IntArray = np.zeros(row_count, np.intp)
        pending: list[tuple[int, int]] = []
        for depth in range(max_depth):
            scores, match_counts = self._score_splits(blocks, 2**depth)
            if not scores.any():
                return
            if depth == 0:
                pending = self._find_interacting_pair(float(scores.max()), match_counts)
            column_index, level = pending.pop() if pending else divmod(int(scores.argmax()), _SPLIT_LEVELS - 1)
            split = self._create_split(column_index, level)
            outcomes = _evaluate_split(split, self._levels[column_index])
            blocks = 2 * blocks + outcomes
            yield split

    def _create_split(self, column_index: int, level: int) -> LevelSplit:
        """Return the split "at most `level`" for a numeric column, or "equal to `level`" for a nominal one."""
        first = 0 if self._is_numeric[column_index] else level
        return LevelSplit(column=self._profiles[column_index].name, first=first, last=level)

    def _score_splits(self, blocks: IntArray, block_count: int) -> tuple[FloatArray, FloatArray]:
        """Return, per column and level, the split's score (0 if it divides none of `blocks`) and matching row count."""
        counts = self._count_cells(blocks, block_count)
        class_totals: FloatArray = counts[0].sum(axis=0)
        block_sizes: FloatArray = class_totals.sum(axis=0)
        class_fractions: FloatArray = class_totals / np.maximum(block_sizes, 1)
        counts[self._is_numeric] = counts[self._is_numeric].cumsum(axis=1)
        match_counts: FloatArray = counts[:, :-1]  # The last level matches all numbers, or pools several labels.
        match_sizes: FloatArray = match_counts.sum(axis=2)
        other_sizes: FloatArray = block_sizes - match_sizes
        residuals: FloatArray = match_counts - match_sizes[:, :, None] * class_fractions
        regularization = _MIN_ROWS_PER_BLOCK / 2
        weights: FloatArray = 1 / (match_sizes + regularization) + 1 / (other_sizes + regularization)
        squared_residuals: FloatArray = (residuals**2).sum(axis=2)
        scores: FloatArray = (squared_residuals * weights).sum(axis=2)
        divides_block = (match_sizes * other_sizes).any(axis=2)
        return (scores + 1e-9) * divides_block, match_sizes.sum(axis=2)

    def _count_cells(self, blocks: IntArray, block_count: int) -> FloatArray:
        """Return the row counts as columns x levels x classes x blocks."""
        column_count = len(self._levels)
        shape = (column_count, _SPLIT_LEVELS, len(self._class_fractions), block_count)
        column_offsets: IntArray = np.arange(column_count)[:, None] * _SPLIT_LEVELS
        cells: IntArray = self._levels + column_offsets
        cells *= len(self._class_fractions) * block_count
        cells += self._classes * block_count + blocks
        counts: IntArray = np.bincount(cells.ravel(), minlength=math.prod(shape))
        return counts.astype(float).reshape(shape)

    def _find_interacting_pair(self, min_score: float, match_counts: FloatArray) -> list[tuple[int, int]]:
        """Return (column index, level) of the two splits whose interaction scores best, if above `min_score`.

        This finds XOR-like relations, which no single split reveals. Each column uses its most balanced split.
        """
        imbalances: FloatArray = abs(match_counts - len(self._classes) / 2)
        balanced_levels: list[int] = imbalances.argmin(axis=1).tolist()
        splits = [self._create_split(index, level) for index, level in enumerate(balanced_levels)]
        outcomes: FloatArray = np.array(list(map(_evaluate_split, splits, self._levels, strict=True)), float)
        outcomes -= outcomes.mean(axis=1, keepdims=True)
        majority_class = int(self._class_fractions.argmax())
        residuals: FloatArray = (self._classes == majority_class) - self._class_fractions[majority_class]
        covariances: FloatArray = np.einsum("ar,br->ab", outcomes * residuals, outcomes)
        variances: FloatArray = np.einsum("ar,br->ab", outcomes**2, outcomes**2)
        pair_scores: FloatArray = covariances**2 / (variances + 1)
        scores: FloatArray = np.triu(pair_scores, 1)
        if scores.max() <= min_score:
            return []
        return [(index, balanced_levels[index]) for index in divmod(int(scores.argmax()), len(balanced_levels))]
