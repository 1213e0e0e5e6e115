"""Maximal-discernibility cuts (Nguyen and Skowron): few cuts that preserve the dependency of the unbinned values.

Two rows conflict if they share a block and must be discerned. The published method scans every row for each cut.
Two approximations keep it linear on large tables: cuts are chosen on a sample of the conflicting rows, and a column
with many cuts gains several per step. Both may add cuts. Neither loses dependency: the loop ends when no rows conflict.
"""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from rsr.base import progress
from rsr.base.arrays import FloatArray, IntArray, NumberArray
from rsr.base.table import DecisionTable
from rsr.preprocessing.binning import Cuts, assign_bins, rank_within_groups
from rsr.preprocessing.binning.unsupervised import compute_midpoint
from rsr.roughsets.engine.blocks import Blocks, Universe
from rsr.roughsets.engine.partition import create_initial_blocks

_SAMPLE_ROWS = 30_000
_MIN_SAMPLED_BLOCK_ROWS = 32  # Smaller blocks have too few pairs, so the sample omits whole blocks instead.
_BINS_PER_NEW_CUT = 16  # A step adds one cut per this many existing bins of the column, and at least one.

CandidateCut = tuple[int, int]  # the codes below and above a cut; the first is its edge code


def fit_discernibility_cuts(table: DecisionTable, column_indices: Sequence[int]) -> dict[int, Cuts]:
    """Return cuts for each of `column_indices`, greedily chosen to separate the most conflicting pairs of `table`."""
    blocks = _create_conflict_blocks(table, column_indices)
    initial_row_count = blocks.active_row_count
    cuts: dict[int, list[float]] = {index: [] for index in column_indices}
    edge_codes: dict[int, list[int]] = {index: [] for index in column_indices}  # the last code below each cut
    while blocks.block_count:
        progress.report_progress("Placing cuts", 1 - blocks.active_row_count / initial_row_count)
        sample = _sample_blocks(blocks, column_indices)
        # Resample once two thirds of the sampled rows are resolved.
        max_unresolved_rows = sample.active_row_count // 3 if sample.active_row_count < blocks.active_row_count else 0
        chosen_cuts = _choose_cuts(sample, [edge_codes[index] for index in column_indices], max_unresolved_rows)
        for index, code_pairs in zip(column_indices, chosen_cuts, strict=True):
            if not code_pairs:
                continue
            numbers = table.attributes[index].numbers
            new_cuts = sorted(compute_midpoint(numbers[low], numbers[high]) for low, high in code_pairs)
            new_edge_codes = (numbers.searchsorted(new_cuts, "right") - 1).tolist()
            cuts[index] += new_cuts
            edge_codes[index] += new_edge_codes
            blocks = _split_blocks(blocks, table.codes[index], new_edge_codes)
    return {index: tuple(sorted(set(column_cuts))) for index, column_cuts in cuts.items()}


def _create_conflict_blocks(table: DecisionTable, column_indices: Sequence[int]) -> Blocks:
    """Return the blocks of rows that the unbinned values discern, but the columns outside `column_indices` do not."""
    initial_blocks = create_initial_blocks(table)
    all_indices = range(len(table.attributes))
    other_indices = sorted(set(all_indices).difference(column_indices))
    blocks = initial_blocks.drop_unresolvable_conflicts(initial_blocks.add_attributes(all_indices)).add_attributes(
        other_indices
    )
    for index in column_indices:
        attribute = table.attributes[index]
        if attribute.tokens:  # A missing value is distinct from every number, whatever the cuts.
            blocks = _split_blocks(
                blocks, table.codes[index], range(attribute.numeric_code_count - 1, attribute.value_count - 1)
            )
    return blocks


def _split_blocks(blocks: Blocks, codes: IntArray, edge_codes: Sequence[int]) -> Blocks:
    """Return `blocks` refined by cutting the column `codes` above each of `edge_codes`."""
    bin_indices = np.zeros(len(codes), np.int32)
    row_indices = blocks.row_indices
    bin_indices[row_indices] = assign_bins(codes.take(row_indices), tuple(sorted(edge_codes)))
    return blocks.split_by_column(bin_indices, len(edge_codes) + 1)


def _sample_blocks(blocks: Blocks, column_indices: Sequence[int]) -> Blocks:
    """Return a reweighted row sample of `blocks` on `column_indices`. Every sampled block keeps a conflict."""
    universe = blocks.universe
    rows = blocks.row_indices
    row_blocks: IntArray = blocks.block_ids
    weights = None if universe.weights is None else universe.weights.take(rows)
    if len(rows) > _SAMPLE_ROWS:
        block_sizes = np.bincount(row_blocks).take(row_blocks)  # one entry per row
        row_step = max(1, int(min(len(rows) / _SAMPLE_ROWS, float(block_sizes.mean()) / _MIN_SAMPLED_BLOCK_ROWS)))
        block_step = math.ceil(len(rows) / _SAMPLE_ROWS / row_step)
        is_in_large_block = block_sizes > len(rows) / 100
        positions = np.flatnonzero((row_blocks % block_step == 0) | is_in_large_block)
        strata: IntArray = row_blocks[positions]
        if universe.classes is not None:
            strata = np.unique(strata * universe.class_count + universe.classes[rows[positions]], return_inverse=True)[
                1
            ]
        ranks = rank_within_groups(strata)
        is_kept = (ranks % row_step == 0) | (ranks == 1)  # A rare class keeps a row; a block without classes keeps two.
        stratum_weights = np.bincount(strata, None if weights is None else weights[positions])
        kept_strata = strata[is_kept]
        weights = np.ceil(stratum_weights[kept_strata] / np.bincount(kept_strata)[kept_strata]).astype(np.int64)
        rows = rows[positions[is_kept]]
        row_blocks = np.unique(row_blocks[positions[is_kept]], return_inverse=True)[1]
    classes = None if universe.classes is None else universe.classes.take(rows)
    codes = np.array([universe.codes[index].take(rows) for index in column_indices])
    sample_universe = Universe(codes, [universe.cardinalities[index] for index in column_indices], classes, weights)
    return Blocks(sample_universe, (), None, row_blocks, int(row_blocks.max()) + 1)


