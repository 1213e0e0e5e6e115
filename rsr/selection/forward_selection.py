"""Greedy forward selection on one training set, with interaction search and backward elimination."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsr.evaluation.targets import ClassificationTarget
from rsr.selection.boosting import MAX_TREE_DIMENSIONS
from rsr.selection.candidates import FIRST_COLUMN_MARGIN, LATER_COLUMN_MARGIN, CandidateScreener
from rsr.selection.fitting import FittedModel, ModelFitter, TrainingRows
from rsr.selection.interactions import find_strongest_interaction
from rsr.selection.redundancy import find_redundant_columns

_MIN_RELATIVE_GAIN = 0.003  # A column is selected if it contributes this fraction of the model's R²
_MIN_CLASS_GAIN = 0.1  # or removes this fraction of one class's loss.
_LOOKAHEAD = 3  # The search stops after this many consecutive columns with insufficient gain.
_TRIAL_STEP_COUNT = 4  # In this many initial steps, close candidates are compared by fitting a model with each.
_MAX_TRIALS_PER_STEP = 3  # Candidates per such comparison.
_MIN_TRIAL_GAIN_RATIO = 0.6  # A candidate is close if its screening gain exceeds this fraction of the best one.
_SCREENING_WEIGHT = 0.5  # Weight of the screening gain when averaged with the noisier gain of a fitted model.
_MAX_FULL_MODEL_COLUMNS = 24  # Up to this width, a model of all columns can reveal interactions of three or more.
_MAX_INTERACTION_ORDER = 6  # Columns that such an interaction may add.
_MAX_CLASS_DEPENDENT_COLUMNS = 12  # Limit of the fallback selection for targets with very many classes.
_REORDERED_PREFIX_SIZE = 6  # Number of leading columns that the last step may reorder.
_REORDERING_MIN_R2 = 0.2  # A column that the others predict with this R² is considered for reordering.
_ELIMINATION_MIN_R2 = 0.5  # The same for elimination.


class ForwardSelector:
    """Orders the columns of `rows` by usefulness, starting with `required`, and chooses how many to select."""

    def __init__(self, rows: TrainingRows, required: Sequence[int], seed: int) -> None:
        self.rows = replace(rows, target=rows.target.clip_outliers())
        self.fitter = ModelFitter(self.rows, seed)
        self.screener = CandidateScreener(self.fitter)
        self.order: list[int] = []
        self.size = len(required)  # Length of the selected prefix of `order`.
        self._required = list(required)

    @property
    def selected(self) -> list[int]:
        return self.order[: self.size]

    def run_selection(self, size: int | None) -> None:
        """Select exactly `size` columns or, if `size` is None, as many as have sufficient gain."""
        self.fit_prefix(self.size)
        max_size = self.rows.column_count if size is None else min(size + _LOOKAHEAD, self.rows.column_count)
        self._grow_selection(max_size)
        while self.size < max_size and (self._add_pair_interaction() or self._add_higher_order_interaction()):
            self._grow_selection(max_size)
        while self._drop_redundant_column():
            pass
        self._reorder_prefix()
        if not self.size and (dependent_columns := self.screener.find_class_dependent_columns()):
            self._set_selection(dependent_columns[:_MAX_CLASS_DEPENDENT_COLUMNS])
        if size is not None:
            self.size = size
            self.fit_prefix(size)

    def fit_prefix(self, size: int) -> FittedModel:
        """Return the model of the first `size` columns of `order`, extending `order` if it is shorter."""
        while len(self.order) < min(size, self.rows.column_count):
            self._append_best_column()
        return self.fitter.fit_columns(self.order[:size])

    def compute_gain(self, index: int) -> float:
        """Return the R² that `order[index]` adds to the columns before it."""
        return self.fitter.compute_r2(self.fit_prefix(index + 1)) - self.fitter.compute_r2(self.fit_prefix(index))

    def rank_columns(self) -> list[int]:
        """Return all columns: `order`, followed by the others by descending screening gain."""
        by_gain = np.argsort(-self.screener.latest_gains, kind="stable").tolist()
        return list(dict.fromkeys([*self.order, *by_gain]))

    def _compute_subset_r2(self, columns: list[int]) -> float:
        return self.fitter.compute_r2(self.fitter.fit_columns(columns))

    def _grow_selection(self, max_size: int) -> None:
        """Add columns, up to `max_size`, until `_LOOKAHEAD` in a row gain too little or one is not significant."""
        while len(self.order) < min(self.size + _LOOKAHEAD, max_size):
            is_significant = self._append_best_column()
            if not is_significant:
                return
            screening_gain = float(self.screener.latest_gains[self.order[self.size :]].sum())
            if self._is_sufficient_gain(self.fit_prefix(self.size), self.fit_prefix(len(self.order)), screening_gain):
                self.size = len(self.order)

    def _append_best_column(self) -> bool:
        """Append the best candidate to `order`, and return whether it is significant."""
        pending = [column for column in self._required if column not in self.order] or None
        columns, gains, is_significant = self.screener.rank_candidates(self.fitter.fit_columns(self.order), pending)
        ranks = range(1, min(_MAX_TRIALS_PER_STEP, len(columns))) if len(self.order) < _TRIAL_STEP_COUNT else ()
        runners_up = [rank for rank in ranks if is_significant[rank] and gains[rank] > _MIN_TRIAL_GAIN_RATIO * gains[0]]

        def score_candidate(rank: int) -> float:
            return _combine_gains(self._compute_subset_r2([*self.order, columns[rank]]), float(gains[rank]))

        best_rank = max([0, *runners_up], key=score_candidate) if runners_up else 0
        self.order.append(columns[best_rank])
        return bool(is_significant[best_rank])

    def _is_sufficient_gain(self, before: FittedModel, after: FittedModel, screening_gain: float | None = None) -> bool:
        """Return whether the columns that `after` adds to `before` reduce the error, or one class's loss, enough."""
        added_count = len(after.columns) - len(before.columns)
        chance_threshold = self.screener.chance_threshold
        if not before.columns and self.fitter.compute_log_likelihood_ratio(before, after) < chance_threshold / 2:
            return False
        r2 = self.fitter.compute_r2(after)
        model_gain = r2 - self.fitter.compute_r2(before)
        gain = model_gain if screening_gain is None else _combine_gains(model_gain, screening_gain)
        if gain > _MIN_RELATIVE_GAIN * max(r2, 0) * added_count:
            return True
        if not isinstance(self.rows.target, ClassificationTarget):
            return False
        min_class_gains = np.maximum(
            _MIN_CLASS_GAIN * self.fitter.null_model.losses, chance_threshold + FIRST_COLUMN_MARGIN
        )
        return bool((before.losses - after.losses > min_class_gains * added_count).any())

    def _is_significant_gain(self, before: FittedModel, after: FittedModel) -> bool:
        threshold = (len(after.columns) - len(before.columns)) * self.screener.chance_threshold + FIRST_COLUMN_MARGIN
        log_ratio = self.fitter.compute_log_likelihood_ratio(before, after)
        return log_ratio > threshold and self._is_sufficient_gain(before, after)

    def _add_pair_interaction(self) -> bool:
        """Select the most strongly interacting pair of columns if its gain is significant. Return whether it is."""
        selected = self.selected
        before = self.fit_prefix(self.size)
        ranking = self.rank_columns()
        residuals = self.fitter.compute_residuals(before, MAX_TREE_DIMENSIONS)
        ranked_bins = self.rows.bins.coarse.take_columns(ranking)
        interaction = find_strongest_interaction(ranked_bins, self.size, residuals, self.rows.target.weights)
        if interaction is None or interaction.significance < LATER_COLUMN_MARGIN:
            return False
        pair = (ranking[interaction.first], ranking[interaction.second])
        added = [column for column in pair if column not in selected]
        self.fitter.pairs.append(pair)
        after = self.fitter.fit_columns(selected + added)
        if not self._is_significant_gain(before, after):
            self.fitter.pairs.pop()
            return False
        # Insert the added columns before the first column with a smaller gain.
        gain = (self.fitter.compute_r2(after) - self.fitter.compute_r2(before)) / len(added)
        start = max([len(self._required), *(selected.index(column) + 1 for column in pair if column in selected)])
        index = next((index for index in range(start, self.size) if self.compute_gain(index) < gain), self.size)
        self._set_selection(selected[:index] + added + selected[index:])
        return True

    def _add_higher_order_interaction(self) -> bool:
        """If the model of all columns is much better, select its most important ones. Return whether any was added."""
        if self.rows.column_count > _MAX_FULL_MODEL_COLUMNS:
            return False
        before = self.fit_prefix(self.size)
        full_model = self.fitter.fit_columns(range(self.rows.column_count))
        current_r2 = self.fitter.compute_r2(before)
        full_r2 = self.fitter.compute_r2(full_model)
        if full_r2 < max(1.1 * current_r2, 0.02):  # A smaller improvement may be fitting noise.
            return False
        importances = full_model.importances
        unselected = sorted(set(full_model.columns) - set(self.selected), key=lambda column: -importances[column])

        def has_half_of_gain(columns: list[int]) -> bool:
            return self._compute_subset_r2(self.selected + columns) > (current_r2 + full_r2) / 2

        added = unselected[:_MAX_INTERACTION_ORDER]
        if not has_half_of_gain(added):
            return False
        for column in added[::-1]:
            remaining = [other for other in added if other != column]
            if has_half_of_gain(remaining):
                added = remaining
        if not self._is_significant_gain(before, self.fitter.fit_columns(self.selected + added)):
            return False
        self._set_selection(self.selected + added)
        return True

    def _drop_redundant_column(self) -> bool:
        """Drop one column that later ones made redundant, such as their aggregate. Return whether one was dropped."""
        selected = self.selected
        if len(selected) < 2:
            return False
        current = self.fit_prefix(self.size)
        redundant = find_redundant_columns(self.rows.bins, selected, _ELIMINATION_MIN_R2)
        candidates = [column for column in redundant if column != selected[-1] and column not in self._required]
        for candidate in candidates[:2]:
            remaining = [column for column in selected if column != candidate]
            reduced = self.fitter.fit_columns(remaining)
            if reduced.squared_error <= current.squared_error and not self._is_sufficient_gain(reduced, current):
                self._set_selection(remaining)
                return True
        return False

    def _reorder_prefix(self) -> None:
        """Move a leading column back if later ones largely replace it, so that short prefixes score best."""
        required = self.order[: len(self._required)]
        prefix = self.selected[len(required) : _REORDERED_PREFIX_SIZE]
        if len(prefix) < 3:
            return
        importances = self.fitter.fit_columns(required + prefix).importances
        orders = [prefix, sorted(prefix, key=lambda column: -importances[column])]
        for redundant in find_redundant_columns(self.rows.bins, prefix, _REORDERING_MIN_R2)[:2]:
            orders.append([*(column for column in prefix if column != redundant), redundant])

        def score_order(order: list[int]) -> float:
            return sum(self._compute_subset_r2(required + order[:size]) for size in range(2, len(order)))

        self.order[len(required) : len(required) + len(prefix)] = max(orders, key=score_order)

    def _set_selection(self, columns: list[int]) -> None:
        self.order = columns
        self.size = len(columns)


def _combine_gains(model_gain: float, screening_gain: float) -> float:
    return (1 - _SCREENING_WEIGHT) * model_gain + _SCREENING_WEIGHT * screening_gain
