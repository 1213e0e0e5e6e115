"""The cuts that the default bins gain where thresholds on a few columns determine the decision.

A row that lies outside the range of a class in some column is separated from that class by a cut at the end of the
range. A greedy search applies the column that separates most, recomputes the ranges on the unresolved rows, and
repeats. It yields cuts only if it resolves every row, and if shuffled decisions would hardly allow that.

The search sees the table only through mergeable statistics, so neither row order nor chunking affects its result.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from rsr.base.arrays import BoolArray, IntArray, NumberArray
from rsr.base.rounding import find_roundest_number
from rsr.base.table import ColumnKind
from rsr.preprocessing.binning import Cuts
from rsr.preprocessing.binning.class_ranges import (
    MAX_COMBINED_CLASSES,
    MISSING_BIN,
    ClassConflicts,
    ClassRanges,
    DistinctRowSketch,
    GridCells,
    LabelledChunk,
    SeparationStep,
    combine_bins,
    compute_class_ranges,
    count_separations,
)
from rsr.preprocessing.binning.unsupervised import compute_midpoint

MAX_CLASSES = 1000
SCREENING_ROWS = 4096
_MAX_STEPS = 8
_MAX_SEARCH_COLUMNS = 6
_MAX_RULE_COLUMNS = 4  # after the redundant ones are removed
_MIN_STEP_FRACTION = 0.02  # of the remaining conflicts; on a long table of noise, this ends the search at step 1
_MIN_RULE_LOG_ODDS = math.log(1000)  # against chance, for all cuts together
_MIN_CUT_LOG_ODDS = math.log(100)  # and for each cut, given the others


class ChunkReducer(Protocol):
    """Applies `function` to every chunk of the table, and returns `merge(*results)`."""

    def __call__[R](self, function: Callable[[LabelledChunk], R], merge: Callable[..., R], /) -> R: ...


class ContinuousColumn(NamedTuple):
    kind: ColumnKind
    default_cuts: Cuts


class Screening(NamedTuple):
    """What a subset of the rows has not ruled out. It only saves time: the search would reject the same."""

    single_columns: list[int]  # each may determine the decision alone
    allows_combination: bool

    @property
    def has_candidates(self) -> bool:
        return bool(self.single_columns) or self.allows_combination


def select_screening_rows(classes: IntArray, class_count: int) -> IntArray:
    """Return about `SCREENING_ROWS` row indices. They are stratified, since rows of one class rule nothing out."""
    if class_count > MAX_COMBINED_CLASSES:
        return np.arange(0, len(classes), 1 + len(classes) // SCREENING_ROWS)
    strata = (np.flatnonzero(classes == class_index) for class_index in range(class_count))
    return np.concatenate([rows[:: 1 + len(rows) * class_count // SCREENING_ROWS] for rows in strata])


def screen_columns(sample: LabelledChunk) -> Screening:
    """Apply all columns in every step, which resolves at least the rows that the search would."""
    column_indices = range(len(sample.columns))
    matrix = sample.read_matrix(column_indices, sample.row_indices)
    ranges = ClassRanges.compute_from_rows(matrix, sample.class_count)
    single_columns = ranges.find_disjoint_columns()
    if sample.class_count > MAX_COMBINED_CLASSES:
        return Screening(single_columns, False)
    masks = ClassConflicts.compute_after_steps(sample, ()).class_masks
    for _ in range(_MAX_STEPS):
        unresolved, masks = ClassConflicts(np.arange(len(masks)), masks).apply_ranges(ranges, matrix)
        matrix = matrix.take_rows(unresolved)
        ranges = ClassRanges.compute_from_rows(matrix, sample.class_count)
        if np.count_nonzero(ranges.row_counts) < 2:
            return Screening(single_columns, True)
    return Screening(single_columns, False)


@dataclass(frozen=True)
class ThresholdSearch:
    """The columns are indexed as in the chunks: the continuous ones first."""

    reduce_chunks: ChunkReducer
    continuous_columns: Sequence[ContinuousColumn]
    column_count: int

    def find_cuts(self, screening: Screening) -> dict[int, Cuts]:
        """Return the cuts to add to the default ones, by column index."""
        cuts, is_determined = self._find_single_column_cuts(screening.single_columns)
        if screening.allows_combination and not is_determined:
            cuts = self._find_combined_cuts() | cuts
        added_cuts = {
            index: tuple(sorted(set(column_cuts) - set(self.continuous_columns[index].default_cuts)))
            for index, column_cuts in sorted(cuts.items())
        }
        return {index: column_cuts for index, column_cuts in added_cuts.items() if column_cuts}

    def _find_single_column_cuts(self, column_indices: Sequence[int]) -> tuple[dict[int, Cuts], bool]:
        """Cut each column in which the classes have disjoint ranges. Also return whether one resolves every row."""
        cuts: dict[int, Cuts] = {}
        is_determined = False
        if not column_indices:
            return cuts, is_determined
        ranges = self._compute_ranges(column_indices, ())
        for position in ranges.find_disjoint_columns():
            known_counts = ranges.row_counts - ranges.missing_counts[:, position]
            index = column_indices[position]
            if not self._is_significant(_compute_disjoint_log_odds, known_counts, [index], required_index=index):
                continue
            class_count = np.count_nonzero(known_counts)
            lows = np.sort(ranges.maxima[:, position])[: class_count - 1].tolist()
            highs = np.sort(ranges.minima[:, position])[1:class_count].tolist()
            cuts[index] = tuple(self._choose_cut(index, low, high) for low, high in zip(lows, highs, strict=True))
            is_determined |= bool(np.count_nonzero(ranges.missing_counts[:, position]) < 2)
        return cuts, is_determined

    def _find_combined_cuts(self) -> dict[int, Cuts]:
        steps = self._find_steps(range(self.column_count))
        if not steps:
            return {}
        # The greedy choice may include a column that only correlates with those that decide.
        for index in list(dict.fromkeys(step.column_indices[0] for step in steps)):
            if other_indices := [other for other in _list_columns(steps) if other != index]:
                steps = self._find_steps(other_indices) or steps
        column_indices = _list_columns(steps)
        cuts = {
            index: _list_range_ends(index, steps) for index in column_indices if index < len(self.continuous_columns)
        }
        if not cuts or len(column_indices) > _MAX_RULE_COLUMNS:
            return {}

        grid = _Grid(self._compute_cells(column_indices, cuts), [len(column_cuts) for column_cuts in cuts.values()])
        grid.remove_redundant_cuts()
        if not self._is_significant(grid.compute_log_odds, grid.class_sizes, column_indices):
            return {}
        boundaries = {index: grid.list_boundaries(position) for position, index in enumerate(cuts)}

        def choose_cuts(is_narrow: bool, min_log_arrangements: float) -> dict[int, Cuts]:
            return {
                index: tuple(
                    sorted(
                        self._choose_cut(index, *(boundary.empty_interval if is_narrow else boundary.open_interval))
                        for boundary in column_boundaries
                        if boundary.log_arrangements >= min_log_arrangements
                    )
                )
                for index, column_boundaries in boundaries.items()
            }

        # Each open interval assumes that the other cuts stay, so moving all of them needs a check.
        cells = self._compute_cells(column_indices, choose_cuts(False, 0))
        has_conflicts = bool(_find_mixed_cells(combine_bins(list(cells.bins)), cells.classes).any())
        return choose_cuts(has_conflicts, _MIN_CUT_LOG_ODDS + math.log(2 * self.column_count))

    def _is_significant(
        self,
        compute_log_odds: Callable[[NumberArray, int], float],
        class_sizes: NumberArray,
        rule_indices: Sequence[int],
        required_index: int | None = None,
    ) -> bool:
        """Return whether a rule on the columns `rule_indices` is significant, also if duplicate rows count once."""
        if compute_log_odds(class_sizes, self.column_count) < _MIN_RULE_LOG_ODDS:
            return False
        # The rule's own columns usually show enough distinct rows, which saves a pass over all columns.
        for column_indices in (rule_indices, range(self.column_count)):
            compute_sketch = partial(DistinctRowSketch.compute_from_chunk, column_indices, required_index)
            sketch = self.reduce_chunks(compute_sketch, DistinctRowSketch.merge_parts)
            if compute_log_odds(sketch.discount_duplicates(class_sizes), self.column_count) >= _MIN_RULE_LOG_ODDS:
                return True
        return False

    def _find_steps(self, column_indices: Sequence[int]) -> list[SeparationStep] | None:
        """Return single-column steps that resolve every row, or None if the search reaches a limit."""
        steps: list[SeparationStep] = []
        while np.count_nonzero((ranges := self._compute_ranges(column_indices, steps)).row_counts) > 1:
            if len(steps) == _MAX_STEPS:
                return None
            candidates = SeparationStep(column_indices, ranges)
            counts = self.reduce_chunks(partial(count_separations, candidates, tuple(steps)), _sum_counts)
            position = int(counts[:-1].argmax())
            steps.append(SeparationStep([column_indices[position]], ranges.select_column(position)))
            if counts[position] < _MIN_STEP_FRACTION * counts[-1] or len(_list_columns(steps)) > _MAX_SEARCH_COLUMNS:
                return None
        return steps

    def _compute_ranges(self, column_indices: Sequence[int], steps: Sequence[SeparationStep]) -> ClassRanges:
        return self.reduce_chunks(partial(compute_class_ranges, column_indices, tuple(steps)), ClassRanges.merge_parts)

    def _compute_cells(self, column_indices: Sequence[int], cuts: Mapping[int, Cuts]) -> GridCells:
        return self.reduce_chunks(partial(GridCells.compute_from_chunk, column_indices, cuts), GridCells.merge_parts)

    def _choose_cut(self, column_index: int, low: float, high: float) -> float:
        """Return a cut in [low, high): a default cut if there is one, otherwise the roundest number."""
        kind, default_cuts = self.continuous_columns[column_index]
        if matching_cuts := [cut for cut in default_cuts if low <= cut < high]:
            return matching_cuts[0]
        middle = compute_midpoint(low, high)
        return (find_roundest_number(low, high, middle, kind) if math.isfinite(high - low) else middle) + 0.0


class _Boundary(NamedTuple):
    """Where one necessary cut may lie. Both intervals are [low, high)."""

    open_interval: tuple[float, float]  # between the rows that only this cut separates
    empty_interval: tuple[float, float]  # the part of it that contains no row at all
    log_arrangements: float  # of the rows that only this cut separates


class _Grid:
    """Cells that each contain one class, and the cuts between them. Cut `i` of a column lies above its bin `i`."""

    def __init__(self, cells: GridCells, cut_counts: Sequence[int]) -> None:
        self._cells = cells
        self.class_sizes = np.bincount(cells.classes, cells.row_counts)
        self._cut_indices = [list(range(cut_count)) for cut_count in cut_counts]

    def remove_redundant_cuts(self) -> None:
        for position, cut_indices in enumerate(self._cut_indices):
            for cut_index in cut_indices.copy():
                if not _find_mixed_cells(self._group_without_cut(position, cut_index), self._cells.classes).any():
                    cut_indices.remove(cut_index)

    def compute_log_odds(self, class_sizes: NumberArray, column_count: int) -> float:
        """Compare the arrangements of the classes with the number of rules of this size (an Occam bound)."""
        class_count = np.count_nonzero(class_sizes)
        cut_count = sum(map(len, self._cut_indices))
        discrete_bins = self._cells.bins[len(self._cut_indices) :]
        log_rules = (cut_count + len(discrete_bins)) * math.log(class_count * column_count)
        log_rules += max(cut_count - 1, 0) * math.log(class_sizes.sum())  # The class sizes fix the last position.
        log_rules += sum(len(np.unique(codes)) for codes in discrete_bins) * math.log(class_count)
        return _compute_log_arrangements(class_sizes.tolist()) - log_rules

    def list_boundaries(self, position: int) -> list[_Boundary]:
        cells = self._cells
        bins, minima, maxima = cells.bins[position], cells.minima[position], cells.maxima[position]
        boundaries = []
        for cut_index in self._cut_indices[position]:
            groups = self._group_without_cut(position, cut_index)
            is_mixed = _find_mixed_cells(groups, cells.classes)
            is_below, is_above = (bins != MISSING_BIN) & (bins <= cut_index), bins > cut_index
            _, mixed_groups = np.unique(groups[is_mixed], return_inverse=True)
            side_sizes = np.bincount(2 * mixed_groups + is_above[is_mixed], cells.row_counts[is_mixed]).reshape(-1, 2)
            boundary = _Boundary(
                (float(maxima[is_mixed & is_below].max()), float(minima[is_mixed & is_above].min())),
                (float(maxima[is_below].max()), float(minima[is_above].min())),
                math.fsum(map(_compute_log_arrangements, side_sizes.tolist())),
            )
            boundaries.append(boundary)
        return boundaries

    def _group_without_cut(self, position: int, cut_index: int) -> IntArray:
        columns = list(self._cells.bins)
        for other_position, cut_indices in enumerate(self._cut_indices):
            remaining = [index for index in cut_indices if (other_position, index) != (position, cut_index)]
            bins = columns[other_position]
            columns[other_position] = np.where(bins == MISSING_BIN, MISSING_BIN, np.searchsorted(remaining, bins))
        return combine_bins(columns)


def _find_mixed_cells(groups: IntArray, classes: IntArray) -> BoolArray:
    """Flag the cells whose group contains more than one class."""
    _, first_cells, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    return np.isin(group_indices, group_indices[classes != classes[first_cells][group_indices]])


def _list_columns(steps: Iterable[SeparationStep]) -> list[int]:
    return sorted({index for step in steps for index in step.column_indices})


def _list_range_ends(column_index: int, steps: Iterable[SeparationStep]) -> Cuts:
    """Return the cuts just below and just above every range that `steps` use in the column."""
    ranges = [step.ranges for step in steps if column_index in step.column_indices]
    minima = [math.nextafter(low, -math.inf) for part in ranges for low in part.minima.ravel().tolist()]
    maxima = [high for part in ranges for high in part.maxima.ravel().tolist()]
    return tuple(sorted({end for end in (*minima, *maxima) if not math.isnan(end)}))


def _compute_disjoint_log_odds(class_sizes: NumberArray, column_count: int) -> float:
    """Return the log odds against disjoint class ranges arising by chance in one of `column_count` columns."""
    log_trials = math.lgamma(np.count_nonzero(class_sizes) + 1) + math.log(column_count)
    return _compute_log_arrangements(class_sizes.tolist()) - log_trials


def _compute_log_arrangements(class_sizes: Sequence[float]) -> float:
    """Return the logarithm of the multinomial coefficient."""
    return math.lgamma(sum(class_sizes) + 1) - math.fsum(math.lgamma(size + 1) for size in class_sizes)


def _sum_counts(*parts: IntArray) -> IntArray:
    total: IntArray = np.sum(parts, axis=0)
    return total