def _choose_cuts(
    blocks: Blocks, existing_edge_codes: Sequence[list[int]], max_unresolved_rows: int
) -> list[list[CandidateCut]]:
    """Return new cuts for each column of the sample `blocks`, which leave at most `max_unresolved_rows` in conflict."""
    codes = blocks.universe.codes
    edge_codes = [sorted(column_edges) for column_edges in existing_edge_codes]
    cuts: list[list[CandidateCut]] = [[] for _ in codes]
    row_orders: list[IntArray] = [np.argsort(column, kind="stable") for column in codes]
    # Lazy greedy: gains never increase, so a column whose stale gain is already beaten needs no evaluation.
    queue = [(-math.inf, index) for index in range(len(codes))]
    while blocks.active_row_count > max_unresolved_rows:
        scorer = _CutScorer(blocks)
        gains: dict[int, FloatArray] = {}
        while (index := queue[0][1]) not in gains:
            row_orders[index] = scorer.filter_active_rows(row_orders[index])
            gains[index] = scorer.compute_gains(row_orders[index], codes[index])
            heapq.heapreplace(queue, (-float(gains[index].max()), index))
        sorted_codes = codes[index].take(row_orders[index])
        positions = _find_best_positions(gains[index], sorted_codes, edge_codes[index])
        new_cuts = [(int(sorted_codes[position]), int(sorted_codes[position + 1])) for position in positions]
        cuts[index] += new_cuts
        new_edge_codes = [low for low, _ in new_cuts]
        edge_codes[index] = sorted(edge_codes[index] + new_edge_codes)
        blocks = _split_blocks(blocks, codes[index], new_edge_codes)
    return cuts


def _find_best_positions(gains: FloatArray, sorted_codes: IntArray, edge_codes: list[int]) -> list[int]:
    """Return the positions of the best `gains`, at most one per bin. Gains in different bins are additive."""
    max_cut_count = len(edge_codes) // _BINS_PER_NEW_CUT
    if max_cut_count < 2:
        return [int(gains.argmax())]
    starts = np.unique([0, *sorted_codes[:-1].searchsorted(edge_codes, "right").tolist(), len(gains)])
    bin_gains = np.maximum.reduceat(gains, starts[:-1])
    best_bins = np.argsort(-bin_gains, kind="stable")[:max_cut_count]
    best_bins = best_bins[2 * bin_gains[best_bins] >= gains.max()]
    return [int(starts[index] + gains[starts[index] : starts[index + 1]].argmax()) for index in best_bins]


class _CutScorer:
    """Counts the conflicting pairs that cuts would separate. A stratum is the rows of one class in one block."""

    def __init__(self, blocks: Blocks) -> None:
        universe = blocks.universe
        self._positions = np.full(universe.codes.shape[1], -1)  # of each row among the active rows
        self._positions[blocks.row_indices] = np.arange(blocks.active_row_count)
        self._block_ids = blocks.block_ids
        classes = blocks.take_active_rows(universe.classes)
        self._strata = np.arange(blocks.active_row_count)
        if classes is not None:
            self._strata = np.unique(blocks.block_ids * universe.class_count + classes, return_inverse=True)[1]
        self._weights = blocks.take_active_rows(universe.weights)
        block_weights = np.bincount(self._block_ids, self._weights).take(self._block_ids)
        self._conflict_weights = block_weights - np.bincount(self._strata, self._weights).take(self._strata)

    def filter_active_rows(self, row_indices: IntArray) -> IntArray:
        return row_indices.compress(self._positions.take(row_indices) >= 0)

    def compute_gains(self, row_indices: IntArray, codes: IntArray) -> FloatArray:
        """Return the number of pairs that a cut after each of `row_indices`, sorted by `codes`, would separate."""
        positions = self._positions.take(row_indices)
        weights = None if self._weights is None else self._weights.take(positions)
        block_ranks = rank_within_groups(self._block_ids.take(positions), weights)
        earlier_conflicts = block_ranks - rank_within_groups(self._strata.take(positions), weights)
        # Moving the cut past a row separates it from its later conflicting rows, and rejoins it with the earlier ones.
        gain_deltas: NumberArray = self._conflict_weights.take(positions) - 2 * earlier_conflicts
        separated_pairs = np.cumsum(gain_deltas if weights is None else gain_deltas * weights, dtype=float)[:-1]
        sorted_codes = codes.take(row_indices)
        gains: FloatArray = np.where(sorted_codes[1:] != sorted_codes[:-1], separated_pairs, 0)
        return gains
