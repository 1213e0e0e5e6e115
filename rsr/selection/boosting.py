"""Cross-fitted, histogram-based gradient boosting.

The ensemble has one member per fold, fitted to the other folds, so every row has an out-of-fold prediction.
All members are grown together in the same arrays, one tree level at a time, so the number of NumPy calls is
independent of the row and fold counts. An entry is a (member, training row) pair.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsr.base.arrays import FloatArray, IntArray, NumberArray
from rsr.evaluation.targets import Target, repeat_prior_prediction
from rsr.selection.bins import BinnedColumns

MAX_TREE_DIMENSIONS = 3  # Each tree is fitted to this many contrasts of multiclass residuals.
_TREE_COUNT = 8  # Boosting rounds.
_BATCH_ENTRY_COUNT = 3500  # Each tree finds its splits on one batch of entries; its leaf updates use all entries.
_MEAN_LEAF_ROWS = 30  # Determines the tree depth, within the following limits.
_MIN_DEPTH = 2
_MAX_DEPTH = 5
_FORCED_SPLIT_ROWS = 200  # Above this mean size, nodes split even without gain, which can expose interactions.
_SMOOTHING = 4  # Pseudo-count on each side of a split, which penalizes sides with very few rows.

# Two real values packed into one complex number: NumPy accumulates complex values nearly as fast as real ones.
type PackedArray = NDArray[np.complex128]


class TreeLevel(NamedTuple):
    """The splits at one depth. The root of member m is node m, and the children of node n are 2n and 2n + 1."""

    columns: IntArray  # The split column of each node.
    goes_right: NDArray[np.bool_]  # Shape: nodes x bins of the split column.

    def find_children(self, codes: IntArray, nodes: IntArray, row_indices: IntArray) -> IntArray:
        """Return the child node of each row, given its current node in `nodes` and the columns x rows `codes`."""
        node_count, bin_count = self.goes_right.shape
        cells = (self.columns * len(nodes)).take(nodes)
        cells += row_indices
        lookup_indices = nodes * bin_count
        lookup_indices += codes.take(cells)
        left_children: IntArray = np.arange(0, 2 * node_count, 2)
        children: IntArray = np.add(left_children[:, None], self.goes_right).take(lookup_indices)
        return children


@dataclass(frozen=True, eq=False)
class BoostedTree:
    """The trees of all members for one boosting round."""

    levels: list[TreeLevel]
    leaf_updates: FloatArray  # Shape: outputs x leaves.


def _find_leaves(levels: list[TreeLevel], codes: IntArray, members: IntArray) -> IntArray:
    """Return the node that each row reaches by descending `levels` from the root of its member in `members`."""
    row_indices = np.arange(len(members))
    nodes = members
    for level in levels:
        nodes = level.find_children(codes, nodes, row_indices)
    return nodes


@dataclass(frozen=True, eq=False)
class BoostedEnsemble:
    target: Target
    member_count: int
    trees: list[BoostedTree]
    importances: FloatArray  # The total split gain of each column.

    def predict_by_member(self, codes: IntArray, members: IntArray) -> FloatArray:
        """Return, for each row i of `codes`, the prediction of member `members[i]`."""
        predictions = repeat_prior_prediction(self.target, len(members))
        for tree in self.trees:
            leaves = _find_leaves(tree.levels, codes, members)
            self.target.apply_updates(predictions, tree.leaf_updates.take(leaves, axis=1))
        return predictions

    def predict_unseen(self, codes: IntArray) -> FloatArray:
        """Return the mean prediction of all members for `codes`, whose rows no member was trained on."""
        row_count = codes.shape[1]
        members = np.arange(self.member_count).repeat(row_count)
        predictions = self.predict_by_member(np.tile(codes, self.member_count), members)
        return predictions.reshape(-1, self.member_count, row_count).mean(axis=1)

    def partition_rows(self, codes: IntArray, tree_index: int, depth: int) -> IntArray:
        """Return each row's block, below 2 ** `depth`: its node at `depth` in one member's tree `tree_index`."""
        members = np.full(codes.shape[1], tree_index % self.member_count)
        nodes = _find_leaves(self.trees[tree_index].levels[:depth], codes, members)
        return nodes - int(nodes.min())


class GradientBooster:
    """Fits ensembles for a fixed `target` and `folds` to any columns."""

    def __init__(self, target: Target, folds: IntArray) -> None:
        self._target = target
        self._member_count = int(folds.max()) + 1
        self._members, self._rows = np.nonzero(folds != np.arange(self._member_count)[:, None])  # Per entry.
        self._entry_target = target.take_rows(self._rows)
        batch_count = max(round(len(self._rows) / _BATCH_ENTRY_COUNT), 1)
        shuffled = np.random.default_rng(0).permutation(len(self._rows))
        self._batches = [np.sort(batch) for batch in np.array_split(shuffled, batch_count)]
        rows_per_member = max(len(self._rows) / self._member_count, 1)
        self.depth = int(np.clip(np.log2(rows_per_member / _MEAN_LEAF_ROWS), _MIN_DEPTH, _MAX_DEPTH))

    def fit_ensemble(self, columns: BinnedColumns) -> BoostedEnsemble:
        target, member_count = self._entry_target, self._member_count
        if not len(columns.bin_counts):
            return BoostedEnsemble(self._target, member_count, [], np.zeros(0))
        entries = columns.take_rows(self._rows)
        growers = [
            _TreeGrower(entries.take_rows(batch), target.take_rows(batch).weights, self._members[batch], member_count)
            for batch in self._batches
        ]
        predictions = repeat_prior_prediction(self._target, len(self._rows))
        depth = min(self.depth, int(np.log2(columns.bin_counts).sum()))
        trees = []
        for tree_index in range(_TREE_COUNT):
            batch_index = tree_index % len(self._batches)
            residuals = target.compute_residuals(predictions, MAX_TREE_DIMENSIONS, seed=tree_index)
            levels, leaves = growers[batch_index].grow_tree(residuals.take(self._batches[batch_index], axis=1), depth)
            if len(self._batches) > 1:
                leaves = _find_leaves(levels, entries.codes, self._members)
            leaf_updates = target.compute_leaf_updates(predictions, leaves, member_count << len(levels))
            target.apply_updates(predictions, leaf_updates.take(leaves, axis=1))
            trees.append(BoostedTree(levels, leaf_updates))
        importances = np.sum([grower.importances for grower in growers], axis=0)
        return BoostedEnsemble(self._target, member_count, trees, importances)


class _TreeGrower:
    """Finds the splits that most reduce the squared residual. The bins of all columns are numbered consecutively."""

    def __init__(
        self, columns: BinnedColumns, weights: FloatArray | None, members: IntArray, member_count: int
    ) -> None:
        bin_counts = columns.bin_counts
        self.importances = np.zeros(len(bin_counts))
        self._codes = columns.codes
        self._weights = weights
        self._members = members
        self._member_count = member_count
        self._row_indices = np.arange(len(members))
        self._bins = columns.codes + columns.bin_offsets[:, None]
        self._cell_buffer = np.empty_like(self._bins)
        self._bin_count = int(bin_counts.sum())
        self._bin_columns = np.arange(len(bin_counts)).repeat(bin_counts)
        self._first_column_last_bin = int(bin_counts[0]) - 1
        self._column_bins = np.minimum(columns.bin_offsets[:, None] + np.arange(bin_counts.max()), self._bin_count - 1)
        self._is_unordered = (columns.is_nominal & (bin_counts > 2))[self._bin_columns]
        # The expected best gain of an uninformative column, in variances. It grows with the number of possible splits.
        chance_gains = np.where(columns.is_nominal, 0.4 + 0.6 * (bin_counts - 1), 0.3 + np.log(bin_counts))
        self._chance_gains = chance_gains[self._bin_columns]

    def grow_tree(self, residuals: FloatArray, max_depth: int) -> tuple[list[TreeLevel], IntArray]:
        """Return at most `max_depth` levels of a tree fitted to `residuals`, and the leaf of each entry."""
        weighted = residuals if self._weights is None else residuals * self._weights
        squares = (weighted * residuals).sum(axis=0, dtype=float)
        summands = self._pack_summands(weighted)
        bin_order = None
        nodes = self._members
        levels = []
        for depth in range(max_depth):
            node_count = self._member_count << depth
            histograms = self._build_histograms(nodes, node_count, summands)
            if depth == 0 and self._is_unordered.any():
                bin_order = self._sort_nominal_bins(histograms[0])
            if bin_order is not None:
                node_members = np.arange(node_count) >> depth
                sorted_cells = bin_order[node_members] + self._bin_count * np.arange(node_count)[:, None]
                histograms = histograms.reshape(len(histograms), -1).take(sorted_cells, 1)
            cuts, gains = self._find_best_cuts(histograms, np.bincount(nodes, squares, node_count), len(residuals))
            is_unsplit = gains <= 0
            if len(nodes) / node_count > _FORCED_SPLIT_ROWS:
                is_unsplit[:] = False
            if is_unsplit.all():
                break
            columns = self._bin_columns[cuts]
            self.importances += np.bincount(columns, np.maximum(gains, 0), len(self.importances))
            cuts[is_unsplit] = self._bin_count  # Sends every row to the left child.
            bin_ranks = self._column_bins[columns]
            if bin_order is not None:
                bin_ranks = bin_order.argsort(axis=1)[node_members[:, None], bin_ranks]
            levels.append(TreeLevel(columns, bin_ranks > cuts[:, None]))
            nodes = levels[-1].find_children(self._codes, nodes, self._row_indices)
        return levels, nodes

    def _pack_summands(self, weighted_residuals: FloatArray) -> PackedArray:
        """Return each entry's weight followed by its `weighted_residuals`, packed in pairs and tiled per column."""
        summands = np.zeros((len(weighted_residuals) // 2 + 1, len(self._members)), complex)
        summands.real[0] = 1 if self._weights is None else self._weights
        summands.imag[: (len(weighted_residuals) + 1) // 2] = weighted_residuals[::2]
        summands.real[1:] = weighted_residuals[1::2]
        return np.tile(summands, len(self._bins))

    def _build_histograms(self, nodes: IntArray, node_count: int, summands: PackedArray) -> PackedArray:
        """Return the sums of `summands` by node and bin, with shape summands x nodes x bins."""
        cells = np.add(self._bins, nodes * self._bin_count, out=self._cell_buffer).ravel()
        histograms = np.zeros((len(summands), node_count * self._bin_count), complex)
        for histogram, summand in zip(histograms, summands, strict=True):
            np.add.at(histogram, cells, summand)
        return histograms.reshape(len(summands), node_count, self._bin_count)

    def _sort_nominal_bins(self, histogram: PackedArray) -> IntArray:
        """Return each member's bin order, with nominal bins sorted by mean residual so that a cut can split them."""
        means = np.where(self._is_unordered, histogram.imag / (histogram.real + 2 * _SMOOTHING), 0)
        return np.lexsort((means, np.broadcast_to(self._bin_columns, means.shape)))

    def _find_best_cuts(
        self, histograms: PackedArray, squares: NumberArray, dimensions: int
    ) -> tuple[IntArray, FloatArray]:
        """Return, for each node, the last bin of the best split's left side and the split's gain over chance."""
        left = histograms.cumsum(axis=2)
        totals = left[:, :, self._first_column_last_bin, None]
        weights = totals[0].real + 1e-9
        # The cumulative sums include all preceding columns, each of which contributes the node's total weight.
        cumulative_weights = left[0].real.copy()
        left_weights = cumulative_weights - weights * self._bin_columns
        squared_deviations = np.zeros_like(left_weights)
        for cumulative, total in zip([*left.imag, *left[1:].real], [*totals.imag, *totals[1:].real], strict=True):
            deviations = cumulative - cumulative_weights * (total / weights)
            squared_deviations += np.square(deviations, out=deviations)
        weight_products = (left_weights + _SMOOTHING) * (weights + _SMOOTHING - left_weights)
        gains = squared_deviations * (weights + 2 * _SMOOTHING) / weight_products
        gains -= (squares[:, None] / weights / dimensions + 1e-9) * (self._chance_gains + dimensions - 1)
        return gains.argmax(axis=1), gains.max(axis=1)
