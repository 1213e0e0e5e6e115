"""An ordered rule list on a table, and the evaluation of candidate rules for it.

The first matching rule decides a row, so the rules partition the rows into blocks; a last, default block holds the
unmatched rows. Each row is predicted with its block's class probabilities. The loss is the Brier score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.induction.compact.condition_search import ConditionSearch, RowLossDeltas
from rsr.induction.compact.conditions import EncodedCondition, Premise

_MAX_CACHE_BYTES = 1 << 26  # For the row masks of conditions.

# A condition must reduce the loss by more than its penalty; one misclassified row has a loss of about 2.
# The penalty is the sum of these terms and a noise term, because any condition gains something by chance.
_BASE_PENALTY = 0.3
_GAIN_PENALTY_FACTOR = 0.01  # Times the rule's gain: prevents long rules on large tables.
_LOSS_PENALTY_FACTOR = 0.001  # Times the list's loss: prevents rules for a few rows of a large table.
_RULE_OVERHEAD_LENGTH = 1  # A rule itself is penalized like one condition.
_MIN_PRIORITY = 0.3  # Limits the discount on rules for the majority class.


class RuleTrainingSet:
    """The training rows and the loss function. Held-out rows have weight 0, so their classes have no influence."""

    def __init__(self, search: ConditionSearch, classes: IntArray, weights: FloatArray, min_support: int) -> None:
        self.search = search
        self.classes = classes
        self.weights = weights
        self.min_support = min_support
        self.is_training_row = weights > 0
        self.class_weights = np.bincount(classes, weights).astype(float)
        total_weight = float(self.class_weights.sum())
        self.prior = self.class_weights / total_weight
        self.majority_class = int(self.class_weights.argmax())
        # As in BIC, more rows require more evidence: the factor is 2 up to 250 rows, and 7 for 3,000.
        self._noise_factor = max(2, 2 * math.log(total_weight / 90))
        # Errors on rare classes cost more; otherwise every small refinement of a frequent class would precede their
        # rules. With two classes the costs are equal, because an error on one is also an error on the other.
        variances = self.prior * (1 - self.prior) + 10 / total_weight
        self.class_costs = (variances.max() / variances) ** 0.5
        self._match_cached = lru_cache(_MAX_CACHE_BYTES // len(classes) + 1)(self._match_condition)

    def restrict_columns(self, columns: Sequence[int]) -> RuleTrainingSet:
        """Return a training set of the same rows whose conditions use only `columns`."""
        search = ConditionSearch(self.search.table, columns)
        return RuleTrainingSet(search, self.classes, self.weights, self.min_support)

    def compute_condition_penalty(self, gain: float, noise: float, loss: float) -> float:
        """Return the penalty in a rule with `gain` and a list with `loss`. `noise` is the row loss in split blocks."""
        base_penalty = _BASE_PENALTY + self._noise_factor * noise
        return base_penalty + _GAIN_PENALTY_FACTOR * gain + _LOSS_PENALTY_FACTOR * (loss - gain)

    def compute_priority(self, counts: FloatArray) -> float:
        """Return 1, or a discount if the class `counts` favor the majority class, which users expect as the default."""
        majority_prior = float(self.prior[self.majority_class])
        if majority_prior <= 0.5 or counts[self.majority_class] <= majority_prior * counts.sum():
            return 1
        return max((1 - majority_prior) / majority_prior, _MIN_PRIORITY)

    def _match_condition(self, condition: EncodedCondition) -> BoolArray:
        return condition.match_codes(self.search.table.codes[condition.attribute])

    def match_premise(self, premise: Premise) -> BoolArray:
        is_matched = np.ones(len(self.classes), bool)
        for condition in premise:
            is_matched &= self._match_cached(condition)
        return is_matched

    def estimate_probabilities(self, counts: FloatArray, smoothing: float = 1) -> FloatArray:
        """Return class probabilities from `counts` (last axis), shrunk towards the prior by `smoothing` pseudo-rows."""
        probabilities: FloatArray = (counts + smoothing * self.prior) / (counts.sum(axis=-1, keepdims=True) + smoothing)
        return probabilities

    def compute_row_losses(self, probabilities: FloatArray) -> FloatArray:
        """Return, for each class, the loss of one row of that class when predicted with `probabilities`."""
        losses: FloatArray = (probabilities**2 @ self.class_costs)[..., None] + self.class_costs * (
            1 - 2 * probabilities
        )
        return losses

    def compute_impurity(self, counts: FloatArray) -> FloatArray:
        """Return the loss of blocks with class `counts`, each predicted with its own unsmoothed class fractions."""
        impurity: FloatArray = counts @ self.class_costs - counts**2 @ self.class_costs / (counts.sum(axis=-1) + 1e-12)
        return impurity


@dataclass(frozen=True)
class RuleCandidate:
    """A rule evaluated at its best insertion index in a list."""

    premise: Premise
    index: int
    counts: FloatArray  # Weighted class counts of the rows that the rule would decide.
    gain: float  # Reduction of the list's loss.
    condition_penalty: float
    priority: float

    @property
    def has_gain(self) -> bool:
        return self.gain > 1e-6

    @cached_property
    def utility(self) -> float:
        length = _RULE_OVERHEAD_LENGTH + sum(condition.length for condition in self.premise)
        penalized_gain = self.gain - self.condition_penalty * length
        return min(penalized_gain, self.priority * penalized_gain)


@dataclass(frozen=True, eq=False)
class RuleList:
    training: RuleTrainingSet
    premises: tuple[Premise, ...]
    rule_indices: IntArray  # The first matching rule of each row, including held-out rows.

    @classmethod
    def create_from_premises(cls, training: RuleTrainingSet, premises: tuple[Premise, ...]) -> RuleList:
        rule_indices = np.zeros(len(training.classes), np.int32)
        is_unmatched = np.ones(len(rule_indices), bool)
        for premise in premises:
            is_unmatched &= ~training.match_premise(premise)
            rule_indices += is_unmatched
        return cls(training, premises, rule_indices)

    def insert_rule(self, rule: RuleCandidate) -> RuleList:
        index = rule.index
        is_later = self.rule_indices >= index
        rule_indices = self.rule_indices + is_later
        rule_indices[np.flatnonzero(is_later & self.training.match_premise(rule.premise))] = index
        return RuleList(self.training, (*self.premises[:index], rule.premise, *self.premises[index:]), rule_indices)

    def remove_rule(self, index: int) -> RuleList:
        return self.create_from_premises(self.training, self.premises[:index] + self.premises[index + 1 :])

    def replace_rule(self, index: int, premise: Premise) -> RuleList:
        return self.create_from_premises(self.training, (*self.premises[:index], premise, *self.premises[index + 1 :]))

    @property
    def columns(self) -> set[int]:
        return {condition.attribute for premise in self.premises for condition in premise}

    @cached_property
    def cells(self) -> IntArray:
        """Each row's index in the flattened blocks x classes contingency table."""
        cells: IntArray = self.rule_indices.astype(np.intp) * len(self.training.class_weights) + self.training.classes
        return cells

    def count_cells(self, cells: IntArray, weights: FloatArray | None) -> FloatArray:
        """Return the blocks x classes contingency table of `cells`, weighted by `weights`."""
        shape = (len(self.premises) + 1, len(self.training.class_weights))
        return np.bincount(cells, weights, shape[0] * shape[1]).astype(float, copy=False).reshape(shape)

    @cached_property
    def counts(self) -> FloatArray:
        return self.count_cells(self.cells, self.training.weights)

    @cached_property
    def decisions(self) -> IntArray:
        """Each block's majority class. Ties go to the class with the higher prior."""
        decisions: IntArray = (self.counts + 1e-9 * self.training.prior).argmax(axis=1)
        return decisions

    @property
    def supports(self) -> FloatArray:
        """The number of correctly classified training rows in each block."""
        row_counts = self.count_cells(self.cells.compress(self.training.is_training_row), None)
        return row_counts[np.arange(len(row_counts)), self.decisions]

    @cached_property
    def _cell_losses(self) -> FloatArray:
        """The loss of one row in each cell of the blocks x classes table."""
        return self.training.compute_row_losses(self.training.estimate_probabilities(self.counts))

    @cached_property
    def _impurities(self) -> FloatArray:
        return self.training.compute_impurity(self.counts)

    @cached_property
    def _noise_levels(self) -> FloatArray:
        """The mean loss per row in each block."""
        return self._impurities / (self.counts.sum(axis=1) + 1e-12)

    @cached_property
    def loss(self) -> float:
        return float(self._impurities.sum())

    @cached_property
    def is_exact(self) -> bool:
        return bool(np.count_nonzero(self.counts, axis=1).max() <= 1)

    def compute_loss_deltas(self, probabilities: FloatArray, index: int) -> tuple[RowLossDeltas, RowLossDeltas]:
        """Return the rows that would gain and those that would lose if a rule at `index` predicted `probabilities`."""
        cell_gains = self._cell_losses - self.training.compute_row_losses(probabilities)
        cell_gains[:index] = 0
        amounts = cell_gains.take(self.cells) * self.training.weights
        gaining = np.flatnonzero(amounts > 0)
        losing = np.flatnonzero(amounts < 0)
        return RowLossDeltas(gaining, amounts.take(gaining)), RowLossDeltas(losing, -amounts.take(losing))

    def evaluate_premise(self, premise: Premise) -> RuleCandidate:
        """Return the rule with `premise` at its best index. At each index, it captures rows from all later blocks."""
        training = self.training
        rows = np.flatnonzero(training.match_premise(premise) & training.is_training_row)
        cells = self.cells.take(rows)
        captured = self.count_cells(cells, training.weights.take(rows))
        counts = _compute_suffix_sums(captured)
        impurities = training.compute_impurity(counts)
        gains = _compute_suffix_sums(self._impurities - training.compute_impurity(self.counts - captured)) - impurities
        if training.min_support > 1:
            row_counts = _compute_suffix_sums(self.count_cells(cells, None))
            gains[row_counts[np.arange(len(counts)), counts.argmax(axis=1)] < training.min_support] = -np.inf
        best_indices = np.flatnonzero(gains >= gains.max() - 1e-9)
        index = int(best_indices[-1])  # For readability, a small rule follows the large ones.
        gain = float(gains[index])
        noise_levels = self._noise_levels[index:]
        losses = captured[index:].sum(axis=1) * noise_levels  # Noisy blocks weigh more: they offer larger chance gains.
        noise = float(losses @ noise_levels / (losses.sum() + 1e-12))
        penalty = training.compute_condition_penalty(max(gain, 0), noise, self.loss)
        return RuleCandidate(premise, index, counts[index], gain, penalty, training.compute_priority(counts[index]))


def _compute_suffix_sums(block_values: FloatArray) -> FloatArray:
    """Return, for each block, the sum of `block_values` over that block and all later ones."""
    return block_values[::-1].cumsum(axis=0)[::-1]
