"""Nested cross-validation of rule lists.

The inner loop chooses the list length: it grows lists without one fold and evaluates them on that fold.
The outer loop scores the whole procedure: it excludes each fold in turn from the inner loop, and then predicts it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.table import DecisionTable
from rsr.evaluation.folds import assign_stratified_folds
from rsr.induction.compact.condition_search import ConditionSearch
from rsr.induction.compact.conditions import Premise
from rsr.induction.compact.growing import MAX_REGROWN_RULES, grow_rule_lists, minimize_columns, optimize_rule_list
from rsr.induction.compact.rounding import round_cuts
from rsr.induction.compact.rule_list import RuleList, RuleTrainingSet

MIN_VALIDATION_ROWS = 20  # A smaller table is used entirely for training.
MIN_VALIDATION_GROUPS = 3  # One each for training, choosing the length and scoring.
_FOLD_COUNT = 4
_SUFFICIENT_HELD_OUT_ROWS = 2500  # No further fold is held out once this many rows have been.
_LOOKAHEAD = 4  # The length search stops after this many consecutive rules without improvement.
_LOSS_TOLERANCE = 0.01  # Fraction of the held-out gain, or of the remaining loss, that a shorter list may sacrifice.
_NEARLY_EXACT_ERROR_RATE = 0.05  # A list with a higher error rate is not extended in search of an exact list.
_MIN_EXACT_SUPPORT = 3  # An exact list with a smaller rule is rejected as overfitted.


class RuleLimits(NamedTuple):
    max_rules: int  # Includes the default rule.
    min_support: int


class RuleSample(NamedTuple):
    """The rows to learn rules from."""

    table: DecisionTable  # A binned column is cut only at its bin edges.
    weights: FloatArray
    groups: IntArray | None  # Rows with the same code are assigned to the same fold.


class HeldOutPredictions(NamedTuple):
    """The predictions of the outer loop, with one entry per held-out row."""

    actual: IntArray
    predicted: IntArray
    baseline: IntArray  # The majority class of the training rows.
    weights: FloatArray
    groups: IntArray


class LearnedRuleList(NamedTuple):
    premises: tuple[Premise, ...]
    held_out: HeldOutPredictions | None  # None if the table has fewer than MIN_VALIDATION_ROWS rows.


def learn_rule_list(sample: RuleSample, limits: RuleLimits, seed: int) -> LearnedRuleList:
    learner = _RuleListLearner(sample, limits, seed)
    if sample.table.row_count < MIN_VALIDATION_ROWS:
        return LearnedRuleList(_finalize_rules(learner.get_path().grow_to_length(limits.max_rules - 1)).premises, None)
    held_out = learner.predict_held_out()
    rules = learner.fit_rule_list()
    if rules.is_exact and len(rules.premises) <= MAX_REGROWN_RULES:
        rules = _finalize_rules(minimize_columns(rules, limits.max_rules - 1))
    return LearnedRuleList(rules.premises, held_out)


class _GrowthPath:
    """The rule lists of increasing length for one training set, grown lazily and cached."""

    def __init__(self, training: RuleTrainingSet) -> None:
        self._generator = grow_rule_lists(training)
        self._rule_lists: list[RuleList] = []

    def grow_to_length(self, length: int) -> RuleList:
        """Return the list with `length` rules, or the longest one if growth stops earlier."""
        while len(self._rule_lists) <= length and (rules := next(self._generator, None)):
            self._rule_lists.append(rules)
        return self._rule_lists[min(length, len(self._rule_lists) - 1)]

    def compute_gain(self, length: int) -> float:
        """Return the reduction in training loss from `length - 1` rules to `length` rules."""
        return max(self.grow_to_length(length - 1).loss - self.grow_to_length(length).loss, 0)


class _RuleListLearner:
    def __init__(self, sample: RuleSample, limits: RuleLimits, seed: int) -> None:
        table, weights, groups = sample
        assert table.classes is not None
        # Shuffle the rows, so that a prefix of any subset is a random sample of that subset.
        order = np.random.default_rng(seed).permutation(table.row_count)
        self._search = ConditionSearch(replace(table, codes=table.codes.take(order, axis=1)))
        self._classes = table.classes.take(order).astype(np.intp)
        # Scale the weights to sum to the effective sample size.
        self._weights = weights.take(order) * (weights.sum() / np.square(weights).sum())
        self._groups = order if groups is None else groups.take(order)
        fold_groups = None if groups is None else self._groups
        self._row_folds = assign_stratified_folds(self._classes, _FOLD_COUNT, seed, fold_groups)
        self._fold_sizes = np.bincount(self._row_folds)
        self._limits = limits
        self._paths: dict[frozenset[int], _GrowthPath] = {}

    def get_path(self, *held_out_folds: int) -> _GrowthPath:
        key = frozenset(held_out_folds)
        if key not in self._paths:
            is_training_row = ~np.isin(self._row_folds, held_out_folds)
            min_support = math.ceil(self._limits.min_support * is_training_row.mean())
            training = RuleTrainingSet(self._search, self._classes, self._weights * is_training_row, min_support)
            self._paths[key] = _GrowthPath(training)
        return self._paths[key]

    @property
    def _evaluated_folds(self) -> list[int]:
        preceding_row_counts = self._fold_sizes.cumsum() - self._fold_sizes
        return np.flatnonzero((preceding_row_counts < _SUFFICIENT_HELD_OUT_ROWS) & (self._fold_sizes > 0)).tolist()

    def predict_held_out(self) -> HeldOutPredictions:
        fold_results = []
        for fold in self._evaluated_folds:
            rules = self.fit_rule_list(fold)
            rows = np.flatnonzero(self._row_folds == fold)
            predicted = rules.decisions.take(rules.rule_indices.take(rows))
            baseline = np.full(len(rows), rules.training.majority_class)
            fold_results.append((self._classes[rows], predicted, baseline, self._weights[rows], self._groups[rows]))
        return HeldOutPredictions(*map(np.concatenate, zip(*fold_results, strict=True)))

    def fit_rule_list(self, *held_out_folds: int) -> RuleList:
        """Return the final rule list for all rows except those of `held_out_folds`, which has at most one fold."""
        validation_folds = self._evaluated_folds
        if held_out_folds:
            partner = held_out_folds[0] ^ 1  # Folds 0 and 1 validate each other and so reuse one path, as do 2 and 3.
            validation_folds = [partner if partner < len(self._fold_sizes) else 0]
        inner_paths = {fold: self.get_path(*held_out_folds, fold) for fold in validation_folds}
        path = self.get_path(*held_out_folds)
        length = self._extrapolate_length(self._choose_length(inner_paths), list(inner_paths.values()), path)
        return _finalize_rules(self._find_exact_list(path, length) or path.grow_to_length(length))

    def _choose_length(self, inner_paths: dict[int, _GrowthPath]) -> int:
        """Return the smallest length with near-minimal loss on the validation folds, the keys of `inner_paths`."""
        losses: list[float] = []
        for length in range(self._limits.max_rules):
            fold_losses = (self._compute_loss(path.grow_to_length(length), fold) for fold, path in inner_paths.items())
            losses.append(sum(fold_losses))
            if length - np.argmin(losses) >= _LOOKAHEAD:
                break
        min_loss = min(losses)
        threshold = min_loss + _LOSS_TOLERANCE * min(min_loss, losses[0] - min_loss)
        return next(length for length, loss in enumerate(losses) if loss <= threshold)

    def _compute_loss(self, rules: RuleList, fold: int) -> float:
        """Return the 0-1 loss on `fold` plus the Brier score, which also rewards rules that only shift probability."""
        training = rules.training
        counts = rules.count_cells(rules.cells, self._weights * (self._row_folds == fold))
        squared_errors = training.compute_row_losses(training.estimate_probabilities(rules.counts, smoothing=4))
        is_misclassified = rules.decisions[:, None] != np.arange(len(training.class_weights))
        return float((counts * (squared_errors + is_misclassified * training.class_costs)).sum())

    def _extrapolate_length(self, length: int, inner_paths: list[_GrowthPath], path: _GrowthPath) -> int:
        """Return `length` increased for `path`, which has more rows than `inner_paths` and so supports more rules.

        A true rule's gain grows with the row count; a spurious rule's does not. Rules are therefore added while their
        gain exceeds the threshold of `inner_paths`, between their last accepted and their first rejected rule.
        """
        if not length:
            return 0
        thresholds = [math.sqrt(inner.compute_gain(length) * inner.compute_gain(length + 1)) for inner in inner_paths]
        max_length = min(length * 3 // 2 + 1, self._limits.max_rules - 1)
        while length < max_length and path.compute_gain(length + 1) > np.mean(thresholds):
            length += 1
        return length

    def _find_exact_list(self, path: _GrowthPath, length: int) -> RuleList | None:
        """Return an error-free list of `path` with enough support, within `_LOOKAHEAD` rules of `length`; or None."""
        if not length:
            return None
        for extended_length in range(length, min(length + _LOOKAHEAD + 1, self._limits.max_rules)):
            rules = path.grow_to_length(extended_length)
            error_count = np.count_nonzero(rules.training.is_training_row) - rules.supports.sum()
            if error_count > _NEARLY_EXACT_ERROR_RATE * len(self._classes):
                break
            if rules.is_exact:
                rules = optimize_rule_list(rules)
                return rules if rules.supports.min() >= _MIN_EXACT_SUPPORT else None
        return None


def _finalize_rules(rules: RuleList) -> RuleList:
    rules = round_cuts(optimize_rule_list(rules))
    # Enforce `min_support` again: a rule inserted at a lower index may have captured most of a later rule's rows.
    while rules.premises and rules.supports.min() < rules.training.min_support:
        weakest_index = int(rules.supports.argmin())
        rules = rules.remove_rule(min(weakest_index, len(rules.premises) - 1))
    return rules
